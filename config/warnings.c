/* Settings that are valid, but have no effect or hardly the one that their author meant. */
#include "config/exposure.h"
#include "policy/multicast.h"
#include "policy/rules.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

struct warner {
    const struct config *config;
    void (*visit)(void *context, const char *warning);
    void *context;
};

__attribute__((format(printf, 2, 3))) static void warn(const struct warner *warner,
                                                       const char *format, ...)
{
    struct cs_error warning;
    va_list args;

    va_start(args, format);
    vsnprintf(warning.message, sizeof(warning.message), format, args);
    va_end(args);
    warner->visit(warner->context, warning.message);
}

static bool has_bare_comma(const char *pattern)
{
    bool in_brackets = false;

    for (; *pattern && (in_brackets || *pattern != ','); pattern++)
        in_brackets = *pattern == '[' || (in_brackets && *pattern != ']');
    return *pattern == ',';
}

static void warn_of_group(const struct warner *warner, const struct config_group *group)
{
    bool takes = group->guids.count || group->descriptions.count || group->types.count ||
                 group->included.count || group->port_guids.count || group->system_guids.count;

    if (!takes && (group->excepted.count || group->port_numbers.count))
        warn(warner,
             "the group \"%s\" is empty, since Except and PortNumber only narrow it; add "
             "<Include>all</Include> to start from every port",
             group->name);
    for (size_t i = 0; i < group->descriptions.count; i++) {
        if (has_bare_comma(group->descriptions.items[i]))
            warn(warner,
                 "in the group \"%s\", \"%.64s\" is one pattern, comma and all; give each its own "
                 "<Description>",
                 group->name, group->descriptions.items[i]);
    }
}

static void warn_of_partition(const struct warner *warner, const struct config_partition *partition)
{
    const struct config *config = warner->config;
    bool has_full = partition->full.count || partition->both.count;

    if (!has_full && partition->pkey != FABRIC_PKEY_DEFAULT)
        warn(warner, "the partition \"%s\" has no full members, so nobody can talk in it",
             partition->name);
    if (!has_full && config_partition_count(config) == 1)
        warn(warner,
             "the only partition, \"%s\", has no full members but the SM, so hosts cannot reach "
             "each other; add <Full>all</Full> to let them",
             partition->name);
    if (partition->ipoib && partition->mtu > config->max_mtu && config_has_partitions(config))
        warn(warner, "the Mtu of the partition \"%s\" is lowered to Links/MaxMtu", partition->name);
}

static bool is_any(void *context, uint16_t pkey)
{
    (void)context, (void)pkey;
    return true;
}

static void warn_of_rules(const struct warner *warner)
{
    const struct config_items *rules = &config_policy_of(warner->config)->lists[CONFIG_PATH_RULE];

    for (size_t i = 0; i < rules->count; i++) {
        const struct config_item *item = &rules->items[i];
        bool has_conditions = item->from.count || item->to.count || item->service_ids.count ||
                              item->pkeys.count || item->qos_classes.count;

        if (item->terms.pkeys.count &&
            !config_first_pkey(warner->config, &item->terms, is_any, NULL))
            warn(warner, "no partition has the UsePKey of the rule \"%s\", so it allows no path",
                 item->name);
        if (!has_conditions && i + 1 < rules->count) {
            warn(warner, "the rule \"%s\" has no conditions, so those after it have no effect",
                 item->name);
            return;
        }
    }
}

/* IPoIB asks for a group with the values of its partition's broadcast group. */
static void warn_of_multicast(const struct warner *warner,
                              const struct config_multicast_group *group)
{
    const struct config_partition *partition =
        config_find_partition(warner->config, (uint16_t)group->pkey);
    bool differs =
        partition->ipoib && (group->mtu != partition->mtu || group->rate != partition->rate ||
                             group->qkey != partition->qkey);

    for (size_t i = 0; i < group->mgids.count; i++) {
        uint16_t pkey = config_ipoib_pkey(group->mgids.items[i]);
        bool is_omni_paths_default = pkey == 1 && group->pkey == FABRIC_PKEY_DEFAULT;

        if (!pkey)
            continue;
        if (pkey != group->pkey && !is_omni_paths_default) {
            warn(warner,
                 "%s is IPoIB's in the partition 0x%04x, but \"%s\" has the PKey 0x%04" PRIx64,
                 group->mgids.items[i], pkey, group->name, group->pkey);
            return;
        }
        if (differs) {
            warn(warner,
                 "IPoIB may be unable to join \"%s\": its Mtu, Rate or QKey is not that of the "
                 "partition \"%s\"",
                 group->name, partition->name);
            return;
        }
    }
}

static void warn_of_policy(const struct warner *warner)
{
    const struct config *config = warner->config;

    for (size_t i = 0; i < config_group_count(config); i++)
        warn_of_group(warner, config_group_at(config, i));
    for (size_t i = 0; i < config_partition_count(config); i++)
        warn_of_partition(warner, config_partition_at(config, i));
    for (size_t i = 0; i < config_class_count(config); i++) {
        if (config_class_share(config, i) == 0)
            warn(warner,
                 "the other shares add up to 100%%, so the class \"%s\" gets only the least that "
                 "hardware can give",
                 config_class_at(config, i)->name);
    }
    warn_of_rules(warner);
    for (size_t i = 0; i < config_multicast_group_count(config); i++)
        warn_of_multicast(warner, config_multicast_group_at(config, i));
}

void config_each_warning(const struct config *config,
                         void (*visit)(void *context, const char *warning), void *context)
{
    if (config->min_resp_timeout >= config->resp_timeout * config->max_attempts)
        visit(context, "Requests/MinRespTimeout uses up the whole budget of RespTimeout x "
                       "MaxAttempts, so MaxAttempts has no effect");
    if (config->max_per_node > config->max_parallel && config->max_parallel > 1)
        visit(context, "Requests/MaxPerNode above MaxParallel has no effect");
    if (config->host_hoq_life == CONFIG_INFINITE_LIFETIME)
        visit(context, "with an infinite Links/HostHoqLife, one hung host can stall the fabric");
    config_warn_of_keys(config, visit, context);
    warn_of_policy(&(struct warner){config, visit, context});
}
