#include "route/transition.h"

#include "cs/alloc.h"
#include "route/verify/state.h"

#include <stdlib.h>
#include <string.h>

/* A block in which a switch differs from the plan. The entries are bits. */
struct pending {
    fabric_node_id node;
    uint32_t block;
    uint64_t differs;
    uint64_t moves, drops; /* in the next wave */
};

struct progress {
    uint16_t blocks_left;
    uint16_t
        is_broken;   /* 1 + the last LID for which its entry is to change, and does not deliver */
    uint16_t is_fed; /* likewise, for which such an entry leads here */
    bool owns_table;
};

struct route_waves {
    struct fabric *model;
    const struct route_checker *checker;
    struct fabric_lft *const *wanted;
    struct progress *progress; /* for each node */
    struct pending *pending;
    size_t count, room;
    bool is_sorted; /* by block */
    bool any_stuck;
};

struct route_waves *route_waves_create(struct fabric *model, const struct route_checker *checker,
                                       struct fabric_lft *const *wanted)
{
    struct route_waves *waves = cs_alloc(1, sizeof(*waves));

    *waves = (struct route_waves){.model = model, .checker = checker, .wanted = wanted};
    return waves;
}

void route_waves_destroy(struct route_waves *waves)
{
    if (!waves)
        return;
    free(waves->progress);
    free(waves->pending);
    free(waves);
}

/* ---- A switch's table ---- */

static struct progress *progress_of(struct route_waves *waves, fabric_node_id id)
{
    if (!waves->progress)
        waves->progress = cs_alloc(waves->model->node_count, sizeof(*waves->progress));
    return &waves->progress[id];
}

static bool owns_table(const struct route_waves *waves, fabric_node_id id)
{
    return waves->progress && waves->progress[id].owns_table;
}

static const struct fabric_lft *held_by(const struct route_waves *waves, fabric_node_id id)
{
    return owns_table(waves, id) ? fabric_node(waves->model, id)->lft
                                 : waves->checker->nodes[id].held;
}

/* Takes over the reference. */
static void give_table(struct route_waves *waves, fabric_node_id id, struct fabric_lft *table)
{
    struct fabric_node *node = fabric_edit_node(waves->model, id);

    fabric_lft_release(node->lft);
    node->lft = table;
    table->was_written = true;
    progress_of(waves, id)->owns_table = true;
}

struct fabric_lft *route_waves_edit(struct route_waves *waves, fabric_node_id id)
{
    if (!progress_of(waves, id)->owns_table)
        give_table(waves, id, fabric_lft_copy(held_by(waves, id)));
    return fabric_node(waves->model, id)->lft;
}

/* For a switch that has no other change left than those being made. It saves a copy, and the router
 * and the checker then know the table again by its address. */
static void take_wanted_table(struct route_waves *waves, fabric_node_id id)
{
    struct fabric_lft *wanted = waves->wanted[id];
    const struct fabric_lft *held = held_by(waves, id);

    if (held == wanted || !fabric_lft_is_draft(wanted))
        return;
    memcpy(wanted->confirmed, held->confirmed, wanted->top / FABRIC_LFT_BLOCK + 1);
    give_table(waves, id, fabric_lft_share(wanted));
}

static void change_block(struct route_waves *waves, const struct pending *pending)
{
    const struct fabric_lft *wanted = waves->wanted[pending->node];

    if (!waves->progress[pending->node].blocks_left)
        take_wanted_table(waves, pending->node);

    struct fabric_lft *table = route_waves_edit(waves, pending->node);
    table->confirmed[pending->block] = false;
    if (table == wanted)
        return;
    ROUTE_EACH_LID_IN(lid, pending->block, pending->moves)
        table->exits[lid] = wanted->exits[lid];
    ROUTE_EACH_LID_IN(lid, pending->block, pending->drops)
        table->exits[lid] = FABRIC_NO_EXIT;
}

/* Makes the changes that are noted from 'first' on, and keeps the blocks that still differ. */
static void make_changes(struct route_waves *waves, size_t first)
{
    size_t count = first;

    for (size_t i = first; i < waves->count; i++) {
        struct pending *pending = &waves->pending[i];

        pending->differs &= ~pending->moves;
        waves->progress[pending->node].blocks_left -= !pending->differs;
    }
    for (size_t i = first; i < waves->count; i++) {
        struct pending pending = waves->pending[i];

        if (pending.moves || pending.drops)
            change_block(waves, &pending);
        if (pending.differs)
            waves->pending[count++] =
                (struct pending){pending.node, pending.block, pending.differs, 0, 0};
    }
    waves->count = count;
}

/* ---- The start ---- */

bool route_waves_is_settled(const struct route_waves *waves, fabric_node_id id)
{
    const struct route_checked_switch *node = &waves->checker->nodes[id];

    return node->held == waves->wanted[id] && node->is_confirmed;
}

