/* Writes the blocks in which a switch's LFT differs from the plan, a wave at a time. */
#include "sm/program/program.h"

#include "cs/alloc.h"
#include "fabric/levels.h"
#include "route/transition.h"
#include "sm/admission/admission.h"
#include "sm/discover/discover.h"
#include "sm/plan/verify.h"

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
        IN_FORCE, /* there is nothing to write */
    } phase;
    bool includes_stuck; /* switches that refused their last write */
    bool has_failed;     /* at another switch than those */
    bool has_withdrawn;  /* entries, since old and new together could loop */
    struct sm_mft_plan groups;
    struct fabric_levels rewrites; /* the switches that are yet to be looked at for one */

    /* For the leg under way. */
    struct fabric_lft **wanted; /* borrowed; NULL for nodes that are not written */
    struct route_overlap overlap;
    struct route_waves *waves;
    struct fabric_changes waiting, writing; /* the switches that have something to do */
    bool is_mid_wave;                       /* some blocks wait for the way to their switch */
    bool any_put_off;                       /* to the last leg, as they are stuck */

    struct fabric_changes written; /* in any leg */
    struct fabric_lft **shortened; /* for switches that cannot hold all LIDs */
    size_t shortened_count, shortened_room;
};

static struct transition *transition_of(const struct sm_sweep *sweep)
{
    return sweep->state;
}

/* No more of its blocks are then tried in this sweep. */
static bool has_failed(const struct sm_sweep *sweep, fabric_node_id id)
{
    return fabric_node(sweep->fabric, id)->failed_tables & FABRIC_FAILED_LFT;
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
    return fabric_changes_have(&transition_of(sweep)->waiting, id) && !has_failed(sweep, id);
}

static void start_rewrite(struct sm_sweep *sweep, fabric_node_id id)
{
    struct fabric_lft *table = route_waves_edit(transition_of(sweep)->waves, id);

    memset(table->confirmed, false, table->block_count);
    if (sm_ends_adaptive_routing(sweep))
        sm_end_adaptive_routing(sweep, id);
}

static void start_transition(struct sm_sweep *sweep, fabric_node_id id)
{
    struct transition *transition = sweep->state;

    route_waves_start(transition->waves, id);
    fabric_changes_remove(&transition->waiting, id);
    fabric_changes_add(&transition->writing, id);
    fabric_changes_add(&transition->written, id);
    if (fabric_node(sweep->fabric, id)->lft_stuck)
        fabric_edit_node(sweep->fabric, id)->lft_stuck = false;
    if (fabric_node(sweep->fabric, id)->wanted.rewrite == FABRIC_REWRITE_DUE)
        start_rewrite(sweep, id);
}

/* Returns whether it has sent any. */
static bool write_unconfirmed_blocks(struct sm_sweep *sweep, fabric_node_id id, bool may_wait)
{
    const struct fabric_node *node = fabric_node(sweep->fabric, id);
    const bool *first = node->lft->confirmed;
    const bool *end = first + node->lft->top / FABRIC_LFT_BLOCK + 1;
    bool any = false;

    for (const bool *at = first; (at = memchr(at, false, (size_t)(end - at))); at++) {
        if (sm_offer(sweep, &set_block, node->first_port, (uint32_t)(at - first), may_wait))
            any = true;
        else
            transition_of(sweep)->is_mid_wave = true;
    }
    return any;
}

static void start_transitions(struct sm_sweep *sweep)
{
    FABRIC_EACH_CHANGED_NODE(id, &transition_of(sweep)->waiting) {
        if (can_start(sweep, id))
            start_transition(sweep, id);
    }
}

/* Routes keep waiting for a switch whose write has failed. The next sweep plans around it. */
static bool write_switches(struct sm_sweep *sweep, bool may_wait)
{
    bool writing = false;

    transition_of(sweep)->is_mid_wave = false;
    FABRIC_EACH_CHANGED_NODE(id, &transition_of(sweep)->writing) {
        if (!has_failed(sweep, id))
            writing |= write_unconfirmed_blocks(sweep, id, may_wait);
    }
    return writing;
}

/* Returns whether there was anything to write. */
static bool write_wave(struct sm_sweep *sweep)
{
    return write_switches(sweep, true) ||
           (transition_of(sweep)->is_mid_wave && write_switches(sweep, false));
}

