#include "policy/rules.h"

#include "config/names.h"
#include "cs/alloc.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* Made once, and constant from then on. */
static struct config without_policy;

static void compile_built_in(void)
{
    const struct config_items none[CONFIG_ITEM_KINDS] = {{0}};
    struct config_errors errors = {0};

    config_compile(&without_policy, none, &(struct config_critic){"", &errors});
}

const struct config_policy *config_policy_of(const struct config *config)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    if (config->policy)
        return config->policy;
    pthread_once(&once, compile_built_in);
    return without_policy.policy;
}

static const struct config_items *list_of(const struct config *config, enum config_item_kind kind)
{
    return &config_policy_of(config)->lists[kind];
}

size_t config_group_count(const struct config *config)
{
    return list_of(config, CONFIG_GROUP)->count;
}

const struct config_group *config_group_at(const struct config *config, size_t index)
{
    return &list_of(config, CONFIG_GROUP)->items[index].group;
}

size_t config_partition_count(const struct config *config)
{
    return list_of(config, CONFIG_PARTITION)->count;
}

const struct config_partition *config_partition_at(const struct config *config, size_t index)
{
    return &list_of(config, CONFIG_PARTITION)->items[index].partition;
}

size_t config_class_count(const struct config *config)
{
    return list_of(config, CONFIG_CLASS)->count;
}

const struct config_class *config_class_at(const struct config *config, size_t index)
{
    return &list_of(config, CONFIG_CLASS)->items[index].class;
}

size_t config_multicast_group_count(const struct config *config)
{
    return list_of(config, CONFIG_MULTICAST_GROUP)->count;
}

const struct config_multicast_group *config_multicast_group_at(const struct config *config,
                                                               size_t index)
{
    return &list_of(config, CONFIG_MULTICAST_GROUP)->items[index].multicast;
}

bool config_has_partitions(const struct config *config)
{
    return config_policy_of(config)->has_partitions;
}

static int compare_pkey(const void *pkey, const void *item)
{
    return (*(const uint16_t *)pkey & FABRIC_PKEY_BASE) -
           (int)((const struct config_item *)item)->partition.pkey;
}

static const struct config_item *find_partition(const struct config *config, uint16_t pkey)
{
    const struct config_items *list = list_of(config, CONFIG_PARTITION);

    return bsearch(&pkey, list->items, list->count, sizeof(*list->items), compare_pkey);
}

const struct config_partition *config_find_partition(const struct config *config, uint16_t pkey)
{
    const struct config_item *item = find_partition(config, pkey);

    return item ? &item->partition : NULL;
}

static bool names_all_hosts(const struct config_names *groups)
{
    for (size_t i = 0; i < groups->count; i++) {
        if (strcmp(groups->items[i], "all") == 0 || strcmp(groups->items[i], "hosts") == 0)
            return true;
    }
    return false;
}

bool config_is_open(const struct config *config)
{
    const struct config_partition *usual = config_find_partition(config, FABRIC_PKEY_DEFAULT);

    return names_all_hosts(&usual->full) || names_all_hosts(&usual->both);
}

bool config_has_tenants(const struct config *config)
{
    return config_partition_count(config) > 1 || !config_is_open(config);
}

static void release_holder(void *holder)
{
    config_release(holder);
    free(holder);
}

struct config config_with_policy(const struct config *settings, const struct config *holder)
{
    struct config whole = config_share(settings);
    struct config shared = config_share(holder);

    config_keep(&whole, cs_copy(&shared, 1, sizeof(shared)), release_holder);
    whole.policy = holder->policy;
    return whole;
}

static void put_first(struct config_port_keys *keys, uint16_t key)
{
    size_t index = 0;

    while (keys->keys[index] != key)
        index++;
    memmove(keys->keys + 1, keys->keys, index * sizeof(key));
    keys->keys[0] = key;
}

void config_port_keys(const struct config *config, const struct fabric *fabric, fabric_port_id port,
                      struct config_port_keys *keys)
{
    const struct config_items *partitions = list_of(config, CONFIG_PARTITION);
    bool *inside = cs_alloc(config_group_count(config), sizeof(*inside));
    uint16_t chosen = 0;