/* Whether the two differ in nothing but entries up to the top, which are all known. */
static bool is_comparable(const struct fabric_lft *held, const struct fabric_lft *wanted)
{
    size_t end = wanted->top + (size_t)1;

    return held->top == wanted->top && fabric_lft_is_confirmed(held) &&
           memcmp(held->exits + end, wanted->exits + end,
                  FABRIC_LFT_BLOCK - 1 - wanted->top % FABRIC_LFT_BLOCK) == 0;
}

/* The wanted table, with the entries of the blocks that are known in place of those that it does
 * not drop. Only blocks that need no write are confirmed. */
static struct fabric_lft *merge(const struct fabric_lft *held, const struct fabric_lft *wanted)
{
    struct fabric_lft *table = fabric_lft_draft(wanted);

    for (uint32_t block = 0; block < CS_MIN(table->block_count, held->block_count); block++) {
        if (!held->confirmed[block])
            continue;
        table->confirmed[block] = fabric_lft_same_block(held, table, block);
        if (table->confirmed[block])
            continue;
        for (fabric_lid lid = block * FABRIC_LFT_BLOCK; lid < (block + 1) * FABRIC_LFT_BLOCK;
             lid++) {
            if (fabric_lft_exit(table, lid) != FABRIC_NO_EXIT)
                table->exits[lid] = fabric_lft_exit(held, lid);
        }
        table->confirmed[block] = fabric_lft_same_block(held, table, block);
    }
    return table;
}

void route_waves_start(struct route_waves *waves, fabric_node_id id)
{
    struct fabric_lft *wanted = waves->wanted[id];
    size_t first = waves->count;

    if (!held_by(waves, id)) {
        give_table(waves, id,
                   fabric_lft_is_draft(wanted) ? fabric_lft_share(wanted)
                                               : fabric_lft_draft(wanted));
        return;
    }
    if (!is_comparable(held_by(waves, id), wanted))
        give_table(waves, id, merge(held_by(waves, id), wanted));

    struct route_lft_diff diff = route_check_diff(waves->checker, id, held_by(waves, id), wanted);
    for (size_t i = 0; i < diff.count; i++) {
        struct pending pending = {id, diff.blocks[i].block, diff.blocks[i].entries, 0, 0};

        ROUTE_EACH_LID_IN(lid, pending.block, pending.differs)
            pending.moves |= (uint64_t)(wanted->exits[lid] == FABRIC_NO_EXIT)
                             << lid % FABRIC_LFT_BLOCK;
        *CS_APPEND(waves->pending, waves->count, waves->room) = pending;
    }
    free(diff.blocks);
    progress_of(waves, id)->blocks_left = (uint16_t)diff.count;
    waves->is_sorted = false;
    if (!diff.count)
        take_wanted_table(waves, id);
    make_changes(waves, first);
}

/* ---- A wave ---- */

static fabric_port_id exit_of(const struct route_waves *waves, fabric_node_id node,
                              const struct fabric_lft *table, fabric_lid lid)
{
    const struct route_checked_switch *checked = &waves->checker->nodes[node];
    /* A look at the table's top would be one more miss of the cache. */
    bool is_within = table == checked->table && lid <= waves->checker->job.top;

    return route_port_of(checked, is_within ? checked->exits[lid] : fabric_lft_exit(table, lid));
}

/* The other switch to which a table sends a LID, or FABRIC_NONE. */
static fabric_node_id next_switch(const struct route_waves *waves, fabric_node_id node,
                                  const struct fabric_lft *table, fabric_lid lid)
{
    fabric_node_id next = route_live_next_of(waves->checker, exit_of(waves, node, table, lid));

    return next == node ? FABRIC_NONE : next;
}

/* An entry that drops its LID has no route to break, so it waits only for old entries to go. */
static bool route_is_ready(const struct route_waves *waves, fabric_node_id node, fabric_lid lid)
{
    bool drops = held_by(waves, node)->exits[lid] == FABRIC_NO_EXIT;

    /* The wanted tables have been checked, so this ends. */
    while ((node = next_switch(waves, node, waves->wanted[node], lid)) != FABRIC_NONE) {
        if (!waves->wanted[node])
            return true;
        if (!owns_table(waves, node) && route_waves_is_settled(waves, node))
            continue;

        const struct fabric_node *next = fabric_node(waves->model, node);
        if (lid > next->lft->top)
            return true;

        uint8_t exit = next->lft->exits[lid];
        if (exit != waves->wanted[node]->exits[lid] && !(drops && exit == FABRIC_NO_EXIT))
            return false;
        if (!next->lft->confirmed[lid / FABRIC_LFT_BLOCK] && (!drops || next->lft_stuck))
            return false;
    }
    return true;
}

/* The checker does not look behind such a port. */
static bool leads_to_opaque_switch(const struct fabric *fabric, fabric_port_id port)
{
    return fabric->has_unseen_switches && port != FABRIC_NONE &&
           fabric_port(fabric, port)->unseen && fabric_is_trunk(fabric, port) &&
           (!fabric_port(fabric, port)->wanted.unrouted ||
            fabric_link_state(fabric, port) == FABRIC_ACTIVE);
}

