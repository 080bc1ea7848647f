#include "route/unseen/cdg.h"

#include <stdlib.h>
#include <string.h>

#include "cs/alloc.h"
#include "fabric/blocks.h"
#include "route/lanes.h"

struct route_unseen_waits {
    const struct fabric *fabric;
    /* On which lanes the packets from unseen switches go on is a guess. A search for rings must
     * count those waits, but they prove nothing to be safe. */
    struct route_waits in_force;  /* without guesses */
    struct route_waits admitted;  /* with them */
    struct route_waits checked;   /* those of them that are no guess, or have been tried */
    struct route_waits rerouted;  /* the exits of packets from unseen switches that took others */
    struct route_waits newly_fed; /* by exit 0: lanes into unseen switches that have new packets */
    struct route_waits refused;   /* so that none is searched for twice */
    bool had_ring;                /* in force */
    bool is_guess;                /* the wait in hand */
    bool any_rerouted;
    bool is_within_force; /* nothing is admitted that is not in force */
    bool *reached, *reached_in_force;

    fabric_port_id *ports; /* that lead to unseen switches */
    size_t port_count;
    bool *has_unseen; /* for each node */

    struct fabric_lft *const *tables;
    bool *has_transit; /* for each port: what goes into unseen switches may come out by it */

    struct tried {
        struct route_waits *among;
        struct route_wait wait;
    } * trial;
    bool is_rerouted; /* the entry in hand */
    fabric_lid lid;
    uint32_t group; /* or the group, unless FABRIC_NONE */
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

    uint8_t old = fabric_lft_exit(fabric->nodes[node].lft, lid);
    waits->is_rerouted = old != fabric->ports[first].number;
    FABRIC_EACH_PORT_OF(in, &fabric->nodes[node]) {
        if (in == first || !fabric->ports[in].unseen)
            continue;
        waits->is_guess = true;
        visit_turn(waits, first, route_lane(fabric, waits->admitted.lanes, in, first), second,
                   visit);
        waits->is_guess = false;
        /* An unseen switch does not know a new LID, nor send one back to where it came from. */
        if (waits->has_transit[in] && old != FABRIC_NO_EXIT && old != fabric->ports[in].number)
            visit_turn(waits, in, 0, first, visit);
    }
}

static void note(void *context, struct route_wait wait)
{
    struct route_unseen_waits *waits = context;

    route_waits_add(&waits->admitted, wait);
    if (!waits->is_guess)
        route_waits_add(&waits->checked, wait);
    if (!waits->fabric->ports[wait.port].unseen || !waits->is_rerouted)
        return;
    route_waits_add(&waits->rerouted, wait);
    waits->any_rerouted = true;
}

static void find_unicast_transit(struct route_unseen_waits *waits, fabric_lid lid)
{
    const struct fabric *fabric = waits->fabric;
    bool goes_unseen = false;

    for (size_t i = 0; i < waits->port_count; i++)
        goes_unseen |= exit_of(waits, fabric->ports[waits->ports[i]].node, lid) == waits->ports[i];
    for (size_t i = 0; goes_unseen && i < waits->port_count; i++) {
        const struct fabric_port *port = &fabric->ports[waits->ports[i]];

        waits->has_transit[waits->ports[i]] |=
            fabric_lft_exit(fabric->nodes[port->node].lft, lid) != port->number;
    }
}

static void find_multicast_transit(struct route_unseen_waits *waits, uint32_t group)
{
    size_t ways_in = 0;

    for (size_t i = 0; i < waits->port_count; i++)
        ways_in += fabric_mft_forwards(waits->fabric, group, waits->ports[i]);
    for (size_t i = 0; ways_in > 1 && i < waits->port_count; i++)
        waits->has_transit[waits->ports[i]] |=
            fabric_mft_forwards(waits->fabric, group, waits->ports[i]);
}

