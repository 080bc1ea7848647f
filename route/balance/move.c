#include "route/balance/move.h"

#include "cs/alloc.h"
#include "route/repair/cache.h"
#include "route/repair/sharp.h"

#include <stdlib.h>
#include <string.h>

/* A switch whose route passes the one that changes. */
struct route_upstream {
    uint32_t at;
    bool is_final; /* all its way there follows the tables */
};

struct route_mover route_mover_create(struct route_router *router, uint8_t *const *tables)
{
    uint32_t count = router->graph.switch_count;
    struct route_mover mover = {
        .router = router,
        .tables = tables,
        .block = ROUTE_NONE,
        .differing = cs_alloc_raw(count, FABRIC_LFT_BLOCK * sizeof(uint32_t)),
        .links = cs_alloc(count, sizeof(uint32_t)),
        .changed = cs_alloc(count, sizeof(uint32_t)),
        .depths = cs_alloc(count, sizeof(uint32_t)),
        .ahead = cs_alloc(count, sizeof(uint32_t)),
        .upstream = cs_alloc(count, sizeof(struct route_upstream)),
    };

    ROUTE_EACH_SWITCH(at, &router->graph)
        mover.links[at] = ROUTE_NONE;
    return mover;
}

void route_mover_free(struct route_mover *mover)
{
    free(mover->differing);
    free(mover->links);
    free(mover->changed);
    free(mover->depths);
    free(mover->ahead);
    free(mover->upstream);
}

/* ---- The destination's routes. Few entries change, so they are read only where needed. ---- */

static inline uint32_t old_link(const struct route_mover *mover, uint32_t at)
{
    const struct route_router *router = mover->router;

    if (at == mover->dest->egress)
        return ROUTE_NONE;
    return route_link_at(&router->graph, at, router->lfts.exits[at][mover->dest->lid]);
}

static inline uint32_t new_link(const struct route_mover *mover, uint32_t at)
{
    return mover->links[at] == ROUTE_NONE ? old_link(mover, at) : mover->links[at];
}

/* Whether the entry is on the cable between two aggregation nodes, where it stays. */
static inline bool is_fixed(const struct route_mover *mover, uint32_t at)
{
    return mover->dest->is_aggregation_node &&
           route_is_sharp_hop(&mover->router->graph, mover->dest, old_link(mover, at));
}

static bool follows_table(const struct route_mover *mover, uint32_t at)
{
    if (!mover->tables)
        return mover->links[at] == ROUTE_NONE || mover->links[at] == old_link(mover, at);

    uint8_t exit = mover->tables[at][mover->dest->lid];
    return exit == mover->router->lfts.exits[at][mover->dest->lid] || exit == FABRIC_NO_EXIT ||
           is_fixed(mover, at);
}

/* The first link of 'at' from slot 'slot' on whose far end sends the LID here, or ROUTE_NONE. */
static inline uint32_t find_feeder(const struct route_mover *mover, uint32_t at, uint32_t slot)
{
    const struct route_graph *graph = &mover->router->graph;
    uint8_t *const *exits = mover->router->lfts.exits;
    fabric_lid lid = mover->dest->lid;

    for (uint32_t id = graph->switches[at].first_link + slot; id < graph->switches[at].end_link;
         id++) {
        const struct route_link *link = &graph->links[id];

        if (exits[link->to][lid] == link->far_port && link->to != at &&
            link->to != mover->dest->egress)
            return id;
    }
    return ROUTE_NONE;
}

static inline uint32_t next_feeder(const struct route_mover *mover, uint32_t at, uint32_t link)
{
    return find_feeder(mover, at, link + 1 - mover->router->graph.switches[at].first_link);
}

/* The hops on the new route from 'at' to 'goal', or ROUTE_NONE if it does not get there. */
static uint32_t hops_to(const struct route_mover *mover, uint32_t at, uint32_t goal)
{
    const struct route_graph *graph = &mover->router->graph;
    uint32_t hops = 0;

    while (at != goal) {
        uint32_t link = new_link(mover, at);

        if (link == ROUTE_NONE || ++hops > graph->switch_count)
            return ROUTE_NONE;
        at = graph->links[link].to;
    }
    return hops;
}

/* Of the routes that pass a switch, or start there. */
struct traffic {
    uint32_t hosts;
    uint32_t final_routes; /* from switches with hosts */
};

/* The switch's route must deliver. */
static struct traffic traffic_at(const struct route_mover *mover, uint32_t at)
{
    const struct route_graph *graph = &mover->router->graph;
    struct route_upstream *last = mover->upstream;
    struct traffic traffic = {0};

