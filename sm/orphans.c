#include "sm/orphans.h"

#include "cs/alloc.h"

#include <stdlib.h>

enum {
    LONGEST_RUN = UINT8_MAX /* that the router can give one port */
};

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

/* The known port that the LID is leased to, or FABRIC_NONE. */
static fabric_port_id find_holder(const struct sm_pass *pass, fabric_lid lid)
{
    uint64_t guid = sm_leases_holder(pass->memory->leases, lid);

    return guid ? fabric_find_port(pass->fabric, guid) : FABRIC_NONE;
}

/* A lease may be older than the tables, so it counts only if its holder's switch does not gainsay
 * it. Other switches may well reach that one through a silent switch. */
static bool has_known_owner(const struct sm_pass *pass, fabric_lid lid)
{
    const struct fabric *fabric = pass->fabric;
    fabric_port_id holder = find_holder(pass, lid);

    if (holder == FABRIC_NONE)
        return false;

    fabric_port_id exit = fabric_on_switch(fabric, holder) ? holder : fabric->ports[holder].peer;
    if (pass->lids[holder].count || exit == FABRIC_NONE)
        return true;

    const struct fabric_lft *lft = fabric_node_of(fabric, exit)->lft;
    return !lft || (lid <= lft->top && lft->exits[lid] == fabric->ports[exit].number);
}

static void look_behind(const struct sm_pass *pass, fabric_port_id port, struct sighting *sightings)
{
    const struct fabric_lft *lft = fabric_node_of(pass->fabric, port)->lft;

    for (fabric_lid lid = 1; lft && lid <= CS_MIN(lft->top, FABRIC_MAX_UNICAST_LID); lid++) {
        if (lft->exits[lid] == pass->fabric->ports[port].number && !has_known_owner(pass, lid))
            sightings[lid] = (struct sighting){sightings[lid].count + 1, port};
    }
}

/* The lease of a port that is not to be seen stays: that is most likely the silent one. */
static void reserve(struct sm_pass *pass, fabric_lid lid)
{
    struct sm_leases *leases = pass->memory->leases;

    if (!sm_leases_holder(leases, lid) || find_holder(pass, lid) != FABRIC_NONE)
        sm_leases_grant(leases, placeholder_for(lid), (struct route_lids){lid, 1});
}

/* With several ways in there is a switch, whose part in a credit loop cannot be checked. A port has
 * one range of LIDs, so it keeps its longest. */
static void keep_routes(struct sm_pass *pass, const struct sighting *sightings)
{
    struct route_lids run = {0};

    for (fabric_lid lid = 1; lid <= FABRIC_MAX_UNICAST_LID; lid++) {
        fabric_port_id exit = sightings[lid].exit;

        if (sightings[lid].count != 1)
            continue;
        if (lid != run.first + run.count || exit != sightings[run.first].exit)
            run = (struct route_lids){lid, 0};
        if (++run.count > pass->lids[exit].count && run.count <= LONGEST_RUN) {
            pass->lids[exit] = run;
            pass->top = CS_MAX(pass->top, lid);
        }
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
            reserve(pass, lid);
    }
    keep_routes(pass, sightings);
    free(sightings);
}
