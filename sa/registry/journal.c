#include "sa/registry/journal.h"

#include "cs/alloc.h"

#include <string.h>

enum {
    MEMBER_KEY_SIZE = 24,
    MEMBER_SIZE = 10,
    SERVICE_KEY_SIZE = 26,
    SERVICE_SIZE = SA_SERVICE_SIZE + 8,
    PORT_KEY_SIZE = 10, /* of subscriptions and aliases */
    SUBSCRIPTION_SIZE = 70,
    SUBSCRIPTION_GID_AT = 54,
    ALIAS_SIZE = 8,
};

enum journal_field {
    MEMBER_KEY_GUID = IB_BYTES(SA_GID_SIZE, 8),
    MEMBER_REGISTRAR = IB_BYTES(0, 8),
    MEMBER_JOIN_STATE = IB_BITS(8, 4, 4),
    MEMBER_PROXY = IB_BITS(9, 7, 1),

    SERVICE_KEY_PKEY = IB_BYTES(SA_SERVICE_IDENTITY_SIZE, 2),
    SERVICE_REGISTRAR = IB_BYTES(SA_SERVICE_SIZE, 8),

    PORT_KEY_GUID = IB_BYTES(0, 8),
    PORT_KEY_NUMBER = IB_BYTES(8, 2),

    /* After the InformInfo. */
    SUBSCRIPTION_QP = IB_BYTES(40, 3),
    SUBSCRIPTION_SL = IB_BITS(43, 4, 4),
    SUBSCRIPTION_PKEY = IB_BYTES(44, 2),
    SUBSCRIPTION_HAS_GRH = IB_BITS(46, 6, 1),
    SUBSCRIPTION_TRUSTED = IB_BITS(46, 7, 1),
    SUBSCRIPTION_HOP_LIMIT = IB_BYTES(47, 1),
    SUBSCRIPTION_TRAFFIC_CLASS = IB_BYTES(48, 1),
    SUBSCRIPTION_FLOW_LABEL = IB_BITS(51, 4, 20),

    ALIAS_GUID = IB_BYTES(0, 8),
};

_Static_assert(SA_INFORM_SIZE == 40 && SA_MEMBER_SIZE == 56 && SA_SERVICE_SIZE == 176,
               "stored records keep their layouts");

/* ---- Writing ---- */

static void put_or_remove(struct store *store, enum store_kind kind, struct store_bytes key,
                          struct store_bytes value, bool exists)
{
    if (store && exists)
        store_put(store, kind, key, value);
    else if (store)
        store_remove(store, kind, key);
}

void sa_journal_group(struct store *store, const uint8_t *record, bool exists)
{
    put_or_remove(store, STORE_GROUP, (struct store_bytes){record, SA_GID_SIZE},
                  (struct store_bytes){record, SA_MEMBER_SIZE}, exists);
}

void sa_journal_member(struct store *store, const struct sa_stored_member *member)
{
    uint8_t key[MEMBER_KEY_SIZE] = {0};
    uint8_t value[MEMBER_SIZE] = {0};

    memcpy(key, member->mgid, SA_GID_SIZE);
    ib_put(key, MEMBER_KEY_GUID, member->guid);
    ib_put(value, MEMBER_REGISTRAR, member->registrar);
    ib_put(value, MEMBER_JOIN_STATE, member->join_state);
    ib_put(value, MEMBER_PROXY, member->proxy);
    put_or_remove(store, STORE_MEMBER, STORE_BYTES(key), STORE_BYTES(value), member->join_state);
}

void sa_journal_service(struct store *store, const uint8_t *record, uint64_t registrar, bool exists)
{
    uint8_t key[SERVICE_KEY_SIZE] = {0};
    uint8_t value[SERVICE_SIZE] = {0};

    memcpy(key, record, SA_SERVICE_IDENTITY_SIZE);
    ib_put(key, SERVICE_KEY_PKEY, ib_get(record, SA_SERVICE_PKEY) & FABRIC_PKEY_BASE);
    memcpy(value, record, SA_SERVICE_SIZE);
    ib_put(value, SERVICE_REGISTRAR, registrar);
    put_or_remove(store, STORE_SERVICE, STORE_BYTES(key), STORE_BYTES(value), exists);
}

struct port_key {
    uint8_t bytes[PORT_KEY_SIZE];
};

static struct port_key port_key(uint64_t guid, uint16_t number)
{
    struct port_key key = {0};

