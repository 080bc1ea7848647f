#include "sa/view.h"

#include "cs/alloc.h"
#include "sa/exchange.h"
#include "sa/wire/wire.h"

#include <stdlib.h>

static void gather_keys(struct sa_view *view)
{
    const struct fabric *fabric = view->fabric;
    size_t capacity = 0;
    uint32_t count = 0;

    view->first_key = cs_alloc(fabric->port_count + 1, sizeof(*view->first_key));
    FABRIC_EACH_PORT(port, fabric) {
        unsigned size = fabric_is_end_port(fabric, port) ? fabric_pkey_count(fabric, port) : 0;
        const uint16_t *table = size ? fabric_pkeys(fabric, port) : NULL;

        view->keys = cs_grow(view->keys, &capacity, count + size, sizeof(*view->keys));
        for (unsigned i = 0; i < size; i++) {
            if (table[i] & FABRIC_PKEY_BASE)
                view->keys[count++] = table[i];
        }
        view->first_key[port + 1] = count;
    }
}

static void find_limits(struct sa_view *view)
{
    const struct fabric *fabric = view->fabric;

    view->trunk_mtu = (uint16_t)view->config->max_mtu;
    view->mlid_count = SA_MLIDS;
    FABRIC_EACH_NODE(id, fabric) {
        const struct fabric_node *node = fabric_node(fabric, id);

        if (!fabric_is_switch(node))
            continue;
        if (node->switch_info.mft_capacity)
            view->mlid_count = CS_MIN(view->mlid_count, node->switch_info.mft_capacity);
        FABRIC_EACH_PORT_OF(port, node) {
            const struct fabric_port_info *info = &fabric_port(fabric, port)->info;
            uint16_t mtu = info->state == FABRIC_ACTIVE ? info->settings.mtu : info->mtu_capacity;

            if (mtu && mtu < view->trunk_mtu && fabric_is_trunk(fabric, port))
                view->trunk_mtu = mtu;
        }
    }
}

struct sa_view *sa_view_of(const struct config *config, const struct ib_family *family,
                           struct fabric *fabric)
{
    struct sa_view *view = cs_alloc(1, sizeof(*view));

    view->own_config = config_share(config);
    view->config = &view->own_config;
    view->family = family;
    view->fabric = fabric_share(fabric);
    view->references = 1;
    gather_keys(view);
    find_limits(view);
    return view;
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
    free(view->first_key);
    free(view->keys);
    free(view);
}

uint16_t sa_key_held(const struct sa_view *view, fabric_port_id port, uint16_t pkey)
{
    uint16_t found = 0;

    for (uint32_t i = view->first_key[port]; i < view->first_key[port + 1]; i++) {
        if (((view->keys[i] ^ pkey) & FABRIC_PKEY_BASE) == 0)
            found |= view->keys[i];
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
    uint16_t last_resort = 0;

    for (uint32_t i = view->first_key[a]; i < view->first_key[a + 1]; i++) {
        if (!sa_can_talk_in(view, a, b, view->keys[i]))
            continue;
        if (!sa_is_for_management(view, view->keys[i]))
            return view->keys[i];
        last_resort |= view->keys[i];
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
