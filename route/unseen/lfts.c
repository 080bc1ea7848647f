/* An LFT entry that leads towards an unseen switch is taken to work, and stays. Broken routes are
 * repaired beside those. Only if that is unsafe do routes to ports in sight leave the switch. */
#include "route/unseen/unseen.h"

#include "cs/alloc.h"
#include "route/repair/repair.h"
#include "route/verify/port_cdg.h"

#include <stdlib.h>
#include <string.h>

/* The state of one switch's route to the current LID. */
enum state {
    UNTRACED,
    BROKEN,
    ENDS_NOWHERE, /* at a port without a link, where a host may return */
    ARRIVES,
    GOES_UNSEEN,
};

struct planner {
    const struct route_job *job;
    const struct fabric *fabric;
    struct route_unseen_cdg *cdg;
    fabric_node_id *switches; /* those in sight */
    size_t switch_count;
    struct fabric_lft **in_force, **kept;
    struct fabric_lft *const *planned;
    fabric_port_id *egresses; /* for each LID: the port in sight by which it leaves the switches */
    uint8_t *states;          /* for each node */
    bool *has_hosts;          /* likewise; or it is the SM's */
    bool *was_trunk;          /* for each port without a link, by the entries that lead there */
};

#define EACH_SWITCH(node, planner)                           \
    for (const fabric_node_id *(node) = (planner)->switches; \
         (node) < (planner)->switches + (planner)->switch_count; (node)++)

static void find_egresses(struct planner *planner)
{
    const struct fabric *fabric = planner->fabric;

    for (fabric_lid lid = 0; lid <= planner->job->top; lid++)
        planner->egresses[lid] = FABRIC_NONE;
    FABRIC_EACH_PORT(port, fabric) {
        struct fabric_lids lids = planner->job->lids[port];
        fabric_port_id exit = fabric_on_switch(fabric, port) ? port : fabric_peer(fabric, port);

        for (uint32_t i = 0; i < lids.count && exit != FABRIC_NONE; i++) {
            if (!fabric_is_opaque(fabric_node_of(fabric, exit)))
                planner->egresses[lids.first + i] = exit;
        }
    }
}

/* A host's port had one run of LIDs, none with an owner in sight. Any other was a trunk. */
static void find_lost_trunks(struct planner *planner, fabric_node_id node)
{
    const struct fabric_lft *table = planner->in_force[node];
    fabric_lid last[FABRIC_NO_EXIT + 1] = {0};

    for (fabric_lid lid = 1; lid <= planner->job->top; lid++) {
        uint8_t exit = fabric_lft_exit(table, lid);
        fabric_port_id port = fabric_port_at(planner->fabric, node, exit);

        if (port != FABRIC_NONE)
            planner->was_trunk[port] |=
                planner->egresses[lid] != FABRIC_NONE || (last[exit] && last[exit] + 1 != lid);
        last[exit] = lid;
    }
}

static struct planner planner_create(const struct route_job *job, const struct route_tables *plan)
{
    const struct fabric *fabric = job->fabric;
    struct planner planner = {
        .job = job,
        .fabric = fabric,
        .cdg = route_unseen_cdg_create(fabric, job->lanes),
        .switches = cs_alloc(fabric->node_count, sizeof(fabric_node_id)),
        .in_force = cs_alloc(fabric->node_count, sizeof(struct fabric_lft *)),
        .kept = cs_alloc(fabric->node_count, sizeof(struct fabric_lft *)),
        .planned = plan->by_node,
        .egresses = cs_alloc(job->top + 1U, sizeof(fabric_port_id)),
        .has_hosts = cs_alloc(fabric->node_count, sizeof(bool)),
        .was_trunk = cs_alloc(fabric->port_count, sizeof(bool)),
        .states = cs_alloc(fabric->node_count, sizeof(uint8_t)),
    };

    FABRIC_EACH_NODE(node, fabric) {
        if (!fabric_is_switch_in_sight(fabric_node(fabric, node)))
            continue;
        planner.switches[planner.switch_count++] = node;
        planner.in_force[node] = fabric_node(fabric, node)->lft;
        planner.kept[node] = fabric_lft_create(job->top);
    }
    find_egresses(&planner);
    EACH_SWITCH(node, &planner) {
        planner.has_hosts[*node] = route_is_a_source(fabric, *node);
        find_lost_trunks(&planner, *node);
    }
    return planner;
}

static void planner_free(struct planner *planner)
{
    EACH_SWITCH(node, planner)
        fabric_lft_release(planner->kept[*node]);
    route_unseen_cdg_destroy(planner->cdg);
    free(planner->switches);
    free(planner->in_force);
    free(planner->kept);
    free(planner->egresses);
    free(planner->states);
    free(planner->has_hosts);
    free(planner->was_trunk);
}

