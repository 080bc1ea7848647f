/* sm/env.h - what every part of the subnet manager is given. */
#ifndef FM_SM_ENV_H
#define FM_SM_ENV_H

#include "config/config.h"
#include "cs/log.h"
#include "fabric/fabric.h"
#include "ib/family.h"
#include "mai/mai.h"
#include "sa/exchange.h"
#include "store/store.h"

struct sm_env {
    struct config
        config;   /* a reload replaces it between sweeps, so only their thread may read it */
    bool observe; /* never stands for election and never sends a Set */
    uint64_t seed;
    cs_time calendar;                       /* added to a time, gives microseconds since 1970 */
    const struct ib_family *_Atomic family; /* InfiniBand until the port first opens */
    struct mai *mai;
    const struct cs_log *log;
    struct cs_counters *counters;
    struct store *store;
    struct fabric_snapshot_slot *served; /* gets snapshots for the SA, while this SM is master */
    struct sa_exchange *exchange;

    /* Called on the sweep's thread after each sweep; may be NULL. */
    void (*swept)(void *listener);
    /* Called there too, with each config that comes into force; may be NULL. */
    void (*configured)(void *listener, const struct config *config);
    void *listener;
};

/* Gives the SA a snapshot, or NULL for none. */
static inline void sm_env_serve(const struct sm_env *env, struct fabric *snapshot)
{
    fabric_snapshot_slot_put(env->served, snapshot);
    sa_exchange_announce_snapshot(env->exchange);
}

#endif
