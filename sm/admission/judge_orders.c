/* Turns the name in an order into a place, refuses what would cut hosts off, and sets the holds. */
#include "sm/admission/admission.h"

#include "cs/alloc.h"
#include "cs/text.h"

#include <stdlib.h>

#define KIND(name) (1U << FABRIC_##name)

static struct sm_holds *holds_of(const struct sm_sweep *sweep)
{
    return &sweep->parts.admission->holds;
}

/* Ways that work now, but that nobody should be left to rely on. */
enum doubts {
    DOUBT_DRAINED = 1, /* it may be pulled at any time */
    DOUBT_SILENT = 2,  /* such a switch cannot be given new routes */
    ALL_DOUBTS = DOUBT_DRAINED | DOUBT_SILENT,
};

static bool is_given_up(const struct sm_sweep *sweep, fabric_port_id port, unsigned doubts)
{
    const struct fabric *fabric = sweep->fabric;
    const struct sm_holds *holds = holds_of(sweep);

    if (sm_holds_find_link(holds, FABRIC_DISABLED, fabric, port))
        return true;
    if (doubts & DOUBT_SILENT && fabric_is_trunk(fabric, port) &&
        fabric_node_of(fabric, port)->silent)
        return true;
    return doubts & DOUBT_DRAINED && (sm_holds_find_link(holds, FABRIC_DRAINED, fabric, port) ||
                                      sm_holds_find_link(holds, FABRIC_DRAINED, fabric,
                                                         fabric_node_of(fabric, port)->first_port));
}

/* 'target' is a port with a cable, a switch's port 0 for all of them, or FABRIC_NONE. */
static bool is_part_of(const struct fabric *fabric, fabric_port_id port, fabric_port_id target)
{
    return port == target || fabric_end_port_of(fabric, port) == target;
}

static bool stays(const struct sm_sweep *sweep, fabric_port_id port, fabric_port_id target,
                  unsigned doubts)
{
    const struct fabric *fabric = sweep->fabric;
    fabric_port_id peer = fabric_peer(fabric, port);
    /* A host that is just coming up counts, but a way between switches has to work now. */
    enum fabric_port_state least = fabric_is_trunk(fabric, port) ? FABRIC_ACTIVE : FABRIC_INIT;

    return peer != FABRIC_NONE && fabric_link_state(fabric, port) >= least &&
           !is_part_of(fabric, port, target) && !is_part_of(fabric, peer, target) &&
           !is_given_up(sweep, port, doubts) && !is_given_up(sweep, peer, doubts);
}

/* A flag for each end port: whether this SM would still reach it if the target were pulled out. */
static bool *reach_without(const struct sm_sweep *sweep, fabric_port_id target, unsigned doubts)
{
    const struct fabric *fabric = sweep->fabric;
    bool *reached = cs_alloc(fabric->port_count, sizeof(*reached));
    fabric_port_id *queue = cs_alloc(fabric->port_count, sizeof(*queue));
    size_t queued = 0;

    reached[queue[queued++] = fabric->local_port] = true;
    for (size_t next = 0; next < queued; next++) {
        FABRIC_EACH_PORT_OF(port, fabric_node_of(fabric, queue[next])) {
            if (fabric_end_port_of(fabric, port) != queue[next] ||
                !stays(sweep, port, target, doubts))
                continue;

            fabric_port_id far = fabric_end_port_of(fabric, fabric_peer(fabric, port));
            if (!reached[far])
                reached[queue[queued++] = far] = true;
        }
    }
    free(queue);
    return reached;
}

/* A built-in node goes with its switch. */
static bool is_cut_off(const struct fabric *fabric, const bool *reached, fabric_port_id port)
{
    fabric_port_id peer = fabric_peer(fabric, port);

    if (reached[port] || fabric_on_switch(fabric, port) || peer == FABRIC_NONE)
        return false;
    return !fabric_is_built_in(fabric_node_of(fabric, port)) ||
           reached[fabric_end_port_of(fabric, peer)];
}

/* 'spared' is a host that is meant to go, or FABRIC_NONE. */
static bool keeps_hosts_if(const struct sm_sweep *sweep, unsigned doubts, struct sm_order *order,
                           fabric_port_id target, fabric_port_id spared)
{
    const struct fabric *fabric = sweep->fabric;
    bool *before = reach_without(sweep, FABRIC_NONE, doubts);
    bool *after = reach_without(sweep, target, doubts);
    fabric_port_id example = FABRIC_NONE;
    unsigned lost = 0;

    FABRIC_EACH_PORT(port, fabric) {
        if (!before[port] || !is_cut_off(fabric, after, port) || port == spared)
            continue;
        if (lost++ == 0)
            example = port;
    }
    free(before);
    free(after);
    if (!lost)
        return true;
    return cs_fail(&order->said, "refused: without %s, %u host%s would be cut off, such as %s",
                   fabric_place_name(fabric, &order->near).text, lost, cs_plural(lost),
                   fabric_port_name(fabric, example).text);
}

