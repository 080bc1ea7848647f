/* Discovery by directed route. Each reply makes the next requests, so the window stays full.
 *
 * Live links are followed first. A node that turns up later behind a new link, with a GUID that is
 * already known, is then the newcomer, and the original keeps its place.
 *
 * An incremental sweep leaves the model as it is where it can trust it. Only a master makes a link
 * Active, so one that is still Active has the same two ends. A switch whose PortStateChange is
 * clear has the same ports. A wide one takes the whole walk, and asks every switch for that before
 * any request goes through it. A narrow one starts from what survey.c has found, and turns into a
 * wide one at any surprise. */
#include "sm/discover/walk.h"

#include "cs/alloc.h"
#include "fabric/walk.h"
#include "sm/admission/admission.h"

#include <stdlib.h>
#include <string.h>

/* More nodes than LIDs can only come from a node that makes up its neighbours. */
enum {
    MOST_NODES = FABRIC_MAX_UNICAST_LID,
    MOST_PORTS = 1 << 20,
};

/* What stays silent keeps its routes, and the next sweep has more patience with it. */
enum {
    SENDS_AT_A_TAKEOVER = 3
};

static bool on_node(struct sm_sweep *sweep, struct sm_call call, const uint8_t *data);
static bool on_description(struct sm_sweep *sweep, struct sm_call call, const uint8_t *data);
static bool on_switch(struct sm_sweep *sweep, struct sm_call call, const uint8_t *data);
static bool on_port(struct sm_sweep *sweep, struct sm_call call, const uint8_t *data);
static void no_neighbour(struct sm_sweep *sweep, struct sm_call call, uint16_t status);
static void no_description(struct sm_sweep *sweep, struct sm_call call, uint16_t status);
static void no_details(struct sm_sweep *sweep, struct sm_call call, uint16_t status);
static void no_fast_port(struct sm_sweep *sweep, struct sm_call call, uint16_t status);

#define PROBE SM_GET(NODE_INFO), .beyond = true, .answered = on_node, .failed = no_neighbour

static const struct sm_op get_self = {SM_GET(NODE_INFO), .answered = on_node, .failed = sm_report};
static const struct sm_op probe = {PROBE};
static const struct sm_op probe_once = {PROBE, .most_sends = 1};
static const struct sm_op probe_briefly = {PROBE, .most_sends = SENDS_AT_A_TAKEOVER};
static const struct sm_op get_description = {SM_GET(NODE_DESC), .answered = on_description,
                                             .failed = no_description};
static const struct sm_op get_switch = {SM_GET(SWITCH_INFO), .answered = on_switch,
                                        .failed = no_details};
static const struct sm_op get_port = {SM_GET(PORT_INFO), .answered = on_port, .failed = no_details};
static const struct sm_op get_fast_port = {SM_GET(PORT_INFO), .presumes_extended_speeds = true,
                                           .answered = on_port, .failed = no_fast_port};

/* ---- What can be taken on trust ---- */

/* Whether the node behind the port is the same as before, without asking it. */
static bool trusts_link(const struct sm_sweep *sweep, fabric_port_id id)
{
    const struct fabric_port *port = fabric_port(sweep->fabric, id);

    if (!sweep->incremental || !port->read || port->info.state != FABRIC_ACTIVE ||
        !sm_was_live(sweep, id))
        return false;

    const struct fabric_node *far =
        fabric_node_of(sweep->previous, fabric_peer(sweep->previous, id));
    /* Between two hosts there is no PortStateChange to tell of a change. */
    return !far->silent && (fabric_is_switch(far) || fabric_on_switch(sweep->fabric, id));
}

/* For a node behind such a link: whether it gave no cause to read it again. */
static bool trusts_node(const struct sm_sweep *sweep, fabric_node_id node)
{
    return !fabric_node(sweep->previous, node)->doubtful &&
           !fabric_changes_have(&((struct sm_walk *)sweep->state)->suspects, node);
}

