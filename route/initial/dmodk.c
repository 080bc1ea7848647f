/* D-mod-k. A leaf sends destination d to its uplink d mod k, the next level divides what it gets in
 * the same way, and so on. On a complete fat tree the loads are even, and shifts do not collide. */
#include "route/initial/initial.h"

#include "cs/alloc.h"
#include "cs/random.h"

#include <stdlib.h>
#include <string.h>

/* ---- Planes ---- */

/* The spines that share cores form a plane. If all leaves send a destination's traffic into one
 * plane, and all of its spines to one core, then that destination has its downward path to itself.
 * Numbering the planes makes the switches agree on that, however they are named and cabled. */
struct plane {
    uint32_t number; /* of the switch's own plane, as those below see it */
    uint32_t above;  /* how many planes there are above it, counting those that it has no link to */
};

/* The tree is put together from the top, one level at a time. */
struct builder {
    const struct route_graph *graph;
    const struct route_shape *shape;
    struct plane *planes;

    /* For each switch. */
    uint32_t *parents; /* a union-find forest of the connected parts */
    uint32_t *parts;   /* the root of its part, when its own level had been added */
    uint32_t *numbers; /* for such a root: its plane's number, plus 1 */
    uint32_t *counts;  /* for a root now: the planes in its part */
};

static uint32_t part_of(uint32_t *parents, uint32_t at)
{
    while (parents[at] != at)
        at = parents[at] = parents[parents[at]];
    return at;
}

/* The new switch becomes the root, so that a part's count restarts at each level. */
static void add_switch(struct builder *builder, uint32_t at)
{
    const uint32_t *levels = builder->shape->levels;

    ROUTE_EACH_LINK_OF(link, builder->graph, at) {
        uint32_t to = builder->graph->links[link].to;

        if (levels[to] > levels[at] && !route_shape_is_outlying(builder->shape, to))
            builder->parents[part_of(builder->parents, to)] = part_of(builder->parents, at);
    }
}

/* Adds the level at 'first' to 'end' of the upward order. The next ends at 'end_above'. */
static void add_level(struct builder *builder, uint32_t first, uint32_t end, uint32_t end_above)
{
    const uint32_t *upward = builder->shape->upward;

    for (uint32_t i = first; i < end; i++)
        add_switch(builder, upward[i]);
    for (uint32_t i = end; i < end_above; i++) {
        uint32_t *number = &builder->numbers[builder->parts[upward[i]]];

        if (!*number)
            *number = ++builder->counts[part_of(builder->parents, upward[i])];
        builder->planes[upward[i]].number = *number - 1;
    }
    for (uint32_t i = first; i < end; i++) {
        builder->parts[upward[i]] = part_of(builder->parents, upward[i]);
        builder->planes[upward[i]].above = builder->counts[builder->parts[upward[i]]];
    }
}

static struct plane *find_planes(const struct route_graph *graph, const struct route_shape *shape)
{
    uint32_t count = graph->switch_count;
    struct builder builder = {
        .graph = graph,
        .shape = shape,
        .planes = cs_alloc(count, sizeof(struct plane)),
        .parents = cs_alloc(count, sizeof(uint32_t)),
        .parts = cs_alloc(count, sizeof(uint32_t)),
        .numbers = cs_alloc(count, sizeof(uint32_t)),
        .counts = cs_alloc(count, sizeof(uint32_t)),
    };

    ROUTE_EACH_SWITCH(at, graph)
        builder.parents[at] = at;
    for (uint32_t end = count, end_above = count; end > shape->outlying_count;) {
        uint32_t first = end - 1;

        while (first > shape->outlying_count &&
               shape->levels[shape->upward[first - 1]] == shape->levels[shape->upward[first]])
            first--;
        add_level(&builder, first, end, end_above);
        end_above = end;
        end = first;
    }
    free(builder.parents);
    free(builder.parts);
    free(builder.numbers);
    free(builder.counts);
    return builder.planes;
}

