/* Keeps a router between jobs, and repairs its routes at the cost of what has changed.
 *
 * First the traffic of the routes concerned leaves the loads, by the old graph and LFTs. Then the
 * router takes on the new graph, destinations and LFTs, and fills the gaps. It gives up wherever a
 * working route would have to move, since a dependency that no route takes may be the cause. */
#include "route/repair/cache.h"

#include "cs/alloc.h"
#include "route/repair/sharp.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* Inserting a link takes a pass over all links, about as long as tracing so many LIDs. */
    LIDS_PER_INSERTION = 64,
    FEW_INSERTIONS = 16,
};

static void chain_lids(struct route_cache *cache)
{
    struct route_router *router = cache->router;
    const struct route_dests *dests = &router->dests;

    free(cache->first_lids);
    free(cache->next_lids);
    cache->first_lids = cs_alloc(router->graph.switch_count, sizeof(fabric_lid));
    cache->next_lids = cs_alloc(dests->top + 1, sizeof(fabric_lid));
    for (const struct route_dest *dest = dests->all; dest < dests->all + dests->count; dest++) {
        cache->next_lids[dest->lid] = cache->first_lids[dest->egress];
        cache->first_lids[dest->egress] = dest->lid;
    }
}

static void note_roots(struct route_cache *cache, const struct route_hints *hints)
{
    free(cache->roots);
    cache->roots = cs_copy(hints->roots, hints->root_count, sizeof(*hints->roots));
    cache->root_count = hints->root_count;
}

static bool has_other_roots(const struct route_cache *cache, const struct route_hints *hints)
{
    return hints->root_count != cache->root_count ||
           (hints->root_count &&
            memcmp(hints->roots, cache->roots, hints->root_count * sizeof(*hints->roots)) != 0);
}

/* A repair drops the routes to a departed host if they are broken. */
static void forget_dropped_dests(struct route_router *router)
{
    struct route_dests *dests = &router->dests;
    uint32_t kept = 0;

    for (uint32_t i = 0; i < dests->count; i++) {
        struct route_dest dest = dests->all[i];
        bool is_dropped = dest.departed && router->lfts.exits[dest.egress][dest.lid] != dest.exit;

        dests->by_lid[dest.lid] = is_dropped ? ROUTE_NONE : kept;
        if (!is_dropped)
            dests->all[kept++] = dest;
    }
    dests->count = kept;
}

/* The searches of a routing leave the channels in an order in which many harmless dependencies lead
 * backward, and repairs shun those. */
static void sort_channels(struct route_router *router)
{
    struct route_cdg sorted = route_cdg_create(&router->graph);

    route_cdg_adopt(&sorted, &router->cdg.admitted);
    route_cdg_free(&router->cdg);
    router->cdg = sorted;
}

/* Makes the set of LFTs the cache's alone, and as long as the job's fabric needs. */
static void take_back(struct route_cache *cache)
{
    uint32_t node_count = cache->router->job->fabric->node_count;
    struct route_lft_set *old = cache->handed_out;

    if (!old || old->node_count != node_count || atomic_load(&old->references) > 1) {
        cache->handed_out = route_lft_set_create(node_count, old);
        route_lft_set_release(old);
    }
}

/* Brings that set up to date. */
static void hand_out(struct route_cache *cache)
{
    struct route_router *router = cache->router;

    ROUTE_EACH_SWITCH(at, &router->graph) {
        struct fabric_lft *table = router->lfts.tables[at];

        if (table == cache->handed_tables[at])
            continue;

        fabric_node_id node = router->graph.switches[at].node;
        cache->handed_tables[at] = table;
        router->lfts.is_shared[at] = true;
        if (node != FABRIC_NONE) {
            route_lft_set_put(cache->handed_out, node, table);
            fabric_changes_add(&cache->watched, node);
        }
    }
}

struct route_cache *route_cache_create(struct route_router *router, const struct route_tables *plan)
{
    struct route_cache *cache = cs_alloc(1, sizeof(*cache));

