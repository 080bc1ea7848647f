/* sm/facts.h - single numbers about the subnet that outlast a master. Each is 0 until it is set.
 * Safe from any thread. */
#ifndef FM_SM_FACTS_H
#define FM_SM_FACTS_H

#include "store/store.h"

/* The numbers here and below are part of the stored format. */
enum sm_fact {
    SM_FACT_TENANTS = 0,
    SM_FACT_DRIFTING = 1,
    SM_FACT_HAD_STANDBY = 2,
    SM_FACT_PREDECESSORS = 3, /* of a takeover that is under way; see struct sm_freshness */
    SM_FACT_ROUTES = 4,
};

enum sm_routes_past {
    SM_ROUTES_INHERITED = 0, /* from another SM, as far as is known */
    SM_ROUTES_SETTLED = 1,
    SM_ROUTES_UPSET = 2, /* by a change, since they were last found or brought within the bound */
};

/* What ports were last seen to hold while the policy had no partitions. */
enum sm_tenants {
    SM_TENANTS_UNKNOWN = 0,
    SM_TENANTS_NONE = 1,
    SM_TENANTS_KEPT = 2,  /* keys that fm does not know */
    SM_TENANTS_APART = 3, /* and some host is no full member of the default partition */
};

static inline uint64_t sm_fact(struct store *store, enum sm_fact fact)
{
    uint64_t value;

    store_get_numbers(store, STORE_FACT, STORE_KEY((uint8_t)fact), &value, sizeof(value));
    return value;
}

static inline void sm_fact_set(struct store *store, enum sm_fact fact, uint64_t value)
{
    if (value != sm_fact(store, fact))
        store_put_numbers(store, STORE_FACT, STORE_KEY((uint8_t)fact), &value, sizeof(value));
}

#endif