/* ---- Routes ---- */

enum {
    NO_PATH = 0x7f,
    VECTOR = 16, /* rows of hop counts are padded to this, so that loops over them vectorise */
    MOST_STRIDE = FABRIC_MAX_UNICAST_LID,
    USUAL_SHARE = 4, /* a port is for computers if one leaf in so many has one there */
};

struct numbered_lid {
    fabric_lid lid;
    uint32_t number;
};

/* The destinations on one switch, as indexes into 'lids'. */
struct range {
    uint32_t first;
    uint32_t end;
};

struct dmodk {
    const struct route_router *router;
    const struct route_graph *graph;
    const struct route_shape *shape;
    struct route_lfts *lfts;
    struct plane *planes;
    struct numbered_lid *lids;

    /* For each switch. */
    struct range *ranges;
    uint32_t *strides; /* the divisor of d: the product of the fan-outs below */
    uint8_t *descents; /* a row of hops to each switch, going only down */
    uint8_t *hops;     /* the same by up/down paths, where there is none down */
    size_t row_size;

    bool keeps_gaps; /* in the numbers, for computers that are missing */
    bool has_gaps;
};

static void take_shorter(uint8_t *restrict row, const uint8_t *restrict next, size_t size)
{
    for (size_t start = 0; start < size; start += VECTOR) {
        for (size_t i = 0; i < VECTOR; i++) {
            uint8_t by_next = next[start + i] + 1;

            row[start + i] = by_next < row[start + i] ? by_next : row[start + i];
        }
    }
}

/* Fills the switch's row in 'table' from the rows of its neighbours above, or below. */
static uint8_t *count_hops(const struct dmodk *dmodk, uint8_t *table, uint32_t at, bool up)
{
    uint8_t *row = memset(table + at * dmodk->row_size, NO_PATH, dmodk->row_size);

    ROUTE_EACH_LINK_OF(link, dmodk->graph, at) {
        uint32_t to = dmodk->graph->links[link].to;

        if (route_shape_is_above(dmodk->shape, to, at) == up)
            take_shorter(row, table + to * dmodk->row_size, dmodk->row_size);
    }
    return row;
}

/* An LFT ignores the input port, so a switch with a downward path must always take it. */
static void count_all_hops(struct dmodk *dmodk)
{
    uint32_t count = dmodk->graph->switch_count;

    for (const uint32_t *at = dmodk->shape->upward; at < dmodk->shape->upward + count; at++)
        count_hops(dmodk, dmodk->descents, *at, false)[*at] = 0;
    for (uint32_t i = count; i-- > 0;) {
        uint32_t at = dmodk->shape->upward[i];
        uint8_t *hops = count_hops(dmodk, dmodk->hops, at, true);
        const uint8_t *descents = dmodk->descents + at * dmodk->row_size;

        for (uint32_t to = 0; to < count; to++)
            hops[to] = descents[to] != NO_PATH ? descents[to] : hops[to];
    }
}

struct exit {
    uint32_t to;
    uint32_t plane;
    uint32_t parallel; /* how many earlier links go to the same switch */
    uint8_t port;
};

/* A switch's links up, or down. */
struct exits {
    struct exit all[FABRIC_MAX_PORTS];
    uint32_t count;
};

static int in_uplink_order(const void *left, const void *right)
{
    const struct exit *a = left;
    const struct exit *b = right;

    if (a->plane != b->plane)
        return a->plane < b->plane ? -1 : 1;
    if (a->parallel != b->parallel)
        return a->parallel < b->parallel ? -1 : 1;
    return CS_COMPARE(a->to, b->to);
}

