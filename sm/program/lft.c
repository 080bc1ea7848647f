/* Writes the blocks in which a switch's LFT differs from the plan, a wave at a time. */
#include "sm/program/program.h"

#include "cs/alloc.h"
#include "fabric/levels.h"
#include "route/unicast.h"
#include "route/verify/check.h"
#include "sm/admission/admission.h"
#include "sm/discover/discover.h"

#include <stdlib.h>
#include <string.h>

/* Switches update their hardware before they answer, and the kernel drops a late reply. */
enum {
    LEAST_WAIT_MS = 50
};

/* The way from the LFTs in force to the plan's. */
struct transition {
    enum {
        PROVING,
        PRUNING,
        WITHDRAWING,
        MOVING,
    } phase;
    bool includes_stuck;        /* switches that refused their last write */
    bool has_failed;            /* at another switch than those */
    bool has_withdrawn;         /* entries, since old and new together could loop */
    bool *is_writing;           /* for each node */
    struct fabric_lft **wanted; /* borrowed; NULL for nodes that are not written */
    struct route_overlap overlap;
    struct sm_mft_plan groups;
    struct fabric_levels rewrites; /* the switches that are yet to be looked at for one */
};

static struct transition *transition_of(const struct sm_sweep *sweep)
{
    return sweep->state;
}

enum progress {
    UNTOUCHED,
    WRITING,
    FAILED, /* no more blocks are tried in this sweep */
};

static enum progress progress_of(const struct sm_sweep *sweep, fabric_node_id id)
{
    if (fabric_node(sweep->fabric, id)->failed_tables & FABRIC_FAILED_LFT)
        return FAILED;
    return transition_of(sweep)->is_writing[id] ? WRITING : UNTOUCHED;
}

static uint8_t *block_of(const struct sm_sweep *sweep, struct sm_call call)
{
    return fabric_node_of(sweep->fabric, call.port)->lft->exits + call.block * FABRIC_LFT_BLOCK;
}

static void fill(struct sm_sweep *sweep, struct sm_call call, uint8_t *data)
{
    memcpy(data, block_of(sweep, call), FABRIC_LFT_BLOCK);
}

static bool answered(struct sm_sweep *sweep, struct sm_call call, const uint8_t *data)
{
    (void)data;
    fabric_node_of(sweep->fabric, call.port)->lft->confirmed[call.block] = true;
    sweep->written.lft_blocks++;
    return true;
}

static void failed(struct sm_sweep *sweep, struct sm_call call, uint16_t status)
{
    struct fabric_node *node = fabric_edit_node_of(sweep->fabric, call.port);

    sm_report(sweep, call, status);
    sm_hold_node(sweep->plan, fabric_port(sweep->fabric, call.port)->node);
    node->failed_tables |= FABRIC_FAILED_LFT;
    node->lft_stuck = true;
    transition_of(sweep)->has_failed |= !transition_of(sweep)->includes_stuck;
}

static const struct sm_op set_block = {
    SM_SET(LINEAR_FT), .least_wait_ms = LEAST_WAIT_MS, .fill = fill, .answered = answered,
    .failed = failed,
};

static bool can_start(const struct sm_sweep *sweep, fabric_node_id id)
{
    return transition_of(sweep)->wanted[id] && progress_of(sweep, id) == UNTOUCHED;
}

static struct fabric_lft *own_table(struct fabric_node *node)
{
    struct fabric_lft *shared = node->lft;

    node->lft = fabric_lft_copy(shared);
    fabric_lft_release(shared);
    return node->lft;
}

static void start_rewrite(struct sm_sweep *sweep, fabric_node_id id)
{
    struct fabric_lft *table = own_table(fabric_edit_node(sweep->fabric, id));

    memset(table->confirmed, false, table->block_count);
    if (sm_ends_adaptive_routing(sweep))
        sm_end_adaptive_routing(sweep, id);
}

