/* How the kernel finds the agent for a MAD that has arrived. */
#include "sim/judge/ledger.h"
#include "sim/model/client.h"
#include "sim/model/rmpp.h"

#include <stdlib.h>
#include <string.h>

enum {
    RECEIVE_QUEUE_LIMIT = 200000,
    METHOD_WORD_BITS = 64,
    VENDOR_OUI = IB_BYTES(37, 3),
};

static struct sim_client *first_client(const struct sim *sim, const struct sim_packet *packet)
{
    return sim->ports[sim_end_port(sim, packet->at)].clients;
}

static struct sim_send *find_request(const struct sim *sim, const struct sim_packet *response)
{
    struct sim_send *send = NULL;

    for (const struct sim_client *client = first_client(sim, response); client && !send;
         client = client->next)
        send = sim_send_find_request(client, response->mad);
    return send;
}

bool sim_client_awaits(const struct sim *sim, const struct sim_packet *response)
{
    return find_request(sim, response) != NULL;
}

static struct sim_address sender_of(const struct sim_client *client,
                                    const struct sim_packet *packet)
{
    struct sim *sim = client->sim;
    struct sim_address address = {
        .lid = packet->slid,
        .qpn = packet->source_qp,
        .sl = packet->sl,
        .pkey_index = sim->family->arrival_index(sim, packet),
        .has_grh = packet->grh.present,
        .hop_limit = packet->grh.hop_limit,
        .traffic_class = packet->grh.traffic_class,
        .flow_label = packet->grh.flow_label,
    };

    memcpy(address.gid, packet->grh.source, SIM_GID_SIZE);
    if (sim_is_unicast(packet->dlid))
        address.path_bits = (uint8_t)(packet->dlid % sim_lid_count(sim, client->port));
    return address;
}

/* An agent without RMPP gets the first segment, and more only as it acknowledges them. */
static void deliver(struct sim_client *client, int agent, struct sim_packet *packet)
{
    bool whole = packet->segmented && client->agents[agent].registration.rmpp;
    size_t length =
        whole ? packet->length : sim_wire_length(client->sim, packet->mad, packet->length);
    struct sim_message header = {
        .agent = agent, .address = sender_of(client, packet), .length = length};

    if (client->waiting >= RECEIVE_QUEUE_LIMIT) {
        sim_packet_drop(client->sim, packet, SIM_DROP_QUEUE_FULL);
        return;
    }
    if (whole)
        sim_send_acknowledge(client->sim, packet);
    sim_client_hand(client, header, packet->mad);
    free(packet);
}

/* How the response's address differs from that of its request, or NULL. */
static const char *misaddressed(const struct sim *sim, const struct sim_packet *request,
                                const struct sim_packet *response)
{
    if (sim_is_directed(request->mad))
        return NULL;
    if (response->destination_qp != request->source_qp)
        return "queue pair";
    if (response->grh.present != request->grh.present)
        return "GRH";
    if ((response->dlid ^ request->slid) % sim_lid_count(sim, request->from))
        return "path bits";
    if (request->source_qp == 0)
        return NULL;
    if (response->sl != request->sl)
        return "SL";
    return (response->pkey ^ request->pkey) & FABRIC_PKEY_BASE ? "partition" : NULL;
}

static void note_witness(struct sim *sim, const struct sim_client *client,
                         const struct sim_packet *response)
{
    if (response->shown_port == FABRIC_NONE)
        return;

    struct sim_port *port = &sim->ports[response->shown_port];
    if (port->state_changes == response->shown_change && port->witness.client != client->serial)
        port->witness = (struct sim_witness){client->serial, sim->now};
}

/* An agent, with its client. */
struct owner {
    struct sim_client *client; /* NULL if there is none */
    int agent;
};

