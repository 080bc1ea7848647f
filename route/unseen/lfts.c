/* An LFT entry that leads towards an unseen switch is taken to work, and stays. Broken routes are
 * repaired beside those. Only if that is unsafe do the routes to ports in sight leave the switch.
 */
#include "route/unseen/unseen.h"

#include <stdlib.h>
#include <string.h>

#include "cs/alloc.h"
#include "route/repair/repair.h"
#include "route/unseen/cdg.h"

/* Of one switch's route to the LID in hand. */
enum state {
    UNTRACED,
    BROKEN,
    ENDS_NOWHERE, /* at a port without a link, where a host may return */
    ARRIVES,
    GOES_UNSEEN,
};

struct keeper {
    const struct route_job *job;
    const struct fabric *fabric;
    struct route_unseen_waits *waits;
    fabric_node_id *switches; /* those in sight */
    size_t switch_count;
    struct fabric_lft **in_force, **kept;
    struct fabric_lft *const *planned;
    fabric_port_id *homes; /* for each LID: the port in sight by which it leaves the switches */
    uint8_t *states;       /* for each node */
    bool *has_hosts;       /* likewise; or it is the SM's */
    bool *was_trunk;       /* for each port without a link, by the entries that lead there */
};

#define EACH_SWITCH(node, keeper)                           \
    for (const fabric_node_id *(node) = (keeper)->switches; \
         (node) < (keeper)->switches + (keeper)->switch_count; (node)++)

static void find_homes(struct keeper *keeper)
{
    const struct fabric *fabric = keeper->fabric;

    for (fabric_lid lid = 0; lid <= keeper->job->top; lid++)
        keeper->homes[lid] = FABRIC_NONE;
    FABRIC_EACH_PORT(port, fabric) {
        struct route_lids lids = keeper->job->lids[port];
        fabric_port_id exit = fabric_on_switch(fabric, port) ? port : fabric->ports[port].peer;

        for (uint32_t i = 0; i < lids.count && exit != FABRIC_NONE; i++) {
            if (!fabric_is_opaque(fabric_node_of(fabric, exit)))
                keeper->homes[lids.first + i] = exit;
        }
    }
}

/* A host's port had one run of LIDs, and none whose owner is in sight. */
static void find_lost_trunks(struct keeper *keeper, fabric_node_id node)
{
    const struct fabric_lft *table = keeper->in_force[node];
    fabric_lid last[FABRIC_NO_EXIT + 1] = {0};

    for (fabric_lid lid = 1; lid <= keeper->job->top; lid++) {
        uint8_t exit = fabric_lft_exit(table, lid);
        fabric_port_id port = fabric_port_at(keeper->fabric, node, exit);

        if (port != FABRIC_NONE)
            keeper->was_trunk[port] |=
                keeper->homes[lid] != FABRIC_NONE || (last[exit] && last[exit] + 1 != lid);
        last[exit] = lid;
    }
}

static struct keeper keeper_create(const struct route_job *job, const struct route_tables *plan)
{
    const struct fabric *fabric = job->fabric;
    struct keeper keeper = {
        .job = job,
        .fabric = fabric,
        .waits = route_unseen_waits_create(fabric, job->lanes),
        .switches = cs_alloc(fabric->node_count, sizeof(fabric_node_id)),
        .in_force = cs_alloc(fabric->node_count, sizeof(struct fabric_lft *)),
        .kept = cs_alloc(fabric->node_count, sizeof(struct fabric_lft *)),
        .planned = plan->by_node,
        .homes = cs_alloc(job->top + 1U, sizeof(fabric_port_id)),
        .has_hosts = cs_alloc(fabric->node_count, sizeof(bool)),
        .was_trunk = cs_alloc(fabric->port_count, sizeof(bool)),
        .states = cs_alloc(fabric->node_count, sizeof(uint8_t)),
    };

    FABRIC_EACH_NODE(node, fabric) {
        if (!fabric_is_switch_in_sight(&fabric->nodes[node]))
            continue;
        keeper.switches[keeper.switch_count++] = node;
        keeper.in_force[node] = fabric->nodes[node].lft;
        keeper.kept[node] = fabric_lft_create(job->top);
    }
    find_homes(&keeper);
    EACH_SWITCH(node, &keeper) {
        keeper.has_hosts[*node] = route_is_a_source(fabric, *node);
        find_lost_trunks(&keeper, *node);
    }
    return keeper;
}

