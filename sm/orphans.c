#include "sm/orphans.h"

#include "cs/alloc.h"

#include <stdlib.h>

struct sighting {
    unsigned count;
    fabric_port_id exit;
};

/* Stands for the unknown owner in the leases. No vendor has GUIDs that start like this. */
static uint64_t placeholder_for(fabric_lid lid)
{
    return ~(uint64_t)lid;
}

static bool leads_into_the_unknown(const struct sm_pass *pass, fabric_port_id port)
{
    return pass->ports[port].found_active && pass->ports[port].probe_failed &&
           pass->fabric->ports[port].peer == FABRIC_NONE;
}

static void look_behind(const struct sm_pass *pass, fabric_port_id port, struct sighting *sightings)
{
    const struct fabric_lft *lft = fabric_node_of(pass->fabric, port)->lft;

    for (fabric_lid lid = 1; lft && lid <= lft->top; lid++) {
        uint64_t holder = sm_leases_holder(pass->memory->leases, lid);

        if (lft->exits[lid] == pass->fabric->ports[port].number &&
            (!holder || holder == placeholder_for(lid)))
            sightings[lid] = (struct sighting){sightings[lid].count + 1, port};
    }
}

static void keep_route(struct sm_pass *pass, fabric_port_id exit, fabric_lid lid)
{
    struct route_lids *lids = &pass->lids[exit];

    if (!lids->count)
        lids->first = lid;
    if (lid == lids->first + lids->count) {
        lids->count++;
        pass->top = CS_MAX(pass->top, lid);
    }
}

void sm_adopt_orphans(struct sm_pass *pass)
{
    if (!pass->has_blind_spot)
        return;

    struct sighting *sightings = cs_alloc(FABRIC_MAX_UNICAST_LID + 1, sizeof(*sightings));
    FABRIC_EACH_PORT(port, pass->fabric) {
        if (leads_into_the_unknown(pass, port))
            look_behind(pass, port, sightings);
    }
    for (fabric_lid lid = 1; lid <= FABRIC_MAX_UNICAST_LID; lid++) {
        if (sightings[lid].count)
            sm_leases_grant(pass->memory->leases, placeholder_for(lid),
                            (struct route_lids){lid, 1});
        /* With several ways in there is a switch, whose part in a credit loop cannot be checked. */
        if (sightings[lid].count == 1)
            keep_route(pass, sightings[lid].exit, lid);
    }
    free(sightings);
}
