#include "sm/plan/plan.h"

#include "cs/alloc.h"
#include "sm/plan/hints.h"
#include "sm/plan/verify.h"

#include <stdlib.h>

void sm_plan_forget_routes(struct sm_plan *plan)
{
    route_keep_cache(&plan->routing.cache, NULL);
    sm_proof_free(plan->proof);
    plan->proof = NULL;
}

struct sm_plan_mark *sm_plan_mark(const struct sm_plan *plan)
{
    struct sm_plan_mark mark = {
        plan->lids ? cs_copy(plan->lids, plan->lid_space.ports, sizeof(*plan->lids)) : NULL,
        plan->lid_space, plan->top};

    return cs_copy(&mark, 1, sizeof(mark));
}

void sm_plan_take_back(struct sm_plan *plan, struct sm_plan_mark *mark)
{
    sm_hints_free(&plan->routing.hints);
    plan->routing.hints_are_stale = true;
    free(plan->lids);
    plan->lids = mark->lids;
    plan->lid_space = mark->lid_space;
    plan->top = mark->top;
    mark->lids = NULL;
}

void sm_plan_mark_free(struct sm_plan_mark *mark)
{
    if (mark)
        free(mark->lids);
    free(mark);
}

void sm_plan_free(struct sm_plan *plan)
{
    sm_drop_routes(plan);
    sm_plan_forget_routes(plan);
    sm_hints_free(&plan->routing.hints);
    sm_lid_cache_destroy(plan->lid_cache);
    free(plan->lids);
    fabric_cabling_free(&plan->cabling);
}

void sm_hold_port(struct sm_plan *plan, fabric_port_id port)
{
    fabric_edit_port(plan->fabric, port)->wanted.held = true;
    sm_revisit(plan, port);
}

void sm_hold_node(struct sm_plan *plan, fabric_node_id node)
{
    fabric_edit_node(plan->fabric, node)->wanted.held = true;
    sm_revisit(plan, fabric_node(plan->fabric, node)->first_port);
}

void sm_revisit(struct sm_plan *plan, fabric_port_id port)
{
    fabric_edit_node_of(plan->fabric, port)->wanted.revisit = true;
    fabric_changes_add(plan->changes, fabric_port(plan->fabric, port)->node);
}