static void list_exits(const struct dmodk *dmodk, uint32_t at, bool up, struct exits *exits)
{
    bool by_plane = up && !route_shape_is_outlying(dmodk->shape, at);

    exits->count = 0;
    ROUTE_EACH_LINK_OF(id, dmodk->graph, at) {
        const struct route_link *link = &dmodk->graph->links[id];
        struct exit exit = {link->to, by_plane ? dmodk->planes[link->to].number : 0, 0, link->port};

        if (route_shape_is_above(dmodk->shape, link->to, at) != up)
            continue;
        for (uint32_t i = 0; i < exits->count; i++)
            exit.parallel += exits->all[i].to == link->to;
        exits->all[exits->count++] = exit;
    }
    qsort(exits->all, exits->count, sizeof(*exits->all), in_uplink_order);
}

static void find_strides(struct dmodk *dmodk)
{
    struct exits up;

    ROUTE_EACH_SWITCH(at, dmodk->graph)
        dmodk->strides[at] = 1;
    for (uint32_t i = dmodk->shape->outlying_count; i < dmodk->graph->switch_count; i++) {
        uint32_t at = dmodk->shape->upward[i];
        uint32_t neighbours = 0;

        list_exits(dmodk, at, true, &up);
        for (uint32_t exit = 0; exit < up.count; exit++)
            neighbours += !up.all[exit].parallel;

        uint64_t stride =
            (uint64_t)dmodk->strides[at] * CS_MAX(neighbours, dmodk->planes[at].above);
        for (const struct exit *exit = up.all; exit < up.all + up.count; exit++) {
            if (dmodk->shape->levels[exit->to] > dmodk->shape->levels[at])
                dmodk->strides[exit->to] =
                    CS_MAX(dmodk->strides[exit->to], CS_MIN(stride, MOST_STRIDE));
        }
    }
}

/* Those of 'exits' that bring a packet one hop nearer, by the hop counts in 'table'. */
static void keep_nearer(const struct dmodk *dmodk, const uint8_t *table, uint32_t at,
                        uint32_t egress, const struct exits *exits, struct exits *nearer)
{
    unsigned hops = table[at * dmodk->row_size + egress];

    nearer->count = 0;
    for (const struct exit *exit = exits->all; exit < exits->all + exits->count; exit++) {
        if (table[exit->to * dmodk->row_size + egress] + 1U == hops)
            nearer->all[nearer->count++] = *exit;
    }
}

/* Goes down by the link on which the destination's own traffic would come up. */
static void route_down(const struct dmodk *dmodk, uint32_t at, uint32_t egress,
                       const struct exits *down)
{
    struct exits nearer;
    uint32_t children = 0;

    keep_nearer(dmodk, dmodk->descents, at, egress, down, &nearer);
    while (children < nearer.count && !nearer.all[children].parallel)
        children++;
    if (!children)
        return;

    uint32_t below = CS_MAX(dmodk->strides[nearer.all[0].to] / children, 1);
    for (uint32_t i = dmodk->ranges[egress].first; i < dmodk->ranges[egress].end; i++) {
        uint32_t number = dmodk->lids[i].number;
        uint32_t choice = 0;

        if (nearer.count > 1)
            choice =
                (number / below % children + number / dmodk->strides[at] * children) % nearer.count;
        dmodk->lfts->exits[at][dmodk->lids[i].lid] = nearer.all[choice].port;
    }
}

/* For each residue modulo 'period', the index of its uplink, or 'count' if that link is missing. */
static uint8_t *plan_uplinks(const struct dmodk *dmodk, uint32_t at, const struct exits *up,
                             uint32_t *period)
{
    uint32_t planes = CS_MAX(dmodk->planes[at].above, 1);
    uint32_t firsts[FABRIC_MAX_PORTS + 1] = {0}, counts[FABRIC_MAX_PORTS + 1] = {0};
    uint32_t widest = 1;

    planes = CS_MIN(planes, FABRIC_MAX_PORTS);
    for (uint32_t i = up->count; i-- > 0;) {
        uint32_t plane = CS_MIN(up->all[i].plane, FABRIC_MAX_PORTS);

        firsts[plane] = i;
        counts[plane]++;
        widest = CS_MAX(widest, counts[plane]);
    }
    *period = planes * widest;

    uint8_t *uplinks = cs_alloc(*period, sizeof(*uplinks));
    for (uint32_t phase = 0; phase < *period; phase++) {
        uint32_t plane = phase % planes;

        uplinks[phase] =
            (uint8_t)(phase / planes < counts[plane] ? firsts[plane] + phase / planes : up->count);
    }
    return uplinks;
}

