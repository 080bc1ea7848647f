/* sm/discover/traps.h - represses each trap, and says whether it calls for a sweep. One thread's.
 */
#ifndef FM_SM_DISCOVER_TRAPS_H
#define FM_SM_DISCOVER_TRAPS_H

#include "fabric/fabric.h"
#include "sm/stage/sweep.h"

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

/* ---- Suspects: the LIDs that have sent a trap, until a sweep has read their nodes again ---- */

/* In place of a LID: it may be any node. */
enum {
    SM_ANY_SUSPECT = 0
};

/* Starts zeroed. */
struct sm_suspects {
    uint8_t marks[FABRIC_MAX_UNICAST_LID + 1];
    fabric_lid highest;        /* that was ever marked */
    uint32_t hosts_checked_in; /* the epoch up to which a light sweep has asked new hosts again */
};

void sm_suspects_add(struct sm_suspects *suspects, fabric_lid lid, bool only_links);
/* At the start of a sweep. Returns a flag for each node of 'fabric', for the caller to free, or
 * NULL if a trap came from a LID that it does not have. 'fabric' may be NULL. */
bool *sm_suspects_call(struct sm_suspects *suspects, const struct fabric *fabric);
/* For a sweep that is about to read all of a switch's ports again. True if the switch has reported
 * a link since the sweep began, and nothing else; that report is then this sweep's to settle. */
bool sm_suspects_call_late(struct sm_suspects *suspects, fabric_lid lid);
/* Whether any trap is left for the next sweep. */
bool sm_suspects_are_waiting(const struct sm_suspects *suspects);
/* Once that sweep's model is kept. Those that trapped again meanwhile stay. */
void sm_suspects_dismiss(struct sm_suspects *suspects);

#endif
