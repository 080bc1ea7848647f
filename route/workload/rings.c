/* The rings. A ring is as fast as its slowest flow, so each flow is to have its links to itself.
 *
 * Every flow of a ring has a LID of its own, and so may take any shortest path. They take the
 * cheapest in turn. Then those that meet each other move on, also where that only puts them on
 * another flow of the workload, which may have a way out. */
#include "route/workload/draft.h"

#include "cs/random.h"

#include <stdlib.h>

enum {
    MOST_ROUNDS = 1000,
    MOST_ROUNDS_WITHOUT_GAIN = 100,
    MOST_STEPS =
        8000000, /* links looked at, after which no round begins: a repair may be waiting */
    /* Sharing a link with a flow of its own costs 2. One of another workload would slow both. */
    COST_OF_A_STRANGER = 6,
};

#define TIE_BREAK 1e-7
#define NEGLIGIBLE 1e-6

struct path {
    uint32_t length;
    uint32_t links[FABRIC_MAX_HOPS];
};

/* Of the flow to that receiver. It has no links if the route does not deliver. */
static struct path present_path(const struct route_draft *draft,
                                const struct route_receiver *receiver)
{
    struct path path = {0};

    for (uint32_t at = route_sender_of(draft, receiver, 1); at != receiver->dest->egress;) {
        uint32_t link = route_link_towards(draft->router, at, receiver->dest);

        if (link == ROUTE_NONE || path.length == FABRIC_MAX_HOPS)
            return (struct path){0};
        path.links[path.length++] = link;
        at = draft->router->graph.links[link].to;
    }
    return path;
}

/* It goes by ports, since the links' numbers change with the router. */
static uint32_t mark_of(const struct route_graph *graph, const struct path *path)
{
    uint64_t hash = 0;

    for (uint32_t i = 0; i < path->length; i++)
        hash = cs_mix(hash + graph->links[path->links[i]].port);
    return (uint32_t)hash | 1;
}

static bool is_slow(const struct route_graph *graph, uint32_t link)
{
    if (graph->links[link].slowness <= 1)
        return false;
    ROUTE_EACH_CABLE_OF(other, graph, route_link_from(graph, link)) {
        if (graph->links[other].slowness < graph->links[link].slowness)
            return true;
    }
    return false;
}

static void add_flow(int32_t *flows, const struct path *path, int sign)
{
    for (uint32_t i = 0; i < path->length; i++)
        flows[path->links[i]] += sign;
}

void route_count_rings(struct route_workload_loads *loads, const struct route_cache *cache,
                       struct route_workload *workload, int sign)
{
    struct route_draft draft = route_draft_create(cache->router, loads, workload);

    ROUTE_EACH_RECEIVER(receiver, &draft) {
        struct path path = present_path(&draft, receiver);

        add_flow(loads->rings, &path, sign);
        for (uint32_t i = 0; i < path.length; i++)
            loads->rings_through[cache->router->graph.links[path.links[i]].to] += sign;
    }
    route_draft_free(&draft);
}

struct route_ring_figures route_judge_rings(struct route_workload_loads *loads,
                                            const struct route_cache *cache,
                                            struct route_workload *workload, bool accepts)
{
    const struct route_graph *graph = &cache->router->graph;
    struct route_draft draft = route_draft_create(cache->router, loads, workload);
    struct route_ring_figures figures = {.most_flows = 1};

    ROUTE_EACH_RECEIVER(receiver, &draft) {
        struct path path = present_path(&draft, receiver);

        for (const uint32_t *link = path.links; link < path.links + path.length; link++) {
            if (loads->rings[*link] > (int32_t)figures.most_flows)
                figures.most_flows = (uint32_t)loads->rings[*link];
            figures.is_crowded |= loads->rings[*link] > 1 || is_slow(graph, *link);
        }
        figures.is_disturbed |= mark_of(graph, &path) != receiver->member->ring_mark;
        if (accepts)
            receiver->member->ring_mark = mark_of(graph, &path);
    }
    route_draft_free(&draft);
    return figures;
}

/* ---- The cheapest of the shortest paths. It is searched from both ends, so that the work does not
 * grow with the fabric. ---- */

struct flow {
    struct route_receiver *receiver;
    struct path present, chosen;
    bool may_move;
    bool is_packed;
};

