/* Writes SwitchInfo and PortInfo, with no change of a port's state. */
#include "sm/program/program.h"

#include "sm/plan/ports.h"
#include "sm/plan/warnings.h"

#include <stdlib.h>

/* ---- SwitchInfo. A Set also clears PortStateChange, and ends Omni-Path's adaptive routing. ----
 */

static void fill_switch(struct sm_sweep *sweep, struct sm_call call, uint8_t *data)
{
    const struct fabric_node *node = fabric_node_of(sweep->fabric, call.port);
    struct fabric_switch_info wanted = sm_wanted_switch_info(sweep->plan, node);

    sm_fill_switch(sweep, node, &wanted, data);
}

static void fill_pause(struct sm_sweep *sweep, struct sm_call call, uint8_t *data)
{
    const struct fabric_node *node = fabric_node_of(sweep->fabric, call.port);
    struct fabric_switch_info wanted = node->switch_info;

    wanted.rerouting_paused = true;
    wanted.port_state_changed = false;
    sm_fill_switch(sweep, node, &wanted, data);
}

static void switch_failed(struct sm_sweep *sweep, struct sm_call call, uint16_t status)
{
    sm_hold_node(sweep->plan, fabric_port(sweep->fabric, call.port)->node);
    sm_report(sweep, call, status);
}

static const struct sm_op set_switch = {SM_SET(SWITCH_INFO), .fill = fill_switch,
                                        .answered = sm_take_switch, .failed = switch_failed};
static const struct sm_op pause_switch = {SM_SET(SWITCH_INFO), .fill = fill_pause,
                                          .answered = sm_take_switch, .failed = switch_failed};

static bool is_rerouting(const struct fabric_node *node)
{
    return !node->silent && node->switch_info.reroutes_itself &&
           !node->switch_info.rerouting_paused;
}

static bool has_routing_to_pause(const struct sm_sweep *sweep)
{
    FABRIC_EACH_CHANGED_NODE(id, sweep->changes) {
        if (is_rerouting(fabric_node(sweep->fabric, id)))
            return sweep->term != 0;
    }
    return false;
}

/* An LFT that goes on changing after it was read would not be the one that is checked. */
static enum sm_step pause_routing(struct sm_sweep *sweep)
{
    FABRIC_EACH_CHANGED_NODE(id, sweep->changes) {
        if (is_rerouting(fabric_node(sweep->fabric, id)))
            sm_ask(sweep, &pause_switch, fabric_node(sweep->fabric, id)->first_port, 0);
    }
    return SM_DONE;
}

const struct sm_stage sm_pause_adaptive_routing = {"pause-adaptive", has_routing_to_pause,
                                                   .steps = {pause_routing}};

static enum sm_step write_switches(struct sm_sweep *sweep)
{
    struct sm_ports differing = sm_plan_switches(sweep->plan);

    sm_report_unused(&sweep->env->config, sweep->env->family, &sweep->findings);
    for (size_t i = 0; i < differing.count; i++) {
        struct fabric_node *node = fabric_edit_node_of(sweep->fabric, differing.items[i]);

        sm_ask(sweep, &set_switch, node->first_port, 0);
        if (!node->switch_info.port_state_changed)
            continue;
        /* Clearing also erases any change since the ports were read, so they are read again. */
        node->confirmed.cleared_state_change = true;
        FABRIC_EACH_PORT_OF(port, node)
            fabric_edit_port(sweep->fabric, port)->stale = true;
    }
    free(differing.items);
    return SM_DONE;
}

const struct sm_stage sm_write_switches = {"switches", .steps = {write_switches}};

/* ---- PortInfo ---- */

static void fill_port(struct sm_sweep *sweep, struct sm_call call, uint8_t *data)
{
    struct fabric_port_settings wanted;
    struct ib_port_change change = sm_port_change(sweep->plan, call.port, &wanted);

    sm_fill_port(sweep, call.port, &change, data);
}

/* Some devices accept fields that they do not keep, so only the address has to read back. */
static bool on_port_written(struct sm_sweep *sweep, struct sm_call call, const uint8_t *data)
{
    struct fabric_port *port = fabric_edit_port(sweep->fabric, call.port);
    struct fabric_port_settings wanted;
    uint16_t open_before = port->info.open_vls;

    sm_port_change(sweep->plan, call.port, &wanted);
    if (!sm_take_port(sweep, call, data))
        return false;
    /* A VL that has got an MTU needs buffers and a turn. */
    if (port->info.open_vls != open_before)
        fabric_edit_node_of(sweep->fabric, call.port)->confirmed.lanes = 0;
    port->confirmed.settings = !sm_lids_of(sweep->fabric, call.port).count ||
                               sm_same_address(&port->info.settings, &wanted);
    if (!port->confirmed.settings)
        fabric_findings_add(&sweep->findings, FABRIC_FAULT, FINDING_LID_NOT_KEPT,
                            "%s accepted LID %u but does not keep it",
                            fabric_port_name(sweep->fabric, call.port).text, wanted.lid);
    if (sm_link_vls_to_open(sweep->plan, call.port))
        sm_revisit(sweep->plan, call.port);
    return true;
}

