#include "route/topology/topology.h"

#include "cs/alloc.h"
#include "fabric/names.h"

#include <stdlib.h>

enum kind {
    COMPUTER,
    OTHER_HOST,
    SWITCH,
};

struct owner {
    fabric_port_id port;
    enum kind kind;
    size_t hinted_rank;
    uint32_t egress;
    uint8_t exit;
};

static int by_rank(const void *left, const void *right, void *context)
{
    const struct fabric *fabric = context;
    const struct owner *a = left;
    const struct owner *b = right;

    if (a->kind != b->kind)
        return CS_COMPARE(a->kind, b->kind);
    if (a->hinted_rank != b->hinted_rank)
        return CS_COMPARE(a->hinted_rank, b->hinted_rank);

    int order =
        fabric_compare_nodes(fabric_node_of(fabric, a->port), fabric_node_of(fabric, b->port));
    return order ? order : CS_COMPARE(a->port, b->port);
}

static enum kind kind_of(const struct fabric *fabric, fabric_port_id port)
{
    if (fabric_on_switch(fabric, port))
        return fabric_port(fabric, port)->number ? OTHER_HOST : SWITCH;
    return fabric_role_of(fabric_node_of(fabric, port)) == FABRIC_COMPUTER ? COMPUTER : OTHER_HOST;
}

static size_t list_owners(const struct route_job *job, const struct route_graph *graph,
                          struct owner *owners)
{
    const struct fabric *fabric = job->fabric;
    size_t *ranks = cs_alloc(fabric->port_count, sizeof(*ranks));
    size_t count = 0;

    /* A port that Routing/HostOrder does not list ranks at the end of that order. */
    FABRIC_EACH_PORT(port, fabric)
        ranks[port] = job->hints.host_count;
    for (size_t i = job->hints.host_count; i-- > 0;)
        ranks[job->hints.host_order[i]] = i;

    ROUTE_EACH_SWITCH(at, graph) {
        for (unsigned exit = 0; exit <= graph->switches[at].port_count; exit++) {
            fabric_port_id near = fabric_node(fabric, graph->switches[at].node)->first_port + exit;
            fabric_port_id host = fabric_host_on(fabric, near);
            fabric_port_id port = host == FABRIC_NONE ? near : host;

            if (job->lids[port].count)
                owners[count++] =
                    (struct owner){port, kind_of(fabric, port), ranks[port], at, (uint8_t)exit};
        }
    }
    free(ranks);
    qsort_r(owners, count, sizeof(*owners), by_rank, (void *)fabric);
    return count;
}

static void add(struct route_dests *dests, struct route_dest dest)
{
    dests->by_lid[dest.lid] = dests->count;
    dests->all[dests->count++] = dest;
}

/* Returns whether any owner has a LID at that offset. The checker refuses a LID that is left out
 * here, as out of range or given twice. */
static bool add_offset(struct route_dests *dests, const struct route_job *job,
                       const struct owner *owners, size_t count, unsigned offset)
{
    bool any = false;

    for (const struct owner *owner = owners; owner < owners + count; owner++) {
        struct fabric_lids lids = job->lids[owner->port];
        fabric_lid lid = lids.first + offset;
        uint32_t first = lids.first <= job->top ? dests->by_lid[lids.first] : ROUTE_NONE;
        struct route_dest dest = {lid,         owner->egress,   ROUTE_NONE,
                                  owner->exit, (uint8_t)offset, .lids = (uint8_t)lids.count};

        if (offset >= lids.count || lids.first + lids.count - 1 > job->top || !lids.first ||
            dests->by_lid[lid] != ROUTE_NONE)
            continue;
        if (owner->kind != SWITCH)
            dest.weight = offset ? ROUTE_FURTHER_LID_WEIGHT : ROUTE_FIRST_LID_WEIGHT;
        if (owner->kind == COMPUTER)
            dest.rank = offset ? dests->all[first].rank : dests->computer_count++;
        add(dests, dest);
        any = true;
    }
    return any;
}

struct route_dests route_dests_list(const struct route_job *job, const struct route_graph *graph)
{
    struct route_dests dests = {
        .all = cs_alloc(job->top, sizeof(struct route_dest)),
        .by_lid = cs_alloc(job->top + 1, sizeof(uint32_t)),
        .top = job->top,
    };
    struct owner *owners = cs_alloc(job->fabric->port_count, sizeof(*owners));
    size_t count = list_owners(job, graph, owners);
    unsigned offset = 0;

    for (fabric_lid lid = 0; lid <= job->top; lid++)
        dests.by_lid[lid] = ROUTE_NONE;
    while (add_offset(&dests, job, owners, count, offset))
        offset++;
    free(owners);
    return dests;
}

static void add_if_departed(struct route_dests *dests, const struct fabric *fabric,
                            const struct route_graph *graph, fabric_lid lid)
{
    uint32_t at = 0;

    for (unsigned hops = 0; hops < FABRIC_MAX_HOPS; hops++) {
        fabric_node_id node = graph->switches[at].node;
        uint8_t exit = fabric_lft_exit(fabric_node(fabric, node)->lft, lid);
        uint32_t link = route_link_at(graph, at, exit);
        fabric_port_id port = fabric_port_at(fabric, node, exit);

        if (link != ROUTE_NONE) {
            at = graph->links[link].to;
            continue;
        }
        if (exit && port != FABRIC_NONE && fabric_peer(fabric, port) == FABRIC_NONE)
            add(dests, (struct route_dest){lid, at, ROUTE_NONE, exit, .departed = true});
        return;
    }
}

void route_dests_add_departed(struct route_dests *dests, const struct route_job *job,
                              const struct route_graph *graph)
{
    for (fabric_lid lid = 1; graph->switch_count && lid <= job->top; lid++) {
        if (dests->by_lid[lid] == ROUTE_NONE)
            add_if_departed(dests, job->fabric, graph, lid);
    }
}

void route_dests_truncate(struct route_dests *dests, uint32_t count)
{
    while (dests->count > count)
        dests->by_lid[dests->all[--dests->count].lid] = ROUTE_NONE;
}

const struct route_dest *route_dest_of(const struct route_dests *dests, fabric_lid lid)
{
    uint32_t index = lid <= dests->top ? dests->by_lid[lid] : ROUTE_NONE;

    return index == ROUTE_NONE ? NULL : &dests->all[index];
}

void route_dests_free(struct route_dests *dests)
{
    free(dests->all);
    free(dests->by_lid);
}
