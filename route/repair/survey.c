/* Compares the lasting router with a job: the links and LIDs of the switches that have changed, and
 * the LFTs that are not the router's own. */
#include "route/repair/cache.h"

#include "cs/alloc.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* If the LFTs differ for more than one LID in so many, following all routes is quicker. */
    DIFFERING_SHARE = 4
};

struct surveyor {
    struct route_cache *cache;
    struct route_router *router;
    struct route_graph *graph;
    const struct fabric *fabric;
    struct route_survey *survey;
    ROUTE_LIST_OF(uint32_t) to_recount; /* switches whose hosts may differ */
    uint32_t differing_lids;
    uint32_t new_lids;
};

/* Returns whether it was not doubted yet. */
static bool doubt(struct surveyor *surveyor, fabric_lid lid)
{
    struct route_survey *survey = surveyor->survey;

    if (!survey->is_doubted) {
        survey->is_doubted = cs_alloc(surveyor->router->job->top + 1, sizeof(bool));
        survey->is_disowned = cs_alloc(surveyor->router->job->top + 1, sizeof(bool));
    }

    bool is_news = !survey->is_doubted[lid];
    survey->is_doubted[lid] = true;
    return is_news;
}

static bool is_disowned(const struct surveyor *surveyor, fabric_lid lid)
{
    return surveyor->survey->is_disowned && surveyor->survey->is_disowned[lid];
}

static void disown(struct surveyor *surveyor, fabric_lid lid)
{
    const struct route_dest *dest = route_dest_of(&surveyor->router->dests, lid);

    doubt(surveyor, lid);
    surveyor->survey->is_disowned[lid] = surveyor->survey->has_other_dests = true;
    if (dest && dest->departed)
        ROUTE_PUT(surveyor->to_recount, dest->egress);
}

static void lose_cable(struct surveyor *surveyor, uint32_t link)
{
    struct route_survey *survey = surveyor->survey;
    uint32_t back = surveyor->graph->links[link].back;

    if (!survey->is_lost)
        survey->is_lost = cs_alloc(surveyor->graph->link_count, sizeof(bool));
    if (survey->is_lost[link])
        return;
    survey->is_lost[link] = survey->is_lost[back] = true;
    ROUTE_PUT(survey->lost_links, link);
    ROUTE_PUT(survey->lost_links, back);
}

static void lose_switch(struct surveyor *surveyor, uint32_t at)
{
    surveyor->graph->switches[at].built_ins = surveyor->graph->switches[at].aggregation_nodes = 0;
    ROUTE_PUT(surveyor->survey->lost_switches, at);
    ROUTE_PUT(surveyor->survey->senders, ((struct route_senders){at, 0}));
    ROUTE_EACH_CABLE_OF(link, surveyor->graph, at)
        lose_cable(surveyor, link);
    ROUTE_EACH_LID_AT(lid, surveyor->cache, at)
        disown(surveyor, lid);
}

/* NULL if it has left. */
static const struct fabric_node *node_at(const struct surveyor *surveyor, uint32_t at)
{
    const struct route_switch *known = &surveyor->graph->switches[at];

    if (known->node >= surveyor->fabric->node_count)
        return NULL;

    const struct fabric_node *node = fabric_node(surveyor->fabric, known->node);
    return fabric_is_switch(node) && node->info.port_count == known->port_count ? node : NULL;
}

static void compare_lft(struct surveyor *surveyor, uint32_t at, const struct fabric_lft *held)
{
    const struct fabric_lft *own = surveyor->router->lfts.tables[at];
    fabric_lid top = surveyor->router->job->top;
    fabric_lid common = held ? CS_MIN(held->top, own->top) : 0;
    bool is_alike = common && memcmp(held->exits + 1, own->exits + 1, common) == 0;

    for (fabric_lid first = is_alike ? common - common % FABRIC_LFT_BLOCK : 0; first <= top;
         first += FABRIC_LFT_BLOCK) {
        fabric_lid last = CS_MIN(first + FABRIC_LFT_BLOCK - 1, top);

        if (last <= common && fabric_lft_same_block(held, own, first / FABRIC_LFT_BLOCK))
            continue;
        for (fabric_lid lid = CS_MAX(first, 1); lid <= last; lid++)
            surveyor->differing_lids +=
                fabric_lft_exit(held, lid) != fabric_lft_exit(own, lid) && doubt(surveyor, lid);
    }
}

