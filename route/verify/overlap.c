#include "route/verify/state.h"

#include "cs/alloc.h"
#include "fabric/walk.h"

#include <stdlib.h>
#include <string.h>

/* ---- The switches that hosts' routes to one LID pass ---- */

struct flows {
    uint32_t *through; /* for each node: the switches with hosts whose routes pass it */
    uint32_t *busy;    /* the same for routes between computers */
    const struct route_job *job;
    const struct route_checker *checker;
    fabric_port_id *hosts; /* for each LID */
    fabric_node_id *leaves;
    bool *has_computers; /* for each of those */
    size_t leaf_count;
};

static struct flows flows_create(const struct route_job *job, const struct route_checker *checker)
{
    const struct fabric *fabric = job->fabric;
    struct flows flows = {
        .through = cs_alloc(fabric->node_count, sizeof(uint32_t)),
        .busy = cs_alloc(fabric->node_count, sizeof(uint32_t)),
        .job = job,
        .checker = checker,
        .hosts = cs_alloc(job->top + 1U, sizeof(fabric_port_id)),
        .leaves = cs_alloc(fabric->node_count, sizeof(fabric_node_id)),
        .has_computers = cs_alloc(fabric->node_count, sizeof(bool)),
    };

    for (fabric_lid lid = 0; lid <= job->top; lid++)
        flows.hosts[lid] = FABRIC_NONE;
    FABRIC_EACH_NODE(node, fabric) {
        bool has_hosts = false, has_unseen = false;

        FABRIC_EACH_PORT_OF(port, fabric_node(fabric, node)) {
            fabric_port_id host = fabric_host_on(fabric, port);

            for (uint32_t i = 0; host != FABRIC_NONE && i < job->lids[host].count; i++)
                flows.hosts[job->lids[host].first + i] = host;
            has_hosts |= host != FABRIC_NONE;
            has_unseen |= fabric_port(fabric, port)->unseen != FABRIC_SEEN;
        }
        if (!(has_hosts || has_unseen) || !fabric_is_switch(fabric_node(fabric, node)))
            continue;
        flows.has_computers[flows.leaf_count] =
            has_unseen || fabric_has_hosts(fabric, fabric_node(fabric, node));
        flows.leaves[flows.leaf_count++] = node;
    }
    return flows;
}

static void flows_free(struct flows *flows)
{
    free(flows->through);
    free(flows->busy);
    free(flows->hosts);
    free(flows->leaves);
    free(flows->has_computers);
}

/* Lists the switches on the route, and returns how many; 0 unless it leads to a host. */
static size_t follow(const struct flows *flows, struct fabric_lft *const *tables, fabric_node_id at,
                     fabric_lid lid, fabric_node_id *path)
{
    const struct fabric *fabric = flows->job->fabric;
    fabric_port_id exit = FABRIC_NONE;
    size_t length = 0;

    for (; at != FABRIC_NONE; at = route_live_next_of(flows->checker, exit)) {
        const struct route_checked_switch *node = &flows->checker->nodes[at];
        const struct fabric_lft *table = tables && tables[at] ? tables[at] : node->held;

        if (length == FABRIC_MAX_TRACE)
            return 0;
        path[length++] = at;
        exit = route_port_of(node, fabric_lft_exit(table, lid));
    }
    if (exit == FABRIC_NONE || lid > flows->job->top)
        return 0;

    const struct fabric_port *last = fabric_port(fabric, exit);
    bool arrives = last->peer != FABRIC_NONE && last->peer == flows->hosts[lid];
    return arrives || last->unseen ? length : 0;
}

/* By 'tables', or where that or its entry is NULL, by those in force. Returns how many of the
 * routes pass a switch that is marked; 'marks' may be NULL. */
