/* route/core/lfts.h - the LFTs being worked on, and the view of them for one destination: its sink
 * tree, the links by which all switches forward that LID. */
#ifndef FM_ROUTE_CORE_LFTS_H
#define FM_ROUTE_CORE_LFTS_H

#include "route/topology/topology.h"

/* One for each switch of the graph. Each is copied on its first change, so a repair copies few. */
struct route_lfts {
    struct fabric_lft **tables;
    uint8_t **exits; /* the output port for each LID up to the top */
    bool *is_shared;
    uint32_t count;
};

/* Room for so many, each to be given by route_lfts_put(). */
struct route_lfts route_lfts_none(uint32_t count);
/* LFTs that drop everything. */
struct route_lfts route_lfts_empty(const struct route_graph *graph, fabric_lid top);
struct route_lfts route_lfts_present(const struct route_graph *graph, const struct fabric *fabric,
                                     fabric_lid top);
struct route_lfts route_lfts_share(const struct route_lfts *model);
void route_lfts_free(struct route_lfts *lfts);

/* Gives a switch the entries of 'table', which may be NULL, up to the top. */
void route_lfts_put(struct route_lfts *lfts, uint32_t at, struct fabric_lft *table, fabric_lid top);
void route_lfts_unshare(struct route_lfts *lfts, uint32_t at);

static inline void route_lfts_set(struct route_lfts *lfts, uint32_t at, fabric_lid lid,
                                  uint8_t exit)
{
    if (lfts->exits[at][lid] == exit)
        return;
    if (lfts->is_shared[at])
        route_lfts_unshare(lfts, at);
    lfts->exits[at][lid] = exit;
}

/* For a loop over the switches that reads a block's worth of each, from that LID on. Unless
 * it is inlined early, gcc drops the call as having no effect. */
__attribute__((always_inline)) static inline void
route_prefetch_block(uint8_t *const *exits, const struct route_graph *graph, uint32_t at,
                     fabric_lid first)
{
    enum {
        DISTANCE = 8
    };

    if (at + DISTANCE >= graph->switch_count)
        return;
    __builtin_prefetch(exits[at + DISTANCE] + first);
    __builtin_prefetch(exits[at + DISTANCE] + (first | (FABRIC_LFT_BLOCK - 1)));
}

/* LFTs by node, which a plan and the router that made it can share. */
struct route_lft_set {
    atomic_uint references;
    uint32_t node_count;
    struct fabric_lft *by_node[];
};

/* With the LFTs of 'model', which may be NULL. */
struct route_lft_set *route_lft_set_create(uint32_t node_count, const struct route_lft_set *model);
/* Accepts NULL. */
void route_lft_set_release(struct route_lft_set *set);
/* Shares 'table', which may be NULL, in place of the node's. */
void route_lft_set_put(struct route_lft_set *set, fabric_node_id node, struct fabric_lft *table);

struct route_sink_tree {
    const struct route_graph *graph;
    const struct route_dest *dest;

    /* For each switch. */
    uint32_t *links;  /* by which it forwards the LID, or ROUTE_NONE */
    uint32_t *depths; /* hops to the egress switch; ROUTE_NONE if its route does not get there */
    uint32_t *flows;  /* hosts whose routes pass through or start here */

    /* The switches whose routes deliver, each after its next hop. */
    uint32_t *order;
    uint32_t routed;

    uint32_t *scratch;
};

/* Points 'at' at each switch whose route delivers, except the egress, after its next hop. */
#define ROUTE_EACH_ROUTED(at, tree) \
    for (const uint32_t *(at) = (tree)->order + 1; (at) < (tree)->order + (tree)->routed; (at)++)

struct route_sink_tree route_sink_create(const struct route_graph *graph);
void route_sink_free(struct route_sink_tree *tree);

/* Reads the links from the LFTs, and traces them. */
void route_sink_read(struct route_sink_tree *tree, const struct route_lfts *lfts,
                     const struct route_dest *dest);
void route_sink_copy(struct route_sink_tree *to, const struct route_sink_tree *from);
/* Computes the depths, flows and order from the links. */
void route_sink_trace(struct route_sink_tree *tree);
/* A switch whose route does not deliver gets no entry for the LID. */
void route_sink_write(const struct route_sink_tree *tree, struct route_lfts *lfts);

/* Adds the tree's traffic, 'sign' times, to each link's load. */
void route_sink_add_load(const struct route_sink_tree *tree, int64_t *loads, int sign);
/* The lanes, as bits, on which the LID's packets leave a switch. */
unsigned route_sink_lanes(const struct route_sink_tree *tree, uint32_t at);

static inline bool route_sink_delivers(const struct route_sink_tree *tree, uint32_t at)
{
    return tree->depths[at] != ROUTE_NONE;
}

/* Whether every switch that is connected to the egress switch has a route. */
static inline bool route_sink_spans(const struct route_sink_tree *tree)
{
    const struct route_graph *graph = tree->graph;

    return tree->routed == graph->component_sizes[graph->switches[tree->dest->egress].component];
}

/* The next hop of a switch that has a link. */
static inline uint32_t route_sink_next(const struct route_sink_tree *tree, uint32_t at)
{
    return tree->graph->links[tree->links[at]].to;
}

#endif
