#include "sa/sa.h"

#include "cs/alloc.h"
#include "sa/registry/registry.h"
#include "sa/wire/filter.h"

#include <stdlib.h>
#include <string.h>

static void list_groups(const struct sa_slots *slots, struct sa_listing *listing)
{
    listing->groups = cs_alloc(sa_slots_count(slots), sizeof(*listing->groups));
    SA_EACH_ITEM(const struct sa_group, group, slot, slots) {
        struct sa_listed_group *listed = &listing->groups[listing->group_count++];
        memcpy(listed->record, group->record, sizeof(listed->record));
        listed->members = cs_alloc(group->member_count, sizeof(*listed->members));
        for (size_t i = 0; i < group->member_count; i++) {
            const struct sa_member *member = &group->members[i];

            if (!member->endport->is_away)
                listed->members[listed->member_count++] = (struct sa_listed_member){
                    member->guid, member->endport->guid, member->join_state};
        }
    }
}

static void list_services(const struct sa_slots *slots, struct sa_listing *listing)
{
    listing->services = cs_alloc(sa_slots_count(slots), sizeof(*listing->services));
    SA_EACH_ITEM(const struct sa_service, service, slot, slots) {
        if (service->provider->is_away)
            continue;

        struct sa_listed_service *listed = &listing->services[listing->service_count++];
        memcpy(listed->record, service->record, sizeof(listed->record));
        sa_layout_redact(&sa_service_layout, listed->record);
        listed->has_key = sa_service_has_key(service->record);
        listed->port_guid = service->provider->guid;
        listed->expires = service->expires;
    }
}

static void list_aliases(const struct sa_endports *endports, struct sa_listing *listing)
{
    size_t count = endports->by_guid.count - sa_slots_count(&endports->slots);

    listing->aliases = cs_alloc(count, sizeof(*listing->aliases));
    for (uint32_t at = 0; listing->alias_count < count; at++) {
        const struct sa_endport *endport = endports->slots.items[at];

        for (unsigned slot = 1; endport && endport->aliases && slot < SA_GUID_SLOTS; slot++) {
            if (endport->aliases[slot])
                listing->aliases[listing->alias_count++] =
                    (struct sa_alias){endport->guid, endport->aliases[slot], (uint8_t)slot};
        }
    }
}

static void list_troubles(const struct sa_registry *registry, struct sa_listing *listing)
{
    SA_EACH_INDEXED(slot, &registry->endports.troubled, 0) {
        const struct sa_endport *endport = registry->endports.slots.items[slot];

        if (endport->too_slow && listing->slow_ports++ == 0)
            listing->slow_port_guid = endport->guid;
        if (!endport->lacked_mlid_at || endport->is_away)
            continue;
        listing->ports_without_mlid++;
        if (endport->lacked_mlid_at > listing->lacked_mlid_at) {
            listing->lacked_mlid_at = endport->lacked_mlid_at;
            listing->port_without_mlid_guid = endport->guid;
        }
    }
    if (registry->without_mlid)
        listing->partition_without_mlid = cs_strdup(registry->without_mlid->name);
}

struct sa_listing sa_listing_of(const struct sa_registry *registry, unsigned parts)
{
    struct sa_listing listing = {.serving = registry->view != NULL};

    if (parts & SA_LIST_GROUPS)
        list_groups(&registry->groups.slots, &listing);
    if (parts & SA_LIST_SERVICES)
        list_services(&registry->services.slots, &listing);
    if (parts & SA_LIST_TROUBLES)
        list_troubles(registry, &listing);
    if (parts & SA_LIST_ALIASES)
        list_aliases(&registry->endports, &listing);
    return listing;
}

void sa_listing_free(struct sa_listing *listing)
{
    for (size_t i = 0; i < listing->group_count; i++)
        free(listing->groups[i].members);
    free(listing->groups);
    free(listing->services);
    free(listing->aliases);
    free(listing->partition_without_mlid);
}
