#include "sa/view.h"

#include "cs/alloc.h"
#include "sa/exchange.h"
#include "sa/wire/wire.h"

#include <stdlib.h>

enum {
    FEW_KEYS = 3
};

/* P_Key tables are mostly empty, and a search would spend its time in them. */
struct keys {
    uint16_t count; /* above FEW_KEYS: how much of the port's own table is in use */
    uint16_t few[FEW_KEYS];
};

static void count_nothing(const void *item, bool more)
{
    (void)item, (void)more;
}

static const struct fabric_item_type keys_type = {sizeof(struct keys), count_nothing};

static void index_keys(struct sa_view *view, fabric_endpoint_id id)
{
    const struct fabric *fabric = view->fabric;
    fabric_port_id port = fabric_endpoint(fabric, id)->port;
    unsigned size = port != FABRIC_NONE && fabric_is_end_port(fabric, port)
                        ? fabric_pkey_count(fabric, port)
                        : 0;
    const uint16_t *table = size ? fabric_pkeys(fabric, port) : NULL;
    struct keys keys = {0};

    for (unsigned i = 0; i < size; i++) {
        if (!(table[i] & FABRIC_PKEY_BASE))
            continue;
        if (keys.count < FEW_KEYS)
            keys.few[keys.count++] = table[i];
        else
            keys.count = (uint16_t)(i + 1);
    }
    *(struct keys *)fabric_edit_item(&view->draft, id, sizeof(keys)) = keys;
}

/* Empty entries may be among them. */
static inline const uint16_t *keys_of(const struct sa_view *view, fabric_port_id port,
                                      unsigned *count)
{
    fabric_endpoint_id id = fabric_port(view->fabric, port)->endpoint;

    *count = 0;
    if (id == FABRIC_NONE)
        return NULL;

    const struct keys *keys = fabric_item(&view->keys, id, sizeof(*keys));
    *count = keys->count;
    return keys->count > FEW_KEYS ? fabric_pkeys(view->fabric, port) : keys->few;
}

/* In these four, 0 is no value. */
static void add_value(struct sa_least *least, uint32_t value)
{
    if (value && (!least->value || value < least->value))
        *least = (struct sa_least){value, 0};
    least->count += value && value == least->value;
}

static void replace_value(struct sa_least *least, uint32_t old, uint32_t new)
{
    least->count -= least->count && old == least->value;
    add_value(least, new);
}

static uint32_t trunk_mtu_at(const struct fabric *fabric, fabric_port_id port)
{
    if (port >= fabric->port_count || !fabric_is_trunk(fabric, port))
        return 0;

    const struct fabric_port_info *info = &fabric_port(fabric, port)->info;
    return info->state == FABRIC_ACTIVE ? info->settings.mtu : info->mtu_capacity;
}

static uint32_t mft_capacity_of(const struct fabric *fabric, fabric_node_id id)
{
    if (id >= fabric->node_count || !fabric_is_switch(fabric_node(fabric, id)))
        return 0;
    return fabric_node(fabric, id)->switch_info.mft_capacity;
}

static void find_limits(struct sa_view *view)
{
    view->mtus = view->mft_capacities = (struct sa_least){0};
    FABRIC_EACH_NODE(id, view->fabric)
        add_value(&view->mft_capacities, mft_capacity_of(view->fabric, id));
    FABRIC_EACH_PORT(port, view->fabric)
        add_value(&view->mtus, trunk_mtu_at(view->fabric, port));
}

static void note_router(struct sa_view *view, fabric_node_id id)
{
    bool is_one = fabric_node(view->fabric, id)->info.type == FABRIC_ROUTER;

    (is_one ? fabric_changes_add : fabric_changes_remove)(&view->routers, id);
}

static bool has_lost_its_value(struct sa_least least)
{
    return least.value && !least.count;
}

static void index_differences(struct sa_view *view, const struct fabric *before)
{
    const struct fabric *fabric = view->fabric;

    FABRIC_EACH_DIFFERING_ENDPOINT(id, before, fabric)
        index_keys(view, id);
    FABRIC_EACH_DIFFERING_PORT(port, before, fabric) {
        if (fabric_port(fabric, port)->endpoint != FABRIC_NONE)
            index_keys(view, fabric_port(fabric, port)->endpoint);
        replace_value(&view->mtus, trunk_mtu_at(before, port), trunk_mtu_at(fabric, port));
    }
    FABRIC_EACH_DIFFERING_NODE(id, before, fabric) {
        replace_value(&view->mft_capacities, mft_capacity_of(before, id),
                      mft_capacity_of(fabric, id));
        note_router(view, id);
    }
    if (has_lost_its_value(view->mtus) || has_lost_its_value(view->mft_capacities))
        find_limits(view);
}

static const struct policy_partition *find_widest(const struct policy *policy)
{
    const struct policy_partition *widest = NULL;

    for (size_t i = 0; i < policy_partition_count(policy); i++) {
        const struct policy_partition *partition = policy_partition_at(policy, i);

        if (partition->ipoib && (!widest || partition->mtu > widest->mtu))
            widest = partition;
    }
    return widest;
}

static uint64_t at_most(struct sa_least least, uint64_t most)
{
    return least.value ? CS_MIN(least.value, most) : most;
}