static bool surely_keeps_hosts(const struct sm_sweep *sweep, fabric_port_id target,
                               fabric_port_id spared)
{
    bool *reached = reach_without(sweep, target, ALL_DOUBTS);
    bool keeps_all = true;

    FABRIC_EACH_PORT(port, sweep->fabric)
        keeps_all &= port == spared || !is_cut_off(sweep->fabric, reached, port);
    free(reached);
    return keeps_all;
}

/* A host that already hangs on a doubtful way counts only where that way is not doubted. */
static bool keeps_hosts(const struct sm_sweep *sweep, struct sm_order *order, fabric_port_id target,
                        fabric_port_id spared)
{
    /* Mostly one walk over the fabric settles it, in place of eight. */
    if (surely_keeps_hosts(sweep, target, spared))
        return true;
    for (unsigned doubts = 0; doubts <= ALL_DOUBTS; doubts++) {
        if (!keeps_hosts_if(sweep, doubts, order, target, spared))
            return false;
    }
    return true;
}

static void aim_at(const struct fabric *fabric, struct sm_order *order, fabric_port_id port)
{
    order->near = fabric_place_of(fabric, port);
    order->far = fabric_place_of(fabric, fabric_peer(fabric, port));
}

/* A switch's port 0 stands for the switch. A host stands for the switch port that it hangs on,
 * since a host's own port can be told nothing once its link is down. */
static bool find_target(const struct fabric *fabric, struct sm_order *order, fabric_port_id *target)
{
    struct fabric_match match;

    if (!fabric_lookup(fabric, order->name, &match, &order->said))
        return false;
    *target = match.named_port == FABRIC_NONE ? match.port : match.named_port;

    fabric_port_id gate = fabric_switch_port_of(fabric, *target);
    if (!fabric_on_switch(fabric, *target) && gate != FABRIC_NONE)
        *target = gate;
    aim_at(fabric, order, *target);
    return true;
}

static bool find_port(const struct fabric *fabric, struct sm_order *order, fabric_port_id *port)
{
    return find_target(fabric, order, port) &&
           (order->near.number ||
            cs_fail(&order->said, "%s is a switch; name one of its ports, as in %s:1",
                    fabric_place_name(fabric, &order->near).text, order->name));
}

/* Acting on one link of a host that has two would leave it on the fabric unnoticed. */
static bool find_only_port(const struct fabric *fabric, struct sm_order *order,
                           fabric_port_id *port)
{
    struct fabric_match match;
    uint64_t guid_or_lid;
    unsigned links = 0;

    if (!find_port(fabric, order, port) ||
        !fabric_lookup(fabric, order->name, &match, &order->said))
        return false;
    if (match.named_port != FABRIC_NONE || cs_parse_number(order->name, &guid_or_lid))
        return true;
    FABRIC_EACH_PORT_OF(own, fabric_node_of(fabric, match.port))
        links += fabric_peer(fabric, own) != FABRIC_NONE;
    return links <= 1 ||
           cs_fail(&order->said, "%s has %u links; name one of them, as in %s:%u",
                   fabric_node_title(fabric, fabric_port(fabric, match.port)->node).text, links,
                   order->name, fabric_port(fabric, match.port)->number);
}

static bool add_hold(struct sm_sweep *sweep, struct sm_order *order, enum fabric_concern_kind kind)
{
    struct fabric_concern concern = {.kind = kind, .near = order->near, .far = order->far};

    order->changed = sm_holds_add(holds_of(sweep), sweep->fabric, &concern, sweep->now);
    return order->changed || cs_fail(&order->said, "refused: %d things are held", SM_MOST_HOLDS);
}

static bool drain(struct sm_sweep *sweep, struct sm_order *order)
{
    fabric_port_id target;

    if (!find_target(sweep->fabric, order, &target))
        return false;

    struct sm_hold *hold =
        sm_holds_find_link(holds_of(sweep), FABRIC_DRAINED, sweep->fabric, target);
    if (hold) {
        sm_holds_doubt(holds_of(sweep), hold, false, sweep->now);
        return true;
    }
    return keeps_hosts(sweep, order, target, FABRIC_NONE) && add_hold(sweep, order, FABRIC_DRAINED);
}