    cache->router = router;
    cache->trees = plan->trees;
    cache->before = route_sink_create(&router->graph);
    memcpy(cache->description, plan->description, sizeof(cache->description));
    note_roots(cache, &router->job->hints);
    forget_dropped_dests(router);
    sort_channels(router);
    chain_lids(cache);
    cache->handed_tables = cs_alloc(router->graph.switch_count, sizeof(struct fabric_lft *));
    take_back(cache);
    hand_out(cache);
    route_dep_set_free(&router->usage.deps);
    route_dep_set_free(&router->usage.dead_ends);
    router->job = NULL;
    return cache;
}

static void end_job(struct route_cache *cache)
{
    free(cache->is_patched);
    free(cache->router->touched);
    cache->is_patched = cache->router->touched = NULL;
    cache->trees_are_in_doubt = false;
    cache->router->job = NULL;
}

void route_cache_empty(struct route_cache *cache)
{
    if (!cache->router)
        return;
    end_job(cache);
    route_sink_free(&cache->before);
    route_router_destroy(cache->router);
    route_lft_set_release(cache->handed_out);
    free(cache->handed_tables);
    fabric_changes_free(&cache->watched);
    free(cache->roots);
    free(cache->first_lids);
    free(cache->next_lids);
    *cache = (struct route_cache){0};
}

void route_cache_free(struct route_cache *cache)
{
    if (cache)
        route_cache_empty(cache);
    free(cache);
}

struct route_router *route_cache_router(const struct route_cache *cache)
{
    return cache->router;
}

/* ---- What is to go leaves the loads ---- */

static void recount_senders(struct route_router *router, struct route_senders senders)
{
    const struct route_dests *dests = &router->dests;
    int32_t more = senders.hosts - router->graph.switches[senders.at].hosts;
    struct route_flows flows = {.router = router};

    for (uint32_t i = 0; more && i < dests->count; i++) {
        if (dests->all[i].weight)
            route_flows_add(&flows, senders.at, &dests->all[i], more);
    }
    route_flows_finish(&flows);
    router->graph.switches[senders.at].hosts = senders.hosts;
}

static struct route_breaks *unload(struct route_cache *cache, const struct route_survey *survey)
{
    struct route_router *router = cache->router;
    const struct route_job *job = router->job;

    for (size_t i = 0; i < survey->senders.count && !route_is_cancelled(job); i++)
        recount_senders(router, survey->senders.items[i]);
    for (fabric_lid lid = 1; survey->is_doubted && lid <= job->top; lid++) {
        const struct route_dest *dest =
            survey->is_doubted[lid] ? route_dest_of(&router->dests, lid) : NULL;

        if (dest && dest->weight && !route_is_cancelled(job))
            route_open(router, dest);
    }
    for (size_t i = 0; i < survey->lost_switches.count; i++) {
        struct route_switch *lost = &router->graph.switches[survey->lost_switches.items[i]];

        route_lft_set_put(cache->handed_out, lost->node, NULL);
        router->graph.switch_of_node[lost->node] = ROUTE_NONE;
        router->graph.lost_switches++;
        lost->node = FABRIC_NONE;
    }
    return route_breaks_find(router, survey);
}

/* ---- The router takes on what is new ---- */

static bool is_connected(const struct route_graph *graph)
{
    return graph->component_count == graph->lost_switches + 1;
}

static uint32_t find_lost_link(const struct route_graph *graph, struct route_exit exit)
{
    ROUTE_EACH_LINK_OF(link, graph, exit.at) {
        if (graph->links[link].port == exit.port)
            return link;
    }
    return ROUTE_NONE;
}

/* False if the sets of dependencies have no bit for it. */
static bool insert_link(struct route_router *router, struct route_exit exit)
{
    struct route_graph *graph = &router->graph;
    uint32_t link = route_graph_insert_link(graph, exit);

    route_cdg_insert_link(&router->cdg, link);
    router->usage.loads =
        route_insert_zeros(router->usage.loads, graph->link_count - 1, sizeof(int64_t), link, 1);
    ROUTE_EACH_SWITCH(at, graph)
        router->escape.links[at] +=
            router->escape.links[at] >= link && router->escape.links[at] != ROUTE_NONE;
    return graph->most_links <= router->cdg.admitted.words * ROUTE_WORD_BITS;
}