static bool claims(const struct sim_client *client, const struct sim_agent *agent,
                   const struct sim_packet *packet)
{
    const struct sim_registration *claim = &agent->registration;
    const uint8_t *mad = packet->mad;
    unsigned method = sim_method(mad);

    if (sim_is_wire(agent))
        return true;
    if (sim_is_response(mad))
        return agent->tid_high == ib_get(mad, IB_MAD_TID) >> 32;
    return (packet->destination_qp == 0 || packet->destination_qp == client->qpn) &&
           claim->mgmt_class && claim->mgmt_class == ib_get(mad, IB_MAD_CLASS) &&
           claim->class_version == ib_get(mad, IB_MAD_CLASS_VERSION) &&
           (!sim_class_has_oui(claim->mgmt_class) || claim->oui == ib_get(mad, VENDOR_OUI)) &&
           (claim->methods[method / METHOD_WORD_BITS] >> method % METHOD_WORD_BITS & 1);
}

static struct owner find_owner(const struct sim *sim, const struct sim_packet *packet)
{
    for (struct sim_client *client = first_client(sim, packet); client; client = client->next) {
        for (size_t agent = 0; agent < client->agent_slots; agent++) {
            if (client->agents[agent].tid_high && claims(client, &client->agents[agent], packet))
                return (struct owner){client, (int)agent};
        }
    }
    return (struct owner){0};
}

static bool has_kernel_rmpp(struct owner owner)
{
    return owner.client && owner.client->agents[owner.agent].registration.rmpp;
}

static void receive_unasked(struct sim *sim, struct owner owner, struct sim_packet *packet)
{
    /* Only the first segment answers the request; a program that does RMPP gets the rest too. */
    if (owner.client && !has_kernel_rmpp(owner) && sim_rmpp_is_segment(packet)) {
        deliver(owner.client, owner.agent, packet);
        return;
    }

    /* The kernel reassembles and acknowledges before it looks for the request. */
    if (packet->segmented && has_kernel_rmpp(owner))
        sim_send_acknowledge(sim, packet);
    sim_packet_drop(sim, packet, SIM_DROP_UNMATCHED);
}

static void receive_response(struct sim *sim, struct owner owner, struct sim_packet *packet)
{
    struct sim_send *send = find_request(sim, packet);
    const char *wrong = send ? misaddressed(sim, send->packet, packet) : NULL;

    if (wrong && packet->sender)
        SIM_BROKE(sim, SIM_RULE_REPLY_ADDRESS, packet->from,
                  "a reply to LID %u differs from its request in its %s", packet->dlid, wrong);
    if (wrong) {
        sim_packet_drop(sim, packet, SIM_DROP_UNMATCHED);
    } else if (!send) {
        receive_unasked(sim, owner, packet);
    } else {
        note_witness(sim, owner.client, packet);
        sim_ledger_observe(sim, send->packet, packet);
        sim_send_finish(send);
        deliver(owner.client, owner.agent, packet);
    }
}

static bool never_left_its_host(const struct sim_packet *packet)
{
    return sim_is_directed(packet->mad) && !ib_get(packet->mad, IB_SMP_HOP_COUNT) &&
           packet->at == packet->from;
}

/* Linux neither refuses such a request nor hands it back. */
static void swallow(struct sim *sim, struct sim_packet *request)
{
    struct sim_send *send = find_request(sim, request);

    if (send)
        sim_send_finish(send);
    sim_packet_drop(sim, request, SIM_DROP_NO_AGENT);
}

void sim_clients_receive(struct sim *sim, struct sim_packet *packet)
{
    struct owner owner = find_owner(sim, packet);

    if (has_kernel_rmpp(owner) && sim_rmpp_is_segment(packet))
        packet = sim_rmpp_receive(owner.client, packet);
    if (!packet)
        return;
    if (owner.client && sim_is_response(packet->mad) &&
        !sim_is_wire(&owner.client->agents[owner.agent]))
        receive_response(sim, owner, packet);
    else if (owner.client)
        deliver(owner.client, owner.agent, packet);
    else if (sim_is_get_or_set(packet->mad) && never_left_its_host(packet))
        swallow(sim, packet);
    else if (packet->destination_qp <= 1 && sim_is_get_or_set(packet->mad))
        sim_packet_answer(sim, packet, UMAD_STATUS_ATTR_NOT_SUPPORTED, 0);
    else
        sim_packet_drop(sim, packet,
                        sim_is_response(packet->mad) ? SIM_DROP_UNMATCHED : SIM_DROP_NO_AGENT);
}
