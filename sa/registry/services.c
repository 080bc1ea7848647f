#include "sa/registry/registry.h"

#include "cs/alloc.h"
#include "cs/map.h"
#include "sa/registry/journal.h"

#include <string.h>

/* A check looks at every service, so leases that end close together share one. */
#define LEAST_CHECK_INTERVAL (100 * CS_MS)

static uint64_t identity_hash(const uint8_t *record)
{
    return cs_hash(record, SA_SERVICE_IDENTITY_SIZE);
}

uint64_t sa_service_name_hash(const uint8_t *record)
{
    const char *name = (const char *)record + SA_SERVICE_NAME_AT;

    return cs_hash(name, strnlen(name, SA_SERVICE_NAME_SIZE));
}

bool sa_service_has_key(const uint8_t *record)
{
    static const uint8_t no_key[SA_SERVICE_KEY_SIZE];

    return memcmp(record + SA_SERVICE_KEY_AT, no_key, sizeof(no_key)) != 0;
}

uint32_t sa_find_service(const struct sa_services *services, const uint8_t *record)
{
    SA_EACH_INDEXED(slot, &services->by_identity, identity_hash(record)) {
        const struct sa_service *service = services->slots.items[slot];
        uint64_t difference =
            ib_get(service->record, SA_SERVICE_PKEY) ^ ib_get(record, SA_SERVICE_PKEY);

        if (memcmp(service->record, record, SA_SERVICE_IDENTITY_SIZE) == 0 &&
            !(difference & FABRIC_PKEY_BASE))
            return slot;
    }
    return SA_NO_SLOT;
}

void sa_services_add(struct sa_services *services, const struct sa_service *service)
{
    services->next_check = cs_earlier(sa_services_due(services), service->expires);

    uint32_t slot = sa_slots_add(&services->slots, cs_copy(service, 1, sizeof(*service)));
    sa_index_add(&services->by_identity, identity_hash(service->record), slot);
    sa_index_add(&services->by_name, sa_service_name_hash(service->record), slot);
    sa_index_add(&services->by_registrar, service->registrar->guid, slot);
    sa_index_add(&services->by_provider, service->provider->guid, slot);
    service->registrar->services++;
    sa_journal_service(services->journal, service->record, service->registrar->guid, true);
}

void sa_services_remove(struct sa_services *services, uint32_t slot)
{
    const struct sa_service *service = services->slots.items[slot];

    service->registrar->services--;
    sa_journal_service(services->journal, service->record, service->registrar->guid, false);
    sa_index_remove(&services->by_identity, identity_hash(service->record), slot);
    sa_index_remove(&services->by_name, sa_service_name_hash(service->record), slot);
    sa_index_remove(&services->by_registrar, service->registrar->guid, slot);
    sa_index_remove(&services->by_provider, service->provider->guid, slot);
    sa_slots_remove(&services->slots, slot);
}

void sa_services_drop(struct sa_services *services, const struct sa_endport *endport)
{
    SA_EACH_INDEXED(slot, &services->by_registrar, endport->guid)
        sa_services_remove(services, slot);
    SA_EACH_INDEXED(slot, &services->by_provider, endport->guid)
        sa_services_remove(services, slot);
}

void sa_services_purge(struct sa_services *services, cs_time now)
{
    cs_time first_end = CS_NEVER;

    SA_EACH_ITEM(const struct sa_service, service, slot, &services->slots) {
        if (service->expires <= now)
            sa_services_remove(services, slot);
        else
            first_end = cs_earlier(first_end, service->expires);
    }
    services->next_check = CS_MAX(first_end, now + LEAST_CHECK_INTERVAL);
}

void sa_services_clear(struct sa_services *services)
{
    services->journal = NULL;
    sa_slots_clear(&services->slots);
    sa_index_clear(&services->by_identity);
    sa_index_clear(&services->by_name);
    sa_index_clear(&services->by_registrar);
    sa_index_clear(&services->by_provider);
}
