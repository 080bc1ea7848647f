/* sim/judge/watch.h - whether one write to a switch breaks a route in use, or closes a loop. */
#ifndef FM_SIM_JUDGE_WATCH_H
#define FM_SIM_JUDGE_WATCH_H

#include "sim/model/model.h"

struct sim_watch {
    fabric_node_id node;
    uint16_t *lids; /* those that the switch delivered before the write */
    size_t count, capacity;
};

/* Call before LIDs 'first' to 'last' change. 'exits' are their new entries, or NULL if unknown.
 * Neither does anything unless the 'watch' option is on. */
void sim_watch_begin(struct sim *sim, struct sim_watch *watch, fabric_node_id node, unsigned first,
                     unsigned last, const uint8_t *exits);
void sim_watch_end(struct sim *sim, struct sim_watch *watch);

/* Call once the switch has begun to copy 'mlid' to its port 'number'. */
void sim_watch_branch(struct sim *sim, fabric_node_id node, uint16_t mlid, unsigned number);

#endif
