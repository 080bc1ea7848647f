#include "sm/plan/warnings.h"

#include "config/settings.h"
#include "cs/alloc.h"
#include "cs/map.h"
#include "cs/text.h"
#include "fabric/names.h"
#include "policy/policy.h"
#include "sm/mkey/m_keys.h"

#include <stdio.h>
#include <string.h>

enum {
    MOST_NAMED = 4
};

/* A list for a sentence, of which only the first few are named. */
struct examples {
    unsigned count;
    char text[240];
};

static void add_example(struct examples *examples, const char *name)
{
    size_t used = strlen(examples->text);

    if (examples->count++ < MOST_NAMED)
        snprintf(examples->text + used, sizeof(examples->text) - used, "%s%s", used ? ", " : "",
                 name);
    else if (examples->count == MOST_NAMED + 1)
        snprintf(examples->text + used, sizeof(examples->text) - used, " and others");
}

static bool has_system(const struct fabric *fabric, struct cs_map *systems, uint64_t guid)
{
    bool is_indexed = systems->count > 0;

    for (fabric_node_id id = 0; !is_indexed && id < fabric->node_count; id++)
        cs_map_put(systems,
                   fabric_node(fabric, id)->info.system_guid
                       ? fabric_node(fabric, id)->info.system_guid
                       : 1,
                   id);
    return cs_map_get(systems, guid) != CS_MAP_NONE;
}

/* A range is no GUID, and may well be empty. */
static void find_absent(const struct fabric *fabric, const struct cs_names *words,
                        struct cs_map *systems, struct examples *absent)
{
    for (size_t i = 0; i < words->count; i++) {
        uint64_t guid;

        if (!cs_parse_guid(words->items[i], &guid) ||
            fabric_find_port(fabric, guid) != FABRIC_NONE ||
            fabric_find_node(fabric, guid) != FABRIC_NONE ||
            (systems && has_system(fabric, systems, guid)))
            continue;
        add_example(absent, words->items[i]);
    }
}

static void report_absent(const struct examples *absent, const char *kind, const char *name,
                          struct fabric_findings *problems)
{
    if (absent->count)
        fabric_findings_add(
            problems, FABRIC_NOTICE, FINDING_GUID_ABSENT,
            "%s%s%s has %u GUID%s that no port has: %s; the host may be off, or have a new adapter",
            kind, name, *name ? "\"" : "", absent->count, cs_plural(absent->count), absent->text);
}

void sm_report_absent_guids(const struct config *config, const struct fabric *fabric,
                            struct fabric_findings *problems)
{
    struct cs_map systems = {0};
    struct examples absent = {0};
    unsigned groups = 0;

    for (size_t i = 0; i < policy_group_count(config->policy); i++) {
        const struct policy_group *group = policy_group_at(config->policy, i);

        absent = (struct examples){0};
        find_absent(fabric, &group->guids, NULL, &absent);
        find_absent(fabric, &group->port_guids, NULL, &absent);
        find_absent(fabric, &group->system_guids, &systems, &absent);
        if (absent.count && groups++ < MOST_NAMED)
            report_absent(&absent, "the group \"", group->name, problems);
    }
    if (groups > MOST_NAMED)
        fabric_findings_add(problems, FABRIC_NOTICE, FINDING_GUID_ABSENT,
                            "%u groups in all have GUIDs that no port has", groups);
    cs_map_clear(&systems);

    absent = (struct examples){0};
    find_absent(fabric, &config->allowed_managers, NULL, &absent);
    report_absent(&absent, "Security/AllowedManagers", "", problems);

    absent = (struct examples){0};
    for (size_t i = 0; i < config->fixed_lids.count; i++) {
        struct cs_error error;
        uint64_t guid, lid;

        if (config_parse_fixed_lid(config->fixed_lids.items[i], &guid, &lid, &error) &&
            fabric_find_port(fabric, guid) == FABRIC_NONE)
            add_example(&absent, config->fixed_lids.items[i]);
    }
    report_absent(&absent, "Subnet/FixedLids", "", problems);
}

