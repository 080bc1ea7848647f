/* route/core/cdg.h - the turns that routes take, kept free of credit loops.
 *
 * A channel is one lane of one link. A turn is a packet in one channel waiting for room in the
 * next, and a credit loop is a ring of turns. The channels are held in an order in which every
 * admitted turn leads forward, so there is no ring, and most new turns are judged at a glance. */
#ifndef FM_ROUTE_CORE_CDG_H
#define FM_ROUTE_CORE_CDG_H

#include "route/topology/graph.h"

enum {
    ROUTE_WORD_BITS = 64
};

/* From a lane of link 'in' to link 'out', whose lane follows from 'in'. */
struct route_turn {
    uint32_t in;
    uint32_t out;
    unsigned lane;
};

/* For each channel, the slots of the next switch's links. */
struct route_turn_set {
    const struct route_graph *graph;
    uint64_t *bits;
    unsigned words; /* for each channel */
};

/* From best to worst. */
enum route_turn_state {
    ROUTE_TURN_ADMITTED,
    ROUTE_TURN_FORWARD,
    ROUTE_TURN_BACKWARD, /* only a search can tell whether it would close a ring */
    ROUTE_TURN_BLOCKED,
};

struct route_turns {
    const struct route_graph *graph;
    uint32_t channel_count;
    struct route_turn_set admitted;
    struct route_turn_set blocked;
    uint32_t *positions; /* for each channel */
    uint32_t *channels;  /* for each position */
    int64_t effort;      /* steps left for searches; with none, a backward turn is refused */

    /* The turns admitted since the outermost route_turns_try(). */
    unsigned open_trials;
    struct route_turn *trial;
    size_t trial_count, trial_room;

    /* Scratch space for searches. */
    bool *reached;
    uint32_t *queue;
};

struct route_turn_set route_turn_set_create(const struct route_graph *graph);
void route_turn_set_merge(struct route_turn_set *into, const struct route_turn_set *from);
void route_turn_set_free(struct route_turn_set *set);

struct route_turns route_turns_create(const struct route_graph *graph);
void route_turns_free(struct route_turns *turns);
/* Leaves the order as it is. */
void route_turns_clear(struct route_turns *turns);
/* Admits exactly these, if they form no ring; otherwise none. */
bool route_turns_adopt(struct route_turns *turns, const struct route_turn_set *set);
/* False if it would close a ring. */
bool route_turns_admit(struct route_turns *turns, struct route_turn turn);

/* As many as fit. Returns whether all did. */
bool route_turns_admit_set(struct route_turns *turns, const struct route_turn_set *set);

/* Admissions between these two are taken back unless 'keep', which is returned. Trials may nest. */
size_t route_turns_try(struct route_turns *turns);
bool route_turns_settle(struct route_turns *turns, size_t trial, bool keep);

static inline uint32_t route_turn_from(const struct route_graph *graph, struct route_turn turn)
{
    return turn.in * graph->lanes + turn.lane;
}

static inline uint32_t route_turn_to(const struct route_graph *graph, struct route_turn turn)
{
    return turn.out * graph->lanes + graph->links[turn.in].onward_lane;
}

static inline uint64_t *route_turn_word(const struct route_turn_set *set, struct route_turn turn)
{
    size_t first = (size_t)route_turn_from(set->graph, turn) * set->words;

    return &set->bits[first + set->graph->links[turn.out].slot / ROUTE_WORD_BITS];
}

static inline uint64_t route_turn_bit(const struct route_turn_set *set, struct route_turn turn)
{
    return UINT64_C(1) << set->graph->links[turn.out].slot % ROUTE_WORD_BITS;
}

static inline void route_turn_set_add(struct route_turn_set *set, struct route_turn turn)
{
    *route_turn_word(set, turn) |= route_turn_bit(set, turn);
}

static inline bool route_turn_set_has(const struct route_turn_set *set, struct route_turn turn)
{
    return *route_turn_word(set, turn) & route_turn_bit(set, turn);
}

static inline enum route_turn_state route_turns_judge(const struct route_turns *turns,
                                                      struct route_turn turn)
{
    if (route_turn_set_has(&turns->admitted, turn))
        return ROUTE_TURN_ADMITTED;
    if (turns->positions[route_turn_from(turns->graph, turn)] <
        turns->positions[route_turn_to(turns->graph, turn)])
        return ROUTE_TURN_FORWARD;
    if (turns->effort <= 0 || route_turn_set_has(&turns->blocked, turn))
        return ROUTE_TURN_BLOCKED;
    return ROUTE_TURN_BACKWARD;
}

/* A packet on 'lane' of link 'in' goes on by 'links', a column's. These are the turns that depend
 * on 'in': the one off it, and the next, since 'in' decides the lane. Returns how many. */
static inline unsigned route_turns_after(const struct route_graph *graph, const uint32_t *links,
                                         uint32_t in, unsigned lane, struct route_turn turns[2])
{
    uint32_t second = links[graph->links[in].to];

    if (second == ROUTE_NONE)
        return 0;
    turns[0] = (struct route_turn){in, second, lane};

    uint32_t third = graph->lanes > 1 ? links[graph->links[second].to] : ROUTE_NONE;
    if (third == ROUTE_NONE)
        return 1;
    turns[1] = (struct route_turn){second, third, graph->links[in].onward_lane};
    return 2;
}

/* The worst of route_turns_after(). */
static inline enum route_turn_state route_turns_judge_after(const struct route_turns *turns,
                                                            const uint32_t *links, uint32_t in)
{
    struct route_turn after[2];
    unsigned count = route_turns_after(turns->graph, links, in, 0, after);
    enum route_turn_state worst = ROUTE_TURN_ADMITTED;

    for (unsigned i = 0; i < count; i++) {
        enum route_turn_state state = route_turns_judge(turns, after[i]);

        worst = state > worst ? state : worst;
    }
    return worst;
}

/* Admits route_turns_after() for each lane in the bits of 'lanes'. */
bool route_turns_admit_after(struct route_turns *turns, const uint32_t *links, uint32_t in,
                             unsigned lanes);

#endif