static void start_transition(struct sm_sweep *sweep, fabric_node_id id)
{
    struct fabric_node *node = fabric_edit_node(sweep->fabric, id);
    struct fabric_lft *present = node->lft;

    node->lft = route_transition_start(present, transition_of(sweep)->wanted[id]);
    node->lft_stuck = false;
    transition_of(sweep)->is_writing[id] = true;
    fabric_lft_release(present);
    if (node->wanted.rewrite == FABRIC_REWRITE_DUE)
        start_rewrite(sweep, id);
}

/* Routes keep waiting for a switch whose write has just failed. The next sweep plans around it. */
static void advance_transition(struct sm_sweep *sweep)
{
    struct fabric_lft **wanted = cs_alloc(sweep->fabric->node_count, sizeof(struct fabric_lft *));

    FABRIC_EACH_NODE(id, sweep->fabric)
        wanted[id] = progress_of(sweep, id) != UNTOUCHED ? transition_of(sweep)->wanted[id] : NULL;
    route_transition_step(sweep->fabric, wanted);
    free(wanted);
}

/* Returns whether there were any. */
static bool write_unconfirmed_blocks(struct sm_sweep *sweep, fabric_node_id id)
{
    const struct fabric_node *node = fabric_node(sweep->fabric, id);
    bool any = false;

    for (uint32_t block = 0; block <= node->lft->top / FABRIC_LFT_BLOCK; block++) {
        if (!node->lft->confirmed[block]) {
            sm_ask(sweep, &set_block, node->first_port, block);
            any = true;
        }
    }
    return any;
}

static void start_transitions(struct sm_sweep *sweep)
{
    FABRIC_EACH_NODE(id, sweep->fabric) {
        if (can_start(sweep, id))
            start_transition(sweep, id);
    }
}

/* Returns whether there was anything to write. */
static bool write_wave(struct sm_sweep *sweep)
{
    bool writing = false;

    FABRIC_EACH_NODE(id, sweep->fabric) {
        if (progress_of(sweep, id) == WRITING)
            writing |= write_unconfirmed_blocks(sweep, id);
    }
    return writing;
}

static bool waits_for_rewrite(const struct sm_sweep *sweep, fabric_node_id id)
{
    const struct fabric_node *node = fabric_node(sweep->fabric, id);

    return node->wanted.rewrite == FABRIC_REWRITE_DUE && can_start(sweep, id);
}

/* Returns whether any is left. */
static bool review_rewrites(struct sm_sweep *sweep)
{
    bool any = false;

    FABRIC_EACH_NODE(id, sweep->fabric) {
        if (fabric_node(sweep->fabric, id)->wanted.rewrite == FABRIC_REWRITE_DUE &&
            progress_of(sweep, id) == WRITING)
            fabric_edit_node(sweep->fabric, id)->wanted.rewrite = FABRIC_REWRITTEN;
        any |= waits_for_rewrite(sweep, id);
    }
    return any;
}

/* A switch's first block may end its adaptive routing, and put the stale rest into force. So only
 * as many are written at once as fill the window. The top level goes first: a packet then climbs by
 * the new routes only to switches that have them too, and below it old and new both lead down. */
static void rewrite_next_switches(struct sm_sweep *sweep)
{
    const struct config *config = &sweep->env->config;
    struct fabric_levels *levels = &transition_of(sweep)->rewrites;
    uint64_t room = CS_MAX(config->max_parallel / config->max_per_node, 1);
    uint32_t level = 0;

    if (!levels->switch_count) {
        fabric_levels_free(levels);
        *levels = fabric_levels_find(sweep->fabric);
    }
    for (; room && levels->switch_count; levels->switch_count--) {
        fabric_node_id id = levels->upward[levels->switch_count - 1];

        if (!waits_for_rewrite(sweep, id))
            continue;
        if (level && levels->of[id] != level)
            return;
        level = levels->of[id];
        room--;
        start_transition(sweep, id);
        write_unconfirmed_blocks(sweep, id);
    }
}

static bool is_writable(const struct sm_sweep *sweep, fabric_node_id id)
{
    return !fabric_node(sweep->fabric, id)->silent &&
           fabric_node(sweep->fabric, id)->switch_info.lft_capacity &&
           sweep->plan->routes.tables.by_node[id];
}