struct reach {
    double cost;
    uint32_t link; /* the one next to the switch, in the flow's direction */
    uint32_t search;
    uint32_t hops;
};

struct side {
    struct reach *reached; /* for each switch */
    uint32_t *queue;
    uint32_t first, end; /* those that are the most hops away */
    uint32_t hops;
    bool is_backward;
};

struct planner {
    struct route_draft *draft;
    struct route_mover *mover;
    const struct route_graph *graph;
    struct flow *flows;
    uint32_t count;
    int32_t *own; /* for each link: the workload's flows */
    double total; /* their cost, over that at the start */

    struct side sides[2];
    uint32_t search;
    uint64_t steps;
    bool packs;
    uint64_t dice;
};

static double cost_of_link(const struct planner *planner, uint32_t link)
{
    double slowness = planner->graph->links[link].slowness;
    int32_t strangers = CS_MAX(planner->draft->loads->rings[link], 0);

    return slowness * slowness * (1 + 2 * planner->own[link] + COST_OF_A_STRANGER * strangers);
}

static double cost_of_path(const struct planner *planner, const struct path *path)
{
    double cost = 0;

    for (uint32_t i = 0; i < path->length; i++)
        cost += cost_of_link(planner, path->links[i]);
    return cost;
}

/* As in a Clos network, a flow is best packed onto the busiest switches that have room. The links
 * that stay free are then those of the same few, where a later flow finds both that it needs. */
static double break_tie(struct planner *planner, uint32_t link)
{
    uint32_t at = planner->graph->links[link].to;

    if (planner->packs)
        return -TIE_BREAK * planner->draft->loads->rings_through[at];
    return TIE_BREAK * (double)(cs_mix(planner->dice + at) % UINT8_MAX);
}

static void start_side(struct planner *planner, struct side *side, uint32_t at)
{
    side->reached[at] = (struct reach){0, ROUTE_NONE, planner->search, 0};
    side->queue[0] = at;
    side->first = side->hops = 0;
    side->end = 1;
}

static void reach_from(struct planner *planner, struct side *side, uint32_t at, uint32_t egress)
{
    const struct route_graph *graph = planner->graph;
    struct reach from = side->reached[at];

    ROUTE_EACH_CABLE_OF(out, graph, at) {
        uint32_t to = graph->links[out].to;
        uint32_t link = side->is_backward ? graph->links[out].back : out;
        struct reach *known = &side->reached[to];
        bool is_new = known->search != planner->search;

        if ((!is_new && known->hops < side->hops) ||
            (graph->switches[to].is_frozen && to != egress))
            continue;

        double cost = from.cost + cost_of_link(planner, link) + break_tie(planner, link);
        if ((!is_new && cost >= known->cost) ||
            route_judge_turn(planner->draft->router, side->is_backward ? link : from.link,
                             side->is_backward ? from.link : link) == ROUTE_DEP_BLOCKED)
            continue;
        if (is_new)
            side->queue[side->end++] = to;
        *known = (struct reach){cost, link, planner->search, side->hops};
    }
    planner->steps += route_degree(graph, at);
}

static void widen(struct planner *planner, struct side *side, uint32_t egress)
{
    uint32_t end = side->end;

    side->hops++;
    for (; side->first < end; side->first++)
        reach_from(planner, side, side->queue[side->first], egress);
}

/* The best switch that both sides have just reached, or ROUTE_NONE. */
static uint32_t find_meeting(const struct planner *planner, const struct side *last)
{
    uint32_t best = ROUTE_NONE;
    double least = INFINITY;

    for (const uint32_t *at = last->queue + last->first; at < last->queue + last->end; at++) {
        const struct reach *before = &planner->sides[0].reached[*at];
        const struct reach *after = &planner->sides[1].reached[*at];

        if (before->search == after->search && before->cost + after->cost < least &&
            route_judge_turn(planner->draft->router, before->link, after->link) !=
                ROUTE_DEP_BLOCKED) {
            least = before->cost + after->cost;
            best = *at;
        }
    }
    return best;
}

