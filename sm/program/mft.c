/* Writes the MFTs so that no packet can circle at any moment: first every entry that
 * leads off a group's tree is removed, everywhere, and only then is any link added. */
#include "sm/program/program.h"

#include "cs/alloc.h"

#include <stdlib.h>

/* One position of one block of one switch. */
struct place {
    fabric_node_id node;
    uint32_t block;
    unsigned position;
};

static const struct fabric_mft_block empty;

static struct fabric_block_id block_at(const struct sm_sweep *sweep, struct place place)
{
    return (struct fabric_block_id){FABRIC_MFT, fabric_node(sweep->fabric, place.node)->first_port,
                                    place.block * IB_MFT_POSITIONS + place.position};
}

static const struct fabric_mft_block *bound_at(const struct sm_sweep *sweep, struct place place)
{
    return fabric_mft_bound(fabric_node(sweep->fabric, place.node),
                            fabric_block_index(sweep->fabric, block_at(sweep, place)));
}

static uint32_t blocks_held(const struct fabric_node *node)
{
    return (CS_MIN(node->switch_info.mft_capacity, FABRIC_MLIDS) + FABRIC_MFT_BLOCK - 1) /
           FABRIC_MFT_BLOCK;
}

static bool carries_traffic(const struct fabric *fabric, const struct fabric_node *node)
{
    FABRIC_EACH_PORT_OF(port, node) {
        if (fabric_port(fabric, port)->info.state >= FABRIC_ARMED)
            return true;
    }
    return false;
}

struct scan {
    struct fabric_changes unknown; /* the switches whose MFTs are read */
    uint32_t block;
};

/* Returns whether any switch has an entry in the block. */
static bool scan_block(struct sm_sweep *sweep, const struct scan *scan, bool *asked)
{
    bool is_used = false;

    FABRIC_EACH_CHANGED_NODE(id, &scan->unknown) {
        const struct fabric_node *node = fabric_node(sweep->fabric, id);

        if (scan->block >= blocks_held(node))
            continue;
        for (struct place place = {id, scan->block, 0}; place.position < fabric_mft_positions(node);
             place.position++) {
            *asked |= sm_block_read(sweep, block_at(sweep, place));
            is_used |=
                !fabric_mft_block_is_empty(fabric_block(sweep->fabric, block_at(sweep, place)));
        }
    }
    return is_used;
}

static bool has_groups_to_inherit(const struct sm_sweep *sweep)
{
    return sweep->parts.groups->term != sweep->term;
}

static enum sm_step find_unknown(struct sm_sweep *sweep)
{
    FABRIC_EACH_CHANGED_NODE(id, sweep->changes) {
        const struct fabric_node *node = fabric_node(sweep->fabric, id);

        if ((has_groups_to_inherit(sweep) || !node->tables[FABRIC_MFT]) &&
            carries_traffic(sweep->fabric, node))
            fabric_changes_add(&((struct scan *)sweep->state)->unknown, id);
    }
    return SM_DONE;
}

/* Whole MFTs are too long to read. MLIDs are given out from the bottom, so an earlier SM's end
 * with the first block that is empty everywhere. Any other block is read before it is used. */
static enum sm_step read_mfts(struct sm_sweep *sweep)
{
    struct scan *scan = sweep->state;
    bool asked = false;

    while (scan_block(sweep, scan, &asked) && !asked)
        scan->block++;
    return asked ? SM_AGAIN : SM_DONE;
}

static void free_scan(void *state)
{
    fabric_changes_free(&((struct scan *)state)->unknown);
}

const struct sm_stage sm_read_mfts = {"read-mft", sm_may_write, .steps = {find_unknown, read_mfts},
                                      sizeof(struct scan), free_scan};

/* From here on MFTs may be written, so it waits until the term has routes that passed. */
static enum sm_step inherit_groups(struct sm_sweep *sweep)
{
    sm_groups_inherit(sweep->parts.groups, sweep->fabric, sweep->now);
    sweep->parts.groups->term = sweep->term;
    return SM_DONE;
}

const struct sm_stage sm_inherit_groups = {"inherit-groups", has_groups_to_inherit,
                                           .steps = {inherit_groups}};

