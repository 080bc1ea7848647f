#include "sa/registry/registry.h"

#include "cs/alloc.h"
#include "opa/family.h"
#include "policy/policy.h"

#include <arpa/inet.h>
#include <string.h>

/* Gives a group exactly this MTU and rate, and the subnet's PacketLifeTime. */
static void put_limits(const struct config *config, uint64_t mtu, uint64_t mbps, uint8_t *record)
{
    ib_put(record, SA_MEMBER_MTU_SELECTOR, UMAD_SA_SELECTOR_EXACTLY);
    ib_put(record, SA_MEMBER_MTU, opa_mtu_code(mtu));
    ib_put(record, SA_MEMBER_RATE_SELECTOR, UMAD_SA_SELECTOR_EXACTLY);
    ib_put(record, SA_MEMBER_RATE, ib_rate_code((uint32_t)mbps, UINT16_MAX));
    ib_put(record, SA_MEMBER_LIFETIME_SELECTOR, UMAD_SA_SELECTOR_EXACTLY);
    ib_put(record, SA_MEMBER_LIFETIME, config->subnet_timeout);
}

/* ---- Groups that the config lists ---- */

enum step {
    ADD,
    RETIRE,
    UPDATE,
};

/* 'record' holds the MGID. */
static void describe_listed(const struct sa_view *view, const struct policy_multicast_group *listed,
                            uint8_t *record)
{
    const struct policy_partition *partition =
        policy_find_partition(view->config->policy, (uint16_t)listed->pkey);
    uint64_t scope = ib_get(record, SA_MGID_SCOPE);

    ib_put(record, SA_MEMBER_PKEY, sa_pkey_of(view, partition) | FABRIC_PKEY_FULL);
    ib_put(record, SA_MEMBER_QKEY, listed->qkey);
    put_limits(view->config, CS_MIN(listed->mtu, view->trunk_mtu), listed->rate, record);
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
        describe_listed(view, listed, record);
        group = sa_groups_add(&registry->groups, record, view->mlid_count);
        registry->lacks_static_groups |= !group;
    }
    if (!group)
        return;
    if (step == UPDATE)
        describe_listed(view, listed, group->record);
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

void sa_revise_listed_groups(struct sa_registry *registry, const struct sa_view *before,
                             const struct sa_view *after)
{
    take_steps(registry, before, RETIRE);
    take_steps(registry, after, UPDATE);
}

/* ---- IPoIB broadcast groups ---- */

#define BROADCAST_NUMBER UINT32_MAX

/* What IPoIB copies from the broadcast group into the others that it creates. */
static const ib_field inherited[] = {
    SA_MEMBER_QKEY, SA_MEMBER_MTU,       SA_MEMBER_RATE,       SA_MEMBER_LIFETIME,
    SA_MEMBER_SL,   SA_MEMBER_HOP_LIMIT, SA_MEMBER_FLOW_LABEL, SA_MEMBER_TRAFFIC_CLASS};

static void name_group(uint16_t pkey, uint8_t *record)
{
    memset(record, 0, SA_MEMBER_SIZE);
    ib_put(record, SA_MGID_MARK, SA_MULTICAST_BYTE);
    ib_put(record, SA_MGID_TRANSIENT, true);
    ib_put(record, SA_MGID_SCOPE, UMAD_SA_MCM_ADDR_SCOPE_LINK_LOCAL);
    ib_put(record, SA_MGID_SIGNATURE, SA_SIGNATURE_IPV4);
    ib_put(record, SA_MGID_PKEY, pkey | FABRIC_PKEY_FULL);
    ib_put(record, SA_MGID_NUMBER, BROADCAST_NUMBER);
    ib_put(record, SA_MEMBER_PKEY, pkey | FABRIC_PKEY_FULL);
}

static void put_partition(const struct config *config, const struct policy_partition *partition,
                          uint16_t most_mtu, uint8_t *record)
{
    ib_put(record, SA_MEMBER_QKEY, partition->qkey);
    put_limits(config, CS_MIN(partition->mtu, most_mtu), partition->rate, record);
    ib_put(record, SA_MEMBER_SL,
           policy_class_of_group(config->policy, (uint16_t)partition->pkey, record).sl);
    ib_put(record, SA_MEMBER_SCOPE, UMAD_SA_MCM_ADDR_SCOPE_LINK_LOCAL);
}

bool sa_describe_broadcast(const struct sa_view *view, uint16_t pkey, uint8_t *record)
{
    const struct policy_partition *partition = sa_partition_of(view, pkey);

    name_group(pkey, record);
    if (!partition || !partition->ipoib || sa_is_for_management(view, pkey))
        return false;
    put_partition(view->config, partition, view->trunk_mtu, record);
    return true;
}

