#include "route/topology/topology.h"

#include "cs/alloc.h"
#include "fabric/names.h"

#include <stdlib.h>

enum kind {
    COMPUTER,
    UNSEEN_HOST, /* beyond a port that has no link in the model */
    AGGREGATION_NODE,
    OTHER_BUILT_IN,
    SWITCH,
};

struct owner {
    fabric_port_id port;
    enum kind kind;
    uint32_t lead;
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
    if (a->lead != b->lead)
        return CS_COMPARE(b->lead, a->lead);

    int order =
        fabric_compare_nodes(fabric_node_of(fabric, a->port), fabric_node_of(fabric, b->port));
    return order ? order : CS_COMPARE(a->port, b->port);
}

static enum kind kind_of(const struct fabric *fabric, fabric_port_id port)
{
    if (fabric_on_switch(fabric, port))
        return fabric_port(fabric, port)->number ? UNSEEN_HOST : SWITCH;

    enum fabric_role role = fabric_role_of(fabric_node_of(fabric, port));
    if (role == FABRIC_COMPUTER)
        return COMPUTER;
    return role == FABRIC_AGGREGATION_NODE ? AGGREGATION_NODE : OTHER_BUILT_IN;
}

static bool is_built_in(enum kind kind)
{
    return kind == AGGREGATION_NODE || kind == OTHER_BUILT_IN;
}

bool route_has_role_of(const struct route_dest *dest, const struct fabric *fabric,
                       fabric_port_id owner)
{
    enum kind kind = kind_of(fabric, owner);

    return dest->is_built_in == is_built_in(kind) &&
           dest->is_aggregation_node == (kind == AGGREGATION_NODE);
}

fabric_port_id route_owner_of(const struct fabric *fabric, const struct route_graph *graph,
                              struct route_exit exit)
{
    fabric_port_id near =
        fabric_node(fabric, graph->switches[exit.at].node)->first_port + exit.port;
    fabric_port_id host = fabric_host_on(fabric, near);

    return host == FABRIC_NONE ? near : host;
}

struct fabric_lids route_lids_of(const struct route_job *job, fabric_port_id owner)
{
    struct fabric_lids lids = job->lids[owner];

    return lids.first && lids.first + lids.count - 1 <= job->top ? lids : (struct fabric_lids){0};
}

struct owners {
    const struct route_job *job;
    const struct route_graph *graph;
    uint32_t *leads; /* for each port: how far Routing/HostOrder puts it before those it omits */
    struct owner *all;
    size_t count, room;
};

static struct owners owners_create(const struct route_job *job, const struct route_graph *graph)
{
    struct owners owners = {.job = job, .graph = graph};

    if (job->hints.host_count)
        owners.leads = cs_alloc(job->fabric->port_count, sizeof(*owners.leads));
    for (size_t i = job->hints.host_count; i-- > 0;)
        owners.leads[job->hints.host_order[i]] = (uint32_t)(job->hints.host_count - i);
    return owners;
}

static void owners_free(struct owners *owners)
{
    free(owners->leads);
    free(owners->all);
}

static struct owner owner_at(const struct owners *owners, struct route_exit exit)
{
    const struct fabric *fabric = owners->job->fabric;
    fabric_port_id port = route_owner_of(fabric, owners->graph, exit);

    return (struct owner){port, kind_of(fabric, port), owners->leads ? owners->leads[port] : 0,
                          exit.at, exit.port};
}

static void add_owner(struct owners *owners, struct route_exit exit)
{
    if (owners->job->lids[route_owner_of(owners->job->fabric, owners->graph, exit)].count)
        *CS_APPEND(owners->all, owners->count, owners->room) = owner_at(owners, exit);
}

static void add(struct route_dests *dests, struct route_dest dest)
{
    dests->by_lid[dest.lid] = dests->count;
    dests->all[dests->count++] = dest;
}

/* Returns whether any owner has a LID at that offset. The checker refuses a LID that is left out
 * here, as given twice. */
static bool add_offset(struct route_dests *dests, const struct route_job *job,
                       const struct owner *owners, size_t count, unsigned offset)
{
    bool any = false;

    for (size_t i = 0; i < count; i++) {
        const struct owner *owner = &owners[i];
        struct fabric_lids lids = route_lids_of(job, owner->port);
        fabric_lid lid = lids.first + offset;
        uint32_t first = dests->by_lid[lids.first];
        struct route_dest dest = {lid,         owner->egress,   ROUTE_NONE,
                                  owner->exit, (uint8_t)offset, .lids = (uint8_t)lids.count};

        if (offset >= lids.count || dests->by_lid[lid] != ROUTE_NONE)
            continue;
        dest.is_built_in = is_built_in(owner->kind);
        dest.is_aggregation_node = owner->kind == AGGREGATION_NODE;
        if (owner->kind != SWITCH && !dest.is_built_in)
            dest.weight = offset ? ROUTE_FURTHER_LID_WEIGHT : ROUTE_FIRST_LID_WEIGHT;
        if (owner->kind == COMPUTER)
            dest.rank = offset ? dests->all[first].rank : dests->computer_count++;
        add(dests, dest);
        any = true;
    }
    return any;
}