/* PortStateChange says nothing of the steps from Init to Active. */
static bool trusts_port(const struct sm_sweep *sweep, fabric_port_id id)
{
    const struct fabric_port *port = fabric_port(sweep->fabric, id);

    return (port->info.state == FABRIC_DOWN || sm_was_live(sweep, id)) &&
           !fabric_changes_have(&sweep->parts.model->paths.unwatched, id);
}

static void distrust_port(struct sm_sweep *sweep, fabric_port_id id)
{
    struct fabric_port *port = fabric_edit_port(sweep->fabric, id);

    port->read = port->peer_unknown = port->wanted.turned_away = port->wanted.to_retrain = false;
    fabric_changes_add(sweep->changes, port->node);
}

/* With a switch's port 0 go all its ports. */
static void distrust_end_port(struct sm_sweep *sweep, fabric_port_id end_port)
{
    distrust_port(sweep, end_port);
    if (!fabric_on_switch(sweep->fabric, end_port))
        return;
    FABRIC_EACH_PORT_OF(port, fabric_node_of(sweep->fabric, end_port))
        distrust_port(sweep, port);
}

/* ---- Following links ---- */

static void arrive(struct sm_sweep *sweep, fabric_port_id from, const struct ib_node_reply *reply);

/* Goes on as if the node that was behind the port last time had answered. */
static void arrive_from_memory(struct sm_sweep *sweep, fabric_port_id from)
{
    const struct fabric *previous = sweep->previous;
    fabric_port_id peer = fabric_peer(previous, from);
    struct ib_node_reply remembered = {
        .info = fabric_node_of(previous, peer)->info,
        .port_guid = fabric_port(previous, fabric_end_port_of(previous, peer))->guid,
        .arrival_port = fabric_port(previous, peer)->number,
    };

    arrive(sweep, from, &remembered);
}

static enum sm_turn turn_of(const struct sm_sweep *sweep, fabric_port_id port)
{
    const struct fabric_port *before = sm_port_before(sweep, port);

    if (fabric_port(sweep->fabric, port)->info.state == FABRIC_INIT)
        return SM_NEW_LINKS;
    return before && before->wanted.avoided ? SM_AVOIDED_LINKS : SM_SOUND_LINKS;
}

static bool led_to_silence(const struct sm_sweep *sweep, fabric_port_id port)
{
    const struct fabric_port *before = sm_port_before(sweep, port);

    if (fabric_node_of(sweep->fabric, port)->silent)
        return true;
    if (!before)
        return false;
    if (before->peer != FABRIC_NONE)
        return fabric_node_of(sweep->previous, before->peer)->silent;
    /* A link that was up, with nothing known behind it. */
    return before->info.state > FABRIC_DOWN;
}

static const struct sm_op *choose_probe(const struct sm_sweep *sweep, fabric_port_id port)
{
    bool is_taking_over = !sweep->in_charge && !sweep->env->observe && !sweep->cause.thorough &&
                          !sweep->parts.mastership->blind_sweeps &&
                          sweep->role.state != IB_SM_STANDBY;

    if (sweep->cause.hurried && led_to_silence(sweep, port))
        return &probe_once;
    return is_taking_over && fabric_port(sweep->fabric, port)->info.state == FABRIC_ACTIVE
               ? &probe_briefly
               : &probe;
}

/* 1 more than the hops to a node that was reached. */
static unsigned depth_of(const struct sm_sweep *sweep, fabric_port_id port)
{
    unsigned depth = sm_probe_at(sweep, fabric_node_of(sweep->fabric, port)->first_port)->reached;
    struct fabric_route route;

    if (depth)
        return depth;
    return (fabric_route_to(sweep->fabric, port, &route) ? route.hops : FABRIC_MAX_HOPS) + 1U;
}