/* False if it passes a switch twice, as it may where a shorter one is blocked. */
static bool join_sides(const struct planner *planner, uint32_t meeting, struct path *path)
{
    const struct route_graph *graph = planner->graph;
    const struct reach *before = planner->sides[0].reached, *after = planner->sides[1].reached;

    path->length = before[meeting].hops;
    for (uint32_t at = meeting; before[at].hops; at = route_link_from(graph, before[at].link))
        path->links[before[at].hops - 1] = before[at].link;
    for (uint32_t at = meeting; after[at].hops;) {
        path->links[path->length++] = after[at].link;
        at = graph->links[after[at].link].to;
        if (before[at].search == planner->search && before[at].hops < before[meeting].hops &&
            route_link_from(graph, path->links[before[at].hops]) == at)
            return false;
    }
    return true;
}

/* It is no longer than the present one. */
static bool find_path(struct planner *planner, const struct flow *flow, struct path *path)
{
    uint32_t egress = flow->receiver->dest->egress;

    planner->search++;
    start_side(planner, &planner->sides[0],
               route_link_from(planner->graph, flow->present.links[0]));
    start_side(planner, &planner->sides[1], egress);
    for (uint32_t hops = 0; hops < flow->present.length; hops++) {
        struct side *side = &planner->sides[hops % 2];

        widen(planner, side, egress);

        uint32_t meeting = find_meeting(planner, side);
        if (meeting != ROUTE_NONE)
            return join_sides(planner, meeting, path);
    }
    return false;
}

/* ---- Choosing ---- */

static void set_hops(const struct route_graph *graph, struct route_receiver *receiver,
                     const struct path *path)
{
    receiver->hops.count = 0;
    for (const uint32_t *link = path->links; link < path->links + path->length; link++)
        ROUTE_PUT(receiver->hops,
                  ((struct route_hop){route_link_from(graph, *link), graph->links[*link].port}));
    receiver->ring_hops = receiver->hops.count;
}

void route_draft_present_rings(struct route_draft *draft)
{
    ROUTE_EACH_RECEIVER(receiver, draft) {
        struct path path = present_path(draft, receiver);

        set_hops(&draft->router->graph, receiver, &path);
    }
}

/* The dependencies stay admitted, so the move cannot fail later. */
static bool admit(struct planner *planner, struct route_receiver *receiver, const struct path *path)
{
    set_hops(planner->graph, receiver, path);
    return !route_mover_aim_by(planner->mover, receiver->dest, receiver->hops.items,
                               receiver->hops.count) ||
           route_mover_admit(planner->mover);
}

static void lift(struct planner *planner, const struct flow *flow)
{
    add_flow(planner->own, &flow->chosen, -1);
    planner->total -= cost_of_path(planner, &flow->chosen);
}

static void lay(struct planner *planner, const struct flow *flow)
{
    planner->total += cost_of_path(planner, &flow->chosen);
    add_flow(planner->own, &flow->chosen, 1);
}

/* For a flow that is lifted. It takes any path that costs no more than its own. */
static void lay_anew(struct planner *planner, struct flow *flow)
{
    struct path path;

    if (find_path(planner, flow, &path) &&
        cost_of_path(planner, &path) < cost_of_path(planner, &flow->chosen) + NEGLIGIBLE &&
        admit(planner, flow->receiver, &path))
        flow->chosen = path;
    lay(planner, flow);
}

static bool is_crowded(const struct planner *planner, const struct flow *flow)
{
    const struct path *path = &flow->chosen;

    for (const uint32_t *link = path->links; link < path->links + path->length; link++) {
        if (planner->own[*link] + planner->draft->loads->rings[*link] > 1 ||
            is_slow(planner->graph, *link))
            return true;
    }
    return false;
}

#define EACH_FLOW(flow, planner)                                                                \
    for (struct flow * (flow) = (planner)->flows; (flow) < (planner)->flows + (planner)->count; \
         (flow)++)

static void pack_crowded_flows(struct planner *planner)
{
    planner->packs = true;
    EACH_FLOW(flow, planner)
        flow->is_packed = flow->may_move && is_crowded(planner, flow);
    EACH_FLOW(flow, planner) {
        if (flow->is_packed)
            lift(planner, flow);
    }
    EACH_FLOW(flow, planner) {
        if (!flow->is_packed)
            continue;
        lay(planner, flow);
        flow->is_packed = is_crowded(planner, flow);
        if (flow->is_packed)
            lift(planner, flow);
    }
    EACH_FLOW(flow, planner) {
        if (flow->is_packed && planner->steps < MOST_STEPS)
            lay_anew(planner, flow);
        else if (flow->is_packed)
            lay(planner, flow);
    }
    planner->packs = false;
}