static fabric_port_id exit_in(const struct planner *planner, struct fabric_lft *const *tables,
                              fabric_node_id node, fabric_lid lid)
{
    return fabric_port_at(planner->fabric, node, fabric_lft_exit(tables[node], lid));
}

static fabric_node_id routed_beyond(const struct planner *planner, fabric_port_id port)
{
    fabric_node_id next = route_switch_beyond(planner->fabric, port);

    return next == FABRIC_NONE || fabric_port(planner->fabric, port)->wanted.unrouted ? FABRIC_NONE
                                                                                      : next;
}

static enum state end_at(const struct planner *planner, fabric_port_id exit, fabric_lid lid)
{
    if (exit == FABRIC_NONE)
        return BROKEN;

    const struct fabric_port *port = fabric_port(planner->fabric, exit);
    bool has_egress = planner->egresses[lid] != FABRIC_NONE;
    if (exit == planner->egresses[lid])
        return ARRIVES;
    if (port->unseen)
        return has_egress && port->wanted.avoided ? BROKEN : GOES_UNSEEN;
    return !has_egress && port->number && port->peer == FABRIC_NONE && !planner->was_trunk[exit]
               ? ENDS_NOWHERE
               : BROKEN;
}

/* A switch is marked as broken when it is visited, so that a forwarding loop ends the walk. */
static enum state trace(struct planner *planner, struct fabric_lft *const *tables,
                        fabric_node_id node, fabric_lid lid)
{
    if (planner->states[node] != UNTRACED)
        return planner->states[node];

    fabric_port_id exit = exit_in(planner, tables, node, lid);
    fabric_node_id next = routed_beyond(planner, exit);
    planner->states[node] = BROKEN;
    return planner->states[node] =
               next == FABRIC_NONE ? end_at(planner, exit, lid) : trace(planner, tables, next, lid);
}

/* Returns the states that occur, as bits. */
static unsigned trace_all(struct planner *planner, struct fabric_lft *const *tables, fabric_lid lid)
{
    unsigned found = 0;

    EACH_SWITCH(node, planner)
        planner->states[*node] = UNTRACED;
    EACH_SWITCH(node, planner)
        found |= 1U << trace(planner, tables, *node, lid);
    return found;
}

/* Keeps the entry if its dependencies are safe. */
static bool try_entry(struct planner *planner, fabric_port_id exit, fabric_lid lid)
{
    const struct fabric_port *port = fabric_port(planner->fabric, exit);
    uint8_t *entry = &planner->kept[port->node]->exits[lid];

    *entry = port->number;
    route_unseen_cdg_try_entry(planner->cdg, port->node, lid);
    if (!route_unseen_cdg_settle(planner->cdg))
        *entry = FABRIC_NO_EXIT;
    return *entry != FABRIC_NO_EXIT;
}

static bool try_exit(struct planner *planner, fabric_port_id exit, fabric_lid lid)
{
    fabric_node_id next = routed_beyond(planner, exit);

    if (next == FABRIC_NONE || planner->states[next] < ARRIVES)
        return false;
    /* A switch that cannot be written goes on using its old entry. */
    if (fabric_lft_is_frozen(fabric_node(planner->fabric, next)) &&
        planner->kept[next]->exits[lid] != fabric_lft_exit(planner->in_force[next], lid))
        return false;
    if (!try_entry(planner, exit, lid))
        return false;
    planner->states[fabric_port(planner->fabric, exit)->node] = planner->states[next];
    return true;
}

static bool try_any_exit(struct planner *planner, fabric_node_id node, fabric_lid lid)
{
    const struct fabric_node *at = fabric_node(planner->fabric, node);

    /* Each LID starts elsewhere, which spreads them. */
    for (unsigned i = 0; i < at->info.port_count; i++) {
        if (try_exit(planner, at->first_port + 1 + (lid + i) % at->info.port_count, lid))
            return true;
    }
    return false;
}

/* From the least change to the most. */
enum choice {
    AS_IN_FORCE,
    AS_PLANNED,
    ANY_EXIT,
    CHOICES,
};

static bool is_switch_lid(const struct planner *planner, fabric_lid lid)
{
    fabric_port_id egress = planner->egresses[lid];

    return egress != FABRIC_NONE && !fabric_port(planner->fabric, egress)->number &&
           egress != planner->fabric->local_port;
}

/* Gives routes to the switches that have none, outwards from those that do. Returns false if a
 * switch still lacks a route that it needs and that the router's plan has. */
