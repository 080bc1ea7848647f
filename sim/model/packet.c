#include "sim/model/packet.h"

#include "cs/alloc.h"
#include "sim/model/client.h"
#include "sim/model/forward.h"
#include "sim/model/pma.h"
#include "sim/model/sma.h"
#include "sim/model/tables.h"
#include "sim/model/traps.h"

#include <stdlib.h>
#include <string.h>

enum {
    OVERTAKING_TIME = 2 * CS_MS
};

/* A port that requires a GRH addresses the SA by this GUID. */
#define SA_WELL_KNOWN_GUID UINT64_C(0x0200000000000002)

struct sim_packet *sim_packet_create(fabric_port_id from, size_t length, size_t room)
{
    struct sim_packet *packet = cs_alloc(1, sizeof(*packet) + CS_MAX(length, room));

    packet->timer.heads_allocation = true;
    packet->from = packet->at = from;
    packet->shown_port = FABRIC_NONE;
    packet->length = length;
    packet->room = CS_MAX(length, room);
    return packet;
}

struct sim_packet *sim_packet_copy(const struct sim_packet *packet)
{
    return cs_copy(packet, 1, sizeof(*packet) + packet->room);
}

void sim_packet_drop(struct sim *sim, struct sim_packet *packet, enum sim_drop reason)
{
    sim->counts.drops[reason]++;
    sim->drops[sim->drop_count++ % SIM_DROPS_KEPT] = (struct sim_dropped){
        .time = sim->now,
        .reason = reason,
        .from = packet->from,
        .at = packet->at,
        .attribute = (uint16_t)ib_get(packet->mad, IB_MAD_ATTRIBUTE),
        .dlid = packet->dlid,
        .mgmt_class = (uint8_t)ib_get(packet->mad, IB_MAD_CLASS),
        .method = sim_method(packet->mad),
    };
    free(packet);
}

static bool is_for_sma(const struct sim *sim, const struct sim_packet *packet)
{
    if (packet->destination_qp != 0)
        return false;
    if (sim_method(packet->mad) == UMAD_METHOD_TRAP_REPRESS)
        return !sim_client_awaits(sim, packet);
    if (!sim_is_get_or_set(packet->mad))
        return false;
    return ib_get(packet->mad, IB_MAD_ATTRIBUTE) != UMAD_SM_ATTR_SM_INFO ||
           (sim->family->hides_sm_info && !sim_is_capable(sim, packet->at, IB_CAP_IS_SM));
}

static void arrive(struct sim *sim, struct sim_timer *timer)
{
    struct sim_packet *packet = SIM_OWNER(timer, struct sim_packet, timer);
    const struct sim_node *node = sim_node_of(sim, packet->at);
    bool smp = packet->destination_qp == 0;

    if (smp != sim_is_smp_class(ib_get(packet->mad, IB_MAD_CLASS)))
        sim_packet_drop(sim, packet, SIM_DROP_NO_AGENT);
    else if (smp && node->mute && !(sim_method(packet->mad) & UMAD_METHOD_RESP_MASK))
        sim_packet_drop(sim, packet, SIM_DROP_MUTE);
    else if (is_for_sma(sim, packet))
        sim_sma_receive(sim, packet);
    else if (ib_get(packet->mad, IB_MAD_CLASS) == UMAD_CLASS_PERF_MGMT &&
             sim_is_get_or_set(packet->mad))
        sim_pma_receive(sim, packet);
    else
        sim_clients_receive(sim, packet);
}

static bool has_gid(const struct sim *sim, fabric_port_id port, const uint8_t *gid)
{
    uint64_t prefix = ib_get(gid, IB_BYTES(0, SIM_GUID_SIZE));
    uint64_t guid = ib_get(gid, IB_BYTES(SIM_GUID_SIZE, SIM_GUID_SIZE));

    if (prefix != FABRIC_DEFAULT_PREFIX && prefix != sim_get(sim, port, IB_PORT_PREFIX))
        return false;
    return sim_has_guid(sim, port, guid) ||
           (guid == SA_WELL_KNOWN_GUID && sim_is_capable(sim, port, IB_CAP_IS_SM));
}

static enum sim_drop route_by_lid(struct sim *sim, struct sim_packet *packet)
{
    struct sim_flow flow = {packet->dlid, packet->source_qp == 0, packet->sl, packet->pkey};
    struct sim_trail trail;

    if (!flow.management && !(packet->pkey & FABRIC_PKEY_BASE))
        return SIM_DROP_PKEY_MISMATCH;

