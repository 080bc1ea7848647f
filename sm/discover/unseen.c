#include "sm/discover/unseen.h"

#include "cs/alloc.h"

#include <stdlib.h>

/* Stands for the unknown owner in the leases. No vendor has GUIDs that start like this. */
static uint64_t placeholder_for(fabric_lid lid)
{
    return ~(uint64_t)lid;
}

static bool leads_into_the_unknown(const struct sm_pass *pass, fabric_port_id id)
{
    const struct fabric *fabric = pass->fabric;
    const struct fabric_port *port = &fabric->ports[id];

    if (!pass->ports[id].found_active || pass->ports[id].turned_away ||
        fabric_has_concern(port, FABRIC_DUPLICATE))
        return false;
    return port->peer == FABRIC_NONE || fabric_is_opaque(fabric_node_of(fabric, port->peer));
}

void sm_unseen_mark(struct sm_pass *pass)
{
    struct fabric *fabric = pass->fabric;

    FABRIC_EACH_NODE(node, fabric) {
        if (!fabric->nodes[node].lft)
            continue;
        FABRIC_EACH_PORT_OF(id, &fabric->nodes[node]) {
            struct fabric_port *port = &fabric->ports[id];

            if (leads_into_the_unknown(pass, id)) {
                port->unseen = FABRIC_UNSEEN_SWITCH;
                fabric->has_unseen_switches = true;
            } else if (port->peer == FABRIC_NONE) {
                const struct fabric_port *before = sm_pass_port_before(pass, id);

                port->lost_unseen =
                    !before || !pass->in_charge || before->unseen || before->lost_unseen;
            }
        }
    }
}

/* The known port that the LID is leased to, or FABRIC_NONE. */
static fabric_port_id find_holder(const struct sm_pass *pass, fabric_lid lid)
{
    uint64_t guid = sm_lid_cache_holder(pass->memory->leases, lid);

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

/* Marks the LIDs without a known owner that leave by the port. Returns them if they are all that
 * do, and could be one host's. */
static struct route_lids look_behind(const struct sm_pass *pass, fabric_port_id port,
                                     bool *is_beyond)
{
    const struct fabric_lft *lft = fabric_node_of(pass->fabric, port)->lft;
    bool is_host = pass->fabric->ports[port].peer == FABRIC_NONE;
    struct route_lids lids = {0};

    for (fabric_lid lid = 1; lid <= CS_MIN(lft->top, FABRIC_MAX_UNICAST_LID); lid++) {
        if (lft->exits[lid] != pass->fabric->ports[port].number)
            continue;
        lids.first = lids.count ? lids.first : lid;
        is_host &= !is_beyond[lid] && lid == lids.first + lids.count;
        lids.count++;
        is_beyond[lid] = !has_known_owner(pass, lid);
        is_host &= is_beyond[lid];
    }
    return is_host && lids.count <= 1U << pass->env->config.lmc ? lids : (struct route_lids){0};
}

/* The lease of a port that is not to be seen stays: that is most likely the silent one. */
static void reserve(struct sm_pass *pass, fabric_lid lid)
{
    struct sm_lid_cache *leases = pass->memory->leases;

    if (!sm_lid_cache_holder(leases, lid) || find_holder(pass, lid) != FABRIC_NONE)
        sm_lid_cache_grant(leases, placeholder_for(lid), (struct route_lids){lid, 1});
}

void sm_unseen_reserve_lids(struct sm_pass *pass)
{
    struct fabric *fabric = pass->fabric;
    bool *is_beyond = cs_alloc(FABRIC_MAX_UNICAST_LID + 1, sizeof(bool));
    bool any = false;

    fabric->has_unseen_switches = false;
    FABRIC_EACH_PORT(port, fabric) {
        if (!fabric->ports[port].unseen)
            continue;
        pass->lids[port] = look_behind(pass, port, is_beyond);
        fabric->has_unseen_switches |= !pass->lids[port].count;
        any = true;
    }
    for (fabric_lid lid = 1; any && lid <= FABRIC_MAX_UNICAST_LID; lid++) {
        if (!is_beyond[lid])
            continue;
        reserve(pass, lid);
        pass->top = CS_MAX(pass->top, lid);
    }
    /* Beside a switch, what looks like a host may be a link to it that few routes take. */
    for (fabric_port_id port = 0; any && port < fabric->port_count; port++) {
        if (!fabric->ports[port].unseen)
            continue;
        fabric->ports[port].unseen =
            fabric->has_unseen_switches ? FABRIC_UNSEEN_SWITCH : FABRIC_UNSEEN_HOST;
        if (fabric->has_unseen_switches)
            pass->lids[port] = (struct route_lids){0};
    }
    free(is_beyond);
}