static bool waits_for_rewrite(const struct sm_sweep *sweep, fabric_node_id id)
{
    const struct fabric_node *node = fabric_node(sweep->fabric, id);

    return node->wanted.rewrite == FABRIC_REWRITE_DUE && can_start(sweep, id);
}

/* Returns whether any is left. */
static bool review_rewrites(struct sm_sweep *sweep)
{
    FABRIC_EACH_CHANGED_NODE(id, &transition_of(sweep)->writing) {
        if (fabric_node(sweep->fabric, id)->wanted.rewrite == FABRIC_REWRITE_DUE &&
            !has_failed(sweep, id))
            fabric_edit_node(sweep->fabric, id)->wanted.rewrite = FABRIC_REWRITTEN;
    }
    FABRIC_EACH_CHANGED_NODE(id, &transition_of(sweep)->waiting) {
        if (waits_for_rewrite(sweep, id))
            return true;
    }
    return false;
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
        write_unconfirmed_blocks(sweep, id, false);
    }
}

static bool is_writable(const struct sm_sweep *sweep, fabric_node_id id)
{
    return !fabric_node(sweep->fabric, id)->silent &&
           fabric_node(sweep->fabric, id)->switch_info.lft_capacity &&
           sweep->plan->routes.tables.by_node[id];
}

static struct fabric_lft *fit_to_capacity(struct sm_sweep *sweep, fabric_node_id id)
{
    struct transition *transition = sweep->state;
    struct fabric_lft *table = sweep->plan->routes.tables.by_node[id];
    uint32_t capacity = fabric_node(sweep->fabric, id)->switch_info.lft_capacity;

    if (sweep->plan->top < capacity)
        return table;
    table = fabric_lft_draft(table);
    table->top = CS_MIN(table->top, capacity - 1);
    *CS_APPEND(transition->shortened, transition->shortened_count, transition->shortened_room) =
        table;
    return table;
}

static void end_leg(struct transition *transition)
{
    route_waves_destroy(transition->waves);
    route_overlap_free(&transition->overlap);
    sm_mft_plan_free(&transition->groups);
    fabric_changes_free(&transition->waiting);
    fabric_changes_free(&transition->writing);
    free(transition->wanted);
}

static void choose_tables(struct sm_sweep *sweep, const fabric_node_id *switches, size_t count)
{
    struct transition *transition = sweep->state;

    transition->wanted = cs_alloc(sweep->fabric->node_count, sizeof(struct fabric_lft *));
    transition->any_put_off = false;
    for (size_t i = 0; i < count; i++) {
        if (!is_writable(sweep, switches[i]))
            continue;
        if (fabric_node(sweep->fabric, switches[i])->lft_stuck && !transition->includes_stuck)
            transition->any_put_off = true;
        else
            transition->wanted[switches[i]] = fit_to_capacity(sweep, switches[i]);
    }
}

static void find_work(struct sm_sweep *sweep, const fabric_node_id *switches, size_t count)
{
    struct transition *transition = sweep->state;

    for (size_t i = 0; i < count; i++) {
        const struct fabric_node *node = fabric_node(sweep->fabric, switches[i]);

        if (transition->wanted[switches[i]] &&
            (node->lft_stuck || node->wanted.rewrite == FABRIC_REWRITE_DUE ||
             !route_waves_is_settled(transition->waves, switches[i])))
            fabric_changes_add(&transition->waiting, switches[i]);
    }
}

/* False if the SM is cancelled. */
static bool prove(struct sm_sweep *sweep)
{
    struct transition *transition = sweep->state;
    struct route_job job = sm_routing_job(sweep->plan);
    struct route_checker *checker = sm_current_checker(sweep->plan);
    bool is_midway = transition->overlap.midway != NULL;
    size_t count;

    if (!checker)
        return false;
    if (route_checker_is_in_force(checker)) {
        transition->phase = IN_FORCE;
        return true;
    }

    const fabric_node_id *switches = route_checker_switches(checker, &count);
    end_leg(transition);
    choose_tables(sweep, switches, count);
    transition->overlap = route_overlap_find(&job, checker, transition->wanted,
                                             !is_midway && !transition->includes_stuck);
    if (transition->overlap.midway)
        memcpy(transition->wanted, transition->overlap.midway,
               sweep->fabric->node_count * sizeof(struct fabric_lft *));
    transition->waves = route_waves_create(sweep->fabric, checker, transition->wanted);
    find_work(sweep, switches, count);
    transition->phase = PRUNING;
    return true;
}

