/* All-to-all traffic, as rounds of shifts among a workload's servers.
 *
 * Its own flows meet only if they are of one shift, and those meetings are counted exactly. Other
 * workloads come and go, so a link is taken to be as busy with them as it would be if every other
 * computer were sending. That keeps a workload to its own share of the links: on a fat tree, to the
 * ways down to its own hosts. For one receiver at a time, each switch at which its flows meet
 * others takes a cheaper link, the farthest switch first. */
#include "route/workload/draft.h"

#include "cs/random.h"

#include <stdlib.h>

enum {
    /* A larger workload gets only its rings. Its shifts are much like the whole fabric's, for which
     * the usual routes are made. */
    MOST_FLOWS = 140000,
    PASSES = 2,
    LINKS_TRIED = 32, /* of one switch in one pass */
};

/* Beside 1 for meeting a flow of its own, which is certain. */
#define COST_OF_A_STRANGER 0.3F
#define LEAST_GAIN 0.13F /* for each flow that moves */

/* A switch, on the way to the receiver at hand. */
struct stop {
    uint32_t visit; /* the rest is valid if this is the planner's */
    uint32_t link;
    uint32_t depth;       /* ROUTE_NONE if its route does not deliver */
    uint32_t first_shift; /* of the flows that have come here, as a chain that ends with 0 */
    bool has_depth;
    bool is_fixed;
};

struct planner {
    struct route_draft *draft;
    const struct route_router *router;
    struct route_receiver *receiver;
    struct stop *stops;
    uint32_t visit;

    uint32_t shifts;       /* the most of any rail, with shift 0 */
    uint32_t *next_shifts; /* for each */
    uint32_t *busy;        /* the switches that flows have come to */
    uint32_t busy_count;

    float *usual;   /* for each link: the workload's mean load by the routes that it began with */
    uint32_t *rows; /* for each link: where its flows of each shift are counted. Row 0 is empty. */
    uint16_t *flows;
    size_t flow_count, flow_room;
    struct cs_random random;
};

static struct stop *stop_at(struct planner *planner, uint32_t at)
{
    struct stop *stop = &planner->stops[at];
    const struct route_dest *dest = planner->receiver->dest;

    if (stop->visit != planner->visit)
        *stop = (struct stop){planner->visit, route_link_towards(planner->router, at, dest),
                              .has_depth = at == dest->egress};
    return stop;
}

static uint32_t far_end(const struct planner *planner, uint32_t link)
{
    return planner->router->graph.links[link].to;
}

static uint32_t depth_of(struct planner *planner, uint32_t at)
{
    struct stop *stop = stop_at(planner, at);

    if (stop->has_depth)
        return stop->depth;
    stop->has_depth = true;
    stop->depth = ROUTE_NONE;

    uint32_t next =
        stop->link == ROUTE_NONE ? ROUTE_NONE : depth_of(planner, far_end(planner, stop->link));
    if (next != ROUTE_NONE)
        stop->depth = next + 1;
    return stop->depth;
}

static void turn_to(struct planner *planner, struct route_receiver *receiver)
{
    planner->receiver = receiver;
    planner->visit++;
    for (size_t i = 0; i < receiver->hops.count; i++) {
        struct route_hop hop = receiver->hops.items[i];

        planner->stops[hop.at] =
            (struct stop){planner->visit, route_link_at(&planner->router->graph, hop.at, hop.exit),
                          .is_fixed = i < receiver->ring_hops};
    }
}

/* ROUTE_NONE if that flow crosses no link, or does not arrive. */
static uint32_t first_link(struct planner *planner, uint32_t shift)
{
    uint32_t at = route_sender_of(planner->draft, planner->receiver, shift);

    return depth_of(planner, at) == ROUTE_NONE ? ROUTE_NONE : planner->stops[at].link;
}

/* The depth of the first link's far end must be known. */
#define EACH_LINK_FROM(link, planner, first)            \
    for (uint32_t link = (first); (link) != ROUTE_NONE; \
         (link) = (planner)->stops[far_end(planner, link)].link)

/* ---- Costs ---- */

