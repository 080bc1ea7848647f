#include "route/unseen/unseen.h"

#include "cs/alloc.h"
#include "fabric/blocks.h"
#include "route/lanes.h"
#include "route/verify/port_cdg.h"

#include <stdlib.h>
#include <string.h>

struct route_unseen_cdg {
    const struct fabric *fabric;
    /* The lanes on which packets from unseen switches go on are a guess. Those dependencies count
     * in a cycle search, but prove nothing safe. */
    struct route_port_cdg in_force;  /* without guesses */
    struct route_port_cdg admitted;  /* with them */
    struct route_port_cdg checked;   /* the admitted ones that are no guess, or were tried */
    struct route_port_cdg rerouted;  /* from unseen switches, to exits that have changed */
    struct route_port_cdg newly_fed; /* under exit 0: lanes into unseen switches with new traffic */
    struct route_port_cdg refused;   /* so that no search is repeated */
    bool had_cycle;                  /* in force */
    bool is_guess;                   /* the current dependency */
    bool any_rerouted;
    bool is_within_force; /* nothing is admitted that is not in force */
    bool *reached, *reached_in_force;

    fabric_port_id *ports; /* that lead to unseen switches */
    size_t port_count;
    bool *has_unseen; /* for each node */
    bool *is_new;     /* for each LID */

    struct fabric_lft *const *tables;
    bool *has_transit; /* for each port: what goes into unseen switches may come out by it */

    struct tried {
        struct route_port_cdg *among;
        struct route_port_dep dep;
    } * trial;
    bool is_rerouted; /* the current entry */
    fabric_lid lid;
    uint32_t group; /* or the group, unless FABRIC_NONE */
    size_t trial_count, trial_room;
    bool trial_fails;
};

/* A silent switch keeps its LFT, whatever is planned for it. */
static const struct fabric_lft *table_of(const struct route_unseen_cdg *cdg, fabric_node_id id)
{
    const struct fabric_node *node = fabric_node(cdg->fabric, id);

    return node->silent ? node->lft : cdg->tables[id];
}

static fabric_port_id exit_of(const struct route_unseen_cdg *cdg, fabric_node_id node,
                              fabric_lid lid)
{
    fabric_port_id exit =
        node == FABRIC_NONE
            ? FABRIC_NONE
            : fabric_port_at(cdg->fabric, node, fabric_lft_exit(table_of(cdg, node), lid));

    return exit != FABRIC_NONE && route_joins_switches(cdg->fabric, exit) ? exit : FABRIC_NONE;
}

static void visit_dep(struct route_unseen_cdg *cdg, fabric_port_id port, unsigned lane,
                      fabric_port_id next, route_dep_visitor *visit)
{
    if (next != FABRIC_NONE)
        visit(cdg,
              (struct route_port_dep){port, (uint8_t)lane, fabric_port(cdg->fabric, next)->number});
}

static void visit_entry(struct route_unseen_cdg *cdg, fabric_node_id node, fabric_lid lid,
                        route_dep_visitor *visit)
{
    const struct fabric *fabric = cdg->fabric;
    fabric_port_id first = exit_of(cdg, node, lid);
    fabric_port_id second = exit_of(cdg, route_live_switch_beyond(fabric, first), lid);

    visit_dep(cdg, first, 0, second, visit);
    if (second != FABRIC_NONE && cdg->admitted.lanes > 1)
        visit_dep(cdg, second, route_port_cdg_lane(&cdg->admitted, first, second),
                  exit_of(cdg, route_live_switch_beyond(fabric, second), lid), visit);
    if (first == FABRIC_NONE || !cdg->has_unseen[node])
        return;

    uint8_t old = fabric_lft_exit(fabric_node(fabric, node)->lft, lid);
    cdg->is_rerouted = old != fabric_port(fabric, first)->number;
    FABRIC_EACH_PORT_OF(in, fabric_node(fabric, node)) {
        if (in == first || !fabric_port(fabric, in)->unseen)
            continue;
        cdg->is_guess = true;
        visit_dep(cdg, first, route_lane(fabric, cdg->admitted.lanes, in, first), second, visit);
        cdg->is_guess = false;
        /* An unseen switch does not know a new LID, nor send one back to where it came from. It
         * does still send those of hosts that were lost. */
        if (cdg->has_transit[in] && (old != FABRIC_NO_EXIT || !cdg->is_new[lid]) &&
            old != fabric_port(fabric, in)->number)
            visit_dep(cdg, in, 0, first, visit);
    }
}

