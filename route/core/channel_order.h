/* route/core/channel_order.h - orders the channels so that little traffic takes backward
 * dependencies. That is the weighted feedback arc set problem, here solved roughly by sifting. */
#ifndef FM_ROUTE_CORE_CHANNEL_ORDER_H
#define FM_ROUTE_CORE_CHANNEL_ORDER_H

#include "route/core/cdg.h"
#include "route/core/lfts.h"

/* The traffic on each dependency. */
struct route_dep_weights {
    const struct route_graph *graph;
    float *of_dep;             /* for each channel, one for each link of the next switch */
    struct route_dep_set busy; /* those that routes between hosts take */
};

struct route_dep_weights route_weights_create(const struct route_graph *graph);
void route_weights_free(struct route_dep_weights *weights);
/* A dependency that only routes to switches take still gets a small weight. */
void route_weights_add(struct route_dep_weights *weights, const struct route_sink_tree *tree);
void route_weights_decay(struct route_dep_weights *weights, float factor);

/* Moves one channel at a time to its best position. Admitted dependencies stay forward. Returns the
 * share of the weight that is left on backward dependencies. */
double route_order_channels(struct route_cdg *cdg, const struct route_dep_weights *weights,
                            unsigned rounds);

/* Admits the dependencies that close no cycle, the heaviest first. */
void route_admit_heaviest(struct route_cdg *cdg, const struct route_dep_weights *weights);

#endif