static bool is_known_host(const struct fabric *fabric, fabric_port_id port)
{
    return fabric_pkeys(fabric, port) && fabric_pkey_count(fabric, port) &&
           !fabric_on_switch(fabric, port) && fabric_peer(fabric, port) != FABRIC_NONE;
}

/* The tenant of a host that can reach nobody by index 0, or NULL. */
static const struct policy_partition *hidden_tenant(const struct sa_view *view, fabric_port_id port)
{
    const uint16_t *keys = fabric_pkeys(view->fabric, port);
    const struct policy_partition *first = sa_partition_of(view, keys[0]);

    if (keys[0] & FABRIC_PKEY_FULL || (first && first->pkey != FABRIC_PKEY_DEFAULT))
        return NULL;
    for (size_t i = 1; i < fabric_pkey_count(view->fabric, port); i++) {
        const struct policy_partition *partition =
            keys[i] & FABRIC_PKEY_FULL ? sa_partition_of(view, keys[i]) : NULL;

        if (partition && partition->pkey != FABRIC_PKEY_DEFAULT)
            return partition;
    }
    return NULL;
}

void sm_report_index_zero(const struct sa_view *view, struct fabric_findings *problems)
{
    const struct fabric *fabric = view->fabric;
    const struct policy_partition *first = NULL;
    fabric_port_id example = FABRIC_NONE;
    unsigned count = 0;

    FABRIC_EACH_PORT(port, fabric) {
        const struct policy_partition *tenant =
            is_known_host(fabric, port) ? hidden_tenant(view, port) : NULL;

        if (tenant && count++ == 0) {
            first = tenant;
            example = port;
        }
    }
    if (count)
        fabric_findings_add(
            problems, FABRIC_NOTICE, FINDING_PKEY_NOT_AT_INDEX_ZERO,
            "the tenant's key is not at index 0, where NCCL looks, on %u port%s, such as %s "
            "in \"%s\"; name its groups in the partition's <IndexZero>",
            count, cs_plural(count), fabric_port_name(fabric, example).text, first->name);
}

static bool is_shut_out(const struct sa_view *view, fabric_port_id port,
                        const struct policy_partition *partition)
{
    const struct fabric_port_info *info = &fabric_port(view->fabric, port)->info;
    uint32_t mbps = fabric_link_rate(info);

    return partition->ipoib && (info->settings.mtu < CS_MIN(partition->mtu, view->trunk_mtu) ||
                                (mbps && mbps < partition->rate));
}

void sm_report_shut_out(const struct sa_view *view, struct fabric_findings *problems)
{
    const struct fabric *fabric = view->fabric;
    const struct policy_partition *first = NULL;
    struct examples hosts = {0};

    FABRIC_EACH_PORT(port, fabric) {
        for (size_t i = 0; is_known_host(fabric, port) && i < fabric_pkey_count(fabric, port);
             i++) {
            uint16_t key = fabric_pkeys(fabric, port)[i];
            const struct policy_partition *partition =
                key & FABRIC_PKEY_BASE ? sa_partition_of(view, key) : NULL;

            if (!partition || !is_shut_out(view, port, partition))
                continue;
            first = first ? first : partition;
            add_example(&hosts, fabric_node_name(fabric, fabric_port(fabric, port)->node).text);
            break;
        }
    }
    if (first)
        fabric_findings_add(
            problems, FABRIC_FAULT, FINDING_IPOIB_WOULD_BE_REFUSED,
            "IPoIB would be refused to %u port%s whose link is below the Mtu or Rate of a "
            "partition, such as \"%s\": %s",
            hosts.count, cs_plural(hosts.count), first->name, hosts.text);
}

/* ---- Settings that do not work in the fabric's family ---- */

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
