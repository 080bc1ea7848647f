#include "sm/plan/warnings.h"

#include "policy/policy.h"
#include "sm/mkey/m_keys.h"

static void report_mtus(const struct config *config, const struct ib_family *family,
                        struct fabric_findings *problems)
{
    const char *first = NULL;

    if (config->max_mtu > family->largest_mtu && config->max_mtu != config_defaults().max_mtu)
        fabric_findings_add(problems, FABRIC_NOTICE, FINDING_SETTING_UNUSED,
                            "Links/MaxMtu above %u has no effect on %s", family->largest_mtu,
                            family->name);
    if (config->max_mtu < family->least_mtu)
        fabric_findings_add(
            problems, FABRIC_NOTICE, FINDING_SETTING_UNUSED,
            "Links/MaxMtu below %u has no effect on %s's links, which must carry the "
            "SA's packets",
            family->least_mtu, family->name);
    for (size_t i = 0; i < policy_partition_count(config->policy) && !first; i++) {
        if (policy_partition_at(config->policy, i)->mtu > family->largest_mtu)
            first = policy_partition_at(config->policy, i)->name;
    }
    for (size_t i = 0; i < policy_multicast_group_count(config->policy) && !first; i++) {
        if (policy_multicast_group_at(config->policy, i)->mtu > family->largest_mtu)
            first = policy_multicast_group_at(config->policy, i)->name;
    }
    if (first)
        fabric_findings_add(problems, FABRIC_NOTICE, FINDING_SETTING_UNUSED,
                            "an Mtu above %u, as \"%s\" has, has no effect on %s",
                            family->largest_mtu, first, family->name);
}

static void report_partitions(const struct config *config, const struct ib_family *family,
                              struct fabric_findings *problems)
{
    const struct policy_partition *usual =
        policy_find_partition(config->policy, FABRIC_PKEY_DEFAULT);
    const struct policy_partition *rival =
        policy_find_partition(config->policy, family->application_pkey);

    if (rival && (usual->full.count || usual->both.count))
        fabric_findings_add(
            problems, FABRIC_NOTICE, FINDING_SETTING_UNUSED,
            "the default partition has no effect on %s, where it would take the key "
            "0x%04x that \"%s\" has",
            family->name, family->application_pkey, rival->name);
    for (size_t i = 0; i < policy_partition_count(config->policy); i++) {
        const struct policy_partition *partition = policy_partition_at(config->policy, i);

        if (partition->enforce)
            continue;
        fabric_findings_add(
            problems, FABRIC_NOTICE, FINDING_SETTING_UNUSED,
            "turning Enforce off, as \"%s\" does, has no effect on %s, whose switches "
            "must always filter",
            partition->name, family->name);
        return;
    }
}

void sm_report_unused(const struct config *config, const struct ib_family *family,
                      struct fabric_findings *problems)
{
    report_mtus(config, family, problems);
    if (family->has_management_keys && policy_has_partitions(config->policy))
        report_partitions(config, family, problems);
    /* Where links tell who is at their other end, that is all that a key's derivation needs. */
    if (sm_m_keys_need_neighbours(config) && !config->cabling_plan && !family->doubt_neighbour)
        fabric_findings_add(
            problems, FABRIC_NOTICE, FINDING_STANDBY_NEEDS_PLAN,
            "with per-port M_Keys and Security/MKeyProtection above 1, a new standby "
            "needs a Cabling/Plan to find the master");
}
