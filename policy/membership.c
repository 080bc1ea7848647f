/* Which groups a port is in. */
#include "policy/rules.h"

#include "fabric/names.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A port as the rules of groups know it. */
struct candidate {
    char port_guid[CONFIG_TEXT_SIZE];
    char node_guid[CONFIG_TEXT_SIZE];
    char first_word[FABRIC_DESCRIPTION_SIZE + 1];
    char system_guid[CONFIG_TEXT_SIZE];
    const struct fabric_port *port;
    const struct fabric_node *node;
    bool is_local;
};

static int compare_word(const void *word, const void *item)
{
    return strcmp(word, *(const char *const *)item);
}

static bool lists(const struct config_names *names, const char *word)
{
    return names->count &&
           bsearch(word, (const void *)names->items, names->count, sizeof(char *), compare_word);
}

static bool takes(const struct config_item *item, const struct candidate *port)
{
    const struct config_group *group = &item->group;

    for (size_t i = 0; i < group->descriptions.count; i++) {
        const char *pattern = group->descriptions.items[i];

        if (fnmatch(pattern, port->first_word, FNM_CASEFOLD) == 0 ||
            fnmatch(pattern, port->node->description, FNM_CASEFOLD) == 0)
            return true;
    }
    return lists(&group->guids, port->port_guid) || lists(&group->guids, port->node_guid) ||
           config_ranges_hold(&item->port_guids, port->port->guid) ||
           lists(&group->system_guids, port->system_guid) ||
           lists(&group->types, fabric_type_name(port->node->info.type)) ||
           (port->is_local && strcmp(group->name, CONFIG_SM_GROUP) == 0);
}

static bool bars(const struct config_item *item, const struct candidate *port, const bool *inside)
{
    return config_in_any(&item->excepted, inside) ||
           (item->port_numbers.count &&
            !config_ranges_hold(&item->port_numbers, port->port->number));
}

bool config_in_any(const struct config_indexes *groups, const bool *inside)
{
    for (size_t i = 0; i < groups->count; i++) {
        if (inside[groups->items[i]])
            return true;
    }
    return false;
}

void config_judge_groups(const struct config_policy *policy, const struct config_indexes *order,
                         const struct fabric *fabric, fabric_port_id port, bool *inside)
{
    const struct fabric_node *node = fabric_node_of(fabric, port);
    struct candidate candidate = {
        .port = &fabric->ports[port], .node = node, .is_local = port == fabric->local_port};

    snprintf(candidate.port_guid, CONFIG_TEXT_SIZE, FABRIC_GUID, fabric->ports[port].guid);
    snprintf(candidate.node_guid, CONFIG_TEXT_SIZE, FABRIC_GUID, node->info.guid);
    snprintf(candidate.system_guid, CONFIG_TEXT_SIZE, FABRIC_GUID, node->info.system_guid);
    memcpy(candidate.first_word, node->description, strcspn(node->description, " "));
    for (size_t i = 0; i < order->count; i++) {
        const struct config_item *item = &policy->lists[CONFIG_GROUP].items[order->items[i]];

        inside[order->items[i]] =
            (config_in_any(&item->included, inside) || takes(item, &candidate)) &&
            !bars(item, &candidate, inside);
    }
}

void config_port_groups(const struct config *config, const struct fabric *fabric,
                        fabric_port_id port, bool *inside)
{
    const struct config_policy *policy = config_policy_of(config);

    config_judge_groups(policy, &policy->group_order, fabric, port, inside);
}
