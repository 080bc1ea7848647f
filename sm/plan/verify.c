/* Lets no LFT out unchecked. */
#include "sm/plan/verify.h"

#include "cs/alloc.h"
#include "cs/text.h"

#include <stdlib.h>
#include <string.h>

static struct route_checker *checker_of(struct sm_plan *plan)
{
    if (!plan->proof) {
        plan->proof = cs_alloc(1, sizeof(*plan->proof));
        plan->proof->checker = route_checker_create();
    }
    return plan->proof->checker;
}

void sm_proof_free(struct sm_proof *proof)
{
    if (proof)
        route_checker_destroy(proof->checker);
    free(proof);
}

static bool check(struct sm_plan *plan, struct fabric_lft *const *lfts,
                  struct route_verdict *verdict)
{
    struct route_job job = sm_routing_job(plan);

    job.trees = plan->routes.tables.trees;
    return route_recheck(checker_of(plan), plan->fabric, &job, lfts, verdict);
}

/* Where a switch cannot be written, the fabric will hold a mixture of old and new LFTs. The routes
 * then get that one's channel dependencies. */
static bool mixture_would_loop(struct sm_plan *plan)
{
    const struct fabric *fabric = plan->fabric;
    struct route_verdict verdict;
    size_t count;
    const fabric_node_id *switches = route_checker_switches(checker_of(plan), &count);

    if (!route_checker_has_frozen_lft(checker_of(plan)))
        return false;

    struct fabric_lft **mixture =
        cs_copy(plan->routes.tables.by_node, fabric->node_count, sizeof(struct fabric_lft *));
    for (size_t i = 0; i < count; i++) {
        if (fabric_lft_is_frozen(fabric_node(fabric, switches[i])))
            mixture[switches[i]] = fabric_node(fabric, switches[i])->lft;
    }
    check(plan, mixture, &verdict);
    free(mixture);
    return verdict.has_loop || route_loops_with_silent_mfts(checker_of(plan));
}

struct route_checker *sm_current_checker(struct sm_plan *plan)
{
    struct route_verdict verdict;

    if (route_checker_follow(checker_of(plan), plan->fabric, plan->lids))
        return checker_of(plan);
    check(plan, plan->routes.tables.by_node, &verdict);
    mixture_would_loop(plan);
    return route_checker_follow(checker_of(plan), plan->fabric, plan->lids) ? checker_of(plan)
                                                                            : NULL;
}

static void route_around_frozen_switches(struct sm_plan *plan)
{
    struct fabric *fabric = plan->fabric;

    FABRIC_EACH_PORT(port, fabric) {
        if (!fabric_is_trunk(fabric, port) || !fabric_lft_is_frozen(fabric_node_of(fabric, port)))
            continue;
        fabric_set_unrouted(fabric, port, true);
        fabric_changes_add_link(plan->changes, fabric, port);
        fabric_findings_add(
            plan->findings, FABRIC_FAULT, FINDING_SWITCH_CUT_OFF,
            "%s is cut off: it cannot be written, and its old LFT would close a credit loop",
            fabric_port_name(fabric, fabric_end_port_of(fabric, port)).text);
    }
    sm_plan_routes_again(plan);
}

bool sm_check_routes(struct sm_plan *plan)
{
    struct route_verdict verdict;

    if (check(plan, plan->routes.tables.by_node, &verdict))
        return true;
    fabric_findings_add(plan->findings, FABRIC_FAULT, FINDING_ROUTES_REJECTED,
                        "the new routes failed their check, so the old LFTs stay: %s",
                        verdict.finding.message);
    return false;
}

/* A bug in the lasting router must not keep the fabric from healing. */
static bool check_or_plan_afresh(struct sm_plan *plan)
{
    struct route_verdict verdict;

    if (!plan->routes.tables.is_incremental)
        return sm_check_routes(plan);
    if (check(plan, plan->routes.tables.by_node, &verdict))
        return true;
    if (*plan->cancelled)
        return false;
    fabric_findings_add(plan->findings, FABRIC_FAULT, FINDING_CHECK_DIFFERS,
                        "an incremental repair failed its check, so all routes were traced again: "
                        "%s. Please report this bug",
                        verdict.finding.message);
    *cs_counters_get(plan->env->counters, "check.differences") += 1;
    route_keep_cache(&plan->routing.cache, NULL);
    route_checker_forget(checker_of(plan));
    sm_plan_routes_again(plan);
    return sm_check_routes(plan);
}

static void tell_workloads(struct sm_plan *plan)
{
    const struct route_tables *tables = &plan->routes.tables;
    struct sm_route_news *news = &plan->routing.news;

    if (plan->routes.for_workload)
        return;
    news->has_other_loads |=
        !tables->is_incremental || tables->has_new_hosts || tables->lids_changed;
    news->is_rerouted |= tables->lids_changed > 0;
    news->is_laid_anew |= plan->routing.bringing_up && tables->lids_changed;
}

bool sm_verify_routes(struct sm_plan *plan)
{
    struct route_tables *tables = &plan->routes.tables;
    struct sm_routing *routing = &plan->routing;

    if (plan->proof && plan->proof->differs)
        fabric_findings_add(plan->findings, FABRIC_FAULT, FINDING_CHECK_DIFFERS,
                            "the full check of the LFTs disagreed with the incremental one about "
                            "%s; all were checked again. Please report this bug",
                            plan->proof->difference.message);
    if (!check_or_plan_afresh(plan))
        return false;

    bool would_loop = mixture_would_loop(plan);
    /* What such a switch sends goes on by other lanes than the routes count on. */
    if (would_loop && sm_routing_job(plan).lanes > 1) {
        plan->lanes.failed = true;
        sm_plan_routes_again(plan);
        return sm_verify_routes(plan);
    }
    if (would_loop) {
        route_around_frozen_switches(plan);
        if (!sm_check_routes(plan))
            return false;
        mixture_would_loop(plan);
    }
    if (tables->lids_stranded)
        fabric_findings_add(
            plan->findings, FABRIC_FAULT, FINDING_LIDS_STRANDED,
            "some hosts have no route to %u LID%s behind switches that do not answer, "
            "since no way there is known to be free of credit loops",
            tables->lids_stranded, cs_plural(tables->lids_stranded));
    tell_workloads(plan);
    routing->trees = tables->trees;
    routing->lanes = plan->routes.lanes;
    route_keep_cache(&routing->cache, tables);
    memcpy(routing->description, tables->description, sizeof(routing->description));
    plan->routes.state = SM_ROUTES_VERIFIED;
    /* Every port is about to be written, so its snapshot would become a whole second model. */
    if (routing->bringing_up)
        route_checker_forget(checker_of(plan));
    return true;
}
