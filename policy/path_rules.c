/* Finds the rule that a query for a path falls under. */
#include "policy/rules.h"

#include "cs/alloc.h"

/* The groups of a path's end, which are worked out only if a rule asks. */
struct end {
    fabric_port_id port;
    bool known;
    bool inside[CONFIG_MOST_GROUPS + CONFIG_BUILT_IN_GROUPS];
};

static bool admits_number(const struct config_ranges *ranges, const uint64_t *number)
{
    return !ranges->count || (number && config_ranges_hold(ranges, *number));
}

static bool admits_end(const struct config_policy *policy, const struct fabric *fabric,
                       const struct config_indexes *groups, struct end *end)
{
    if (!groups->count)
        return true;
    if (!end->known)
        config_judge_groups(policy, &policy->groups_of_rules, fabric, end->port, end->inside);
    end->known = true;
    return config_in_any(groups, end->inside);
}

const struct config_path_terms *config_path_terms(const struct config *config,
                                                  const struct fabric *fabric,
                                                  const struct config_path_query *query)
{
    const struct config_policy *policy = config_policy_of(config);
    const struct config_items *rules = &policy->lists[CONFIG_PATH_RULE];
    uint64_t base = query->pkey ? *query->pkey & FABRIC_PKEY_BASE : 0;
    struct end from;
    struct end to;

    from.port = query->from;
    to.port = query->to;
    from.known = to.known = false;
    for (size_t i = 0; i < rules->count; i++) {
        const struct config_item *rule = &rules->items[i];

        if (admits_number(&rule->service_ids, query->service_id) &&
            admits_number(&rule->qos_classes, query->qos_class) &&
            admits_number(&rule->pkeys, query->pkey ? &base : NULL) &&
            admits_end(policy, fabric, &rule->from, &from) &&
            admits_end(policy, fabric, &rule->to, &to))
            return &rule->terms;
    }
    return NULL;
}

static unsigned bit_of_sl(uint64_t sl)
{
    return sl < CONFIG_SLS ? 1U << sl : 0;
}

uint16_t config_sls_in_use(const struct config *config)
{
    const struct config_items *rules = &config_policy_of(config)->lists[CONFIG_PATH_RULE];
    unsigned sls = 1;

    for (unsigned sl = 0; sl < CONFIG_SLS; sl++)
        sls |= (unsigned)(config_class_of_sl(config, sl) != 0) << sl;
    for (size_t i = 0; i < rules->count; i++)
        sls |= bit_of_sl(rules->items[i].terms.sl);
    for (size_t i = 0; i < config_partition_count(config); i++)
        sls |= bit_of_sl(config_partition_at(config, i)->sl);
    for (size_t i = 0; i < config_multicast_group_count(config); i++)
        sls |= bit_of_sl(config_multicast_group_at(config, i)->sl);
    return (uint16_t)sls;
}

struct config_choice config_class_of_terms(const struct config *config,
                                           const struct config_path_terms *terms)
{
    return (struct config_choice){config_class_of_sl(config, (unsigned)terms->sl),
                                  (uint8_t)terms->sl, CONFIG_BY_PATH_RULE};
}

uint16_t config_first_pkey(const struct config *config, const struct config_path_terms *terms,
                           bool (*suits)(void *context, uint16_t pkey), void *context)
{
    for (size_t i = 0; i < terms->pkeys.count; i++) {
        const struct config_range *range = &terms->pkeys.items[i];

        for (size_t at = 0; at < config_partition_count(config); at++) {
            uint64_t pkey = config_partition_at(config, at)->pkey;

            if (pkey >= range->least && pkey <= range->most && suits(context, (uint16_t)pkey))
                return (uint16_t)pkey;
        }
    }
    return 0;
}
