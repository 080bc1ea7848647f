/* daemon/trial.h - the settings that a trial goes back to, stored so that a restart goes on with
 * it.
 */
#ifndef FM_DAEMON_TRIAL_H
#define FM_DAEMON_TRIAL_H

#include "sm/env.h"

/* 'tried' is what the file holds. */
void daemon_trial_save(const struct sm_env *env, const struct config *tried,
                       const struct config *confirmed, cs_time ends);
void daemon_trial_forget(const struct sm_env *env);

/* Returns when the trial ends, which may be now. CS_NEVER if there is none, or if the file has
 * changed since; 'confirmed' is then left alone. */
cs_time daemon_trial_load(const struct sm_env *env, const struct config *file,
                          struct config *confirmed);

#endif
