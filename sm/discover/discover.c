/* Discovery by directed route. Each reply makes the next requests, so the window stays full.
 *
 * Live links are followed first. A node that turns up later behind a new link, with a GUID that is
 * already known, is then the newcomer, and the original keeps its place.
 *
 * An incremental sweep takes the same walk, but what it can trust is answered from memory. */
#include "sm/sweep/stages.h"

#include "fabric/walk.h"
#include "sm/discover/duplicate_guid.h"
#include "sm/discover/trust.h"

#include <string.h>

/* More nodes than LIDs can only come from a node that makes up its neighbours. */
enum {
    MOST_NODES = FABRIC_MAX_UNICAST_LID,
    MOST_PORTS = 1 << 20,
};

static bool on_node(struct sm_pass *pass, struct sm_call call, const uint8_t *data);
static bool on_description(struct sm_pass *pass, struct sm_call call, const uint8_t *data);
static bool on_switch(struct sm_pass *pass, struct sm_call call, const uint8_t *data);
static bool on_port(struct sm_pass *pass, struct sm_call call, const uint8_t *data);
static void no_neighbour(struct sm_pass *pass, struct sm_call call, uint16_t status);
static void no_description(struct sm_pass *pass, struct sm_call call, uint16_t status);
static void no_details(struct sm_pass *pass, struct sm_call call, uint16_t status);
static void no_fast_port(struct sm_pass *pass, struct sm_call call, uint16_t status);

#define GET(name) .method = UMAD_METHOD_GET, .attribute = UMAD_SM_ATTR_##name

static const struct sm_op get_self = {GET(NODE_INFO), .answered = on_node,
                                      .failed = sm_pass_report};
static const struct sm_op probe = {GET(NODE_INFO), .beyond = true, .answered = on_node,
                                   .failed = no_neighbour};
static const struct sm_op get_description = {GET(NODE_DESC), .answered = on_description,
                                             .failed = no_description};
static const struct sm_op get_switch = {GET(SWITCH_INFO), .answered = on_switch,
                                        .failed = no_details};
static const struct sm_op get_port = {GET(PORT_INFO), .answered = on_port, .failed = no_details};
static const struct sm_op get_fast_port = {GET(PORT_INFO), .presumes_extended_speeds = true,
                                           .answered = on_port, .failed = no_fast_port};

static void arrive(struct sm_pass *pass, fabric_port_id from, const struct ib_node_reply *reply);

/* Goes on as if the node that was behind the port last time had answered. */
static void arrive_from_memory(struct sm_pass *pass, fabric_port_id from)
{
    const struct fabric *previous = pass->previous;
    fabric_port_id peer = sm_pass_port_before(pass, from)->peer;
    struct ib_node_reply remembered = {
        .info = fabric_node_of(previous, peer)->info,
        .port_guid = previous->ports[fabric_end_port_of(previous, peer)].guid,
        .arrival_port = previous->ports[peer].number,
    };

    arrive(pass, from, &remembered);
}

static enum sm_probing turn_of(const struct sm_pass *pass, fabric_port_id port)
{
    const struct fabric_port *before = sm_pass_port_before(pass, port);

    if (pass->fabric->ports[port].info.state == FABRIC_INIT)
        return SM_PROBING_NEW_LINKS;
    return before && before->avoided ? SM_PROBING_AVOIDED_LINKS : SM_PROBING_SOUND_LINKS;
}

static void explore(struct sm_pass *pass, fabric_port_id id)
{
    const struct fabric_port *port = &pass->fabric->ports[id];
    bool forwards = fabric_on_switch(pass->fabric, id) || id == pass->fabric->local_port;
    struct fabric_route route;

    if (!forwards || !port->number || port->info.state < FABRIC_INIT || pass->ports[id].probed ||
        turn_of(pass, id) > pass->probing)
        return;
    pass->ports[id].probed = true;
    pass->ports[id].trusted = sm_trust_link(pass, id);
    if (!fabric_route_beyond(pass->fabric, id, &route))
        fabric_findings_add(&pass->problems, FABRIC_FAULT, FINDING_TOO_MANY_HOPS,
                            "what lies behind %s is more than %d hops away, and cannot be managed",
                            fabric_port_name(pass->fabric, id).text, FABRIC_MAX_HOPS);
    else if (pass->ports[id].trusted)
        arrive_from_memory(pass, id);
    else
        sm_pass_ask(pass, &probe, id, 0);
}

