/* Discovery by directed route. Each reply makes the next requests, so the window stays full.
 *
 * Live links are followed first. A node that turns up later behind a new link, with a GUID that is
 * already known, is then the newcomer, and the original keeps its place.
 *
 * An incremental sweep takes the same walk, but leaves the model as it is where it can trust it.
 * Only a master makes a link Active, so one that is still Active has the same two ends. A switch
 * whose PortStateChange is clear has the same ports. Every switch is asked for that before any
 * request goes through it, so a lost trap hides nothing and no request runs into a cut. */
#include "sm/discover/walk.h"

#include "cs/alloc.h"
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

static struct sm_probe *probe_at(const struct sm_sweep *sweep, fabric_port_id port)
{
    return &((struct sm_walk *)sweep->state)->probes[port];
}

/* ---- What can be taken on trust ---- */

static bool was_live(const struct sm_sweep *sweep, fabric_port_id port)
{
    const struct fabric_port *before = sm_port_before(sweep, port);

    return before && before->peer != FABRIC_NONE &&
           fabric_link_state(sweep->previous, port) == FABRIC_ACTIVE;
}

/* Whether the node behind the port is the same as before, without asking it. */
static bool trusts_link(const struct sm_sweep *sweep, fabric_port_id id)
{
    const struct fabric_port *port = fabric_port(sweep->fabric, id);

    if (!sweep->incremental || !port->read || port->info.state != FABRIC_ACTIVE ||
        !was_live(sweep, id))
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
           !((struct sm_walk *)sweep->state)->suspects[node];
}

