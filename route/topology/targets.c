#include "route/topology/targets.h"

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
    size_t hinted_place;
    uint32_t home;
    uint8_t exit;
};

static int compare(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static int by_place(const void *left, const void *right, void *context)
{
    const struct fabric *fabric = context;
    const struct owner *a = left;
    const struct owner *b = right;

    if (a->kind != b->kind)
        return compare(a->kind, b->kind);
    if (a->hinted_place != b->hinted_place)
        return compare(a->hinted_place, b->hinted_place);

    int order =
        fabric_compare_nodes(fabric_node_of(fabric, a->port), fabric_node_of(fabric, b->port));
    return order ? order : compare(a->port, b->port);
}

/* For each port, its place in the administrator's order; the end of that order if it has none. */
static size_t *hinted_places(const struct route_job *job)
{
    size_t *places = cs_alloc(job->fabric->port_count, sizeof(*places));

    FABRIC_EACH_PORT(port, job->fabric)
        places[port] = job->hints.host_count;
    for (size_t i = job->hints.host_count; i-- > 0;)
        places[job->hints.host_order[i]] = i;
    return places;
}

static enum kind kind_of(const struct fabric *fabric, fabric_port_id port)
{
    if (fabric_on_switch(fabric, port))
        return fabric->ports[port].number ? OTHER_HOST : SWITCH;
    return route_is_computer(fabric_node_of(fabric, port)) ? COMPUTER : OTHER_HOST;
}

static size_t list_owners(const struct route_job *job, const struct route_graph *graph,
                          struct owner *owners)
{
    const struct fabric *fabric = job->fabric;
    size_t *places = hinted_places(job);
    size_t count = 0;

    ROUTE_EACH_SWITCH(at, graph) {
        for (unsigned exit = 0; exit <= graph->switches[at].port_count; exit++) {
            fabric_port_id near = fabric->nodes[graph->switches[at].node].first_port + exit;
            fabric_port_id host = fabric_host_on(fabric, near);
            fabric_port_id port = host == FABRIC_NONE ? near : host;

            if (job->lids[port].count)
                owners[count++] =
                    (struct owner){port, kind_of(fabric, port), places[port], at, (uint8_t)exit};
        }
    }
    free(places);
    qsort_r(owners, count, sizeof(*owners), by_place, (void *)fabric);
    return count;
}

static void add(struct route_targets *targets, struct route_target target)
{
    targets->by_lid[target.lid] = targets->count;
    targets->all[targets->count++] = target;
}

/* Returns whether any owner has a LID at that offset. The checker refuses a LID that is left out
 * here, as out of range or given twice. */
static bool add_offset(struct route_targets *targets, const struct route_job *job,
                       const struct owner *owners, size_t count, unsigned offset)
{
    bool any = false;

    for (const struct owner *owner = owners; owner < owners + count; owner++) {
        struct route_lids lids = job->lids[owner->port];
        fabric_lid lid = lids.first + offset;
        uint32_t first = lids.first <= job->top ? targets->by_lid[lids.first] : ROUTE_NONE;
        struct route_target target = {lid,         owner->home,     ROUTE_NONE,
                                      owner->exit, (uint8_t)offset, .lids = (uint8_t)lids.count};

        if (offset >= lids.count || lids.first + lids.count - 1 > job->top || !lids.first ||
            targets->by_lid[lid] != ROUTE_NONE)
            continue;
        if (owner->kind != SWITCH)
            target.weight = offset ? ROUTE_FURTHER_LID_WEIGHT : ROUTE_FIRST_LID_WEIGHT;
        if (owner->kind == COMPUTER)
            target.place = offset ? targets->all[first].place : targets->computer_count++;
        add(targets, target);
        any = true;
    }
    return any;
}

struct route_targets route_targets_list(const struct route_job *job,
                                        const struct route_graph *graph)
{
    struct route_targets targets = {
        .all = cs_alloc(job->top, sizeof(struct route_target)),
        .by_lid = cs_alloc(job->top + 1, sizeof(uint32_t)),
        .top = job->top,
    };
    struct owner *owners = cs_alloc(job->fabric->port_count, sizeof(*owners));
    size_t count = list_owners(job, graph, owners);
    unsigned offset = 0;

    for (fabric_lid lid = 0; lid <= job->top; lid++)
        targets.by_lid[lid] = ROUTE_NONE;
    while (add_offset(&targets, job, owners, count, offset))
        offset++;
    free(owners);
    return targets;
}

static void add_if_departed(struct route_targets *targets, const struct fabric *fabric,
                            const struct route_graph *graph, fabric_lid lid)
{
    uint32_t at = 0;

    for (unsigned hops = 0; hops < FABRIC_MAX_HOPS; hops++) {
        fabric_node_id node = graph->switches[at].node;
        uint8_t exit = fabric_lft_exit(fabric->nodes[node].lft, lid);
        uint32_t link = route_link_at(graph, at, exit);
        fabric_port_id port = fabric_port_at(fabric, node, exit);

        if (link != ROUTE_NONE) {
            at = graph->links[link].to;
            continue;
        }
        if (exit && port != FABRIC_NONE && fabric->ports[port].peer == FABRIC_NONE)
            add(targets, (struct route_target){lid, at, ROUTE_NONE, exit, .departed = true});
        return;
    }
}

void route_targets_add_departed(struct route_targets *targets, const struct route_job *job,
                                const struct route_graph *graph)
{
    for (fabric_lid lid = 1; graph->switch_count && lid <= job->top; lid++) {
        if (targets->by_lid[lid] == ROUTE_NONE)
            add_if_departed(targets, job->fabric, graph, lid);
    }
}

void route_targets_truncate(struct route_targets *targets, uint32_t count)
{
    while (targets->count > count)
        targets->by_lid[targets->all[--targets->count].lid] = ROUTE_NONE;
}

const struct route_target *route_target_of(const struct route_targets *targets, fabric_lid lid)
{
    uint32_t index = lid <= targets->top ? targets->by_lid[lid] : ROUTE_NONE;

    return index == ROUTE_NONE ? NULL : &targets->all[index];
}

void route_targets_free(struct route_targets *targets)
{
    free(targets->all);
    free(targets->by_lid);
}
