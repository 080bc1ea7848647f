/* sim/model/pma.h - each node's performance agent: the error counters that perfquery reads. */
#ifndef FM_SIM_MODEL_PMA_H
#define FM_SIM_MODEL_PMA_H

#include "sim/model/packet.h"

/* Takes a Get or Set over, and answers it. */
void sim_pma_receive(struct sim *sim, struct sim_packet *packet);
void sim_pma_count_link_down(struct sim *sim, fabric_port_id port);

#endif
