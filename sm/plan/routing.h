/* sm/plan/routing.h - what the stages that plan routes have in common. */
#ifndef FM_SM_PLAN_ROUTING_H
#define FM_SM_PLAN_ROUTING_H

#include "sm/sweep/pass.h"

struct route_job sm_routing_job(const struct sm_pass *pass);
/* Replaces the pass's plan. */
void sm_routing_plan(struct sm_pass *pass, const struct route_job *job, enum route_mode mode);
/* Whether every switch holds the plan's table, and can be written. */
bool sm_routing_is_in_force(const struct sm_pass *pass);

/* Checks the plan, and keeps its waits for the transition. A failure becomes a problem. */
bool sm_routing_check(struct sm_pass *pass);

#endif
