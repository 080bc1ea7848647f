#include "sm/plan/reload.h"

#include "cs/alloc.h"
#include "policy/policy.h"
#include "sa/registry/registry.h"

#include <stdlib.h>
#include <string.h>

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

/* Returns whether a key passes from some ports to others. */
static bool unconfirm_keys(struct fabric *fabric, struct fabric_changes *ports,
                           const struct policy *present, const struct policy *next)
{
    struct policy_change *change = policy_compare(present, next);

    if (policy_change_may_matter(change)) {
        FABRIC_EACH_END_PORT(port, fabric) {
            if (!policy_change_concerns(change, fabric, port))
                continue;
            fabric_edit_endpoint_on(fabric, port)->confirmed.pkeys = false;
            fabric_changes_add(ports, port);
        }
    }

    bool hands_over = policy_change_hands_key_over(change);
    policy_change_free(change);
    return hands_over;
}

static bool holds_any(const struct fabric *fabric, fabric_port_id port, const bool *partitions)
{
    const uint16_t *keys = fabric_pkeys(fabric, port);

    for (size_t i = fabric_pkey_count(fabric, port); i-- > 0;) {
        if (partitions[keys[i] & FABRIC_PKEY_BASE])
            return true;
    }
    return false;
}

/* Hosts learn a broadcast group's new MTU, Q_Key or SL only by joining it again. */
static void call_members_back(struct fabric *fabric, struct fabric_changes *ports,
                              const struct config *present, const struct config *next)
{
    bool *changed = cs_alloc(FABRIC_PKEY_BASE + 1, sizeof(bool));
    bool any = false;

    for (size_t i = 0; i < policy_partition_count(next->policy); i++) {
        const struct policy_partition *partition = policy_partition_at(next->policy, i);
        uint16_t pkey = (uint16_t)partition->pkey;

        changed[pkey] = partition->ipoib && sa_members_must_rejoin(present, next, pkey);
        any |= changed[pkey];
    }
    if (any) {
        FABRIC_EACH_END_PORT(port, fabric) {
            if (!holds_any(fabric, port, changed))
                continue;
            fabric_edit_port(fabric, port)->confirmed.registered = false;
            fabric_changes_add(ports, port);
        }
    }
    free(changed);
}

/* Whether all that ports can get from the setting is keys, SLs in use and a call to rejoin. */
static bool leaves_ports_alone(const char *path)
{
    static const char *const starts[] = {
        "Groups/", "Partitions/", "PathRules/", "MulticastGroups/", "SA/",
        "Health/", "Http/",       "Failover/",  "LogLevel",         "SweepInterval"};

    for (size_t i = 0; i < CS_COUNT(starts); i++) {
        if (strncmp(path, starts[i], strlen(starts[i])) == 0)
            return true;
    }
    return false;
}

static bool is_same_plan(const struct fabric *a, const struct fabric *b)
{
    return a == b ||
           (a && b && fabric_pages_next_difference(&a->nodes, &b->nodes, 0) == FABRIC_NONE &&
            fabric_pages_next_difference(&a->ports, &b->ports, 0) == FABRIC_NONE);
}

/* What the named files hold is in no difference of settings. */
static bool has_same_files(const struct config *present, const struct config *next)
{
    bool goes_by_names = next->cabling_plan || next->roots.count || next->host_order.count;

    return is_same_plan(present->cabling_plan, next->cabling_plan) &&
           (present->name_map == next->name_map || !goes_by_names);
}

static bool has_same_ground_rules(const struct ib_family *family, const struct config *present,
                                  const struct config *next)
{
    uint16_t usual = family->application_pkey;

    return !present->undoes_partitions && !next->undoes_partitions &&
           policy_has_partitions(present->policy) == policy_has_partitions(next->policy) &&
           !policy_find_partition(present->policy, usual) ==
               !policy_find_partition(next->policy, usual) &&
           policy_sls_in_use(present->policy) == policy_sls_in_use(next->policy);
}

static bool is_narrow_diff(const struct ib_family *family, const struct config *present,
                           const struct config *next, const struct config_diff *diff)
{
    for (size_t i = 0; i < diff->count; i++) {
        if (!leaves_ports_alone(diff->changes[i].path))
            return false;
    }
    return has_same_ground_rules(family, present, next) && has_same_files(present, next);
}

bool sm_reload_is_narrow(const struct ib_family *family, const struct config *present,
                         const struct config *next)
{
    struct config_diff diff = config_compare(present, next);
    bool is_narrow = is_narrow_diff(family, present, next, &diff);

    config_diff_free(&diff);
    return is_narrow;
}

bool sm_plan_reload(struct sm_plan *plan, struct fabric *fabric, struct fabric_changes *ports,
                    const struct config *next, enum sm_doubt doubt)
{
    const struct config *present = &plan->env->config;
    struct config_diff diff = config_compare(present, next);
    /* A doubt is held against every port, and holds keys back until it is lifted. */
    bool is_narrow =
        !doubt && !plan->doubt && is_narrow_diff(plan->env->family, present, next, &diff);

    /* Ports that await their turn hold the keys of an earlier policy than the present one. */
    plan->reloads_at_once = fabric_changes_next(ports, 0) != FABRIC_NONE;
    if (!is_narrow)
        unconfirm(fabric, present, next);
    else if (policy_has_partitions(next->policy))
        plan->reloads_at_once |= unconfirm_keys(fabric, ports, present->policy, next->policy);
    call_members_back(fabric, ports, present, next);
    plan->lanes.left_over |= present->lanes > 1 || policy_class_count(present->policy) > 1;
    if (next->lanes != present->lanes)
        route_keep_cache(&plan->routing.cache, NULL);

    /* No working route moves at once for a new hint. */
    bool has_other_aim = config_diff_touches(&diff, "Routing/Lanes") ||
                         config_diff_touches(&diff, "Routing/Roots") ||
                         config_diff_touches(&diff, "Routing/HostOrder");
    plan->routing.is_upset |= has_other_aim || !next->rebalance_rate != !present->rebalance_rate;
    plan->routing.drifting = (plan->routing.drifting || has_other_aim) && next->rebalance_rate;
    config_diff_free(&diff);
    return is_narrow;
}