static bool grow(struct planner *planner, fabric_lid lid)
{
    bool is_whole = true;

    if (!(trace_all(planner, planner->kept, lid) & 1U << BROKEN))
        return true;
    for (enum choice choice = AS_IN_FORCE; choice < CHOICES;) {
        struct fabric_lft *const *tables =
            choice == AS_PLANNED ? planner->planned : planner->in_force;
        bool has_grown = false;

        EACH_SWITCH(node, planner) {
            if (planner->states[*node] == BROKEN && !(has_grown && choice == ANY_EXIT))
                has_grown |= choice == ANY_EXIT
                                 ? try_any_exit(planner, *node, lid)
                                 : try_exit(planner, exit_in(planner, tables, *node, lid), lid);
        }
        choice = has_grown ? AS_IN_FORCE : choice + 1;
    }
    EACH_SWITCH(node, planner)
        is_whole &= planner->states[*node] != BROKEN ||
                    (is_switch_lid(planner, lid) && !planner->has_hosts[*node]) ||
                    fabric_lft_exit(planner->planned[*node], lid) == FABRIC_NO_EXIT;
    return is_whole;
}

/* Counts the moved routes from switches with hosts. The routes in force must be traced. */
static uint64_t count_moved(const struct planner *planner, fabric_lid lid)
{
    uint64_t moved = 0;

    EACH_SWITCH(node, planner) {
        fabric_node_id at = *node;

        if (!planner->has_hosts[at] || planner->states[at] < ARRIVES)
            continue;
        while (at != FABRIC_NONE &&
               planner->kept[at]->exits[lid] == fabric_lft_exit(planner->in_force[at], lid))
            at = routed_beyond(planner, exit_in(planner, planner->in_force, at, lid));
        moved += at != FABRIC_NONE;
    }
    return moved;
}

/* Whether a LID lies beyond unseen switches, and some host has no route to it. */
static bool is_stranded(const struct planner *planner, fabric_lid lid)
{
    bool is_beyond = false, lacks_a_route = false;

    EACH_SWITCH(node, planner) {
        fabric_port_id exit = exit_in(planner, planner->kept, *node, lid);

        is_beyond |= exit != FABRIC_NONE && fabric_port(planner->fabric, exit)->unseen;
        lacks_a_route |= exit == FABRIC_NONE && planner->has_hosts[*node];
    }
    return is_beyond && lacks_a_route;
}

static void replace_plan(struct planner *planner, struct route_tables *plan)
{
    const struct fabric *fabric = planner->fabric;

    plan->lids_changed = 0;
    plan->routes_moved = 0;
    for (fabric_lid lid = 1; lid <= planner->job->top; lid++) {
        fabric_port_id egress = planner->egresses[lid];
        bool differs = false;

        EACH_SWITCH(node, planner)
            differs |=
                planner->kept[*node]->exits[lid] != fabric_lft_exit(planner->in_force[*node], lid);
        plan->lids_changed += differs;
        plan->lids_stranded += egress == FABRIC_NONE && is_stranded(planner, lid);
        if (!differs || (egress != FABRIC_NONE && !fabric_port(fabric, egress)->number))
            continue;
        trace_all(planner, planner->in_force, lid);
        plan->routes_moved += count_moved(planner, lid);
    }
    FABRIC_EACH_NODE(node, fabric) {
        struct fabric_lft *held = planner->in_force[node];
        struct fabric_lft *kept = planner->kept[node];
        bool is_same =
            held && held->top == kept->top && memcmp(held->exits, kept->exits, kept->top + 1U) == 0;

        fabric_lft_release(plan->by_node[node]);
        plan->by_node[node] = fabric_lft_share(is_same ? held : kept);
    }
    plan->trees = (struct route_trees){0};
    route_cache_free(plan->cache);
    plan->cache = NULL;
}

/* An unseen switch may send on by a link that is gone, and nothing would show that. */
static bool may_have_lost_a_link(const struct planner *planner, fabric_lid lid)
{
    EACH_SWITCH(node, planner) {
        fabric_port_id exit = exit_in(planner, planner->in_force, *node, lid);

        if (exit != FABRIC_NONE && planner->egresses[lid] != FABRIC_NONE &&
            fabric_port(planner->fabric, exit)->lost_unseen)
            return true;
    }
    return false;
}

