/* Chooses the links to route over, runs the router, and lets no table out unchecked. */
#include "sm/plan/routing.h"

#include "cs/alloc.h"
#include "cs/text.h"
#include "route/lanes.h"
#include "route/verify/check.h"
#include "sm/admission/maintenance.h"
#include "sm/plan/balance.h"
#include "sm/plan/hints.h"
#include "sm/plan/links.h"
#include "sm/sweep/stages.h"

#include <stdio.h>
#include <stdlib.h>

_Static_assert((int)CONFIG_MOST_LANES <= (int)ROUTE_MOST_LANES, "the router must have every lane");

static bool is_live(const struct fabric *fabric, fabric_port_id port)
{
    return fabric_link_state(fabric, port) == FABRIC_ACTIVE;
}

struct route_job sm_routing_job(const struct sm_pass *pass)
{
    return (struct route_job){
        .fabric = pass->fabric,
        .lids = pass->lids,
        .top = pass->top,
        .lanes = pass->lanes_failed || pass->lanes_pending ? 1 : pass->lanes,
        .trees = pass->memory->trees,
        .hints = pass->hints,
        .cache = pass->memory->route_cache,
        .can_wait = pass->balancing,
        .cancelled = pass->memory->cancelled,
        .has_progressed = &pass->memory->has_progressed,
    };
}

void sm_routing_plan(struct sm_pass *pass, const struct route_job *job, enum route_mode mode)
{
    route_tables_free(&pass->plan);
    pass->plan = route_unicast(job, mode);
}

static void make_plan(struct sm_pass *pass, enum route_mode mode)
{
    struct route_job job = sm_routing_job(pass);

    sm_routing_plan(pass, &job, mode);
}

/* A bring-up lasts from a sweep that finds no live link between switches until one completes. */
static bool is_bringing_up(const struct sm_pass *pass)
{
    FABRIC_EACH_PORT(port, pass->fabric) {
        if (fabric_is_trunk(pass->fabric, port) && is_live(pass->fabric, port) &&
            !(pass->memory->balance.bringing_up && sm_pass_port_before(pass, port)))
            return false;
    }
    return true;
}

enum sm_step sm_route(struct sm_pass *pass)
{
    FABRIC_EACH_NODE(id, pass->fabric)
        pass->kept_tables |= pass->fabric->nodes[id].lft != NULL;
    pass->memory->balance.bringing_up = is_bringing_up(pass);
    pass->lanes = sm_choose_lanes(pass);
    pass->hints = sm_hints_resolve(&pass->env->config, pass->fabric, &pass->problems);
    sm_choose_links(pass, SM_ALL_THAT_JOIN);
    if (pass->env->config.rebalance_rate && sm_links_were_given_back(pass))
        pass->memory->balance.drifting = true;
    make_plan(pass, ROUTE_REPAIR);
    /* A working route must not move onto a link that is not up yet. */
    if (pass->plan.routes_moved && !pass->memory->balance.bringing_up &&
        sm_choose_links(pass, SM_FEWEST))
        make_plan(pass, ROUTE_REPAIR);
    if (pass->env->config.rebalance_rate && pass->fabric->has_unseen_switches &&
        pass->plan.routes_moved)
        pass->memory->balance.drifting = true;
    sm_balance_remember(pass);
    return SM_DONE;
}

enum sm_step sm_route_on_one_lane(struct sm_pass *pass)
{
    pass->routes_moved = 0;
    make_plan(pass, ROUTE_REPAIR);
    return sm_verify(pass);
}

/* Whether this sweep brought up a link, to a host or a switch, beside routes that were there. */
static bool has_grown(const struct sm_pass *pass)
{
    const struct fabric *fabric = pass->fabric;
    bool is_restart = pass->term != pass->memory->term;

    FABRIC_EACH_PORT(port, fabric) {
        if (fabric->ports[port].peer == FABRIC_NONE || pass->ports[port].found_active ||
            !is_live(fabric, port))
            continue;
        /* The SM's own host may have rebooted with it. */
        if (!is_restart || !sm_is_own_link(fabric, port))
            return pass->kept_tables;
    }
    return false;
}

static bool has_failed_write(const struct sm_pass *pass)
{
    FABRIC_EACH_NODE(id, pass->fabric) {
        if (pass->nodes[id].table == SM_TABLE_FAILED)
            return true;
    }
    return false;
}