static void add(void *context, struct route_port_dep dep)
{
    struct route_unseen_cdg *cdg = context;

    route_port_cdg_add(&cdg->admitted, dep);
    if (!cdg->is_guess)
        route_port_cdg_add(&cdg->checked, dep);
    if (!fabric_port(cdg->fabric, dep.port)->unseen || !cdg->is_rerouted)
        return;
    route_port_cdg_add(&cdg->rerouted, dep);
    cdg->any_rerouted = true;
}

static void find_unicast_transit(struct route_unseen_cdg *cdg, fabric_lid lid)
{
    const struct fabric *fabric = cdg->fabric;
    bool goes_unseen = false;

    for (size_t i = 0; i < cdg->port_count; i++)
        goes_unseen |= exit_of(cdg, fabric_port(fabric, cdg->ports[i])->node, lid) == cdg->ports[i];
    for (size_t i = 0; goes_unseen && i < cdg->port_count; i++) {
        const struct fabric_port *port = fabric_port(fabric, cdg->ports[i]);

        cdg->has_transit[cdg->ports[i]] |=
            fabric_lft_exit(fabric_node(fabric, port->node)->lft, lid) != port->number;
    }
}

static void find_multicast_transit(struct route_unseen_cdg *cdg, uint32_t group)
{
    size_t entries = 0;

    for (size_t i = 0; i < cdg->port_count; i++)
        entries += route_group_comes_by(cdg->fabric, NULL, group, cdg->ports[i]);
    for (size_t i = 0; entries > 1 && i < cdg->port_count; i++)
        cdg->has_transit[cdg->ports[i]] |=
            route_group_comes_by(cdg->fabric, NULL, group, cdg->ports[i]);
}

/* By the tables in force, since no other entry ever leads to an unseen switch. */
static void find_transit(struct route_unseen_cdg *cdg, struct fabric_lft *const *tables)
{
    const struct fabric *fabric = cdg->fabric;
    fabric_lid last = 0;
    uint32_t groups = 0;

    for (size_t i = 0; i < cdg->port_count; i++) {
        fabric_node_id node = fabric_port(fabric, cdg->ports[i])->node;

        last = CS_MAX(last, tables[node] ? tables[node]->top : 0);
        groups = CS_MAX(groups, fabric_mft_end(fabric_node(fabric, node)));
    }
    cdg->tables = tables;
    for (fabric_lid lid = 1; lid <= last; lid++)
        find_unicast_transit(cdg, lid);
    for (uint32_t group = 0; group < groups; group++)
        find_multicast_transit(cdg, group);
}

static void add_tables(struct route_unseen_cdg *cdg, struct fabric_lft *const *tables)
{
    cdg->tables = tables;
    FABRIC_EACH_NODE(node, cdg->fabric) {
        fabric_lid top = tables[node] ? CS_MIN(tables[node]->top, FABRIC_MAX_UNICAST_LID) : 0;

        for (fabric_lid lid = 1; lid <= top; lid++)
            visit_entry(cdg, node, lid, add);
    }
}

struct route_unseen_cdg *route_unseen_cdg_create(const struct fabric *fabric, unsigned lanes)
{
    struct route_unseen_cdg *cdg = cs_alloc(1, sizeof(*cdg));
    struct fabric_lft **tables = cs_alloc(fabric->node_count, sizeof(struct fabric_lft *));