static uint64_t flows_follow(struct flows *flows, struct fabric_lft *const *tables, fabric_lid lid,
                             const bool *marks)
{
    fabric_node_id path[FABRIC_MAX_TRACE];
    fabric_port_id host = lid <= flows->job->top ? flows->hosts[lid] : FABRIC_NONE;
    bool is_built_in =
        host != FABRIC_NONE && fabric_is_built_in(fabric_node_of(flows->job->fabric, host));
    uint64_t marked = 0;

    ROUTE_EACH_CHECKED_SWITCH(id, flows->checker)
        flows->through[id] = flows->busy[id] = 0;
    for (size_t leaf = 0; leaf < flows->leaf_count; leaf++) {
        size_t length = follow(flows, tables, flows->leaves[leaf], lid, path);
        bool is_busy = !is_built_in && flows->has_computers[leaf];
        bool is_marked = false;

        for (size_t i = 0; i < length; i++) {
            flows->through[path[i]]++;
            flows->busy[path[i]] += is_busy;
            is_marked |= marks && marks[path[i]];
        }
        marked += is_marked;
    }
    return marked;
}

/* ---- The union of the old and the new CDG ---- */

/* Pausing a route between computers costs this many entries that none uses. */
enum {
    COST_OF_A_ROUTE = 64
};

/* Ranks that are raised before a cycle is presumed. */
enum {
    FIRST_EFFORT = 4096
};

/* Old entries that are to change, and that lead to a switch. */
struct old_block {
    fabric_node_id node;
    struct route_block_diff changed;
};

/* An old entry's dependency that goes against the checker's ranks. */
struct misfit {
    struct route_entry entry;
    struct route_port_dep dep;
};

struct prover {
    const struct route_job *job;
    const struct fabric *fabric;
    struct fabric_lft *const *wanted;
    struct route_checker *checker;
    const struct route_port_cdg *final;
    struct route_port_cdg both;
    bool has_more; /* 'both' has dependencies that 'final' lacks */

    struct old_block *blocks;
    size_t block_count, block_room;
    struct route_entry entry; /* the one whose dependencies are being visited */
    struct misfit *misfits;
    size_t misfit_count, misfit_room;

    /* Only if there is a cycle. */
    struct route_entry *changes; /* those of the blocks, by LID */
    size_t change_count, change_room;
    struct cs_map costs;
    struct flows flows;         /* of the old routes to the current LID */
    bool *is_withdrawn;         /* for each switch, likewise */
    fabric_node_id to_withdraw; /* whose entry goes if the current dependency must */
    struct route_overlap *overlap;
    size_t withdrawal_room;
};

static fabric_port_id old_exit(const struct prover *prover, fabric_node_id id, fabric_lid lid)
{
    const struct route_checked_switch *node = &prover->checker->nodes[id];

    return route_port_of(node, fabric_lft_exit(node->held, lid));
}

static fabric_port_id new_exit(const struct prover *prover, fabric_node_id id, fabric_lid lid)
{
    return prover->wanted[id] ? route_port_of(&prover->checker->nodes[id],
                                              fabric_lft_exit(prover->wanted[id], lid))
                              : old_exit(prover, id, lid);
}

static fabric_node_id beyond(const struct prover *prover, fabric_port_id port)
{
    return route_live_next_of(prover->checker, port);
}

static int by_lid(const void *left, const void *right)
{
    const struct route_entry *a = left;
    const struct route_entry *b = right;

    return a->lid != b->lid ? (int)a->lid - (int)b->lid : (int)a->node - (int)b->node;
}

static void list_changes_at(struct prover *prover, fabric_node_id node)
{
    const struct fabric_lft *held = prover->checker->nodes[node].held;
    struct route_lft_diff diff =
        route_check_diff(prover->checker, node, held, prover->wanted[node]);

    for (size_t i = 0; i < diff.count; i++) {
        struct route_block_diff changed = diff.blocks[i];

        if (!prover->checker->nodes[node].is_confirmed && !held->confirmed[changed.block])
            continue;
        ROUTE_EACH_LID_IN(lid, changed.block, changed.entries) {
            fabric_port_id exit = old_exit(prover, node, lid);

            /* A port with no switch behind it may be used only if an unseen one is there. */
            if (!lid || exit == FABRIC_NONE ||
                !(prover->checker->hops[exit].is_live || prover->checker->hops[exit].may_be_used))
                changed.entries &= ~(UINT64_C(1) << lid % FABRIC_LFT_BLOCK);
        }
        if (changed.entries)
            *CS_APPEND(prover->blocks, prover->block_count, prover->block_room) =
                (struct old_block){node, changed};
    }
    free(diff.blocks);
}