static void note_tables(struct route_unseen_waits *waits, struct fabric_lft *const *tables)
{
    const struct fabric *fabric = waits->fabric;
    fabric_lid last = 0;
    uint32_t groups = 0;

    for (size_t i = 0; i < waits->port_count; i++) {
        fabric_node_id node = fabric->ports[waits->ports[i]].node;

        last = CS_MAX(last, tables[node] ? tables[node]->top : 0);
        groups = CS_MAX(groups, fabric_mft_end(&fabric->nodes[node]));
    }
    waits->tables = tables;
    memset(waits->has_transit, false, fabric->port_count);
    for (fabric_lid lid = 1; lid <= last; lid++)
        find_unicast_transit(waits, lid);
    for (uint32_t group = 0; group < groups; group++)
        find_multicast_transit(waits, group);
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
    waits->checked = route_waits_copy(&waits->admitted);
    waits->reached = cs_alloc(fabric->port_count, waits->admitted.lanes);
    waits->reached_in_force = cs_alloc(fabric->port_count, waits->admitted.lanes);
    waits->ports = cs_alloc(fabric->port_count, sizeof(*waits->ports));
    waits->has_transit = cs_alloc(fabric->port_count, sizeof(bool));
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
    route_waits_note_groups(&waits->checked);
    waits->in_force = route_waits_copy(&waits->checked);
    waits->had_ring = route_waits_find_ring(&waits->in_force) != FABRIC_NONE;
    waits->tables = NULL;
    free(tables);
    return waits;
}

static void free_admissions(struct route_unseen_waits *waits)
{
    route_waits_free(&waits->admitted);
    route_waits_free(&waits->checked);
    route_waits_free(&waits->newly_fed);
    route_waits_free(&waits->refused);
    route_waits_free(&waits->rerouted);
}

void route_unseen_waits_destroy(struct route_unseen_waits *waits)
{
    if (!waits)
        return;
    route_waits_free(&waits->in_force);
    free_admissions(waits);
    free(waits->reached);
    free(waits->reached_in_force);
    free(waits->ports);
    free(waits->has_transit);
    free(waits->has_unseen);
    free(waits->trial);
    free(waits);
}

bool route_unseen_waits_begin(struct route_unseen_waits *waits, struct fabric_lft *const *tables,
                              bool with_groups)
{
    free_admissions(waits);
    waits->admitted = route_waits_create(waits->fabric, waits->in_force.lanes);
    waits->checked = route_waits_copy(&waits->admitted);
    waits->newly_fed = route_waits_copy(&waits->admitted);
    waits->refused = route_waits_copy(&waits->admitted);
    waits->rerouted = route_waits_copy(&waits->admitted);
    waits->any_rerouted = false;
    note_tables(waits, tables);

    bool has_no_ring = route_waits_find_ring(&waits->checked) == FABRIC_NONE;
    if (with_groups) {
        route_waits_note_groups(&waits->admitted);
        route_waits_note_groups(&waits->checked);
    }
    waits->is_within_force =
        route_waits_are_among(&waits->checked, &waits->in_force) && !waits->any_rerouted;
    return has_no_ring;
}

/* Marks all that packets may wait for which come out of an unseen switch by 'in', and go on. */
static void follow_from_unseen(const struct route_waits *waits, fabric_port_id in,
                               fabric_port_id out, bool *reached)
{
    memset(reached, false, (size_t)waits->fabric->port_count * waits->lanes);
    route_waits_follow(waits, out, route_lane(waits->fabric, waits->lanes, in, out), reached);
}

/* Whether 'reached' has a lane towards an unseen switch that 'excused', if given, has not. */
static bool leads_unseen(const struct route_unseen_waits *waits, const bool *excused)
{
    size_t lanes = waits->admitted.lanes;

    for (size_t i = 0; i < waits->port_count * lanes; i++) {
        size_t queue = waits->ports[i / lanes] * lanes + i % lanes;
        struct route_wait lane = {waits->ports[i / lanes], (uint8_t)(i % lanes), 0};

        if (waits->reached[queue] &&
            (!excused || !excused[queue] || route_waits_has(&waits->newly_fed, lane)))
            return true;
    }
    return false;
}

/* Which of those ways packets really take is not known, so each is compared only with itself. */
static bool has_new_way_back(struct route_unseen_waits *waits, fabric_port_id in)
{
    FABRIC_EACH_PORT_OF(out, fabric_node_of(waits->fabric, in)) {
        struct route_wait way = {in, 0, waits->fabric->ports[out].number};

        if (!waits->has_transit[in] || !route_waits_has(&waits->admitted, way))
            continue;
        follow_from_unseen(&waits->admitted, in, out, waits->reached);
        if (!leads_unseen(waits, NULL))
            continue;
        if (route_waits_has(&waits->rerouted, way))
            return true;
        follow_from_unseen(&waits->in_force, in, out, waits->reached_in_force);
        if (leads_unseen(waits, waits->reached_in_force))
            return true;
    }
    return false;
}

static bool has_any_new_way_back(struct route_unseen_waits *waits)
{
    for (size_t i = 0; i < waits->port_count; i++) {
        if (has_new_way_back(waits, waits->ports[i]))
            return true;
    }
    return false;
}

