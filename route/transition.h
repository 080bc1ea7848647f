/* route/transition.h - changes the LFTs in force to the wanted ones in waves, so that no route
 * loops or breaks meanwhile, in whatever order a wave's blocks arrive.
 *
 * An entry changes only once the whole new route beyond it is in place. A packet then follows old
 * entries as far as they go, and new ones from there. A broken route that the first wave cannot
 * repair is dropped in it, or its packets could enter a new route by an unchecked dependency. */
#ifndef FM_ROUTE_TRANSITION_H
#define FM_ROUTE_TRANSITION_H

#include "fabric/fabric.h"

/* A switch's LFT at the start of the transition: the entries of 'present', less those that 'wanted'
 * drops. Blocks that are not known come from 'wanted'. Only blocks that need no write are
 * confirmed. */
struct fabric_lft *route_transition_start(const struct fabric_lft *present,
                                          struct fabric_lft *wanted);

/* Makes the next wave's changes to the switches' own tables, and marks those blocks unconfirmed.
 * 'wanted' is NULL for nodes that cannot be written; nothing waits for those. */
void route_transition_step(struct fabric *fabric, struct fabric_lft *const *wanted);

#endif