/* Returns whether any table is to change at all. */
static bool list_changes(struct prover *prover)
{
    bool any = false;

    ROUTE_EACH_CHECKED_SWITCH(node, prover->checker) {
        const struct fabric_lft *held = prover->checker->nodes[node].held;

        if (!prover->wanted[node] || prover->wanted[node] == held)
            continue;
        any = true;
        if (held)
            list_changes_at(prover, node);
    }
    return any;
}

/* The neighbour's port by which the LID may come to 'in' while its switch has the old entry. Only a
 * switch that is not written lets a new entry lead to an old one. */
static fabric_port_id feeder_of(const struct prover *prover, fabric_node_id node, fabric_port_id in,
                                fabric_lid lid)
{
    fabric_node_id neighbour = beyond(prover, in);

    if (neighbour == FABRIC_NONE)
        return FABRIC_NONE;

    fabric_port_id far_end = route_far_end_of(prover->checker, in);
    return old_exit(prover, neighbour, lid) == far_end ||
                   (!prover->wanted[node] && new_exit(prover, neighbour, lid) == far_end)
               ? far_end
               : FABRIC_NONE;
}

/* The lanes, as bits, on which the LID may leave by the port. */
static unsigned lanes_at(const struct prover *prover, fabric_node_id node, fabric_port_id out,
                         fabric_lid lid)
{
    unsigned lanes = 1;

    if (prover->both.lanes == 1)
        return lanes;
    ROUTE_EACH_HOP_OF(in, &prover->checker->nodes[node]) {
        fabric_port_id feeder = feeder_of(prover, node, in, lid);

        if (feeder != FABRIC_NONE)
            lanes |= 1U << route_lane_after(prover->checker, feeder, out);
    }
    return lanes;
}

static void visit_dep(struct prover *prover, fabric_port_id port, unsigned lanes,
                      fabric_port_id next, route_dep_visitor *visit)
{
    fabric_port_id first = prover->checker->nodes[prover->checker->hops[port].next].first_port;

    for (; lanes && beyond(prover, next) != FABRIC_NONE; lanes &= lanes - 1)
        visit(prover, (struct route_port_dep){port, (uint8_t)__builtin_ctz(lanes),
                                              (uint8_t)(next - first)});
}

/* The switch's new exit, unless it gets that only after 'entry' has changed. */
static fabric_port_id early_exit(const struct prover *prover, fabric_node_id node,
                                 struct route_entry entry)
{
    for (fabric_node_id at = node; at != FABRIC_NONE && prover->wanted[at];
         at = beyond(prover, new_exit(prover, at, entry.lid))) {
        if (at == entry.node)
            return FABRIC_NONE;
    }
    return new_exit(prover, node, entry.lid);
}

/* A link decides the lane on the next one, and so the dependency from that too. */
static void visit_second_deps(struct prover *prover, struct route_entry entry, fabric_port_id first,
                              fabric_port_id second, bool is_old, route_dep_visitor *visit)
{
    fabric_node_id third = beyond(prover, second);

    if (prover->both.lanes == 1 || third == FABRIC_NONE)
        return;

    unsigned lane = 1U << route_lane_after(prover->checker, first, second);
    visit_dep(prover, second, lane, early_exit(prover, third, entry), visit);
    if (is_old)
        visit_dep(prover, second, lane, old_exit(prover, third, entry.lid), visit);
}

/* The dependency of the link by which the LID may come to 'in' on the old entry's exit. */
static void visit_feeder(struct prover *prover, struct route_entry entry, fabric_port_id in,
                         route_dep_visitor *visit)
{
    fabric_port_id feeder = feeder_of(prover, entry.node, in, entry.lid);

    if (feeder == FABRIC_NONE)
        return;

    fabric_node_id before = prover->checker->hops[in].next;
    bool is_idle = prover->flows.through && !prover->flows.busy[before] && prover->wanted[before] &&
                   old_exit(prover, before, entry.lid) == feeder;
    prover->entry = entry;
    prover->to_withdraw = is_idle ? before : entry.node;
    visit_dep(prover, feeder, lanes_at(prover, before, feeder, entry.lid),
              old_exit(prover, entry.node, entry.lid), visit);
}

