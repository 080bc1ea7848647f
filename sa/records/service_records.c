/* ServiceRecord: finding, registering and deleting services. */
#include "cs/alloc.h"
#include "sa/records/query.h"

#include <string.h>

static struct sa_service *service_at(const struct sa_query *query, uint64_t slot)
{
    return sa_slots_at(&query->registry->services.slots, slot);
}

/* A service without a P_Key is for whoever can talk to its port. */
static bool is_visible(const struct sa_query *query, const struct sa_service *service)
{
    const struct sa_view *view = query->view;
    fabric_port_id port = sa_find_guid(NULL, view, service->provider->guid);
    uint16_t pkey = ib_get(service->record, SA_SERVICE_PKEY);

    if (port == FABRIC_NONE)
        return false;
    if (query->requester == view->fabric->local_port || !(pkey & FABRIC_PKEY_BASE))
        return sa_can_see(view, query->requester, port);
    return sa_can_talk_in(view, query->requester, port, pkey);
}

static void list_service(struct sa_query *query, uint64_t slot)
{
    const struct sa_service *service = service_at(query, slot);

    if (service && is_visible(query, service))
        sa_add_if_match(query, service->record);
}

static uint16_t open_services(struct sa_query *query)
{
    const struct sa_services *services = &query->registry->services;

    if (!sa_asks_by(query, SA_SERVICE_BY_NAME)) {
        query->end = services->slots.end;
        return UMAD_STATUS_SUCCESS;
    }
    SA_EACH_INDEXED(slot, &services->by_name, sa_service_name_hash(query->record))
        list_service(query, slot);
    return UMAD_STATUS_SUCCESS;
}

static bool same_key(const uint8_t *a, const uint8_t *b)
{
    return memcmp(a + SA_SERVICE_KEY_AT, b + SA_SERVICE_KEY_AT, SA_SERVICE_KEY_SIZE) == 0;
}

static bool may_act_for_endport(const struct sa_query *query, const struct sa_endport *endport)
{
    return sa_may_act_for(query, sa_find_guid(NULL, query->view, endport->guid));
}

static bool may_change(const struct sa_query *query, const struct sa_service *service)
{
    if (!is_visible(query, service))
        return false;
    if (sa_service_has_key(service->record))
        return same_key(service->record, query->record);
    return may_act_for_endport(query, service->provider) ||
           may_act_for_endport(query, service->registrar);
}

static uint16_t partition_of(const uint8_t *record)
{
    uint16_t base = ib_get(record, SA_SERVICE_PKEY) & FABRIC_PKEY_BASE;

    return base ? base : FABRIC_PKEY_DEFAULT;
}

/* Two tenants may use one name, each in its own partition. */
static bool has_same_name(const struct sa_query *query, const struct sa_service *service)
{
    return strncmp((const char *)service->record + SA_SERVICE_NAME_AT,
                   (const char *)query->record + SA_SERVICE_NAME_AT, SA_SERVICE_NAME_SIZE) == 0 &&
           (partition_of(service->record) == partition_of(query->record) ||
            is_visible(query, service));
}

/* False if the name is protected by another key. Otherwise 'predecessor' is the instance with the
 * same name, key and id that this one takes over from, or SA_NO_SLOT. */
static bool claim_name(const struct sa_query *query, uint32_t *predecessor)
{
    *predecessor = SA_NO_SLOT;
    SA_EACH_INDEXED(slot, &query->registry->services.by_name, sa_service_name_hash(query->record)) {
        const struct sa_service *other = query->registry->services.slots.items[slot];

        if (!sa_service_has_key(other->record) || !has_same_name(query, other))
            continue;
        if (!same_key(other->record, query->record) && other->provider->is_away)
            continue;
        if (!same_key(other->record, query->record))
            return false;
        if (ib_get(other->record, SA_SERVICE_ID) == ib_get(query->record, SA_SERVICE_ID) &&
            partition_of(other->record) == partition_of(query->record))
            *predecessor = slot;
    }
    return true;
}

/* A port that the requester may not see is treated as one that does not exist. */
static fabric_port_id find_provider(const struct sa_query *query)
{
    fabric_port_id port = sa_find_guid(&query->registry->endports, query->view,
                                       ib_get(query->record, SA_SERVICE_GUID));

    return port != FABRIC_NONE && sa_can_see(query->view, query->requester, port) &&
                   sa_endport_at(query, port)
               ? port
               : FABRIC_NONE;
}

/* A GID that is empty, or of another subnet, need not name a port. */
static uint16_t check_gid(struct sa_query *query, fabric_port_id provider)
{
    if (!ib_get(query->record, SA_SERVICE_GUID))
        return UMAD_STATUS_SUCCESS;
    if (!sa_may_act_for(query, provider))
        return sa_refuse(query, SA_FOR_ANOTHER, SA_STATUS(REQ_INVALID));
    if (provider == FABRIC_NONE &&
        sa_is_own_prefix(query->view, ib_get(query->record, SA_SERVICE_PREFIX)))
        return SA_STATUS(REQ_INVALID);
    return UMAD_STATUS_SUCCESS;
}

