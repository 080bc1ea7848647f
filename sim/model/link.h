/* sim/model/link.h - port states, and how links go down and come up. */
#ifndef FM_SIM_MODEL_LINK_H
#define FM_SIM_MODEL_LINK_H

#include "sim/model/model.h"

/* Puts a cabled port in Init without any event, as if it had trained before the run began. */
void sim_link_start_trained(struct sim *sim, fabric_port_id port);
/* Changes the state and tells the port's clients. */
void sim_link_set_state(struct sim *sim, fabric_port_id port, enum fabric_port_state state);

/* Takes both ends Down. They come back by themselves unless something then keeps them down. */
void sim_link_drop(struct sim *sim, fabric_port_id port, enum sim_link_cause cause);
/* The link comes up after the training time, if it can. */
void sim_link_train(struct sim *sim, fabric_port_id port);

/* Whether the port has a cable, and neither end has been switched off by a Set. */
bool sim_link_enabled(const struct sim *sim, fabric_port_id port);

/* In Mb/s; 0 if unknown. */
uint32_t sim_link_rate(const struct sim *sim, fabric_port_id port);

#endif
