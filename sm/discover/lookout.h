/* sm/discover/lookout.h - during a long sweep, finds out whether a trap means that a link between
 * switches is lost. Most are about hosts, and those can wait. It sends Gets of its own, by the
 * routes of the model as the last job left it, and changes nothing. */
#ifndef FM_SM_DISCOVER_LOOKOUT_H
#define FM_SM_DISCOVER_LOOKOUT_H

#include "sm/stage/sweep.h"

struct sm_lookout;

/* Call it before the sweep's requester is made. */
struct sm_lookout *sm_lookout_create(const struct sm_env *env, const struct sm_parts *parts,
                                     struct cs_wakeup *wakeup);
void sm_lookout_destroy(struct sm_lookout *lookout);

/* Asks the switches that have reported a link since the last call. */
void sm_lookout_ask(struct sm_lookout *lookout);
/* Returns when it is next due. */
cs_time sm_lookout_run(struct sm_lookout *lookout, cs_time now);
/* Takes up the traps of the switches that have proved to have lost no such link. */
void sm_lookout_call_sound_switches(const struct sm_lookout *lookout);
bool sm_lookout_is_asking(const struct sm_lookout *lookout);
bool sm_lookout_sees_loss(const struct sm_lookout *lookout);
/* Call it before the job's model is closed. */
void sm_lookout_reset(struct sm_lookout *lookout);

#endif