/* Those of the old entry's exit on the next switch's, new or old. */
static void visit_onward(struct prover *prover, struct route_entry entry, route_dep_visitor *visit)
{
    fabric_port_id out = old_exit(prover, entry.node, entry.lid);
    fabric_node_id next = beyond(prover, out);
    fabric_port_id onward[] = {early_exit(prover, next, entry), old_exit(prover, next, entry.lid)};
    unsigned lanes = lanes_at(prover, entry.node, out, entry.lid);

    prover->entry = entry;
    prover->to_withdraw = entry.node;
    for (size_t i = 0; i < CS_COUNT(onward); i++) {
        visit_dep(prover, out, lanes, onward[i], visit);
        visit_second_deps(prover, entry, out, onward[i], i == 1, visit);
    }
}

/* Visits the dependencies that the old entry has a part in. */
static void visit_entry(struct prover *prover, struct route_entry entry, route_dep_visitor *visit)
{
    ROUTE_EACH_HOP_OF(in, &prover->checker->nodes[entry.node])
        visit_feeder(prover, entry, in, visit);
    visit_onward(prover, entry, visit);
}

/* Those whose tables have that block. Returns how many blocks they all have. */
static uint32_t list_feeders(const struct prover *prover, fabric_node_id node, uint32_t block,
                             struct route_feeders *feeders)
{
    const struct route_checker *checker = prover->checker;
    uint32_t reach = UINT32_MAX;

    feeders->count = 0;
    ROUTE_EACH_HOP_OF(in, &checker->nodes[node]) {
        fabric_node_id neighbour = beyond(prover, in);
        const struct fabric_lft *held =
            neighbour == FABRIC_NONE ? NULL : checker->nodes[neighbour].held;

        if (!held || block >= held->block_count)
            continue;
        route_feeders_add(feeders, in, held->exits, checker->hops[in].arrival);
        reach = CS_MIN(reach, held->block_count);
    }
    return reach;
}

/* The same for all blocks. Their switches are written, so only old entries can lead there. */
static void visit_blocks(struct prover *prover, route_dep_visitor *visit)
{
    struct route_feeders feeders;
    fabric_node_id node = FABRIC_NONE;
    uint32_t reach = 0;

    for (size_t i = 0; i < prover->block_count; i++) {
        struct old_block block = prover->blocks[i];

        if (block.node != node || block.changed.block >= reach)
            reach = list_feeders(prover, block.node, block.changed.block, &feeders);
        node = block.node;
        route_lft_find_feeders(&feeders, block.changed);
        for (size_t feeder = 0; feeder < feeders.count; feeder++) {
            ROUTE_EACH_LID_IN(lid, block.changed.block, feeders.entries[feeder])
                visit_feeder(prover, (struct route_entry){node, lid}, feeders.ports[feeder], visit);
        }
        ROUTE_EACH_LID_IN(lid, block.changed.block, block.changed.entries)
            visit_onward(prover, (struct route_entry){node, lid}, visit);
    }
}

static void add(void *context, struct route_port_dep dep)
{
    struct prover *prover = context;

    prover->has_more |= route_port_cdg_add(&prover->both, dep);
}

static void charge(void *context, struct route_port_dep dep)
{
    struct prover *prover = context;
    uint32_t cost = cs_map_get(&prover->costs, route_port_dep_key(dep));

    if (route_port_cdg_has(prover->final, dep))
        return;
    cost = (cost == CS_MAP_NONE ? 0 : cost) + 1 +
           COST_OF_A_ROUTE * prover->flows.busy[prover->to_withdraw];
    cs_map_put(&prover->costs, route_port_dep_key(dep), CS_MIN(cost, INT32_MAX));
}

static void withdraw_at(struct prover *prover, fabric_node_id node)
{
    struct route_overlap *overlap = prover->overlap;

    if (prover->is_withdrawn[node])
        return;
    prover->is_withdrawn[node] = true;
    *CS_APPEND(overlap->withdrawals, overlap->count, prover->withdrawal_room) =
        (struct route_entry){node, prover->entry.lid};
}

