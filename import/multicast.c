/* The multicast groups that another manager creates by itself. */
#include "import/private.h"

#include "cs/alloc.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define MBPS_IN_GBPS 1000.0

struct import_multicast_group {
    struct import_mgid mgid;
    struct import_group_params params;
    bool in_partition; /* its <Partition> describes it */
};

struct import_mgid import_broadcast_mgid(uint64_t pkey)
{
    struct import_mgid mgid;
    uint16_t full = htons((uint16_t)(pkey | FABRIC_PKEY_FULL));

    inet_pton(AF_INET6, "ff12:401b::ffff:ffff", mgid.bytes);
    memcpy(mgid.bytes + IMPORT_MGID_PKEY_AT, &full, sizeof(full));
    return mgid;
}

static struct import_multicast_group *find(const struct import_multicast *multicast,
                                           const struct import_mgid *mgid)
{
    uint32_t index = cs_map_get(&multicast->by_mgid, cs_hash(mgid, sizeof(*mgid)));

    return index == CS_MAP_NONE ? NULL : &multicast->groups[index];
}

const struct import_group_params *import_find_multicast(const struct import_multicast *multicast,
                                                        const struct import_mgid *mgid)
{
    const struct import_multicast_group *group = find(multicast, mgid);

    return group ? &group->params : NULL;
}

static bool are_alike(const struct import_group_params *a, const struct import_group_params *b)
{
    return memcmp(a, b, sizeof(*a)) == 0;
}

bool import_add_multicast(struct import_multicast *multicast, const struct import_mgid *mgid,
                          const struct import_group_params *params)
{
    const struct import_group_params *earlier = import_find_multicast(multicast, mgid);

    if (earlier)
        return are_alike(earlier, params);
    cs_map_put(&multicast->by_mgid, cs_hash(mgid, sizeof(*mgid)), (uint32_t)multicast->count);
    *CS_APPEND(multicast->groups, multicast->count, multicast->capacity) =
        (struct import_multicast_group){*mgid, *params, false};
    return true;
}

static void put_basics(struct import_item *item, const struct import_group_params *params)
{
    import_put(item, "Mtu", "%" PRIu64, params->mtu);
    import_put(item, "Rate", "%g", (double)params->rate / MBPS_IN_GBPS);
    import_put(item, "QKey", "%" PRIu64, params->qkey);
}

void import_put_broadcast(struct import_multicast *multicast, struct import_item *partition,
                          uint64_t pkey, uint64_t sl)
{
    struct import_mgid mgid = import_broadcast_mgid(pkey);
    struct import_multicast_group *group = find(multicast, &mgid);

    if (!group || group->params.sl != sl || group->params.traffic_class ||
        group->params.flow_label) {
        import_put(partition, "IPoIB", "false");
        return;
    }
    group->in_partition = true;
    put_basics(partition, &group->params);
}

static void add_item(struct import_draft *draft, struct import_item *item,
                     const struct import_group_params *params, const char *name)
{
    import_put(item, "PKey", "%" PRIu64, params->pkey);
    put_basics(item, params);
    import_put(item, "SL", "%" PRIu64, params->sl);
    import_put(item, "TClass", "%" PRIu64, params->traffic_class);
    import_put(item, "FlowLabel", "%" PRIu64, params->flow_label);
    import_add(draft, item, name);
}

bool import_add_static_groups(struct import_draft *draft, const struct import_multicast *multicast,
                              uint64_t pkey, const char *name)
{
    struct import_item item = {.kind = POLICY_MULTICAST_GROUP};
    const struct import_group_params *last = NULL;

    for (size_t i = 0; i < multicast->count; i++) {
        const struct import_multicast_group *group = &multicast->groups[i];
        char text[INET6_ADDRSTRLEN];

        if (group->params.pkey != pkey || group->in_partition)
            continue;
        if (last && !are_alike(last, &group->params))
            add_item(draft, &item, last, name);
        import_put(&item, "Mgid", "%s", inet_ntop(AF_INET6, group->mgid.bytes, text, sizeof(text)));
        last = &group->params;
    }
    if (last)
        add_item(draft, &item, last, name);
    return last != NULL;
}

void import_multicast_release(struct import_multicast *multicast)
{
    free(multicast->groups);
    cs_map_clear(&multicast->by_mgid);
}