static bool leaves_no_adaptive_route(const struct fabric *fabric, struct sm_order *order,
                                     fabric_port_id port)
{
    if (!fabric_is_trunk(fabric, port) || fabric_link_state(fabric, port) != FABRIC_ACTIVE)
        return true;
    if (!fabric_may_route_itself(fabric_node_of(fabric, port)))
        port = fabric_peer(fabric, port);

    const struct fabric_node *node = fabric_node_of(fabric, port);
    return !fabric_may_route_itself(node) ||
           cs_fail(&order->said,
                   "refused: adaptive routing %s on in %s, so its routes cannot leave that link",
                   node->vendor.forwarding == FABRIC_FORWARDING_UNREAD ? "may be" : "is",
                   fabric_node_title(fabric, fabric_port(fabric, port)->node).text);
}

/* Its hosts' routes cannot be moved off its links. */
static bool spares_silent_leaf(const struct fabric *fabric, struct sm_order *order,
                               fabric_port_id end)
{
    if (!fabric_node_of(fabric, end)->silent || fabric_link_state(fabric, end) != FABRIC_ACTIVE ||
        !fabric_has_hosts(fabric, fabric_node_of(fabric, end)))
        return true;
    return cs_fail(&order->said,
                   "refused: %s does not answer, so its hosts' routes cannot leave that link",
                   fabric_node_title(fabric, fabric_port(fabric, end)->node).text);
}

/* Whether the fabric can do without the link, but for a host on it. */
static bool can_lose(const struct sm_sweep *sweep, struct sm_order *order, fabric_port_id port)
{
    const struct fabric *fabric = sweep->fabric;

    if (!keeps_hosts(sweep, order, port, fabric_host_on(fabric, port)) ||
        !leaves_no_adaptive_route(fabric, order, port))
        return false;
    return !fabric_is_trunk(fabric, port) ||
           (spares_silent_leaf(fabric, order, port) &&
            spares_silent_leaf(fabric, order, fabric_peer(fabric, port)));
}

static bool disable(struct sm_sweep *sweep, struct sm_order *order)
{
    const struct fabric *fabric = sweep->fabric;
    fabric_port_id port;

    if (!find_only_port(fabric, order, &port))
        return false;

    struct sm_hold *hold = sm_holds_find_link(holds_of(sweep), FABRIC_DISABLED, fabric, port);
    fabric_port_id peer = fabric_peer(fabric, port);
    if (hold) {
        sm_holds_doubt(holds_of(sweep), hold, false, sweep->now);
        order->near = hold->concern.near;
        order->far = hold->concern.far;
        return true;
    }
    if (!fabric_on_switch(fabric, port) || peer == fabric->local_port)
        return cs_fail(&order->said, "refused: %s is this SM's own link to the fabric",
                       fabric_port_name(fabric, port).text);
    if (!can_lose(sweep, order, port))
        return false;
    /* The end that is disabled has to be within reach, to be enabled again. */
    if (fabric_is_trunk(fabric, port)) {
        bool *reached = reach_without(sweep, port, DOUBT_DRAINED);

        if (!reached[fabric_end_port_of(fabric, port)] && fabric_node_of(fabric, peer)->via != port)
            aim_at(fabric, order, peer);
        free(reached);
    }
    return add_hold(sweep, order, FABRIC_DISABLED);
}

/* What would keep the link from coming back after a bounce, or NULL. */
static const char *obstacle_to(const struct sm_sweep *sweep, fabric_port_id port)
{
    const struct fabric *fabric = sweep->fabric;
    fabric_port_id peer = fabric_peer(fabric, port);

    /* This sweep has not compared the cables yet. */
    if (sm_breaks_cabling_plan(sweep->plan, port, sm_port_before(sweep, port)))
        return "the enforced cabling plan";
    if (peer != FABRIC_NONE &&
        (fabric_node_of(fabric, port)->silent || fabric_node_of(fabric, peer)->silent))
        return "the node that does not answer";
    return NULL;
}

static bool bounce(struct sm_sweep *sweep, struct sm_order *order)
{
    const struct fabric *fabric = sweep->fabric;
    fabric_port_id port;

    if (!find_only_port(fabric, order, &port))
        return false;
    if (fabric_port(fabric, port)->info.disabled ||
        sm_holds_find_link(holds_of(sweep), FABRIC_DISABLED, fabric, port))
        return cs_fail(&order->said, "%s is disabled; fmctl port enable brings it back",
                       fabric_port_name(fabric, port).text);
    order->obstacle = obstacle_to(sweep, port);
    if (order->obstacle && !can_lose(sweep, order, port))
        return cs_fail(&order->said, "%s; %s would keep it in Init", order->said.message,
                       order->obstacle);
    if (!leaves_no_adaptive_route(fabric, order, port))
        return false;
    order->changed = true;
    return true;
}

