/* daemon/control/plan.h - what a config would change. Routing may take long, so it is worked out on
 * a thread of its own, one plan at a time. For the main thread. */
#ifndef FM_DAEMON_CONTROL_PLAN_H
#define FM_DAEMON_CONTROL_PLAN_H

#include "daemon/control/answers.h"
#include "sm/plan/forecast.h"

struct daemon_planner;

/* Calls 'wake', from the plan's thread, when a plan is done. */
struct daemon_planner *daemon_planner_create(struct mai *mai, void (*wake)(void *listener),
                                             void *listener);
void daemon_planner_destroy(struct daemon_planner *planner);

daemon_start daemon_start_plan;
daemon_is_ready daemon_has_planned;
json_t *daemon_answer_plan(const struct daemon_request *request);

/* 'present' and 'next' give the partitions their names. */
json_t *daemon_describe_forecast(const struct fabric *snapshot, const struct sm_forecast *forecast,
                                 const struct config *present, const struct config *next);

#endif
