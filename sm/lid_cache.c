#include "sm/lid_cache.h"

#include "cs/alloc.h"
#include "ib/wire.h"

#include <stdlib.h>
#include <string.h>

/* The key is the port's GUID. */
enum {
    GUID_SIZE = 8,
    LEAST_LEASE_SIZE = 5,
    LEASE_SIZE = 6,
};

enum stored_field {
    LEASE_GUID = IB_BYTES(0, GUID_SIZE),
    LEASE_FIRST = IB_BYTES(0, 4),
    LEASE_COUNT = IB_BYTES(4, 1),
    LEASE_TABLE_WRITTEN = IB_BYTES(5, 1),
};

struct sm_lid_cache {
    struct store *store;
    uint64_t term;
    struct cs_map first_by_guid;
    uint64_t holders[FABRIC_MAX_UNICAST_LID + 1];
    bool table_written[FABRIC_MAX_UNICAST_LID + 1]; /* by a lease's first LID */
};

struct sm_lid_cache *sm_lid_cache_create(void)
{
    return cs_alloc(1, sizeof(struct sm_lid_cache));
}

void sm_lid_cache_destroy(struct sm_lid_cache *leases)
{
    cs_map_clear(&leases->first_by_guid);
    free(leases);
}

/* A count of 0 removes it. */
static void keep(const struct sm_lid_cache *leases, uint64_t guid, struct fabric_lids lids)
{
    uint8_t key[GUID_SIZE] = {0};
    uint8_t value[LEASE_SIZE] = {0};

    if (!leases->store)
        return;
    ib_put(key, LEASE_GUID, guid);
    ib_put(value, LEASE_FIRST, lids.first);
    ib_put(value, LEASE_COUNT, lids.count);
    ib_put(value, LEASE_TABLE_WRITTEN, leases->table_written[lids.first]);
    if (lids.count)
        store_put(leases->store, STORE_LEASE, STORE_BYTES(key), STORE_BYTES(value));
    else
        store_remove(leases->store, STORE_LEASE, STORE_BYTES(key));
}

static bool has_lease(const struct sm_lid_cache *leases, uint64_t guid, struct fabric_lids lids)
{
    fabric_lid end = lids.first + lids.count;

    return sm_lid_cache_find(leases, guid) == lids.first && leases->holders[end - 1] == guid &&
           sm_lid_cache_holder(leases, end) != guid;
}

static void end_lease(struct sm_lid_cache *leases, uint64_t guid)
{
    fabric_lid lid = sm_lid_cache_find(leases, guid);

    if (lid)
        keep(leases, guid, (struct fabric_lids){0});
    for (; lid && sm_lid_cache_holder(leases, lid) == guid; lid++)
        leases->holders[lid] = 0;
    cs_map_remove(&leases->first_by_guid, guid);
}

static void grant(struct sm_lid_cache *leases, uint64_t guid, struct fabric_lids lids,
                  bool table_written)
{
    end_lease(leases, guid);
    for (fabric_lid lid = lids.first; lid < lids.first + lids.count; lid++) {
        if (leases->holders[lid])
            end_lease(leases, leases->holders[lid]);
        leases->holders[lid] = guid;
    }
    cs_map_put(&leases->first_by_guid, guid, lids.first);
    leases->table_written[lids.first] = table_written;
    keep(leases, guid, lids);
}

void sm_lid_cache_grant(struct sm_lid_cache *leases, uint64_t guid, struct fabric_lids lids)
{
    if (!has_lease(leases, guid, lids))
        grant(leases, guid, lids, sm_lid_cache_table_written(leases, guid));
}

void sm_lid_cache_note_table(struct sm_lid_cache *leases, uint64_t guid, bool written)
{
    struct fabric_lids lids = {.first = sm_lid_cache_find(leases, guid)};

    if (!lids.first || leases->table_written[lids.first] == written)
        return;
    while (sm_lid_cache_holder(leases, (fabric_lid)(lids.first + lids.count)) == guid)
        lids.count++;
    leases->table_written[lids.first] = written;
    keep(leases, guid, lids);
}

bool sm_lid_cache_table_written(const struct sm_lid_cache *leases, uint64_t guid)
{
    return leases->table_written[sm_lid_cache_find(leases, guid)];
}

void sm_lid_cache_name(struct store *store, uint64_t guid)
{
    uint8_t key[GUID_SIZE] = {0};
    uint8_t value[LEASE_SIZE] = {0};

    ib_put(key, LEASE_GUID, guid);
    store_put(store, STORE_LEASE, STORE_BYTES(key), STORE_BYTES(value));
}

bool sm_lid_cache_is_stored(struct store *store, uint64_t guid)
{
    uint8_t key[GUID_SIZE] = {0};
    uint8_t value[LEAST_LEASE_SIZE];

    ib_put(key, LEASE_GUID, guid);
    return store && store_get(store, STORE_LEASE, STORE_BYTES(key), value, sizeof(value));
}

static void take_stored(void *leases, struct store_bytes key, struct store_bytes value)
{
    if (key.size != GUID_SIZE || value.size < LEAST_LEASE_SIZE)
        return;

    uint64_t guid = ib_get(key.data, LEASE_GUID);
    uint64_t first = ib_get(value.data, LEASE_FIRST);
    uint64_t count = ib_get(value.data, LEASE_COUNT);
    if (guid && first && count && first + count - 1 <= FABRIC_MAX_UNICAST_LID)
        grant(leases, guid, (struct fabric_lids){(fabric_lid)first, (uint32_t)count},
              value.size >= LEASE_SIZE && ib_get(value.data, LEASE_TABLE_WRITTEN));
}

void sm_lid_cache_follow(struct sm_lid_cache *leases, struct store *store, uint64_t term)
{
    if (!store || (leases->store && leases->term == term))
        return;

    uint64_t mark = store_mark(store);
    leases->store = store;
    leases->term = term;
    cs_map_clear(&leases->first_by_guid);
    memset(leases->holders, 0, sizeof(leases->holders));
    store_each(store, STORE_LEASE, take_stored, leases);
    store_remove_older(store, STORE_BIT(STORE_LEASE), mark);
}

fabric_lid sm_lid_cache_find(const struct sm_lid_cache *leases, uint64_t guid)
{
    uint32_t lid = cs_map_get(&leases->first_by_guid, guid);

    return lid == CS_MAP_NONE ? 0 : lid;
}

uint64_t sm_lid_cache_holder(const struct sm_lid_cache *leases, fabric_lid lid)
{
    return lid <= FABRIC_MAX_UNICAST_LID ? leases->holders[lid] : 0;
}
