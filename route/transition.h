/* route/transition.h - gets from the tables in force to the wanted ones in waves, so that no route
 * loops or breaks on the way, in whatever order a wave's blocks arrive.
 *
 * An entry changes only once the whole new route beyond it is in place. A packet then follows old
 * entries as far as they go, and new ones from there to its destination. A broken route that cannot
 * be mended in the first wave is dropped in it, lest its packets stray onto a new route by a turn
 * that nobody has planned for. */
#ifndef FM_ROUTE_TRANSITION_H
#define FM_ROUTE_TRANSITION_H

#include "fabric/fabric.h"

/* A switch's table for the start of the transition: 'wanted', but with the entries that are
 * not to be dropped as 'present' has them. Only blocks that need no write are marked confirmed. */
struct fabric_lft *route_transition_start(const struct fabric_lft *present,
                                          struct fabric_lft *wanted);

/* Makes the next wave's changes to the switches' own tables, and marks those blocks unconfirmed.
 * 'wanted' is NULL for nodes that cannot be written; nothing waits for those. */
void route_transition_step(struct fabric *fabric, struct fabric_lft *const *wanted);

#endif