/* A route that meets an unknown LFT may work, so it counts as working. */
static bool route_works(const struct route_waves *waves, fabric_node_id node, fabric_lid lid)
{
    for (size_t hops = 0; hops <= waves->checker->switch_count; hops++) {
        const struct fabric_lft *held = held_by(waves, node);
        fabric_node_id next = next_switch(waves, node, held, lid);

        if (!held || (!waves->wanted[node] && next == FABRIC_NONE))
            return true;
        if (next == FABRIC_NONE) {
            uint8_t exit = fabric_lft_exit(held, lid);

            return (exit != FABRIC_NO_EXIT && exit == fabric_lft_exit(waves->wanted[node], lid)) ||
                   leads_to_opaque_switch(waves->model, exit_of(waves, node, held, lid));
        }
        node = next;
    }
    return false;
}

static void mark_if_broken(struct route_waves *waves, fabric_node_id node, fabric_lid lid)
{
    if (route_works(waves, node, lid))
        return;
    waves->progress[node].is_broken = (uint16_t)(lid + 1);
    while ((node = next_switch(waves, node, held_by(waves, node), lid)) != FABRIC_NONE &&
           waves->progress[node].is_fed != lid + 1)
        waves->progress[node].is_fed = (uint16_t)(lid + 1);
}

/* For one LID at the switches that differ for it. All go by the LFTs before the wave. */
static void decide(struct route_waves *waves, struct pending **first, struct pending **end,
                   fabric_lid lid)
{
    uint64_t entry = UINT64_C(1) << lid % FABRIC_LFT_BLOCK;
    bool any_old = waves->any_stuck;

    for (struct pending **at = first; at < end; at++) {
        if (held_by(waves, (*at)->node)->exits[lid] == FABRIC_NO_EXIT)
            continue;
        any_old = true;
        mark_if_broken(waves, (*at)->node, lid);
    }
    for (struct pending **at = first; at < end; at++) {
        const struct progress *progress = &waves->progress[(*at)->node];

        if (!any_old || (progress->is_fed != lid + 1 && route_is_ready(waves, (*at)->node, lid)))
            (*at)->moves |= entry;
        else if (progress->is_broken == lid + 1)
            (*at)->drops |= entry;
    }
}

/* 'lists' has room for all switches for each entry of a block. Returns the next block's first. */
static struct pending *decide_block(struct route_waves *waves, struct pending *first,
                                    struct pending **lists)
{
    size_t stride = waves->checker->switch_count;
    size_t counts[FABRIC_LFT_BLOCK] = {0};
    struct pending *end = first;
    uint64_t entries = 0;

    for (; end < waves->pending + waves->count && end->block == first->block; end++) {
        entries |= end->differs;
        ROUTE_EACH_LID_IN(entry, 0U, end->differs)
            lists[entry * stride + counts[entry]++] = end;
    }
    ROUTE_EACH_LID_IN(entry, 0U, entries)
        decide(waves, lists + entry * stride, lists + entry * stride + counts[entry],
               first->block * FABRIC_LFT_BLOCK + entry);
    return end;
}

/* By counting, since there are few block numbers. */
static void sort_by_block(struct route_waves *waves)
{
    struct pending *sorted = cs_alloc_raw(waves->count, sizeof(*sorted));
    size_t *starts = cs_alloc(UINT16_MAX / FABRIC_LFT_BLOCK + 2, sizeof(*starts));

    for (size_t i = 0; i < waves->count; i++)
        starts[waves->pending[i].block + 1]++;
    for (size_t block = 0; block < UINT16_MAX / FABRIC_LFT_BLOCK; block++)
        starts[block + 1] += starts[block];
    for (size_t i = 0; i < waves->count; i++)
        sorted[starts[waves->pending[i].block]++] = waves->pending[i];
    free(starts);
    free(waves->pending);
    waves->pending = sorted;
    waves->room = waves->count;
    waves->is_sorted = true;
}

void route_waves_step(struct route_waves *waves)
{
    if (!waves->count)
        return;
    if (!waves->is_sorted)
        sort_by_block(waves);
    waves->any_stuck = false;
    ROUTE_EACH_CHECKED_SWITCH(id, waves->checker) {
        waves->progress[id].is_broken = waves->progress[id].is_fed = 0;
        waves->any_stuck |= fabric_node(waves->model, id)->lft_stuck;
    }

    struct pending **lists =
        cs_alloc_raw(waves->checker->switch_count * FABRIC_LFT_BLOCK, sizeof(struct pending *));
    for (struct pending *next = waves->pending; next < waves->pending + waves->count;)
        next = decide_block(waves, next, lists);
    free(lists);
    make_changes(waves, 0);
}