/* The Set may have been applied in part or in whole; only a Get can tell. */
static void port_failed(struct sm_sweep *sweep, struct sm_call call, uint16_t status)
{
    fabric_edit_port(sweep->fabric, call.port)->confirmed.settings = false;
    sm_report(sweep, call, status);
    sm_ask(sweep, &sm_reread_port, call.port, 0);
}

const struct sm_op sm_set_port_info = {SM_SET(PORT_INFO), .fill = fill_port,
                                       .answered = on_port_written, .failed = port_failed};

static enum sm_step write_ports(struct sm_sweep *sweep)
{
    struct fabric *fabric = sweep->fabric;

    sm_review_links(sweep->plan);

    struct sm_ports differing = sm_plan_ports(sweep->plan);
    for (size_t i = 0; i < differing.count; i++) {
        fabric_port_id id = differing.items[i];

        if (fabric_is_end_port(fabric, id) && fabric_port(fabric, id)->found_active &&
            fabric_port(fabric, id)->info.settings.sm_lid !=
                sm_lids_of(fabric, fabric->local_port).first)
            fabric_edit_port(fabric, id)->confirmed.registered = false;
        sm_ask(sweep, &sm_set_port_info, id, 0);
    }
    free(differing.items);
    return SM_DONE;
}

const struct sm_stage sm_write_ports = {"ports", .steps = {write_ports}};

/* ---- ClientReregister, for live ports whose clients this master's SA may not know of ---- */

/* Ports are told in batches, so that the SA is never so busy that hosts back off. */
#define BATCH_INTERVAL (100 * CS_MS)

enum {
    BATCH = 256
};

static void fill_reregister(struct sm_sweep *sweep, struct sm_call call, uint8_t *data)
{
    sm_fill_port(sweep, call.port, &(struct ib_port_change){.reregister = true}, data);
}

/* Only a sweep that has read the fabric can act on news in the reply. */
static bool on_told(struct sm_sweep *sweep, struct sm_call call, const uint8_t *data)
{
    fabric_edit_port(sweep->fabric, call.port)->confirmed.registered = true;
    if (sweep->progress == SM_BEGUN)
        return true;
    fabric_changes_add(sweep->changes, fabric_port(sweep->fabric, call.port)->node);
    return sm_take_port(sweep, call, data);
}

static const struct sm_op reregister = {SM_SET(PORT_INFO), .fill = fill_reregister,
                                        .answered = on_told, .failed = sm_report};

/* A port whose link comes up needs no telling, and one that is told drops out of its groups for a
 * moment. */
static bool is_untold(const struct fabric *fabric, fabric_port_id id)
{
    const struct fabric_port *port = fabric_port(fabric, id);

    return port->guid && !port->confirmed.registered && port->info.can_reregister;
}

static bool can_be_told(const struct sm_sweep *sweep, fabric_port_id id)
{
    const struct fabric_port *port = fabric_port(sweep->fabric, id);

    return port->confirmed.settings && port->read &&
           (sweep->progress != SM_BEGUN || !fabric_node_of(sweep->fabric, id)->doubtful);
}

static bool is_batch_due(const struct sm_sweep *sweep)
{
    const struct sm_groups *groups = sweep->parts.groups;

    return sweep->progress != SM_BEGUN || (groups->has_untold && sweep->now >= groups->next_batch);
}

/* Returns whether any of its ports is untold. */
static bool tell_node(struct sm_sweep *sweep, fabric_node_id id, unsigned *told)
{
    bool any = false;

    FABRIC_EACH_SLOT_OF(port, fabric_node(sweep->fabric, id)) {
        if (!is_untold(sweep->fabric, port))
            continue;
        any = true;
        if (!can_be_told(sweep, port))
            continue;
        sweep->parts.groups->has_untold = *told == BATCH;
        if (*told == BATCH)
            break;
        sm_ask(sweep, &reregister, port, 0);
        ++*told;
    }
    return any;
}

static enum sm_step tell_batch(struct sm_sweep *sweep)
{
    struct sm_groups *groups = sweep->parts.groups;
    unsigned told = 0;

    FABRIC_EACH_CHANGED_NODE(id, sweep->changes)
        fabric_changes_add(&groups->untold, id);
    groups->has_untold = false;
    FABRIC_EACH_CHANGED_NODE(id, &groups->untold) {
        if (id >= sweep->fabric->node_count || !tell_node(sweep, id, &told))
            fabric_changes_remove(&groups->untold, id);
        if (groups->has_untold)
            break;
    }
    if (told)
        groups->next_batch = sweep->now + BATCH_INTERVAL;
    return SM_DONE;
}

const struct sm_stage sm_reregister = {"reregister", is_batch_due, .steps = {tell_batch}};