static void keeper_free(struct keeper *keeper)
{
    EACH_SWITCH(node, keeper)
        fabric_lft_release(keeper->kept[*node]);
    route_unseen_waits_destroy(keeper->waits);
    free(keeper->switches);
    free(keeper->in_force);
    free(keeper->kept);
    free(keeper->homes);
    free(keeper->states);
    free(keeper->has_hosts);
    free(keeper->was_trunk);
}

static fabric_port_id exit_in(const struct keeper *keeper, struct fabric_lft *const *tables,
                              fabric_node_id node, fabric_lid lid)
{
    return fabric_port_at(keeper->fabric, node, fabric_lft_exit(tables[node], lid));
}

static fabric_node_id routed_beyond(const struct keeper *keeper, fabric_port_id port)
{
    fabric_node_id next = route_switch_beyond(keeper->fabric, port);

    return next == FABRIC_NONE || keeper->fabric->ports[port].unrouted ? FABRIC_NONE : next;
}

static enum state end_at(const struct keeper *keeper, fabric_port_id exit, fabric_lid lid)
{
    if (exit == FABRIC_NONE)
        return BROKEN;

    const struct fabric_port *port = &keeper->fabric->ports[exit];
    bool has_home = keeper->homes[lid] != FABRIC_NONE;
    if (exit == keeper->homes[lid])
        return ARRIVES;
    if (port->unseen)
        return has_home && port->avoided ? BROKEN : GOES_UNSEEN;
    return !has_home && port->number && port->peer == FABRIC_NONE && !keeper->was_trunk[exit]
               ? ENDS_NOWHERE
               : BROKEN;
}

/* A switch counts as broken from the moment that it is visited, so that a loop ends the walk. */
static enum state trace(struct keeper *keeper, struct fabric_lft *const *tables,
                        fabric_node_id node, fabric_lid lid)
{
    if (keeper->states[node] != UNTRACED)
        return keeper->states[node];

    fabric_port_id exit = exit_in(keeper, tables, node, lid);
    fabric_node_id next = routed_beyond(keeper, exit);
    keeper->states[node] = BROKEN;
    return keeper->states[node] =
               next == FABRIC_NONE ? end_at(keeper, exit, lid) : trace(keeper, tables, next, lid);
}

/* Returns the states that occur, as bits. */
static unsigned trace_all(struct keeper *keeper, struct fabric_lft *const *tables, fabric_lid lid)
{
    unsigned found = 0;

    EACH_SWITCH(node, keeper)
        keeper->states[*node] = UNTRACED;
    EACH_SWITCH(node, keeper)
        found |= 1U << trace(keeper, tables, *node, lid);
    return found;
}

static bool try_exit(struct keeper *keeper, fabric_port_id exit, fabric_lid lid)
{
    fabric_node_id next = routed_beyond(keeper, exit);

    if (next == FABRIC_NONE || keeper->states[next] < ARRIVES)
        return false;

    const struct fabric_port *port = &keeper->fabric->ports[exit];
    uint8_t *entry = &keeper->kept[port->node]->exits[lid];
    /* A switch that cannot be written goes on using its old entry. */
    if (fabric_table_is_frozen(&keeper->fabric->nodes[next]) &&
        keeper->kept[next]->exits[lid] != fabric_lft_exit(keeper->in_force[next], lid))
        return false;
    *entry = port->number;
    route_unseen_waits_try_entry(keeper->waits, port->node, lid);
    if (!route_unseen_waits_settle(keeper->waits)) {
        *entry = FABRIC_NO_EXIT;
        return false;
    }
    keeper->states[port->node] = keeper->states[next];
    return true;
}