enum phase {
    READ,
    PRUNE,
    COMPLETE,
};

struct walk {
    struct sm_sweep *sweep;
    struct route_multicast *trees;
    enum phase phase;
    bool any_unreachable;
    bool is_live; /* the switch in hand carries traffic */
};

static fabric_port_id port_at(const struct sm_sweep *sweep, struct place place, unsigned bit)
{
    return fabric_port_at(sweep->fabric, place.node, place.position * FABRIC_MFT_POSITION + bit);
}

/* Whether what leaves by the port may come to a switch. */
static bool may_pass_on(const struct fabric *fabric, fabric_port_id port)
{
    return port != FABRIC_NONE && fabric_port(fabric, port)->number &&
           fabric_port(fabric, port)->info.state != FABRIC_DOWN &&
           fabric_host_on(fabric, port) == FABRIC_NONE;
}

static uint16_t onward_ports(const struct sm_sweep *sweep, struct place place)
{
    uint16_t mask = 0;

    for (unsigned bit = 0; bit < FABRIC_MFT_POSITION; bit++)
        mask |= (uint16_t)(may_pass_on(sweep->fabric, port_at(sweep, place, bit)) << bit);
    return mask;
}

static bool leaves_tree(const struct walk *walk, struct place place, unsigned entry, uint16_t mask)
{
    for (; mask; mask &= mask - 1) {
        fabric_port_id port = port_at(walk->sweep, place, (unsigned)__builtin_ctz(mask));

        if (may_pass_on(walk->sweep->fabric, port) &&
            !route_multicast_on_tree(walk->trees, place.block * FABRIC_MFT_BLOCK + entry, port))
            return true;
    }
    return false;
}

/* Whether the switch cannot be written, and may send the group's packets off their tree. */
static bool is_barred(const struct walk *walk, fabric_node_id id, uint32_t block, unsigned entry)
{
    const struct sm_sweep *sweep = walk->sweep;
    const struct fabric_node *node = fabric_node(sweep->fabric, id);
    struct place place = {id, block, 0};

    if (sm_block_is_reachable(sweep, block_at(sweep, place)))
        return false;
    for (; place.position < fabric_mft_positions(node); place.position++) {
        const struct fabric_mft_block *held = bound_at(sweep, place);

        if (!held || leaves_tree(walk, place, entry, held->masks[entry]))
            return true;
    }
    return false;
}

/* The ports of 'mask' that lead to a barred switch. */
static uint16_t barred_ports(const struct walk *walk, struct place place, unsigned entry,
                             uint16_t mask)
{
    const struct sm_sweep *sweep = walk->sweep;
    uint16_t barred = 0;

    for (; mask; mask &= mask - 1) {
        unsigned bit = (unsigned)__builtin_ctz(mask);
        fabric_port_id port = port_at(sweep, place, bit);

        if (port != FABRIC_NONE && fabric_is_trunk(sweep->fabric, port) &&
            !fabric_port(sweep->fabric, port)->unseen &&
            is_barred(walk, fabric_neighbour(sweep->fabric, port), place.block, entry))
            barred |= 1U << bit;
    }
    return barred;
}

/* A switch that does not answer the Set goes on forwarding, by the old block or by the new. */
static bool write_block(struct sm_sweep *sweep, struct place place,
                        const struct fabric_mft_block *wanted)
{
    struct fabric_block_id block = block_at(sweep, place);
    const struct fabric_mft_block *held = bound_at(sweep, place);
    struct fabric_mft_block bound = *wanted;

    for (unsigned entry = 0; held && entry < FABRIC_MFT_BLOCK; entry++)
        bound.masks[entry] |= held->masks[entry];
    if (!sm_block_write(sweep, block, wanted))
        return false;
    if (held)
        fabric_table_put(&fabric_edit_node(sweep->fabric, place.node)->tables[FABRIC_MFT_BOUNDS],
                         fabric_block_index(sweep->fabric, block), &bound, sizeof(bound));
    return true;
}

