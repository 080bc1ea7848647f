/* sm/plan/hints.h - turns the configured roots and host order into nodes and ports of the model. */
#ifndef FM_SM_PLAN_HINTS_H
#define FM_SM_PLAN_HINTS_H

#include "config/config.h"
#include "sm/plan/plan.h"

/* Names that fit no node of the right kind, or several, are left out and reported. */
struct route_hints sm_hints_resolve(const struct config *config, const struct fabric *fabric,
                                    struct fabric_findings *problems);
void sm_hints_free(struct route_hints *hints);

/* Brings the plan's hints up to date, and reports the names that are left out. */
void sm_plan_hints(struct sm_plan *plan);

#endif
