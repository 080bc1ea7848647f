/* InformInfo, by which hosts subscribe to traps, and InformInfoRecord, which lists them. */
#include "cs/alloc.h"
#include "sa/records/query.h"
#include "sa/registry/journal.h"

#include <string.h>

#define EACH_OF(slot, query, endport) \
    SA_EACH_INDEXED(slot, &(query)->registry->subscriptions.by_guid, (endport)->guid)

static struct sa_subscription *subscription_at(const struct sa_query *query, uint64_t slot)
{
    return sa_slots_at(&query->registry->subscriptions.slots, slot);
}

static bool is_opa(const struct sa_query *query)
{
    return query->format->fields->inform_fields;
}

/* Subscriptions are kept in InfiniBand's format. These two write into zeroed room. */
static void read_inform(const struct sa_query *query, uint8_t *kept)
{
    if (!is_opa(query)) {
        memcpy(kept, query->record, SA_INFORM_USED_SIZE);
        return;
    }
    for (const struct sa_inform_field_pair *field = query->format->fields->inform_fields;
         field->opa; field++) {
        uint64_t value = ib_get(query->record, field->opa);

        ib_put(kept, field->ib, CS_MIN(value, ib_field_mask(field->ib)));
    }
    ib_put(kept, SA_INFORM_IS_OPA, true);
}

static void write_inform(const struct sa_query *query, const uint8_t *kept, uint8_t *out)
{
    if (!is_opa(query)) {
        memcpy(out, kept, SA_INFORM_USED_SIZE);
        return;
    }
    for (const struct sa_inform_field_pair *field = query->format->fields->inform_fields;
         field->opa; field++) {
        uint64_t value = ib_get(kept, field->ib);
        bool is_any = field->is_lid && value == IB_PERMISSIVE_LID;

        ib_put(out, field->opa, is_any ? ib_field_mask(field->opa) : value);
    }
}

static uint16_t echo(struct sa_query *query, const uint8_t *kept)
{
    uint8_t record[SA_INFORM_SIZE] = {0};

    write_inform(query, kept, record);
    sa_add_record(query, record);
    return UMAD_STATUS_SUCCESS;
}

void sa_list_subscription(struct sa_query *query, uint64_t slot)
{
    const struct sa_subscription *subscription = subscription_at(query, slot);
    fabric_port_id port =
        subscription ? sa_find_guid(NULL, query->view, subscription->endport->guid) : FABRIC_NONE;
    uint8_t record[SA_SUBSCRIPTION_SIZE] = {0};

    if (port == FABRIC_NONE || !sa_can_see(query->view, query->requester, port))
        return;
    if (is_opa(query)) {
        ib_put(record, query->format->fields->lid, sa_lid_of(query->view, port));
        ib_put(record, query->format->fields->subscription_number, subscription->number);
        write_inform(query, subscription->inform, record + SA_BLOCK_AT);
    } else {
        ib_put(record, SA_GID_PREFIX, query->view->config->prefix);
        ib_put(record, SA_GID_GUID, subscription->endport->guid);
        ib_put(record, SA_SUBSCRIPTION_NUMBER, subscription->number);
        write_inform(query, subscription->inform, record + SA_SUBSCRIPTION_INFORM_AT);
    }
    sa_add_if_match(query, record);
}

uint16_t sa_open_subscriptions(struct sa_query *query)
{
    query->end = query->registry->subscriptions.slots.end;
    return UMAD_STATUS_SUCCESS;
}

const struct sa_handler sa_subscription_handler = {
    UMAD_SA_ATTR_INFORM_INFO_REC, &sa_subscription_layout, .open = sa_open_subscriptions,
    .step = sa_list_subscription};

