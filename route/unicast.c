#include "route/unicast.h"

#include "cs/alloc.h"
#include "fabric/names.h"
#include "route/choices.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    NO_LINK = INT32_MAX
};

/* Of one link, in host pairs. */
struct load {
    int64_t total;
    int64_t to_this_switch;
};

struct router {
    const struct route_job *job;
    struct route_graph graph;
    struct route_choices choices;
    struct load *loads;
    bool keeps_any;

    /* By rank. */
    uint8_t **exits;
    const struct fabric_lft **kept;
    uint32_t *inflow; /* hosts whose routes to the current LID pass through */
};

struct destination {
    uint32_t rank;
    const struct fabric_node *first_host; /* or the switch itself */
    bool has_gaps;
};

enum action {
    COUNT_KEPT,
    UNCOUNT_KEPT,
    FILL_GAPS,
};

static uint32_t kept_link(const struct router *router, const struct route_step *step,
                          fabric_lid lid)
{
    uint8_t kept = fabric_lft_exit(router->kept[step->rank], lid);

    for (uint32_t i = step->first; kept != FABRIC_NO_EXIT && i < step->end; i++) {
        if (router->graph.links[router->choices.links[i]].port == kept)
            return router->choices.links[i];
    }
    return NO_LINK;
}

/* Among routes that were laid at different times, the totals say little about whether one switch's
 * hosts share a link, which is what makes traffic collide. */
static bool is_lighter(const struct router *router, struct load a, struct load b)
{
    if (router->keeps_any && a.to_this_switch != b.to_this_switch)
        return a.to_this_switch < b.to_this_switch;
    return a.total < b.total;
}

/* Every switch that lost a route would pick the same way round, and double that link's load. So
 * for a repair, what is already headed for the next switch counts too. */
static struct load weigh(const struct router *router, uint32_t link, bool is_repair)
{
    struct load load = router->loads[link];

    if (is_repair)
        load.total += router->inflow[router->graph.links[link].to];
    return load;
}

static uint32_t choose_link(const struct router *router, const struct route_step *step,
                            fabric_lid lid, bool carries_traffic)
{
    const uint32_t *links = &router->choices.links[step->first];
    uint32_t count = step->end - step->first;
    bool is_repair = fabric_lft_exit(router->kept[step->rank], lid) != FABRIC_NO_EXIT;
    uint32_t best = links[0];

    if (!carries_traffic && count > 1)
        return links[lid % count];
    for (uint32_t i = 1; i < count; i++) {
        if (is_lighter(router, weigh(router, links[i], is_repair), weigh(router, best, is_repair)))
            best = links[i];
    }
    return best;
}

/* Only routes that hosts really take count as load. On a fat tree that keeps the switches in step,
 * so that consecutive hosts are reached over different spines at every level.
 * Returns whether every switch has an entry. */
static bool walk_lid(struct router *router, fabric_lid lid, bool to_host, enum action action)
{
    bool complete = true;

    memset(router->inflow, 0, router->graph.switch_count * sizeof(*router->inflow));
    for (uint32_t i = 0; i < router->choices.step_count; i++) {
        const struct route_step *step = &router->choices.steps[i];
        uint32_t own = to_host ? router->graph.switches[step->rank].hosts : 0;
        uint32_t senders = own + router->inflow[step->rank];
        int64_t change = action == UNCOUNT_KEPT ? -(int64_t)senders : senders;
        uint32_t link = kept_link(router, step, lid);

        if (link == NO_LINK && action == FILL_GAPS)
            link = choose_link(router, step, lid, senders > 0);
        if (link == NO_LINK) {
            complete = false;
            continue;
        }
        router->exits[step->rank][lid] = router->graph.links[link].port;
        router->loads[link].total += change;
        router->loads[link].to_this_switch += change;
        router->inflow[router->graph.links[link].to] += senders;
    }
    return complete;
}

/* Walks every LID that leaves the switches at this one. Returns like walk_lid(). */
static bool walk_switch(struct router *router, uint32_t rank, enum action action)
{
    const struct fabric *fabric = router->job->fabric;
    const struct fabric_node *node = &fabric->nodes[router->graph.switches[rank].node];
    bool complete = true;

    for (unsigned exit = 0; exit <= node->info.port_count; exit++) {
        fabric_port_id port = node->first_port + exit;
        fabric_port_id host = fabric_host_on(fabric, port);
        struct route_lids lids = router->job->lids[host == FABRIC_NONE ? port : host];

        for (fabric_lid lid = lids.first; lid < lids.first + lids.count; lid++) {
            if (action == FILL_GAPS && router->keeps_any)
                walk_lid(router, lid, exit != 0, UNCOUNT_KEPT);
            complete &= walk_lid(router, lid, exit != 0, action);
            router->exits[rank][lid] = (uint8_t)exit;
        }
    }
    return complete;
}

static void fill_gaps(struct router *router, uint32_t rank)
{
    route_choices_find(&router->choices, &router->graph, rank);
    if (router->keeps_any) {
        /* Leaves the totals as they are, and this switch's share of them beside each. */
        walk_switch(router, rank, UNCOUNT_KEPT);
        for (uint32_t link = 0; link < router->graph.link_count; link++)
            router->loads[link].to_this_switch = 0;
        walk_switch(router, rank, COUNT_KEPT);
    }
    walk_switch(router, rank, FILL_GAPS);
}