/* PortStateChange says nothing of the steps from Init to Active. */
static bool trusts_port(const struct sm_sweep *sweep, fabric_port_id id)
{
    const struct fabric_port *port = fabric_port(sweep->fabric, id);

    return port->info.state == FABRIC_DOWN || was_live(sweep, id);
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

static void explore(struct sm_sweep *sweep, fabric_port_id id)
{
    const struct sm_walk *walk = sweep->state;
    const struct fabric_port *port = fabric_port(sweep->fabric, id);
    bool forwards = fabric_on_switch(sweep->fabric, id) || id == sweep->fabric->local_port;

    if (walk->probes[id].sent || !forwards || !port->number || port->info.state < FABRIC_INIT)
        return;
    walk->probes[id].waits = turn_of(sweep, id) > walk->turn;
    if (walk->probes[id].waits)
        return;
    walk->probes[id].sent = true;
    walk->probes[id].trusted = trusts_link(sweep, id);
    if (walk->reached[port->node] > FABRIC_MAX_HOPS)
        fabric_findings_add(&sweep->findings, FABRIC_FAULT, FINDING_TOO_MANY_HOPS,
                            "what lies behind %s is more than %d hops away, and cannot be managed",
                            fabric_port_name(sweep->fabric, id).text, FABRIC_MAX_HOPS);
    else if (walk->probes[id].trusted)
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

static void no_neighbour(struct sm_sweep *sweep, struct sm_call call, uint16_t status)
{
    bool is_live = fabric_port(sweep->fabric, call.port)->info.state == FABRIC_ACTIVE;

    probe_at(sweep, call.port)->failed = true;
    fabric_changes_add(sweep->changes, fabric_port(sweep->fabric, call.port)->node);
    sweep->parts.model->has_blind_spot |= is_live;
    (is_live && was_cabled(sweep, call.port) ? sm_report_silence : sm_report)(sweep, call, status);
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

/* Enters an end port that is reached for the first time, from 'from' by way of 'arrival'. */
static void enter(struct sm_sweep *sweep, fabric_port_id from, fabric_port_id arrival,
                  uint64_t port_guid)
{
    struct fabric *fabric = sweep->fabric;
    fabric_port_id end_port = fabric_end_port_of(fabric, arrival);
    fabric_node_id node = fabric_port(fabric, end_port)->node;
    struct sm_probe way = from == FABRIC_NONE ? (struct sm_probe){0} : *probe_at(sweep, from);

    give_guid(sweep, end_port, port_guid);
    probe_at(sweep, end_port)->entered = true;
    if (fabric_node(fabric, node)->via != from)
        fabric_edit_node(fabric, node)->via = from;
    sm_m_key_note_answered(sweep->parts.m_keys, fabric_port(fabric, end_port),
                           sweep->parts.m_keys->of_arrival);
    sweep->parts.m_keys->of_arrival = 0;
    if (from == FABRIC_NONE) {
        fabric->local_port = end_port;
    } else {
        sm_link(sweep, from, arrival);
        probe_at(sweep, arrival)->sent = true;
    }

    if (way.assumed) {
        keep_silent_node(sweep, end_port);
        return;
    }

    bool is_trusted = way.trusted && trusts_node(sweep, node);
    if (!is_trusted) {
        fabric_edit_node(fabric, node)->read_in = fabric->epoch;
        distrust_end_port(sweep, end_port);
        sm_ask(sweep, &get_description, end_port, 0);
    }
    if (fabric_on_switch(fabric, end_port))
        sm_ask(sweep, &get_switch, end_port, 0);
    else if (!is_trusted)
        read_end_port(sweep, end_port);
}

static bool has_room_for(struct sm_sweep *sweep, const struct fabric_node_info *info)
{
    const struct sm_walk *walk = sweep->state;

    if (walk->nodes < MOST_NODES && walk->ports + info->port_count < MOST_PORTS)
        return true;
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
    if (id == FABRIC_NONE) {
        id = fabric_add_node(fabric, info);
        walk->probes =
            cs_grow(walk->probes, &walk->probe_room, fabric->port_count, sizeof(*walk->probes));
        walk->reached =
            cs_grow(walk->reached, &walk->reached_room, fabric->node_count, sizeof(*walk->reached));
    }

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

    return port != FABRIC_NONE && probe_at(sweep, port)->entered ? port : FABRIC_NONE;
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
    if (fabric_is_switch(node) || probe_at(sweep, port)->entered)
        return port;
    return find_entered(sweep, reply->port_guid);
}

static void arrive(struct sm_sweep *sweep, fabric_port_id from, const struct ib_node_reply *reply)
{
    const struct sm_walk *walk = sweep->state;
    fabric_node_id node = fabric_find_node(sweep->fabric, reply->info.guid);
    bool is_reached = node != FABRIC_NONE && walk->reached[node];
    fabric_port_id met =
        find_met(sweep, is_reached ? fabric_node(sweep->fabric, node) : NULL, reply);
    bool is_unwelcome = from != FABRIC_NONE && sm_turns_away(sweep, from, reply);

    if (is_unwelcome && walk->probes[from].doubt)
        return;
    /* A second way to a node is believed only once the far end has said the same. */
    if (met != FABRIC_NONE) {
        walk->probes[from].claims = true;
        walk->probes[from].claim = met;
        return;
    }
    if (is_unwelcome || (!is_reached && !has_room_for(sweep, &reply->info)))
        return;
    if (!is_reached) {
        node = reach(sweep, node, &reply->info);
        walk->reached[node] =
            from == FABRIC_NONE ? 1 : walk->reached[fabric_port(sweep->fabric, from)->node] + 1;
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

/* ---- The stage ---- */

/* Takes the last sweep's word for what is behind live links that gave no answer. */
static bool assume_silent_neighbours(struct sm_sweep *sweep)
{
    bool assumed_any = false;

    FABRIC_EACH_CHANGED_PORT(id, sweep->fabric, sweep->changes) {
        struct sm_probe *at = probe_at(sweep, id);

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

static enum sm_step begin(struct sm_sweep *sweep)
{
    struct sm_walk *walk = sweep->state;

    walk->probe_room = sweep->fabric->port_count;
    walk->probes = cs_alloc(walk->probe_room, sizeof(*walk->probes));
    walk->reached_room = sweep->fabric->node_count;
    walk->reached = cs_alloc(walk->reached_room, sizeof(*walk->reached));
    walk->suspects = sm_suspects_call(sweep->parts.suspects, sweep->previous);
    sweep->incremental = sweep->in_charge && walk->suspects && !sweep->cause.thorough;
    sweep->parts.model->has_blind_spot = false;
    sweep->fabric->local_port = FABRIC_NONE;
    sm_admission_begin(sweep);
    sm_m_keys_begin(sweep->parts.m_keys, sweep->env, sweep->in_charge);
    sm_ask(sweep, &get_self, FABRIC_NONE, 0);
    return SM_DONE;
}

static enum sm_step walk_on(struct sm_sweep *sweep)
{
    struct sm_walk *walk = sweep->state;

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
        if (walk->probes[port].waits)
            explore(sweep, port);
    }
    return SM_AGAIN;
}

static void free_walk(void *state)
{
    struct sm_walk *walk = state;

    free(walk->probes);
    free(walk->reached);
    free(walk->suspects);
}

const struct sm_stage sm_discover = {
    "discover", .steps = {begin, walk_on, sm_look_again_at_claims, sm_settle_links},
    sizeof(struct sm_walk), free_walk};
