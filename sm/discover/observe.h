/* sm/discover/observe.h - what only an observer reads: a master learns the P_Keys as it writes
 * them. */
#ifndef FM_SM_DISCOVER_OBSERVE_H
#define FM_SM_DISCOVER_OBSERVE_H

#include "sm/sweep/stages.h"

bool sm_is_observer(struct sm_pass *pass);
enum sm_step sm_read_pkeys(struct sm_pass *pass);

#endif
