/* A write to a umad file: the kernel's checks, its resends, and the return of what expires. */
#include "cs/alloc.h"
#include "sim/model/client.h"
#include "sim/model/rmpp.h"
#include "sim/model/sma.h"
#include "sim/model/tables.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    RMPP_ACK_TIME = 2 * CS_SECOND,
};

static struct sim_send **bucket_of(const struct sim_client *client, const uint8_t *mad)
{
    size_t bucket = cs_mix(ib_get(mad, IB_MAD_TID)) % SIM_SEND_BUCKETS;

    return (struct sim_send **)&client->sends[bucket];
}

static bool same_transaction(const uint8_t *a, const uint8_t *b)
{
    return ib_get(a, IB_MAD_TID) == ib_get(b, IB_MAD_TID) &&
           ib_get(a, IB_MAD_CLASS) == ib_get(b, IB_MAD_CLASS);
}

struct sim_send *sim_send_find_request(const struct sim_client *client, const uint8_t *mad)
{
    struct sim_send *send = *bucket_of(client, mad);

    while (send &&
           (sim_is_response(send->packet->mad) || !same_transaction(send->packet->mad, mad)))
        send = send->next;
    return send;
}

/* The send in flight that the kernel cannot tell from 'packet'. */
static struct sim_send *find_twin(const struct sim_client *client, const struct sim_packet *packet)
{
    if (!sim_is_response(packet->mad))
        return sim_send_find_request(client, packet->mad);
    for (struct sim_send *send = *bucket_of(client, packet->mad); send; send = send->next) {
        if (sim_is_response(send->packet->mad) && send->packet->dlid == packet->dlid &&
            same_transaction(send->packet->mad, packet->mad))
            return send;
    }
    return NULL;
}

void sim_send_finish(struct sim_send *send)
{
    struct sim_send **link = bucket_of(send->client, send->packet->mad);

    while (*link != send)
        link = &(*link)->next;
    *link = send->next;
    sim_timers_cancel(&send->client->sim->timers, &send->timer);
    free(send->packet);
    free(send);
}

void sim_sends_cancel(struct sim_client *client, int agent)
{
    for (size_t bucket = 0; bucket < SIM_SEND_BUCKETS; bucket++) {
        for (struct sim_send *send = client->sends[bucket], *next; send; send = next) {
            next = send->next;
            if (agent < 0 || send->agent == agent)
                sim_send_finish(send);
        }
    }
}

static void expire(struct sim *sim, struct sim_timer *timer);

static cs_time patience(const struct sim_send *send)
{
    bool awaits_ack = send->packet->segmented && (!send->timeout || send->timeout > RMPP_ACK_TIME);

    return awaits_ack ? RMPP_ACK_TIME : send->timeout;
}

static void try_once(struct sim *sim, struct sim_send *send)
{
    send->segments_sent = 1;
    sim_after(sim, &send->timer, patience(send), expire);
    sim_packet_send(sim, sim_packet_copy(send->packet), 0);
}

static void expire(struct sim *sim, struct sim_timer *timer)
{
    struct sim_send *send = SIM_OWNER(timer, struct sim_send, timer);
    struct sim_message returned = {.agent = send->agent,
                                   .status = ETIMEDOUT,
                                   .address = send->address,
                                   .length = IB_MAD_HEADER_SIZE};

    if (send->retries_left && !send->acknowledged) {
        send->retries_left--;
        try_once(sim, send);
        return;
    }
    sim_client_hand(send->client, returned, send->packet->mad);
    sim_send_finish(send);
}

static void take_last_acknowledgement(struct sim *sim, struct sim_send *send)
{
    if (send->timeout) {
        send->acknowledged = true;
        sim_after(sim, &send->timer, send->timeout, expire);
    } else {
        sim_send_finish(send);
    }
}

void sim_send_acknowledge(struct sim *sim, const struct sim_packet *transfer)
{
    struct sim_client *client = sim->ports[transfer->from].clients;

    while (client && client->serial != transfer->sender)
        client = client->next;

    struct sim_send *send = client ? find_twin(client, transfer) : NULL;
    if (send && send->packet->segmented)
        take_last_acknowledgement(sim, send);
}

void sim_send_take_ack(struct sim_client *client, const struct sim_packet *ack)
{
    struct sim *sim = client->sim;
    struct sim_send *send = *bucket_of(client, ack->mad);

    while (send && !(send->packet->segmented && send->packet->dlid == ack->slid &&
                     same_transaction(send->packet->mad, ack->mad)))
        send = send->next;
    if (!send || send->acknowledged)
        return;

    uint32_t total = sim_rmpp_segment_count(sim, send->packet);
    uint64_t window_end = CS_MIN(ib_get(ack->mad, SIM_RMPP_WINDOW_END), total);
    if (ib_get(ack->mad, SIM_RMPP_SEGMENT) == total) {
        take_last_acknowledgement(sim, send);
        return;
    }
    if (send->segments_sent < window_end)
        sim_after(sim, &send->timer, patience(send), expire);
    while (send->segments_sent < window_end)
        sim_packet_send(sim, sim_rmpp_segment(sim, send->packet, ++send->segments_sent), 0);
}

