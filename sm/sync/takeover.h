/* sm/sync/takeover.h - holds the store against ports that another master has served. Each live port
 * names the SM that served it last. If the store is not that SM's, it may be out of date there. */
#ifndef FM_SM_SYNC_TAKEOVER_H
#define FM_SM_SYNC_TAKEOVER_H

#include "sm/sweep/pass.h"

/* For each sweep of a master, before it writes: finds the ports that are 'outdated', forgets what
 * they had registered, and doubts the policy and the holds. */
void sm_take_over(struct sm_pass *pass, bool same_term);

/* Whether the sweep's config is still the one in force. If not, it is to start again. */
bool sm_runs_by_policy(struct sm_pass *pass);

/* After a full sweep that ran to its end. A port that names a predecessor from now on has been
 * served by it since. */
void sm_takeover_conclude(const struct sm_pass *pass);

/* Takes in the state of a master that has given way to this one, if that has come. */
bool sm_merge_offer(struct sm_memory *memory, cs_time now);

#endif
