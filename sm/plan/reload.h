/* sm/plan/reload.h - what a new config makes it necessary to plan again. */
#ifndef FM_SM_PLAN_RELOAD_H
#define FM_SM_PLAN_RELOAD_H

#include "sm/plan/plan.h"

/* Whether it can change nothing in the fabric but some ports' P_Keys, and call them to rejoin. */
bool sm_reload_is_narrow(const struct ib_family *family, const struct config *present,
                         const struct config *next);
/* Forgets what 'next' may make wrong, and adds those end ports to 'ports'. Returns false if any
 * node may be concerned, and then need not add them. 'doubt' is that about the new policy. */
bool sm_plan_reload(struct sm_plan *plan, struct fabric *fabric, struct fabric_changes *ports,
                    const struct config *next, enum sm_doubt doubt);

#endif