static bool try_any_exit(struct keeper *keeper, fabric_node_id node, fabric_lid lid)
{
    const struct fabric_node *at = &keeper->fabric->nodes[node];

    /* Each LID starts elsewhere, which spreads them. */
    for (unsigned i = 0; i < at->info.port_count; i++) {
        if (try_exit(keeper, at->first_port + 1 + (lid + i) % at->info.port_count, lid))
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

static bool try_choice(struct keeper *keeper, enum choice choice, fabric_node_id node,
                       fabric_lid lid)
{
    if (choice == ANY_EXIT)
        return try_any_exit(keeper, node, lid);
    return try_exit(
        keeper,
        exit_in(keeper, choice == AS_PLANNED ? keeper->planned : keeper->in_force, node, lid), lid);
}

static bool is_a_switchs(const struct keeper *keeper, fabric_lid lid)
{
    fabric_port_id home = keeper->homes[lid];

    return home != FABRIC_NONE && !keeper->fabric->ports[home].number &&
           home != keeper->fabric->local_port;
}

/* Gives routes to the switches that have none, outwards from those that do. Returns whether all
 * have one now that need one, and for which the router found one. */
static bool grow(struct keeper *keeper, fabric_lid lid)
{
    bool is_whole = true;

    if (!(trace_all(keeper, keeper->kept, lid) & 1U << BROKEN))
        return true;
    for (enum choice choice = AS_IN_FORCE; choice < CHOICES;) {
        bool has_grown = false;

        EACH_SWITCH(node, keeper) {
            if (keeper->states[*node] == BROKEN && !(has_grown && choice == ANY_EXIT))
                has_grown |= try_choice(keeper, choice, *node, lid);
        }
        choice = has_grown ? AS_IN_FORCE : choice + 1;
    }
    EACH_SWITCH(node, keeper)
        is_whole &= keeper->states[*node] != BROKEN ||
                    (is_a_switchs(keeper, lid) && !keeper->has_hosts[*node]) ||
                    fabric_lft_exit(keeper->planned[*node], lid) == FABRIC_NO_EXIT;
    return is_whole;
}

/* For a LID whose routes in force are traced: those from switches with hosts that move. */
static uint64_t count_moved(const struct keeper *keeper, fabric_lid lid)
{
    uint64_t moved = 0;

    EACH_SWITCH(node, keeper) {
        fabric_node_id at = *node;

        if (!keeper->has_hosts[at] || keeper->states[at] < ARRIVES)
            continue;
        while (at != FABRIC_NONE &&
               keeper->kept[at]->exits[lid] == fabric_lft_exit(keeper->in_force[at], lid))
            at = routed_beyond(keeper, exit_in(keeper, keeper->in_force, at, lid));
        moved += at != FABRIC_NONE;
    }
    return moved;
}

/* Whether a LID lies beyond unseen switches, and some host has no way there. */
static bool is_stranded(const struct keeper *keeper, fabric_lid lid)
{
    bool is_beyond = false, lacks_a_way = false;

    EACH_SWITCH(node, keeper) {
        fabric_port_id exit = exit_in(keeper, keeper->kept, *node, lid);

        is_beyond |= exit != FABRIC_NONE && keeper->fabric->ports[exit].unseen;
        lacks_a_way |= exit == FABRIC_NONE && keeper->has_hosts[*node];
    }
    return is_beyond && lacks_a_way;
}

static void replace_plan(struct keeper *keeper, struct route_tables *plan)
{
    const struct fabric *fabric = keeper->fabric;

    plan->lids_changed = 0;
    plan->routes_moved = 0;
    for (fabric_lid lid = 1; lid <= keeper->job->top; lid++) {
        fabric_port_id home = keeper->homes[lid];
        bool differs = false;

        EACH_SWITCH(node, keeper)
            differs |=
                keeper->kept[*node]->exits[lid] != fabric_lft_exit(keeper->in_force[*node], lid);
        plan->lids_changed += differs;
        plan->lids_stranded += home == FABRIC_NONE && is_stranded(keeper, lid);
        if (!differs || (home != FABRIC_NONE && !fabric->ports[home].number))
            continue;
        trace_all(keeper, keeper->in_force, lid);
        plan->routes_moved += count_moved(keeper, lid);
    }
    FABRIC_EACH_NODE(node, fabric) {
        struct fabric_lft *held = keeper->in_force[node];
        struct fabric_lft *kept = keeper->kept[node];
        bool is_same =
            held && held->top == kept->top && memcmp(held->exits, kept->exits, kept->top + 1U) == 0;

        fabric_lft_release(plan->by_node[node]);
        plan->by_node[node] = fabric_lft_share(is_same ? held : kept);
    }
    plan->trees = (struct route_trees){0};
    route_notes_free(plan->notes);
    plan->notes = NULL;
}

/* An unseen switch may send on by a link that is gone, and nothing would show that. */
static bool may_have_lost_a_link(const struct keeper *keeper, fabric_lid lid)
{
    EACH_SWITCH(node, keeper) {
        fabric_port_id exit = exit_in(keeper, keeper->in_force, *node, lid);

        if (exit != FABRIC_NONE && keeper->homes[lid] != FABRIC_NONE &&
            keeper->fabric->ports[exit].lost_unseen)
            return true;
    }
    return false;
}

/* Returns false if the routes through unseen switches cannot be relied on. */
static bool keep_what_works(struct keeper *keeper, fabric_lid lid)
{
    fabric_port_id home = keeper->homes[lid];
    const struct fabric_port *ports = keeper->fabric->ports;

    /* Unseen switches know only where a LID was. */
    if (home != FABRIC_NONE && exit_in(keeper, keeper->in_force, ports[home].node, lid) != home) {
        keeper->kept[ports[home].node]->exits[lid] = ports[home].number;
        return true;
    }
    trace_all(keeper, keeper->in_force, lid);
    EACH_SWITCH(node, keeper) {
        if (keeper->states[*node] != BROKEN)
            keeper->kept[*node]->exits[lid] = keeper->in_force[*node]->exits[lid];
    }
    return !may_have_lost_a_link(keeper, lid);
}

static void drop_unused_entries(struct keeper *keeper, fabric_lid lid)
{
    EACH_SWITCH(node, keeper)
        keeper->states[*node] = UNTRACED;
    EACH_SWITCH(node, keeper) {
        if (keeper->has_hosts[*node])
            trace(keeper, keeper->kept, *node, lid);
    }
    EACH_SWITCH(node, keeper) {
        if (keeper->states[*node] == UNTRACED &&
            routed_beyond(keeper, exit_in(keeper, keeper->kept, *node, lid)) != FABRIC_NONE)
            keeper->kept[*node]->exits[lid] = FABRIC_NO_EXIT;
    }
}

/* Other SMs leave rings among the routes from one switch to another. Those are then admitted one
 * by one, so that the hosts' can stay. */
static bool admit_kept(struct keeper *keeper)
{
    if (route_unseen_waits_begin(keeper->waits, keeper->kept, true))
        return true;
    for (fabric_lid lid = 1; lid <= keeper->job->top; lid++) {
        if (is_a_switchs(keeper, lid))
            drop_unused_entries(keeper, lid);
    }
    return route_unseen_waits_begin(keeper->waits, keeper->kept, true);
}

bool route_unseen_keep_all(const struct route_job *job, struct route_tables *plan)
{
    struct keeper keeper = keeper_create(job, plan);
    bool is_kept = true;

    for (fabric_lid lid = 1; is_kept && lid <= job->top; lid++)
        is_kept = keep_what_works(&keeper, lid);
    is_kept = is_kept && admit_kept(&keeper);
    for (fabric_lid lid = 1; is_kept && lid <= job->top; lid++)
        is_kept =
            (grow(&keeper, lid) || keeper.homes[lid] == FABRIC_NONE) && !route_is_cancelled(job);
    if (is_kept)
        replace_plan(&keeper, plan);
    keeper_free(&keeper);
    return is_kept;
}

/* Returns whether the LID lies beyond unseen switches. */
static bool keep_last_hops(struct keeper *keeper, fabric_lid lid)
{
    bool any = false;

    EACH_SWITCH(node, keeper) {
        fabric_port_id exit = exit_in(keeper, keeper->in_force, *node, lid);

        if (exit == FABRIC_NONE || !keeper->fabric->ports[exit].unseen)
            continue;
        keeper->kept[*node]->exits[lid] = keeper->fabric->ports[exit].number;
        any = true;
    }
    return any;
}

void route_unseen_keep_beyond(const struct route_job *job, struct route_tables *plan)
{
    struct keeper keeper = keeper_create(job, plan);
    bool *is_beyond = cs_alloc(job->top + 1U, sizeof(bool));

    for (fabric_lid lid = 1; lid <= job->top; lid++) {
        is_beyond[lid] = keeper.homes[lid] == FABRIC_NONE && keep_last_hops(&keeper, lid);
        EACH_SWITCH(node, &keeper) {
            if (!is_beyond[lid])
                keeper.kept[*node]->exits[lid] = fabric_lft_exit(plan->by_node[*node], lid);
        }
    }
    route_unseen_waits_begin(keeper.waits, keeper.kept, false);
    for (fabric_lid lid = 1; lid <= job->top && !route_is_cancelled(job); lid++) {
        if (is_beyond[lid])
            grow(&keeper, lid);
    }
    replace_plan(&keeper, plan);
    free(is_beyond);
    keeper_free(&keeper);
}