    ib_put(key.bytes, PORT_KEY_GUID, guid);
    ib_put(key.bytes, PORT_KEY_NUMBER, number);
    return key;
}

void sa_journal_subscription(struct store *store, const struct sa_stored_subscription *subscription,
                             bool exists)
{
    const struct ib_address *address = &subscription->address;
    struct port_key key = port_key(subscription->guid, subscription->number);
    uint8_t value[SUBSCRIPTION_SIZE] = {0};

    memcpy(value, subscription->inform, SA_INFORM_SIZE);
    ib_put(value, SUBSCRIPTION_QP, address->qp);
    ib_put(value, SUBSCRIPTION_SL, address->sl);
    ib_put(value, SUBSCRIPTION_PKEY, subscription->pkey);
    ib_put(value, SUBSCRIPTION_HAS_GRH, address->has_grh);
    ib_put(value, SUBSCRIPTION_TRUSTED, subscription->trusted);
    ib_put(value, SUBSCRIPTION_HOP_LIMIT, address->hop_limit);
    ib_put(value, SUBSCRIPTION_TRAFFIC_CLASS, address->traffic_class);
    ib_put(value, SUBSCRIPTION_FLOW_LABEL, address->flow_label);
    memcpy(value + SUBSCRIPTION_GID_AT, address->gid, SA_GID_SIZE);
    put_or_remove(store, STORE_SUBSCRIPTION, STORE_BYTES(key), STORE_BYTES(value), exists);
}

void sa_journal_alias(struct store *store, uint64_t port_guid, unsigned slot, uint64_t alias)
{
    struct port_key key = port_key(port_guid, (uint16_t)slot);
    uint8_t value[ALIAS_SIZE] = {0};

    ib_put(value, ALIAS_GUID, alias);
    put_or_remove(store, STORE_ALIAS, STORE_BYTES(key), STORE_BYTES(value), alias);
}

struct forgetting {
    struct store *store;
    sa_port_test *is_one;
    const void *context;
    enum store_kind kind;
};

static void forget_record(void *self, struct store_bytes key, struct store_bytes value)
{
    const struct forgetting *forgetting = self;
    enum store_kind kind = forgetting->kind;
    uint64_t registrar = 0;

    if (kind == STORE_MEMBER && value.size >= MEMBER_SIZE)
        registrar = ib_get(value.data, MEMBER_REGISTRAR);
    else if (kind == STORE_SERVICE && value.size >= SERVICE_SIZE)
        registrar = ib_get(value.data, SERVICE_REGISTRAR);
    else if (key.size == PORT_KEY_SIZE)
        registrar = ib_get(key.data, PORT_KEY_GUID);
    if (forgetting->is_one(forgetting->context, registrar))
        store_remove(forgetting->store, kind, key);
}

void sa_journal_forget(struct store *store, sa_port_test *is_one, const void *context)
{
    for (enum store_kind kind = STORE_MEMBER; kind <= STORE_ALIAS; kind++)
        store_each(store, kind, forget_record, &(struct forgetting){store, is_one, context, kind});
}

uint16_t sa_own_pkey_index(const struct fabric *fabric, uint16_t pkey)
{
    uint16_t found = 0;
    uint16_t count = (uint16_t)fabric_pkey_count(fabric, fabric->local_port);

    for (uint16_t i = 0; i < count; i++) {
        uint16_t held = fabric_pkeys(fabric, fabric->local_port)[i];

        if (held == (pkey | FABRIC_PKEY_FULL))
            return i;
        if (held == (pkey & FABRIC_PKEY_BASE) && held)
            found = i;
    }
    return found;
}

uint16_t sa_own_pkey_at(const struct fabric *fabric, uint16_t index)
{
    fabric_port_id own = fabric->local_port;

    return index < fabric_pkey_count(fabric, own) ? fabric_pkeys(fabric, own)[index] : 0;
}

/* ---- Restoring ---- */

/* The store's records may be old, damaged or another SM's. So each is checked against the fabric,
 * the config and the limits as they are now. */
struct restoration {
    struct sa_registry *registry;
    cs_time now;
    struct store *offer;            /* NULL unless the records are another master's, to be added */
    struct sa_slots old_broadcasts; /* as they were stored, */
    struct cs_map by_partition;     /* and their slots */
};

/* NULL unless the port may have been up all along, since registrations end with the link. */
static struct sa_endport *survivor(const struct restoration *restoration, uint64_t guid)
{
    const struct fabric *fabric = restoration->registry->view->fabric;
    struct sa_endport *endport = sa_find_endport(&restoration->registry->endports, guid);
    uint8_t key[sizeof(guid)] = {0};

