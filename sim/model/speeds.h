/* sim/model/speeds.h - link widths and speeds: what a port supports, and what a link trains to. */
#ifndef FM_SIM_MODEL_SPEEDS_H
#define FM_SIM_MODEL_SPEEDS_H

#include "sim/model/model.h"

/* Makes the port support and enable everything up to its width and speed in the fabric, and gives
 * its end port the capabilities that go with them. */
void sim_speeds_equip(struct sim *sim, fabric_port_id port);
/* Sets the port's active width and speed to the best that both it and 'peer' have enabled. */
void sim_speeds_negotiate(struct sim *sim, fabric_port_id port, fabric_port_id peer);

unsigned sim_active_width(const struct sim *sim, fabric_port_id port);
enum fabric_speed sim_active_speed(const struct sim *sim, fabric_port_id port);
/* In Mb/s; 0 if unknown. */
uint32_t sim_active_rate(const struct sim *sim, fabric_port_id port);
/* The Mb/s that an SA rate code stands for; 0 if none. */
uint32_t sim_rate_of_code(uint64_t code);

#endif