bool sm_links_differ_from_plan(struct sm_pass *pass)
{
    struct sm_balance *balance = &pass->memory->balance;
    bool grown = has_grown(pass);

    if (grown && !balance->bringing_up && pass->env->config.rebalance_rate)
        balance->drifting = true;
    sm_balance_remember(pass);
    /* What a switch holds after a failed write is not known until the next sweep has read it. */
    if (has_failed_write(pass))
        return false;
    return sm_choose_links(pass, SM_ALL_THAT_JOIN) || (grown && balance->bringing_up) ||
           (pass->lanes_deferred && pass->lanes > 1);
}

/* A bring-up that had to start over has routed over only some links. Nobody relies on that yet. */
enum sm_step sm_reroute(struct sm_pass *pass)
{
    pass->rerouted = true;
    make_plan(pass, pass->memory->balance.bringing_up ? ROUTE_INITIAL : ROUTE_REPAIR);
    return SM_DONE;
}

bool sm_routing_is_in_force(const struct sm_pass *pass)
{
    FABRIC_EACH_NODE(id, pass->fabric) {
        const struct fabric_node *node = &pass->fabric->nodes[id];

        if (fabric_is_switch(node) && (node->silent || node->table_stuck))
            return false;
    }
    return !pass->fabric->has_unseen_switches;
}

/* Where a switch cannot be written, the fabric will hold a mixture of old and new tables. The
 * transition then gets that one's waits. */
static bool mixture_would_loop(struct sm_pass *pass)
{
    const struct fabric *fabric = pass->fabric;
    struct fabric_lft **mixture =
        cs_copy(pass->plan.by_node, fabric->node_count, sizeof(struct fabric_lft *));
    struct route_job job = sm_routing_job(pass);
    struct route_verdict verdict = {0};
    bool any_frozen = false;

    job.trees = pass->plan.trees;
    FABRIC_EACH_NODE(id, fabric) {
        if (fabric_table_is_frozen(&fabric->nodes[id])) {
            mixture[id] = fabric->nodes[id].lft;
            any_frozen = true;
        }
    }
    if (any_frozen)
        route_check_into(&job, mixture, &verdict, &pass->transition.waits);
    free(mixture);
    return verdict.has_loop;
}

static void route_around_frozen_switches(struct sm_pass *pass)
{
    struct fabric *fabric = pass->fabric;

    FABRIC_EACH_PORT(port, fabric) {
        if (!fabric_is_trunk(fabric, port) || !fabric_table_is_frozen(fabric_node_of(fabric, port)))
            continue;
        fabric->ports[port].unrouted = fabric->ports[fabric->ports[port].peer].unrouted = true;
        fabric_findings_add(
            &pass->problems, FABRIC_FAULT, FINDING_SWITCH_CUT_OFF,
            "%s is cut off: it cannot be written, and its old table would close a loop",
            fabric_port_name(fabric, fabric_end_port_of(fabric, port)).text);
    }
    make_plan(pass, ROUTE_REPAIR);
}

bool sm_routing_check(struct sm_pass *pass)
{
    struct route_job job = sm_routing_job(pass);
    struct route_verdict verdict;

    job.trees = pass->plan.trees;
    if (route_check_into(&job, pass->plan.by_node, &verdict, &pass->transition.waits))
        return true;
    fabric_findings_add(&pass->problems, FABRIC_FAULT, FINDING_ROUTES_REJECTED,
                        "the new routes failed their check, so the old tables stay: %s",
                        verdict.finding.message);
    return false;
}

enum sm_step sm_verify(struct sm_pass *pass)
{
    if (!sm_routing_check(pass))
        return SM_STOP;

    bool would_loop = mixture_would_loop(pass);
    /* What such a switch sends goes on by other lanes than the plan counts on. */
    if (would_loop && sm_routing_job(pass).lanes > 1) {
        pass->lanes_failed = true;
        make_plan(pass, ROUTE_REPAIR);
        return sm_verify(pass);
    }
    if (would_loop) {
        route_around_frozen_switches(pass);
        if (!sm_routing_check(pass))
            return SM_STOP;
        mixture_would_loop(pass);
    }
    if (pass->plan.lids_stranded)
        fabric_findings_add(
            &pass->problems, FABRIC_FAULT, FINDING_LIDS_STRANDED,
            "some hosts have no route to %u LID%s behind switches that do not answer, "
            "since no way there is known to be free of credit loops",
            pass->plan.lids_stranded, cs_plural(pass->plan.lids_stranded));
    pass->memory->trees = pass->plan.trees;
    pass->memory->lanes = sm_routing_job(pass).lanes;
    route_keep_cache(&pass->memory->route_cache, &pass->plan);
    snprintf(pass->routing, sizeof(pass->routing), "%s", pass->plan.description);
    if (!pass->balancing && !pass->memory->balance.bringing_up)
        pass->routes_moved += pass->plan.routes_moved;
    return SM_DONE;
}
