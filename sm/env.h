/* sm/env.h - what every part of the subnet manager is given, and that does not change. */
#ifndef FM_SM_ENV_H
#define FM_SM_ENV_H

#include "config/config.h"
#include "cs/log.h"
#include "fabric/shelf.h"
#include "ib/family.h"
#include "mai/mai.h"

struct sm_env {
    struct config config;
    bool observe; /* never stands for election and never sends a Set */
    uint64_t seed;
    const struct ib_family *family;
    struct mai *mai;
    const struct cs_log *log;
    struct cs_counters *counters;
    struct fabric_shelf *served; /* gets snapshots for the SA, while this SM is master */

    /* Called on the sweep's thread after each sweep; may be NULL. */
    void (*swept)(void *listener);
    void *listener;
};

#endif
