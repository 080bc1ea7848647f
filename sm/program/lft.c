/* Writes the blocks in which a switch's forwarding table differs from the plan, a wave at a time.
 */
#include "sm/sweep/stages.h"

#include "cs/alloc.h"
#include "route/transition.h"
#include "sm/discover/vendor.h"
#include "sm/plan/routing.h"

#include <stdlib.h>
#include <string.h>

/* Switches update their hardware before they answer, and the kernel drops a late reply. */
enum {
    LEAST_WAIT_MS = 50
};

static uint8_t *block_of(const struct sm_pass *pass, struct sm_call call)
{
    return fabric_node_of(pass->fabric, call.port)->lft->exits + call.block * FABRIC_LFT_BLOCK;
}

static void fill(struct sm_pass *pass, struct sm_call call, uint8_t *data)
{
    memcpy(data, block_of(pass, call), FABRIC_LFT_BLOCK);
}

static bool answered(struct sm_pass *pass, struct sm_call call, const uint8_t *data)
{
    (void)data;
    fabric_node_of(pass->fabric, call.port)->lft->confirmed[call.block] = true;
    pass->blocks_written++;
    if (pass->balancing && pass->rebalancing[SM_REBALANCE])
        pass->memory->balance.under_way[SM_REBALANCE].blocks_written++;
    return true;
}

static void failed(struct sm_pass *pass, struct sm_call call, uint16_t status)
{
    struct sm_node_work *work = &pass->nodes[pass->fabric->ports[call.port].node];

    sm_pass_report(pass, call, status);
    work->held = true;
    work->table = SM_TABLE_FAILED;
    pass->transition.has_failed |= !pass->transition.includes_stuck;
    fabric_node_of(pass->fabric, call.port)->table_stuck = true;
}

static const struct sm_op set_block = {
    .method = UMAD_METHOD_SET,
    .attribute = UMAD_SM_ATTR_LINEAR_FT,
    .least_wait_ms = LEAST_WAIT_MS,
    .fill = fill,
    .answered = answered,
    .failed = failed,
};

static bool can_start(const struct sm_pass *pass, fabric_node_id id)
{
    return pass->transition.wanted[id] && pass->nodes[id].table == SM_TABLE_UNTOUCHED;
}

static struct fabric_lft *own_table(struct fabric_node *node)
{
    struct fabric_lft *shared = node->lft;

    node->lft = fabric_lft_copy(shared);
    fabric_lft_release(shared);
    return node->lft;
}

static void start_rewrite(struct sm_pass *pass, fabric_node_id id)
{
    struct fabric_lft *table = own_table(&pass->fabric->nodes[id]);

    memset(table->confirmed, false, table->block_count);
    if (pass->ends_adaptive_routing)
        sm_end_adaptive_routing(pass, id);
}

static void start_transition(struct sm_pass *pass, fabric_node_id id)
{
    struct fabric_node *node = &pass->fabric->nodes[id];
    struct fabric_lft *present = node->lft;

    node->lft = route_transition_start(present, pass->transition.wanted[id]);
    node->table_stuck = false;
    pass->nodes[id].table = SM_TABLE_WRITING;
    fabric_lft_release(present);
    if (node->rewrite == FABRIC_REWRITE_DUE)
        start_rewrite(pass, id);
}

/* Routes keep waiting for a switch whose write has just failed. The next sweep plans around it. */
static void advance_transition(struct sm_pass *pass)
{
    struct fabric_lft **wanted = cs_alloc(pass->fabric->node_count, sizeof(struct fabric_lft *));

    FABRIC_EACH_NODE(id, pass->fabric)
        wanted[id] =
            pass->nodes[id].table != SM_TABLE_UNTOUCHED ? pass->transition.wanted[id] : NULL;
    route_transition_step(pass->fabric, wanted);
    free(wanted);
}

/* Returns whether there were any. */
static bool write_unconfirmed_blocks(struct sm_pass *pass, fabric_node_id id)
{
    const struct fabric_node *node = &pass->fabric->nodes[id];
    bool any = false;

    for (uint32_t block = 0; block <= node->lft->top / FABRIC_LFT_BLOCK; block++) {
        if (!node->lft->confirmed[block]) {
            sm_pass_ask(pass, &set_block, node->first_port, block);
            any = true;
        }
    }
    return any;
}

static void start_transitions(struct sm_pass *pass)
{
    FABRIC_EACH_NODE(id, pass->fabric) {
        if (can_start(pass, id))
            start_transition(pass, id);
    }
}

