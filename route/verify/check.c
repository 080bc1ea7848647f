#include "route/verify/check.h"

#include "cs/alloc.h"
#include "fabric/names.h"

#include <stdlib.h>
#include <string.h>

enum {
    EXITS = UINT8_MAX + 1
};

/* Where a LID leaves the switches. */
struct egress {
    uint32_t component; /* 0 if no switch can reach it */
    fabric_node_id node;
    uint8_t exit;
};

struct broken {
    uint32_t count;
    fabric_lid first;
};

struct checker {
    const struct route_job *job;
    const struct fabric *fabric;
    struct fabric_lft *const *tables;
    struct route_verdict *verdict;
    uint32_t *components;          /* for each switch: a number that connected switches share */
    struct egress *egresses;       /* for each LID */
    struct broken *broken;         /* for each switch */
    struct fabric_lft **full_lfts; /* for each node: its LFT, up to the top */
    struct fabric_lft *empty_lft;
    struct hops *hops; /* for each worker */
    struct route_port_cdg cdg;
};

static void find_components(struct checker *checker)
{
    const struct fabric *fabric = checker->fabric;
    fabric_node_id *stack = cs_alloc(fabric->node_count, sizeof(*stack));

    FABRIC_EACH_NODE(start, fabric) {
        size_t depth = 0;

        if (!fabric_is_switch_in_sight(fabric_node(fabric, start)) || checker->components[start])
            continue;
        checker->components[start] = start + 1;
        stack[depth++] = start;
        while (depth) {
            const struct fabric_node *node = fabric_node(fabric, stack[--depth]);

            FABRIC_EACH_PORT_OF(port, node) {
                fabric_node_id next = route_switch_beyond(fabric, port);

                if (next == FABRIC_NONE || fabric_port(fabric, port)->wanted.unrouted ||
                    checker->components[next])
                    continue;
                checker->components[next] = start + 1;
                stack[depth++] = next;
            }
        }
    }
    free(stack);
}

static void report_broken(struct checker *checker, fabric_port_id port, fabric_lid lid,
                          const char *what)
{
    if (checker->verdict->broken_entries++ == 0)
        cs_fail(&checker->verdict->finding, "LID %u at %s %s", lid,
                fabric_port_name(checker->fabric, port).text, what);
}

static void find_egresses(struct checker *checker)
{
    const struct fabric *fabric = checker->fabric;

    FABRIC_EACH_PORT(port, fabric) {
        struct fabric_lids lids = checker->job->lids[port];
        fabric_port_id exit = fabric_on_switch(fabric, port) ? port : fabric_peer(fabric, port);

        if (exit == FABRIC_NONE || !fabric_on_switch(fabric, exit))
            continue;

        const struct fabric_port *leaves_by = fabric_port(fabric, exit);
        for (fabric_lid lid = lids.first; lid < lids.first + lids.count; lid++) {
            if (!lid || lid > checker->job->top || checker->egresses[lid].component)
                report_broken(checker, port, lid, "is out of range or given twice");
            else
                checker->egresses[lid] = (struct egress){checker->components[leaves_by->node],
                                                         leaves_by->node, leaves_by->number};
        }
    }
}

/* Copies the LFTs that end below the top, so that all can be read up to it. */
static void extend_lfts(struct checker *checker)
{
    fabric_lid top = checker->job->top;

    FABRIC_EACH_NODE(id, checker->fabric) {
        struct fabric_lft *table = checker->tables[id];

        if (table && table->top >= top) {
            checker->full_lfts[id] = fabric_lft_share(table);
        } else if (table) {
            checker->full_lfts[id] = fabric_lft_create(top);
            memcpy(checker->full_lfts[id]->exits, table->exits, table->top + 1);
        } else {
            checker->full_lfts[id] = fabric_lft_share(checker->empty_lft);
        }
    }
}

/* What lies behind each exit of the switch that is being checked. */
struct hops {
    const uint8_t *next_lfts[EXITS];
    bool may_be_used[EXITS];
    bool is_taken[EXITS][EXITS]; /* by its exit, and the next switch's */
};

static void describe_hops(const struct checker *checker, fabric_node_id id, struct hops *hops)
{
    for (unsigned exit = 0; exit < EXITS; exit++) {
        fabric_port_id port = fabric_port_at(checker->fabric, id, exit);
        fabric_node_id next = route_switch_beyond(checker->fabric, port);

        hops->next_lfts[exit] =
            (next == FABRIC_NONE ? checker->empty_lft : checker->full_lfts[next])->exits;
        hops->may_be_used[exit] =
            next != FABRIC_NONE
                ? next != id && !fabric_port(checker->fabric, port)->wanted.unrouted
                : port != FABRIC_NONE &&
                      fabric_port(checker->fabric, port)->unseen == FABRIC_UNSEEN_SWITCH;
    }
}