    *last = (struct route_upstream){at, true};
    for (const struct route_upstream *next = last; mover->dest->weight && next <= last; next++) {
        traffic.hosts += graph->switches[next->at].hosts;
        traffic.final_routes += next->is_final && graph->switches[next->at].hosts;
        for (uint32_t link = find_feeder(mover, next->at, 0); link != ROUTE_NONE;
             link = next_feeder(mover, next->at, link)) {

            uint32_t from = graph->links[link].to;

            *++last = (struct route_upstream){from, next->is_final && follows_table(mover, from)};
        }
    }
    return traffic;
}

/* ---- Aiming ---- */

uint64_t route_mover_compare(const struct route_mover *mover, uint32_t at, uint32_t block)
{
    size_t first = (size_t)block * FABRIC_LFT_BLOCK;
    const uint8_t *old = mover->router->lfts.exits[at] + first, *new = mover->tables[at] + first;
    uint64_t entries = 0;

    for (unsigned word = 0; word < FABRIC_LFT_BLOCK; word += sizeof(uint64_t)) {
        if (memcmp(old + word, new + word, sizeof(uint64_t)) == 0)
            continue;
        for (unsigned i = word; i < word + sizeof(uint64_t); i++)
            entries |= (uint64_t)(old[i] != new[i]) << i;
    }
    return entries;
}

/* Reading the tables switch by switch is far quicker than LID by LID. */
static void compare_block(struct route_mover *mover, uint32_t block)
{
    const struct route_graph *graph = &mover->router->graph;

    mover->block = block;
    memset(mover->differing_counts, 0, sizeof(mover->differing_counts));
    ROUTE_EACH_SWITCH(at, graph) {
        route_prefetch_block(mover->router->lfts.exits, graph, at, block * FABRIC_LFT_BLOCK);
        route_prefetch_block(mover->tables, graph, at, block * FABRIC_LFT_BLOCK);
        ROUTE_EACH_LID_IN(lid, block, route_mover_compare(mover, at, block)) {
            size_t entry = lid % FABRIC_LFT_BLOCK;

            mover->differing[entry * graph->switch_count + mover->differing_counts[entry]++] = at;
        }
    }
}

static void start_aiming(struct route_mover *mover, const struct route_dest *dest)
{
    while (mover->changed_count)
        mover->links[mover->changed[--mover->changed_count]] = ROUTE_NONE;
    mover->dest = dest;
}

static void aim_hop(struct route_mover *mover, struct route_hop hop)
{
    uint32_t old = old_link(mover, hop.at);
    uint32_t link = route_link_at(&mover->router->graph, hop.at, hop.exit);

    if (link != ROUTE_NONE && old != ROUTE_NONE && link != old && !is_fixed(mover, hop.at)) {
        mover->links[hop.at] = link;
        mover->changed[mover->changed_count++] = hop.at;
    }
}

static bool aim(struct route_mover *mover, const uint32_t *switches, uint32_t count)
{
    if (mover->is_spared && mover->is_spared[mover->dest->lid])
        return false;
    for (const uint32_t *at = switches; at < switches + count; at++)
        aim_hop(mover, (struct route_hop){*at, mover->tables[*at][mover->dest->lid]});
    return mover->changed_count > 0;
}

bool route_mover_aim_by(struct route_mover *mover, const struct route_dest *dest,
                        const struct route_hop *hops, size_t count)
{
    start_aiming(mover, dest);
    for (size_t i = 0; i < count; i++)
        aim_hop(mover, hops[i]);
    return mover->changed_count > 0;
}

bool route_mover_aim(struct route_mover *mover, const struct route_dest *dest)
{
    size_t entry = dest->lid % FABRIC_LFT_BLOCK;

    if (mover->block != dest->lid / FABRIC_LFT_BLOCK)
        compare_block(mover, dest->lid / FABRIC_LFT_BLOCK);
    start_aiming(mover, dest);
    return aim(mover, mover->differing + entry * mover->router->graph.switch_count,
               mover->differing_counts[entry]);
}

bool route_mover_aim_at(struct route_mover *mover, const struct route_dest *dest, uint32_t at)
{
    start_aiming(mover, dest);
    return aim(mover, &at, 1);
}

bool route_mover_concerns_hosts(const struct route_mover *mover)
{
    for (uint32_t i = 0; mover->dest->weight && i < mover->changed_count; i++) {
        if (mover->router->graph.switches[mover->changed[i]].hosts)
            return true;
    }
    for (uint32_t i = 0; i < mover->changed_count; i++) {
        if (traffic_at(mover, mover->changed[i]).hosts)
            return true;
    }
    return false;
}

/* The routes in force do not loop, and the switch itself does not follow its table. */
bool route_mover_is_ready(const struct route_mover *mover, uint32_t at)
{
    for (uint32_t link = mover->links[at]; link != ROUTE_NONE; link = old_link(mover, at)) {
        at = mover->router->graph.links[link].to;
        if (!follows_table(mover, at))
            return at == mover->dest->egress;
    }
    return true;
}

/* ---- Admitting ---- */

