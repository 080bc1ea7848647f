/* sim/model/adaptive.h - switches that an earlier subnet manager has left routing by themselves. */
#ifndef FM_SIM_MODEL_ADAPTIVE_H
#define FM_SIM_MODEL_ADAPTIVE_H

#include "sim/model/tables.h"

/* The port by which the switch really sends the LID. */
static inline uint8_t sim_exit_in_force(const struct sim *sim, fabric_node_id node, unsigned lid)
{
    const struct sim_table *routes = &sim->nodes[node].adaptive.routes;

    if (!routes->bytes)
        return sim_lft_entry(sim, node, lid);
    return lid < routes->size ? routes->bytes[lid] : FABRIC_NO_EXIT;
}

/* From now on the switch forwards by a copy of its LFT as it is, whatever is written there. */
void sim_adaptive_freeze(struct sim *sim, fabric_node_id node);
/* Ends these modes. With the last one, the LFT is in force again, whatever it holds. */
void sim_adaptive_end(struct sim *sim, fabric_node_id node, unsigned modes);
/* Call it before a block of the LFT is written. False if the switch drops the write. */
bool sim_adaptive_admits_write(struct sim *sim, fabric_node_id node);
/* What a Get of the LFT shows. */
uint8_t sim_adaptive_shown_exit(const struct sim *sim, fabric_node_id node, unsigned lid);
/* Rewrites one entry of the block to another port that is as near to the LID, if there is one. */
void sim_adaptive_move_route(struct sim *sim, fabric_node_id node, unsigned block);

#endif
