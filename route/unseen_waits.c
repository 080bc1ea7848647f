#include "route/unseen_waits.h"

#include <stdlib.h>
#include <string.h>

#include "cs/alloc.h"
#include "route/lanes.h"

struct route_unseen_waits {
    const struct fabric *fabric;
    struct route_waits in_force, admitted;
    struct route_waits refused; /* so that none is searched for twice */
    bool is_within_force;       /* nothing is admitted that is not in force */
    bool *reached, *reached_in_force;

    fabric_port_id *ports; /* that lead to unseen switches */
    size_t port_count;
    bool *has_unseen; /* for each node */

    struct fabric_lft *const *tables;
    bool goes_unseen[FABRIC_MAX_UNICAST_LID + 1];

    struct route_wait *trial;
    size_t trial_count, trial_room;
    bool trial_fails;
};

static fabric_port_id exit_of(const struct route_unseen_waits *waits, fabric_node_id node,
                              fabric_lid lid)
{
    fabric_port_id exit =
        node == FABRIC_NONE
            ? FABRIC_NONE
            : fabric_port_at(waits->fabric, node, fabric_lft_exit(waits->tables[node], lid));

    return exit != FABRIC_NONE && route_joins_switches(waits->fabric, exit) ? exit : FABRIC_NONE;
}

static void visit_turn(struct route_unseen_waits *waits, fabric_port_id port, unsigned lane,
                       fabric_port_id next, route_wait_visitor *visit)
{
    if (next != FABRIC_NONE)
        visit(waits, (struct route_wait){port, (uint8_t)lane, waits->fabric->ports[next].number});
}

static void visit_entry(struct route_unseen_waits *waits, fabric_node_id node, fabric_lid lid,
                        route_wait_visitor *visit)
{
    const struct fabric *fabric = waits->fabric;
    fabric_port_id first = exit_of(waits, node, lid);
    fabric_port_id second = exit_of(waits, route_live_switch_beyond(fabric, first), lid);

    visit_turn(waits, first, 0, second, visit);
    if (second != FABRIC_NONE && waits->admitted.lanes > 1)
        visit_turn(waits, second, route_waits_lane(&waits->admitted, first, second),
                   exit_of(waits, route_live_switch_beyond(fabric, second), lid), visit);
    if (first == FABRIC_NONE || !waits->has_unseen[node])
        return;
    FABRIC_EACH_PORT_OF(in, &fabric->nodes[node]) {
        if (in == first || !fabric->ports[in].unseen)
            continue;
        /* Hosts beyond it may send to any LID, but only what goes in can close a ring. */
        visit_turn(waits, first, route_lane(fabric, waits->admitted.lanes, in, first), second,
                   visit);
        if (waits->goes_unseen[lid])
            visit_turn(waits, in, 0, first, visit);
    }
}

static void note(void *context, struct route_wait wait)
{
    struct route_unseen_waits *waits = context;

    route_waits_note(&waits->admitted, wait.port, wait.lane, wait.exit);
}

static void note_tables(struct route_unseen_waits *waits, struct fabric_lft *const *tables)
{
    const struct fabric *fabric = waits->fabric;

    waits->tables = tables;
    memset(waits->goes_unseen, false, sizeof(waits->goes_unseen));
    for (size_t i = 0; i < waits->port_count; i++) {
        const struct fabric_port *port = &fabric->ports[waits->ports[i]];

        for (fabric_lid lid = 1; lid <= FABRIC_MAX_UNICAST_LID; lid++)
            waits->goes_unseen[lid] |= fabric_lft_exit(tables[port->node], lid) == port->number;
    }
    FABRIC_EACH_NODE(node, fabric) {
        fabric_lid top = tables[node] ? CS_MIN(tables[node]->top, FABRIC_MAX_UNICAST_LID) : 0;

        for (fabric_lid lid = 1; lid <= top; lid++)
            visit_entry(waits, node, lid, note);
    }
}

struct route_unseen_waits *route_unseen_waits_create(const struct fabric *fabric, unsigned lanes)
{
    struct route_unseen_waits *waits = cs_alloc(1, sizeof(*waits));
    struct fabric_lft **tables = cs_alloc(fabric->node_count, sizeof(struct fabric_lft *));

    waits->fabric = fabric;
    waits->admitted = route_waits_create(fabric, lanes);
    waits->reached = cs_alloc(fabric->port_count, waits->admitted.lanes);
    waits->reached_in_force = cs_alloc(fabric->port_count, waits->admitted.lanes);
    waits->ports = cs_alloc(fabric->port_count, sizeof(*waits->ports));
    waits->has_unseen = cs_alloc(fabric->node_count, sizeof(bool));
    FABRIC_EACH_PORT(port, fabric) {
        if (!fabric->ports[port].unseen)
            continue;
        waits->ports[waits->port_count++] = port;
        waits->has_unseen[fabric->ports[port].node] = true;
    }
    FABRIC_EACH_NODE(node, fabric)
        tables[node] = fabric->nodes[node].lft;
    note_tables(waits, tables);
    route_waits_note_groups(&waits->admitted);
    waits->in_force = route_waits_copy(&waits->admitted);
    waits->tables = NULL;
    free(tables);
    return waits;
}

