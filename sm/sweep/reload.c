#include "sm/sweep/reload.h"

#include "config/diff.h"
#include "cs/alloc.h"
#include "fabric/access.h"
#include "policy/policy.h"
#include "sa/registry/static_groups.h"

#include <stdlib.h>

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

static void unsettle(struct fabric *fabric, const struct config *present, const struct config *next)
{
    FABRIC_EACH_NODE(id, fabric)
        fabric->nodes[id].lanes = 0;
    FABRIC_EACH_PORT(id, fabric) {
        struct fabric_port *port = &fabric->ports[id];
        bool filters = port->info.settings.enforce_inbound || port->info.settings.enforce_outbound;

        port->pkeys_settled = false;
        if (has_other_timers(fabric, id, present, next) || (filters && next->undoes_partitions))
            port->configured = false;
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
    FABRIC_EACH_PORT(port, fabric) {
        for (size_t i = 0; i < fabric->ports[port].pkey_count; i++)
            fabric->ports[port].registered &=
                !changed[fabric_pkeys(fabric, port)[i] & FABRIC_PKEY_BASE];
    }
    free(changed);
}

/* No working route moves at once for a new hint. */
static void plan_drift(struct sm_memory *memory, const struct config *next)
{
    struct config_diff diff = config_compare(&memory->env->config, next);

    memory->balance.drifting |= config_diff_touches(&diff, "Routing/Lanes") ||
                                config_diff_touches(&diff, "Routing/Roots") ||
                                config_diff_touches(&diff, "Routing/HostOrder");
    if (!next->rebalance_rate) {
        memory->balance.drifting = false;
        memory->balance.next_step = CS_NEVER;
    }
    config_diff_free(&diff);
}

void sm_reload_prepare(struct sm_memory *memory, const struct config *next)
{
    const struct config *present = &memory->env->config;

    if (!memory->fabric)
        return;
    memory->fabric = fabric_own(memory->fabric);
    unsettle(memory->fabric, present, next);
    call_members_back(memory->fabric, present, next);
    memory->lanes_left_over |= present->lanes > 1 || policy_class_count(present->policy) > 1;
    if (next->lanes != present->lanes)
        route_keep_cache(&memory->route_cache, NULL);
    plan_drift(memory, next);
}
