/* sm/discover/vendor.h - what Mellanox's devices tell only in attributes of their own. */
#ifndef FM_SM_DISCOVER_VENDOR_H
#define FM_SM_DISCOVER_VENDOR_H

#include "sm/sweep/pass.h"

/* Whether the node's word on planes counts. A host's alone must not stop a subnet. */
bool sm_may_have_planes(const struct fabric *fabric, fabric_port_id end_port);
/* The one vendor Set: tells a switch to forward by its LFT alone. Only on a person's order. */
void sm_end_adaptive_routing(struct sm_pass *pass, fabric_node_id id);

#endif
