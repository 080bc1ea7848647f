/* Looks for changes that no trap announced. Writes nothing, not even to the model. */
#include "sm/discover/discover.h"

#include "cs/alloc.h"

#include <string.h>

static void failed(struct sm_sweep *sweep, struct sm_call call, uint16_t status)
{
    (void)call, (void)status;
    sm_sweep_again(sweep, SM_FABRIC_MOVED);
}

static bool on_local_port(struct sm_sweep *sweep, struct sm_call call, const uint8_t *data)
{
    const struct fabric_port_info *known =
        &fabric_port(sweep->fabric, sweep->fabric->local_port)->info;
    struct fabric_port_info info;

    (void)call;
    if (!sweep->env->family->read_port(data, NULL, &info))
        return false;
    /* Traffic may activate an Armed port; that is no news. */
    bool same_state =
        info.state == known->state || (known->state == FABRIC_ARMED && info.state == FABRIC_ACTIVE);
    if (!same_state || info.settings.lid != known->settings.lid ||
        info.settings.sm_lid != known->settings.sm_lid)
        sm_sweep_again(sweep, SM_FABRIC_MOVED);
    return true;
}

/* The rest of a light sweep's requests may be running into the cut, so it does not wait for them.
 */
static void note_change(struct sm_sweep *sweep)
{
    sm_sweep_again(sweep, SM_FABRIC_MOVED);
    sweep->is_misled = !sm_may_write(sweep);
}

static bool on_unwatched_port(struct sm_sweep *sweep, struct sm_call call, const uint8_t *data)
{
    enum fabric_port_state state;

    if (!sm_read_port_state(sweep->env, sweep->fabric, call.port, data, &state))
        return false;
    if (state == fabric_port(sweep->fabric, call.port)->info.state)
        fabric_changes_remove(&sweep->parts.model->paths.unwatched, call.port);
    else
        note_change(sweep);
    return true;
}

static bool on_switch(struct sm_sweep *sweep, struct sm_call call, const uint8_t *data)
{
    struct fabric_switch_info info;

    sweep->env->family->read_switch(data, &info);
    if (info.port_state_changed ||
        info.lft_top != fabric_node_of(sweep->fabric, call.port)->switch_info.lft_top)
        note_change(sweep);
    return true;
}

static const struct sm_op get_local_port = {
    SM_GET(PORT_INFO),
    .answered = on_local_port,
    .failed = failed,
};
static const struct sm_op get_switch = {
    SM_GET(SWITCH_INFO),
    .answered = on_switch,
    .failed = failed,
};

static const struct sm_op get_unwatched_port = {
    SM_GET(PORT_INFO),
    .answered = on_unwatched_port,
    .failed = failed,
};

/* No event tells of a link that comes up to Init, so the local port is polled. */
static enum sm_step check_local_port(struct sm_sweep *sweep)
{
    sm_ask(sweep, &get_local_port, FABRIC_NONE, 0);
    return SM_DONE;
}

static void check_unwatched_ports(struct sm_sweep *sweep)
{
    const struct fabric_changes *unwatched = &sweep->parts.model->paths.unwatched;

    for (fabric_port_id port = fabric_changes_next(unwatched, 0); port < sweep->fabric->port_count;
         port = fabric_changes_next(unwatched, port + 1)) {
        if (fabric_is_answering_switch(fabric_node_of(sweep->fabric, port)))
            sm_ask(sweep, &get_unwatched_port, port, 0);
    }
}

static enum sm_step check_switches(struct sm_sweep *sweep)
{
    FABRIC_EACH_NODE(id, sweep->fabric) {
        if (fabric_is_switch(fabric_node(sweep->fabric, id)))
            sm_ask(sweep, &get_switch, fabric_node(sweep->fabric, id)->first_port, 0);
    }
    check_unwatched_ports(sweep);
    return SM_DONE;
}

/* Both ends of a cable notice its loss, so the neighbours of a switch answer for it. In a fat tree
 * that spares every other level. */
static enum sm_step check_trunks(struct sm_sweep *sweep)
{
    const struct fabric *fabric = sweep->fabric;
    struct fabric_changes to_ask = {0};

