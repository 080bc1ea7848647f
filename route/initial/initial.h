/* route/initial/initial.h - routes from scratch: D-mod-k on a fat tree and negotiated routes
 * elsewhere, then local search. The result depends only on cabling, speeds, names and GUIDs. */
#ifndef FM_ROUTE_INITIAL_INITIAL_H
#define FM_ROUTE_INITIAL_INITIAL_H

#include "route/core/router.h"

/* Replaces the router's LFTs, and leaves them as route_repair() does. */
void route_initial(struct route_router *router);

/* Turns the hosts' routes, as they were laid, into LFTs as route_repair() leaves them. */
void route_complete(struct route_router *router);

/* Moves single entries of such LFTs to cheaper links, until that gains little. */
void route_search_locally(struct route_router *router);

/* route_initial() for a fat tree. The LFTs must be empty. */
void route_initial_tree(struct route_router *router);

/* Whether the router's LFTs load a tree as evenly as can be, for the computers that it is cabled
 * for. */
bool route_tree_is_even(const struct route_router *router);

/* Fills empty LFTs with a fat tree's D-mod-k routes. All go up and then down; an entry that has no
 * up/down route stays empty. With 'keeps_gaps', a computer that is missing from its usual port
 * keeps its number, so that the others keep their routes. Returns whether that has mattered. */
bool route_dmodk(const struct route_router *router, struct route_lfts *lfts, bool keeps_gaps);

enum route_grid_kind {
    ROUTE_NO_GRID,
    ROUTE_WHOLE_GRID,
    ROUTE_DAMAGED_GRID, /* it lacks links */
};

struct route_grid {
    enum route_grid_kind kind;
    uint8_t *dimensions; /* for each link, to be freed; NULL without a grid */
};

/* If the fabric is a torus, a mesh or the like, puts the empty CDG's channels in dimension order,
 * and routes the LID of a root to suit. */
struct route_grid route_order_by_dimension(struct route_router *router);

#endif