static void count_usual_flows(struct planner *planner, struct route_receiver *receiver)
{
    planner->receiver = receiver;
    planner->visit++;
    for (uint32_t shift = 1; shift < receiver->count; shift++) {
        EACH_LINK_FROM(link, planner, first_link(planner, shift))
            planner->usual[link] += 1 / (float)(receiver->count - 1);
    }
}

static float strangers_on(const struct planner *planner, uint32_t link)
{
    const struct route_router *router = planner->router;
    float all = (float)router->usage.loads[link] /
                (float)(ROUTE_FIRST_LID_WEIGHT * (router->dests.computer_count + 1));

    return CS_MAX(all - planner->usual[link], 0);
}

/* Returns whether any of them has met another. */
static bool count_flows(struct planner *planner, int sign)
{
    bool has_met = false;

    for (uint32_t shift = 1; shift < planner->receiver->count; shift++) {
        EACH_LINK_FROM(link, planner, first_link(planner, shift)) {
            if (!planner->rows[link]) {
                planner->rows[link] = (uint32_t)planner->flow_count;
                planner->flow_count += planner->shifts;
                planner->flows = cs_grow(planner->flows, &planner->flow_room, planner->flow_count,
                                         sizeof(*planner->flows));
            }
            has_met |= planner->flows[planner->rows[link] + shift] > 0;
            planner->flows[planner->rows[link] + shift] += (uint16_t)sign;
        }
    }
    return has_met;
}

#define EACH_SHIFT_AT(shift, planner, stop) \
    for (uint32_t shift = (stop)->first_shift; shift; (shift) = (planner)->next_shifts[shift])

static bool meets_own_flows(const struct planner *planner, const struct stop *stop)
{
    EACH_LINK_FROM(link, planner, stop->link) {
        EACH_SHIFT_AT(shift, planner, stop) {
            if (planner->flows[planner->rows[link] + shift])
                return true;
        }
    }
    return false;
}

/* For the flows that have come to that stop, on from that link. It may give up at 'limit'. */
static float cost_of_way(const struct planner *planner, const struct stop *stop, uint32_t first,
                         float limit)
{
    float cost = 0;

    EACH_LINK_FROM(link, planner, first) {
        const uint16_t *own = planner->flows + planner->rows[link];
        float slowness = planner->router->graph.links[link].slowness;
        float others = COST_OF_A_STRANGER * strangers_on(planner, link);

        EACH_SHIFT_AT(shift, planner, stop)
            cost += slowness * (1 + others + (float)own[shift]) - 1;
        if (cost >= limit)
            break;
    }
    return cost;
}

/* ---- Choosing ---- */

/* A first look, which reads no LFT. On a tree, only parallel links offer another way down. */
static bool is_worth_trying(const struct planner *planner, uint32_t present, uint32_t link)
{
    const struct route_router *router = planner->router;

    if (link == present || router->graph.switches[far_end(planner, link)].is_frozen)
        return false;
    if (far_end(planner, link) == far_end(planner, present) || !router->shape.levels)
        return true;
    return route_leads_up(router, present) && route_leads_up(router, link);
}

static void choose_link(struct planner *planner, uint32_t at)
{
    const struct route_switch *from = &planner->router->graph.switches[at];
    struct stop *stop = &planner->stops[at];
    uint32_t present = stop->link, count = from->end_link - from->first_link;
    uint32_t slot = (uint32_t)cs_random_below(&planner->random, count);
    float limit = cost_of_way(planner, stop, present, INFINITY);

    EACH_SHIFT_AT(shift, planner, stop)
        limit -= LEAST_GAIN;
    for (uint32_t left = count, tried = 0; left && tried < LINKS_TRIED && limit > 0; left--) {
        uint32_t link = from->first_link + slot, next = far_end(planner, link);

        slot = slot + 1 < count ? slot + 1 : 0;
        if (next == at || !is_worth_trying(planner, present, link))
            continue;
        tried++;
        if (depth_of(planner, next) != stop->depth - 1)
            continue;

        float cost = cost_of_way(planner, stop, link, limit);
        if (cost < limit && route_judge_turn(planner->router, link, planner->stops[next].link) <=
                                ROUTE_DEP_FORWARD) {
            limit = cost;
            stop->link = link;
        }
    }
}

