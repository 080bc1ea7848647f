#include "sm/plan/plan.h"

#include "config/config.h"
#include "cs/alloc.h"
#include "policy/policy.h"
#include "sa/registry/registry.h"
#include "sm/plan/hints.h"
#include "sm/plan/verify.h"

#include <stdlib.h>

void sm_plan_free(struct sm_plan *plan)
{
    sm_drop_routes(plan);
    route_keep_cache(&plan->routing.cache, NULL);
    sm_hints_free(&plan->routing.hints);
    sm_lid_cache_destroy(plan->lid_cache);
    sm_proof_free(plan->proof);
    free(plan->lids);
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

static bool has_other_timers(const struct fabric *fabric, fabric_port_id port,
                             const struct config *present, const struct config *next)
{
    if (fabric_is_end_port(fabric, port))
        return next->subnet_timeout != present->subnet_timeout;
    if (next->vl_stall_count != present->vl_stall_count)
        return true;
    if (fabric_is_trunk(fabric, port))
        return next->hoq_life != present->hoq_life;
    return next->host_hoq_life != present->host_hoq_life;
}

static void unconfirm(struct fabric *fabric, const struct config *present,
                      const struct config *next)
{
    FABRIC_EACH_NODE(id, fabric)
        fabric_edit_node(fabric, id)->confirmed.lanes = 0;
    FABRIC_EACH_END_PORT(id, fabric)
        fabric_edit_endpoint_on(fabric, id)->confirmed.pkeys = false;
    FABRIC_EACH_PORT(id, fabric) {
        if (has_other_timers(fabric, id, present, next))
            fabric_edit_port(fabric, id)->confirmed.settings = false;
    }
}

/* Hosts learn a broadcast group's new MTU, Q_Key or SL only by joining it again. */
static void call_members_back(struct fabric *fabric, const struct config *present,
                              const struct config *next)
{
    bool *changed = cs_alloc(FABRIC_PKEY_BASE + 1, sizeof(bool));

    for (size_t i = 0; i < policy_partition_count(next->policy); i++) {
        uint16_t pkey = (uint16_t)policy_partition_at(next->policy, i)->pkey;

        changed[pkey] = sa_members_must_rejoin(present, next, pkey);
    }
    FABRIC_EACH_END_PORT(port, fabric) {
        const uint16_t *keys = fabric_pkeys(fabric, port);

        for (size_t i = fabric_pkey_count(fabric, port); i-- > 0;) {
            if (changed[keys[i] & FABRIC_PKEY_BASE])
                fabric_edit_port(fabric, port)->confirmed.registered = false;
        }
    }
    free(changed);
}

void sm_plan_reconfigure(struct sm_plan *plan, struct fabric *fabric, const struct config *next)
{
    const struct config *present = &plan->env->config;
    struct config_diff diff = config_compare(present, next);

    unconfirm(fabric, present, next);
    call_members_back(fabric, present, next);
    plan->lanes.left_over |= present->lanes > 1 || policy_class_count(present->policy) > 1;
    if (next->lanes != present->lanes)
        route_keep_cache(&plan->routing.cache, NULL);
    /* No working route moves at once for a new hint. */
    plan->routing.drifting |= config_diff_touches(&diff, "Routing/Lanes") ||
                              config_diff_touches(&diff, "Routing/Roots") ||
                              config_diff_touches(&diff, "Routing/HostOrder");
    plan->routing.drifting &= next->rebalance_rate != 0;
    config_diff_free(&diff);
}