static bool add_cable(struct route_router *router, const struct route_cable *cable,
                      unsigned *inserted)
{
    struct route_graph *graph = &router->graph;
    uint32_t near = route_link_at(graph, cable->ends[0].at, cable->ends[0].port);
    uint32_t far = route_link_at(graph, cable->ends[1].at, cable->ends[1].port);

    if (near != ROUTE_NONE || far != ROUTE_NONE)
        return near != ROUTE_NONE && graph->links[near].back == far;
    for (const struct route_exit *end = cable->ends; end < cable->ends + 2; end++) {
        if (find_lost_link(graph, *end) == ROUTE_NONE &&
            (++*inserted > FEW_INSERTIONS + router->dests.count / LIDS_PER_INSERTION ||
             route_is_cancelled(router->job) || !insert_link(router, *end)))
            return false;
    }
    route_graph_restore_cable(graph, find_lost_link(graph, cable->ends[0]),
                              find_lost_link(graph, cable->ends[1]), cable->slowness);
    return true;
}

/* The graph must be connected before and after, so that the same switches need routes. 'is_end'
 * gets the switches whose cables have changed. */
static bool rewire(struct route_router *router, const struct route_survey *survey, bool *is_end)
{
    struct route_graph *graph = &router->graph;
    unsigned inserted = 0;

    for (size_t i = 0; i < survey->lost_links.count; i++) {
        is_end[graph->links[survey->lost_links.items[i]].to] = true;
        route_cdg_lose_link(&router->cdg, survey->lost_links.items[i]);
    }
    for (size_t i = 0; i < survey->lost_links.count; i += 2)
        route_graph_lose_cable(graph, survey->lost_links.items[i]);
    for (size_t i = 0; i < survey->new_cables.count; i++) {
        const struct route_cable *cable = &survey->new_cables.items[i];

        is_end[cable->ends[0].at] = is_end[cable->ends[1].at] = true;
        if (!add_cable(router, cable, &inserted))
            return false;
    }
    if (survey->lost_links.count)
        route_graph_find_components(graph);
    return is_connected(graph);
}

/* 'is_end' gets the switches that have new LIDs. */
static void take_on_dests(struct route_cache *cache, const struct route_survey *survey,
                          bool *is_end)
{
    struct route_router *router = cache->router;
    struct route_switch *switches = router->graph.switches;

    route_dests_update(&router->dests, router->job, &router->graph, survey->is_disowned,
                       survey->new_exits.items, survey->new_exits.count);
    chain_lids(cache);
    ROUTE_EACH_SWITCH(at, &router->graph)
        switches[at].computers = 0;
    for (uint32_t rank = 0; rank < router->dests.computer_count; rank++)
        switches[router->dests.all[rank].egress].computers++;
    for (size_t i = 0; i < survey->new_exits.count; i++)
        is_end[survey->new_exits.items[i].at] = true;
}

static void take_on_lfts(struct route_router *router, const struct route_survey *survey)
{
    const struct route_job *job = router->job;

    for (size_t i = 0; i < survey->other_lfts.count && !route_is_cancelled(job); i++) {
        uint32_t at = survey->other_lfts.items[i];
        fabric_node_id node = router->graph.switches[at].node;

        route_lfts_put(&router->lfts, at,
                       node == FABRIC_NONE ? NULL : fabric_node(job->fabric, node)->lft, job->top);
    }
}

static bool keeps_its_levels(const struct route_router *router, const bool *is_end)
{
    const struct route_shape *shape = &router->shape;
    const struct route_graph *graph = &router->graph;
    bool has_lowest = false, has_highest = false;

    ROUTE_EACH_SWITCH(at, graph) {
        if (graph->switches[at].node == FABRIC_NONE)
            continue;
        has_lowest |= shape->levels[at] == 0;
        has_highest |= shape->levels[at] == shape->level_count - 1;
        if (is_end[at] && (!route_shape_fits(shape, graph, at) ||
                           (shape->levels[at] && graph->switches[at].computers)))
            return false;
    }
    return has_lowest && has_highest;
}