static void explore(struct sm_sweep *sweep, fabric_port_id id)
{
    struct sm_walk *walk = sweep->state;
    const struct fabric_port *port = fabric_port(sweep->fabric, id);
    bool forwards = fabric_on_switch(sweep->fabric, id) || id == sweep->fabric->local_port;

    if (sm_probe_at(sweep, id)->sent || !forwards || !port->number ||
        port->info.state < FABRIC_INIT)
        return;
    if (sweep->cause.repairs_only && port->info.state == FABRIC_INIT &&
        !(sm_port_before(sweep, id) && sm_port_before(sweep, id)->peer != FABRIC_NONE))
        return;
    /* Behind a live link that is not in the model lies another subnet, or more than was thought. */
    if (sweep->is_narrow && port->info.state == FABRIC_ACTIVE) {
        walk->survey.is_surprised |= port->peer == FABRIC_NONE;
        return;
    }
    sm_probe_at(sweep, id)->waits = turn_of(sweep, id) > walk->turn;
    if (sm_probe_at(sweep, id)->waits)
        return;
    sm_probe_at(sweep, id)->sent = true;
    sm_probe_at(sweep, id)->trusted = trusts_link(sweep, id);
    if (depth_of(sweep, id) > FABRIC_MAX_HOPS)
        fabric_findings_add(&sweep->findings, FABRIC_FAULT, FINDING_TOO_MANY_HOPS,
                            "what lies behind %s is more than %d hops away, and cannot be managed",
                            fabric_port_name(sweep->fabric, id).text, FABRIC_MAX_HOPS);
    else if (sm_probe_at(sweep, id)->trusted)
        arrive_from_memory(sweep, id);
    else
        sm_ask(sweep, choose_probe(sweep, id), id, 0);
}

/* For a port that could not be read. Only a live link is worth keeping on trust. */
static void explore_if_live(struct sm_sweep *sweep, fabric_port_id port)
{
    if (fabric_port(sweep->fabric, port)->info.state == FABRIC_ACTIVE)
        explore(sweep, port);
}

/* Silence means "unknown", not "gone": a busy or hung agent stops no traffic. So the node stays as
 * the last sweep knew it. */
static void keep_silent_node(struct sm_sweep *sweep, fabric_port_id end_port)
{
    struct fabric_node *node = fabric_edit_node_of(sweep->fabric, end_port);
    fabric_port_id last = end_port + (fabric_is_switch(node) ? node->info.port_count : 0);

    node->silent = true;
    distrust_end_port(sweep, end_port);
    for (fabric_port_id port = end_port; port <= last; port++)
        explore_if_live(sweep, port);
}

static void no_description(struct sm_sweep *sweep, struct sm_call call, uint16_t status)
{
    (void)status;
    sm_doubt_node(sweep, call.port);
}

static void no_details(struct sm_sweep *sweep, struct sm_call call, uint16_t status)
{
    sweep->parts.model->has_blind_spot = true;
    if (fabric_end_port_of(sweep->fabric, call.port) == call.port) {
        sm_report_silence(sweep, call, status);
        keep_silent_node(sweep, call.port);
    } else {
        sm_report(sweep, call, status);
        explore_if_live(sweep, call.port);
    }
}

static void no_fast_port(struct sm_sweep *sweep, struct sm_call call, uint16_t status)
{
    if (status == SM_NO_REPLY)
        no_details(sweep, call, status);
    else
        sm_ask(sweep, &get_port, call.port, 0);
}

/* A link that runs at an extended speed shows that the port has them, which saves a second Get. */
static void read_end_port(struct sm_sweep *sweep, fabric_port_id end_port)
{
    const struct fabric *fabric = sweep->fabric;
    fabric_port_id from = fabric_on_switch(fabric, end_port) ? fabric_node_of(fabric, end_port)->via
                                                             : fabric_peer(fabric, end_port);
    bool is_fast = from != FABRIC_NONE && fabric_port(fabric, from)->info.has_extended_speeds &&
                   fabric_port(fabric, from)->info.speed >= FABRIC_FDR;

    sm_ask(sweep, is_fast ? &get_fast_port : &get_port, end_port, 0);
}

static bool was_cabled(const struct sm_sweep *sweep, fabric_port_id port)
{
    const struct fabric_port *before = sm_port_before(sweep, port);

    return before && before->peer != FABRIC_NONE;
}