static struct route_dests dests_create(fabric_lid top)
{
    struct route_dests dests = {
        .all = cs_alloc(top, sizeof(struct route_dest)),
        .by_lid = cs_alloc(top + 1, sizeof(uint32_t)),
        .top = top,
    };

    for (fabric_lid lid = 0; lid <= top; lid++)
        dests.by_lid[lid] = ROUTE_NONE;
    return dests;
}

static struct route_dests dests_of(struct owners *owners)
{
    const struct route_job *job = owners->job;
    struct route_dests dests = dests_create(job->top);
    unsigned offset = 0;

    if (owners->count && !route_is_cancelled(job))
        qsort_r(owners->all, owners->count, sizeof(*owners->all), by_rank, (void *)job->fabric);
    while (add_offset(&dests, job, owners->all, owners->count, offset))
        offset++;
    return dests;
}

struct route_dests route_dests_list(const struct route_job *job, const struct route_graph *graph)
{
    struct owners owners = owners_create(job, graph);

    ROUTE_EACH_SWITCH(at, graph) {
        for (unsigned port = 0; port <= graph->switches[at].port_count; port++)
            add_owner(&owners, (struct route_exit){at, (uint8_t)port});
    }

    struct route_dests dests = dests_of(&owners);
    owners_free(&owners);
    return dests;
}

static struct owner owner_of(const struct owners *owners, const struct route_dest *dest)
{
    return owner_at(owners, (struct route_exit){dest->egress, dest->exit});
}

/* The rank before which a new computer belongs. One that has departed has no name to go by. */
static uint32_t find_place(const struct route_dests *dests, const bool *is_stale,
                           const struct owners *owners, const struct route_dest *newcomer)
{
    struct owner owner = owner_of(owners, newcomer);
    uint32_t low = 0, high = dests->computer_count;

    while (low < high) {
        uint32_t middle = (low + high) / 2, probe = middle;

        while (probe < high && (is_stale[dests->all[probe].lid] || dests->all[probe].departed))
            probe++;

        struct owner other = probe < high ? owner_of(owners, &dests->all[probe]) : owner;
        if (by_rank(&other, &owner, (void *)owners->job->fabric) < 0)
            low = probe + 1;
        else
            high = middle;
    }
    return low;
}

/* Adds those from index 'first' to 'end', unless they are stale or there already. */
static void carry_over(struct route_dests *to, const struct route_dests *from, uint32_t first,
                       uint32_t end, const bool *is_stale)
{
    for (uint32_t i = first; i < end; i++) {
        struct route_dest dest = from->all[i];

        if ((is_stale && is_stale[dest.lid]) || to->by_lid[dest.lid] != ROUTE_NONE)
            continue;
        if (dest.offset) {
            uint32_t base = to->by_lid[dest.lid - dest.offset];

            dest.rank = base == ROUTE_NONE ? ROUTE_NONE : to->all[base].rank;
        } else if (dest.rank != ROUTE_NONE) {
            dest.rank = to->computer_count++;
        }
        add(to, dest);
    }
}

void route_dests_update(struct route_dests *dests, const struct route_job *job,
                        const struct route_graph *graph, const bool *is_stale,
                        const struct route_exit *exits, size_t exit_count)
{
    struct owners owners = owners_create(job, graph);

    for (size_t i = 0; i < exit_count; i++)
        add_owner(&owners, exits[i]);

    struct route_dests added = dests_of(&owners);
    struct route_dests merged = dests_create(job->top);
    uint32_t done = 0;

    for (uint32_t rank = 0; rank < added.computer_count; rank++) {
        uint32_t place = find_place(dests, is_stale, &owners, &added.all[rank]);

        carry_over(&merged, dests, done, place, is_stale);
        carry_over(&merged, &added, rank, rank + 1, NULL);
        done = CS_MAX(done, place);
    }
    carry_over(&merged, dests, done, dests->count, is_stale);
    carry_over(&merged, &added, added.computer_count, added.count, NULL);
    owners_free(&owners);
    route_dests_free(&added);
    route_dests_free(dests);
    *dests = merged;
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
