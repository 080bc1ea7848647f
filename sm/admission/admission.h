/* sm/admission/admission.h - which links and nodes the fabric admits: the holds, the count of
 * flaps, and a person's orders. Only the sweep's thread touches it, but for 'orders'. */
#ifndef FM_SM_ADMISSION_ADMISSION_H
#define FM_SM_ADMISSION_ADMISSION_H

#include "sm/admission/flap.h"
#include "sm/admission/orders.h"
#include "sm/stage/sweep.h"

struct sm_admission {
    struct sm_holds holds;
    struct sm_flap *flap;
    struct sm_orders *orders;
    cs_time storm_sweep; /* when the traps of a storm are next looked into */
    cs_time not_before;  /* keeps sweeps that get nowhere from following each other at once */

    /* For sm_has_saved(). */
    uint64_t versions[STORE_KINDS];
    uint64_t mark;
    cs_time patience_ends;
};

struct sm_admission *sm_admission_create(const struct sm_env *env, struct cs_wakeup *wakeup);
void sm_admission_destroy(struct sm_admission *admission);

/* When a sweep is next needed, and why. */
cs_time sm_admission_due(struct sm_admission *admission, bool is_master, const char **reason);
/* Before discovery's first request. */
void sm_admission_begin(struct sm_sweep *sweep);
/* Counts drops, takes orders, and marks the links that routes avoid or that stay in Init. */
extern const struct sm_stage sm_admit;
/* Counts the links that went down after that, while the model is still open. */
void sm_note_late_drops(struct sm_sweep *sweep);

/* Whether a crash would leave these kinds of record as they are now, or there is no use in waiting
 * for that. If not, the step is to return SM_WAITING. */
bool sm_has_saved(struct sm_sweep *sweep, unsigned kinds);
/* Whether this sweep has a person's order to end adaptive routing. */
bool sm_ends_adaptive_routing(const struct sm_sweep *sweep);

/* Accepts or refuses each new order, and changes the holds for it. In judge_orders.c. */
void sm_judge_orders(struct sm_sweep *sweep);

#endif
