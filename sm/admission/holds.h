/* sm/admission/holds.h - the links and switches that are held out, by a person or for their
 * behaviour. The store has the lasting copy. Only the sweep's thread touches this one. */
#ifndef FM_SM_ADMISSION_HOLDS_H
#define FM_SM_ADMISSION_HOLDS_H

#include "fabric/concerns.h"
#include "sm/env.h"

enum {
    SM_MOST_HOLDS = 8192, /* half of them are kept for a person's orders */
};

struct sm_hold {
    bool was_stored; /* it was read from the store, and not placed by this SM since */
    bool is_of_host; /* known to be on a host's link */
    bool is_doubted; /* another master may have ended it */
    struct fabric_concern concern;
    cs_time until; /* CS_NEVER unless it ends by itself */
};

/* Starts zeroed but for 'env'. */
struct sm_holds {
    const struct sm_env *env;
    struct sm_hold *items;
    size_t count;
    cs_time due; /* when a sweep is next needed for their sake; see sm_holds_apply() */

    size_t capacity;
    struct cs_map by_place;
    uint64_t version; /* of the store */
    struct cs_log_limit log_limit;
};

/* Safe from any thread. */
void sm_each_stored_hold(struct store *store, fabric_concern_visitor *visit, void *context);

void sm_holds_free(struct sm_holds *holds);
/* Reads the store again if another master has changed it. */
void sm_holds_refresh(struct sm_holds *holds, cs_time now);

/* The hold whose near place this is, or NULL. Adding and removing move the others. */
struct sm_hold *sm_holds_find(const struct sm_holds *holds, enum fabric_concern_kind kind,
                              const struct fabric_place *place);
/* The same for either end of the port's cable. */
struct sm_hold *sm_holds_find_link(const struct sm_holds *holds, enum fabric_concern_kind kind,
                                   const struct fabric *fabric, fabric_port_id port);

/* These two log what they do, with names from 'fabric'. False if there is no room. */
bool sm_holds_add(struct sm_holds *holds, const struct fabric *fabric,
                  const struct fabric_concern *concern, cs_time now);
void sm_holds_lift(struct sm_holds *holds, const struct fabric *fabric, struct sm_hold *hold,
                   const char *why, cs_time now);

bool sm_hold_ends_by_itself(enum fabric_concern_kind kind);

/* Only what a person has ordered is ever doubted. */
void sm_holds_doubt(struct sm_holds *holds, struct sm_hold *hold, bool is_doubted, cs_time now);

/* Starts its quiet time again. */
void sm_holds_prolong(const struct sm_holds *holds, struct sm_hold *hold, cs_time now);
/* Enters them as the model's concerns. If 'may_lift', those whose time is up end first; if not,
 * nobody has been watching them, and their time starts again. */
void sm_holds_apply(struct sm_holds *holds, struct fabric *fabric, bool may_lift, cs_time now);

#endif
