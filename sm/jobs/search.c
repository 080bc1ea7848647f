#include "sm/jobs/search.h"

#include "cs/alloc.h"
#include "route/verify/check.h"

#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

/* How soon a wait notices a trap. */
#define POLL_INTERVAL (CS_MS / 4)

enum {
    MOST_POLLS = 16,
    NICENESS = 10,
    SMALL_FABRIC = 20000, /* LFT entries */
};

struct sm_search {
    struct sm_search_order order;
    struct route_job job;
    struct sm_search_result result;
    bool is_small;

    /* What the job points at. */
    struct fabric *snapshot;
    struct fabric_lids *lids;
    fabric_node_id *roots;
    fabric_port_id *host_order;

    pthread_t thread;
    struct cs_wakeup *ended;
    atomic_bool cancelled, is_over;
};

static struct route_quality measure(const struct route_job *job)
{
    return route_is_cancelled(job) ? (struct route_quality){0}
                                   : route_measure(job->fabric, job->hints, true);
}

static struct route_goal find_goal(struct sm_search *search, const struct route_job *job)
{
    return (search->order.is_afresh ? route_goal_find_afresh
                                    : route_goal_find)(job, &search->result.aim);
}

/* ---- A dry run: the same goals, each given to a copy of the model in place of the fabric ---- */

/* Returns how many blocks that changes. */
static uint64_t give_tables(struct fabric *fabric, const struct route_tables *tables)
{
    uint64_t blocks =
        sm_count_lft_blocks(&(struct sm_plan){.fabric = fabric, .routes.tables = *tables});

    FABRIC_EACH_NODE(id, fabric) {
        if (!tables->by_node[id] || tables->by_node[id] == fabric_node(fabric, id)->lft)
            continue;

        struct fabric_node *node = fabric_edit_node(fabric, id);
        fabric_lft_release(node->lft);
        node->lft = fabric_lft_copy(tables->by_node[id]);
        for (uint32_t block = 0; block < node->lft->block_count; block++)
            node->lft->confirmed[block] = true;
    }
    return blocks;
}

/* Checks the tables, and counts the routes that would pause on the way there. */
static void judge(const struct route_job *job, struct fabric *copy,
                  const struct route_tables *tables, bool may_pause, struct sm_rebalance *outcome)
{
    struct route_checker *checker = route_checker_create();
    struct route_verdict verdict;

    if (!route_recheck(checker, copy, job, tables->by_node, &verdict)) {
        outcome->refusal = "the balanced routes failed their check";
    } else if (may_pause) {
        struct route_overlap overlap = route_overlap_find(job, checker, tables->by_node, true);

        outcome->routes_paused += overlap.routes_paused;
        route_overlap_free(&overlap);
    }
    route_checker_destroy(checker);
}

/* Returns whether to look for another. */
static bool try_goal(struct sm_search *search, struct route_job *job, struct fabric *copy)
{
    struct sm_rebalance *outcome = &search->result.dry_run;
    struct route_goal goal = find_goal(search, job);
    struct route_tables tables = {0};
    bool goes_on = route_goal_has_moves(&goal) && route_goal_step(&goal, job, UINT32_MAX, &tables);

    if (goes_on) {
        job->trees = tables.trees;
        judge(job, copy, &tables, goal.moves.are_inseparable, outcome);
    }
    if (goes_on && !outcome->refusal) {
        outcome->steps++;
        outcome->lids_moved += tables.lids_changed;
        outcome->routes_moved += tables.routes_moved;
        outcome->blocks_written += give_tables(copy, &tables);
    }
    goes_on &= !outcome->refusal && !goal.moves.are_the_last && outcome->steps < SM_MOST_GOALS;
    route_tables_free(&tables);
    route_goal_free(&goal);
    return goes_on;
}

static void run_dry(struct sm_search *search)
{
    struct sm_rebalance *outcome = &search->result.dry_run;
    struct fabric *copy = fabric_copy(search->snapshot);
    struct route_job job = search->job;

    job.fabric = copy;
    outcome->before = measure(&job);
    while (try_goal(search, &job, copy))
        continue;
    outcome->after = outcome->steps ? measure(&job) : outcome->before;
    route_aim_free(&search->result.aim);
    fabric_release(copy);
}

/* ---- The thread ---- */

static void *run(void *argument)
{
    struct sm_search *search = argument;
    struct sm_search_order order = search->order;
    struct sm_search_result *result = &search->result;

    /* Linux gives each thread its own. Without it, a repair might have to share a core. */
    if (!search->is_small)
        setpriority(PRIO_PROCESS, (id_t)gettid(), NICENESS);
    if (order.is_dry_run)
        run_dry(search);
    if (order.is_review)
        result->shortfall = route_review(&search->job, &result->aim);
    if (order.finds_goal)
        result->goal = find_goal(search, &search->job);
    if (order.measures || (order.measures_if_balanced && !route_goal_has_moves(&result->goal)))
        result->quality = measure(&search->job);
    search->is_over = true;
    cs_wakeup_signal(search->ended);
    return NULL;
}

