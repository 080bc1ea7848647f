/* Settings that are valid, but have no effect, hardly the one that their author meant, or leave the
 * fabric open to attack. */
#include "config/settings.h"
#include "cs/alloc.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

struct warner {
    const struct config *config;
    config_remarker *visit;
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

static void warn_of_group(const struct warner *warner, const struct policy_group *group)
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

static void warn_of_partition(const struct warner *warner, const struct policy_partition *partition)
{
    const struct config *config = warner->config;
    bool has_full = partition->full.count || partition->both.count;

    if (!has_full && partition->pkey != FABRIC_PKEY_DEFAULT)
        warn(warner, "the partition \"%s\" has no full members, so nobody can talk in it",
             partition->name);
    if (!has_full && policy_partition_count(config->policy) == 1)
        warn(warner,
             "the only partition, \"%s\", has no full members but the SM, so hosts cannot reach "
             "each other; add <Full>all</Full> to let them",
             partition->name);
    if (partition->ipoib && partition->mtu > config->max_mtu &&
        policy_has_partitions(config->policy))
        warn(warner, "the Mtu of the partition \"%s\" is lowered to Links/MaxMtu", partition->name);
}

static bool is_any(void *context, uint16_t pkey)
{
    (void)context, (void)pkey;
    return true;
}

static void warn_of_rules(const struct warner *warner)
{
    const struct policy *policy = warner->config->policy;
    size_t count = policy_item_count(policy, POLICY_PATH_RULE);

    for (size_t i = 0; i < count; i++) {
        const struct policy_path_rule *rule = &policy_item_at(policy, POLICY_PATH_RULE, i)->rule;
        bool has_conditions = rule->from.count || rule->to.count || rule->service_ids.count ||
                              rule->pkeys.count || rule->qos_classes.count;

        if (rule->terms.pkeys.count && !policy_first_pkey(policy, &rule->terms, is_any, NULL))
            warn(warner, "no partition has the UsePKey of the rule \"%s\", so it allows no path",
                 rule->name);
        if (!has_conditions && i + 1 < count) {
            warn(warner, "the rule \"%s\" has no conditions, so those after it have no effect",
                 rule->name);
            return;
        }
    }
}

/* IPoIB asks for a group with the values of its partition's broadcast group. */
static void warn_of_multicast(const struct warner *warner,
                              const struct policy_multicast_group *group)
{
    const struct policy_partition *partition =
        policy_find_partition(warner->config->policy, (uint16_t)group->pkey);
    bool differs =
        partition->ipoib && (group->mtu != partition->mtu || group->rate != partition->rate ||
                             group->qkey != partition->qkey);

    for (size_t i = 0; i < group->mgids.count; i++) {
        uint16_t pkey = policy_ipoib_pkey(group->mgids.items[i]);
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
    const struct policy *policy = warner->config->policy;

    for (size_t i = 0; i < policy_group_count(policy); i++)
        warn_of_group(warner, policy_group_at(policy, i));
    for (size_t i = 0; i < policy_partition_count(policy); i++)
        warn_of_partition(warner, policy_partition_at(policy, i));
    for (size_t i = 0; i < policy_class_count(policy); i++) {
        if (policy_class_share(policy, i) == 0)
            warn(warner,
                 "the other shares add up to 100%%, so the class \"%s\" gets only the least that "
                 "hardware can give",
                 policy_class_at(policy, i)->name);
    }
    warn_of_rules(warner);
    for (size_t i = 0; i < policy_multicast_group_count(policy); i++)
        warn_of_multicast(warner, policy_multicast_group_at(policy, i));
}

struct remark {
    bool applies;
    const char *text;
};

static void visit_remarks(const struct remark *remarks, size_t count, config_remarker *visit,
                          void *context)
{
    for (size_t i = 0; i < count; i++) {
        if (remarks[i].applies)
            visit(context, remarks[i].text);
    }
}

void config_each_exposure(const struct config *config, config_remarker *visit, void *context)
{
    const struct config_secrets *secrets = &config->secrets;
    bool has_m_key = config->m_key != CONFIG_M_KEY_OFF;
    const struct remark remarks[] = {
        {!has_m_key, "root on any host can reconfigure every port and switch: set Security/MKey"},
        {has_m_key && config->m_key_protection == 0,
         "root on any host can read the M_Key from a port: raise Security/MKeyProtection"},
        {config->m_key == CONFIG_M_KEY_SHARED,
         "every host is sent the M_Key that opens all ports: set Security/MKey to per-port"},
        {secrets->sm_key <= CONFIG_PUBLIC_KEY,
         "the SM_Key is a public default: put an sm_key into the key file"},
        {config_peer_key_is_public(secrets),
         "any host can pose as a standby and copy the master's state: put a peer_secret into the "
         "key file"},
        {!config->allowed_managers.count,
         "any port that has the SM_Key may become master: list Security/AllowedManagers"},
        {secrets->sa_key <= CONFIG_PUBLIC_KEY,
         "the SA trusts any full member of the default partition: put an sa_key into the key file"},
        {!config->check_sources,
         "a host can make SA requests in another's name: turn on Security/CheckSources"},
        {config->spoofed_guids == CONFIG_REPORT,
         "a node that copies a GUID gets in when its owner goes down: set Security/SpoofedGuids "
         "to quarantine"},
        {!config->enforce_cabling,
         "whatever is plugged in joins the fabric: give a Cabling/Plan, and Enforce it"},
    };

    visit_remarks(remarks, CS_COUNT(remarks), visit, context);
}

void config_each_warning(const struct config *config, config_remarker *visit, void *context)
{
    const struct config_secrets *secrets = &config->secrets;
    bool has_m_key = config->m_key != CONFIG_M_KEY_OFF;
    const struct remark remarks[] = {
        {config->min_resp_timeout >= config->resp_timeout * config->max_attempts,
         "Requests/MinRespTimeout uses up the whole budget of RespTimeout x MaxAttempts, so "
         "MaxAttempts has no effect"},
        {config->max_per_node > config->max_parallel && config->max_parallel > 1,
         "Requests/MaxPerNode above MaxParallel has no effect"},
        {config->host_hoq_life == CONFIG_INFINITE_LIFETIME,
         "with an infinite Links/HostHoqLife, one hung host can stall the fabric"},
        {!has_m_key && (secrets->m_key || config_secret_is_set(&secrets->m_key_secret)),
         "the key file has an M_Key, but Security/MKey is off, so ports get none"},
        {has_m_key && config->m_key_protection && !config->m_key_lease,
         "with no Security/MKeyLease, a port whose key is lost stays locked until it is reset"},
    };

    visit_remarks(remarks, CS_COUNT(remarks), visit, context);
    warn_of_policy(&(struct warner){config, visit, context});
}