static void address_packet(const struct sim_client *client, const struct sim_agent *agent,
                           const struct sim_address *to, struct sim_packet *packet)
{
    struct sim *sim = client->sim;
    bool smi = sim_is_wire(agent) ? to->qpn == 0 : agent->registration.smi;
    size_t pkey_count;
    const uint16_t *pkeys = sim_pkeys(sim, client->port, &pkey_count);

    packet->slid = sim_lid(sim, client->port) | (to->path_bits % sim_lid_count(sim, client->port));
    packet->dlid = to->lid;
    packet->source_qp = smi ? 0 : client->qpn;
    packet->destination_qp = smi ? 0 : to->qpn;
    packet->sl = to->sl % SIM_SLS;
    packet->pkey = to->pkey_index < pkey_count ? pkeys[to->pkey_index] : 0;
    if (!to->has_grh)
        return;
    packet->grh = (struct sim_grh){.present = true,
                                   .hop_limit = to->hop_limit,
                                   .traffic_class = to->traffic_class,
                                   .flow_label = to->flow_label};
    memcpy(packet->grh.destination, to->gid, SIM_GID_SIZE);
    ib_put(packet->grh.source, IB_BYTES(0, 8), sim_get(sim, client->port, IB_PORT_PREFIX));
    ib_put(packet->grh.source, IB_BYTES(8, 8), fabric_port(sim->fabric, client->port)->guid);
}

static struct sim_packet *make_packet(const struct sim_client *client,
                                      const struct sim_agent *agent, const uint8_t *mad,
                                      size_t length)
{
    struct sim *sim = client->sim;
    bool segmented =
        agent->registration.rmpp && (ib_get(mad, IB_RMPP_FLAGS) & UMAD_RMPP_FLAG_ACTIVE);
    size_t least = segmented ? sim_rmpp_data_offset(mad) : sim_wire_length(sim, mad, length);
    struct sim_packet *packet =
        sim_packet_create(client->port, CS_MAX(length, least), sim_format(sim, mad)->size);

    memcpy(packet->mad, mad, length);
    packet->sender = client->serial;
    packet->written_at = sim->now;
    packet->segmented = segmented;
    if (segmented)
        sim_rmpp_fill_header(sim, packet);
    if (!sim_is_response(mad) && !sim_is_wire(agent))
        ib_put(packet->mad, IB_MAD_TID,
               (uint64_t)agent->tid_high << 32 | ib_get(mad, IB_MAD_TID_LOW));
    return packet;
}

static bool kernel_accepts(const struct sim_client *client, const struct sim_packet *packet)
{
    struct sim *sim = client->sim;
    const char *fault = NULL;

    if (packet->length > sim_format(sim, packet->mad)->size && !packet->segmented) {
        SIM_BROKE(sim, SIM_RULE_RMPP_FRAMING, client->port, "%zu bytes are sent without RMPP",
                  packet->length);
        return false;
    }
    if (packet->source_qp == 0 && sim_is_directed(packet->mad))
        fault = sim_directed_fault(sim, client->port, packet->mad);
    if (fault) {
        SIM_BROKE(sim, SIM_RULE_DIRECTED_HEADER, client->port, "%s", fault);
        return false;
    }
    if (sim_rmpp_is_segment(packet) || !find_twin(client, packet))
        return true;

    /* A second reply is the fault of a client that asked again, not of the server. */
    if (!sim_is_response(packet->mad))
        SIM_BROKE(sim, SIM_RULE_DUPLICATE_TID, client->port,
                  "transaction 0x%08" PRIx64 " is sent again while it is in flight",
                  ib_get(packet->mad, IB_MAD_TID_LOW));
    return false;
}

/* What the kernel lets through, although it cannot work. */
static void check_habits(struct sim *sim, const struct sim_packet *packet, unsigned timeout_ms)
{
    const uint8_t *mad = packet->mad;

    /* A program that does RMPP itself times its segments as it likes. */
    if (sim_rmpp_is_segment(packet))
        return;
    if (!timeout_ms && sim_is_get_or_set(mad))
        SIM_BROKE(sim, SIM_RULE_NO_TIMEOUT, packet->from,
                  "a request is sent with timeout 0, so its response will be discarded");
    if (timeout_ms && sim_is_response(mad))
        SIM_BROKE(sim, SIM_RULE_RESPONSE_TIMEOUT, packet->from,
                  "a response is sent with a timeout, so it will be repeated and returned");
    sim_rmpp_check_table(sim, packet);
}

int sim_send(struct sim_client *client, int agent, const struct sim_address *to, const void *mad,
             size_t length, unsigned timeout_ms, unsigned retries)
{
    struct sim *sim = client->sim;

    if (length < SIM_RMPP_HEADER_END || !sim_client_has_agent(client, agent)) {
        SIM_BROKE(sim, SIM_RULE_BAD_WRITE, client->port,
                  "a write of %zu bytes by agent %d is too short, or has no such agent", length,
                  agent);
        return -EINVAL;
    }

    struct sim_packet *packet = make_packet(client, &client->agents[agent], mad, length);
    address_packet(client, &client->agents[agent], to, packet);
    if (!kernel_accepts(client, packet) || !sim_sma_admits_own(sim, packet)) {
        free(packet);
        return -EINVAL;
    }
    if (!sim_is_wire(&client->agents[agent]))
        check_habits(sim, packet, timeout_ms);
    if (packet->source_qp == 0 && sim_chance(sim, sim->options.vanish)) {
        sim_packet_drop(sim, packet, SIM_DROP_VANISHED);
        return 0;
    }
    if (!timeout_ms && !packet->segmented) {
        sim_packet_send(sim, packet, 0);
        return 0;
    }

    struct sim_send **bucket = bucket_of(client, packet->mad);
    struct sim_send send = {.next = *bucket,
                            .client = client,
                            .agent = agent,
                            .address = *to,
                            .timeout = timeout_ms * CS_MS,
                            .retries_left = retries,
                            .packet = packet};
    *bucket = cs_copy(&send, 1, sizeof(send));
    try_once(sim, *bucket);
    return 0;
}
