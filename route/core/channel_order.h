/* route/core/channel_order.h - orders the channels so that as much traffic as possible takes
 * forward turns. */
#ifndef FM_ROUTE_CORE_CHANNEL_ORDER_H
#define FM_ROUTE_CORE_CHANNEL_ORDER_H

#include "route/core/cdg.h"
#include "route/core/lfts.h"

/* How much traffic takes each turn. */
struct route_tally {
    const struct route_graph *graph;
    float *weights;             /* for each channel, one for each slot of the next switch */
    struct route_turn_set busy; /* those that routes between hosts take */
};

struct route_tally route_tally_create(const struct route_graph *graph);
void route_tally_free(struct route_tally *tally);
/* A turn that no host's route takes still weighs a little. */
void route_tally_add(struct route_tally *tally, const struct route_column *column);
void route_tally_fade(struct route_tally *tally, float factor);

/* Moves one channel at a time to its best position. Admitted turns stay forward. Returns the share
 * of the weight that is left on backward turns. */
double route_sift(struct route_turns *turns, const struct route_tally *tally, unsigned rounds);

/* Admits as many of the turns as fit, the heaviest first. */
void route_admit_heaviest(struct route_turns *turns, const struct route_tally *tally);

#endif
