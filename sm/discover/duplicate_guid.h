/* sm/discover/duplicate_guid.h - names the nodes that claim a GUID that is not theirs, and keeps
 * them out. */
#ifndef FM_SM_DISCOVER_DUPLICATE_GUID_H
#define FM_SM_DISCOVER_DUPLICATE_GUID_H

#include "sm/sweep/pass.h"

/* Notes what the node behind the port claims to be. True if it is not to enter the model. */
bool sm_turns_away(struct sm_pass *pass, fabric_port_id from, const struct ib_node_reply *reply);

/* These two are for after discovery. */
void sm_report_duplicate(struct sm_pass *pass, fabric_port_id behind, fabric_port_id original);
void sm_report_spoofing(struct sm_pass *pass);
/* Quarantines the proven duplicates, and lifts the quarantines whose cause is gone. */
void sm_review_quarantines(struct sm_pass *pass);

#endif
