#include "sim/model/sma.h"

#include "cs/alloc.h"
#include "sim/judge/credit_watch.h"
#include "sim/model/traps.h"

#include <stdlib.h>

enum {
    PROTECT_HIDES_KEY = 1,
    PROTECT_DROPS_GETS = 2,
};

fabric_port_id sim_sma_port(const struct sim_smp *smp, unsigned number)
{
    if (number == 0)
        return smp->end_port;
    return fabric_port_at(smp->sim->fabric, smp->node, number);
}

/* Only Sets break these two rules: diagnostics find out what a node has by asking. */
uint16_t sim_sma_beyond_capacity(const struct sim_smp *smp)
{
    if (smp->set)
        SIM_BROKE(smp->sim, SIM_RULE_BEYOND_CAPACITY, smp->end_port,
                  "a Set of attribute 0x%04x, modifier 0x%08x, goes beyond what the node has",
                  smp->attribute, smp->modifier);
    return UMAD_STATUS_INVALID_ATTR_VALUE;
}

uint16_t sim_sma_unsupported(const struct sim_smp *smp)
{
    if (smp->set)
        SIM_BROKE(smp->sim, SIM_RULE_UNSUPPORTED_SET, smp->end_port,
                  "the node does not support a Set of attribute 0x%04x, modifier 0x%08x",
                  smp->attribute, smp->modifier);
    return UMAD_STATUS_ATTR_NOT_SUPPORTED;
}

bool sim_sma_is_chosen_for_refusal(const struct sim_smp *smp, uint32_t modifier)
{
    struct sim_refusal *refusal = &smp->sim->nodes[smp->node].refusal;

    if (!smp->set || !refusal->count || refusal->attribute != smp->attribute ||
        (refusal->modifier != SIM_ANY_MODIFIER && refusal->modifier != modifier))
        return false;
    refusal->count--;
    return true;
}

static bool passes_m_key(struct sim_smp *smp)
{
    struct sim *sim = smp->sim;
    struct sim_port *port = &sim->ports[smp->end_port];
    uint64_t key = ib_get(port->info, IB_PORT_M_KEY);
    uint64_t lease = ib_get(port->info, IB_PORT_M_KEY_LEASE);

    if (port->lease_ends && sim->now >= port->lease_ends) {
        ib_put(port->info, IB_PORT_M_KEY_PROTECT, 0);
        port->lease_ends = 0;
    }
    if (!key || key == ib_get(smp->packet->mad, IB_SMP_M_KEY)) {
        port->lease_ends = 0;
        return true;
    }

    uint64_t protection = ib_get(port->info, IB_PORT_M_KEY_PROTECT);
    if (sim_method(smp->packet->mad) == UMAD_METHOD_GET && protection < PROTECT_DROPS_GETS) {
        smp->hide_m_key = protection == PROTECT_HIDES_KEY;
        return true;
    }
    if (lease && !port->lease_ends)
        port->lease_ends = sim->now + lease * CS_SECOND;
    if (sim_method(smp->packet->mad) != UMAD_METHOD_TRAP_REPRESS)
        sim_trap_bad_m_key(sim, smp->packet);
    return false;
}

static void answer(struct sim_smp *smp)
{
    struct sim *sim = smp->sim;

    if (smp->set)
        sim_credit_watch_prepare(sim);

    uint16_t status = sim->family->serve(smp);
    bool drops_link = smp->link_to_drop != FABRIC_NONE;
    bool drops_first = sim->options.reset_loses_reply || smp->drops_at_once;

    if (smp->unanswered) {
        sim_packet_drop(sim, smp->packet, SIM_DROP_MUTE);
        return;
    }
    if (smp->set)
        sim->last_setter = smp->packet->sender;
    sim->counts.refused += status != UMAD_STATUS_SUCCESS;
    if (drops_link && drops_first)
        sim_link_drop(sim, smp->link_to_drop, smp->cause);
    sim_packet_answer(sim, smp->packet, status, sim->nodes[smp->node].latency);
    if (drops_link && !drops_first)
        sim_link_drop(sim, smp->link_to_drop, smp->cause);
}

static void serve(struct sim *sim, struct sim_timer *timer)
{
    struct sim_packet *packet = SIM_OWNER(timer, struct sim_packet, timer);
    struct sim_smp smp = {
        .sim = sim,
        .packet = packet,
        .node = fabric_port(sim->fabric, packet->at)->node,
        .end_port = sim_end_port(sim, packet->at),
        .set = sim_method(packet->mad) == UMAD_METHOD_SET,
        .attribute = (uint16_t)ib_get(packet->mad, IB_MAD_ATTRIBUTE),
        .modifier = (uint32_t)ib_get(packet->mad, IB_MAD_MODIFIER),
        .link_to_drop = FABRIC_NONE,
    };

    sim->nodes[smp.node].smps_held--;
    if (sim->nodes[smp.node].booting.place && packet->at != packet->from) {
        sim_packet_drop(sim, packet, SIM_DROP_LINK_DOWN);
    } else if (!passes_m_key(&smp)) {
        sim_packet_drop(sim, packet, SIM_DROP_M_KEY);
    } else if (sim_method(packet->mad) == UMAD_METHOD_TRAP_REPRESS) {
        sim_trap_repress(sim, packet);
        free(packet);
    } else {
        answer(&smp);
    }
}

void sim_sma_receive(struct sim *sim, struct sim_packet *packet)
{
    struct sim_node *node = sim_node_of(sim, packet->at);

    /* An SMP for the sender's own port goes through the driver, not through the buffer. */
    if (packet->at != packet->from && node->smps_held >= sim->options.vl15_depth) {
        sim_add_errors(sim, packet->at, "VL15Dropped", 1);
        sim_packet_drop(sim, packet, SIM_DROP_VL15_FULL);
        return;
    }
    node->smps_held++;
    node->busy_until = CS_MAX(node->busy_until, sim->now) + sim->options.service_time;
    sim_after(sim, &packet->timer, node->busy_until - sim->now, serve);
}

bool sim_sma_admits_own(struct sim *sim, struct sim_packet *packet)
{
    struct sim_smp smp = {.sim = sim, .packet = packet, .end_port = packet->from};
    bool is_in_driver = sim_node_of(sim, packet->from)->is_qib ||
                        (sim->options.omni_path && !sim_on_switch(sim, packet->from));

    if (!is_in_driver || ib_get(packet->mad, IB_MAD_CLASS) != UMAD_CLASS_SUBN_DIRECTED_ROUTE ||
        ib_get(packet->mad, IB_SMP_HOP_COUNT) || ib_get(packet->mad, IB_SMP_RETURNING))
        return true;
    packet->at = packet->from;
    return passes_m_key(&smp);
}