static struct sa_service describe(const struct sa_query *query, fabric_port_id provider)
{
    struct sa_service service = {
        .registrar = sa_endport_at(query, query->requester),
        .provider = sa_endport_at(query, provider == FABRIC_NONE ? query->requester : provider),
    };

    memcpy(service.record, query->record, SA_SERVICE_SIZE);
    if (!sa_asks_by(query, SA_SERVICE_BY_LEASE))
        ib_put(service.record, SA_SERVICE_LEASE, SA_LEASE_FOREVER);

    uint64_t lease = ib_get(service.record, SA_SERVICE_LEASE);
    service.expires = lease == SA_LEASE_FOREVER ? CS_NEVER : query->now + lease * CS_SECOND;
    return service;
}

static bool is_own(const struct sa_query *query, uint32_t slot)
{
    const struct sa_service *service = service_at(query, slot);

    return service && service->registrar == sa_endport_at(query, query->requester);
}

static uint16_t register_service(struct sa_query *query)
{
    struct sa_services *services = &query->registry->services;
    fabric_port_id provider = find_provider(query);
    struct sa_service service = describe(query, provider);
    uint32_t same = sa_find_service(services, query->record);
    uint16_t status = check_gid(query, provider);
    uint32_t predecessor;

    if (status)
        return status;
    if (!sa_asks_by(query, SA_SERVICE_BY_ID | SA_SERVICE_BY_GID) || !is_visible(query, &service))
        return SA_STATUS(REQ_INVALID);
    if ((same != SA_NO_SLOT && !may_change(query, services->slots.items[same])) ||
        !claim_name(query, &predecessor))
        return SA_STATUS(REQ_DENIED);
    if (service.registrar->services >= query->view->config->max_services && !is_own(query, same) &&
        !is_own(query, predecessor))
        return SA_STATUS(NO_RESOURCES);
    if (predecessor != SA_NO_SLOT && predecessor != same)
        sa_services_remove(services, predecessor);
    if (same != SA_NO_SLOT)
        sa_services_remove(services, same);
    sa_services_add(services, &service);
    sa_add_redacted(query, service.record);
    return UMAD_STATUS_SUCCESS;
}

struct matches {
    size_t count;
    uint32_t last;
};

static void try_slot(struct sa_query *query, uint32_t slot, struct matches *matches)
{
    const struct sa_service *service = service_at(query, slot);

    query->cost++;
    if (service && sa_filter_accepts(&query->filter, service->record) && is_visible(query, service))
        *matches = (struct matches){matches->count + 1, slot};
}

/* Uses an index if it can, or every host of an ending job would scan all services. */
static struct matches find_to_delete(struct sa_query *query)
{
    const struct sa_services *services = &query->registry->services;
    struct matches matches = {0};

    sa_filter_without(query, SA_SERVICE_BY_KEY);
    if (sa_asks_by(query, SA_SERVICE_BY_ID | SA_SERVICE_BY_GID | SA_SERVICE_BY_PKEY)) {
        try_slot(query, sa_find_service(services, query->record), &matches);
    } else if (sa_asks_by(query, SA_SERVICE_BY_NAME)) {
        SA_EACH_INDEXED(slot, &services->by_name, sa_service_name_hash(query->record))
            try_slot(query, slot, &matches);
    } else {
        for (uint32_t slot = 0; slot < services->slots.end; slot++)
            try_slot(query, slot, &matches);
    }
    return matches;
}

static uint16_t delete_service(struct sa_query *query)
{
    if (!(query->components & (SA_SERVICE_BY_ID | SA_SERVICE_BY_GID | SA_SERVICE_BY_NAME)))
        return SA_STATUS(INSUF_COMPS);

    struct matches matches = find_to_delete(query);
    uint32_t found = matches.last;
    if (matches.count != 1)
        return matches.count ? SA_STATUS(TOO_MANY_RECORDS) : SA_STATUS(NO_RECORDS);
    /* A port may withdraw what it registered, even if it has lost the key. */
    if (!may_change(query, service_at(query, found)) &&
        (!is_own(query, found) || sa_asks_by(query, SA_SERVICE_BY_KEY)))
        return SA_STATUS(REQ_DENIED);
    sa_add_redacted(query, service_at(query, found)->record);
    sa_services_remove(&query->registry->services, found);
    return UMAD_STATUS_SUCCESS;
}

const struct sa_handler sa_service_handler = {UMAD_SA_ATTR_SERVICE_REC, &sa_service_layout,
                                              .open = open_services,    .step = list_service,
                                              .set = register_service,  .remove = delete_service};
