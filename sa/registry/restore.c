/* Fills the registries from the store. Its records may be old, damaged or another SM's, so each is
 * held against the fabric, the config and the limits as they are now. */
#include "sa/registry/journal_private.h"

#include "cs/alloc.h"
#include "sa/registry/broadcast.h"
#include "sa/registry/static_groups.h"

#include <string.h>

struct restoration {
    struct sa_registry *registry;
    cs_time now;
    struct store *offer;            /* NULL unless the records are another master's, to be added */
    struct sa_store old_broadcasts; /* as they were stored, */
    struct cs_map by_partition;     /* and their slots */
};

/* NULL unless the port may have been up all along: what a host registers ends with its link. */
static struct sa_client *survivor(const struct restoration *restoration, uint64_t guid)
{
    const struct fabric *fabric = restoration->registry->view->fabric;
    struct sa_client *client = sa_find_client(&restoration->registry->clients, guid);
    uint8_t key[sizeof(guid)] = {0};

    if (!client || client->is_away)
        return restoration->offer ? NULL : client;
    ib_put(key, PORT_KEY_GUID, client->guid);
    if (restoration->offer &&
        !store_get(restoration->offer, STORE_LEASE, STORE_BYTES(key), NULL, 0))
        return NULL;
    return fabric->ports[fabric_find_port(fabric, client->guid)].inherited ? client : NULL;
}

/* The same for a port's own GUID, which may be out of sight. */
static struct sa_client *registrar_of(const struct restoration *restoration, uint64_t guid)
{
    struct sa_clients *clients = &restoration->registry->clients;

    if (guid && !restoration->offer && !sa_find_client(clients, guid))
        sa_clients_add_away(clients, guid, restoration->now);
    return survivor(restoration, guid);
}

static void restore_alias(void *self, struct store_bytes key, struct store_bytes value)
{
    struct sa_registry *registry = ((struct restoration *)self)->registry;

    if (key.size != PORT_KEY_SIZE || value.size < ALIAS_SIZE)
        return;

    struct sa_client *client = registrar_of(self, ib_get(key.data, PORT_KEY_GUID));
    uint64_t slot = ib_get(key.data, PORT_KEY_NUMBER);
    uint64_t alias = ib_get(value.data, ALIAS_GUID);
    const struct fabric *fabric = registry->view->fabric;

    if (client && slot && alias && !sa_find_client(&registry->clients, alias) &&
        slot < SA_GUID_SLOTS && !sa_client_guid(client, (unsigned)slot) &&
        (client->is_away ||
         slot < fabric->ports[fabric_find_port(fabric, client->guid)].info.guid_capacity))
        sa_clients_set_alias(&registry->clients, client, (unsigned)slot, alias);
}

static bool is_group(struct store_bytes key, struct store_bytes value)
{
    return key.size == SA_GID_SIZE && value.size >= SA_MEMBER_SIZE &&
           memcmp(key.data, value.data, SA_GID_SIZE) == 0 &&
           ib_get(value.data, SA_MGID_MARK) == SA_MULTICAST_BYTE;
}

static uint64_t partition_of(const uint8_t *record)
{
    return ib_get(record, SA_MEMBER_PKEY) & FABRIC_PKEY_BASE;
}

/* If it is one, 'wanted' is what the config says of it. */
static bool is_broadcast(const struct sa_view *view, const uint8_t *record, uint8_t *wanted)
{
    return sa_describe_broadcast(view, ib_get(record, SA_MGID_PKEY), wanted) &&
           memcmp(wanted, record, SA_GID_SIZE) == 0;
}

static void note_broadcast(void *self, struct store_bytes key, struct store_bytes value)
{
    struct restoration *restoration = self;
    uint8_t wanted[SA_MEMBER_SIZE];

    if (is_group(key, value) && is_broadcast(restoration->registry->view, value.data, wanted))
        cs_map_put(
            &restoration->by_partition, partition_of(wanted),
            sa_store_add(&restoration->old_broadcasts, cs_copy(value.data, SA_MEMBER_SIZE, 1)));
}