static void report_no_neighbour(struct sm_sweep *sweep, struct sm_call call, uint16_t status)
{
    bool is_live = fabric_port(sweep->fabric, call.port)->info.state == FABRIC_ACTIVE;

    sweep->parts.model->has_blind_spot |= is_live;
    (is_live && was_cabled(sweep, call.port) ? sm_report_silence : sm_report)(sweep, call, status);
}

static void no_neighbour(struct sm_sweep *sweep, struct sm_call call, uint16_t status)
{
    sm_probe_at(sweep, call.port)->failed = true;
    report_no_neighbour(sweep, call, status);
}

static bool on_description(struct sm_sweep *sweep, struct sm_call call, const uint8_t *data)
{
    fabric_rename(sweep->fabric, fabric_port(sweep->fabric, call.port)->node, (const char *)data);
    return true;
}

static bool on_switch(struct sm_sweep *sweep, struct sm_call call, const uint8_t *data)
{
    fabric_node_id id = fabric_port(sweep->fabric, call.port)->node;

    sm_take_switch(sweep, call, data);

    const struct fabric_node *node = fabric_node(sweep->fabric, id);
    fabric_port_id last = call.port + node->info.port_count;
    if (!fabric_was_trusted(sweep->fabric, node) || node->switch_info.port_state_changed ||
        node->switch_info.lft_top != fabric_node(sweep->previous, id)->switch_info.lft_top) {
        distrust_end_port(sweep, call.port);
        read_end_port(sweep, call.port);
        return true;
    }
    for (fabric_port_id port = call.port + 1; port <= last; port++) {
        if (trusts_port(sweep, port)) {
            explore(sweep, port);
        } else {
            distrust_port(sweep, port);
            sm_ask(sweep, &get_port, port, 0);
        }
    }
    return true;
}

static bool on_port(struct sm_sweep *sweep, struct sm_call call, const uint8_t *data)
{
    fabric_port_id end_port = fabric_end_port_of(sweep->fabric, call.port);
    const struct fabric_port *end = fabric_port(sweep->fabric, end_port);
    bool was_asked_for_all =
        (end->read && end->info.has_extended_speeds) || call.op->presumes_extended_speeds;

    if (!sm_take_port(sweep, call, data))
        return false;
    if (fabric_port(sweep->fabric, end_port)->info.has_extended_speeds && !was_asked_for_all) {
        sm_ask(sweep, &get_port, call.port, 0);
        return true;
    }
    if (sweep->is_narrow && fabric_port(sweep->fabric, call.port)->number)
        sm_paths_note_port(&sweep->parts.model->paths, call.port);
    /* Port 0 comes first, because it holds the capabilities of the others. */
    if (fabric_port(sweep->fabric, call.port)->number == 0) {
        FABRIC_EACH_PORT_OF(port, fabric_node_of(sweep->fabric, call.port))
            sm_ask(sweep, &get_port, port, 0);
    }
    explore(sweep, call.port);
    return true;
}

/* ---- Arriving at nodes ---- */

static void give_guid(struct sm_sweep *sweep, fabric_port_id end_port, uint64_t guid)
{
    fabric_port_id holder = fabric_find_port(sweep->fabric, guid);

    if (holder == end_port)
        return;
    if (holder != FABRIC_NONE) {
        fabric_changes_add(sweep->changes, fabric_port(sweep->fabric, holder)->node);
        fabric_remove_endpoint(sweep->fabric, holder);
    }
    fabric_set_port_guid(sweep->fabric, end_port, guid);
}

static void read_anew(struct sm_sweep *sweep, fabric_port_id end_port)
{
    fabric_edit_node_of(sweep->fabric, end_port)->read_in = sweep->fabric->epoch;
    distrust_end_port(sweep, end_port);
    sm_ask(sweep, &get_description, end_port, 0);
    if (!fabric_on_switch(sweep->fabric, end_port))
        read_end_port(sweep, end_port);
}

