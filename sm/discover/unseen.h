/* sm/discover/unseen.h - live links that lead to what does not answer and is not known. After a
 * restart, the entries that lead there are all there is to show for nodes that go on working. */
#ifndef FM_SM_DISCOVER_UNSEEN_H
#define FM_SM_DISCOVER_UNSEEN_H

#include "sm/sweep/pass.h"

/* Marks those links' ports. Call it once the tables are read. */
void sm_unseen_mark(struct sm_pass *pass);
/* Call it once the LIDs in use are leased. Sees that each LID beyond those ports is leased, and to
 * no known port. If only hosts are there, each port gets its host's LIDs. */
void sm_unseen_reserve_lids(struct sm_pass *pass);

#endif
