/* sm/report.h - what the subnet manager tells others about itself. */
#ifndef FM_SM_REPORT_H
#define FM_SM_REPORT_H

#include "fabric/census.h"
#include "fabric/finding.h"
#include "sm/discover/traps.h"
#include "sm/election/election.h"
#include "sm/plan/balance.h"

enum {
    SM_MOST_STAGES = 56
};

struct sm_cost {
    cs_time time;
    uint64_t smps;
    uint64_t retries;
};

struct sm_sweep_record {
    uint64_t number; /* 0 if there has been none */
    char reason[SM_REASON_SIZE];
    cs_time ended;
    bool completed; /* it ran to its last stage */
    uint64_t blocks_written;
    struct sm_cost total;
    size_t stage_count;
    struct {
        const char *name;
        struct sm_cost cost;
    } stages[SM_MOST_STAGES];
};

struct sm_report {
    struct sm_role role;
    uint64_t swept_term; /* the term in which a sweep last ran as master */
    bool port_is_down;
    const char *stage;        /* of the full sweep under way, or NULL */
    uint64_t requests_served; /* see sm_request_sweep() */
    uint64_t reloads_served;  /* see sm_reconfigure() */
    struct sm_sweep_record last_sweep;
    struct fabric_findings problems;
    char routing[FABRIC_FINDING_SIZE];
    bool drifting;                                      /* routes are moving back to balance */
    struct sm_rebalance rebalances[SM_REBALANCE_KINDS]; /* the last of each kind */
    struct fabric *fabric; /* as the last full sweep saw it; may be NULL */
    struct fabric_census census;
};

#endif
