/* The faults that a test or an administrator brings about. */
#include "cs/alloc.h"
#include "sim/model/client.h"
#include "sim/model/link.h"
#include "sim/model/traps.h"

#include <stdlib.h>
#include <string.h>

enum {
    SMALLEST_MTU = 256,
    LARGEST_MTU_CODE = 5,
};

/* A fault that strikes a port several times. */
struct series {
    struct sim_timer timer;
    void (*strike)(struct sim *sim, const struct series *series);
    fabric_port_id port;
    uint16_t trap;
    unsigned left;
    cs_time period;
};

static void continue_series(struct sim *sim, struct sim_timer *timer)
{
    struct series *series = SIM_OWNER(timer, struct series, timer);

    series->strike(sim, series);
    if (--series->left)
        sim_after(sim, timer, series->period, continue_series);
    else
        free(series);
}

static void start_series(struct sim *sim, struct series series)
{
    if (!series.left)
        return;

    struct series *kept = cs_copy(&series, 1, sizeof(series));
    kept->timer.heads_allocation = true;
    continue_series(sim, &kept->timer);
}

static bool can_take_cable(const struct sim *sim, fabric_port_id port)
{
    return port != FABRIC_NONE && fabric_port(sim->fabric, port)->number != 0 &&
           sim_peer(sim, port) == FABRIC_NONE;
}

bool sim_unlink(struct sim *sim, fabric_port_id port)
{
    fabric_port_id peer = sim_peer(sim, port);

    if (peer == FABRIC_NONE)
        return false;
    sim->counts.last_unlink = sim->now;
    sim->counts.first_repair = 0;
    sim->last_cut[0] = port;
    sim->last_cut[1] = peer;
    sim_link_drop(sim, port, SIM_LINK_FAULT);
    sim->ports[port].last_peer = peer;
    sim->ports[peer].last_peer = port;
    sim->ports[port].cable = sim->ports[peer].cable = (struct sim_cable){0};
    fabric_unlink(sim->fabric, port);
    return true;
}

bool sim_connect(struct sim *sim, fabric_port_id a, fabric_port_id b)
{
    if (a == b || !can_take_cable(sim, a) || !can_take_cable(sim, b))
        return false;
    sim->recabled |= sim->ports[a].last_peer != b;
    fabric_link(sim->fabric, a, b);
    sim_link_drop(sim, a, SIM_LINK_FAULT);
    return true;
}

bool sim_relink(struct sim *sim, fabric_port_id port)
{
    return sim_connect(sim, port, sim->ports[port].last_peer);
}

static void strike_link(struct sim *sim, const struct series *series)
{
    sim_link_drop(sim, series->port, SIM_LINK_FAULT);
}

bool sim_flap(struct sim *sim, fabric_port_id port, unsigned count, cs_time period)
{
    if (sim_peer(sim, port) == FABRIC_NONE)
        return false;
    start_series(
        sim, (struct series){.strike = strike_link, .port = port, .left = count, .period = period});
    return true;
}

static bool damage(struct sim *sim, fabric_port_id port, struct sim_cable cable, bool drops)
{
    if (sim_peer(sim, port) == FABRIC_NONE)
        return false;
    sim->ports[port].cable = sim->ports[sim_peer(sim, port)].cable = cable;
    if (drops)
        sim_link_drop(sim, port, SIM_LINK_FAULT);
    return true;
}

bool sim_narrow(struct sim *sim, fabric_port_id port, unsigned lanes)
{
    struct sim_cable cable = sim->ports[port].cable;

    cable.most_lanes = (uint8_t)CS_MIN(lanes, UINT8_MAX);
    return damage(sim, port, cable, true);
}

bool sim_throttle(struct sim *sim, fabric_port_id port, enum fabric_speed speed)
{
    struct sim_cable cable = sim->ports[port].cable;

    cable.most_speed = speed;
    return damage(sim, port, cable, true);
}

bool sim_degrade(struct sim *sim, fabric_port_id port, unsigned quality)
{
    struct sim_cable cable = sim->ports[port].cable;

    cable.quality_lost = (uint8_t)(SIM_BEST_QUALITY - CS_MIN(quality, SIM_BEST_QUALITY));
    return damage(sim, port, cable, false);
}