/* Whether the name fits a place that the model may no longer have. */
static bool names_place(const char *name, const struct fabric_place *place)
{
    struct fabric *lone = fabric_create();
    struct fabric_node_info info = {
        .guid = place->guid, .type = FABRIC_SWITCH, .port_count = place->number};
    fabric_node_id node = fabric_add_node(lone, &info);
    struct fabric_match match;
    struct cs_error error;

    fabric_describe(fabric_edit_node(lone, node), place->description, FABRIC_DESCRIPTION_SIZE);

    bool fits = place->guid && fabric_lookup(lone, name, &match, &error) &&
                (match.named_port == FABRIC_NONE || match.named_port == place->number);
    fabric_release(lone);
    return fits;
}

static bool is_at(const struct sm_order *order, const struct fabric_concern *concern)
{
    bool has_link = concern->kind != FABRIC_QUARANTINED;

    if (order->kind == SM_RELEASE && !order->near.number)
        return concern->near.guid == order->near.guid ||
               (has_link && concern->far.guid == order->near.guid);
    /* A host's storm is held against the host as a whole. */
    if (order->kind == SM_RELEASE && !concern->near.number)
        return concern->near.guid == order->far.guid;
    return fabric_same_place(&concern->near, &order->near) ||
           fabric_same_place(&concern->near, &order->far) ||
           (has_link && fabric_same_place(&concern->far, &order->near));
}

static void lift(struct sm_sweep *sweep, struct sm_order *order, struct sm_hold *hold)
{
    order->changed = true;
    /* Discovery has turned the node away already. */
    if (hold->concern.kind == FABRIC_QUARANTINED)
        sm_sweep_again(sweep, SM_SWEEP_AGAIN);
    sm_flap_pardon(sweep->parts.admission->flap, sweep->fabric, &hold->concern);
    sm_holds_lift(holds_of(sweep), sweep->fabric, hold, "on request", sweep->now);
}

/* For a hold on a node that has left the fabric, as the host behind a disabled port has. */
static bool lift_absent(struct sm_sweep *sweep, struct sm_order *order, unsigned kinds)
{
    struct sm_holds *holds = holds_of(sweep);
    struct sm_hold *found = NULL;

    for (struct sm_hold *hold = holds->items; hold && hold < holds->items + holds->count; hold++) {
        const struct fabric_place *ends[] = {&hold->concern.near, &hold->concern.far};

        for (size_t i = 0; i < CS_COUNT(ends) && kinds >> hold->concern.kind & 1; i++) {
            fabric_port_id port = fabric_find_place(sweep->fabric, ends[i]);
            bool is_absent =
                port == FABRIC_NONE ||
                !fabric_is_end_port(sweep->fabric, fabric_end_port_of(sweep->fabric, port));

            if (!is_absent || !names_place(order->name, ends[i]))
                continue;
            if (found && found != hold)
                return cs_fail(&order->said, "\"%s\" fits several holds; name one as NODE:PORT",
                               order->name);
            found = hold;
        }
    }
    if (!found)
        return false;
    order->near = found->concern.near;
    order->far = found->concern.far;
    lift(sweep, order, found);
    return true;
}

static bool lift_holds(struct sm_sweep *sweep, struct sm_order *order, unsigned kinds)
{
    struct sm_holds *holds = holds_of(sweep);
    fabric_port_id target;
    bool is_found =
        (order->kind == SM_ENABLE ? find_port : find_target)(sweep->fabric, order, &target);

    for (size_t i = holds->count; is_found && i-- > 0;) {
        struct sm_hold *hold = &holds->items[i];

        if (!(kinds >> hold->concern.kind & 1) || !is_at(order, &hold->concern))
            continue;
        if (order->kind == SM_ENABLE) {
            order->near = hold->concern.near;
            order->far = hold->concern.far;
        }
        lift(sweep, order, hold);
    }
    return order->changed || lift_absent(sweep, order, kinds) || is_found;
}

static bool accept_order(struct sm_sweep *sweep, struct sm_order *order)
{
    switch (order->kind) {
    case SM_DRAIN:
        return drain(sweep, order);
    case SM_UNDRAIN:
        return lift_holds(sweep, order, KIND(DRAINED));
    case SM_DISABLE:
        return disable(sweep, order);
    case SM_ENABLE:
        return lift_holds(sweep, order, KIND(DISABLED));
    case SM_BOUNCE:
        return bounce(sweep, order);
    case SM_END_ADAPTIVE_ROUTING:
        order->changed = fabric_has_adaptive_routing(sweep->fabric);
        return true;
    default:
        return lift_holds(sweep, order, KIND(FLAPPING) | KIND(TRAP_STORM) | KIND(QUARANTINED));
    }
}

void sm_judge_orders(struct sm_sweep *sweep)
{
    SM_EACH_ORDER(order, sweep->parts.admission->orders) {
        if (order->state == SM_ORDER_PLACED)
            order->state = accept_order(sweep, order) ? SM_ORDER_ACCEPTED : SM_ORDER_FAILED;
    }
}