/* Finding the shape takes as long as most repairs, so a tree keeps its levels while they fit. */
static void take_on_shape(struct route_cache *cache, const bool *is_end)
{
    struct route_router *router = cache->router;

    if (!router->shape.levels || has_other_roots(cache, &router->job->hints) ||
        !keeps_its_levels(router, is_end)) {
        route_shape_free(&router->shape);
        router->shape = route_shape_find(router->job, &router->graph);
        note_roots(cache, &router->job->hints);
    }
    route_describe(&router->graph, &router->shape, cache->description);
}

static bool take_on(struct route_cache *cache, const struct route_survey *survey, bool *is_end)
{
    struct route_router *router = cache->router;
    bool is_rewired = survey->lost_links.count || survey->new_cables.count;
    bool has_other_dests = survey->has_other_dests || router->dests.top != router->job->top;
    bool fits = !is_rewired || rewire(router, survey, is_end);

    if (fits && has_other_dests)
        take_on_dests(cache, survey, is_end);
    if (fits)
        take_on_lfts(router, survey);
    if (fits && (is_rewired || has_other_dests || survey->has_other_speeds ||
                 has_other_roots(cache, &router->job->hints)))
        take_on_shape(cache, is_end);
    return fits && !route_is_cancelled(router->job);
}

/* ---- The gaps are filled ---- */

/* Until it is repaired, a broken route still takes packets as far as the break. */
static bool admit_routes_in_force(struct route_router *router, const struct route_dest *dest)
{
    struct route_sink_tree *tree = &router->tree;

    route_sink_read(tree, &router->lfts, dest);
    route_sink_add_load(tree, router->usage.loads, 1);
    ROUTE_EACH_SWITCH(at, &router->graph) {
        if (tree->links[at] != ROUTE_NONE &&
            !route_cdg_admit_after(&router->cdg, tree->links, tree->links[at], 1))
            return false;
    }
    return true;
}

static bool read_doubted_lids(struct route_cache *cache, const bool *is_doubted)
{
    struct route_router *router = cache->router;

    for (fabric_lid lid = 1; is_doubted && lid <= router->job->top; lid++) {
        if (!is_doubted[lid])
            continue;

        const struct route_dest *dest = route_dest_of(&router->dests, lid);
        cache->trees_are_in_doubt |= route_names_a_tree(&cache->trees, lid);
        if (route_is_cancelled(router->job) || (dest && !admit_routes_in_force(router, dest)))
            return false;
    }
    return true;
}

/* Switch by switch, since such LIDs are mostly neighbours in the tables. */
static void drop_unowned_lids(struct route_cache *cache, const bool *is_doubted)
{
    struct route_router *router = cache->router;
    ROUTE_LIST_OF(fabric_lid) unowned = {0};

    for (fabric_lid lid = 1; is_doubted && lid <= router->job->top; lid++) {
        if (is_doubted[lid] && !route_dest_of(&router->dests, lid))
            ROUTE_PUT(unowned, lid);
    }
    for (uint32_t at = 0; unowned.count && at < router->graph.switch_count; at++) {
        for (size_t i = 0; i < unowned.count; i++) {
            cache->is_patched[unowned.items[i]] |=
                router->lfts.exits[at][unowned.items[i]] != FABRIC_NO_EXIT;
            route_lfts_set(&router->lfts, at, unowned.items[i], FABRIC_NO_EXIT);
        }
        if (route_is_cancelled(router->job))
            break;
    }
    free(unowned.items);
}

static fabric_lid escape_lid(const struct route_router *router)
{
    return route_lid_of_switch(router, router->escape.root);
}

static bool has_lost_escape_link(const struct route_router *router,
                                 const struct route_survey *survey)
{
    for (size_t i = 0; i < survey->lost_links.count; i++) {
        uint32_t link = survey->lost_links.items[i];

        if (router->escape.links[route_link_from(&router->graph, link)] == link)
            return true;
    }
    return false;
}

/* This writes the routes to the root's LID. */
static bool find_escape_tree(struct route_cache *cache)
{
    struct route_router *router = cache->router;

    if (!route_find_escape_tree(router))
        return false;
    cache->trees_are_in_doubt |= escape_lid(router) != cache->trees.lids[0];
    router->touched[escape_lid(router)] = escape_lid(router) != 0;
    return true;
}