void route_unseen_waits_destroy(struct route_unseen_waits *waits)
{
    if (!waits)
        return;
    route_waits_free(&waits->in_force);
    route_waits_free(&waits->admitted);
    route_waits_free(&waits->refused);
    free(waits->reached);
    free(waits->reached_in_force);
    free(waits->ports);
    free(waits->has_unseen);
    free(waits->trial);
    free(waits);
}

bool route_unseen_waits_begin(struct route_unseen_waits *waits, struct fabric_lft *const *tables,
                              bool with_groups)
{
    route_waits_free(&waits->admitted);
    route_waits_free(&waits->refused);
    waits->admitted = route_waits_create(waits->fabric, waits->in_force.lanes);
    waits->refused = route_waits_copy(&waits->admitted);
    note_tables(waits, tables);

    bool has_no_ring = route_waits_find_ring(&waits->admitted) == FABRIC_NONE;
    if (with_groups)
        route_waits_note_groups(&waits->admitted);
    waits->is_within_force = route_waits_are_among(&waits->admitted, &waits->in_force);
    return has_no_ring;
}

/* Marks all that packets may wait for which come out of the unseen switch by that port. */
static void follow_from_unseen(const struct route_waits *waits, fabric_port_id in, bool *reached)
{
    const struct fabric *fabric = waits->fabric;

    memset(reached, false, (size_t)fabric->port_count * waits->lanes);
    FABRIC_EACH_PORT_OF(out, fabric_node_of(fabric, in)) {
        if (route_waits_has(waits, (struct route_wait){in, 0, fabric->ports[out].number}))
            route_waits_follow(waits, out, route_lane(fabric, waits->lanes, in, out), reached);
    }
}

/* Whether 'reached' has a lane towards an unseen switch that 'excused', if given, has not. */
static bool leads_unseen(const struct route_unseen_waits *waits, const bool *excused)
{
    size_t lanes = waits->admitted.lanes;

    for (size_t i = 0; i < waits->port_count * lanes; i++) {
        size_t queue = waits->ports[i / lanes] * lanes + i % lanes;

        if (waits->reached[queue] && !(excused && excused[queue]))
            return true;
    }
    return false;
}

static bool has_new_way_back(struct route_unseen_waits *waits, fabric_port_id in)
{
    follow_from_unseen(&waits->admitted, in, waits->reached);
    if (!leads_unseen(waits, NULL))
        return false;
    follow_from_unseen(&waits->in_force, in, waits->reached_in_force);
    return leads_unseen(waits, waits->reached_in_force);
}

/* For a wait that has just been noted. */
static bool fits(struct route_unseen_waits *waits, struct route_wait wait)
{
    const struct fabric *fabric = waits->fabric;
    size_t lanes = waits->admitted.lanes;

    if (waits->is_within_force && route_waits_has(&waits->in_force, wait))
        return true;
    waits->is_within_force = false;
    if (fabric->ports[wait.port].unseen)
        return !has_new_way_back(waits, wait.port);

    fabric_port_id next = fabric_port_at(fabric, fabric_neighbour(fabric, wait.port), wait.exit);
    memset(waits->reached, false, fabric->port_count * lanes);
    route_waits_follow(&waits->admitted, next, route_waits_lane(&waits->admitted, wait.port, next),
                       waits->reached);
    if (waits->reached[wait.port * lanes + wait.lane])
        return false;
    if (!leads_unseen(waits, NULL))
        return true;
    for (size_t i = 0; i < waits->port_count; i++) {
        if (has_new_way_back(waits, waits->ports[i]))
            return false;
    }
    return true;
}

static void try(void *context, struct route_wait wait)
{
    struct route_unseen_waits *waits = context;

    if (waits->trial_fails || route_waits_has(&waits->admitted, wait))
        return;
    waits->trial =
        cs_grow(waits->trial, &waits->trial_room, waits->trial_count + 1, sizeof(*waits->trial));
    waits->trial[waits->trial_count++] = wait;
    note(waits, wait);
    waits->trial_fails = route_waits_has(&waits->refused, wait) || !fits(waits, wait);
    if (waits->trial_fails && waits->trial_count == 1)
        route_waits_note(&waits->refused, wait.port, wait.lane, wait.exit);
}

void route_unseen_waits_try_entry(struct route_unseen_waits *waits, fabric_node_id node,
                                  fabric_lid lid)
{
    visit_entry(waits, node, lid, try);
}

void route_unseen_waits_try_link(struct route_unseen_waits *waits, struct fabric_table *const *mfts,
                                 uint32_t group, fabric_port_id port)
{
    const struct fabric *fabric = waits->fabric;
    const fabric_port_id ends[] = {port, fabric->ports[port].peer};

    for (size_t i = 0; i < CS_COUNT(ends); i++) {
        FABRIC_EACH_PORT_OF(branch, fabric_node_of(fabric, ends[i])) {
            route_waits_of_branch(&waits->admitted, mfts, group, branch, try, waits);
            if (route_switch_beyond(fabric, branch) != FABRIC_NONE)
                route_waits_of_branch(&waits->admitted, mfts, group, fabric->ports[branch].peer,
                                      try, waits);
        }
    }
}

bool route_unseen_waits_settle(struct route_unseen_waits *waits)
{
    bool fit = !waits->trial_fails;

    for (size_t i = 0; !fit && i < waits->trial_count; i++)
        route_waits_forget(&waits->admitted, waits->trial[i]);
    waits->trial_count = 0;
    waits->trial_fails = false;
    return fit;
}