static void withdraw_if_broken(void *context, struct route_port_dep dep)
{
    struct prover *prover = context;

    if (!route_port_cdg_has(&prover->both, dep))
        withdraw_at(prover, prover->to_withdraw);
}

/* The index of the first change of the next LID. */
static size_t end_of_lid(const struct prover *prover, size_t first)
{
    size_t end = first;

    while (end < prover->change_count && prover->changes[end].lid == prover->changes[first].lid)
        end++;
    return end;
}

static void break_cycles(struct prover *prover)
{
    for (size_t first = 0, end; first < prover->change_count; first = end) {
        end = end_of_lid(prover, first);
        flows_follow(&prover->flows, NULL, prover->changes[first].lid, NULL);
        for (size_t i = first; i < end; i++)
            visit_entry(prover, prover->changes[i], charge);
    }
    route_port_cdg_break_cycles(&prover->both, &prover->costs);
    cs_map_clear(&prover->costs);
}

static void sort_changes(struct prover *prover)
{
    if (prover->changes)
        return;
    for (size_t i = 0; i < prover->block_count; i++) {
        struct old_block block = prover->blocks[i];

        ROUTE_EACH_LID_IN(lid, block.changed.block, block.changed.entries)
            *CS_APPEND(prover->changes, prover->change_count, prover->change_room) =
                (struct route_entry){block.node, lid};
    }
    if (prover->changes)
        qsort(prover->changes, prover->change_count, sizeof(*prover->changes), by_lid);
}

/* Lists all changed entries, or the fewest that break every cycle. */
static void withdraw(struct prover *prover, bool withdraws_all)
{
    struct route_overlap *overlap = prover->overlap;

    overlap->count = overlap->routes_paused = 0;
    sort_changes(prover);
    prover->flows = flows_create(prover->job, prover->checker);
    prover->is_withdrawn = cs_alloc(prover->fabric->node_count, sizeof(bool));
    if (!withdraws_all)
        break_cycles(prover);
    for (size_t first = 0, end; first < prover->change_count; first = end) {
        size_t earlier = overlap->count;

        end = end_of_lid(prover, first);
        prover->entry = prover->changes[first];
        flows_follow(&prover->flows, NULL, prover->entry.lid, NULL);
        for (size_t i = first; i < end; i++) {
            if (withdraws_all)
                withdraw_at(prover, prover->changes[i].node);
            else
                visit_entry(prover, prover->changes[i], withdraw_if_broken);
        }
        if (overlap->count > earlier)
            overlap->routes_paused +=
                flows_follow(&prover->flows, NULL, prover->entry.lid, prover->is_withdrawn);
        for (size_t i = earlier; i < overlap->count; i++)
            prover->is_withdrawn[overlap->withdrawals[i].node] = false;
    }
    flows_free(&prover->flows);
    prover->flows.through = NULL;
    free(prover->is_withdrawn);
}

static void add_old_deps(struct prover *prover, route_dep_visitor *visit)
{
    route_port_cdg_free(&prover->both);
    prover->both = route_port_cdg_copy(prover->final);
    visit_blocks(prover, visit);
}

static bool has_cycle(const struct prover *prover)
{
    return route_port_cdg_find_cycle(&prover->both) != FABRIC_NONE;
}

static bool has_silent_switch(const struct fabric *fabric)
{
    FABRIC_EACH_NODE(id, fabric) {
        if (fabric_is_switch(fabric_node(fabric, id)) && fabric_node(fabric, id)->silent)
            return true;
    }
    return false;
}

static void add_and_note_misfit(void *context, struct route_port_dep dep)
{
    struct prover *prover = context;

    if (route_port_cdg_has(prover->final, dep))
        return;
    route_port_cdg_add(&prover->both, dep);
    if (!route_ranks_fit(prover->checker, dep))
        *CS_APPEND(prover->misfits, prover->misfit_count, prover->misfit_room) =
            (struct misfit){prover->entry, dep};
}