    cdg->fabric = fabric;
    cdg->admitted = route_port_cdg_create(fabric, lanes);
    cdg->checked = route_port_cdg_copy(&cdg->admitted);
    cdg->reached = cs_alloc(fabric->port_count, cdg->admitted.lanes);
    cdg->reached_in_force = cs_alloc(fabric->port_count, cdg->admitted.lanes);
    cdg->ports = cs_alloc(fabric->port_count, sizeof(*cdg->ports));
    cdg->has_transit = cs_alloc(fabric->port_count, sizeof(bool));
    cdg->has_unseen = cs_alloc(fabric->node_count, sizeof(bool));
    FABRIC_EACH_PORT(port, fabric) {
        if (!fabric_port(fabric, port)->unseen)
            continue;
        cdg->ports[cdg->port_count++] = port;
        cdg->has_unseen[fabric_port(fabric, port)->node] = true;
    }
    cdg->is_new = cs_alloc(FABRIC_MAX_UNICAST_LID + 1, sizeof(bool));
    FABRIC_EACH_END_PORT(port, fabric) {
        const struct fabric_endpoint *endpoint = fabric_endpoint_on(fabric, port);

        memset(cdg->is_new + endpoint->wanted.lids.first, endpoint->wanted.lids_are_new,
               endpoint->wanted.lids.count);
    }
    FABRIC_EACH_NODE(node, fabric)
        tables[node] = fabric_node(fabric, node)->lft;
    find_transit(cdg, tables);
    add_tables(cdg, tables);
    route_port_cdg_add_mfts(&cdg->checked);
    cdg->in_force = route_port_cdg_copy(&cdg->checked);
    cdg->had_cycle = route_port_cdg_find_cycle(&cdg->in_force) != FABRIC_NONE;
    cdg->tables = NULL;
    free(tables);
    return cdg;
}

static void free_admissions(struct route_unseen_cdg *cdg)
{
    route_port_cdg_free(&cdg->admitted);
    route_port_cdg_free(&cdg->checked);
    route_port_cdg_free(&cdg->newly_fed);
    route_port_cdg_free(&cdg->refused);
    route_port_cdg_free(&cdg->rerouted);
}

void route_unseen_cdg_destroy(struct route_unseen_cdg *cdg)
{
    if (!cdg)
        return;
    route_port_cdg_free(&cdg->in_force);
    free_admissions(cdg);
    free(cdg->reached);
    free(cdg->reached_in_force);
    free(cdg->ports);
    free(cdg->has_transit);
    free(cdg->has_unseen);
    free(cdg->is_new);
    free(cdg->trial);
    free(cdg);
}

/* Another SM's trees may form a cycle with the routes. They must then give way, or a route that
 * shares their dependencies would pass for checked. */
static void admit_groups(struct route_unseen_cdg *cdg)
{
    struct route_port_cdg both = route_port_cdg_copy(&cdg->checked);

    route_port_cdg_add_mfts(&both);
    if (route_port_cdg_find_cycle(&both) != FABRIC_NONE) {
        route_port_cdg_free(&both);
        return;
    }
    route_port_cdg_free(&cdg->checked);
    cdg->checked = both;
    route_port_cdg_add_mfts(&cdg->admitted);
}

bool route_unseen_cdg_begin(struct route_unseen_cdg *cdg, struct fabric_lft *const *tables,
                            bool with_groups)
{
    free_admissions(cdg);
    cdg->admitted = route_port_cdg_create(cdg->fabric, cdg->in_force.lanes);
    cdg->checked = route_port_cdg_copy(&cdg->admitted);
    cdg->newly_fed = route_port_cdg_copy(&cdg->admitted);
    cdg->refused = route_port_cdg_copy(&cdg->admitted);
    cdg->rerouted = route_port_cdg_copy(&cdg->admitted);
    cdg->any_rerouted = false;
    add_tables(cdg, tables);

    bool has_no_cycle = route_port_cdg_find_cycle(&cdg->checked) == FABRIC_NONE;
    if (with_groups)
        admit_groups(cdg);
    cdg->is_within_force =
        route_port_cdg_is_subset(&cdg->checked, &cdg->in_force) && !cdg->any_rerouted;
    return has_no_cycle;
}

/* Marks the channels reachable from an unseen switch by way of ports 'in' and 'out'. */
static void follow_from_unseen(const struct route_port_cdg *cdg, fabric_port_id in,
                               fabric_port_id out, bool *reached)
{
    memset(reached, false, (size_t)cdg->fabric->port_count * cdg->lanes);
    route_port_cdg_reach(cdg, out, route_lane(cdg->fabric, cdg->lanes, in, out), reached);
}

