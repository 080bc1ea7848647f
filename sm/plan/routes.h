/* sm/plan/routes.h - what the jobs ask about the routes, also between sweeps. */
#ifndef FM_SM_PLAN_ROUTES_H
#define FM_SM_PLAN_ROUTES_H

#include "fabric/changes.h"

/* Whether every switch holds the last routes, and can be written. One that cannot stays among the
 * model's changes. */
bool sm_lfts_are_writable(const struct fabric *fabric, const struct fabric_changes *changes);

#endif
