#include "sim/model/client.h"

#include "cs/alloc.h"
#include "sim/model/rmpp.h"
#include "sim/model/traps.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    CLASS_VERSIONS = 0x83, /* the kernel's limit, which leaves room for Omni-Path's 0x80 */
    KERNEL_AGENT_IDS = 1 << 24,
};

struct sim_client *sim_open_qp(struct sim *sim, fabric_port_id port, uint32_t qpn)
{
    struct sim_client *client = cs_alloc(1, sizeof(*client));

    client->sim = sim;
    client->port = sim_end_port(sim, port);
    client->serial = ++sim->clients_opened;
    client->qpn = qpn;
    client->next = sim->ports[client->port].clients;
    sim->ports[client->port].clients = client;
    return client;
}

struct sim_client *sim_open(struct sim *sim, fabric_port_id port)
{
    return sim_open_qp(sim, port, 1);
}

void sim_client_free(struct sim_client *client)
{
    struct sim_client **link = &client->sim->ports[client->port].clients;

    while (*link != client)
        link = &(*link)->next;
    *link = client->next;
    sim_sends_cancel(client, -1);
    sim_rmpp_forget(client);
    while (client->oldest)
        free(sim_receive(client));
    free(client->agents);
    free(client);
}

void sim_close(struct sim_client *client)
{
    if (!client)
        return;
    client->wake = NULL;
    sim_hold_issm(client, false);
    sim_client_free(client);
}

bool sim_client_has_agent(const struct sim_client *client, int agent)
{
    return agent >= 0 && (size_t)agent < client->agent_slots && client->agents[agent].tid_high;
}

static bool claims_overlap(const struct sim_registration *a, const struct sim_registration *b)
{
    return a->mgmt_class == b->mgmt_class && a->class_version == b->class_version &&
           (!sim_class_has_oui(a->mgmt_class) || a->oui == b->oui) &&
           ((a->methods[0] & b->methods[0]) || (a->methods[1] & b->methods[1]));
}

static bool is_claimed(const struct sim_client *client, const struct sim_registration *wanted)
{
    const struct sim_client *other = client->sim->ports[client->port].clients;

    for (; other; other = other->next) {
        for (size_t i = 0; other->qpn == client->qpn && i < other->agent_slots; i++) {
            if (other->agents[i].tid_high && claims_overlap(&other->agents[i].registration, wanted))
                return true;
        }
    }
    return false;
}

static bool is_valid(const struct sim_registration *wanted)
{
    if (!wanted->mgmt_class || wanted->mgmt_class == SIM_WIRE_CLASS)
        return true;
    if (wanted->class_version >= CLASS_VERSIONS ||
        (wanted->rmpp && !sim_class_has_rmpp(wanted->mgmt_class)))
        return false;
    return sim_is_smp_class(wanted->mgmt_class) ||
           (!wanted->smi && wanted->mgmt_class <= UMAD_CLASS_VENDOR_RANGE2_END);
}

int sim_register(struct sim_client *client, const struct sim_registration *registration)
{
    int agent = 0;

    while (sim_client_has_agent(client, agent))
        agent++;
    if (agent == SIM_AGENTS)
        return -ENOMEM;
    if (!is_valid(registration) || (registration->mgmt_class && is_claimed(client, registration)))
        return -EINVAL;
    /* The judge's agents share the port with a real kernel's, and must not take their replies. */
    if (registration->mgmt_class == SIM_WIRE_CLASS)
        client->sim->agents_registered |= KERNEL_AGENT_IDS;
    client->agents =
        cs_grow(client->agents, &client->agent_slots, agent + 1, sizeof(*client->agents));
    client->agents[agent] = (struct sim_agent){++client->sim->agents_registered, *registration};
    client->agents[agent].registration.smi |= sim_is_smp_class(registration->mgmt_class);
    return agent;
}

int sim_unregister(struct sim_client *client, int agent)
{
    if (!sim_client_has_agent(client, agent))
        return -EINVAL;
    sim_sends_cancel(client, agent);
    client->agents[agent].tid_high = 0;
    return 0;
}

int sim_hold_issm(struct sim_client *client, bool hold)
{
    struct sim *sim = client->sim;
    uint64_t capabilities = sim_get(sim, client->port, IB_PORT_CAPABILITIES);

    if (hold == client->holds_issm)
        return 0;
    if (hold && (capabilities & IB_CAP_IS_SM))
        return -EAGAIN;
    client->holds_issm = hold;
    sim_put(sim, client->port, IB_PORT_CAPABILITIES,
            hold ? capabilities | IB_CAP_IS_SM : capabilities & ~(uint64_t)IB_CAP_IS_SM);
    sim_trap_raise(sim, client->port, UMAD_SM_LOCAL_CHANGES_TRAP);
    sim_clients_notify(sim, client->port, 0);
    return 0;
}

void sim_client_hand(struct sim_client *client, struct sim_message header, const uint8_t *mad)
{
    /* Exactly as long as it is, so that a sanitizer catches a read past a returned header. */
    struct sim_message *message = cs_alloc(1, offsetof(struct sim_message, mad) + header.length);

    memcpy(message, &header, offsetof(struct sim_message, mad));
    memcpy(message->mad, mad, header.length);
    if (client->oldest)
        client->newest->next = message;
    else
        client->oldest = message;
    client->newest = message;
    client->waiting++;
    if (client->wake)
        client->wake(client->context);
}

struct sim_message *sim_receive(struct sim_client *client)
{
    struct sim_message *message = client->oldest;

    if (message) {
        client->oldest = message->next;
        client->waiting--;
    }
    return message;
}

void sim_clients_notify(struct sim *sim, fabric_port_id port, unsigned events)
{
    for (struct sim_client *client = sim->ports[port].clients; client; client = client->next) {
        client->events |= events;
        if (client->wake)
            client->wake(client->context);
    }
}

unsigned sim_take_events(struct sim_client *client)
{
    unsigned events = client->events;

    client->events = 0;
    return events;
}

void sim_on_wake(struct sim_client *client, void (*wake)(void *context), void *context)
{
    client->wake = wake;
    client->context = context;
}