    FABRIC_EACH_NODE(id, fabric) {
        const struct fabric_node *node = fabric_node(fabric, id);

        if (!fabric_is_switch(node) || fabric_changes_have(&to_ask, id))
            continue;
        FABRIC_EACH_PORT_OF(port, node) {
            if (fabric_port(fabric, port)->faces_switch)
                fabric_changes_add(&to_ask, fabric_port(fabric, fabric_peer(fabric, port))->node);
        }
    }
    FABRIC_EACH_CHANGED_NODE(id, &to_ask)
        sm_ask(sweep, &get_switch, fabric_node(fabric, id)->first_port, 0);
    fabric_changes_free(&to_ask);
    check_unwatched_ports(sweep);
    return SM_DONE;
}

/* A switch that is found silent in the middle of its writes holds a table that nobody knows. */
static enum sm_step check_planned_switches(struct sm_sweep *sweep)
{
    const struct route_tables *tables = &sweep->plan->routes.tables;

    for (fabric_node_id id = 0; id < tables->node_count; id++) {
        const struct fabric_node *node =
            tables->by_node[id] ? fabric_node(sweep->fabric, id) : NULL;

        if (node && tables->by_node[id] != node->lft && !fabric_lft_is_frozen(node))
            sm_ask(sweep, &get_switch, node->first_port, 0);
    }
    return SM_DONE;
}

static enum sm_step stop_if_changed(struct sm_sweep *sweep)
{
    return sweep->again ? SM_STOP : SM_DONE;
}

static enum sm_step note_switches_checked(struct sm_sweep *sweep)
{
    sweep->parts.model->paths.looked_at = sweep->now;
    return SM_DONE;
}

static void suspect(struct sm_sweep *sweep, fabric_port_id port)
{
    sm_suspects_add(sweep->parts.suspects, fabric_lid_of(sweep->fabric, port), false);
    sm_sweep_again(sweep, SM_FABRIC_MOVED);
}

static bool on_description(struct sm_sweep *sweep, struct sm_call call, const uint8_t *data)
{
    struct fabric_node now;

    fabric_describe(&now, (const char *)data, FABRIC_DESCRIPTION_SIZE);
    if (strcmp(now.description, fabric_node_of(sweep->fabric, call.port)->description) != 0)
        suspect(sweep, call.port);
    return true;
}

static bool on_host_port(struct sm_sweep *sweep, struct sm_call call, const uint8_t *data)
{
    struct fabric_port_info info;

    if (!sweep->env->family->read_port(data, NULL, &info))
        return false;
    if (info.capabilities != fabric_port(sweep->fabric, call.port)->info.capabilities)
        suspect(sweep, call.port);
    return true;
}

/* The poller of port counters tells of a host that hangs. */
static const struct sm_op host_checks[] = {
    {SM_GET(NODE_DESC), .most_sends = 1, .answered = on_description, .failed = sm_ignore},
    {SM_GET(PORT_INFO), .most_sends = 1, .answered = on_host_port, .failed = sm_ignore},
};

/* A host may drop a trap while its link is not Active, and for a second after another, which is
 * when it boots and names itself. So each that a sweep has read is asked once more. */
static enum sm_step check_hosts(struct sm_sweep *sweep)
{
    const struct fabric *fabric = sweep->fabric;

    if (sm_has_moved(sweep))
        return SM_STOP;
    FABRIC_EACH_END_PORT(port, fabric) {
        const struct fabric_node *node = fabric_node_of(fabric, port);

        if (fabric_is_switch(node) || fabric_port(fabric, port)->info.state != FABRIC_ACTIVE ||
            node->silent || node->read_in <= sweep->parts.suspects->hosts_checked_in)
            continue;
        for (size_t i = 0; i < CS_COUNT(host_checks); i++)
            sm_ask(sweep, &host_checks[i], port, 0);
    }
    return SM_DONE;
}

static enum sm_step note_hosts_checked(struct sm_sweep *sweep)
{
    sweep->parts.suspects->hosts_checked_in = sweep->fabric->epoch;
    return SM_DONE;
}

const struct sm_stage sm_check_local_port = {"check-port", .steps = {check_local_port}};
const struct sm_stage sm_check_switches = {"check-switches",
                                           .steps = {check_switches, note_switches_checked}};
const struct sm_stage sm_check_trunks = {"check-trunks", .steps = {check_trunks}};
const struct sm_stage sm_check_planned_switches = {
    "check-planned", .steps = {check_planned_switches, stop_if_changed}};
const struct sm_stage sm_check_hosts = {"check-hosts", .steps = {check_hosts, note_hosts_checked}};