/* Whether 'reached' has a channel into an unseen switch that 'excused', if given, lacks. */
static bool leads_unseen(const struct route_unseen_cdg *cdg, const bool *excused)
{
    size_t lanes = cdg->admitted.lanes;

    for (size_t i = 0; i < cdg->port_count * lanes; i++) {
        size_t queue = cdg->ports[i / lanes] * lanes + i % lanes;
        struct route_port_dep lane = {cdg->ports[i / lanes], (uint8_t)(i % lanes), 0};

        if (cdg->reached[queue] &&
            (!excused || !excused[queue] || route_port_cdg_has(&cdg->newly_fed, lane)))
            return true;
    }
    return false;
}

/* The exits that packets from 'in' really take are not known, so each is checked apart. */
static bool has_new_path_back(struct route_unseen_cdg *cdg, fabric_port_id in)
{
    FABRIC_EACH_PORT_OF(out, fabric_node_of(cdg->fabric, in)) {
        struct route_port_dep dep = {in, 0, fabric_port(cdg->fabric, out)->number};

        if (!cdg->has_transit[in] || !route_port_cdg_has(&cdg->admitted, dep))
            continue;
        follow_from_unseen(&cdg->admitted, in, out, cdg->reached);
        if (!leads_unseen(cdg, NULL))
            continue;
        if (route_port_cdg_has(&cdg->rerouted, dep))
            return true;
        follow_from_unseen(&cdg->in_force, in, out, cdg->reached_in_force);
        if (leads_unseen(cdg, cdg->reached_in_force))
            return true;
    }
    return false;
}

static bool has_any_new_path_back(struct route_unseen_cdg *cdg)
{
    for (size_t i = 0; i < cdg->port_count; i++) {
        if (has_new_path_back(cdg, cdg->ports[i]))
            return true;
    }
    return false;
}

/* Whether a dependency that has just been added is safe. */
static bool fits(struct route_unseen_cdg *cdg, struct route_port_dep dep)
{
    const struct fabric *fabric = cdg->fabric;
    size_t lanes = cdg->admitted.lanes;

    cdg->is_within_force &= route_port_cdg_has(&cdg->in_force, dep);
    if (cdg->is_within_force && (!cdg->had_cycle || fabric_port(fabric, dep.port)->unseen))
        return true;
    if (fabric_port(fabric, dep.port)->unseen)
        return !has_new_path_back(cdg, dep.port);

    fabric_port_id next = fabric_port_at(fabric, fabric_neighbour(fabric, dep.port), dep.exit);
    memset(cdg->reached, false, fabric->port_count * lanes);
    route_port_cdg_reach(&cdg->admitted, next, route_port_cdg_lane(&cdg->admitted, dep.port, next),
                         cdg->reached);
    if (cdg->reached[dep.port * lanes + dep.lane])
        return false;
    return cdg->is_within_force || !leads_unseen(cdg, NULL) || !has_any_new_path_back(cdg);
}

/* Returns false if it was there already. */
static bool add_on_trial(struct route_unseen_cdg *cdg, struct route_port_cdg *among,
                         struct route_port_dep dep)
{
    if (!route_port_cdg_add(among, dep))
        return false;
    cdg->trial = cs_grow(cdg->trial, &cdg->trial_room, cdg->trial_count + 1, sizeof(*cdg->trial));
    cdg->trial[cdg->trial_count++] = (struct tried){among, dep};
    return true;
}

static bool is_rerouted(const struct route_unseen_cdg *cdg, struct route_port_dep dep)
{
    const struct fabric_node *node = fabric_node_of(cdg->fabric, dep.port);

    if (!fabric_port(cdg->fabric, dep.port)->unseen)
        return false;
    return cdg->group == FABRIC_NONE
               ? cdg->is_rerouted
               : !fabric_mft_forwards(cdg->fabric, cdg->group, node->first_port + dep.exit);
}