/* All that is kept is counted first, so that new routes go where there really is room. */
static void route_all(struct router *router, struct destination *order)
{
    uint32_t count = router->graph.switch_count;

    for (uint32_t i = 0; router->keeps_any && i < count && !route_is_cancelled(router->job); i++) {
        route_choices_find(&router->choices, &router->graph, order[i].rank);
        order[i].has_gaps = !walk_switch(router, order[i].rank, COUNT_KEPT);
    }
    for (uint32_t i = 0; i < count && !route_is_cancelled(router->job); i++) {
        if (order[i].has_gaps)
            fill_gaps(router, order[i].rank);
    }
}

static int by_first_host(const void *left, const void *right)
{
    const struct destination *a = left;
    const struct destination *b = right;
    int order = fabric_compare_nodes(a->first_host, b->first_host);

    return order ? order : (a->rank > b->rank) - (a->rank < b->rank);
}

/* Jobs are placed on hosts in name order, so that is the order worth balancing. */
static struct destination *order_destinations(const struct router *router)
{
    const struct fabric *fabric = router->job->fabric;
    struct destination *order = cs_alloc(router->graph.switch_count, sizeof(*order));

    for (uint32_t rank = 0; rank < router->graph.switch_count; rank++) {
        const struct fabric_node *node = &fabric->nodes[router->graph.switches[rank].node];
        const struct fabric_node *first = node;

        FABRIC_EACH_PORT_OF(port, node) {
            fabric_port_id host = fabric_host_on(fabric, port);

            if (host != FABRIC_NONE &&
                (first == node || fabric_compare_nodes(fabric_node_of(fabric, host), first) < 0))
                first = fabric_node_of(fabric, host);
        }
        order[rank] = (struct destination){.rank = rank, .first_host = first, .has_gaps = true};
    }
    qsort(order, router->graph.switch_count, sizeof(*order), by_first_host);
    return order;
}

static struct route_tables create_tables(struct router *router, enum route_mode mode)
{
    const struct fabric *fabric = router->job->fabric;
    struct route_tables tables = {
        .by_node = cs_alloc(fabric->node_count, sizeof(struct fabric_lft *)),
        .node_count = fabric->node_count,
        .root = router->graph.switch_count ? router->graph.switches[0].node : FABRIC_NONE,
    };

    for (uint32_t rank = 0; rank < router->graph.switch_count; rank++) {
        fabric_node_id node = router->graph.switches[rank].node;

        tables.by_node[node] = fabric_lft_create(router->job->top);
        router->exits[rank] = tables.by_node[node]->exits;
        router->kept[rank] = mode == ROUTE_KEEPING ? fabric->nodes[node].lft : NULL;
        router->keeps_any |= router->kept[rank] != NULL;
    }
    return tables;
}

static void summarise(const struct route_job *job, struct route_tables *tables)
{
    const struct fabric *fabric = job->fabric;

    tables->lanes = CS_MAX(job->lanes, 1);
    snprintf(tables->description, sizeof(tables->description), "up/down");
    for (unsigned i = 0; tables->root != FABRIC_NONE && i < ROUTE_TREES; i++)
        tables->trees.lids[i] = job->lids[fabric->nodes[tables->root].first_port].first;
    bool *changed = cs_alloc(job->top + 1, sizeof(*changed));
    FABRIC_EACH_NODE(id, fabric) {
        for (fabric_lid lid = 1; tables->by_node[id] && lid <= job->top; lid++)
            changed[lid] |=
                fabric_lft_exit(fabric->nodes[id].lft, lid) != tables->by_node[id]->exits[lid];
    }
    for (fabric_lid lid = 1; lid <= job->top; lid++)
        tables->lids_changed += changed[lid];
    free(changed);
}

struct route_tables route_unicast(const struct route_job *job, enum route_mode mode)
{
    uint64_t root_guid = mode != ROUTE_AFRESH ? job->root_guid : 0;
    struct router router = {.job = job, .graph = route_graph_build(job->fabric, root_guid)};
    uint32_t count = router.graph.switch_count;

    router.choices = route_choices_create(&router.graph);
    router.loads = cs_alloc(router.graph.link_count, sizeof(*router.loads));
    router.exits = cs_alloc(count, sizeof(uint8_t *));
    router.kept = cs_alloc(count, sizeof(struct fabric_lft *));
    router.inflow = cs_alloc(count, sizeof(*router.inflow));

    struct route_tables tables = create_tables(&router, mode);
    struct destination *order = order_destinations(&router);
    route_all(&router, order);
    summarise(job, &tables);

    free(order);
    free(router.inflow);
    free(router.kept);
    free(router.exits);
    free(router.loads);
    route_choices_free(&router.choices);
    route_graph_free(&router.graph);
    return tables;
}

void route_tables_free(struct route_tables *tables)
{
    for (uint32_t node = 0; node < tables->node_count; node++)
        fabric_lft_release(tables->by_node[node]);
    free(tables->by_node);
    *tables = (struct route_tables){.root = FABRIC_NONE};
}