static void recall_port(struct sm_pass *pass, fabric_port_id port)
{
    const struct fabric_port *before = sm_pass_port_before(pass, port);

    if (!before)
        return;
    pass->fabric->ports[port].info = before->info;
    /* Only a live link is worth keeping on trust. */
    if (before->info.state == FABRIC_ACTIVE)
        explore(pass, port);
}

static void recall_description(struct sm_pass *pass, fabric_port_id port)
{
    fabric_node_id id = pass->fabric->ports[port].node;
    const struct fabric_node *before = sm_pass_node_before(pass, id);

    if (before)
        memcpy(pass->fabric->nodes[id].description, before->description,
               sizeof(before->description));
}

static void no_description(struct sm_pass *pass, struct sm_call call, uint16_t status)
{
    (void)status;
    recall_description(pass, call.port);
    fabric_node_of(pass->fabric, call.port)->doubtful = true;
}

/* Silence means "unknown", not "gone": a busy or hung agent stops no traffic. So the node stays as
 * the last sweep knew it. */
static void recall_node(struct sm_pass *pass, fabric_port_id end_port)
{
    fabric_node_id id = pass->fabric->ports[end_port].node;
    struct fabric_node *node = &pass->fabric->nodes[id];
    const struct fabric_node *before = sm_pass_node_before(pass, id);

    node->silent = true;
    pass->nodes[id].read = false;
    recall_port(pass, end_port);
    if (!before || !fabric_is_switch(node))
        return;
    node->switch_info = before->switch_info;
    FABRIC_EACH_PORT_OF(port, node)
        recall_port(pass, port);
}

static void no_details(struct sm_pass *pass, struct sm_call call, uint16_t status)
{
    no_description(pass, call, status);
    sm_pass_report(pass, call, status);
    if (fabric_end_port_of(pass->fabric, call.port) == call.port)
        recall_node(pass, call.port);
    else
        recall_port(pass, call.port);
    pass->has_blind_spot = true;
}

static void no_fast_port(struct sm_pass *pass, struct sm_call call, uint16_t status)
{
    if (status == SM_NO_REPLY)
        no_details(pass, call, status);
    else
        sm_pass_ask(pass, &get_port, call.port, 0);
}

/* A link that runs at an extended speed shows that the port has them, which saves a second Get. */
static void read_end_port(struct sm_pass *pass, fabric_port_id end_port)
{
    const struct fabric *fabric = pass->fabric;
    fabric_port_id from = fabric_on_switch(fabric, end_port) ? fabric_node_of(fabric, end_port)->via
                                                             : fabric->ports[end_port].peer;
    bool is_fast = from != FABRIC_NONE && fabric->ports[from].info.has_extended_speeds &&
                   fabric->ports[from].info.speed >= FABRIC_FDR;

    sm_pass_ask(pass, is_fast ? &get_fast_port : &get_port, end_port, 0);
}

static void no_neighbour(struct sm_pass *pass, struct sm_call call, uint16_t status)
{
    pass->ports[call.port].probe_failed = true;
    pass->has_blind_spot |= pass->fabric->ports[call.port].info.state == FABRIC_ACTIVE;
    sm_pass_report(pass, call, status);
}

static bool on_description(struct sm_pass *pass, struct sm_call call, const uint8_t *data)
{
    fabric_describe(fabric_node_of(pass->fabric, call.port), (const char *)data,
                    FABRIC_DESCRIPTION_SIZE);
    return true;
}

