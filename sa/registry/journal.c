#include "sa/registry/journal_private.h"

#include <string.h>

static struct store_bytes mgid_of(const uint8_t *record)
{
    return (struct store_bytes){record, SA_GID_SIZE};
}

void sa_journal_group(struct store *store, const uint8_t *record)
{
    if (store)
        store_put(store, STORE_GROUP, mgid_of(record),
                  (struct store_bytes){record, SA_MEMBER_SIZE});
}

void sa_journal_drop_group(struct store *store, const uint8_t *record)
{
    if (store)
        store_remove(store, STORE_GROUP, mgid_of(record));
}

void sa_journal_member(struct store *store, const struct sa_noted_member *member)
{
    uint8_t key[MEMBER_KEY_SIZE] = {0};
    uint8_t value[MEMBER_SIZE] = {0};

    if (!store)
        return;
    memcpy(key, member->mgid, SA_GID_SIZE);
    ib_put(key, MEMBER_KEY_GUID, member->guid);
    ib_put(value, MEMBER_REGISTRAR, member->registrar);
    ib_put(value, MEMBER_JOIN_STATE, member->join_state);
    ib_put(value, MEMBER_PROXY, member->proxy);
    if (member->join_state)
        store_put(store, STORE_MEMBER, STORE_BYTES(key), STORE_BYTES(value));
    else
        store_remove(store, STORE_MEMBER, STORE_BYTES(key));
}

struct service_key {
    uint8_t bytes[SERVICE_KEY_SIZE];
};

static struct service_key service_key(const uint8_t *record)
{
    struct service_key key = {0};

    memcpy(key.bytes, record, SA_SERVICE_IDENTITY_SIZE);
    ib_put(key.bytes, SERVICE_KEY_PKEY, ib_get(record, SA_SERVICE_PKEY) & FABRIC_PKEY_BASE);
    return key;
}

void sa_journal_service(struct store *store, const uint8_t *record, uint64_t registrar)
{
    struct service_key key = service_key(record);
    uint8_t value[SERVICE_SIZE] = {0};

    memcpy(value, record, SA_SERVICE_SIZE);
    ib_put(value, SERVICE_REGISTRAR, registrar);
    if (store)
        store_put(store, STORE_SERVICE, STORE_BYTES(key), STORE_BYTES(value));
}

void sa_journal_drop_service(struct store *store, const uint8_t *record)
{
    struct service_key key = service_key(record);

    if (store)
        store_remove(store, STORE_SERVICE, STORE_BYTES(key));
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

void sa_journal_subscription(struct store *store, const struct sa_noted_subscription *subscription)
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
    if (store)
        store_put(store, STORE_SUBSCRIPTION, STORE_BYTES(key), STORE_BYTES(value));
}

void sa_journal_drop_subscription(struct store *store, uint64_t guid, uint16_t number)
{
    struct port_key key = port_key(guid, number);

    if (store)
        store_remove(store, STORE_SUBSCRIPTION, STORE_BYTES(key));
}

void sa_journal_aliases(struct store *store, const struct sa_updates *wishes)
{
    if (!store)
        return;

    uint64_t mark = store_mark(store);
    for (size_t i = 0; i < wishes->alias_count; i++) {
        struct port_key key = port_key(wishes->aliases[i].port_guid, wishes->aliases[i].index);
        uint8_t value[ALIAS_SIZE] = {0};

        ib_put(value, ALIAS_GUID, wishes->aliases[i].guid);
        store_put(store, STORE_ALIAS, STORE_BYTES(key), STORE_BYTES(value));
    }
    store_remove_older(store, STORE_BIT(STORE_ALIAS), mark);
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

    for (uint16_t i = 0; i < fabric->ports[fabric->local_port].pkey_count; i++) {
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

    return index < fabric->ports[own].pkey_count ? fabric_pkeys(fabric, own)[index] : 0;
}