struct sa_view *sa_view_after(struct sa_view *last, const struct config *config,
                              const struct ib_family *family, struct fabric *fabric)
{
    struct sa_view *view = cs_alloc(1, sizeof(*view));
    bool follows = last && last->draft.count && fabric_follows(last->fabric, fabric);

    view->own_config = config_share(config);
    view->config = &view->own_config;
    view->family = family;
    view->fabric = fabric_share(fabric);
    view->references = 1;
    if (follows) {
        view->draft = last->draft;
        last->draft = (struct fabric_pages){0};
        FABRIC_EACH_CHANGED_NODE(id, &last->routers)
            fabric_changes_add(&view->routers, id);
        view->mtus = last->mtus;
        view->mft_capacities = last->mft_capacities;
    }
    fabric_pages_grow(&view->draft, &keys_type, fabric->endpoint_count);
    if (follows) {
        index_differences(view, last->fabric);
    } else {
        for (fabric_endpoint_id id = 0; id < fabric->endpoint_count; id++)
            index_keys(view, id);
        FABRIC_EACH_NODE(id, fabric)
            note_router(view, id);
        find_limits(view);
    }
    view->keys = fabric_pages_freeze(&view->draft);
    view->widest =
        last && last->config->policy == config->policy ? last->widest : find_widest(config->policy);
    view->trunk_mtu = (uint16_t)at_most(view->mtus, config->max_mtu);
    view->mlid_count = at_most(view->mft_capacities, SA_MLIDS);
    return view;
}

struct sa_view *sa_view_of(const struct config *config, const struct ib_family *family,
                           struct fabric *fabric)
{
    return sa_view_after(NULL, config, family, fabric);
}

struct sa_view *sa_view_share(struct sa_view *view)
{
    view->references++;
    return view;
}

void sa_view_release(struct sa_view *view)
{
    if (!view || --view->references)
        return;
    fabric_release(view->fabric);
    config_release(&view->own_config);
    fabric_changes_free(&view->routers);
    fabric_pages_free(&view->keys);
    fabric_pages_free(&view->draft);
    free(view);
}

uint16_t sa_key_held(const struct sa_view *view, fabric_port_id port, uint16_t pkey)
{
    unsigned count;
    const uint16_t *keys = keys_of(view, port, &count);
    uint16_t found = 0;

    for (unsigned i = 0; i < count && pkey & FABRIC_PKEY_BASE; i++) {
        if (((keys[i] ^ pkey) & FABRIC_PKEY_BASE) == 0)
            found |= keys[i];
    }
    return found;
}

bool sa_can_talk_in(const struct sa_view *view, fabric_port_id a, fabric_port_id b, uint16_t pkey)
{
    uint16_t at_a = sa_key_held(view, a, pkey);
    uint16_t at_b = sa_key_held(view, b, pkey);

    return at_a && at_b && (a == b || ((at_a | at_b) & FABRIC_PKEY_FULL));
}

uint16_t sa_common_pkey(const struct sa_view *view, fabric_port_id a, fabric_port_id b)
{
    unsigned count;
    const uint16_t *keys = keys_of(view, a, &count);
    uint16_t last_resort = 0;

    for (unsigned i = 0; i < count; i++) {
        if (!sa_can_talk_in(view, a, b, keys[i]))
            continue;
        if (!sa_is_for_management(view, keys[i]))
            return keys[i];
        last_resort |= keys[i];
    }
    return last_resort;
}

bool sa_can_see(const struct sa_view *view, fabric_port_id requester, fabric_port_id port)
{
    return requester == port || requester == view->fabric->local_port ||
           sa_common_pkey(view, requester, port);
}

bool sa_may_manage(const struct sa_view *view, fabric_port_id port)
{
    return sa_has_management(view) &&
           (sa_key_held(view, port, FABRIC_PKEY_DEFAULT) & FABRIC_PKEY_FULL);
}

uint16_t sa_pkey_of(const struct sa_view *view, const struct policy_partition *partition)
{
    uint16_t usual = view->family->application_pkey;

    if (partition->pkey == FABRIC_PKEY_DEFAULT &&
        !policy_find_partition(view->config->policy, usual))
        return usual;
    return (uint16_t)partition->pkey;
}

const struct policy_partition *sa_partition_of(const struct sa_view *view, uint16_t pkey)
{
    uint16_t base = pkey & FABRIC_PKEY_BASE;
    const struct policy_partition *partition = policy_find_partition(view->config->policy, base);

    if (!partition)
        partition = policy_find_partition(view->config->policy, FABRIC_PKEY_DEFAULT);
    return sa_pkey_of(view, partition) == base ? partition : NULL;
}

const char *sa_partition_name(const struct sa_view *view, uint16_t pkey)
{
    const struct policy_partition *partition = sa_partition_of(view, pkey);

    if (partition)
        return partition->name;
    return sa_is_for_management(view, pkey) ? "management" : NULL;
}

static uint16_t key_in_config(const struct sa_view *view, uint16_t pkey)
{
    bool may_differ = (pkey & FABRIC_PKEY_BASE) == view->family->application_pkey;

    return may_differ ? (uint16_t)sa_partition_of(view, pkey)->pkey : pkey;
}

struct policy_choice sa_class_of_path(const struct sa_view *view, uint16_t pkey,
                                      const uint64_t *service_id)
{
    return policy_class_of_path(view->config->policy, key_in_config(view, pkey), service_id);
}

struct policy_choice sa_class_of_group(const struct sa_view *view, const uint8_t *record)
{
    return policy_class_of_group(view->config->policy,
                                 key_in_config(view, ib_get(record, SA_MEMBER_PKEY)), record);
}