/* Leaves 'is_taken' empty for the next switch. */
static void add_first_deps(struct checker *checker, fabric_node_id id, struct hops *hops)
{
    const struct fabric *fabric = checker->fabric;

    FABRIC_EACH_PORT_OF(port, fabric_node(fabric, id)) {
        fabric_node_id next = route_switch_beyond(fabric, port);
        bool *is_taken = hops->is_taken[fabric_port(fabric, port)->number];

        if (next != FABRIC_NONE)
            route_port_cdg_set_all(&checker->cdg, port, 0, is_taken,
                                   fabric_node(fabric, next)->info.port_count);
        memset(is_taken, false, EXITS);
    }
}

/* With several lanes, the first link decides the lane of the second link's dependency. */
static void add_second_deps(struct checker *checker, fabric_node_id id)
{
    const struct fabric *fabric = checker->fabric;

    for (fabric_lid lid = 1; lid <= checker->job->top; lid++) {
        fabric_port_id first = fabric_port_at(fabric, id, checker->full_lfts[id]->exits[lid]);
        fabric_node_id next = route_switch_beyond(fabric, first);

        if (next == FABRIC_NONE)
            continue;

        fabric_port_id second = fabric_port_at(fabric, next, checker->full_lfts[next]->exits[lid]);
        fabric_node_id third = route_switch_beyond(fabric, second);
        if (third != FABRIC_NONE)
            route_port_cdg_set(&checker->cdg, second,
                               route_port_cdg_lane(&checker->cdg, first, second),
                               checker->full_lfts[third]->exits[lid]);
    }
}

static void count_broken(struct checker *checker, fabric_node_id id, fabric_lid lid)
{
    if (checker->broken[id].count++ == 0)
        checker->broken[id].first = lid;
}

/* Beside unseen switches, a switch without hosts may lack a route to another switch. No other entry
 * for that LID may then lead to it. */
static bool is_broken_beside_unseen(const struct checker *checker, const struct hops *hops,
                                    fabric_node_id id, fabric_lid lid)
{
    const struct fabric *fabric = checker->fabric;
    const struct egress *egress = &checker->egresses[lid];
    uint8_t exit = checker->full_lfts[id]->exits[lid];

    if (exit == FABRIC_NO_EXIT)
        return egress->exit ||
               fabric_node(fabric, egress->node)->first_port == fabric->local_port ||
               route_is_a_source(fabric, id);
    return !hops->may_be_used[exit] || (hops->next_lfts[exit] != checker->empty_lft->exits &&
                                        hops->next_lfts[exit][lid] == FABRIC_NO_EXIT);
}

static void check_switch(void *context, unsigned worker, fabric_node_id id)
{
    struct checker *checker = context;
    struct hops *hops = &checker->hops[worker];
    uint32_t component = checker->components[id];
    bool has_unseen = checker->fabric->has_unseen_switches;
    fabric_lid top = checker->job->top;

    if (!component || route_is_cancelled(checker->job))
        return;

    const uint8_t *exits = checker->full_lfts[id]->exits;
    describe_hops(checker, id, hops);
    for (fabric_lid lid = 1; lid <= top; lid++) {
        uint8_t exit = exits[lid];

        hops->is_taken[exit][hops->next_lfts[exit][lid]] = true;
        if ((!hops->may_be_used[exit] || has_unseen) &&
            checker->egresses[lid].component == component && checker->egresses[lid].node != id &&
            (!has_unseen || is_broken_beside_unseen(checker, hops, id, lid)))
            count_broken(checker, id, lid);
    }
    add_first_deps(checker, id, hops);
    if (checker->cdg.lanes > 1)
        add_second_deps(checker, id);
}

static void check_entries(struct checker *checker)
{
    const struct route_job *job = checker->job;
    const struct fabric *fabric = checker->fabric;
    unsigned workers = route_workers(job, (uint64_t)fabric->port_count * job->top / EXITS);

    checker->hops = cs_alloc(workers, sizeof(*checker->hops));
    cs_parallel(workers, fabric->node_count, check_switch, checker);
    free(checker->hops);
    for (fabric_lid lid = 1; lid <= job->top; lid++) {
        const struct egress *egress = &checker->egresses[lid];

        if (egress->component && checker->full_lfts[egress->node]->exits[lid] != egress->exit)
            count_broken(checker, egress->node, lid);
    }
    FABRIC_EACH_NODE(id, fabric) {
        if (!checker->broken[id].count)
            continue;
        report_broken(checker, fabric_node(fabric, id)->first_port, checker->broken[id].first,
                      "does not lead to its owner");
        checker->verdict->broken_entries += checker->broken[id].count - 1;
    }
}