static bool same_events(const uint8_t *a, const uint8_t *b)
{
    static const ib_field compared[] = {
        SA_GID_PREFIX,     SA_GID_GUID,    SA_INFORM_FIRST_LID, SA_INFORM_LAST_LID,
        SA_INFORM_GENERIC, SA_INFORM_TYPE, SA_INFORM_TRAP,      SA_INFORM_PRODUCER,
    };

    for (size_t i = 0; i < CS_COUNT(compared); i++) {
        if (ib_get(a, compared[i]) != ib_get(b, compared[i]))
            return false;
    }
    return true;
}

static uint32_t find_same(const struct sa_query *query, const struct sa_endport *endport,
                          const uint8_t *inform, uint64_t qp)
{
    EACH_OF(slot, query, endport) {
        const struct sa_subscription *old = subscription_at(query, slot);

        if (old->address.qp == qp && same_events(old->inform, inform))
            return slot;
    }
    return SA_NO_SLOT;
}

/* A dead program's subscription stays behind. So at the limit, an unanswered one gives way. */
static bool make_room(struct sa_query *query, const struct sa_endport *endport)
{
    if (endport->subscriptions < query->view->config->max_subscriptions)
        return true;
    EACH_OF(slot, query, endport) {
        if (subscription_at(query, slot)->unanswered) {
            sa_subscriptions_remove(&query->registry->subscriptions, slot);
            return true;
        }
    }
    return false;
}

static uint16_t free_number(const struct sa_query *query, const struct sa_endport *endport)
{
    struct cs_map taken = {0};
    uint16_t number = 0;

    EACH_OF(slot, query, endport)
        cs_map_put(&taken, subscription_at(query, slot)->number, slot);
    while (cs_map_get(&taken, number) != CS_MAP_NONE)
        number++;
    cs_map_clear(&taken);
    return number;
}

static uint16_t subscribe(struct sa_query *query, struct sa_endport *endport, const uint8_t *inform)
{
    struct sa_subscriptions *subscriptions = &query->registry->subscriptions;
    uint32_t same = find_same(query, endport, inform, query->request->from.qp);
    struct sa_subscription subscription = {
        .endport = endport,
        .address = query->request->from,
        .trusted = query->trusted,
        .pkey = sa_own_pkey_at(query->view->fabric, query->request->from.pkey_index)};

    if (!query->trusted && ib_get(inform, SA_INFORM_GENERIC) &&
        sa_is_security_trap(ib_get(inform, SA_INFORM_TRAP)))
        return SA_STATUS(REQ_INVALID);
    if (same != SA_NO_SLOT)
        sa_subscriptions_remove(subscriptions, same);
    if (!make_room(query, endport))
        return SA_STATUS(NO_RESOURCES);
    memcpy(subscription.inform, inform, SA_INFORM_SIZE);
    ib_put(subscription.inform, SA_INFORM_QP, subscription.address.qp);
    subscription.number = free_number(query, endport);
    sa_subscriptions_add(subscriptions, &subscription);
    return echo(query, subscription.inform);
}

static uint16_t cancel(struct sa_query *query, const struct sa_endport *endport,
                       const uint8_t *inform)
{
    uint32_t slot = find_same(query, endport, inform, ib_get(inform, SA_INFORM_QP));

    if (slot == SA_NO_SLOT)
        slot = find_same(query, endport, inform, query->request->from.qp);
    if (slot == SA_NO_SLOT)
        return SA_STATUS(REQ_INVALID);
    sa_subscriptions_remove(&query->registry->subscriptions, slot);
    return echo(query, inform);
}

static uint16_t set_inform(struct sa_query *query)
{
    struct sa_endport *endport = sa_endport_at(query, query->requester);
    uint8_t inform[SA_INFORM_SIZE] = {0};

    read_inform(query, inform);

    uint64_t subscribes = ib_get(inform, SA_INFORM_SUBSCRIBE);
    if (subscribes > 1)
        return SA_STATUS(REQ_INVALID);
    return subscribes ? subscribe(query, endport, inform) : cancel(query, endport, inform);
}

const struct sa_handler sa_inform_handler = {UMAD_ATTR_INFORM_INFO, &sa_inform_layout,
                                             .set = set_inform};
