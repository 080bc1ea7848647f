#include "sm/plan/watch.h"

#include "config/settings.h"
#include "cs/alloc.h"
#include "cs/text.h"
#include "fabric/changes.h"
#include "fabric/names.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_NAMED = 4
};

enum holder {
    PORT,
    PORT_OR_NODE,
    ANY, /* a system too */
};

/* A GUID in the config. */
struct mention {
    uint64_t guid;
    const char *word;
    uint32_t list; /* a group's index; the two lists of the settings follow */
    uint32_t next; /* of the same GUID */
    enum holder holder;
};

struct sm_watch {
    struct config config;
    struct fabric *seen;

    struct mention *mentions; /* in the order of their lists */
    size_t count, room;
    struct cs_map by_guid;
    struct fabric_changes absent; /* of the mentions */
    struct cs_map systems;        /* how many nodes each has that is mentioned */

    struct fabric_changes hidden; /* of the ports: those whose tenant's key is not at index 0 */
    unsigned hidden_count;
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

/* ---- GUIDs that no port has ---- */

static void add_mention(struct sm_watch *watch, struct mention mention)
{
    mention.next = cs_map_get(&watch->by_guid, mention.guid);
    cs_map_put(&watch->by_guid, mention.guid, (uint32_t)watch->count);
    *CS_APPEND(watch->mentions, watch->count, watch->room) = mention;
}

/* A range is no GUID, and may well be empty. */
static void add_mentions(struct sm_watch *watch, const struct cs_names *words, uint32_t list,
                         enum holder holder)
{
    for (size_t i = 0; i < words->count; i++) {
        struct mention mention = {.word = words->items[i], .list = list, .holder = holder};

        if (cs_parse_guid(mention.word, &mention.guid))
            add_mention(watch, mention);
    }
}

struct sm_watch *sm_watch_create(const struct config *config)
{
    struct sm_watch *watch = cs_alloc(1, sizeof(*watch));
    uint32_t list = 0;

    watch->config = config_share(config);
    for (; list < policy_group_count(config->policy); list++) {
        const struct policy_group *group = policy_group_at(config->policy, list);

        add_mentions(watch, &group->guids, list, PORT_OR_NODE);
        add_mentions(watch, &group->port_guids, list, PORT_OR_NODE);
        add_mentions(watch, &group->system_guids, list, ANY);
    }
    add_mentions(watch, &config->allowed_managers, list, PORT_OR_NODE);
    for (size_t i = 0; i < config->fixed_lids.count; i++) {
        struct mention mention = {.word = config->fixed_lids.items[i], .list = list + 1};
        struct cs_error error;
        uint64_t lid;

        if (config_parse_fixed_lid(mention.word, &mention.guid, &lid, &error))
            add_mention(watch, mention);
    }
    return watch;
}

void sm_watch_destroy(struct sm_watch *watch)
{
    if (!watch)
        return;
    config_release(&watch->config);
    fabric_release(watch->seen);
    free(watch->mentions);
    cs_map_clear(&watch->by_guid);
    fabric_changes_free(&watch->absent);
    cs_map_clear(&watch->systems);
    fabric_changes_free(&watch->hidden);
    free(watch);
}

static uint32_t nodes_of_system(const struct sm_watch *watch, uint64_t guid)
{
    uint32_t count = cs_map_get(&watch->systems, guid);

    return count == CS_MAP_NONE ? 0 : count;
}

static void count_system(struct sm_watch *watch, const struct fabric_node *node, int more)
{
    uint64_t guid = node->info.system_guid;

    if (!fabric_is_away(node) && cs_map_get(&watch->by_guid, guid) != CS_MAP_NONE)
        cs_map_put(&watch->systems, guid, nodes_of_system(watch, guid) + (uint32_t)more);
}

static void check_mention(struct sm_watch *watch, const struct fabric *fabric, uint32_t index)
{
    const struct mention *mention = &watch->mentions[index];
    bool is_there =
        fabric_find_port(fabric, mention->guid) != FABRIC_NONE ||
        (mention->holder != PORT && fabric_find_node(fabric, mention->guid) != FABRIC_NONE) ||
        (mention->holder == ANY && nodes_of_system(watch, mention->guid));

    (is_there ? fabric_changes_remove : fabric_changes_add)(&watch->absent, index);
}

static void check_guid(struct sm_watch *watch, const struct fabric *fabric, uint64_t guid)
{
    for (uint32_t at = cs_map_get(&watch->by_guid, guid); at != CS_MAP_NONE;
         at = watch->mentions[at].next)
        check_mention(watch, fabric, at);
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

static void report_absent_guids(const struct sm_watch *watch, struct fabric_findings *problems)
{
    const struct policy *policy = watch->config.policy;
    struct examples settings[2] = {0}, absent = {0};
    unsigned groups = 0;

    FABRIC_EACH_CHANGED_NODE(at, &watch->absent) {
        const struct mention *mention = &watch->mentions[at];
        uint32_t next = fabric_changes_next(&watch->absent, at + 1);

        if (mention->list >= policy_group_count(policy)) {
            add_example(&settings[mention->list - policy_group_count(policy)], mention->word);
            continue;
        }
        if (groups < MOST_NAMED)
            add_example(&absent, mention->word);
        if (next != FABRIC_NONE && watch->mentions[next].list == mention->list)
            continue;
        report_absent(&absent, "the group \"", policy_group_at(policy, mention->list)->name,
                      problems);
        absent = (struct examples){0};
        groups++;
    }
    if (groups > MOST_NAMED)
        fabric_findings_add(problems, FABRIC_NOTICE, FINDING_GUID_ABSENT,
                            "%u groups in all have GUIDs that no port has", groups);
    report_absent(&settings[0], "Security/AllowedManagers", "", problems);
    report_absent(&settings[1], "Subnet/FixedLids", "", problems);
}

/* ---- Tenants whose key is not at index 0 ---- */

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
    for (size_t i = 1, count = fabric_pkey_count(view->fabric, port); i < count; i++) {
        const struct policy_partition *partition =
            keys[i] & FABRIC_PKEY_FULL ? sa_partition_of(view, keys[i]) : NULL;

        if (partition && partition->pkey != FABRIC_PKEY_DEFAULT)
            return partition;
    }
    return NULL;
}

static void check_port(struct sm_watch *watch, const struct sa_view *view, fabric_port_id port)
{
    bool is_hidden = policy_partition_count(watch->config.policy) > 1 &&
                     is_known_host(view->fabric, port) && hidden_tenant(view, port);

    watch->hidden_count -= fabric_changes_have(&watch->hidden, port);
    watch->hidden_count += is_hidden;
    (is_hidden ? fabric_changes_add : fabric_changes_remove)(&watch->hidden, port);
}

static void report_index_zero(const struct sm_watch *watch, const struct sa_view *view,
                              struct fabric_findings *problems)
{
    fabric_port_id example = fabric_changes_next(&watch->hidden, 0);