static bool prune(const struct walk *walk, struct place place, const struct fabric_mft_block *held,
                  const struct fabric_mft_block *wanted)
{
    struct sm_sweep *sweep = walk->sweep;
    uint16_t onward = onward_ports(sweep, place);
    struct fabric_mft_block pruned;
    bool is_needed = false;

    for (unsigned entry = 0; entry < FABRIC_MFT_BLOCK; entry++) {
        uint16_t unwanted = held->masks[entry] & ~wanted->masks[entry];

        pruned.masks[entry] = wanted->masks[entry] & (held->masks[entry] | ~onward);
        is_needed |= leaves_tree(walk, place, entry, unwanted) ||
                     (walk->any_unreachable && barred_ports(walk, place, entry, unwanted));
    }
    return is_needed && write_block(sweep, place, &pruned);
}

/* Returns whether it sent anything. 'planned' is NULL where no group's packets come. */
static bool visit_place(const struct walk *walk, struct place place,
                        const struct fabric_mft_block *planned)
{
    struct fabric_block_id block = block_at(walk->sweep, place);
    const struct fabric_mft_block *held = fabric_block(walk->sweep->fabric, block);
    struct fabric_mft_block wanted = planned ? *planned : empty;

    if (!planned && fabric_mft_block_is_empty(bound_at(walk->sweep, place)))
        return false;
    if (walk->phase == READ)
        return walk->is_live && sm_block_read(walk->sweep, block);
    for (unsigned entry = 0; walk->any_unreachable && entry < FABRIC_MFT_BLOCK; entry++)
        wanted.masks[entry] &= ~barred_ports(walk, place, entry, wanted.masks[entry]);
    if (fabric_block_holds(walk->sweep->fabric, block, &wanted))
        return false;
    if (walk->phase == PRUNE)
        return walk->is_live && held && prune(walk, place, held, &wanted);
    return write_block(walk->sweep, place, &wanted);
}

static bool visit_switch(struct walk *walk, fabric_node_id id)
{
    const struct fabric_node *node = fabric_node(walk->sweep->fabric, id);
    const struct fabric_table *planned = route_multicast_table(walk->trees, id);
    unsigned positions = fabric_mft_positions(node);
    uint32_t length =
        CS_MAX(fabric_table_length(planned), fabric_table_length(node->tables[FABRIC_MFT]));
    bool sent = false;

    walk->is_live = carries_traffic(walk->sweep->fabric, node);
    for (uint32_t index = 0; index < CS_MIN(length, blocks_held(node) * positions); index++)
        sent |= visit_place(walk, (struct place){id, index / positions, index % positions},
                            fabric_table_get(planned, index));
    return sent;
}

static bool is_frozen(const struct sm_sweep *sweep, fabric_node_id id)
{
    return fabric_is_switch(fabric_node(sweep->fabric, id)) &&
           !sm_block_is_reachable(sweep, block_at(sweep, (struct place){.node = id}));
}

/* Does the first phase, up to 'last', that has work left. False if none has. */
static bool advance(struct sm_sweep *sweep, const struct sm_mft_plan *plan, enum phase last)
{
    struct walk walk = {.sweep = sweep,
                        .trees = plan->trees,
                        .any_unreachable = fabric_changes_next(&plan->frozen, 0) != FABRIC_NONE};
    bool sent = false;

    for (; walk.phase <= last && !sent; walk.phase++) {
        FABRIC_EACH_CHANGED_NODE(id, &plan->due)
            sent |= visit_switch(&walk, id);
    }
    return sent;
}

/* The top travels as the call's 'block'. The flag is written as 0, which leaves it alone. */
static void fill_top(struct sm_sweep *sweep, struct sm_call call, uint8_t *data)
{
    const struct fabric_node *node = fabric_node_of(sweep->fabric, call.port);
    struct fabric_switch_info wanted = node->switch_info;

    wanted.mft_top = call.block;
    wanted.port_state_changed = false;
    sm_fill_switch(sweep, node, &wanted, data);
}

static bool has_mft_top_beyond(const struct sm_sweep *sweep, const struct fabric_node *node,
                               fabric_lid top)
{
    /* Only InfiniBand takes 0 for no limit. */
    return node->switch_info.mft_top ? node->switch_info.mft_top >= top
                                     : sweep->env->family == &ib_infiniband;
}