/* For a wait that has just been noted. */
static bool fits(struct route_unseen_waits *waits, struct route_wait wait)
{
    const struct fabric *fabric = waits->fabric;
    size_t lanes = waits->admitted.lanes;

    waits->is_within_force &= route_waits_has(&waits->in_force, wait);
    if (waits->is_within_force && (!waits->had_ring || fabric->ports[wait.port].unseen))
        return true;
    if (fabric->ports[wait.port].unseen)
        return !has_new_way_back(waits, wait.port);

    fabric_port_id next = fabric_port_at(fabric, fabric_neighbour(fabric, wait.port), wait.exit);
    memset(waits->reached, false, fabric->port_count * lanes);
    route_waits_follow(&waits->admitted, next, route_waits_lane(&waits->admitted, wait.port, next),
                       waits->reached);
    if (waits->reached[wait.port * lanes + wait.lane])
        return false;
    return waits->is_within_force || !leads_unseen(waits, NULL) || !has_any_new_way_back(waits);
}

/* Returns false if it was there already. */
static bool add_on_trial(struct route_unseen_waits *waits, struct route_waits *among,
                         struct route_wait wait)
{
    if (!route_waits_add(among, wait))
        return false;
    waits->trial =
        cs_grow(waits->trial, &waits->trial_room, waits->trial_count + 1, sizeof(*waits->trial));
    waits->trial[waits->trial_count++] = (struct tried){among, wait};
    return true;
}

static bool is_rerouted(const struct route_unseen_waits *waits, struct route_wait wait)
{
    const struct fabric_node *node = fabric_node_of(waits->fabric, wait.port);

    if (!waits->fabric->ports[wait.port].unseen)
        return false;
    return waits->group == FABRIC_NONE
               ? waits->is_rerouted
               : !fabric_mft_forwards(waits->fabric, waits->group, node->first_port + wait.exit);
}

/* Packets that come to an unseen switch on another lane than before make new waits inside it. */
static void try_feed(struct route_unseen_waits *waits, struct route_wait wait)
{
    const struct fabric *fabric = waits->fabric;
    fabric_node_id next = route_switch_beyond(fabric, wait.port);
    fabric_port_id exit =
        next == FABRIC_NONE ? FABRIC_NONE : fabric_port_at(fabric, next, wait.exit);

    if (exit == FABRIC_NONE || !fabric->ports[exit].unseen)
        return;

    struct route_wait fed = {exit, (uint8_t)route_waits_lane(&waits->admitted, wait.port, exit), 0};
    bool came_before = waits->group == FABRIC_NONE
                           ? fabric_lft_exit(fabric_node_of(fabric, wait.port)->lft, waits->lid) ==
                                 fabric->ports[wait.port].number
                           : fabric_mft_forwards(fabric, waits->group, wait.port);
    if (!fed.lane || came_before || !add_on_trial(waits, &waits->newly_fed, fed))
        return;
    waits->is_within_force = false;
    waits->trial_fails = has_any_new_way_back(waits);
}

static void try(void *context, struct route_wait wait)
{
    struct route_unseen_waits *waits = context;

    if (!waits->trial_fails)
        try_feed(waits, wait);
    if (waits->trial_fails)
        return;
    if (is_rerouted(waits, wait) && add_on_trial(waits, &waits->rerouted, wait)) {
        add_on_trial(waits, &waits->admitted, wait);
        add_on_trial(waits, &waits->checked, wait);
        waits->is_within_force = false;
        waits->trial_fails = !fits(waits, wait);
    } else if (add_on_trial(waits, &waits->checked, wait)) {
        bool is_first = waits->trial_count == 1;

        add_on_trial(waits, &waits->admitted, wait);
        waits->trial_fails = route_waits_has(&waits->refused, wait) || !fits(waits, wait);
        if (waits->trial_fails && is_first)
            route_waits_add(&waits->refused, wait);
    }
}

void route_unseen_waits_try_entry(struct route_unseen_waits *waits, fabric_node_id node,
                                  fabric_lid lid)
{
    waits->group = FABRIC_NONE;
    waits->lid = lid;
    visit_entry(waits, node, lid, try);
}

void route_unseen_waits_try_link(struct route_unseen_waits *waits, struct fabric_table *const *mfts,
                                 uint32_t group, fabric_port_id port)
{
    const struct fabric *fabric = waits->fabric;
    const fabric_port_id ends[] = {port, fabric->ports[port].peer};

    waits->group = group;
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
        route_waits_forget(waits->trial[i].among, waits->trial[i].wait);
    waits->trial_count = 0;
    waits->trial_fails = false;
    return fit;
}