/* Enters an end port that is reached for the first time, from 'from' by way of 'arrival'. */
static void enter(struct sm_sweep *sweep, fabric_port_id from, fabric_port_id arrival,
                  uint64_t port_guid)
{
    struct fabric *fabric = sweep->fabric;
    fabric_port_id end_port = fabric_end_port_of(fabric, arrival);
    fabric_node_id node = fabric_port(fabric, end_port)->node;
    struct sm_probe way = from == FABRIC_NONE ? (struct sm_probe){0} : *sm_probe_at(sweep, from);

    give_guid(sweep, end_port, port_guid);
    sm_probe_at(sweep, end_port)->entered = true;
    if (fabric_node(fabric, node)->via != from)
        fabric_edit_node(fabric, node)->via = from;
    sm_m_key_note_answered(sweep->parts.m_keys, fabric_port(fabric, end_port),
                           sweep->parts.m_keys->of_arrival);
    sweep->parts.m_keys->of_arrival = 0;
    if (from == FABRIC_NONE) {
        fabric->local_port = end_port;
    } else {
        sm_link(sweep, from, arrival);
        sm_probe_at(sweep, arrival)->sent = true;
    }

    if (way.assumed) {
        keep_silent_node(sweep, end_port);
        return;
    }

    if (!way.trusted || !trusts_node(sweep, node))
        read_anew(sweep, end_port);
    if (fabric_on_switch(fabric, end_port))
        sm_ask(sweep, &get_switch, end_port, 0);
}

static bool has_room_for(struct sm_sweep *sweep, const struct fabric_node_info *info)
{
    struct sm_walk *walk = sweep->state;

    if (walk->nodes < MOST_NODES && walk->ports + info->port_count < MOST_PORTS)
        return true;
    if (sweep->is_narrow) {
        walk->survey.is_surprised = true;
        return false;
    }
    fabric_findings_add(&sweep->findings, FABRIC_FAULT, FINDING_FABRIC_TOO_LARGE,
                        "the fabric has more than %d nodes or %d ports; the rest is left out",
                        MOST_NODES, MOST_PORTS);
    return false;
}

static bool is_same_kind(const struct fabric_node_info *a, const struct fabric_node_info *b)
{
    return a->type == b->type && a->port_count == b->port_count;
}

/* For a node that this walk has not reached before. 'id' is where the model has its GUID. */
static fabric_node_id reach(struct sm_sweep *sweep, fabric_node_id id,
                            const struct fabric_node_info *info)
{
    struct sm_walk *walk = sweep->state;
    struct fabric *fabric = sweep->fabric;

    if (id != FABRIC_NONE && !is_same_kind(&fabric_node(fabric, id)->info, info)) {
        sm_remove_node(sweep, id);
        id = FABRIC_NONE;
    }
    if (id == FABRIC_NONE)
        id = fabric_add_node(fabric, info);

    const struct fabric_node *node = fabric_node(fabric, id);
    if (node->silent || node->doubtful || !fabric_same_node_info(&node->info, info)) {
        struct fabric_node *edited = fabric_edit_node(fabric, id);

        edited->info = *info;
        edited->silent = edited->doubtful = false;
    }
    walk->nodes++;
    walk->ports += info->port_count + 1U;
    return id;
}

static fabric_port_id find_entered(const struct sm_sweep *sweep, uint64_t guid)
{
    fabric_port_id port = fabric_find_port(sweep->fabric, guid);

    return port != FABRIC_NONE && sm_is_entered(sweep, port) ? port : FABRIC_NONE;
}

/* The port that a reply stands for if this walk has met its GUIDs, else FABRIC_NONE. 'node' is NULL
 * unless it has met the node's. */
static fabric_port_id find_met(const struct sm_sweep *sweep, const struct fabric_node *node,
                               const struct ib_node_reply *reply)
{
    if (!node)
        return find_entered(sweep, reply->port_guid);
    if (!is_same_kind(&node->info, &reply->info))
        return node->first_port;

    fabric_port_id port = node->first_port + reply->arrival_port;
    if (fabric_is_switch(node) || sm_is_entered(sweep, port))
        return port;
    return find_entered(sweep, reply->port_guid);
}