/* Whether the old route from there is known to end anywhere but at its LID. */
static bool leads_nowhere(const struct prover *prover, struct route_entry entry)
{
    const struct route_egress *egress =
        &prover->checker->egresses[CS_MIN(entry.lid, prover->job->top)];
    fabric_node_id at = entry.node;

    for (unsigned hops = 0; entry.lid <= prover->job->top && hops < FABRIC_MAX_TRACE; hops++) {
        const struct fabric_lft *held = prover->checker->nodes[at].held;
        fabric_node_id next = beyond(prover, old_exit(prover, at, entry.lid));

        if (!held || (entry.lid <= held->top && !held->confirmed[entry.lid / FABRIC_LFT_BLOCK]))
            return false;
        if (next == FABRIC_NONE)
            return egress->node != at || egress->exit != fabric_lft_exit(held, entry.lid);
        at = next;
    }
    return false;
}

/* Withdraws the entries with misfits whose routes are broken anyway, so that none pauses. */
static void withdraw_broken_misfits(struct prover *prover)
{
    struct route_overlap *overlap = prover->overlap;
    size_t count = 0;

    for (size_t i = 0; i < prover->misfit_count; i++)
        route_port_cdg_remove(&prover->both, prover->misfits[i].dep);
    for (size_t i = 0; i < prover->misfit_count; i++) {
        if (leads_nowhere(prover, prover->misfits[i].entry))
            *CS_APPEND(overlap->withdrawals, overlap->count, prover->withdrawal_room) =
                prover->misfits[i].entry;
        else
            route_port_cdg_add(&prover->both, prover->misfits[i].dep);
    }
    if (overlap->count)
        qsort(overlap->withdrawals, overlap->count, sizeof(*overlap->withdrawals), by_lid);
    for (size_t i = 0; i < overlap->count; i++) {
        if (!count || by_lid(&overlap->withdrawals[count - 1], &overlap->withdrawals[i]) != 0)
            overlap->withdrawals[count++] = overlap->withdrawals[i];
    }
    overlap->count = count;
}

/* For most repairs the checker's ranks show the way, with no search of the whole graph. */
static bool prove_by_ranks(struct prover *prover)
{
    const struct route_port_cdg *groups = route_groups_deps(prover->checker);

    add_old_deps(prover, add_and_note_misfit);
    route_port_cdg_add_all(&prover->both, groups);
    if (route_ranks_admit(prover->checker, &prover->both, FIRST_EFFORT))
        return true;
    withdraw_broken_misfits(prover);
    route_port_cdg_add_all(&prover->both, groups);
    if (route_ranks_admit(prover->checker, &prover->both, SIZE_MAX))
        return true;
    prover->overlap->count = 0;
    return false;
}

static void break_loops(struct prover *prover)
{
    add_old_deps(prover, add);
    if (!(route_port_cdg_add_mfts(&prover->both) || prover->has_more) || !has_cycle(prover))
        return;
    add_old_deps(prover, add);
    if (has_cycle(prover))
        withdraw(prover, false);
    prover->overlap->groups_go_first = route_port_cdg_add_mfts(&prover->both) && has_cycle(prover);
    /* The trees that stay to fit a silent switch's are checked only beside the new routes. */
    if (prover->overlap->groups_go_first && prover->block_count &&
        has_silent_switch(prover->fabric))
        withdraw(prover, true);
}

static void prove(struct prover *prover)
{
    if (prover->checker->ranks && prove_by_ranks(prover))
        return;
    /* What MFTs have lost since may have closed the cycle. */
    route_groups_forget(prover->checker);

    struct route_port_cdg final = route_port_cdg_copy(prover->final);
    route_port_cdg_add_silent_mfts(&final);
    prover->final = &final;
    break_loops(prover);
    prover->final = NULL;
    route_port_cdg_free(&final);
}

bool route_loops_with_silent_mfts(const struct route_checker *checker)
{
    if (!checker->snapshot)
        return false;

    struct route_port_cdg both = route_port_cdg_copy(&checker->cdg);
    bool has_loop =
        route_port_cdg_add_silent_mfts(&both) && !route_ranks_admit(checker, &both, SIZE_MAX);

    route_port_cdg_free(&both);
    return has_loop;
}

