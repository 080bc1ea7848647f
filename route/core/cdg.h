/* route/core/cdg.h - the router's channel dependency graph (CDG), which it keeps acyclic.
 *
 * A channel is one lane of one link. A dependency ("dep") is an edge: a packet in one channel may
 * wait for credits of the next. A cycle is a credit loop. The channels are kept in topological
 * order, so a dependency that leads forward is safe at once, and only a backward one needs a
 * search. */
#ifndef FM_ROUTE_CORE_CDG_H
#define FM_ROUTE_CORE_CDG_H

#include "route/topology/topology.h"

enum {
    ROUTE_WORD_BITS = 64
};

/* From a lane of link 'in' to link 'out', whose lane follows from 'in'. */
struct route_dep {
    uint32_t in;
    uint32_t out;
    unsigned lane;
};

/* For each channel, a bit for each link of the next switch. */
struct route_dep_set {
    const struct route_graph *graph;
    uint64_t *bits;
    unsigned words; /* for each channel */
};

/* From best to worst. */
enum route_dep_state {
    ROUTE_DEP_ADMITTED,
    ROUTE_DEP_FORWARD,
    ROUTE_DEP_BACKWARD, /* only a search can tell whether it closes a cycle */
    ROUTE_DEP_BLOCKED,
};

struct route_cdg {
    const struct route_graph *graph;
    uint32_t channel_count;
    struct route_dep_set admitted;
    struct route_dep_set blocked;
    bool has_blocked;
    uint32_t *positions; /* for each channel */
    uint32_t *channels;  /* for each position */
    int64_t budget;      /* search steps left; at 0, backward dependencies are refused */

    /* The dependencies admitted since the outermost route_cdg_try(). */
    unsigned open_trials;
    struct route_dep *trial;
    size_t trial_count, trial_room;

    /* Scratch space for searches. */
    bool *reached;
    uint32_t *queue;
};

struct route_dep_set route_dep_set_create(const struct route_graph *graph);
void route_dep_set_merge(struct route_dep_set *into, const struct route_dep_set *from);
void route_dep_set_free(struct route_dep_set *set);

struct route_cdg route_cdg_create(const struct route_graph *graph);
void route_cdg_free(struct route_cdg *cdg);
/* Removes all dependencies, and keeps the order. */
void route_cdg_clear(struct route_cdg *cdg);
/* Replaces the dependencies by 'set' if that is acyclic, and by none otherwise. */
bool route_cdg_adopt(struct route_cdg *cdg, const struct route_dep_set *set);
/* Adds the dependency, unless it would close a cycle. */
bool route_cdg_admit(struct route_cdg *cdg, struct route_dep dep);

/* Adds those that close no cycle. Returns whether that was all. */
bool route_cdg_admit_set(struct route_cdg *cdg, const struct route_dep_set *set);

/* Call this before the graph loses the link. It removes the dependencies from and to it. */
void route_cdg_lose_link(struct route_cdg *cdg, uint32_t link);
/* Call this after route_graph_insert_link(). */
void route_cdg_insert_link(struct route_cdg *cdg, uint32_t link);
/* Returns an array of 'count' items with 'added' more at 'index', which are zero. */
void *route_insert_zeros(void *items, size_t count, size_t size, size_t index, size_t added);

/* A trial: admissions between these two are undone unless 'keep', which is returned. May nest. */
size_t route_cdg_try(struct route_cdg *cdg);
bool route_cdg_settle(struct route_cdg *cdg, size_t trial, bool keep);

static inline uint32_t route_dep_from(const struct route_graph *graph, struct route_dep dep)
{
    return dep.in * graph->lanes + dep.lane;
}

static inline uint32_t route_dep_to(const struct route_graph *graph, struct route_dep dep)
{
    return dep.out * graph->lanes + graph->links[dep.in].onward_lane;
}

static inline uint64_t *route_dep_word(const struct route_dep_set *set, struct route_dep dep)
{
    size_t first = (size_t)route_dep_from(set->graph, dep) * set->words;

    return &set->bits[first + set->graph->links[dep.out].slot / ROUTE_WORD_BITS];
}

static inline uint64_t route_dep_bit(const struct route_dep_set *set, struct route_dep dep)
{
    return UINT64_C(1) << set->graph->links[dep.out].slot % ROUTE_WORD_BITS;
}

static inline void route_dep_set_add(struct route_dep_set *set, struct route_dep dep)
{
    *route_dep_word(set, dep) |= route_dep_bit(set, dep);
}

static inline bool route_dep_set_has(const struct route_dep_set *set, struct route_dep dep)
{
    return *route_dep_word(set, dep) & route_dep_bit(set, dep);
}

static inline enum route_dep_state route_cdg_classify(const struct route_cdg *cdg,
                                                      struct route_dep dep)
{
    if (route_dep_set_has(&cdg->admitted, dep))
        return ROUTE_DEP_ADMITTED;
    if (cdg->positions[route_dep_from(cdg->graph, dep)] <
        cdg->positions[route_dep_to(cdg->graph, dep)])
        return ROUTE_DEP_FORWARD;
    if (cdg->budget <= 0 || route_dep_set_has(&cdg->blocked, dep))
        return ROUTE_DEP_BLOCKED;
    return ROUTE_DEP_BACKWARD;
}

/* The dependencies of a packet on 'lane' of link 'in' that goes on by a sink tree's 'links': the
 * one from 'in', and with several lanes the next, whose lane 'in' decides. Returns how many. */
static inline unsigned route_deps_after(const struct route_graph *graph, const uint32_t *links,
                                        uint32_t in, unsigned lane, struct route_dep deps[2])
{
    uint32_t second = links[graph->links[in].to];

    if (second == ROUTE_NONE)
        return 0;
    deps[0] = (struct route_dep){in, second, lane};

    uint32_t third = graph->lanes > 1 ? links[graph->links[second].to] : ROUTE_NONE;
    if (third == ROUTE_NONE)
        return 1;
    deps[1] = (struct route_dep){second, third, graph->links[in].onward_lane};
    return 2;
}

/* The worst state among route_deps_after(). */
static inline enum route_dep_state route_cdg_classify_after(const struct route_cdg *cdg,
                                                            const uint32_t *links, uint32_t in)
{
    struct route_dep after[2];
    unsigned count = route_deps_after(cdg->graph, links, in, 0, after);
    enum route_dep_state worst = ROUTE_DEP_ADMITTED;

    for (unsigned i = 0; i < count; i++) {
        enum route_dep_state state = route_cdg_classify(cdg, after[i]);

        worst = state > worst ? state : worst;
    }
    return worst;
}

/* Admits route_deps_after() for each lane in the bits of 'lanes'. */
bool route_cdg_admit_after(struct route_cdg *cdg, const uint32_t *links, uint32_t in,
                           unsigned lanes);

#endif
