/* sm/plan/links.h - chooses the links between switches that routes may use. */
#ifndef FM_SM_PLAN_LINKS_H
#define FM_SM_PLAN_LINKS_H

#include "sm/sweep/pass.h"

enum sm_new_links {
    SM_ALL_THAT_JOIN,
    SM_FEWEST, /* they form no cycle, so no route between working switches can cross one */
};

/* Sets each port's 'unrouted'. Returns whether any link's use changed. */
bool sm_choose_links(struct sm_pass *pass, enum sm_new_links new_links);
/* Whether a live link that was held out of the last sweep's routes no longer is. */
bool sm_links_were_given_back(const struct sm_pass *pass);

/* Of the switch that has this port. */
bool sm_has_hosts(const struct fabric *fabric, fabric_port_id on_switch);

#endif