/* The lanes, as bits, on which the LID's packets leave a switch by the old routes. */
static unsigned old_lanes(const struct route_mover *mover, uint32_t at)
{
    const struct route_graph *graph = &mover->router->graph;
    unsigned lanes = 1;

    if (graph->lanes == 1)
        return lanes;
    for (uint32_t link = find_feeder(mover, at, 0); link != ROUTE_NONE;
         link = next_feeder(mover, at, link))
        lanes |= 1U << graph->links[graph->links[link].back].onward_lane;
    return lanes;
}

/* For packets that go on by the new routes. A dependency reaches at most two links ahead. */
static bool admit_after(const struct route_mover *mover, uint32_t in, unsigned lanes)
{
    const struct route_graph *graph = &mover->router->graph;
    uint32_t second = mover->ahead[graph->links[in].to] = new_link(mover, graph->links[in].to);

    if (second != ROUTE_NONE && graph->lanes > 1)
        mover->ahead[graph->links[second].to] = new_link(mover, graph->links[second].to);
    return route_cdg_admit_after(&mover->router->cdg, mover->ahead, in, lanes);
}

/* An entry changes only after all those on its new route have, so packets go from old entries on to
 * new ones, and never from a switch that the new route passes. */
static bool admit_at(const struct route_mover *mover, uint32_t at)
{
    const struct route_link *links = mover->router->graph.links;

    for (uint32_t link = find_feeder(mover, at, 0); link != ROUTE_NONE;
         link = next_feeder(mover, at, link)) {

        if (hops_to(mover, at, links[link].to) == ROUTE_NONE &&
            !admit_after(mover, links[link].back, old_lanes(mover, links[link].to)))
            return false;
    }
    return admit_after(mover, mover->links[at], 1);
}

/* Sorts the changes, those with the shortest new routes first. */
static void sort_changes(struct route_mover *mover)
{
    uint32_t *changed = mover->changed, *depths = mover->depths;
    uint32_t sorted = 0;

    for (uint32_t i = 0; i < mover->changed_count; i++)
        depths[changed[i]] = hops_to(mover, changed[i], mover->dest->egress);
    while (sorted < mover->changed_count) {
        uint32_t least = ROUTE_NONE;

        for (uint32_t i = sorted; i < mover->changed_count; i++)
            least = CS_MIN(least, depths[changed[i]]);
        for (uint32_t i = sorted; i < mover->changed_count; i++) {
            uint32_t at = changed[i];

            if (depths[at] == least) {
                changed[i] = changed[sorted];
                changed[sorted++] = at;
            }
        }
    }
}

/* A switch that keeps its link changes the others' routes, so these are looked at again. */
bool route_mover_admit(struct route_mover *mover)
{
    uint32_t wanted = mover->changed_count, tried;

    do {
        sort_changes(mover);
        tried = mover->changed_count;
        mover->changed_count = 0;
        for (uint32_t i = 0; i < tried; i++) {
            uint32_t at = mover->changed[i];

            if (mover->depths[at] != ROUTE_NONE && admit_at(mover, at))
                mover->changed[mover->changed_count++] = at;
            else
                mover->links[at] = ROUTE_NONE;
        }
    } while (mover->changed_count < tried);
    return mover->changed_count == wanted;
}

/* ---- Moving ---- */

static void add_load(const struct route_mover *mover, uint32_t at, int64_t load)
{
    struct route_router *router = mover->router;

    for (uint32_t link; load && (link = old_link(mover, at)) != ROUTE_NONE;
         at = router->graph.links[link].to)
        router->usage.loads[link] += load;
}

/* A route counts as moved at the last of its changes, which is the one nearest to its start. */
static void change_entry(struct route_mover *mover, uint32_t at)
{
    struct route_router *router = mover->router;
    struct traffic traffic = traffic_at(mover, at);
    int64_t load = (int64_t)traffic.hosts * mover->dest->weight;

    add_load(mover, at, -load);
    route_lfts_set(&router->lfts, at, mover->dest->lid, router->graph.links[mover->links[at]].port);
    add_load(mover, at, load);
    mover->routes_moved += traffic.final_routes;
}

/* The nearest go first, so that every route delivers all along. */
bool route_move(struct route_mover *mover)
{
    for (uint32_t i = 0; i < mover->changed_count; i++)
        change_entry(mover, mover->changed[i]);
    return mover->changed_count > 0;
}

bool route_move_in_cache(struct route_mover *mover, struct route_cache *cache)
{
    fabric_lid lid = mover->dest->lid;
    uint64_t routes_moved = mover->routes_moved;

    if (!route_move(mover))
        return false;
    if (route_names_a_tree(&cache->trees, lid)) {
        /* The cache then mends that tree, and does the counting. */
        cache->router->touched[lid] = true;
        mover->routes_moved = routes_moved;
    } else {
        cache->is_patched[lid] = true;
    }
    return true;
}