    enum sim_drop drop = sim_forward(sim, &flow, packet->from, &trail);
    packet->at = trail.end;
    if (drop == SIM_DROP_PKEY_MISMATCH || drop == SIM_DROP_PKEY_FILTERED)
        sim_trap_bad_pkey(sim, packet, drop == SIM_DROP_PKEY_FILTERED);
    if (!drop && packet->grh.present &&
        !has_gid(sim, sim_end_port(sim, packet->at), packet->grh.destination))
        return SIM_DROP_WRONG_GID;
    return drop;
}

static cs_time draw_delay(struct sim *sim)
{
    const struct sim_options *options = &sim->options;
    cs_time deviation = CS_MIN(options->deviation, options->delay);
    cs_time delay = options->delay - deviation;

    if (deviation)
        delay += cs_random_below(&sim->random, 2 * deviation + 1);
    if (sim_chance(sim, options->reorder))
        delay += OVERTAKING_TIME + 2 * options->delay;
    return delay;
}

static void count_request(struct sim *sim, const struct sim_packet *packet)
{
    uint64_t attribute = ib_get(packet->mad, IB_MAD_ATTRIBUTE);

    if (!sim->counts.gets && !sim->counts.sets && sim_is_get_or_set(packet->mad))
        sim->counts.first_smp = sim->now;
    if (!sim->counts.first_remote_smp && ib_get(packet->mad, IB_SMP_HOP_COUNT))
        sim->counts.first_remote_smp = sim->now;
    if (sim_method(packet->mad) == UMAD_METHOD_GET)
        sim->counts.gets++;
    if (sim_method(packet->mad) != UMAD_METHOD_SET)
        return;
    sim->counts.sets++;
    sim->counts.last_set = sim->now;
    if (attribute == UMAD_SM_ATTR_MCAST_FT)
        sim->counts.last_mft_set = sim->now;
    if (attribute < SIM_COUNTED_ATTRIBUTES)
        sim->counts.sets_of[attribute]++;
}

void sim_packet_send(struct sim *sim, struct sim_packet *packet, cs_time wait)
{
    const struct sim_options *options = &sim->options;
    bool smp = packet->source_qp == 0;
    double loss = sim_is_response(packet->mad) ? options->response_loss : options->request_loss;
    enum sim_drop drop;

    if (smp)
        count_request(sim, packet);
    if (sim->tap && !sim->tap(sim->tap_context, packet->from, packet->mad, packet->length))
        drop = SIM_DROP_LOST;
    else if (smp && sim_is_directed(packet->mad))
        drop = sim_directed_route(sim, packet);
    else
        drop = route_by_lid(sim, packet);
    if (!drop && smp && sim->family->admit_smp)
        drop = sim->family->admit_smp(sim, packet);

    bool crosses_a_link = packet->at != packet->from;
    if (!drop && crosses_a_link && sim_chance(sim, loss))
        drop = SIM_DROP_LOST;
    if (drop)
        sim_packet_drop(sim, packet, drop);
    else
        sim_after(sim, &packet->timer, wait + (crosses_a_link ? draw_delay(sim) : 0), arrive);
}

void sim_packet_turn_back(struct sim *sim, struct sim_packet *packet)
{
    struct sim_packet request = *packet;

    packet->from = packet->at = sim_end_port(sim, request.at);
    packet->slid = request.dlid;
    packet->dlid = request.slid;
    packet->source_qp = request.destination_qp;
    packet->destination_qp = request.source_qp;
    memcpy(packet->grh.source, request.grh.destination, SIM_GID_SIZE);
    memcpy(packet->grh.destination, request.grh.source, SIM_GID_SIZE);
    packet->pkey =
        packet->source_qp ? sim_pkey_held(sim, packet->from, request.pkey) : FABRIC_PKEY_DEFAULT;
    packet->sender = 0;
    packet->segmented = false;
    packet->length = sim_wire_length(sim, packet->mad, packet->length);
}

void sim_packet_answer(struct sim *sim, struct sim_packet *packet, uint16_t status, cs_time wait)
{
    sim_packet_turn_back(sim, packet);
    ib_put(packet->mad, IB_MAD_METHOD, UMAD_METHOD_GET_RESP);
    ib_put(packet->mad, IB_MAD_STATUS, status);
    if (sim_is_directed(packet->mad))
        ib_put(packet->mad, IB_SMP_RETURNING, 1);
    sim_packet_send(sim, packet, wait);
}
