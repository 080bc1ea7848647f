/* sm/discover/suspects.h - the LIDs that have sent a trap, until a sweep has read their nodes
 * again. */
#ifndef FM_SM_DISCOVER_SUSPECTS_H
#define FM_SM_DISCOVER_SUSPECTS_H

#include "fabric/fabric.h"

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