static void restore_group(void *self, struct store_bytes key, struct store_bytes value)
{
    struct restoration *restoration = self;
    struct sa_registry *registry = restoration->registry;
    uint8_t record[SA_MEMBER_SIZE];

    if (!is_group(key, value))
        return;
    if (is_broadcast(registry->view, value.data, record)) {
        ib_put(record, SA_MEMBER_MLID, ib_get(value.data, SA_MEMBER_MLID));
    } else {
        uint32_t slot = cs_map_get(&restoration->by_partition, partition_of(value.data));

        memcpy(record, value.data, sizeof(record));
        sa_revise_stored_group(registry->view, sa_store_at(&restoration->old_broadcasts, slot),
                               record);
    }
    sa_groups_restore(&registry->groups, record, registry->view->mlid_count);
}

/* Its MLID may be another group's here. Its members are told the new one as they register again. */
static struct sa_group *take_offered_group(const struct restoration *restoration,
                                           const uint8_t *mgid)
{
    struct sa_registry *registry = restoration->registry;
    struct store_bytes key = {mgid, SA_GID_SIZE};
    uint8_t record[SA_MEMBER_SIZE];

    if (!store_get(restoration->offer, STORE_GROUP, key, record, sizeof(record)) ||
        !is_group(key, STORE_BYTES(record)))
        return NULL;
    sa_revise_stored_group(registry->view, NULL, record);
    return sa_groups_add(&registry->groups, record, registry->view->mlid_count);
}

static void restore_member(void *self, struct store_bytes key, struct store_bytes value)
{
    const struct restoration *restoration = self;
    struct sa_registry *registry = restoration->registry;

    if (key.size != MEMBER_KEY_SIZE || value.size < MEMBER_SIZE)
        return;

    struct sa_group *group = sa_find_group(&registry->groups, key.data);
    struct sa_member member = {
        .guid = ib_get(key.data, MEMBER_KEY_GUID),
        .registrar = registrar_of(self, ib_get(value.data, MEMBER_REGISTRAR)),
        .join_state = ib_get(value.data, MEMBER_JOIN_STATE),
        .proxy = ib_get(value.data, MEMBER_PROXY),
    };
    member.client = survivor(self, member.guid);
    if (!member.client || !member.registrar || !member.join_state ||
        member.registrar->memberships >= registry->config->max_groups)
        return;
    if (!group && restoration->offer)
        group = take_offered_group(self, key.data);
    if (group && !sa_find_member(group, member.guid))
        sa_groups_restore_member(&registry->groups, group, member);
}

/* Clocks do not carry over, so a lease starts again. */
static void restore_service(void *self, struct store_bytes key, struct store_bytes value)
{
    struct restoration *restoration = self;
    struct sa_registry *registry = restoration->registry;

    if (key.size != SERVICE_KEY_SIZE || value.size < SERVICE_SIZE)
        return;

    uint64_t lease = ib_get(value.data, SA_SERVICE_LEASE);
    uint64_t named = ib_get(value.data, SA_SERVICE_GUID);
    struct sa_service service = {
        .registrar = registrar_of(self, ib_get(value.data, SERVICE_REGISTRAR)),
        .expires = lease == SA_LEASE_FOREVER ? CS_NEVER : restoration->now + lease * CS_SECOND,
    };

    service.provider =
        sa_find_client(&registry->clients, named) ? survivor(self, named) : service.registrar;
    memcpy(service.record, value.data, SA_SERVICE_SIZE);
    if (service.registrar && service.provider &&
        service.registrar->services < registry->config->max_services &&
        sa_find_service(&registry->services, service.record) == SA_NO_SLOT)
        sa_services_add(&registry->services, &service);
}

/* If not, it gets a number that is free. */
static bool is_subscribed(const struct sa_subscriptions *subscriptions,
                          struct sa_subscription *wanted)
{
    uint16_t highest = 0;
    bool clashes = false;