/* Packets that enter an unseen switch on a new lane make new dependencies inside it. */
static void try_feed(struct route_unseen_cdg *cdg, struct route_port_dep dep)
{
    const struct fabric *fabric = cdg->fabric;
    fabric_node_id next = route_switch_beyond(fabric, dep.port);
    fabric_port_id exit =
        next == FABRIC_NONE ? FABRIC_NONE : fabric_port_at(fabric, next, dep.exit);

    if (exit == FABRIC_NONE || !fabric_port(fabric, exit)->unseen)
        return;

    struct route_port_dep fed = {exit, (uint8_t)route_port_cdg_lane(&cdg->admitted, dep.port, exit),
                                 0};
    bool came_before = cdg->group == FABRIC_NONE
                           ? fabric_lft_exit(fabric_node_of(fabric, dep.port)->lft, cdg->lid) ==
                                 fabric_port(fabric, dep.port)->number
                           : fabric_mft_forwards(fabric, cdg->group, dep.port);
    if (!fed.lane || came_before || !add_on_trial(cdg, &cdg->newly_fed, fed))
        return;
    cdg->is_within_force = false;
    cdg->trial_fails = has_any_new_path_back(cdg);
}

static void try(void *context, struct route_port_dep dep)
{
    struct route_unseen_cdg *cdg = context;

    if (!cdg->trial_fails)
        try_feed(cdg, dep);
    if (cdg->trial_fails)
        return;
    if (is_rerouted(cdg, dep) && add_on_trial(cdg, &cdg->rerouted, dep)) {
        add_on_trial(cdg, &cdg->admitted, dep);
        add_on_trial(cdg, &cdg->checked, dep);
        cdg->is_within_force = false;
        cdg->trial_fails = !fits(cdg, dep);
    } else if (add_on_trial(cdg, &cdg->checked, dep)) {
        bool is_first = cdg->trial_count == 1;

        add_on_trial(cdg, &cdg->admitted, dep);
        cdg->trial_fails = route_port_cdg_has(&cdg->refused, dep) || !fits(cdg, dep);
        if (cdg->trial_fails && is_first)
            route_port_cdg_add(&cdg->refused, dep);
    }
}

void route_unseen_cdg_try_entry(struct route_unseen_cdg *cdg, fabric_node_id node, fabric_lid lid)
{
    cdg->group = FABRIC_NONE;
    cdg->lid = lid;
    visit_entry(cdg, node, lid, try);
    /* A silent neighbour may send the LID here already. */
    FABRIC_EACH_PORT_OF(port, fabric_node(cdg->fabric, node)) {
        fabric_node_id neighbour = route_live_switch_beyond(cdg->fabric, port);

        if (neighbour != FABRIC_NONE && fabric_node(cdg->fabric, neighbour)->silent &&
            exit_of(cdg, neighbour, lid) == fabric_peer(cdg->fabric, port))
            visit_entry(cdg, neighbour, lid, try);
    }
}

void route_unseen_cdg_try_link(struct route_unseen_cdg *cdg, struct fabric_table *const *mfts,
                               uint32_t group, fabric_port_id port)
{
    const struct fabric *fabric = cdg->fabric;
    const fabric_port_id ends[] = {port, route_end_in_sight(fabric, port)};

    cdg->group = group;
    for (size_t i = 0; i < CS_COUNT(ends) && ends[i] != FABRIC_NONE; i++) {
        FABRIC_EACH_PORT_OF(branch, fabric_node_of(fabric, ends[i])) {
            route_visit_mft_deps(&cdg->admitted, mfts, group, branch, try, cdg);
            if (route_switch_beyond(fabric, branch) != FABRIC_NONE)
                route_visit_mft_deps(&cdg->admitted, mfts, group, fabric_peer(fabric, branch), try,
                                     cdg);
        }
    }
}

bool route_unseen_cdg_settle(struct route_unseen_cdg *cdg)
{
    bool fit = !cdg->trial_fails;

    for (size_t i = 0; !fit && i < cdg->trial_count; i++)
        route_port_cdg_remove(cdg->trial[i].among, cdg->trial[i].dep);
    cdg->trial_count = 0;
    cdg->trial_fails = false;
    return fit;
}
