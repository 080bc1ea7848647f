/* sim/model/factory.h - what a node holds before any subnet manager has written to it. */
#ifndef FM_SIM_MODEL_FACTORY_H
#define FM_SIM_MODEL_FACTORY_H

#include "sim/model/model.h"

/* Fills in what the fabric leaves unsaid about the node, and powers it on with the fabric's LIDs.
 */
void sim_factory_build(struct sim *sim, fabric_node_id node);
/* Loses all that was written. Capacities and capabilities stay, planted ones too. */
void sim_factory_reset(struct sim *sim, fabric_node_id node);
/* Scatters stale and meaningless values over the whole fabric. */
void sim_factory_leave_junk(struct sim *sim);

#endif
