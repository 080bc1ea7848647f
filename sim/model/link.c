#include "sim/model/link.h"

#include "sim/judge/credit_watch.h"
#include "sim/judge/ledger.h"
#include "sim/model/client.h"
#include "sim/model/pma.h"
#include "sim/model/traps.h"

void sim_link_start_trained(struct sim *sim, fabric_port_id port)
{
    sim->family->link_up(sim, port);
    sim_put(sim, port, IB_PORT_PHYS_STATE, SIM_PHYS_LINK_UP);
    sim_put(sim, port, IB_PORT_STATE, FABRIC_INIT);
}

void sim_link_set_state(struct sim *sim, fabric_port_id port, enum fabric_port_state state)
{
    enum fabric_port_state old = sim_state(sim, port);
    unsigned events = 0;

    if (state == old)
        return;
    sim_put(sim, port, IB_PORT_STATE, state);
    sim->ports[port].state_changes++;
    sim->ports[port].witness = (struct sim_witness){0};
    if (state == FABRIC_ACTIVE)
        events = SIM_PORT_ACTIVE;
    if (old == FABRIC_ACTIVE) {
        events = SIM_PORT_ERROR;
        sim->ports[port].virtual_ports = 0;
        sim_ledger_port_restarts(sim, port);
    }
    sim_clients_notify(sim, port, events);
    /* A cable that is pulled may come to lead elsewhere. */
    if (state == FABRIC_DOWN)
        sim_credit_watch_end(sim);
    else
        sim_credit_watch_port(sim, port);
}

static void report_change(struct sim *sim, fabric_port_id port)
{
    if (!sim_is_external(sim, port))
        return;
    ib_put(sim_node_of(sim, port)->switch_info, IB_SWITCH_PORT_STATE_CHANGE, 1);
    sim_trap_raise(sim, port, UMAD_SM_LINK_STATE_CHANGED_TRAP);
}

static bool is_switched_off(const struct sim *sim, fabric_port_id port)
{
    return sim_get(sim, port, IB_PORT_PHYS_STATE) == SIM_PHYS_DISABLED;
}

static bool is_asleep(const struct sim *sim, fabric_port_id port)
{
    return sim_get(sim, port, IB_PORT_PHYS_STATE) == SIM_PHYS_SLEEP;
}

bool sim_link_enabled(const struct sim *sim, fabric_port_id port)
{
    fabric_port_id peer = sim_peer(sim, port);

    /* A sleeping port wakes when the other end polls. */
    return peer != FABRIC_NONE && !is_switched_off(sim, port) && !is_switched_off(sim, peer) &&
           !(is_asleep(sim, port) && is_asleep(sim, peer));
}

static void finish_training(struct sim *sim, struct sim_timer *timer)
{
    fabric_port_id port =
        (fabric_port_id)(SIM_OWNER(timer, struct sim_port, training) - sim->ports);
    fabric_port_id ends[] = {port, sim_peer(sim, port)};

    if (!sim_link_enabled(sim, port) || sim_state(sim, port) != FABRIC_DOWN ||
        sim_node_of(sim, ends[0])->booting.place || sim_node_of(sim, ends[1])->booting.place)
        return;
    for (unsigned end = 0; end < 2; end++) {
        sim->family->link_up(sim, ends[end]);
        sim_put(sim, ends[end], IB_PORT_PHYS_STATE, SIM_PHYS_LINK_UP);
        sim_link_set_state(sim, ends[end], FABRIC_INIT);
        report_change(sim, ends[end]);
    }
}

void sim_link_train(struct sim *sim, fabric_port_id port)
{
    sim_after(sim, &sim->ports[port].training, sim->options.train_time, finish_training);
}

static void drop_end(struct sim *sim, fabric_port_id port, enum sim_link_cause cause, bool asked)
{
    bool was_up = sim_state(sim, port) != FABRIC_DOWN;

    sim_timers_cancel(&sim->timers, &sim->ports[port].training);
    if (cause != SIM_LINK_RESET && sim_get(sim, port, IB_PORT_PHYS_STATE) == SIM_PHYS_LINK_UP) {
        sim_put(sim, port, IB_PORT_PHYS_STATE, sim_get(sim, port, IB_PORT_DOWN_DEFAULT));
        sim_pma_count_link_down(sim, port);
    }
    if (was_up && sim->family->link_down)
        sim->family->link_down(sim, port, cause, asked);
    sim_link_set_state(sim, port, FABRIC_DOWN);

    /* A switch does not report what a Set has asked of it. */
    if (was_up && (cause == SIM_LINK_FAULT || !asked))
        report_change(sim, port);
}

void sim_link_drop(struct sim *sim, fabric_port_id port, enum sim_link_cause cause)
{
    if (sim_peer(sim, port) == FABRIC_NONE ||
        (cause == SIM_LINK_RESET && sim_state(sim, port) == FABRIC_DOWN))
        return;
    if (cause != SIM_LINK_FAULT && sim_state(sim, port) != FABRIC_DOWN)
        sim->counts.link_resets++;

    drop_end(sim, port, cause, true);
    drop_end(sim, sim_peer(sim, port), cause, false);
    sim_after(sim, &sim->ports[port].training,
              cause == SIM_LINK_RESET ? sim->options.reset_time : sim->options.train_time,
              finish_training);
}

uint32_t sim_link_rate(const struct sim *sim, fabric_port_id port)
{
    struct fabric_port_info signal = sim->family->signal(sim, port);

    return fabric_link_rate(&signal);
}
