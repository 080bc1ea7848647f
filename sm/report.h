/* sm/report.h - what the subnet manager tells others about itself. */
#ifndef FM_SM_REPORT_H
#define FM_SM_REPORT_H

#include "fabric/fabric.h"
#include "route/balance/aim.h"
#include "sm/stage/runner.h"

enum sm_rebalance_kind {
    SM_REBALANCE,
    SM_DRY_RUN,
    SM_AFRESH, /* all the way to the initial routes */
    SM_AFRESH_DRY_RUN,
    SM_REBALANCE_KINDS,
};

static inline bool sm_is_dry_run(enum sm_rebalance_kind kind)
{
    return kind == SM_DRY_RUN || kind == SM_AFRESH_DRY_RUN;
}

static inline bool sm_is_afresh(enum sm_rebalance_kind kind)
{
    return kind == SM_AFRESH || kind == SM_AFRESH_DRY_RUN;
}

struct sm_rebalance {
    uint64_t served;                    /* see sm_request_rebalance() */
    const char *refusal;                /* why it was not done, or not finished; NULL if it was */
    struct route_quality before, after; /* 'busiest_link' is of no use here */
    unsigned steps;
    uint64_t lids_moved; /* these four are summed over the steps */
    uint64_t routes_moved;
    uint64_t routes_paused;
    uint64_t blocks_written;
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
    struct route_shortfall shortfall; /* as the last review found it; zero once routes have moved */
    struct fabric *fabric;            /* as the last full sweep saw it; may be NULL */
    struct fabric_census census;
};

#endif