/* Some switches announce the field and refuse it. That matters only if their own is too low. */
static void on_top_failure(struct sm_sweep *sweep, struct sm_call call, uint16_t status)
{
    struct fabric_node *node = fabric_edit_node_of(sweep->fabric, call.port);

    node->refuses_mft_top = status != SM_NO_REPLY && has_mft_top_beyond(sweep, node, call.block);
    if (!node->refuses_mft_top)
        sm_report(sweep, call, status);
}

static const struct sm_op set_top = {
    SM_SET(SWITCH_INFO),
    .fill = fill_top,
    .answered = sm_take_switch,
    .failed = on_top_failure,
};

/* At the end of a block, so that most new groups do not change it. Returns whether it sent it. */
static bool write_top(struct sm_sweep *sweep, struct route_multicast *trees, fabric_node_id id)
{
    const struct fabric_node *node = fabric_node(sweep->fabric, id);
    const struct fabric_table *planned = route_multicast_table(trees, id);
    uint32_t index = fabric_table_length(planned) - 1;

    while (!fabric_table_get(planned, index))
        index--;

    uint32_t groups = (index / fabric_mft_positions(node) + 1) * FABRIC_MFT_BLOCK;
    fabric_lid top = FABRIC_FIRST_MLID +
                     CS_MIN(groups, CS_MIN(node->switch_info.mft_capacity, FABRIC_MLIDS)) - 1;
    if (top == node->switch_info.mft_top ||
        (node->refuses_mft_top && has_mft_top_beyond(sweep, node, top)))
        return false;
    sm_ask(sweep, &set_top, node->first_port, top);
    return true;
}

static struct route_job job_of(const struct sm_sweep *sweep)
{
    const struct sm_routing *routing = &sweep->plan->routing;

    return (struct route_job){
        .fabric = sweep->fabric, .lanes = routing->lanes, .trees = routing->trees};
}

static void make_plan(struct sm_sweep *sweep, struct sm_mft_plan *plan,
                      struct fabric_lft *const *lfts, bool keeps_trees)
{
    struct route_job job = job_of(sweep);
    bool *frozen = keeps_trees ? cs_alloc(sweep->fabric->node_count, sizeof(bool)) : NULL;

    for (fabric_node_id id = 0; frozen && id < sweep->fabric->node_count; id++)
        frozen[id] = is_frozen(sweep, id);
    sm_mft_plan_free(plan);
    plan->keeps_trees = keeps_trees;
    plan->trees = route_multicast_create(&job, lfts, frozen, &plan->due);
    FABRIC_EACH_CHANGED_NODE(id, &plan->due)
        sm_groups_plan(sweep->parts.groups, sweep->fabric, id, plan->trees);
    route_multicast_complete(plan->trees);
    cs_count(cs_counters_get(sweep->env->counters, "multicast.full_plans"));
    free(frozen);
}

/* What a switch may send depends on its frozen neighbours, and on those that were. */
static void find_frozen(const struct sm_sweep *sweep, struct sm_mft_plan *plan)
{
    FABRIC_EACH_CHANGED_NODE(id, &plan->due) {
        if (is_frozen(sweep, id))
            fabric_changes_add(&plan->frozen, id);
    }
    FABRIC_EACH_CHANGED_NODE(id, &plan->frozen) {
        fabric_changes_add(&plan->due, id);
        FABRIC_EACH_PORT_OF(port, fabric_node(sweep->fabric, id)) {
            if (fabric_is_trunk(sweep->fabric, port))
                fabric_changes_add(&plan->due, fabric_neighbour(sweep->fabric, port));
        }
        if (!is_frozen(sweep, id))
            fabric_changes_remove(&plan->frozen, id);
    }
}

/* Whether the switch is known to send some group's packets off the planned tree. */
static bool strays(const struct walk *walk, fabric_node_id id)
{
    const struct sm_sweep *sweep = walk->sweep;
    const struct fabric_node *node = fabric_node(sweep->fabric, id);
    unsigned positions = fabric_mft_positions(node);

    for (uint32_t index = 0; index < fabric_table_length(node->tables[FABRIC_MFT]); index++) {
        struct place place = {id, index / positions, index % positions};
        const struct fabric_mft_block *held = bound_at(sweep, place);

        for (unsigned entry = 0; held && entry < FABRIC_MFT_BLOCK; entry++) {
            if (leaves_tree(walk, place, entry, held->masks[entry]))
                return true;
        }
    }
    return false;
}