/* Hosts join it with too few components to create it, and IPoIB has no carrier until they can. */
static void add_group(struct sa_registry *registry, const struct policy_partition *partition)
{
    uint8_t record[SA_MEMBER_SIZE];

    if (!sa_describe_broadcast(registry->view, sa_pkey_of(registry->view, partition), record))
        return;

    struct sa_group *group = sa_find_group(&registry->groups, record);
    if (!group)
        group = sa_groups_add(&registry->groups, record, registry->view->mlid_count);
    if (group)
        group->permanent = true;
    else
        registry->without_mlid = partition;
}

void sa_add_static_groups(struct sa_registry *registry)
{
    size_t count = policy_partition_count(registry->config->policy);

    registry->without_mlid = NULL;
    registry->lacks_static_groups = false;
    /* The default partition is the last, and its group is to have the first MLID. */
    for (size_t i = 0; i < count; i++)
        add_group(registry, policy_partition_at(registry->config->policy, (i + count - 1) % count));
    take_steps(registry, registry->view, ADD);
    registry->lacks_static_groups |= registry->without_mlid != NULL;
}

static void inherit_changes(const uint8_t *old, const uint8_t *new, uint8_t *record)
{
    for (size_t i = 0; sa_is_ipoib(record) && i < CS_COUNT(inherited); i++) {
        if (!old || ib_get(old, inherited[i]) != ib_get(new, inherited[i]))
            ib_put(record, inherited[i], ib_get(new, inherited[i]));
    }
}

void sa_revise_stored_group(const struct sa_view *view, const uint8_t *old_broadcast,
                            uint8_t *record)
{
    struct policy_choice class = sa_class_of_group(view, record);
    uint8_t new[SA_MEMBER_SIZE];

    if (sa_describe_broadcast(view, ib_get(record, SA_MEMBER_PKEY), new))
        inherit_changes(old_broadcast, new, record);
    if (class.rule != POLICY_BY_DEFAULT)
        ib_put(record, SA_MEMBER_SL, class.sl);
}

static void revise(struct sa_group *group, const struct sa_view *before,
                   const struct sa_view *after)
{
    uint16_t pkey = ib_get(group->record, SA_MEMBER_PKEY);
    uint8_t old[SA_MEMBER_SIZE];
    uint8_t new[SA_MEMBER_SIZE];
    bool had_one = sa_describe_broadcast(before, pkey, old);
    bool has_one = sa_describe_broadcast(after, pkey, new);

    if (had_one && !has_one && memcmp(group->record, old, SA_GID_SIZE) == 0)
        group->permanent = false;
    if (has_one)
        inherit_changes(had_one ? old : NULL, new, group->record);

    struct policy_choice was = sa_class_of_group(before, group->record);
    struct policy_choice is = sa_class_of_group(after, group->record);
    bool inherits = has_one && sa_is_ipoib(group->record);
    if (is.rule != POLICY_BY_DEFAULT)
        ib_put(group->record, SA_MEMBER_SL, is.sl);
    else if (was.rule != POLICY_BY_DEFAULT)
        ib_put(group->record, SA_MEMBER_SL, inherits ? ib_get(new, SA_MEMBER_SL) : is.sl);
}

void sa_revise_groups(struct sa_registry *registry, const struct sa_view *before,
                      const struct sa_view *after)
{
    SA_EACH_ITEM(struct sa_group, group, slot, &registry->groups.slots)
        revise(group, before, after);
    /* A host keeps trying, so one that is still too slow is soon marked again. */
    SA_EACH_INDEXED(slot, &registry->endports.troubled, 0)
        ((struct sa_endport *)registry->endports.slots.items[slot])->too_slow = false;
    sa_revise_listed_groups(registry, before, after);
}

static bool describe_by_config(const struct config *config, uint16_t pkey, uint8_t *record)
{
    const struct policy_partition *partition = policy_find_partition(config->policy, pkey);

    name_group(pkey, record);
    if (partition)
        put_partition(config, partition, (uint16_t)config->max_mtu, record);
    return partition && partition->ipoib;
}

bool sa_members_must_rejoin(const struct config *before, const struct config *after, uint16_t pkey)
{
    uint8_t old[SA_MEMBER_SIZE];
    uint8_t new[SA_MEMBER_SIZE];

    return describe_by_config(before, pkey, old) && describe_by_config(after, pkey, new) &&
           memcmp(old, new, sizeof(old)) != 0;
}
