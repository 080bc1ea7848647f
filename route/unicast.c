#include "route/unicast.h"

#include "cs/alloc.h"
#include "fabric/names.h"
#include "route/choices.h"

#include <stdlib.h>
#include <string.h>

struct router {
    const struct route_job *job;
    struct route_graph graph;
    struct route_choices choices;
    uint64_t *load; /* for each link: the host pairs routed over it so far */

    /* By rank. */
    uint8_t **exits;
    const struct fabric_lft **kept;
    uint32_t *inflow; /* hosts whose routes to the current LID pass through */
};

struct destination {
    uint32_t rank;
    const struct fabric_node *first_host; /* or the switch itself */
};

static uint32_t choose_link(const struct router *router, const struct route_step *step,
                            fabric_lid lid, bool carries_traffic)
{
    const uint32_t *links = &router->choices.links[step->first];
    uint32_t count = step->end - step->first;
    uint8_t kept = fabric_lft_exit(router->kept[step->rank], lid);

    for (uint32_t i = 0; kept != FABRIC_NO_EXIT && i < count; i++) {
        if (router->graph.links[links[i]].port == kept)
            return links[i];
    }
    if (!carries_traffic && count > 1)
        return links[lid % count];

    uint32_t best = links[0];
    for (uint32_t i = 1; i < count; i++) {
        if (router->load[links[i]] < router->load[best])
            best = links[i];
    }
    return best;
}

/* Only routes that hosts really take count as load. On a fat tree that keeps the switches in step,
 * so that consecutive hosts are reached over different spines at every level. */
static void route_lid(struct router *router, fabric_lid lid, bool to_host)
{
    memset(router->inflow, 0, router->graph.switch_count * sizeof(*router->inflow));
    for (uint32_t i = 0; i < router->choices.step_count; i++) {
        const struct route_step *step = &router->choices.steps[i];
        uint32_t own = to_host ? router->graph.switches[step->rank].hosts : 0;
        uint32_t senders = own + router->inflow[step->rank];
        uint32_t link = choose_link(router, step, lid, senders > 0);

        router->exits[step->rank][lid] = router->graph.links[link].port;
        router->load[link] += senders;
        router->inflow[router->graph.links[link].to] += senders;
    }
}

static void route_port(struct router *router, uint32_t rank, uint8_t exit, fabric_port_id end_port)
{
    struct route_lids lids = router->job->lids[end_port];

    for (fabric_lid lid = lids.first; lid < lids.first + lids.count; lid++) {
        route_lid(router, lid, exit != 0);
        router->exits[rank][lid] = exit;
    }
}

static void route_switch(struct router *router, uint32_t rank)
{
    const struct fabric *fabric = router->job->fabric;
    const struct fabric_node *node = &fabric->nodes[router->graph.switches[rank].node];

    route_choices_find(&router->choices, &router->graph, rank);
    route_port(router, rank, 0, node->first_port);
    FABRIC_EACH_PORT_OF(port, node) {
        if (fabric_host_on(fabric, port) != FABRIC_NONE)
            route_port(router, rank, fabric->ports[port].number, fabric_host_on(fabric, port));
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
        order[rank] = (struct destination){.rank = rank, .first_host = first};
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
    }
    return tables;
}

struct route_tables route_unicast(const struct route_job *job, enum route_mode mode)
{
    struct router router = {.job = job, .graph = route_graph_build(job->fabric)};
    uint32_t count = router.graph.switch_count;

    router.choices = route_choices_create(&router.graph);
    router.load = cs_alloc(router.graph.link_count, sizeof(*router.load));
    router.exits = cs_alloc(count, sizeof(uint8_t *));
    router.kept = cs_alloc(count, sizeof(struct fabric_lft *));
    router.inflow = cs_alloc(count, sizeof(*router.inflow));

    struct route_tables tables = create_tables(&router, mode);
    struct destination *order = order_destinations(&router);
    for (uint32_t i = 0; i < count && !route_is_cancelled(job); i++)
        route_switch(&router, order[i].rank);

    free(order);
    free(router.inflow);
    free(router.kept);
    free(router.exits);
    free(router.load);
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