/* ---- The numbers ---- */

static uint32_t period_of(const struct dmodk *dmodk, uint32_t at, uint32_t *parent)
{
    struct exits up;
    uint32_t period;

    list_exits(dmodk, at, true, &up);
    free(plan_uplinks(dmodk, at, &up, &period));
    *parent = up.count ? up.all[0].to : at;
    return period;
}

/* The leaves that share spines. A number's residue modulo 'period' decides its link from a core. */
struct pod {
    uint32_t period;
    uint32_t count; /* of its numbers */
    uint32_t *uses; /* for each residue */
};

/* For each switch, the one that stands for its pod. */
static uint32_t *find_pods(const struct dmodk *dmodk)
{
    uint32_t *pods = cs_alloc(dmodk->graph->switch_count, sizeof(*pods));
    const struct route_shape *shape = dmodk->shape;

    ROUTE_EACH_SWITCH(at, dmodk->graph)
        pods[at] = at;
    ROUTE_EACH_SWITCH(at, dmodk->graph) {
        if (shape->levels[at] || route_shape_is_spare(shape, dmodk->graph, at))
            continue;
        ROUTE_EACH_CABLE_OF(link, dmodk->graph, at) {
            uint32_t to = dmodk->graph->links[link].to;

            if (!route_shape_is_outlying(shape, to))
                pods[part_of(pods, at)] = part_of(pods, to);
        }
    }
    ROUTE_EACH_SWITCH(at, dmodk->graph)
        pods[at] = part_of(pods, at);
    return pods;
}

/* If a pod's leaves are not consecutive in the host order, some of its numbers would share a link
 * from a core while others idle. Those move on by a multiple of 'step', which keeps their spine. */
static uint32_t place_in_pod(struct pod *pod, uint32_t number, uint32_t step)
{
    uint32_t best = number;

    for (uint32_t next = number + step;
         pod->uses[best % pod->period] > pod->count / pod->period && next < number + pod->period;
         next += step)
        best = pod->uses[next % pod->period] < pod->uses[best % pod->period] ? next : best;
    pod->uses[best % pod->period]++;
    pod->count++;
    return best;
}

/* The ports on which leaves usually have computers, numbered from 1; 0 for the others. */
struct slots {
    uint8_t of_port[FABRIC_MAX_PORTS + 1];
    uint32_t count;
};

static struct slots find_slots(const struct dmodk *dmodk, const uint32_t *ranks,
                               const uint32_t *firsts)
{
    uint32_t uses[FABRIC_MAX_PORTS + 1] = {0}, leaves = 0;
    struct slots slots = {0};

    ROUTE_EACH_SWITCH(at, dmodk->graph) {
        leaves += firsts[at] < firsts[at + 1];
        for (uint32_t i = firsts[at]; i < firsts[at + 1]; i++)
            uses[dmodk->router->dests.all[ranks[i]].exit]++;
    }
    for (unsigned port = 1; dmodk->keeps_gaps && port <= FABRIC_MAX_PORTS; port++) {
        if (uses[port] && USUAL_SHARE * uses[port] >= leaves)
            slots.of_port[port] = (uint8_t)++slots.count;
    }
    return slots;
}

