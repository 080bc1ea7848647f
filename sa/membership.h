/* sa/membership.h - which partitions two ports can talk in, by the P_Key tables that they hold. */
#ifndef FM_SA_MEMBERSHIP_H
#define FM_SA_MEMBERSHIP_H

#include "fabric/fabric.h"

/* The membership bit of 'pkey' does not count. Two limited members cannot talk. */
bool sa_can_talk_in(const struct fabric *fabric, fabric_port_id a, fabric_port_id b, uint16_t pkey);
/* The first entry of a's table in which the two can talk, or 0. */
uint16_t sa_common_pkey(const struct fabric *fabric, fabric_port_id a, fabric_port_id b);

#endif
