/* sm/discover/changes.h - says how the cabling differs between two sweeps. */
#ifndef FM_SM_DISCOVER_CHANGES_H
#define FM_SM_DISCOVER_CHANGES_H

#include "cs/log.h"
#include "fabric/fabric.h"

/* One switch's links must not use up the allowance for the next switch. Starts zeroed. */
struct sm_change_limits {
    struct cs_log_limit switches;
    struct cs_log_limit lost_links;
    struct cs_log_limit others;
};

/* Logs each switch and link that came or went, each link whose rate changed and each new
 * description. Returns how many links changed. */
unsigned sm_log_changes(const struct fabric *before, const struct fabric *after,
                        const struct cs_log *log, struct sm_change_limits *limits, cs_time now);

/* Whether 'other' too has the link at 'port', which has a cable. */
bool sm_has_same_link(const struct fabric *fabric, fabric_port_id port, const struct fabric *other);

#endif
