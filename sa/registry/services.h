/* sa/registry/services.h - the registry of services and their leases. Starts zeroed. Not locked. */
#ifndef FM_SA_REGISTRY_SERVICES_H
#define FM_SA_REGISTRY_SERVICES_H

#include "cs/clock.h"
#include "sa/registry/endports.h"
#include "sa/wire/wire.h"

struct sa_service {
    uint8_t record[SA_SERVICE_SIZE];
    cs_time expires;
    struct sa_endport *registrar; /* whose limit it counts against */
    struct sa_endport *provider;  /* the port that its GID names, or else the registrar */
};

struct store;

struct sa_services {
    struct store *journal; /* gets each change; may be NULL */
    struct sa_slots slots;
    struct sa_index by_identity;
    struct sa_index by_name;
    cs_time next_check; /* when a lease may next end; meaningless while there are none */
};

/* The slot of the service with this record's id, GID and partition, or SA_NO_SLOT. */
uint32_t sa_find_service(const struct sa_services *services, const uint8_t *record);
/* What 'by_name' files the record under. */
uint64_t sa_service_name_hash(const uint8_t *record);
bool sa_service_has_key(const uint8_t *record);

void sa_services_add(struct sa_services *services, const struct sa_service *service);
void sa_services_remove(struct sa_services *services, uint32_t slot);
/* Removes those whose lease is over, or one of whose ports is gone. */
void sa_services_purge(struct sa_services *services, cs_time now);
/* Leaves the journal's records as they are. */
void sa_services_clear(struct sa_services *services);

static inline cs_time sa_services_due(const struct sa_services *services)
{
    return sa_slots_count(&services->slots) ? services->next_check : CS_NEVER;
}

#endif
