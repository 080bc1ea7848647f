/* sim/ib/speeds.h - link widths and speeds: what a port supports, and what a link trains to. */
#ifndef FM_SIM_IB_SPEEDS_H
#define FM_SIM_IB_SPEEDS_H

#include "sim/model/model.h"

/* Makes the port support and enable everything up to its width and speed in the fabric, and gives
 * its end port the capabilities that go with them. */
void sim_speeds_equip(struct sim *sim, fabric_port_id port);
/* Sets the port's active width and speed to the best that both it and 'peer' have enabled, and that
 * the cable carries. */
void sim_speeds_negotiate(struct sim *sim, fabric_port_id port, fabric_port_id peer);

unsigned sim_active_width(const struct sim *sim, fabric_port_id port);
enum fabric_speed sim_active_speed(const struct sim *sim, fabric_port_id port);

#endif