/* What leaves by 'port' on 'lane' goes on by every other link of the tree at the next switch. */
static void flood(struct checker *checker, fabric_port_id port, unsigned lane, const bool *in_tree)
{
    const struct fabric *fabric = checker->fabric;
    fabric_port_id arrival = fabric_peer(fabric, port);

    FABRIC_EACH_PORT_OF(out, fabric_node_of(fabric, arrival)) {
        if (in_tree[out] && out != arrival)
            route_port_cdg_set(&checker->cdg, port, lane, fabric_port(fabric, out)->number);
    }
}

static bool is_new_tree(const struct route_trees *trees, uint32_t index)
{
    for (uint32_t earlier = 0; earlier < index; earlier++) {
        if (trees->lids[earlier] == trees->lids[index])
            return false;
    }
    return trees->lids[index];
}

static void add_tree_deps(void *context, unsigned worker, uint32_t index)
{
    struct checker *checker = context;
    const struct fabric *fabric = checker->fabric;
    fabric_lid lid = checker->job->trees.lids[index];

    (void)worker;
    if (!is_new_tree(&checker->job->trees, index))
        return;

    bool *in_tree = cs_alloc(fabric->port_count, sizeof(*in_tree));

    FABRIC_EACH_NODE(id, fabric) {
        fabric_port_id exit = fabric_port_at(fabric, id, fabric_lft_exit(checker->tables[id], lid));

        /* A switch that cannot be written may still route over a link that trees leave out. */
        if (route_switch_beyond(fabric, exit) != FABRIC_NONE &&
            !fabric_port(fabric, exit)->wanted.unrouted)
            in_tree[exit] = in_tree[fabric_peer(fabric, exit)] = true;
    }
    FABRIC_EACH_PORT(port, fabric) {
        if (!in_tree[port])
            continue;
        flood(checker, port, 0, in_tree);
        if (checker->cdg.lanes == 1)
            continue;
        FABRIC_EACH_PORT_OF(in, fabric_node_of(fabric, port)) {
            if (in_tree[in] && in != port)
                flood(checker, port,
                      route_port_cdg_lane(&checker->cdg, fabric_peer(fabric, in), port), in_tree);
        }
    }
    free(in_tree);
}

bool route_check(const struct route_job *job, struct fabric_lft *const *tables,
                 struct route_verdict *verdict, struct route_port_cdg *cdg)
{
    const struct fabric *fabric = job->fabric;
    struct checker checker = {
        .job = job,
        .fabric = fabric,
        .tables = tables,
        .verdict = verdict,
        .components = cs_alloc(fabric->node_count, sizeof(uint32_t)),
        .egresses = cs_alloc(job->top + 1, sizeof(struct egress)),
        .broken = cs_alloc(fabric->node_count, sizeof(struct broken)),
        .full_lfts = cs_alloc(fabric->node_count, sizeof(struct fabric_lft *)),
        .empty_lft = fabric_lft_create(job->top),
        .cdg = route_port_cdg_create(fabric, job->lanes),
    };

    *verdict = (struct route_verdict){0};
    find_components(&checker);
    find_egresses(&checker);
    extend_lfts(&checker);
    check_entries(&checker);
    cs_parallel(route_workers(job, (uint64_t)fabric->port_count * ROUTE_TREES), ROUTE_TREES,
                add_tree_deps, &checker);

    fabric_port_id on_cycle = route_port_cdg_find_cycle(&checker.cdg);
    verdict->has_loop = on_cycle != FABRIC_NONE;
    if (verdict->has_loop)
        cs_fail(&verdict->finding, "a credit loop runs through %s",
                fabric_port_name(fabric, on_cycle).text);
    route_port_cdg_free(cdg ? cdg : &checker.cdg);
    if (cdg)
        *cdg = checker.cdg;

    FABRIC_EACH_NODE(id, fabric)
        fabric_lft_release(checker.full_lfts[id]);
    fabric_lft_release(checker.empty_lft);
    free(checker.full_lfts);
    free(checker.broken);
    free(checker.egresses);
    free(checker.components);
    if (route_is_cancelled(job))
        return cs_fail(&verdict->finding, "the check was cancelled");
    return !verdict->broken_entries && !verdict->has_loop;
}
