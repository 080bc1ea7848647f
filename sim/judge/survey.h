/* sim/judge/survey.h - has hosts ask the SA for paths, so that the ledger has something to judge.
 */
#ifndef FM_SIM_JUDGE_SURVEY_H
#define FM_SIM_JUDGE_SURVEY_H

#include "sim/model/model.h"

/* The questions of the latest survey that got no answer, a refusal, or another pair's path. */
struct sim_finding sim_survey_failures(const struct sim *sim);
void sim_survey_free(struct sim *sim);

#endif
