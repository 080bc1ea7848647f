/* sm/plan/forecast.h - what a master with given settings would make of a fabric: the plan of a
 * sweep, applied to a copy of a snapshot in place of the fabric. It may run on any thread. */
#ifndef FM_SM_PLAN_FORECAST_H
#define FM_SM_PLAN_FORECAST_H

#include "fabric/finding.h"
#include "sm/env.h"

#include <stdatomic.h>

struct sm_forecast {
    /* The snapshot's nodes and ports, with the settings and P_Keys that they would get. MTUs and
     * VLs are those that a link gets when it next comes up. The caller releases it. */
    struct fabric *fabric;
    struct fabric_findings problems;
    unsigned m_keys_changed;   /* ports that get another M_Key, protection or lease */
    uint16_t application_pkey; /* what the default partition has on this family */
    uint16_t management_pkey;  /* of a partition that carries no applications, or 0 */

    unsigned adaptive_switches; /* whose present routes cannot be counted */
    bool is_routed;             /* the routes passed their check */
    char routing[FABRIC_FINDING_SIZE];
    uint64_t routes_moved;      /* that work now */
    uint64_t blocks_written;    /* of LFTs */
    uint64_t vl_blocks_written; /* of SL2VL and VLArb tables, with those that are yet to be read */
};

/* Of 'env' it uses the config, the family and the store, which it only reads. 'kept' describes
 * the present routes if they are known to stay, and is NULL otherwise. */
void sm_forecast(const struct sm_env *env, const struct fabric *snapshot, const char *kept,
                 const atomic_bool *cancelled, struct sm_forecast *forecast);

#endif
