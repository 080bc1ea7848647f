/* sm/discover/traps.h - represses each trap, and says whether it calls for a sweep. One thread's.
 */
#ifndef FM_SM_DISCOVER_TRAPS_H
#define FM_SM_DISCOVER_TRAPS_H

#include "sm/sweep/sweep.h"

struct sm_traps;

/* Sets 'arrived' from the receive thread, and adds to the suspects whoever reports a change. */
struct sm_traps *sm_traps_create(const struct sm_env *env, struct cs_wakeup *wakeup,
                                 atomic_bool *arrived, const struct sm_parts *parts);
void sm_traps_destroy(struct sm_traps *traps);

/* Handles the traps that have arrived; an SM that is not master only counts them. True if a sweep
 * is needed: 'reason' then names the first cause. The traps of a storm get theirs later, by
 * sm_admission_due(). */
bool sm_traps_handle(struct sm_traps *traps, bool is_master, cs_time now,
                     char reason[SM_REASON_SIZE]);

#endif
