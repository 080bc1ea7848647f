/* sm/reload.h - makes the next sweep look again at all that new settings bear on. It reads nothing
 * for that, and writes only what differs. */
#ifndef FM_SM_RELOAD_H
#define FM_SM_RELOAD_H

#include "sm/pass.h"

/* Between sweeps, before 'next' replaces the env's config. */
void sm_reload_prepare(struct sm_memory *memory, const struct config *next);

/* Whether every end port is known to be a full member of the default partition and of no other. */
bool sm_is_unpartitioned(const struct sm_memory *memory);

#endif
