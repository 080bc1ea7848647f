/* sm/orphans.h - looks after LIDs that the tables lead into a live link with no known node behind
 * it. After a restart, that is all there is to show for a working node whose agent is silent. */
#ifndef FM_SM_ORPHANS_H
#define FM_SM_ORPHANS_H

#include "sm/pass.h"

/* Call it once the LIDs in use are leased. Sees that each orphan is leased, and to no known port.
 * Those that leave by one port only, as a host's do, become that port's LIDs and so keep their
 * routes. */
void sm_adopt_orphans(struct sm_pass *pass);

#endif