/* Returns false if the routes through unseen switches cannot be relied on. */
static bool keep_what_works(struct planner *planner, fabric_lid lid)
{
    fabric_port_id egress = planner->egresses[lid];
    const struct fabric *fabric = planner->fabric;

    /* The LID has moved, and unseen switches still send it to its old place. */
    if (egress != FABRIC_NONE &&
        exit_in(planner, planner->in_force, fabric_port(fabric, egress)->node, lid) != egress) {
        planner->kept[fabric_port(fabric, egress)->node]->exits[lid] =
            fabric_port(fabric, egress)->number;
        return true;
    }
    trace_all(planner, planner->in_force, lid);
    EACH_SWITCH(node, planner) {
        if (planner->states[*node] != BROKEN)
            planner->kept[*node]->exits[lid] = planner->in_force[*node]->exits[lid];
    }
    return !may_have_lost_a_link(planner, lid);
}

static void drop_unused_entries(struct planner *planner, fabric_lid lid)
{
    EACH_SWITCH(node, planner)
        planner->states[*node] = UNTRACED;
    EACH_SWITCH(node, planner) {
        if (planner->has_hosts[*node])
            trace(planner, planner->kept, *node, lid);
    }
    EACH_SWITCH(node, planner) {
        if (planner->states[*node] == UNTRACED &&
            routed_beyond(planner, exit_in(planner, planner->kept, *node, lid)) != FABRIC_NONE)
            planner->kept[*node]->exits[lid] = FABRIC_NO_EXIT;
    }
}

/* Other SMs leave cycles among the routes from one switch to another. Those are then admitted one
 * by one, so that the hosts' can stay. */
static bool admit_kept(struct planner *planner)
{
    if (route_unseen_cdg_begin(planner->cdg, planner->kept, true))
        return true;
    for (fabric_lid lid = 1; lid <= planner->job->top; lid++) {
        if (is_switch_lid(planner, lid))
            drop_unused_entries(planner, lid);
    }
    return route_unseen_cdg_begin(planner->cdg, planner->kept, true);
}

bool route_unseen_keep_all(const struct route_job *job, struct route_tables *plan)
{
    struct planner planner = planner_create(job, plan);
    bool is_kept = true;

    for (fabric_lid lid = 1; is_kept && lid <= job->top; lid++)
        is_kept = keep_what_works(&planner, lid);
    is_kept = is_kept && admit_kept(&planner);
    for (fabric_lid lid = 1; is_kept && lid <= job->top; lid++)
        is_kept = (grow(&planner, lid) || planner.egresses[lid] == FABRIC_NONE) &&
                  !route_is_cancelled(job);
    if (is_kept)
        replace_plan(&planner, plan);
    planner_free(&planner);
    return is_kept;
}

/* The port by which the switch sends the LID to an unseen one, or FABRIC_NONE. */
static fabric_port_id last_hop(const struct planner *planner, fabric_node_id node, fabric_lid lid)
{
    fabric_port_id exit = exit_in(planner, planner->in_force, node, lid);

    return exit != FABRIC_NONE && fabric_port(planner->fabric, exit)->unseen ? exit : FABRIC_NONE;
}

static bool lies_beyond(const struct planner *planner, fabric_lid lid)
{
    EACH_SWITCH(node, planner) {
        if (last_hop(planner, *node, lid) != FABRIC_NONE)
            return planner->egresses[lid] == FABRIC_NONE;
    }
    return false;
}

/* Even these must be tried: a silent switch may feed them, with what the plan now sends it. */
static void keep_last_hops(struct planner *planner, fabric_lid lid)
{
    EACH_SWITCH(node, planner) {
        if (last_hop(planner, *node, lid) != FABRIC_NONE)
            try_entry(planner, last_hop(planner, *node, lid), lid);
    }
}

void route_unseen_keep_beyond(const struct route_job *job, struct route_tables *plan)
{
    struct planner planner = planner_create(job, plan);
    bool *is_beyond = cs_alloc(job->top + 1U, sizeof(bool));

    for (fabric_lid lid = 1; lid <= job->top; lid++) {
        is_beyond[lid] = lies_beyond(&planner, lid);
        EACH_SWITCH(node, &planner) {
            if (!is_beyond[lid])
                planner.kept[*node]->exits[lid] = fabric_lft_exit(plan->by_node[*node], lid);
        }
    }
    route_unseen_cdg_begin(planner.cdg, planner.kept, false);
    for (fabric_lid lid = 1; lid <= job->top; lid++) {
        if (is_beyond[lid])
            keep_last_hops(&planner, lid);
    }
    for (fabric_lid lid = 1; lid <= job->top && !route_is_cancelled(job); lid++) {
        if (is_beyond[lid])
            grow(&planner, lid);
    }
    replace_plan(&planner, plan);
    free(is_beyond);
    planner_free(&planner);
}