/* Whether a leaf's computers are all in slots, in the order of their ranks. */
static bool fill_slots(const struct slots *slots, const struct route_dests *dests,
                       const uint32_t *ranks, uint32_t count)
{
    for (uint32_t i = 0, last = 0; i < count; i++) {
        uint32_t slot = slots->of_port[dests->all[ranks[i]].exit];

        if (slot <= last)
            return false;
        last = slot;
    }
    return true;
}

/* Computers are numbered leaf by leaf, so that those of one leaf get different downward paths even
 * if their names are far apart. Service hosts get no number here, as they would leave gaps. Returns
 * the next number. */
static uint32_t number_computers(struct dmodk *dmodk, uint32_t *by_lid)
{
    const struct route_graph *graph = dmodk->graph;
    const struct route_dests *dests = &dmodk->router->dests;
    bool *is_service = route_find_service_hosts(graph, dests, dmodk->shape);
    uint32_t *firsts = cs_alloc(graph->switch_count + 1, sizeof(*firsts));
    uint32_t *ranks = route_ranks_by_switch(graph, dests, is_service, firsts);
    uint32_t *pod_of = find_pods(dmodk);
    struct pod *pods = cs_alloc(graph->switch_count, sizeof(*pods));
    struct slots slots = find_slots(dmodk, ranks, firsts);
    uint32_t number = 0, numbered = 0;

    for (uint32_t rank = 0; rank < dests->computer_count; rank++) {
        uint32_t at = dests->all[rank].egress, spine, core;
        struct pod *pod = &pods[pod_of[at]];

        /* A leaf takes the place of its middle computer, which no stray name moves far. */
        if (firsts[at] == firsts[at + 1] || ranks[(firsts[at] + firsts[at + 1]) / 2] != rank)
            continue;

        uint32_t step = period_of(dmodk, at, &spine);
        if (!pod->uses) {
            pod->period =
                CS_MIN(period_of(dmodk, spine, &core) * dmodk->strides[spine], MOST_STRIDE);
            pod->uses = cs_alloc(pod->period, sizeof(*pod->uses));
        }

        uint32_t count = firsts[at + 1] - firsts[at];
        bool is_in_slots = fill_slots(&slots, dests, ranks + firsts[at], count);
        for (uint32_t i = 0; i < count; i++) {
            const struct route_dest *dest = &dests->all[ranks[firsts[at] + i]];
            uint32_t own = number + (is_in_slots ? slots.of_port[dest->exit] - 1U : i);

            dmodk->has_gaps |= own != numbered++;
            by_lid[dest->lid] = place_in_pod(pod, own, step);
        }
        number += CS_MAX(count, slots.count);
    }
    ROUTE_EACH_SWITCH(at, graph)
        free(pods[at].uses);
    free(pods);
    free(pod_of);
    free(ranks);
    free(firsts);
    free(is_service);
    return number;
}

/* Gives each LID its number d. A port's further LIDs take the next. */
static void number_lids(struct dmodk *dmodk)
{
    const struct route_dests *dests = &dmodk->router->dests;
    uint32_t *by_lid = cs_alloc(dests->top + 1, sizeof(*by_lid));
    uint32_t *sizes = cs_alloc(dmodk->graph->switch_count, sizeof(*sizes));

    for (uint32_t i = 0; i < dests->count; i++) {
        by_lid[dests->all[i].lid] = ROUTE_NONE;
        sizes[dests->all[i].egress]++;
    }

    uint32_t lids = 0, others = number_computers(dmodk, by_lid);
    for (const struct route_dest *dest = dests->all; dest < dests->all + dests->count; dest++) {
        struct range *range = &dmodk->ranges[dest->egress];
        uint32_t *number = &by_lid[dest->lid];

        if (range->first == range->end) {
            *range = (struct range){lids, lids};
            lids += sizes[dest->egress];
        }
        if (*number == ROUTE_NONE)
            *number = dest->offset ? by_lid[dest->lid - dest->offset] + dest->offset : others++;
        dmodk->lids[range->end++] = (struct numbered_lid){dest->lid, *number};
    }
    free(sizes);
    free(by_lid);
}