static bool on_switch(struct sm_pass *pass, struct sm_call call, const uint8_t *data)
{
    fabric_node_id id = pass->fabric->ports[call.port].node;
    fabric_port_id last = call.port + pass->fabric->nodes[id].info.port_count;

    sm_pass_take_switch(pass, call, data);
    if (!sm_trust_switch(pass, id)) {
        read_end_port(pass, call.port);
        return true;
    }
    for (fabric_port_id port = call.port; port <= last; port++) {
        if (sm_trust_port(pass, port))
            explore(pass, port);
        else
            sm_pass_ask(pass, &get_port, port, 0);
    }
    return true;
}

static bool on_port(struct sm_pass *pass, struct sm_call call, const uint8_t *data)
{
    const struct fabric_port_info *own =
        &pass->fabric->ports[fabric_end_port_of(pass->fabric, call.port)].info;
    bool was_asked_for_all = own->has_extended_speeds || call.op->presumes_extended_speeds;

    if (!sm_pass_take_port(pass, call, data))
        return false;
    if (own->has_extended_speeds && !was_asked_for_all) {
        sm_pass_ask(pass, &get_port, call.port, 0);
        return true;
    }
    /* Port 0 comes first, because it holds the capabilities of the others. */
    if (pass->fabric->ports[call.port].number == 0) {
        FABRIC_EACH_PORT_OF(port, fabric_node_of(pass->fabric, call.port))
            sm_pass_ask(pass, &get_port, port, 0);
    }
    explore(pass, call.port);
    return true;
}

/* Enters an end port that is seen for the first time, reached from 'from' by way of 'arrival'. */
static void enter(struct sm_pass *pass, fabric_port_id from, fabric_port_id arrival,
                  uint64_t port_guid)
{
    struct fabric *fabric = pass->fabric;
    fabric_port_id end_port = fabric_end_port_of(fabric, arrival);

    fabric_set_port_guid(fabric, end_port, port_guid);
    fabric_node_of(fabric, arrival)->via = from;
    pass->ports[end_port].m_key = pass->arrival_key;
    pass->arrival_key = 0;
    if (from == FABRIC_NONE) {
        fabric->local_port = end_port;
    } else {
        fabric_link(fabric, from, arrival);
        pass->ports[arrival].probed = true;
    }

    if (from != FABRIC_NONE && pass->ports[from].assumed) {
        recall_description(pass, end_port);
        recall_node(pass, end_port);
    } else if (from != FABRIC_NONE && pass->ports[from].trusted &&
               sm_trust_node(pass, fabric->ports[end_port].node)) {
        recall_description(pass, end_port);
        pass->nodes[fabric->ports[end_port].node].trusted = true;
        if (fabric_on_switch(fabric, end_port))
            sm_pass_ask(pass, &get_switch, end_port, 0);
        else
            sm_trust_port(pass, end_port);
    } else {
        fabric_node_of(fabric, end_port)->read_after = pass->memory->epoch;
        sm_pass_ask(pass, &get_description, end_port, 0);
        if (fabric_on_switch(fabric, end_port))
            sm_pass_ask(pass, &get_switch, end_port, 0);
        else
            read_end_port(pass, end_port);
    }
}

static bool has_room_for(struct sm_pass *pass, const struct fabric_node_info *info)
{
    if (pass->fabric->node_count < MOST_NODES &&
        pass->fabric->port_count + info->port_count < MOST_PORTS)
        return true;
    fabric_findings_add(&pass->problems, FABRIC_FAULT, FINDING_FABRIC_TOO_LARGE,
                        "the fabric has more than %d nodes or %d ports; the rest is left out",
                        MOST_NODES, MOST_PORTS);
    return false;
}

/* The port that a reply stands for if its GUIDs are already in the model, else FABRIC_NONE. */
static fabric_port_id find_known(const struct fabric *fabric, const struct ib_node_reply *reply)
{
    fabric_node_id id = fabric_find_node(fabric, reply->info.guid);

    if (id == FABRIC_NONE)
        return fabric_find_port(fabric, reply->port_guid);

    const struct fabric_node *node = &fabric->nodes[id];
    if (node->info.type != reply->info.type || node->info.port_count != reply->info.port_count)
        return node->first_port;

    fabric_port_id port = node->first_port + reply->arrival_port;
    if (fabric_is_switch(node) || fabric->ports[port].guid)
        return port;
    return fabric_find_port(fabric, reply->port_guid);
}