static void arrive(struct sm_sweep *sweep, fabric_port_id from, const struct ib_node_reply *reply)
{
    fabric_node_id node = fabric_find_node(sweep->fabric, reply->info.guid);
    bool is_reached = node != FABRIC_NONE && sm_is_reached(sweep, node);
    fabric_port_id met =
        find_met(sweep, is_reached ? fabric_node(sweep->fabric, node) : NULL, reply);
    bool is_unwelcome = from != FABRIC_NONE && sm_turns_away(sweep, from, reply);

    if (is_unwelcome && sm_probe_at(sweep, from)->doubt)
        return;
    /* A second way to a node is believed only once the far end has said the same. */
    if (met != FABRIC_NONE) {
        sm_probe_at(sweep, from)->claims = true;
        sm_probe_at(sweep, from)->claim = met;
        return;
    }
    if (is_unwelcome || (!is_reached && !has_room_for(sweep, &reply->info)))
        return;
    if (!is_reached) {
        node = reach(sweep, node, &reply->info);
        sm_probe_at(sweep, fabric_node(sweep->fabric, node)->first_port)->reached =
            from == FABRIC_NONE ? 1 : (uint8_t)(depth_of(sweep, from) + 1);
    }
    enter(sweep, from, fabric_port_at(sweep->fabric, node, reply->arrival_port), reply->port_guid);
}

static bool on_node(struct sm_sweep *sweep, struct sm_call call, const uint8_t *data)
{
    struct ib_node_reply reply;

    if (!sweep->env->family->read_node(data, &reply))
        return false;
    if (!reply.arrival_port && (call.port != FABRIC_NONE || reply.info.type != FABRIC_SWITCH))
        return false;
    arrive(sweep, call.port, &reply);
    sweep->parts.m_keys->of_arrival = 0;
    return true;
}

/* Takes the last sweep's word for what is behind live links that gave no answer. */
static bool assume_silent_neighbours(struct sm_sweep *sweep)
{
    bool assumed_any = false;

    FABRIC_EACH_CHANGED_PORT(id, sweep->fabric, sweep->changes) {
        struct sm_probe *at = sm_probe_at(sweep, id);

        if (!at->failed || at->assumed ||
            fabric_port(sweep->fabric, id)->info.state != FABRIC_ACTIVE || !was_cabled(sweep, id))
            continue;
        at->assumed = assumed_any = true;
        arrive_from_memory(sweep, id);
    }
    return assumed_any;
}

static bool local_port_works(struct sm_sweep *sweep)
{
    fabric_port_id local = sweep->fabric->local_port;

    if (local == FABRIC_NONE || !fabric_port(sweep->fabric, local)->read)
        return false;

    const struct fabric_port_info *info = &fabric_port(sweep->fabric, local)->info;
    bool may_manage = info->management_allowed || !sweep->env->family->has_management_keys;
    if (fabric_on_switch(sweep->fabric, local) || (info->state > FABRIC_DOWN && may_manage))
        return true;
    fabric_findings_add(
        &sweep->findings, FABRIC_FAULT,
        info->state > FABRIC_DOWN ? FINDING_MGMT_NOT_ALLOWED : FINDING_LOCAL_PORT_DOWN, "%s",
        info->state > FABRIC_DOWN
            ? "the switch does not let the local port manage the fabric; turn on "
              "MgmtAllowed for the switch's port, and restart the link"
            : "the local port has no link; waiting for one");
    return false;
}

/* ---- Narrow sweeps ---- */

static bool leads_to_silence(const struct fabric *fabric, fabric_port_id port)
{
    return fabric_port(fabric, port)->peer_unknown && fabric_on_switch(fabric, port) &&
           fabric_port(fabric, port)->info.state > FABRIC_DOWN;
}

/* Whether a node that the last sweep left in doubt need not be asked again by this one. */
static bool can_wait(const struct fabric *fabric, const struct fabric_node *node)
{
    FABRIC_EACH_PORT_OF(port, node) {
        if (leads_to_silence(fabric, port))
            return true;
    }
    return node->silent;
}