static bool waits_for_its_turn(const struct sm_sweep *sweep, fabric_node_id id)
{
    return fabric_node(sweep->fabric, id)->lft_stuck && !transition_of(sweep)->includes_stuck;
}

static struct fabric_lft *fit_to_capacity(struct sm_sweep *sweep, fabric_node_id id)
{
    struct fabric_lft *whole = sweep->plan->routes.tables.by_node[id];
    uint32_t capacity = fabric_node(sweep->fabric, id)->switch_info.lft_capacity;

    if (whole->top >= capacity) {
        sweep->plan->routes.tables.by_node[id] = fabric_lft_copy(whole);
        sweep->plan->routes.tables.by_node[id]->top = capacity - 1;
        fabric_lft_release(whole);
    }
    return sweep->plan->routes.tables.by_node[id];
}

static void prove(struct sm_sweep *sweep)
{
    struct transition *transition = sweep->state;
    struct route_job job = sm_routing_job(sweep->plan);
    bool is_midway = transition->overlap.midway != NULL;

    free(transition->wanted);
    route_overlap_free(&transition->overlap);
    transition->wanted = cs_alloc(sweep->fabric->node_count, sizeof(struct fabric_lft *));
    FABRIC_EACH_NODE(id, sweep->fabric) {
        if (is_writable(sweep, id) && !waits_for_its_turn(sweep, id))
            transition->wanted[id] = fit_to_capacity(sweep, id);
        transition->is_writing[id] = false;
    }
    sm_mft_plan_free(&transition->groups);
    transition->overlap = route_overlap_find(&job, transition->wanted, &sweep->plan->routes.waits,
                                             !is_midway && !transition->includes_stuck);
    if (transition->overlap.midway)
        memcpy(transition->wanted, transition->overlap.midway,
               sweep->fabric->node_count * sizeof(struct fabric_lft *));
}

static void withdraw(struct sm_sweep *sweep)
{
    const struct route_overlap *overlap = &transition_of(sweep)->overlap;
    bool *is_owned = cs_alloc(sweep->fabric->node_count, sizeof(bool));

    for (size_t i = 0; i < overlap->count; i++) {
        struct route_entry entry = overlap->withdrawals[i];
        struct fabric_node *node = fabric_edit_node(sweep->fabric, entry.node);
        struct fabric_lft *table = is_owned[entry.node] ? node->lft : own_table(node);
        uint32_t block = entry.lid / FABRIC_LFT_BLOCK;

        is_owned[entry.node] = true;
        table->exits[entry.lid] = FABRIC_NO_EXIT;
        /* The bytes are made when it is sent, so one request takes all of the block's. */
        if (table->confirmed[block])
            sm_ask(sweep, &set_block, node->first_port, block);
        table->confirmed[block] = false;
    }
    transition_of(sweep)->has_withdrawn |= overlap->count > 0;
    *sweep->parts.overlaps += overlap->count > 0;
    *sweep->parts.routes_paused += overlap->routes_paused;
    sweep->written.routes_paused += overlap->routes_paused;
    free(is_owned);
}

static bool has_withdrawn_all(const struct sm_sweep *sweep)
{
    const struct route_overlap *overlap = &transition_of(sweep)->overlap;

    for (size_t i = 0; i < overlap->count; i++) {
        if (progress_of(sweep, overlap->withdrawals[i].node) == FAILED)
            return false;
    }
    return true;
}

/* Takes away what could form a credit loop with the plan. Returns whether it waits for replies. */
static bool clear_the_way(struct sm_sweep *sweep)
{
    struct transition *transition = sweep->state;

    if (transition->phase == PROVING) {
        prove(sweep);
        transition->phase = PRUNING;
    }
    if (transition->phase == PRUNING) {
        if (transition->overlap.groups_go_first &&
            sm_prune_mfts(sweep, &transition->groups, transition->wanted))
            return true;
        withdraw(sweep);
        transition->phase = WITHDRAWING;
        return transition->overlap.count > 0;
    }
    return false;
}

