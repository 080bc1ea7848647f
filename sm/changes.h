/* sm/changes.h - says how the cabling differs between two sweeps. */
#ifndef FM_SM_CHANGES_H
#define FM_SM_CHANGES_H

#include "cs/log.h"
#include "fabric/fabric.h"

/* Logs each link that came or went, and returns how many did. */
unsigned sm_log_changes(const struct fabric *before, const struct fabric *after,
                        const struct cs_log *log, struct cs_log_limit *limit, cs_time now);

#endif