/* Returns whether there was anything to write. */
static bool write_wave(struct sm_pass *pass)
{
    bool writing = false;

    FABRIC_EACH_NODE(id, pass->fabric) {
        if (pass->nodes[id].table == SM_TABLE_WRITING)
            writing |= write_unconfirmed_blocks(pass, id);
    }
    return writing;
}

static bool waits_for_rewrite(const struct sm_pass *pass, fabric_node_id id)
{
    const struct fabric_node *node = &pass->fabric->nodes[id];

    return node->rewrite == FABRIC_REWRITE_DUE && can_start(pass, id);
}

/* Returns whether any is left. */
static bool review_rewrites(struct sm_pass *pass)
{
    bool any = false;

    FABRIC_EACH_NODE(id, pass->fabric) {
        struct fabric_node *node = &pass->fabric->nodes[id];

        if (node->rewrite == FABRIC_REWRITE_DUE && pass->nodes[id].table == SM_TABLE_WRITING)
            node->rewrite = FABRIC_REWRITTEN;
        any |= waits_for_rewrite(pass, id);
    }
    return any;
}

/* A switch's first block may end its adaptive routing, and put the stale rest into force. So only
 * as many are written at once as fill the window. The top level goes first: a packet then climbs by
 * the new routes only to switches that have them too, and below it old and new both lead down. */
static void rewrite_next_switches(struct sm_pass *pass)
{
    const struct config *config = &pass->env->config;
    struct fabric_levels *levels = &pass->rewrites;
    uint64_t room = CS_MAX(config->max_parallel / config->max_per_node, 1);
    uint32_t level = 0;

    if (!levels->switch_count) {
        fabric_levels_free(levels);
        *levels = fabric_levels_find(pass->fabric);
    }
    for (; room && levels->switch_count; levels->switch_count--) {
        fabric_node_id id = levels->upward[levels->switch_count - 1];

        if (!waits_for_rewrite(pass, id))
            continue;
        if (level && levels->of[id] != level)
            return;
        level = levels->of[id];
        room--;
        start_transition(pass, id);
        write_unconfirmed_blocks(pass, id);
    }
}

static bool is_writable(const struct sm_pass *pass, fabric_node_id id)
{
    return pass->nodes[id].read && pass->fabric->nodes[id].switch_info.lft_capacity &&
           pass->plan.by_node[id];
}

static bool waits_for_its_turn(const struct sm_pass *pass, fabric_node_id id)
{
    return pass->fabric->nodes[id].table_stuck && !pass->transition.includes_stuck;
}

static struct fabric_lft *fit_to_capacity(struct sm_pass *pass, fabric_node_id id)
{
    struct fabric_lft *whole = pass->plan.by_node[id];
    uint32_t capacity = pass->fabric->nodes[id].switch_info.lft_capacity;

    if (whole->top >= capacity) {
        pass->plan.by_node[id] = fabric_lft_copy(whole);
        pass->plan.by_node[id]->top = capacity - 1;
        fabric_lft_release(whole);
    }
    return pass->plan.by_node[id];
}

static void prove(struct sm_pass *pass)
{
    struct sm_transition *transition = &pass->transition;
    struct route_job job = sm_routing_job(pass);
    bool is_midway = transition->overlap.midway != NULL;

    free(transition->wanted);
    route_overlap_free(&transition->overlap);
    transition->wanted = cs_alloc(pass->fabric->node_count, sizeof(struct fabric_lft *));
    FABRIC_EACH_NODE(id, pass->fabric) {
        if (is_writable(pass, id) && !waits_for_its_turn(pass, id))
            transition->wanted[id] = fit_to_capacity(pass, id);
        if (pass->nodes[id].table == SM_TABLE_WRITING)
            pass->nodes[id].table = SM_TABLE_UNTOUCHED;
    }
    transition->overlap = route_overlap_find(&job, transition->wanted, &transition->waits,
                                             !is_midway && !transition->includes_stuck);
    if (transition->overlap.midway)
        memcpy(transition->wanted, transition->overlap.midway,
               pass->fabric->node_count * sizeof(struct fabric_lft *));
}

static void withdraw(struct sm_pass *pass)
{
    const struct route_overlap *overlap = &pass->transition.overlap;
    bool *is_owned = cs_alloc(pass->fabric->node_count, sizeof(bool));

    for (size_t i = 0; i < overlap->count; i++) {
        struct route_entry entry = overlap->withdrawals[i];
        struct fabric_node *node = &pass->fabric->nodes[entry.node];
        struct fabric_lft *table = is_owned[entry.node] ? node->lft : own_table(node);
        uint32_t block = entry.lid / FABRIC_LFT_BLOCK;

        is_owned[entry.node] = true;
        table->exits[entry.lid] = FABRIC_NO_EXIT;
        /* The bytes are made when it is sent, so one request takes all of the block's. */
        if (table->confirmed[block])
            sm_pass_ask(pass, &set_block, node->first_port, block);
        table->confirmed[block] = false;
    }
    pass->overlap_may_loop |= overlap->count > 0;
    pass->routes_paused += overlap->routes_paused;
    *pass->memory->overlaps += overlap->count > 0;
    *pass->memory->routes_paused += overlap->routes_paused;
    free(is_owned);
}