/* Returns whether it waits for replies. */
static bool move(struct sm_sweep *sweep)
{
    bool follows_withdrawal =
        transition_of(sweep)->phase != MOVING && transition_of(sweep)->overlap.count;

    transition_of(sweep)->phase = MOVING;
    if (review_rewrites(sweep)) {
        rewrite_next_switches(sweep);
        return true;
    }
    start_transitions(sweep);
    /* A withdrawn entry must not come back before those that the plan drops are gone. */
    if (follows_withdrawal && write_wave(sweep))
        return true;
    advance_transition(sweep);
    return write_wave(sweep);
}

/* Returns whether there is one. The others are safe beside a stuck switch's old table, so it is
 * tried again last. */
static bool begin_next_leg(struct sm_sweep *sweep)
{
    struct transition *transition = sweep->state;
    bool any_stuck = false;

    if (transition->has_failed)
        return false;
    if (!transition->overlap.midway) {
        FABRIC_EACH_NODE(id, sweep->fabric)
            any_stuck |= is_writable(sweep, id) && waits_for_its_turn(sweep, id);
        if (!any_stuck || !sm_check_routes(sweep->plan))
            return false;
        transition->includes_stuck = true;
    }
    transition->phase = PROVING;
    return true;
}

static enum sm_step begin(struct sm_sweep *sweep)
{
    struct sm_plan *plan = sweep->plan;

    transition_of(sweep)->is_writing = cs_alloc(sweep->fabric->node_count, sizeof(bool));
    plan->routing.is_midway = true;
    if (!plan->routes.by_choice && !plan->routing.bringing_up)
        sweep->written.routes_moved += plan->routes.tables.routes_moved;
    return SM_DONE;
}

static enum sm_step write_lfts(struct sm_sweep *sweep)
{
    struct transition *transition = sweep->state;

    /* Between two waves every route works, unless some are paused, so balancing can stop there. */
    sweep->gave_way =
        sm_is_to_give_way(sweep) && !transition->has_withdrawn && !transition->overlap.midway;
    if (sweep->gave_way)
        return SM_STOP;
    if (clear_the_way(sweep))
        return SM_AGAIN;
    if (transition->phase == MOVING || has_withdrawn_all(sweep))
        return move(sweep) || begin_next_leg(sweep) ? SM_AGAIN : SM_DONE;
    if (transition->includes_stuck)
        return SM_DONE;
    /* The next sweep plans around the switch that has failed. */
    sm_sweep_again(sweep, SM_SWEEP_AGAIN);
    return SM_STOP;
}

static enum sm_step conclude(struct sm_sweep *sweep)
{
    FABRIC_EACH_NODE(id, sweep->fabric) {
        const struct fabric_node *node = fabric_node(sweep->fabric, id);

        if (progress_of(sweep, id) == WRITING && fabric_hides_forwarding(node) &&
            node->wanted.rewrite != FABRIC_REWRITE_DUE)
            sm_lid_cache_note_table(sweep->plan->lid_cache,
                                    fabric_port(sweep->fabric, node->first_port)->guid, true);
    }
    sweep->plan->routing.is_midway = transition_of(sweep)->has_failed;
    sm_drop_routes(sweep->plan);
    /* Hosts ask the SA the moment that their link is Active, so it must be ready before. But on an
     * earlier SM's SL2VL tables, even routes that are kept may loop. */
    if (!sweep->plan->lanes.pending)
        sm_serve(sweep);
    return SM_DONE;
}

static void free_transition(void *state)
{
    struct transition *transition = state;

    free(transition->is_writing);
    free(transition->wanted);
    route_overlap_free(&transition->overlap);
    sm_mft_plan_free(&transition->groups);
    fabric_levels_free(&transition->rewrites);
}

const struct sm_stage sm_write_lfts = {"lft", .steps = {begin, write_lfts, conclude},
                                       sizeof(struct transition), free_transition};