/* ---- The tables ---- */

/* A switch's uplinks, and the residues that each takes. */
struct uplinks {
    struct exits up;
    uint8_t *exits;
    uint32_t period;
};

/* A LID whose uplink is missing, or is on no shortest up/down path, takes another at random. */
static void route_up(const struct dmodk *dmodk, uint32_t at, uint32_t egress,
                     const struct uplinks *uplinks)
{
    const uint8_t *hops = dmodk->hops + egress;
    uint8_t *row = dmodk->lfts->exits[at];
    uint32_t stride = dmodk->strides[at];
    struct exits nearer;

    nearer.count = 0;
    for (uint32_t i = dmodk->ranges[egress].first; i < dmodk->ranges[egress].end; i++) {
        struct numbered_lid dest = dmodk->lids[i];
        const struct exit *exit =
            &uplinks->up.all[uplinks->exits[dest.number / stride % uplinks->period]];

        if (exit == uplinks->up.all + uplinks->up.count ||
            hops[exit->to * dmodk->row_size] + 1 != hops[at * dmodk->row_size]) {
            if (!nearer.count)
                keep_nearer(dmodk, dmodk->hops, at, egress, &uplinks->up, &nearer);
            if (!nearer.count)
                return;
            exit = &nearer.all[cs_random_below(
                &(struct cs_random){(uint64_t)at << 32 | dest.number}, nearer.count)];
        }
        row[dest.lid] = exit->port;
    }
}

static void route_one_switch(void *context, unsigned worker, uint32_t at)
{
    const struct dmodk *dmodk = context;
    struct exits down;
    struct uplinks uplinks;

    (void)worker;
    list_exits(dmodk, at, false, &down);
    list_exits(dmodk, at, true, &uplinks.up);
    uplinks.exits = plan_uplinks(dmodk, at, &uplinks.up, &uplinks.period);
    for (uint32_t egress = 0;
         egress < dmodk->graph->switch_count && !route_is_cancelled(dmodk->router->job); egress++) {
        if (dmodk->descents[at * dmodk->row_size + egress] != NO_PATH)
            route_down(dmodk, at, egress, &down);
        else if (dmodk->hops[at * dmodk->row_size + egress] != NO_PATH)
            route_up(dmodk, at, egress, &uplinks);
    }
    free(uplinks.exits);
}

bool route_dmodk(const struct route_router *router, struct route_lfts *lfts, bool keeps_gaps)
{
    const struct route_dests *dests = &router->dests;
    uint32_t count = router->graph.switch_count;
    size_t row_size = ((size_t)count + VECTOR - 1) / VECTOR * VECTOR;
    struct dmodk dmodk = {
        .router = router,
        .graph = &router->graph,
        .shape = &router->shape,
        .lfts = lfts,
        .planes = find_planes(&router->graph, &router->shape),
        .lids = cs_alloc(dests->count, sizeof(struct numbered_lid)),
        .ranges = cs_alloc(count, sizeof(struct range)),
        .strides = cs_alloc(count, sizeof(uint32_t)),
        .descents = cs_alloc(count, row_size),
        .hops = cs_alloc(count, row_size),
        .row_size = row_size,
        .keeps_gaps = keeps_gaps,
    };

    count_all_hops(&dmodk);
    find_strides(&dmodk);
    number_lids(&dmodk);
    cs_parallel(route_workers(router->job, (uint64_t)count * dests->count), count, route_one_switch,
                &dmodk);
    for (const struct route_dest *dest = dests->all; dest < dests->all + dests->count; dest++)
        lfts->exits[dest->egress][dest->lid] = dest->exit;
    free(dmodk.planes);
    free(dmodk.lids);
    free(dmodk.ranges);
    free(dmodk.strides);
    free(dmodk.descents);
    free(dmodk.hops);
    return dmodk.has_gaps;
}
