#include "sm/jobs/audit.h"

#include "cs/alloc.h"
#include "sm/jobs/jobs.h"
#include "sm/plan/verify.h"

#include <stdlib.h>

#define LEAST_DELAY CS_SECOND

/* The delay grows with the tables, so that the job takes about 1% of a core even if there is
 * always a change. */
enum {
    ENTRIES_FOR_A_SECOND = 4000000,
    /* Each of its steps outdates the last audit, and one follows when it ends. */
    TIMES_LONGER_IN_A_DRIFT = 10,
};

static cs_time delay_of(const struct sm_plan *plan)
{
    size_t switches;

    route_checker_switches(plan->proof->checker, &switches);

    cs_time delay =
        LEAST_DELAY + (cs_time)(switches * plan->top * CS_SECOND / ENTRIES_FOR_A_SECOND);
    return plan->routing.drifting ? TIMES_LONGER_IN_A_DRIFT * delay : delay;
}

static void add_to(const struct sm_plan *plan, const char *name, uint64_t amount)
{
    cs_counter *counter = cs_counters_get(plan->env->counters, "%s", name);

    *counter += amount;
}

static void count_checks(const struct sm_plan *plan)
{
    struct sm_proof *proof = plan->proof;
    struct route_check_counts counts = route_checker_counts(proof->checker);

    if (counts.full + counts.incremental == proof->counted.full + proof->counted.incremental)
        return;
    add_to(plan, "check.full", counts.full - proof->counted.full);
    add_to(plan, "check.incremental", counts.incremental - proof->counted.incremental);
    add_to(plan, "check.audits", 0);
    add_to(plan, "check.differences", 0);
    proof->counted = counts;
}

cs_time sm_audit_prepare(struct sm_plan *plan, const struct sm_model *model, cs_time now)
{
    struct sm_proof *proof = plan->proof;

    if (!proof)
        return CS_NEVER;
    count_checks(plan);
    if (!model->is_in_force || model->is_all_changed ||
        !route_checker_follow(proof->checker, model->fabric, plan->lids))
        return CS_NEVER;
    route_checker_prepare(proof->checker);
    if (proof->differs || route_checker_counts(proof->checker).changes != proof->changes_audited)
        proof->audit_at =
            cs_earlier(proof->audit_at ? proof->audit_at : CS_NEVER, now + delay_of(plan));
    return proof->audit_at ? proof->audit_at : CS_NEVER;
}

static enum route_audit compare(struct sm_sweep *sweep, struct cs_error *difference)
{
    struct sm_plan *plan = sweep->plan;
    struct route_job job = sm_routing_job(plan);
    struct fabric_lft **tables = cs_alloc(sweep->fabric->node_count, sizeof(struct fabric_lft *));
    struct route_verdict verdict;
    size_t count;
    const fabric_node_id *switches = route_checker_switches(plan->proof->checker, &count);

    /* The audit would notice a switch that this list lacks. */
    for (size_t i = 0; i < count; i++)
        tables[switches[i]] = fabric_node(sweep->fabric, switches[i])->lft;
    job.lanes = plan->routing.lanes;
    job.cancelled = sweep->parts.balance->disturbed;
    job.workers = 1;
    route_recheck(plan->proof->checker, sweep->fabric, &job, tables, &verdict);

    enum route_audit outcome = route_checker_audit(plan->proof->checker, &job, tables, difference);
    free(tables);
    return outcome;
}

static enum sm_step audit(struct sm_sweep *sweep)
{
    struct sm_proof *proof = sweep->plan->proof;
    struct cs_error difference;
    enum route_audit outcome = compare(sweep, &difference);
    bool differs = outcome == ROUTE_AUDIT_DIFFERS;

    if (outcome == ROUTE_AUDIT_CANCELLED) {
        proof->audit_at = sweep->now + LEAST_DELAY;
        return SM_DONE;
    }
    add_to(sweep->plan, "check.audits", 1);
    add_to(sweep->plan, "check.differences", differs);
    /* A sweep shows the fault, or that it is over, and after a difference checks everything. */
    if (differs || proof->differs)
        sm_sweep_again(sweep, SM_SWEEP_AGAIN);
    proof->audit_at = 0;
    proof->changes_audited = route_checker_counts(proof->checker).changes;
    proof->differs = differs;
    if (differs) {
        proof->difference = difference;
        route_checker_forget(proof->checker);
        /* The router may have been misled in the same way. */
        route_keep_cache(&sweep->plan->routing.cache, NULL);
    }
    return SM_DONE;
}

static const struct sm_stage full_check = {"audit", .steps = {audit}};

const struct sm_job sm_audit = {SM_READS_MODEL, {SM_PHASE(&full_check)}};