static struct route_overlap find_directly(const struct route_job *job,
                                          struct route_checker *checker,
                                          struct fabric_lft *const *wanted)
{
    struct route_overlap overlap = {0};
    struct prover prover = {.job = job,
                            .fabric = job->fabric,
                            .wanted = wanted,
                            .checker = checker,
                            .final = &checker->cdg,
                            .overlap = &overlap};

    if (!list_changes(&prover))
        return overlap;
    if (job->fabric->has_unseen_switches) {
        /* What an unseen switch does with the packets of old and new routes cannot be told. */
        overlap.groups_go_first = true;
        if (prover.block_count)
            withdraw(&prover, true);
    } else {
        prove(&prover);
    }
    route_port_cdg_free(&prover.both);
    free(prover.blocks);
    free(prover.misfits);
    free(prover.changes);
    return overlap;
}

/* The wanted LFTs, except for changed entries that no host will use. Those are dropped, or stay
 * while hosts still use them. */
static struct fabric_lft **plan_midway(const struct route_job *job,
                                       const struct route_checker *checker,
                                       struct fabric_lft *const *wanted)
{
    struct fabric_lft **midway = cs_alloc(job->fabric->node_count, sizeof(struct fabric_lft *));
    struct flows now = flows_create(job, checker);
    struct flows then = flows_create(job, checker);

    ROUTE_EACH_CHECKED_SWITCH(node, checker)
        midway[node] = wanted[node] ? fabric_lft_draft(wanted[node]) : NULL;
    for (fabric_lid lid = 1; lid <= job->top; lid++) {
        bool is_followed = false;

        ROUTE_EACH_CHECKED_SWITCH(node, checker) {
            uint8_t held = fabric_lft_exit(checker->nodes[node].held, lid);

            if (!wanted[node] || lid > wanted[node]->top || held == wanted[node]->exits[lid])
                continue;
            if (!is_followed) {
                flows_follow(&now, NULL, lid, NULL);
                flows_follow(&then, wanted, lid, NULL);
                is_followed = true;
            }
            if (!then.through[node])
                midway[node]->exits[lid] = now.through[node] ? held : FABRIC_NO_EXIT;
        }
    }
    flows_free(&now);
    flows_free(&then);
    return midway;
}

/* Returns false if the midway tables themselves hold a cycle. */
static bool find_by_midway(const struct route_job *job, struct fabric_lft **midway,
                           struct route_overlap *overlap)
{
    const struct fabric *fabric = job->fabric;
    struct fabric_lft **all = cs_alloc(fabric->node_count, sizeof(struct fabric_lft *));
    struct route_job without_trees = *job;
    struct route_checker checker = {0};

    without_trees.trees = (struct route_trees){0};
    FABRIC_EACH_NODE(node, fabric)
        all[node] = midway[node] ? midway[node] : fabric_node(fabric, node)->lft;
    route_check_all(&checker, &without_trees, all);

    bool is_sound = checker.ranks && !route_is_cancelled(job);
    *overlap = is_sound ? find_directly(job, &checker, midway) : (struct route_overlap){0};
    overlap->midway = midway;
    overlap->node_count = fabric->node_count;
    route_check_clear(&checker);
    free(all);
    return is_sound;
}

struct route_overlap route_overlap_find(const struct route_job *job, struct route_checker *checker,
                                        struct fabric_lft *const *wanted, bool may_stop_midway)
{
    struct route_overlap direct = find_directly(job, checker, wanted);
    struct route_overlap by_midway;

    if (!direct.routes_paused || !may_stop_midway || job->fabric->has_unseen_switches)
        return direct;

    bool is_better = find_by_midway(job, plan_midway(job, checker, wanted), &by_midway) &&
                     !by_midway.groups_go_first && by_midway.routes_paused < direct.routes_paused;
    route_overlap_free(is_better ? &direct : &by_midway);
    return is_better ? by_midway : direct;
}

void route_overlap_free(struct route_overlap *overlap)
{
    for (uint32_t node = 0; node < overlap->node_count; node++)
        fabric_lft_release(overlap->midway[node]);
    free(overlap->midway);
    free(overlap->withdrawals);
    *overlap = (struct route_overlap){0};
}