uint64_t sm_count_lft_entries(const struct sm_plan *plan)
{
    uint64_t count = 0;

    FABRIC_EACH_NODE(id, plan->fabric)
        count += fabric_is_switch(fabric_node(plan->fabric, id));
    return count * plan->top;
}

struct sm_search *sm_search_start(struct sm_plan *plan, struct sm_search_order order,
                                  struct route_aim *aim)
{
    struct sm_search *search = cs_alloc(1, sizeof(*search));
    struct route_job *job = &search->job;

    search->order = order;
    search->result.aim = *aim;
    *aim = (struct route_aim){0};
    search->is_small = sm_count_lft_entries(plan) <= SMALL_FABRIC;
    search->ended = cs_wakeup_create();

    *job = sm_routing_job(plan);
    job->fabric = search->snapshot = fabric_snapshot(plan->fabric);
    job->lids = search->lids = cs_copy(job->lids, plan->fabric->port_count, sizeof(*job->lids));
    job->hints.roots = search->roots =
        cs_copy(job->hints.roots, job->hints.root_count, sizeof(*search->roots));
    job->hints.host_order = search->host_order =
        cs_copy(job->hints.host_order, job->hints.host_count, sizeof(*search->host_order));
    /* Routes afresh are for no workload. Each gets its own again afterwards. */
    if (!order.is_afresh)
        search->result.workloads = sm_roll_copy(plan->workloads);
    job->workloads = search->result.workloads.all;
    job->workload_count = search->result.workloads.count;
    job->cache = NULL;
    job->changed = NULL;
    job->can_wait = true;
    job->cancelled = &search->cancelled;
    search->thread = cs_thread_start("balance", run, search);
    return search;
}

bool sm_search_is_over(const struct sm_search *search)
{
    return search->is_over;
}

/* The wait stands in for computing, so it goes by the real clock, and no virtual time passes. */
bool sm_search_wait(struct sm_search *search, const atomic_bool *disturbed)
{
    for (unsigned polls = 0; !search->is_over; polls++) {
        if ((disturbed && *disturbed) || (!search->is_small && (!disturbed || polls == MOST_POLLS)))
            break;
        cs_wakeup_wait(search->ended, cs_now() + POLL_INTERVAL);
    }
    return search->is_over;
}

static fabric_port_id routed_peer(const struct fabric *fabric, fabric_port_id port)
{
    bool is_routed = port < fabric->port_count && fabric_is_trunk(fabric, port) &&
                     !fabric_port(fabric, port)->wanted.unrouted;

    return is_routed ? fabric_peer(fabric, port) : FABRIC_NONE;
}

bool sm_search_has_other_links(const struct sm_search *search, const struct fabric *fabric)
{
    FABRIC_EACH_PORT(port, fabric) {
        if (routed_peer(fabric, port) != routed_peer(search->snapshot, port))
            return true;
    }
    return false;
}

bool sm_search_still_fits(const struct sm_search *search, const struct sm_plan *plan)
{
    const struct fabric *then = search->snapshot, *now = plan->fabric;

    if (now->node_count != then->node_count || now->port_count != then->port_count ||
        plan->top != search->job.top || sm_routing_job(plan).lanes != search->job.lanes ||
        sm_search_has_other_links(search, now))
        return false;
    FABRIC_EACH_PORT(port, now) {
        struct fabric_lids lids = plan->lids[port], had = search->lids[port];
        fabric_port_id peer = fabric_peer(now, port);

        if ((peer != FABRIC_NONE && peer != fabric_peer(then, port)) ||
            (lids.count && (lids.first != had.first || lids.count != had.count)))
            return false;
    }
    FABRIC_EACH_NODE(id, then) {
        if (fabric_is_switch(fabric_node(then, id)) && !fabric_is_switch(fabric_node(now, id)))
            return false;
    }
    return true;
}

void sm_search_cancel(struct sm_search *search)
{
    search->cancelled = true;
}

struct sm_search_result sm_search_end(struct sm_search *search)
{
    pthread_join(search->thread, NULL);

    struct sm_search_result result = search->result;
    if (!search->order.finds_goal)
        sm_roll_copy_free(&result.workloads);
    cs_wakeup_destroy(search->ended);
    fabric_release(search->snapshot);
    free(search->lids);
    free(search->roots);
    free(search->host_order);
    free(search);
    return result;
}

void sm_search_destroy(struct sm_search *search)
{
    if (!search)
        return;
    sm_search_cancel(search);

    struct sm_search_result result = sm_search_end(search);
    route_goal_free(&result.goal);
    sm_roll_copy_free(&result.workloads);
    route_aim_free(&result.aim);
}

void sm_search_let_go(struct sm_search **search)
{
    if (!*search)
        return;
    sm_search_cancel(*search);
    if (sm_search_is_over(*search)) {
        sm_search_destroy(*search);
        *search = NULL;
    }
}