    config_port_groups(config, fabric, port, inside);
    keys->count = 0;
    keys->enforce = config_has_partitions(config);
    for (size_t i = 0; i < partitions->count; i++) {
        const struct config_item *item = &partitions->items[i];
        bool is_default = item->partition.pkey == FABRIC_PKEY_DEFAULT;
        bool both = config_in_any(&item->both, inside);
        bool full = both || config_in_any(&item->full, inside) ||
                    (is_default && port == fabric->local_port);
        uint16_t key = (uint16_t)(item->partition.pkey | (full ? FABRIC_PKEY_FULL : 0));

        /* Without the default key, a port could not reach the SA. */
        if (!full && !is_default && !config_in_any(&item->limited, inside))
            continue;
        keys->keys[keys->count++] = key;
        if (both)
            keys->keys[keys->count++] = (uint16_t)item->partition.pkey;
        keys->enforce &= item->partition.enforce != 0;
        if (is_default)
            put_first(keys, key);
        if (!chosen && config_in_any(&item->index_zero, inside))
            chosen = key;
    }
    keys->index_zero_chosen = chosen != 0;
    if (chosen)
        put_first(keys, chosen);
    free(inside);
}

size_t config_class_of_sl(const struct config *config, unsigned sl)
{
    return sl < CONFIG_SLS ? config_policy_of(config)->class_of_sl[sl] : 0;
}

double config_class_share(const struct config *config, size_t index)
{
    uint64_t given = 0;
    unsigned takers = 0;

    for (size_t i = 0; i < config_class_count(config); i++) {
        given += config_class_at(config, i)->share;
        takers += !config_class_at(config, i)->share;
    }

    double share = (double)config_class_at(config, index)->share;
    if (!takers)
        return share * CONFIG_WHOLE_SHARE / (double)given;
    return share > 0 ? share : (double)(CONFIG_WHOLE_SHARE - given) / takers;
}

static struct config_choice choose(const struct config *config, size_t index, enum config_rule rule)
{
    return (struct config_choice){index, (uint8_t)config_class_at(config, index)->sl, rule};
}

static int compare_id(const void *id, const void *item)
{
    const struct config_id_range *range = item;

    return (*(const uint64_t *)id > range->ids.most) - (*(const uint64_t *)id < range->ids.least);
}

struct config_choice config_class_of_path(const struct config *config, uint16_t pkey,
                                          const uint64_t *service_id)
{
    const struct config_policy *policy = config_policy_of(config);
    const struct config_item *partition = find_partition(config, pkey);
    const struct config_id_range *range =
        service_id
            ? bsearch(service_id, policy->ranges, policy->range_count, sizeof(*range), compare_id)
            : NULL;

    if (range)
        return choose(config, range->class_index, CONFIG_BY_SERVICE_ID);
    if (partition && partition->has_class)
        return choose(config, partition->class_index, CONFIG_BY_PARTITION);
    if (partition && partition->partition.sl)
        return (struct config_choice){config_class_of_sl(config, (unsigned)partition->partition.sl),
                                      (uint8_t)partition->partition.sl, CONFIG_BY_PARTITION};
    return choose(config, 0, CONFIG_BY_DEFAULT);
}

struct config_choice config_class_of_group(const struct config *config, uint16_t pkey,
                                           const uint8_t mgid[16])
{
    const struct config_policy *policy = config_policy_of(config);

    for (size_t i = 0; i < policy->prefix_count; i++) {
        if (config_prefix_covers(&policy->prefixes[i], mgid))
            return choose(config, policy->prefixes[i].class_index, CONFIG_BY_MGID);
    }
    return config_class_of_path(config, pkey, NULL);
}

bool config_check(const struct config *config, struct cs_error *error)
{
    size_t fitting = config->max_vls / config->lanes;

    /* Routing makes do with the lanes that it has, but a class needs lanes of its own. */
    if (config_class_count(config) <= CS_MAX(fitting, 1))
        return true;
    return cs_fail(error,
                   "the class \"%s\" does not fit: %zu classes, counting that of SL 0, with "
                   "Routing/Lanes %" PRIu64 " need %" PRIu64 " VLs, and Links/MaxVLs is %" PRIu64,
                   config_class_at(config, CS_MAX(fitting, 1))->name, config_class_count(config),
                   config->lanes, config_class_count(config) * config->lanes, config->max_vls);
}

bool config_goes_by_description(const struct config *config)
{
    for (size_t i = 0; i < config_group_count(config); i++) {
        if (config_group_at(config, i)->descriptions.count)
            return true;
    }
    return false;
}