/* False as soon as a working route has had to move. */
static bool fill_gaps(struct route_cache *cache, struct route_breaks *breaks,
                      const bool *is_doubted)
{
    struct route_router *router = cache->router;
    const struct route_dests *dests = &router->dests;
    struct route_costs costs = route_costs_now(router, ROUTE_KNEE_TO_HOLD_PEAK);
    struct route_grower *grower = route_grower_create(router);
    bool is_calm = true;

    for (const struct route_dest *dest = dests->all; is_calm && dest < dests->all + dests->count;
         dest++) {
        bool is_broken = route_is_broken(breaks, dest->lid) && !router->touched[dest->lid];

        if (!is_broken && !(is_doubted && is_doubted[dest->lid]))
            continue;
        if (route_is_cancelled(router->job))
            break;
        if (is_broken && route_breaks_mend(breaks, grower, &costs, dest)) {
            cache->is_patched[dest->lid] = true;
            continue;
        }
        route_open(router, dest);
        route_sink_copy(&cache->before, &router->tree);
        route_grow(grower, &costs);
        route_close(router);
        is_calm = !route_is_in_use(dest) || !route_count_moved(&cache->before, &router->tree);
    }
    route_grower_free(grower);
    return is_calm;
}

/* Those at the ends of the cables that have changed, and those whose routes were laid
 * again, with their neighbours. 'is_end' has the former. */
static void pair_aggregation_nodes(struct route_router *router, bool *is_end)
{
    const struct route_dests *dests = &router->dests;

    for (uint32_t i = dests->computer_count; i < dests->count; i++) {
        const struct route_dest *dest = &dests->all[i];

        if (!dest->is_aggregation_node || !router->touched[dest->lid])
            continue;
        is_end[dest->egress] = true;
        ROUTE_EACH_CABLE_OF(link, &router->graph, dest->egress)
            is_end[router->graph.links[link].to] = true;
    }
    route_pair_aggregation_nodes(router, is_end);
}

/* Counts the LIDs that were written whole, and starts the list again. */
static void count_changes(struct route_cache *cache, struct route_tables *plan)
{
    struct route_router *router = cache->router;
    bool *end = router->touched + router->job->top + 1;

    for (bool *mark = router->touched;
         (mark = memchr(mark, true, (size_t)(end - mark))) && !route_is_cancelled(router->job);) {
        fabric_lid lid = (fabric_lid)(mark - router->touched);

        *mark = false;
        cache->is_patched[lid] = route_diff_lid(router, lid, &cache->before, plan);
    }
}

static bool repair(struct route_cache *cache, const struct route_survey *survey)
{
    struct route_router *router = cache->router;
    bool has_gaps = survey->lost_links.count || survey->is_doubted;
    bool is_whole = is_connected(&router->graph);
    bool needs_escape_tree = has_lost_escape_link(router, survey) || survey->lost_switches.count ||
                             (survey->is_doubted && (survey->is_doubted[cache->trees.lids[0]] ||
                                                     escape_lid(router) != cache->trees.lids[0]));

    /* Each component has an escape tree of its own, which only a fresh router follows. */
    if (!is_whole && (has_gaps || survey->new_cables.count || survey->lost_switches.count))
        return false;

    struct route_breaks *breaks = unload(cache, survey);
    bool *is_end = cs_alloc(router->graph.switch_count, sizeof(bool));
    bool fits = take_on(cache, survey, is_end) && read_doubted_lids(cache, survey->is_doubted) &&
                (!needs_escape_tree || find_escape_tree(cache));

    fits = fits && (!has_gaps || fill_gaps(cache, breaks, survey->is_doubted));
    if (fits) {
        pair_aggregation_nodes(router, is_end);
        drop_unowned_lids(cache, survey->is_doubted);
    }
    free(is_end);
    route_breaks_free(breaks);
    return fits;
}

