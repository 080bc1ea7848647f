/* health/judge_managers.h - other subnet managers that a person should know of. Pure. */
#ifndef FM_HEALTH_JUDGE_MANAGERS_H
#define FM_HEALTH_JUDGE_MANAGERS_H

#include "fabric/finding.h"
#include "sm/election/election.h"

/* For an SM that stands for election. 'fabric' may be NULL. */
void health_judge_managers(const struct sm_standing *standing, const struct sm_roster *roster,
                           const struct fabric *fabric, bool had_standby,
                           struct fabric_findings *findings);

#endif
