#include "sa/registry/static_groups.h"

#include "cs/alloc.h"
#include "policy/policy.h"
#include "sa/registry/broadcast.h"

#include <arpa/inet.h>

enum step {
    ADD,
    RETIRE,
    UPDATE,
};

/* 'record' holds the MGID. */
static void put_qualities(const struct sa_view *view, const struct policy_multicast_group *listed,
                          uint8_t *record)
{
    const struct policy_partition *partition =
        policy_find_partition(view->config->policy, (uint16_t)listed->pkey);
    uint64_t scope = ib_get(record, SA_MGID_SCOPE);

    ib_put(record, SA_MEMBER_PKEY, sa_pkey_of(view, partition) | FABRIC_PKEY_FULL);
    ib_put(record, SA_MEMBER_QKEY, listed->qkey);
    sa_put_group_limits(view->config, CS_MIN(listed->mtu, view->trunk_mtu), listed->rate, record);
    ib_put(record, SA_MEMBER_SL, listed->sl);
    ib_put(record, SA_MEMBER_TRAFFIC_CLASS, listed->traffic_class);
    ib_put(record, SA_MEMBER_FLOW_LABEL, listed->flow_label);
    ib_put(record, SA_MEMBER_HOP_LIMIT, scope == UMAD_SA_MCM_ADDR_SCOPE_LINK_LOCAL ? 0 : UINT8_MAX);
    ib_put(record, SA_MEMBER_SCOPE, scope);
}

static void take_step(struct sa_registry *registry, const struct sa_view *view, enum step step,
                      const struct policy_multicast_group *listed, uint8_t *record)
{
    struct sa_group *group = sa_find_group(&registry->groups, record);

    if (!group && step == ADD) {
        put_qualities(view, listed, record);
        group = sa_groups_add(&registry->groups, record, view->mlid_count);
    }
    if (!group)
        return;
    if (step == UPDATE)
        put_qualities(view, listed, group->record);
    group->permanent = step != RETIRE;
}

static void take_steps(struct sa_registry *registry, const struct sa_view *view, enum step step)
{
    for (size_t i = 0; i < policy_multicast_group_count(view->config->policy); i++) {
        const struct policy_multicast_group *listed =
            policy_multicast_group_at(view->config->policy, i);

        for (size_t at = 0; at < listed->mgids.count; at++) {
            uint8_t record[SA_MEMBER_SIZE] = {0};

            if (inet_pton(AF_INET6, listed->mgids.items[at], record) == 1)
                take_step(registry, view, step, listed, record);
        }
    }
}

void sa_add_standing_groups(struct sa_registry *registry)
{
    take_steps(registry, registry->view, ADD);
}

void sa_revise_standing_groups(struct sa_registry *registry, const struct sa_view *before,
                               const struct sa_view *after)
{
    take_steps(registry, before, RETIRE);
    take_steps(registry, after, UPDATE);
}
