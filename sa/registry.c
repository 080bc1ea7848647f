#include "sa/registry.h"

#include "config/policy.h"
#include "cs/alloc.h"
#include "ib/codes.h"

#include <string.h>

#define BROADCAST_NUMBER UINT32_MAX

static void sign(const struct sa_view *view, fabric_port_id issuer, uint8_t *notice)
{
    ib_put(notice + SA_NOTICE_ISSUER_AT, SA_GID_PREFIX, view->config->prefix);
    ib_put(notice + SA_NOTICE_ISSUER_AT, SA_GID_GUID, view->fabric->ports[issuer].guid);
}

static struct sa_event own_event(const struct sa_view *view, uint16_t trap)
{
    struct sa_event event = {.port = FABRIC_NONE};

    ib_put(event.notice, IB_NOTICE_GENERIC, true);
    ib_put(event.notice, IB_NOTICE_TYPE, SA_NOTICE_OF_SUBNET_MANAGEMENT);
    ib_put(event.notice, IB_NOTICE_PRODUCER, SA_NOTICE_FROM_CLASS_MANAGER);
    ib_put(event.notice, IB_NOTICE_TRAP, trap);
    ib_put(event.notice, IB_NOTICE_ISSUER_LID, sa_lid_of(view, view->fabric->local_port));
    sign(view, view->fabric->local_port, event.notice);
    return event;
}

static void announce_group(void *self, uint16_t trap, const struct sa_group *group)
{
    struct sa_registry *registry = self;
    struct sa_event event = own_event(registry->view, trap);

    event.group = group;
    memcpy(event.notice + SA_NOTICE_SUBJECT_AT, group->record, SA_GID_SIZE);
    sa_subscriptions_publish(&registry->subscriptions, registry->view, &event);
}

void sa_registry_announce_guid(struct sa_registry *registry, uint16_t trap, fabric_port_id port,
                               uint64_t guid)
{
    struct sa_event event = own_event(registry->view, trap);

    event.port = port;
    ib_put(event.notice + SA_NOTICE_SUBJECT_AT, SA_GID_PREFIX, registry->config->prefix);
    ib_put(event.notice + SA_NOTICE_SUBJECT_AT, SA_GID_GUID, guid);
    sa_subscriptions_publish(&registry->subscriptions, registry->view, &event);
}

void sa_registry_forward_trap(struct sa_registry *registry, const uint8_t notice[SA_TRAP_SIZE])
{
    const struct sa_view *view = registry->view;
    fabric_lid issuer = ib_get(notice, IB_NOTICE_ISSUER_LID);

    if (!view)
        return;

    /* The SM's own port may report LID 0. */
    struct sa_event event = {.port = issuer ? fabric_find_lid(view->fabric, issuer)
                                            : view->fabric->local_port};
    if (event.port == FABRIC_NONE)
        return;
    memcpy(event.notice, notice, SA_TRAP_SIZE);
    sign(view, event.port, event.notice);
    sa_subscriptions_publish(&registry->subscriptions, view, &event);
}

void sa_registry_init(struct sa_registry *registry, const struct config *config, struct mai *mai,
                      struct cs_bell *bell, struct cs_counters *counters)
{
    *registry = (struct sa_registry){
        .config = config,
        .groups = {.announce = announce_group, .listener = registry},
    };
    sa_subscriptions_init(&registry->subscriptions, mai, bell, counters);
}

static void forget_all(struct sa_registry *registry)
{
    sa_groups_clear(&registry->groups);
    sa_services_clear(&registry->services);
    sa_subscriptions_clear(&registry->subscriptions);
    sa_clients_clear(&registry->clients);
    sa_view_release(registry->view);
    registry->view = NULL;
    registry->without_mlid = NULL;
}

void sa_registry_finish(struct sa_registry *registry)
{
    forget_all(registry);
    sa_subscriptions_finish(&registry->subscriptions);
}

