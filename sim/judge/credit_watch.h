/* sim/judge/credit_watch.h - whether a write closes a credit loop, among the packets that live
 * ports can send at that instant. None of these does anything unless the 'watch' option is on. */
#ifndef FM_SIM_JUDGE_CREDIT_WATCH_H
#define FM_SIM_JUDGE_CREDIT_WATCH_H

#include "sim/sim.h"

/* Before any write, so that a loop which is there already is not held against it. */
void sim_credit_watch_prepare(struct sim *sim);
/* After the switch has changed what it does with these LIDs, unicast or multicast. */
void sim_credit_watch_lids(struct sim *sim, fabric_node_id node, unsigned first, unsigned last);
/* After the port has begun to carry data, or has been given another map of lanes. */
void sim_credit_watch_port(struct sim *sim, fabric_port_id port);
void sim_credit_watch_end(struct sim *sim);

#endif
