/* sm/sweep/reload.h - makes the next sweep look again at all that new settings bear on. It reads
 * nothing for that, and writes only what differs. */
#ifndef FM_SM_SWEEP_RELOAD_H
#define FM_SM_SWEEP_RELOAD_H

#include "sm/sweep/pass.h"

/* Between sweeps, before 'next' replaces the env's config. */
void sm_reload_prepare(struct sm_memory *memory, const struct config *next);

#endif