    if (watch->hidden_count)
        fabric_findings_add(
            problems, FABRIC_NOTICE, FINDING_PKEY_NOT_AT_INDEX_ZERO,
            "the tenant's key is not at index 0, where NCCL looks, on %u port%s, such as %s "
            "in \"%s\"; name its groups in the partition's <IndexZero>",
            watch->hidden_count, cs_plural(watch->hidden_count),
            fabric_port_name(view->fabric, example).text, hidden_tenant(view, example)->name);
}

/* ---- Both together ---- */

static void check_all(struct sm_watch *watch, const struct sa_view *view)
{
    cs_map_clear(&watch->systems);
    fabric_changes_free(&watch->hidden);
    watch->hidden_count = 0;
    FABRIC_EACH_NODE(id, view->fabric)
        count_system(watch, fabric_node(view->fabric, id), 1);
    for (uint32_t index = 0; index < watch->count; index++)
        check_mention(watch, view->fabric, index);
    FABRIC_EACH_END_PORT(port, view->fabric)
        check_port(watch, view, port);
}

static void check_node(struct sm_watch *watch, const struct fabric *fabric,
                       const struct fabric_node *node, int more)
{
    count_system(watch, node, more);
    check_guid(watch, fabric, node->info.guid);
    check_guid(watch, fabric, node->info.system_guid);
}

static void check_differences(struct sm_watch *watch, const struct sa_view *view)
{
    const struct fabric *before = watch->seen, *fabric = view->fabric;

    FABRIC_EACH_DIFFERING_NODE(id, before, fabric) {
        if (id < before->node_count)
            check_node(watch, fabric, fabric_node(before, id), -1);
        check_node(watch, fabric, fabric_node(fabric, id), 1);
    }
    FABRIC_EACH_DIFFERING_PORT(port, before, fabric) {
        if (port < before->port_count)
            check_guid(watch, fabric, fabric_port(before, port)->guid);
        check_guid(watch, fabric, fabric_port(fabric, port)->guid);
        check_port(watch, view, port);
    }
    FABRIC_EACH_DIFFERING_ENDPOINT(id, before, fabric) {
        if (fabric_endpoint(fabric, id)->port != FABRIC_NONE)
            check_port(watch, view, fabric_endpoint(fabric, id)->port);
    }
}

void sm_watch_follow(struct sm_watch *watch, const struct sa_view *view)
{
    if (watch->seen == view->fabric)
        return;
    (fabric_follows(watch->seen, view->fabric) ? check_differences : check_all)(watch, view);
    fabric_release(watch->seen);
    watch->seen = fabric_share(view->fabric);
}

void sm_watch_report(const struct sm_watch *watch, const struct sa_view *view,
                     struct fabric_findings *problems)
{
    report_absent_guids(watch, problems);
    report_index_zero(watch, view, problems);
}

/* ---- Links that are too slow for IPoIB ---- */

static bool is_shut_out(const struct sa_view *view, fabric_port_id port,
                        const struct policy_partition *partition)
{
    const struct fabric_port_info *info = &fabric_port(view->fabric, port)->info;
    uint32_t mbps = fabric_link_rate(info);

    return partition->ipoib && (info->settings.mtu < CS_MIN(partition->mtu, view->trunk_mtu) ||
                                (mbps && mbps < partition->rate));
}

void sm_warn_of_slow_links(const struct sa_view *view, struct fabric_findings *problems)
{
    const struct fabric *fabric = view->fabric;
    const struct policy_partition *first = NULL;
    struct examples hosts = {0};

    FABRIC_EACH_PORT(port, fabric) {
        size_t count = is_known_host(fabric, port) ? fabric_pkey_count(fabric, port) : 0;
        const uint16_t *keys = count ? fabric_pkeys(fabric, port) : NULL;

        for (size_t i = 0; i < count; i++) {
            uint16_t key = keys[i];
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