/* The plan changes when a switch turns out to be stuck with another tree. */
static bool plan_and_advance(struct sm_sweep *sweep, struct sm_mft_plan *plan,
                             struct fabric_lft *const *lfts, enum phase last)
{
    if (!plan->trees)
        make_plan(sweep, plan, lfts, sweep->fabric->has_unseen_switches);
    find_frozen(sweep, plan);
    FABRIC_EACH_CHANGED_NODE(id, &plan->frozen) {
        if (!fabric_is_opaque(fabric_node(sweep->fabric, id)) &&
            strays(&(struct walk){.sweep = sweep, .trees = plan->trees}, id)) {
            make_plan(sweep, plan, lfts, true);
            find_frozen(sweep, plan);
            break;
        }
    }
    return advance(sweep, plan, last);
}

bool sm_prune_mfts(struct sm_sweep *sweep, struct sm_mft_plan *plan, struct fabric_lft *const *lfts)
{
    if (!plan->trees)
        sm_groups_update(sweep->parts.groups, sweep->env->exchange, sweep->now);
    return plan_and_advance(sweep, plan, lfts, PRUNE);
}

/* ---- Following the model and the SA ---- */

static bool is_same_switch(const struct fabric_node *was, const struct fabric_node *is)
{
    return was && fabric_is_switch(was) && fabric_is_switch(is) &&
           was->first_port == is->first_port && was->info.port_count == is->info.port_count;
}

/* A repair changes the LFTs of many switches, and nothing else there. For a host, only its silence
 * counts. */
static bool has_same_mft(const struct fabric_node *was, const struct fabric_node *is)
{
    return was->tables[FABRIC_MFT] == is->tables[FABRIC_MFT] &&
           was->tables[FABRIC_MFT_BOUNDS] == is->tables[FABRIC_MFT_BOUNDS] &&
           was->silent == is->silent && was->failed_tables == is->failed_tables &&
           was->switch_info.mft_top == is->switch_info.mft_top &&
           was->switch_info.mft_capacity == is->switch_info.mft_capacity &&
           was->refuses_mft_top == is->refuses_mft_top;
}

struct news {
    struct fabric_changes nodes;    /* whose members or MFT may differ */
    struct fabric_changes switches; /* whose place in the trees may */
};

/* False if a switch has come or gone. */
static bool compare_nodes(const struct fabric *before, const struct fabric *fabric,
                          struct news *news)
{
    FABRIC_EACH_DIFFERING_NODE(id, before, fabric) {
        const struct fabric_node *was = id < before->node_count ? fabric_node(before, id) : NULL;
        const struct fabric_node *is = fabric_node(fabric, id);

        if (is_same_switch(was, is))
            fabric_changes_add(&news->switches, id);
        else if (fabric_is_switch(is) || (was && fabric_is_switch(was)))
            return false;
        if (!was || !has_same_mft(was, is))
            fabric_changes_add(&news->nodes, id);
    }
    return true;
}

/* Those of the nodes that are switches, and the switches of the others. */
static struct fabric_changes switches_at(const struct fabric *fabric,
                                         const struct fabric_changes *nodes)
{
    struct fabric_changes switches = {0};

    FABRIC_EACH_CHANGED_NODE(id, nodes) {
        if (fabric_is_switch(fabric_node(fabric, id))) {
            fabric_changes_add(&switches, id);
            continue;
        }
        FABRIC_EACH_PORT_OF(port, fabric_node(fabric, id)) {
            if (fabric_switch_port_of(fabric, port) != FABRIC_NONE)
                fabric_changes_add(&switches, fabric_neighbour(fabric, port));
        }
    }
    return switches;
}

