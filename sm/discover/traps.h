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
    struct sm_suspect {
        uint8_t link_traps : 4; /* that wait */
        bool waits : 1;         /* for another cause */
        bool is_called : 1;     /* by a sweep whose model is not kept yet */
        bool owes_trap : 1;     /* a sweep has seen to a change of which it is yet to tell */
        bool is_listed : 1;
    } by_lid[FABRIC_MAX_UNICAST_LID + 1];
    uint16_t listed[FABRIC_MAX_UNICAST_LID + 1];
    size_t count;
    uint32_t hosts_checked_in; /* the epoch up to which a light sweep has asked new hosts again */
};

void sm_suspects_add(struct sm_suspects *suspects, fabric_lid lid, bool only_links);
/* At the start of a sweep: adds those to 'nodes' that are to be read anew. With 'leaves_links', a
 * switch that has told only of its links goes on waiting. False if a trap came from a LID that
 * 'fabric' does not have, or if that is NULL. */
bool sm_suspects_call(struct sm_suspects *suspects, const struct fabric *fabric, bool leaves_links,
                      struct fabric_changes *nodes);
/* Whether a switch has reported a link, and no sweep has taken that up. */
bool sm_suspects_tell_of_links(const struct sm_suspects *suspects, fabric_lid lid);
void sm_suspects_each_of_links(const struct sm_suspects *suspects,
                               void (*visit)(void *context, fabric_lid lid), void *context);
/* Takes those reports up, and returns their number. 'has_changed' is the switch's PortStateChange.
 */
unsigned sm_suspects_call_links(struct sm_suspects *suspects, fabric_lid lid, bool has_changed);
/* Whether that bit was set with no report. The trap may have waited for a route. */
bool sm_suspects_owe_trap(const struct sm_suspects *suspects, fabric_lid lid);
/* Whether any trap is left for the next sweep. */
bool sm_suspects_are_waiting(const struct sm_suspects *suspects);
/* Once that sweep's model is kept. Those that trapped again meanwhile stay. */
void sm_suspects_dismiss(struct sm_suspects *suspects);

#endif