static bool needs_repair(const struct route_cache *cache, const struct route_survey *survey)
{
    const struct route_router *router = cache->router;

    return survey->lost_links.count || survey->lost_switches.count || survey->new_cables.count ||
           survey->senders.count || survey->is_doubted || survey->has_other_speeds ||
           router->dests.top != router->job->top || has_other_roots(cache, &router->job->hints);
}

bool route_cache_repair(struct route_cache *cache, const struct route_job *job,
                        struct route_tables *plan)
{
    struct route_router *router = cache->router;
    struct route_survey survey;

    if (!router || route_lanes_for(job->lanes) != router->graph.lanes ||
        job->fabric->node_count < cache->handed_out->node_count || job->top < router->dests.top ||
        memcmp(&job->trees, &cache->trees, sizeof(job->trees)) != 0)
        return false;
    router->job = job;
    router->touched = cs_alloc(job->top + 1, sizeof(bool));
    router->cdg.budget = ROUTE_SEARCH_BUDGET;
    cache->is_patched = cs_alloc(job->top + 1, sizeof(bool));
    take_back(cache);

    bool fits = route_survey(cache, &survey);
    if (fits && needs_repair(cache, &survey))
        fits = repair(cache, &survey);
    else if (fits)
        take_on_lfts(router, &survey);
    plan->has_new_hosts = survey.new_exits.count > 0;
    route_survey_free(&survey);
    if (!fits)
        return false;
    router->cdg.budget = ROUTE_SEARCH_BUDGET;
    count_changes(cache, plan);
    return !plan->routes_moved && !plan->overlap_may_loop && !route_is_cancelled(job);
}

/* ---- The trees follow ---- */

static bool mend_multicast_tree(struct route_cache *cache, fabric_lid lid)
{
    struct route_router *router = cache->router;
    const struct route_dest *dest = route_dest_of(&router->dests, lid);
    uint32_t *moved = cache->before.order;
    uint32_t count = 0;

    if (!dest)
        return false;
    route_sink_read(&router->tree, &router->lfts, dest);
    ROUTE_EACH_ROUTED(at, &router->tree) {
        if (!router->lfts.is_shared[*at] &&
            router->lfts.exits[*at][lid] != route_exit_in_force(router, *at, lid))
            moved[count++] = *at;
    }
    return route_mend_multicast_tree(router, moved, count);
}

static void mend_multicast_trees(struct route_cache *cache)
{
    const fabric_lid *lids = cache->trees.lids;

    for (unsigned slot = 1; slot < ROUTE_TREES && !cache->trees_are_in_doubt; slot++) {
        if (lids[slot] != lids[0] && cache->is_patched[lids[slot]])
            cache->trees_are_in_doubt = !mend_multicast_tree(cache, lids[slot]);
    }
    if (cache->trees_are_in_doubt)
        cache->trees = route_choose_multicast_trees(cache->router, false);
}

/* Whether the routes to the root's LID are still the escape tree. */
static bool follows_escape_tree(struct route_router *router)
{
    const struct route_dest *dest = route_dest_of(&router->dests, escape_lid(router));

    if (!dest)
        return true;
    route_sink_read(&router->tree, &router->lfts, dest);
    return memcmp(router->tree.links, router->escape.links,
                  router->graph.switch_count * sizeof(uint32_t)) == 0;
}

bool route_cache_finish(struct route_cache *cache, struct route_tables *plan)
{
    struct route_router *router = cache->router;
    const bool *end = cache->is_patched + router->job->top + 1;

    if (router->touched[escape_lid(router)] && !follows_escape_tree(router) &&
        !find_escape_tree(cache))
        return false;
    count_changes(cache, plan);
    mend_multicast_trees(cache);
    for (const bool *mark = cache->is_patched; (mark = memchr(mark, true, (size_t)(end - mark)));
         mark++)
        plan->lids_changed++;
    plan->trees = cache->trees;
    memcpy(plan->description, cache->description, sizeof(plan->description));
    plan->root = router->graph.switches[router->escape.root].node;
    if (route_is_cancelled(router->job))
        return false;
    hand_out(cache);
    plan->set = cache->handed_out;
    atomic_fetch_add(&plan->set->references, 1);
    end_job(cache);
    return true;
}