/* False if the plan has to be made anew. */
static bool follow(struct sm_sweep *sweep, struct sm_groups *groups)
{
    const struct fabric *before = groups->seen_by_mfts.fabric;
    struct route_job job = job_of(sweep);
    struct news news = {0};
    bool follows =
        fabric_follows(before, sweep->fabric) && compare_nodes(before, sweep->fabric, &news);

    if (follows)
        sm_groups_compare(groups, &groups->seen_by_mfts, sweep->fabric, &news.nodes);

    struct fabric_changes stirred = switches_at(sweep->fabric, &news.nodes);
    FABRIC_EACH_CHANGED_NODE(id, &stirred)
        fabric_changes_add(&news.switches, id);
    follows = follows && route_multicast_follow(groups->mfts.trees, &job, &news.switches);
    FABRIC_EACH_CHANGED_NODE(id, &stirred) {
        if (follows)
            sm_groups_plan(groups, sweep->fabric, id, groups->mfts.trees);
        fabric_changes_add(&groups->mfts.due, id);
    }
    fabric_changes_free(&stirred);
    fabric_changes_free(&news.nodes);
    fabric_changes_free(&news.switches);
    return follows;
}

/* The trees were not checked beside the LFTs that a failed write has left. */
static bool lfts_are_proved(const struct sm_sweep *sweep)
{
    return !sweep->plan->routing.is_midway;
}

static void drop_bounds(struct fabric_node *node)
{
    fabric_table_release(node->tables[FABRIC_MFT_BOUNDS]);
    node->tables[FABRIC_MFT_BOUNDS] = NULL;
}

/* A plan that keeps trees is made from what the switches hold, so it serves one run of the stage.
 */
static enum sm_step take_members(struct sm_sweep *sweep)
{
    struct sm_groups *groups = sweep->parts.groups;

    sm_groups_update(groups, sweep->env->exchange, sweep->now);
    if (groups->mfts.keeps_trees || sweep->fabric->has_unseen_switches || sweep->cause.thorough)
        sm_mft_plan_free(&groups->mfts);
    groups->is_unfinished = true;
    return SM_DONE;
}

static void catch_up(struct sm_sweep *sweep, struct sm_groups *groups)
{
    if (groups->mfts.trees && !groups->mfts.keeps_trees && !follow(sweep, groups))
        sm_mft_plan_free(&groups->mfts);
    sm_groups_see(groups, &groups->seen_by_mfts, sweep->fabric);
}

void sm_mfts_catch_up(struct sm_sweep *sweep)
{
    struct sm_groups *groups = sweep->parts.groups;

    if (!groups->seen_by_mfts.fabric || !lfts_are_proved(sweep))
        return;
    /* Members that a later stage has taken in are yet to be written. */
    groups->is_unfinished |= groups->seen_by_mfts.updates != groups->latest;
    catch_up(sweep, groups);
}

static enum sm_step write_mfts(struct sm_sweep *sweep)
{
    struct sm_groups *groups = sweep->parts.groups;
    struct sm_mft_plan *plan = &groups->mfts;

    catch_up(sweep, groups);
    if (plan_and_advance(sweep, plan, NULL, COMPLETE))
        return SM_AGAIN;
    FABRIC_EACH_CHANGED_NODE(id, &plan->due) {
        const struct fabric_node *node = fabric_node(sweep->fabric, id);

        if (is_frozen(sweep, id))
            continue;
        if (!fabric_port(sweep->fabric, node->first_port)->info.has_mft_top ||
            !write_top(sweep, plan->trees, id))
            fabric_changes_remove(&plan->due, id);
        if (node->tables[FABRIC_MFT_BOUNDS])
            drop_bounds(fabric_edit_node(sweep->fabric, id));
    }
    return SM_DONE;
}

static enum sm_step finish(struct sm_sweep *sweep)
{
    struct sm_groups *groups = sweep->parts.groups;

    if (groups->mfts.keeps_trees)
        sm_mft_plan_free(&groups->mfts);
    /* The rest of a full sweep changes most ports. Catching up with that is not to be left to the
     * next repair. */
    groups->is_unfinished = sweep->progress != SM_BEGUN && !sweep->incremental;
    return SM_DONE;
}

const struct sm_stage sm_write_mfts = {"mft", lfts_are_proved,
                                       .steps = {take_members, write_mfts, finish}};
