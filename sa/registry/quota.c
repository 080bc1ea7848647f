#include "sa/registry/quota.h"

#include "cs/alloc.h"

enum {
    GREED = 4
};

static uint32_t held_by(const struct cs_map *counts, uint16_t pkey)
{
    uint32_t count = cs_map_get(counts, pkey & FABRIC_PKEY_BASE);

    return count == CS_MAP_NONE ? 0 : count;
}

bool sa_may_take_mlid(const struct sa_groups *groups, const struct sa_view *view, uint16_t pkey,
                      const struct sa_client *asker, uint64_t *cost)
{
    size_t partitions = policy_partition_count(view->config->policy);
    size_t part = view->mlid_count / 2 / partitions;
    struct cs_map counts = {0};
    size_t unused = 0;
    size_t promised = 0;

    if (sa_store_count(&groups->store) < view->mlid_count / 2)
        return true;
    for (size_t index = 0; index < view->mlid_count; index++) {
        const struct sa_group *group = sa_find_group_at(groups, (uint16_t)(SA_FIRST_MLID + index));
        uint16_t holder = group ? ib_get(group->record, SA_MEMBER_PKEY) & FABRIC_PKEY_BASE : 0;

        if (group)
            cs_map_put(&counts, holder, held_by(&counts, holder) + 1);
        else
            unused++;
    }
    for (size_t i = 0; partitions > 1 && i < partitions; i++)
        promised +=
            part -
            CS_MIN(part, held_by(&counts,
                                 sa_pkey_of(view, policy_partition_at(view->config->policy, i))));

    bool is_owed_one = sa_partition_of(view, pkey) && held_by(&counts, pkey) < part;
    size_t held = CS_MAX(asker->memberships, partitions > 1 ? held_by(&counts, pkey) : 0);
    *cost += view->mlid_count;
    cs_map_clear(&counts);
    return (is_owed_one && partitions > 1) || (unused > promised && held < GREED * unused);
}
