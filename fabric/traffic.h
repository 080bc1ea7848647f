/* fabric/traffic.h - whether hosts' packets may cross a link or a switch, going by the tables. */
#ifndef FM_FABRIC_TRAFFIC_H
#define FM_FABRIC_TRAFFIC_H

#include "fabric/fabric.h"

/* 'target' is either end of a link, or a switch's port 0 for all its links. A switch that has not
 * taken its last table may send anything anywhere. */
bool fabric_carries_hosts(const struct fabric *fabric, fabric_port_id target);

#endif
