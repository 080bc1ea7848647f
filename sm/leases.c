#include "sm/leases.h"

#include "cs/alloc.h"

#include <stdlib.h>

struct sm_leases {
    struct cs_map first_by_guid;
    uint64_t holders[FABRIC_MAX_UNICAST_LID + 1];
};

struct sm_leases *sm_leases_create(void)
{
    return cs_alloc(1, sizeof(struct sm_leases));
}

void sm_leases_destroy(struct sm_leases *leases)
{
    cs_map_clear(&leases->first_by_guid);
    free(leases);
}

static void end_lease(struct sm_leases *leases, uint64_t guid)
{
    fabric_lid lid = sm_leases_find(leases, guid);

    for (; lid && sm_leases_holder(leases, lid) == guid; lid++)
        leases->holders[lid] = 0;
    cs_map_remove(&leases->first_by_guid, guid);
}

void sm_leases_grant(struct sm_leases *leases, uint64_t guid, struct route_lids lids)
{
    end_lease(leases, guid);
    for (fabric_lid lid = lids.first; lid < lids.first + lids.count; lid++) {
        if (leases->holders[lid])
            end_lease(leases, leases->holders[lid]);
        leases->holders[lid] = guid;
    }
    cs_map_put(&leases->first_by_guid, guid, lids.first);
}

fabric_lid sm_leases_find(const struct sm_leases *leases, uint64_t guid)
{
    uint32_t lid = cs_map_get(&leases->first_by_guid, guid);

    return lid == CS_MAP_NONE ? 0 : lid;
}

uint64_t sm_leases_holder(const struct sm_leases *leases, fabric_lid lid)
{
    return lid <= FABRIC_MAX_UNICAST_LID ? leases->holders[lid] : 0;
}