static bool has_switch_to_read(const struct sm_sweep *sweep)
{
    const struct fabric *fabric = sweep->fabric;

    FABRIC_EACH_CHANGED_NODE(id, &((struct sm_walk *)sweep->state)->suspects) {
        if (fabric_is_switch(fabric_node(fabric, id)) || fabric_node(fabric, id)->silent)
            return true;
    }
    FABRIC_EACH_CHANGED_NODE(id, sweep->changes) {
        const struct fabric_node *node = fabric_node(fabric, id);

        if (fabric_is_switch(node) && node->doubtful && !can_wait(fabric, node))
            return true;
    }
    return false;
}

/* Orders are judged by the whole fabric. Faults are looked into by a sweep of their own, which no
 * repair waits for. And traps must not keep every switch from being asked now and then. */
static bool may_be_narrow(const struct sm_sweep *sweep)
{
    const struct sm_model *model = sweep->parts.model;
    const struct fabric *fabric = sweep->fabric;
    fabric_port_id local = fabric->local_port;

    if (!sweep->in_charge || sweep->cause.thorough || sweep->role.has_other ||
        model->is_all_changed || model->paths.is_surprised || fabric->has_unseen_switches ||
        !(sweep->cause.hurried || (sweep->cause.is_reload && !model->paths.had_faults)) ||
        (sweep->now > model->paths.looked_at + 2 * sweep->env->config.sweep_interval &&
         !sweep->cause.repairs_only) ||
        sm_orders_next(sweep->parts.admission->orders, NULL))
        return false;
    return fabric_port(fabric, local)->guid == sweep->parts.m_keys->own_guid &&
           (fabric_on_switch(fabric, local) ||
            (sm_was_live(sweep, local) && fabric_port(fabric, local)->faces_switch));
}

static void read_suspect_hosts(struct sm_sweep *sweep)
{
    struct fabric *fabric = sweep->fabric;
    struct fabric_changes *suspects = &((struct sm_walk *)sweep->state)->suspects;

    FABRIC_EACH_CHANGED_NODE(id, sweep->changes) {
        const struct fabric_node *node = fabric_node(fabric, id);

        if (node->doubtful && !node->silent && !fabric_is_switch(node))
            fabric_changes_add(suspects, id);
    }
    FABRIC_EACH_CHANGED_PORT(port, fabric, suspects) {
        if (!fabric_is_end_port(fabric, port))
            continue;
        fabric_edit_node_of(fabric, port)->doubtful = false;
        fabric_changes_add_link(sweep->changes, fabric, port);
        read_anew(sweep, port);
    }
}

/* Returns whether there were any, or far ends that have to be read first. */
static bool follow_new_links(struct sm_sweep *sweep)
{
    struct sm_walk *walk = sweep->state;
    bool any = walk->turn != SM_NEW_LINKS;

    if (any)
        read_suspect_hosts(sweep);
    walk->turn = SM_NEW_LINKS;
    FABRIC_EACH_CHANGED_PORT(port, sweep->fabric, sweep->changes) {
        struct sm_probe *at = sm_probe_at(sweep, port);

        if (at->waits && sm_is_reached(sweep, fabric_port(sweep->fabric, port)->node)) {
            at->waits = false;
            explore(sweep, port);
            any = true;
        }
        if (at->claims && fabric_port(sweep->fabric, at->claim)->number &&
            fabric_was_trusted(sweep->fabric, fabric_node_of(sweep->fabric, at->claim)))
            any |= sm_survey_port(sweep, at->claim);
    }
    return any;
}

/* Only a look at the whole fabric tells a twin from a node that has moved. */
static bool has_open_claims(const struct sm_sweep *sweep)
{
    FABRIC_EACH_CHANGED_PORT(port, sweep->fabric, sweep->changes) {
        const struct sm_probe *at = sm_probe_at(sweep, port);

        if (at->claims && !at->linked && !sm_is_claim_returned(sweep, port))
            return true;
    }
    return false;
}