static void bring_flow(struct planner *planner, uint32_t shift, uint32_t at)
{
    struct stop *stop = &planner->stops[at];

    if (!stop->first_shift)
        planner->busy[planner->busy_count++] = at;
    planner->next_shifts[shift] = stop->first_shift;
    stop->first_shift = shift;
}

static void pass_flows_on(struct planner *planner, uint32_t at)
{
    const struct route_router *router = planner->router;
    struct route_receiver *receiver = planner->receiver;
    struct stop *stop = &planner->stops[at];

    if (!stop->is_fixed && !router->graph.switches[at].is_frozen && meets_own_flows(planner, stop))
        choose_link(planner, at);
    if (!stop->is_fixed && stop->link != route_link_towards(router, at, receiver->dest))
        ROUTE_PUT(receiver->hops, ((struct route_hop){at, router->graph.links[stop->link].port}));
    for (uint32_t shift = stop->first_shift, next; shift; shift = next) {
        next = planner->next_shifts[shift];
        bring_flow(planner, shift, far_end(planner, stop->link));
    }
}

/* A new link leads as near as the old one, so no depth changes. Returns as count_flows(). */
static bool improve(struct planner *planner, struct route_receiver *receiver)
{
    uint32_t farthest = 0;

    turn_to(planner, receiver);
    count_flows(planner, -1);
    receiver->hops.count = receiver->ring_hops;
    planner->busy_count = 0;
    for (uint32_t shift = 1; shift < receiver->count; shift++) {
        uint32_t at = route_sender_of(planner->draft, receiver, shift);

        if (first_link(planner, shift) == ROUTE_NONE)
            continue;
        bring_flow(planner, shift, at);
        farthest = CS_MAX(farthest, planner->stops[at].depth);
    }
    for (uint32_t depth = farthest; depth; depth--) {
        for (uint32_t i = 0; i < planner->busy_count; i++) {
            if (planner->stops[planner->busy[i]].depth == depth)
                pass_flows_on(planner, planner->busy[i]);
        }
    }
    return count_flows(planner, 1);
}

/* Of two flows that meet, the one that was counted later is to move. */
static void improve_all(struct planner *planner)
{
    struct route_draft *draft = planner->draft;
    bool *has_met = cs_alloc(draft->count, sizeof(bool));

    ROUTE_EACH_RECEIVER(receiver, draft) {
        count_usual_flows(planner, receiver);
        turn_to(planner, receiver);
        has_met[receiver - draft->receivers] = count_flows(planner, 1);
    }
    for (unsigned pass = 0; pass < PASSES; pass++) {
        for (uint32_t i = 0; i < draft->count; i++) {
            /* A multicast tree would move with its LID. */
            if (has_met[i] &&
                !route_names_a_tree(&planner->router->job->trees, draft->receivers[i].dest->lid))
                has_met[i] = improve(planner, &draft->receivers[i]);
        }
    }
    free(has_met);
}

void route_draft_shifts(struct route_draft *draft)
{
    const struct route_graph *graph = &draft->router->graph;
    struct planner planner = {draft, .router = draft->router};
    uint64_t flows = 0;

    ROUTE_EACH_RECEIVER(receiver, draft) {
        planner.shifts = CS_MAX(planner.shifts, receiver->count);
        flows += receiver->count - 1;
    }
    if (flows > MOST_FLOWS)
        return;
    planner.stops = cs_alloc(graph->switch_count, sizeof(struct stop));
    planner.next_shifts = cs_alloc(planner.shifts, sizeof(uint32_t));
    planner.busy = cs_alloc_raw(graph->switch_count, sizeof(uint32_t));
    planner.usual = cs_alloc(graph->link_count, sizeof(float));
    planner.rows = cs_alloc(graph->link_count, sizeof(uint32_t));
    planner.flow_count = planner.flow_room = planner.shifts;
    planner.flows = cs_alloc(planner.flow_room, sizeof(uint16_t));
    improve_all(&planner);
    free(planner.stops);
    free(planner.next_shifts);
    free(planner.busy);
    free(planner.usual);
    free(planner.rows);
    free(planner.flows);
}
