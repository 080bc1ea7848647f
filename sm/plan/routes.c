/* Runs the router over the chosen links. */
#include "sm/plan/routes.h"

#include "route/lanes.h"
#include "sm/plan/hints.h"
#include "sm/plan/plan.h"
#include "sm/plan/vl_tables.h"

_Static_assert((int)CONFIG_MOST_LANES <= (int)ROUTE_MOST_LANES, "the router must have every lane");

static bool is_live(const struct fabric *fabric, fabric_port_id port)
{
    return fabric_link_state(fabric, port) == FABRIC_ACTIVE;
}

static unsigned usable_lanes(const struct sm_plan *plan)
{
    return plan->lanes.failed || plan->lanes.pending ? 1 : plan->lanes.count;
}

struct route_job sm_routing_job(const struct sm_plan *plan)
{
    return (struct route_job){
        .fabric = plan->fabric,
        .lids = plan->lids,
        .top = plan->top,
        .lanes = usable_lanes(plan),
        .trees = plan->routing.trees,
        .hints = plan->routing.hints,
        .cache = plan->routing.cache,
        .changed = plan->changes,
        .can_wait = plan->routes.by_choice,
        .cancelled = plan->cancelled,
        .has_progressed = plan->has_progressed,
    };
}

void sm_drop_routes(struct sm_plan *plan)
{
    route_tables_free(&plan->routes.tables);
    plan->routes = (struct sm_routes){0};
}

/* A forecast has no counters. */
static void count_routing(const struct sm_plan *plan)
{
    struct cs_counters *counters = plan->env->counters;

    if (!counters)
        return;
    *cs_counters_get(counters, "route.incremental") += plan->routes.tables.is_incremental;
    *cs_counters_get(counters, "route.full") += !plan->routes.tables.is_incremental;
}

static void run_router(struct sm_plan *plan, struct route_job job, enum route_mode mode)
{
    sm_drop_routes(plan);
    plan->routes = (struct sm_routes){.state = SM_ROUTES_PLANNED,
                                      .tables = route_unicast(&job, mode),
                                      .lanes = job.lanes,
                                      .by_choice = job.can_wait};

    /* A host that finds its routes waiting is worth a review at most. */
    const struct route_tables *tables = &plan->routes.tables;
    plan->routing.has_new_hosts |= tables->has_new_hosts && tables->lids_changed;
    plan->routing.has_old_hosts |= tables->has_new_hosts && tables->is_incremental;
    count_routing(plan);
}

void sm_plan_routes_again(struct sm_plan *plan)
{
    run_router(plan, sm_routing_job(plan), ROUTE_REPAIR);
}

bool sm_lanes_have_changed(const struct sm_plan *plan)
{
    return plan->routes.lanes != usable_lanes(plan);
}

/* A bring-up lasts from a sweep that finds no live link between switches until one completes. */
static bool is_bringing_up(const struct sm_plan *plan)
{
    FABRIC_EACH_PORT(port, plan->fabric) {
        if (fabric_is_trunk(plan->fabric, port) && is_live(plan->fabric, port) &&
            !(plan->routing.bringing_up && fabric_port_before(plan->previous, plan->fabric, port)))
            return false;
    }
    return true;
}

static void drift_if(struct sm_plan *plan, bool may_gain)
{
    plan->routing.is_upset |= may_gain;
    plan->routing.drifting |= may_gain && plan->env->config.rebalance_rate;
}

void sm_plan_routes(struct sm_plan *plan)
{
    struct sm_routing *routing = &plan->routing;

    routing->had_lfts = false;
    for (fabric_node_id id = 0; !routing->had_lfts && id < plan->fabric->node_count; id++)
        routing->had_lfts = fabric_node(plan->fabric, id)->lft != NULL;
    routing->bringing_up = is_bringing_up(plan);
    sm_plan_lanes(plan);
    sm_plan_hints(plan);
    sm_plan_link_use(plan, SM_ALL_THAT_JOIN);
    drift_if(plan, sm_links_were_given_back(plan));
    sm_plan_routes_again(plan);
    /* A working route must not move onto a link that is not up yet. */
    if (plan->routes.tables.routes_moved && !routing->bringing_up &&
        sm_plan_link_use(plan, SM_FEWEST))
        sm_plan_routes_again(plan);
    drift_if(plan, plan->fabric->has_unseen_switches && plan->routes.tables.routes_moved);
    routing->is_upset |= plan->routes.tables.lids_changed > 0;
}

/* Whether this sweep brought up a link beside routes that were there. That of a host which the
 * routes have waited for upsets no balance. */
static bool has_grown(const struct sm_plan *plan, bool is_restart)
{
    const struct fabric *fabric = plan->fabric;

    FABRIC_EACH_CHANGED_PORT(port, fabric, plan->changes) {
        if (fabric_peer(fabric, port) == FABRIC_NONE || fabric_port(fabric, port)->found_active ||
            !is_live(fabric, port) ||
            !(fabric_is_trunk(fabric, port) || plan->routing.has_new_hosts))
            continue;
        /* The SM's own host may have rebooted with it. */
        if (!is_restart || !fabric_is_own_link(fabric, port))
            return plan->routing.had_lfts;
    }
    return false;
}

static bool has_host_to_bring_up(const struct sm_plan *plan)
{
    FABRIC_EACH_CHANGED_PORT(port, plan->fabric, plan->changes) {
        if (fabric_host_on(plan->fabric, port) != FABRIC_NONE && !is_live(plan->fabric, port) &&
            !fabric_port(plan->fabric, port)->wanted.barred)
            return true;
    }
    return false;
}

static bool has_failed_write(const struct sm_plan *plan)
{
    FABRIC_EACH_CHANGED_NODE(id, plan->changes) {
        const struct fabric_node *node = fabric_node(plan->fabric, id);

        if (node->failed_tables & FABRIC_FAILED_LFT)
            return true;
    }
    return false;
}

void sm_plan_routes_over_new_links(struct sm_plan *plan, bool is_restart)
{
    struct sm_routing *routing = &plan->routing;
    bool grown = has_grown(plan, is_restart);

    drift_if(plan, grown && !routing->bringing_up);
    routing->has_new_hosts = routing->has_new_hosts && has_host_to_bring_up(plan);
    /* What a switch holds after a failed write is not known until the next sweep has read it. */
    if (has_failed_write(plan))
        return;
    /* A bring-up that had to start over has routed over only some links. Nobody relies on that. */
    if (sm_plan_link_use(plan, SM_ALL_THAT_JOIN) || (grown && routing->bringing_up) ||
        routing->lanes != usable_lanes(plan))
        run_router(plan, sm_routing_job(plan), routing->bringing_up ? ROUTE_INITIAL : ROUTE_REPAIR);
}

bool sm_lfts_are_writable(const struct fabric *fabric, const struct fabric_changes *changes)
{
    FABRIC_EACH_CHANGED_NODE(id, changes) {
        const struct fabric_node *node = fabric_node(fabric, id);

        if (fabric_is_switch(node) && (node->silent || node->lft_stuck))
            return false;
    }
    return !fabric->has_unseen_switches;
}

uint64_t sm_count_lft_blocks(const struct sm_plan *plan)
{
    uint64_t count = 0;

    FABRIC_EACH_NODE(id, plan->fabric) {
        const struct fabric_lft *wanted = plan->routes.tables.by_node[id];

        for (uint32_t block = 0; wanted && block < wanted->block_count; block++)
            count += !fabric_lft_same_block(fabric_node(plan->fabric, id)->lft, wanted, block);
    }
    return count;
}
