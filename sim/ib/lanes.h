/* sim/ib/lanes.h - the maps from service levels to virtual lanes. */
#ifndef FM_SIM_IB_LANES_H
#define FM_SIM_IB_LANES_H

#include "sim/model/model.h"

/* The map for packets that leave by 'out' and came in by port number 'in'; on a host, 'in' is 0. */
void sim_sl2vl_read(const struct sim *sim, fabric_port_id out, unsigned in, uint8_t *map);
void sim_sl2vl_write(struct sim *sim, fabric_port_id out, unsigned in, const uint8_t *map);
/* How many data lanes a VLCap or OperationalVLs code stands for. */
unsigned sim_lane_count(uint64_t code);
unsigned sim_ib_lanes(const struct sim *sim, fabric_port_id port);
/* Described in sim/model/family.h. */
enum sim_drop sim_ib_take_lane(const struct sim *sim, const struct sim_flow *flow,
                               fabric_port_id in, struct sim_hop *hop);

#endif