static bool survey_node(struct surveyor *surveyor, uint32_t at)
{
    const struct route_router *router = surveyor->router;
    struct route_switch *known = &surveyor->graph->switches[at];
    const struct fabric_node *node = node_at(surveyor, at);

    if (node) {
        known->is_frozen = fabric_lft_is_frozen(node);
        if (node->lft != router->lfts.tables[at])
            compare_lft(surveyor, at, node->lft);
    } else if (known->node != FABRIC_NONE) {
        lose_switch(surveyor, at);
    }
    if (!node || known->is_frozen || node->lft != router->lfts.tables[at] ||
        router->job->top != router->dests.top)
        ROUTE_PUT(surveyor->survey->other_lfts, at);
    return surveyor->differing_lids <= router->dests.count / DIFFERING_SHARE &&
           !route_is_cancelled(router->job);
}

static bool survey_nodes(struct surveyor *surveyor)
{
    const struct route_job *job = surveyor->router->job;
    struct fabric_changes *watched = &surveyor->cache->watched;
    bool fits = true;

    if (!job->changed || job->top != surveyor->router->dests.top) {
        ROUTE_EACH_SWITCH(at, surveyor->graph)
            fits = fits && survey_node(surveyor, at);
    } else {
        FABRIC_EACH_CHANGED_NODE(id, job->changed)
            fabric_changes_add(watched, id);
        FABRIC_EACH_CHANGED_NODE(id, watched) {
            uint32_t at = route_switch_of(surveyor->graph, id);

            fits = fits && (at == ROUTE_NONE || survey_node(surveyor, at));
        }
    }
    fabric_changes_free(watched);
    for (size_t i = 0; i < surveyor->survey->other_lfts.count; i++) {
        const struct route_switch *other =
            &surveyor->graph->switches[surveyor->survey->other_lfts.items[i]];

        if (other->node != FABRIC_NONE && other->is_frozen)
            fabric_changes_add(watched, other->node);
    }
    return fits;
}

static bool survey_link(struct surveyor *surveyor, uint32_t at, fabric_port_id port)
{
    const struct fabric *fabric = surveyor->fabric;
    struct route_graph *graph = surveyor->graph;
    struct route_exit near = {at, fabric_port(fabric, port)->number};
    uint32_t link = route_link_at(graph, at, near.port);

    if (!route_is_routed(fabric, port)) {
        if (link != ROUTE_NONE)
            lose_cable(surveyor, link);
        return true;
    }

    const struct fabric_port *peer = fabric_port(fabric, fabric_peer(fabric, port));
    struct route_exit far = {route_switch_of(graph, peer->node), peer->number};
    float slowness = route_slowness(graph, fabric, port);

    if (far.at == ROUTE_NONE || slowness < 1)
        return false;
    if (link != ROUTE_NONE && graph->links[link].to == far.at &&
        graph->links[link].far_port == far.port) {
        surveyor->survey->has_other_speeds |= graph->links[link].slowness != slowness;
        graph->links[link].slowness = graph->links[graph->links[link].back].slowness = slowness;
        return true;
    }
    /* Some of the routes by a cable that has moved may still deliver. */
    if (link != ROUTE_NONE)
        return false;
    ROUTE_PUT(surveyor->survey->new_cables, ((struct route_cable){{near, far}, slowness}));
    return true;
}

/* One that had departed before the router was built has no weight, and so is not right. */
static bool is_right(const struct route_dest *dest, struct fabric_lids lids)
{
    return dest->lids == lids.count && dest->lid == lids.first + dest->offset && lids.count;
}

static void survey_dest(struct surveyor *surveyor, struct route_dest *dest)
{
    const struct fabric *fabric = surveyor->fabric;
    fabric_port_id owner =
        route_owner_of(fabric, surveyor->graph, (struct route_exit){dest->egress, dest->exit});
    struct fabric_lids lids = route_lids_of(surveyor->router->job, owner);
    bool was_away = dest->departed;

    dest->departed = dest->exit && !lids.count && fabric_peer(fabric, owner) == FABRIC_NONE;
    /* Its cables to its neighbours were not looked after meanwhile. */
    if (was_away && !dest->departed && dest->is_aggregation_node)
        doubt(surveyor, dest->lid);
    if (!dest->departed && !(is_right(dest, lids) && route_has_role_of(dest, fabric, owner)))
        disown(surveyor, dest->lid);
}