/* They were not asked, so their faults still stand. */
static void report_silent_nodes(struct sm_sweep *sweep)
{
    fabric_port_id silent = FABRIC_NONE;

    FABRIC_EACH_CHANGED_PORT(port, sweep->fabric, sweep->changes) {
        const struct fabric_node *node = fabric_node_of(sweep->fabric, port);

        if (sm_probe_at(sweep, port)->sent ||
            !sm_is_reached(sweep, fabric_port(sweep->fabric, port)->node))
            continue;
        if (leads_to_silence(sweep->fabric, port) && !node->silent)
            report_no_neighbour(sweep, (struct sm_call){&probe, port, 0}, SM_NO_REPLY);
        else if (node->silent && fabric_is_end_port(sweep->fabric, port))
            silent = port;
    }
    if (silent != FABRIC_NONE && !sweep->findings.faults)
        sm_report_silence(sweep, (struct sm_call){&get_port, silent, 0}, SM_NO_REPLY);
}

/* ---- The steps ---- */

static void begin_at_own_port(struct sm_sweep *sweep)
{
    struct sm_walk *walk = sweep->state;

    sweep->incremental =
        sm_suspects_call(sweep->parts.suspects, sweep->previous, false, &walk->suspects) &&
        sweep->in_charge && !sweep->cause.thorough;
    sweep->is_narrow = false;
    sm_take_reloaded_ports(sweep);
    sweep->parts.model->has_blind_spot = false;
    sweep->fabric->local_port = FABRIC_NONE;
    sm_forget_probes(walk);
    walk->turn = SM_SOUND_LINKS;
    walk->nodes = walk->ports = 0;
    sm_ask(sweep, &get_self, FABRIC_NONE, 0);
}

static enum sm_step begin(struct sm_sweep *sweep)
{
    struct sm_walk *walk = sweep->state;

    sm_admission_begin(sweep);
    sm_m_keys_begin(sweep->parts.m_keys, sweep->env, sweep->in_charge);
    sm_paths_begin(&sweep->parts.model->paths);
    if (!may_be_narrow(sweep) ||
        !sm_suspects_call(sweep->parts.suspects, sweep->previous, true, &walk->suspects) ||
        has_switch_to_read(sweep)) {
        begin_at_own_port(sweep);
        return SM_DONE;
    }
    sweep->incremental = sweep->is_narrow = true;
    walk->nodes = sweep->fabric->node_count;
    walk->ports = sweep->fabric->port_count;
    sm_survey_begin(sweep);
    fabric_changes_add_neighbours(sweep->changes, sweep->fabric);
    sm_take_reloaded_ports(sweep);
    return SM_DONE;
}

static enum sm_step walk_narrowly(struct sm_sweep *sweep)
{
    const struct sm_survey *survey = &((struct sm_walk *)sweep->state)->survey;

    if (sm_survey_goes_on(sweep) || (!survey->is_surprised && follow_new_links(sweep)))
        return SM_AGAIN;
    if (survey->is_surprised || has_open_claims(sweep)) {
        begin_at_own_port(sweep);
        return SM_AGAIN;
    }
    report_silent_nodes(sweep);
    return SM_DONE;
}

static enum sm_step walk_on(struct sm_sweep *sweep)
{
    struct sm_walk *walk = sweep->state;

    if (sweep->is_narrow)
        return walk_narrowly(sweep);
    if (!local_port_works(sweep)) {
        sweep->port_is_down = true;
        return SM_STOP;
    }
    if (assume_silent_neighbours(sweep))
        return SM_AGAIN;
    if (walk->turn == SM_NEW_LINKS)
        return SM_DONE;
    walk->turn++;
    FABRIC_EACH_PORT(port, sweep->fabric) {
        if (sm_probe_at(sweep, port)->waits)
            explore(sweep, port);
    }
    return SM_AGAIN;
}

static void free_walk(void *state)
{
    struct sm_walk *walk = state;

    sm_forget_probes(walk);
    fabric_changes_free(&walk->suspects);
    sm_survey_free(&walk->survey);
}

const struct sm_stage sm_discover = {
    "discover", .steps = {begin, walk_on, sm_look_again_at_claims, sm_settle_links},
    sizeof(struct sm_walk), free_walk};
