/* sm/admission/guard.h - what decides, from sweep to sweep, which links and nodes the fabric
 * admits. Only the sweep's thread touches it, but for 'orders'. */
#ifndef FM_SM_ADMISSION_GUARD_H
#define FM_SM_ADMISSION_GUARD_H

#include "sm/admission/flap.h"
#include "sm/admission/orders.h"
#include "sm/mkey/m_keys.h"

struct sm_pass;

struct sm_guard {
    struct sm_holds holds;
    struct sm_flap *flap;
    struct sm_orders *orders;
    struct sm_m_keys keys;
    cs_time storm_sweep; /* when the traps of a storm are next looked into */
    cs_time not_before;  /* keeps sweeps that get nowhere from following each other at once */

    /* For sm_guard_has_saved(). */
    uint64_t versions[STORE_KINDS];
    uint64_t mark;
    cs_time patience_ends;
};

struct sm_guard *sm_guard_create(const struct sm_env *env, struct cs_wakeup *wakeup);
void sm_guard_destroy(struct sm_guard *guard);

/* When a sweep is next needed, and why. */
cs_time sm_guard_due(struct sm_guard *guard, bool is_master, const char **reason);
/* For each sweep that reads the fabric: before its first request, and before it is published. */
void sm_guard_begin(struct sm_pass *pass);
void sm_guard_conclude(struct sm_pass *pass, bool interrupted, bool completed, cs_time now);
/* Whether a crash would leave these kinds of record as they are now, or there is no use in waiting
 * for that. If not, the stage is to return SM_WAITING. */
bool sm_guard_has_saved(struct sm_pass *pass, unsigned kinds);

#endif