static void arrive(struct sm_pass *pass, fabric_port_id from, const struct ib_node_reply *reply)
{
    fabric_port_id known = find_known(pass->fabric, reply);
    fabric_node_id node = fabric_find_node(pass->fabric, reply->info.guid);
    bool is_unwelcome = from != FABRIC_NONE && sm_turns_away(pass, from, reply);

    if (is_unwelcome && pass->ports[from].doubt)
        return;
    /* A second way to a known node is believed only once the far end has said the same. */
    if (known != FABRIC_NONE) {
        pass->ports[from].claim = known;
        return;
    }
    if (is_unwelcome || (node == FABRIC_NONE && !has_room_for(pass, &reply->info)))
        return;
    if (node == FABRIC_NONE)
        node = sm_pass_add_node(pass, &reply->info);
    enter(pass, from, fabric_port_at(pass->fabric, node, reply->arrival_port), reply->port_guid);
}

static bool on_node(struct sm_pass *pass, struct sm_call call, const uint8_t *data)
{
    struct ib_node_reply reply;

    if (!pass->env->family->read_node(data, &reply))
        return false;
    if (!reply.arrival_port && (call.port != FABRIC_NONE || reply.info.type != FABRIC_SWITCH))
        return false;
    arrive(pass, call.port, &reply);
    pass->arrival_key = 0;
    return true;
}

/* Takes the last sweep's word for what is behind live links that gave no answer. */
static bool assume_silent_neighbours(struct sm_pass *pass)
{
    bool assumed_any = false;

    FABRIC_EACH_PORT(id, pass->fabric) {
        struct sm_port_work *work = &pass->ports[id];

        if (!work->probe_failed || work->assumed ||
            pass->fabric->ports[id].info.state != FABRIC_ACTIVE)
            continue;

        const struct fabric_port *before = sm_pass_port_before(pass, id);
        if (!before || before->peer == FABRIC_NONE)
            continue;
        work->assumed = assumed_any = true;
        arrive_from_memory(pass, id);
    }
    return assumed_any;
}

static bool local_port_works(struct sm_pass *pass)
{
    fabric_port_id local = pass->fabric->local_port;

    if (local == FABRIC_NONE || !pass->ports[local].read)
        return false;

    const struct fabric_port_info *info = &pass->fabric->ports[local].info;
    bool may_manage = info->management_allowed || !pass->env->family->has_management_keys;
    if (fabric_on_switch(pass->fabric, local) || (info->state > FABRIC_DOWN && may_manage))
        return true;
    fabric_findings_add(
        &pass->problems, FABRIC_FAULT,
        info->state > FABRIC_DOWN ? FINDING_MGMT_NOT_ALLOWED : FINDING_LOCAL_PORT_DOWN, "%s",
        info->state > FABRIC_DOWN
            ? "the switch does not let the local port manage the fabric; turn on "
              "MgmtAllowed for the switch's port, and restart the link"
            : "the local port has no link; waiting for one");
    return false;
}

enum sm_step sm_discover(struct sm_pass *pass)
{
    if (pass->round == 0) {
        sm_guard_begin(pass);
        sm_trust_begin(pass);
        sm_pass_ask(pass, &get_self, FABRIC_NONE, 0);
        return SM_AGAIN;
    }
    if (!local_port_works(pass)) {
        pass->port_is_down = true;
        return SM_STOP;
    }
    if (assume_silent_neighbours(pass))
        return SM_AGAIN;
    if (pass->probing == SM_PROBING_NEW_LINKS)
        return SM_DONE;
    pass->probing++;
    FABRIC_EACH_PORT(port, pass->fabric)
        explore(pass, port);
    return SM_AGAIN;
}