    SA_EACH_FILED(slot, &subscriptions->by_guid, wanted->client->guid) {
        const struct sa_subscription *other = subscriptions->store.items[slot];

        if (memcmp(other->inform, wanted->inform, SA_INFORM_SIZE) == 0 &&
            other->address.qp == wanted->address.qp)
            return true;
        clashes |= other->number == wanted->number;
        highest = CS_MAX(highest, other->number);
    }
    if (clashes)
        wanted->number = highest + 1;
    return false;
}

static void restore_subscription(void *self, struct store_bytes key, struct store_bytes value)
{
    struct sa_registry *registry = ((struct restoration *)self)->registry;
    const uint8_t *bytes = value.data;

    if (key.size != PORT_KEY_SIZE || value.size < SUBSCRIPTION_SIZE)
        return;

    /* The LID is put right as each Report is queued. */
    struct sa_subscription subscription = {
        .client = registrar_of(self, ib_get(key.data, PORT_KEY_GUID)),
        .number = ib_get(key.data, PORT_KEY_NUMBER),
        .trusted = ib_get(bytes, SUBSCRIPTION_TRUSTED),
        .pkey = ib_get(bytes, SUBSCRIPTION_PKEY),
        .address.qp = ib_get(bytes, SUBSCRIPTION_QP),
        .address.sl = ib_get(bytes, SUBSCRIPTION_SL),
        .address.has_grh = ib_get(bytes, SUBSCRIPTION_HAS_GRH),
        .address.hop_limit = ib_get(bytes, SUBSCRIPTION_HOP_LIMIT),
        .address.traffic_class = ib_get(bytes, SUBSCRIPTION_TRAFFIC_CLASS),
        .address.flow_label = ib_get(bytes, SUBSCRIPTION_FLOW_LABEL),
    };

    subscription.address.pkey_index = sa_own_pkey_index(registry->view->fabric, subscription.pkey);
    memcpy(subscription.address.gid, bytes + SUBSCRIPTION_GID_AT, SA_GID_SIZE);
    memcpy(subscription.inform, bytes, SA_INFORM_SIZE);
    if (subscription.client && subscription.address.qp &&
        subscription.client->subscriptions < registry->config->max_subscriptions &&
        !is_subscribed(&registry->subscriptions, &subscription))
        sa_subscriptions_add(&registry->subscriptions, &subscription);
}

void sa_journal_restore(struct sa_registry *registry, cs_time now)
{
    struct restoration restoration = {.registry = registry, .now = now};
    struct store *store = registry->store;

    if (!store)
        return;

    /* The registries put back each record that they take. Subscribers come last, since none of this
     * is news to them. */
    uint64_t mark = store_mark(store);
    store_each(store, STORE_ALIAS, restore_alias, &restoration);
    store_each(store, STORE_GROUP, note_broadcast, &restoration);
    store_each(store, STORE_GROUP, restore_group, &restoration);
    store_each(store, STORE_MEMBER, restore_member, &restoration);
    sa_revise_standing_groups(registry, registry->view, registry->view);
    sa_add_broadcast_groups(registry);
    sa_groups_purge(&registry->groups, &registry->clients, registry->view);
    store_each(store, STORE_SERVICE, restore_service, &restoration);
    store_each(store, STORE_SUBSCRIPTION, restore_subscription, &restoration);
    store_remove_older(store, SA_JOURNAL_KINDS & ~STORE_BIT(STORE_ALIAS), mark);
    /* The next batch writes the aliases. */
    registry->clients.alias_version++;
    sa_store_clear(&restoration.old_broadcasts);
    cs_map_clear(&restoration.by_partition);
}

void sa_journal_merge(struct sa_registry *registry, struct store *offer, cs_time now)
{
    struct restoration restoration = {.registry = registry, .now = now, .offer = offer};

    store_each(offer, STORE_ALIAS, restore_alias, &restoration);
    store_each(offer, STORE_MEMBER, restore_member, &restoration);
    sa_groups_purge(&registry->groups, &registry->clients, registry->view);
    store_each(offer, STORE_SERVICE, restore_service, &restoration);
    store_each(offer, STORE_SUBSCRIPTION, restore_subscription, &restoration);
}