bool sim_cap_mtu(struct sim *sim, fabric_port_id port, unsigned bytes)
{
    for (unsigned code = 1; code <= LARGEST_MTU_CODE; code++) {
        if (bytes == (unsigned)SMALLEST_MTU << (code - 1) && sim->family->cap_mtu) {
            sim_link_drop(sim, port, SIM_LINK_FAULT);
            sim->family->cap_mtu(sim, port, code);
            return true;
        }
    }
    return false;
}

static void strike_trap(struct sim *sim, const struct series *series)
{
    sim_trap_send_now(sim, series->port, series->trap);
}

void sim_trap_storm(struct sim *sim, fabric_port_id port, uint16_t number, unsigned count,
                    cs_time period)
{
    start_series(
        sim,
        (struct series){
            .strike = strike_trap, .port = port, .trap = number, .left = count, .period = period});
}

static void finish_booting(struct sim *sim, struct sim_timer *timer)
{
    ptrdiff_t node = SIM_OWNER(timer, struct sim_node, booting) - sim->nodes;

    FABRIC_EACH_PORT_OF(port, fabric_node(sim->fabric, node))
        sim_link_train(sim, port);
}

void sim_reboot(struct sim *sim, fabric_node_id node)
{
    const struct fabric_node *model = fabric_node(sim->fabric, node);
    fabric_port_id last = model->first_port + model->info.port_count;

    FABRIC_EACH_PORT_OF(port, model)
        sim_link_drop(sim, port, SIM_LINK_FAULT);
    if (fabric_is_switch(model) && !sim_is_base_port0(sim, model->first_port))
        sim_link_set_state(sim, model->first_port, FABRIC_INIT);
    sim->family->reset(sim, node);
    for (fabric_port_id port = model->first_port; port <= last; port++) {
        sim_traps_forget(sim, port);
        sim_clients_notify(sim, port, SIM_LID_CHANGE);
    }
    sim_after(sim, &sim->nodes[node].booting, sim->options.boot_time, finish_booting);
}

void sim_clone(struct sim *sim, fabric_node_id node, fabric_node_id original)
{
    struct fabric *fabric = sim->fabric;

    fabric_edit_node(fabric, node)->info.guid = fabric_node(fabric, original)->info.guid;
    for (unsigned number = 0; number <= fabric_node(fabric, node)->info.port_count; number++) {
        fabric_port_id like = fabric_port_at(fabric, original, number);

        if (like != FABRIC_NONE && fabric_port(fabric, like)->guid)
            fabric_edit_port(fabric, fabric_port_at(fabric, node, number))->guid =
                fabric_port(fabric, like)->guid;
    }
    sim->recabled = true;
    sim_reboot(sim, node);
}

void sim_forbid_sm(struct sim *sim, fabric_port_id port)
{
    sim->family->forbid_sm(sim, sim_end_port(sim, port));
}

void sim_describe(struct sim *sim, fabric_node_id node, const char *text)
{
    struct fabric_node *model = fabric_edit_node(sim->fabric, node);

    fabric_describe(model, text, strlen(text));
    for (fabric_port_id port = model->first_port;
         port <= model->first_port + model->info.port_count; port++) {
        if (!sim_is_external(sim, port))
            sim_trap_new_description(sim, port);
    }
}

void sim_mute(struct sim *sim, fabric_node_id node, bool mute)
{
    sim->nodes[node].mute = mute;
}

void sim_slow(struct sim *sim, fabric_node_id node, cs_time latency)
{
    sim->nodes[node].latency = latency;
}

void sim_refuse_set(struct sim *sim, fabric_node_id node, uint16_t attribute, uint32_t modifier,
                    unsigned count)
{
    sim->nodes[node].refusal = (struct sim_refusal){attribute, modifier, count};
}

void sim_tap(struct sim *sim, sim_tap_fn *tap, void *context)
{
    sim->tap = tap;
    sim->tap_context = context;
}