    if (!endport || endport->is_away)
        return restoration->offer ? NULL : endport;
    ib_put(key, PORT_KEY_GUID, endport->guid);
    if (restoration->offer &&
        !store_get(restoration->offer, STORE_LEASE, STORE_BYTES(key), NULL, 0))
        return NULL;
    return fabric_port(fabric, fabric_find_port(fabric, endport->guid))->inherited ? endport : NULL;
}

/* The same for a port's own GUID, which may be out of sight. */
static struct sa_endport *registrar_of(const struct restoration *restoration, uint64_t guid)
{
    struct sa_endports *endports = &restoration->registry->endports;

    if (guid && !restoration->offer && !sa_find_endport(endports, guid))
        sa_endports_add_away(endports, guid, restoration->now);
    return survivor(restoration, guid);
}

static void restore_alias(void *self, struct store_bytes key, struct store_bytes value)
{
    struct sa_registry *registry = ((struct restoration *)self)->registry;

    if (key.size != PORT_KEY_SIZE || value.size < ALIAS_SIZE)
        return;

    struct sa_endport *endport = registrar_of(self, ib_get(key.data, PORT_KEY_GUID));
    uint64_t slot = ib_get(key.data, PORT_KEY_NUMBER);
    uint64_t alias = ib_get(value.data, ALIAS_GUID);
    const struct fabric *fabric = registry->view->fabric;

    if (endport && slot && alias && !sa_find_endport(&registry->endports, alias) &&
        slot < SA_GUID_SLOTS && !sa_endport_guid(endport, (unsigned)slot) &&
        (endport->is_away ||
         slot < fabric_port(fabric, fabric_find_port(fabric, endport->guid))->info.guid_capacity))
        sa_endports_set_alias(&registry->endports, endport, (unsigned)slot, alias);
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

/* Whether it is an IPoIB broadcast group. If so, 'wanted' gets the config's record for it. */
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
            sa_slots_add(&restoration->old_broadcasts, cs_copy(value.data, SA_MEMBER_SIZE, 1)));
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
        sa_revise_stored_group(registry->view, sa_slots_at(&restoration->old_broadcasts, slot),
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
    member.endport = survivor(self, member.guid);
    if (!member.endport || !member.registrar || !member.join_state ||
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
        sa_find_endport(&registry->endports, named) ? survivor(self, named) : service.registrar;
    memcpy(service.record, value.data, SA_SERVICE_SIZE);
    if (service.registrar && service.provider &&
        service.registrar->services < registry->config->max_services &&
        sa_find_service(&registry->services, service.record) == SA_NO_SLOT)
        sa_services_add(&registry->services, &service);
}

/* Whether it exists already. If not, it is given an Enum that is free. */
static bool is_subscribed(const struct sa_subscriptions *subscriptions,
                          struct sa_subscription *wanted)
{
    uint16_t highest = 0;
    bool clashes = false;

    SA_EACH_INDEXED(slot, &subscriptions->by_guid, wanted->endport->guid) {
        const struct sa_subscription *other = subscriptions->slots.items[slot];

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
        .endport = registrar_of(self, ib_get(key.data, PORT_KEY_GUID)),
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
    if (subscription.endport && subscription.address.qp &&
        subscription.endport->subscriptions < registry->config->max_subscriptions &&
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
    sa_revise_listed_groups(registry, registry->view, registry->view);
    sa_add_static_groups(registry);
    sa_groups_purge(&registry->groups, registry->view);
    store_each(store, STORE_SERVICE, restore_service, &restoration);
    store_each(store, STORE_SUBSCRIPTION, restore_subscription, &restoration);
    store_remove_older(store, SA_JOURNAL_KINDS, mark);
    sa_slots_clear(&restoration.old_broadcasts);
    cs_map_clear(&restoration.by_partition);
}

void sa_journal_merge(struct sa_registry *registry, struct store *offer, cs_time now)
{
    struct restoration restoration = {.registry = registry, .now = now, .offer = offer};

    store_each(offer, STORE_ALIAS, restore_alias, &restoration);
    store_each(offer, STORE_MEMBER, restore_member, &restoration);
    sa_groups_purge(&registry->groups, registry->view);
    store_each(offer, STORE_SERVICE, restore_service, &restoration);
    store_each(offer, STORE_SUBSCRIPTION, restore_subscription, &restoration);
}