static bool has_withdrawn_all(const struct sm_pass *pass)
{
    const struct route_overlap *overlap = &pass->transition.overlap;

    for (size_t i = 0; i < overlap->count; i++) {
        if (pass->nodes[overlap->withdrawals[i].node].table == SM_TABLE_FAILED)
            return false;
    }
    return true;
}

/* Takes away what could form a credit loop with the plan. Returns whether it waits for replies. */
static bool clear_the_way(struct sm_pass *pass)
{
    struct sm_transition *transition = &pass->transition;

    bool is_first = transition->phase == SM_PROVING;
    if (is_first) {
        prove(pass);
        transition->phase = SM_PRUNING;
    }
    if (transition->phase == SM_PRUNING) {
        if (transition->overlap.groups_go_first &&
            sm_prune_groups(pass, transition->wanted, is_first))
            return true;
        withdraw(pass);
        transition->phase = SM_WITHDRAWING;
        return transition->overlap.count > 0;
    }
    return false;
}

/* Returns whether it waits for replies. */
static bool move(struct sm_pass *pass)
{
    bool has_withdrawn = pass->transition.phase != SM_MOVING && pass->transition.overlap.count;

    pass->transition.phase = SM_MOVING;
    if (review_rewrites(pass)) {
        rewrite_next_switches(pass);
        return true;
    }
    start_transitions(pass);
    /* A withdrawn entry must not come back before those that the plan drops are gone. */
    if (has_withdrawn && write_wave(pass))
        return true;
    advance_transition(pass);
    return write_wave(pass);
}

/* Returns whether there is one. The others are safe beside a stuck switch's old table, so it is
 * tried again last. */
static bool begin_next_leg(struct sm_pass *pass)
{
    struct sm_transition *transition = &pass->transition;
    bool any_stuck = false;

    if (transition->has_failed)
        return false;
    if (!transition->overlap.midway) {
        FABRIC_EACH_NODE(id, pass->fabric)
            any_stuck |= is_writable(pass, id) && waits_for_its_turn(pass, id);
        if (!any_stuck || !sm_routing_check(pass))
            return false;
        transition->includes_stuck = true;
    }
    transition->phase = SM_PROVING;
    return true;
}

static void conclude(struct sm_pass *pass)
{
    FABRIC_EACH_NODE(id, pass->fabric) {
        const struct fabric_node *node = &pass->fabric->nodes[id];

        if (pass->nodes[id].table != SM_TABLE_WRITING)
            continue;
        pass->nodes[id].table = SM_TABLE_UNTOUCHED;
        if (fabric_hides_forwarding(node) && node->rewrite != FABRIC_REWRITE_DUE)
            sm_lid_cache_note_table(pass->memory->leases,
                                    pass->fabric->ports[node->first_port].guid, true);
    }
    pass->memory->tables_unproved = pass->transition.has_failed;
    if (pass->balancing)
        pass->memory->balance.yields = 0;
    /* Hosts ask the SA the moment that their link is Active, so it must be ready before. */
    if (!pass->lanes_pending)
        sm_pass_serve(pass);
}

enum sm_step sm_write_tables(struct sm_pass *pass)
{
    struct sm_transition *transition = &pass->transition;

    if (pass->round == 0) {
        transition->phase = SM_PROVING;
        transition->includes_stuck = false;
        pass->memory->tables_unproved = true;
    }
    /* Between two waves every route works, unless some are paused, so balancing can stop there. */
    if (pass->balancing && sm_balance_gives_way(pass) && !pass->overlap_may_loop &&
        !transition->overlap.midway) {
        pass->memory->balance.yields++;
        pass->gave_way = true;
        return SM_STOP;
    }
    if (clear_the_way(pass))
        return SM_AGAIN;
    if (transition->phase == SM_MOVING || has_withdrawn_all(pass)) {
        if (move(pass) || begin_next_leg(pass))
            return SM_AGAIN;
    } else if (!transition->includes_stuck) {
        /* The next sweep plans around the switch that has failed. */
        pass->sweep_again = true;
        return SM_STOP;
    }
    conclude(pass);
    return SM_DONE;
}