static void withdraw(struct sm_sweep *sweep)
{
    const struct route_overlap *overlap = &transition_of(sweep)->overlap;

    /* All first, so that no request is sent by a route that is about to go. */
    for (size_t i = 0; i < overlap->count; i++) {
        struct route_entry entry = overlap->withdrawals[i];

        route_waves_edit(transition_of(sweep)->waves, entry.node)->exits[entry.lid] =
            FABRIC_NO_EXIT;
        /* It must get the entry back, even if the plan changes nothing there. */
        fabric_changes_add(&transition_of(sweep)->waiting, entry.node);
    }
    for (size_t i = 0; i < overlap->count; i++) {
        struct route_entry entry = overlap->withdrawals[i];
        struct fabric_lft *table = fabric_node(sweep->fabric, entry.node)->lft;
        uint32_t block = entry.lid / FABRIC_LFT_BLOCK;

        if (table->confirmed[block])
            sm_ask(sweep, &set_block, fabric_node(sweep->fabric, entry.node)->first_port, block);
        table->confirmed[block] = false;
    }
    transition_of(sweep)->has_withdrawn |= overlap->count > 0;
    *sweep->parts.overlaps += overlap->count > 0;
    *sweep->parts.routes_paused += overlap->routes_paused;
    sweep->written.routes_paused += overlap->routes_paused;
}

static bool has_withdrawn_all(const struct sm_sweep *sweep)
{
    const struct route_overlap *overlap = &transition_of(sweep)->overlap;

    for (size_t i = 0; i < overlap->count; i++) {
        if (has_failed(sweep, overlap->withdrawals[i].node))
            return false;
    }
    return true;
}

/* Takes away what could form a credit loop with the plan. Returns whether it waits for replies. */
static bool clear_the_way(struct sm_sweep *sweep)
{
    struct transition *transition = sweep->state;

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
    if (transition_of(sweep)->is_mid_wave && write_wave(sweep))
        return true;
    if (review_rewrites(sweep)) {
        rewrite_next_switches(sweep);
        return true;
    }
    start_transitions(sweep);
    /* A withdrawn entry must not come back before those that the plan drops are gone. */
    if (follows_withdrawal && write_wave(sweep))
        return true;
    route_waves_step(transition_of(sweep)->waves);
    return write_wave(sweep);
}

/* Returns whether there is one. The others are safe beside a stuck switch's old table, so it is
 * tried again last. */
static bool begin_next_leg(struct sm_sweep *sweep)
{
    struct transition *transition = sweep->state;

    if (transition->has_failed)
        return false;
    if (!transition->overlap.midway) {
        if (!transition->any_put_off || !sm_check_routes(sweep->plan))
            return false;
        transition->includes_stuck = true;
    }
    transition->phase = PROVING;
    return true;
}

static enum sm_step begin(struct sm_sweep *sweep)
{
    struct sm_plan *plan = sweep->plan;

    plan->routing.is_midway = true;
    if (!plan->routes.by_choice && !plan->routing.bringing_up)
        sweep->written.routes_moved += plan->routes.tables.routes_moved;
    return SM_DONE;
}

static enum sm_step write_lfts(struct sm_sweep *sweep)
{
    struct transition *transition = sweep->state;

    /* Between two waves every route works, unless some are paused, so balancing can stop there. */
    sweep->gave_way = sm_is_to_give_way(sweep) && !transition->has_withdrawn &&
                      !transition->overlap.midway && !transition->is_mid_wave;
    if (sweep->gave_way || (transition->phase == PROVING && !prove(sweep)))
        return SM_STOP;
    if (transition->phase == IN_FORCE)
        return SM_DONE;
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
    FABRIC_EACH_CHANGED_NODE(id, &transition_of(sweep)->written) {
        const struct fabric_node *node = fabric_node(sweep->fabric, id);

        if (!has_failed(sweep, id) && fabric_hides_forwarding(node) &&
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

    end_leg(transition);
    for (size_t i = 0; i < transition->shortened_count; i++)
        fabric_lft_release(transition->shortened[i]);
    free(transition->shortened);
    fabric_changes_free(&transition->written);
    fabric_levels_free(&transition->rewrites);
}

const struct sm_stage sm_write_lfts = {"lft", .steps = {begin, write_lfts, conclude},
                                       sizeof(struct transition), free_transition};