/* Hosts join it with too few components to create it, and have no carrier until they can. */
static void add_broadcast_group(struct sa_registry *registry,
                                const struct config_partition *partition)
{
    const struct config *config = registry->config;
    uint16_t pkey = (uint16_t)(partition->pkey | FABRIC_PKEY_FULL);
    uint8_t record[SA_MEMBER_SIZE] = {SA_MULTICAST_BYTE};

    ib_put(record, SA_MGID_TRANSIENT, true);
    ib_put(record, SA_MGID_SCOPE, UMAD_SA_MCM_ADDR_SCOPE_LINK_LOCAL);
    ib_put(record, SA_MGID_SIGNATURE, SA_SIGNATURE_IPV4);
    ib_put(record, SA_MGID_PKEY, pkey);
    ib_put(record, SA_MGID_NUMBER, BROADCAST_NUMBER);
    if (!partition->ipoib || sa_find_group(&registry->groups, record))
        return;
    ib_put(record, SA_MEMBER_QKEY, partition->qkey);
    ib_put(record, SA_MEMBER_PKEY, pkey);
    ib_put(record, SA_MEMBER_MTU_SELECTOR, UMAD_SA_SELECTOR_EXACTLY);
    ib_put(record, SA_MEMBER_MTU, ib_mtu_code(CS_MIN(partition->mtu, registry->view->trunk_mtu)));
    ib_put(record, SA_MEMBER_RATE_SELECTOR, UMAD_SA_SELECTOR_EXACTLY);
    ib_put(record, SA_MEMBER_RATE, ib_rate_code((uint32_t)partition->rate, UINT16_MAX));
    ib_put(record, SA_MEMBER_LIFETIME_SELECTOR, UMAD_SA_SELECTOR_EXACTLY);
    ib_put(record, SA_MEMBER_LIFETIME, config->subnet_timeout);
    ib_put(record, SA_MEMBER_SL, config_class_of_group(config, pkey, record).sl);
    ib_put(record, SA_MEMBER_SCOPE, UMAD_SA_MCM_ADDR_SCOPE_LINK_LOCAL);

    struct sa_group *group = sa_groups_add(&registry->groups, record, registry->view->mlid_count);
    if (group)
        group->permanent = true;
    else
        registry->without_mlid = partition;
}

static void add_broadcast_groups(struct sa_registry *registry)
{
    size_t count = config_partition_count(registry->config);

    registry->without_mlid = NULL;
    /* The default partition is the last, and its group is to have the first MLID. */
    for (size_t i = 0; i < count; i++)
        add_broadcast_group(registry,
                            config_partition_at(registry->config, (i + count - 1) % count));
}

/* Those who could see a port are told, so this goes by the view that still has it. */
static void announce_departures(struct sa_registry *registry)
{
    for (uint32_t at = 0; at < registry->clients.store.end; at++) {
        const struct sa_client *client = registry->clients.store.items[at];

        if (!client || !client->gone || !client->in_service)
            continue;

        fabric_port_id port = sa_find_guid(NULL, registry->view, client->guid);
        for (unsigned slot = 0; slot < SA_GUID_SLOTS; slot++) {
            if (sa_client_guid(client, slot))
                sa_registry_announce_guid(registry, UMAD_SM_GID_OUT_OF_SERVICE_TRAP, port,
                                          sa_client_guid(client, slot));
        }
    }
}

static void announce_arrivals(struct sa_registry *registry)
{
    const struct fabric *fabric = registry->view->fabric;

    for (uint32_t at = 0; at < registry->clients.store.end; at++) {
        struct sa_client *client = registry->clients.store.items[at];

        if (!client || client->in_service)
            continue;

        fabric_port_id port = fabric_find_port(fabric, client->guid);
        client->in_service =
            fabric_on_switch(fabric, port) || fabric->ports[port].info.state == FABRIC_ACTIVE;
        if (client->in_service)
            sa_registry_announce_guid(registry, UMAD_SM_GID_IN_SERVICE_TRAP, port, client->guid);
    }
}

void sa_registry_adopt(struct sa_registry *registry, struct sa_view *view, cs_time now)
{
    if (!view) {
        forget_all(registry);
        return;
    }
    if (sa_clients_mark_gone(&registry->clients, view)) {
        announce_departures(registry);
        sa_services_purge(&registry->services, now);
        sa_subscriptions_purge(&registry->subscriptions);
    }
    sa_view_release(registry->view);
    registry->view = view;
    sa_groups_purge(&registry->groups, &registry->clients, view);
    sa_clients_renew(&registry->clients, view);
    announce_arrivals(registry);
    add_broadcast_groups(registry);
}

bool sa_registry_has_news(const struct sa_registry *registry)
{
    return registry->groups.changed ||
           registry->posted_alias_version != registry->clients.alias_version;
}

struct sa_wishes *sa_registry_make_wishes(struct sa_registry *registry)
{
    struct sa_wishes *wishes = cs_alloc(1, sizeof(*wishes));

    /* An alias that was withdrawn takes its memberships with it. */
    if (registry->posted_alias_version != registry->clients.alias_version)
        sa_groups_purge(&registry->groups, &registry->clients, registry->view);
    registry->posted_alias_version = registry->clients.alias_version;
    atomic_init(&wishes->references, 1);
    sa_groups_list_audiences(&registry->groups, wishes);
    sa_clients_list_aliases(&registry->clients, wishes);
    return wishes;
}