static bool meets_own_flow(const struct planner *planner, const struct path *path)
{
    for (uint32_t i = 0; i < path->length; i++) {
        if (planner->own[path->links[i]] > 1)
            return true;
    }
    return false;
}

/* Those that share a link with another of the workload. Returns whether there was any. */
static bool move_rival_flows(struct planner *planner, unsigned round)
{
    bool any = false;

    EACH_FLOW(flow, planner) {
        if (!flow->may_move || planner->steps >= MOST_STEPS ||
            !meets_own_flow(planner, &flow->chosen))
            continue;

        /* Rails that are alike get the same routes, and so are not as many chances to fail. */
        uint32_t place = route_place_of(planner->draft, flow->receiver);
        planner->dice = cs_mix((uint64_t)round << 32 | place);
        lift(planner, flow);
        lay_anew(planner, flow);
        any = true;
    }
    return any;
}

static void negotiate(struct planner *planner)
{
    for (unsigned round = 0, idle = 0; round < MOST_ROUNDS && idle < MOST_ROUNDS_WITHOUT_GAIN;
         round++) {
        double before = planner->total;

        if (!move_rival_flows(planner, round))
            return;
        idle = planner->total < before - NEGLIGIBLE ? 0 : idle + 1;
    }
}

/* The highest load on any link of the workload's, which decides its slowest flow. */
static float find_peak(const struct planner *planner)
{
    float peak = 0;

    EACH_FLOW(flow, planner) {
        for (uint32_t i = 0; i < flow->chosen.length; i++) {
            uint32_t link = flow->chosen.links[i];
            int32_t flows = planner->own[link] + planner->draft->loads->rings[link];

            peak = CS_MAX(peak, (float)flows * planner->graph->links[link].slowness);
        }
    }
    return peak;
}

/* Those that gain nothing, or all. */
static void take_moves_back(struct planner *planner, bool all)
{
    EACH_FLOW(flow, planner) {
        lift(planner, flow);
        if (all || (!flow->is_packed && cost_of_path(planner, &flow->present) <
                                            cost_of_path(planner, &flow->chosen) + NEGLIGIBLE))
            flow->chosen = flow->present;
        lay(planner, flow);
    }
}

static void choose(struct planner *planner)
{
    float peak = find_peak(planner);

    pack_crowded_flows(planner);
    negotiate(planner);
    take_moves_back(planner, false);
    if (planner->total > -NEGLIGIBLE || find_peak(planner) > peak)
        take_moves_back(planner, true);
}

/* Returns whether any is crowded. */
static bool list_flows(struct planner *planner, enum route_workload_task task)
{
    const struct route_graph *graph = planner->graph;
    bool any = false;

    ROUTE_EACH_RECEIVER(receiver, planner->draft) {
        struct path path = present_path(planner->draft, receiver);

        if (!path.length)
            continue;

        bool has_moved = mark_of(graph, &path) != receiver->member->ring_mark;
        planner->flows[planner->count++] = (struct flow){
            receiver, path, path,
            .may_move = (has_moved || task != ROUTE_MEND_RINGS) &&
                        !graph->switches[route_link_from(graph, path.links[0])].is_frozen};
        add_flow(planner->own, &path, 1);
    }
    EACH_FLOW(flow, planner)
        any |= is_crowded(planner, flow);
    return any;
}

void route_draft_rings(struct route_draft *draft, struct route_mover *mover,
                       enum route_workload_task task)
{
    const struct route_graph *graph = &draft->router->graph;
    struct planner planner = {draft,
                              mover,
                              graph,
                              .flows = cs_alloc_raw(draft->count, sizeof(struct flow)),
                              .own = cs_alloc(graph->link_count, sizeof(int32_t)),
                              .sides[1].is_backward = true};

    for (struct side *side = planner.sides; side < planner.sides + 2; side++) {
        side->reached = cs_alloc(graph->switch_count, sizeof(*side->reached));
        side->queue = cs_alloc_raw(graph->switch_count, sizeof(*side->queue));
    }
    if (list_flows(&planner, task))
        choose(&planner);
    EACH_FLOW(flow, &planner)
        set_hops(graph, flow->receiver, &flow->chosen);
    for (struct side *side = planner.sides; side < planner.sides + 2; side++) {
        free(side->reached);
        free(side->queue);
    }
    free(planner.flows);
    free(planner.own);
}
