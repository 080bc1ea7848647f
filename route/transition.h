/* route/transition.h - changes the LFTs in force to the wanted ones in waves, so that no route
 * loops or breaks meanwhile, in whatever order a wave's blocks arrive.
 *
 * An entry changes only once the whole new route beyond it is in place. A packet then follows old
 * entries as far as they go, and new ones from there. A broken route that the first wave cannot
 * repair is dropped in it, or its packets could enter a new route by an unchecked dependency.
 *
 * The waves change the switches' tables in the model, and mark those blocks unconfirmed. A table
 * with such a block is the switch's own until the next snapshot, so replies may confirm them. A
 * switch ends with the wanted table itself, if that is a draft. */
#ifndef FM_ROUTE_TRANSITION_H
#define FM_ROUTE_TRANSITION_H

#include "route/verify/check.h"

struct route_waves;

/* 'wanted' is NULL for nodes that cannot be written; nothing waits for those. The checker must know
 * the model as it is now. All three must outlast the result. */
struct route_waves *route_waves_create(struct fabric *model, const struct route_checker *checker,
                                       struct fabric_lft *const *wanted);
/* Accepts NULL. */
void route_waves_destroy(struct route_waves *waves);

/* Whether the switch was known to hold its wanted table at the start. It then needs no wave. */
bool route_waves_is_settled(const struct route_waves *waves, fabric_node_id id);
/* Before the first wave, for each of the others: drops the entries that its wanted table drops, and
 * takes from that the blocks that are not known. */
void route_waves_start(struct route_waves *waves, fabric_node_id id);
/* Makes the next wave's changes. */
void route_waves_step(struct route_waves *waves);
/* The switch's table, to be changed before it is started, or to have blocks marked unconfirmed. */
struct fabric_lft *route_waves_edit(struct route_waves *waves, fabric_node_id id);

#endif