static void survey_exit(struct surveyor *surveyor, struct route_exit exit)
{
    struct fabric_lids lids = route_lids_of(
        surveyor->router->job, route_owner_of(surveyor->fabric, surveyor->graph, exit));
    bool is_known = true;

    for (fabric_lid lid = lids.first; lid < lids.first + lids.count; lid++) {
        const struct route_dest *dest = route_dest_of(&surveyor->router->dests, lid);

        is_known &= dest && dest->egress == exit.at && dest->exit == exit.port &&
                    !is_disowned(surveyor, lid);
    }
    if (is_known)
        return;
    for (fabric_lid lid = lids.first; lid < lids.first + lids.count; lid++)
        disown(surveyor, lid);
    surveyor->new_lids += lids.count;
    ROUTE_PUT(surveyor->survey->new_exits, exit);
}

static bool survey_switch(struct surveyor *surveyor, fabric_node_id id)
{
    if (id >= surveyor->fabric->node_count || !fabric_is_switch(fabric_node(surveyor->fabric, id)))
        return true;

    struct route_dests *dests = &surveyor->router->dests;
    uint32_t at = route_switch_of(surveyor->graph, id);
    const struct fabric_node *node = at == ROUTE_NONE ? NULL : node_at(surveyor, at);

    if (!node)
        return false;
    FABRIC_EACH_PORT_OF(port, node) {
        if (!survey_link(surveyor, at, port))
            return false;
    }
    ROUTE_EACH_LID_AT(lid, surveyor->cache, at)
        survey_dest(surveyor, &dests->all[dests->by_lid[lid]]);
    for (unsigned port = 0; port <= node->info.port_count; port++)
        survey_exit(surveyor, (struct route_exit){at, (uint8_t)port});
    ROUTE_PUT(surveyor->to_recount, at);
    return !route_is_cancelled(surveyor->router->job);
}

static bool survey_switches(struct surveyor *surveyor)
{
    const struct fabric_changes *changed = surveyor->router->job->changed;

    for (fabric_node_id id = 0; !changed && id < surveyor->fabric->node_count; id++) {
        if (!survey_switch(surveyor, id))
            return false;
    }
    if (!changed)
        return true;
    FABRIC_EACH_CHANGED_NODE(id, changed) {
        if (!survey_switch(surveyor, id))
            return false;
    }
    return true;
}

static void recount(struct surveyor *surveyor, uint32_t at)
{
    if (!node_at(surveyor, at))
        return;

    uint8_t hosts = route_count_hosts(&surveyor->graph->switches[at], surveyor->fabric);
    ROUTE_EACH_LID_AT(lid, surveyor->cache, at) {
        const struct route_dest *dest = route_dest_of(&surveyor->router->dests, lid);

        hosts += dest->departed && dest->weight && !dest->offset && !is_disowned(surveyor, lid);
    }
    if (hosts != surveyor->graph->switches[at].hosts)
        ROUTE_PUT(surveyor->survey->senders, ((struct route_senders){at, hosts}));
}

bool route_survey(struct route_cache *cache, struct route_survey *survey)
{
    struct route_router *router = cache->router;
    struct surveyor surveyor = {cache, router, &router->graph, router->job->fabric,
                                .survey = survey};

    *survey = (struct route_survey){0};

    /* Where most is new, routes from scratch balance better. */
    bool is_small = survey_switches(&surveyor) && survey_nodes(&surveyor) &&
                    2 * surveyor.new_lids <= router->dests.count;
    for (size_t i = 0; is_small && i < surveyor.to_recount.count; i++)
        recount(&surveyor, surveyor.to_recount.items[i]);
    free(surveyor.to_recount.items);
    return is_small;
}

void route_survey_free(struct route_survey *survey)
{
    free(survey->lost_switches.items);
    free(survey->lost_links.items);
    free(survey->is_lost);
    free(survey->new_cables.items);
    free(survey->senders.items);
    free(survey->new_exits.items);
    free(survey->other_lfts.items);
    free(survey->is_disowned);
    free(survey->is_doubted);
}
