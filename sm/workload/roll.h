/* sm/workload/roll.h - the master's workloads, and what is yet to be done for each one's routes.
 * For the sweep's thread. It plans and sends nothing. */
#ifndef FM_SM_WORKLOAD_ROLL_H
#define FM_SM_WORKLOAD_ROLL_H

#include "route/workload/workload.h"
#include "sm/plan/plan.h"
#include "sm/workload/records.h"

struct sm_enrolled {
    struct sm_workload stored;
    struct route_workload routes;
    bool has_task;
    enum route_workload_task task; /* ROUTE_WITHDRAW once it has ended */
    unsigned failures;             /* of that */
    cs_time not_before, retry_delay;
    bool is_worn;        /* repairs have moved its routes since it was placed */
    uint64_t changed_at; /* by the roll's clock */
};

/* Starts zeroed. */
struct sm_roll {
    struct sm_enrolled *all; /* the oldest first */
    size_t count, room;
    uint64_t last_number;
    uint64_t clock; /* ticks with each change of a workload's routes */

    struct route_workload_loads loads;
    bool is_counted;      /* they have every workload's rings */
    uint32_t cables;      /* between switches, when the routes were last followed */
    bool has_more_cables; /* than before, and the drift onto them is yet to end */
};

#define SM_EACH_ENROLLED(enrolled, roll)                \
    for (struct sm_enrolled * (enrolled) = (roll)->all; \
         (enrolled) && (enrolled) < (roll)->all + (roll)->count; (enrolled)++)

/* Takes over those of an earlier master. Their routes stay as they are found. */
void sm_roll_load(struct sm_roll *roll, struct store *store);
void sm_roll_free(struct sm_roll *roll);

/* One that has not ended, or NULL. */
struct sm_enrolled *sm_roll_find(const struct sm_roll *roll, const char *id);
/* Stores the workload, and takes over its hosts and GUIDs. Pointers into the roll do not outlast
 * this. */
struct sm_enrolled *sm_roll_add(struct sm_roll *roll, struct sm_plan *plan,
                                struct sm_workload *workload);
/* It stays in the roll and in the store until its routes are withdrawn. */
void sm_roll_end(struct sm_roll *roll, struct sm_enrolled *enrolled, struct store *store);
/* The same for all that have its id or one of its ports. Writes their ids, with spaces between. */
void sm_roll_end_rivals(struct sm_roll *roll, struct store *store,
                        const struct sm_workload *workload, FILE *ids);
void sm_roll_drop(struct sm_roll *roll, struct sm_enrolled *enrolled, struct store *store);

/* Catches up with what others have done to the routes, which must be in force, and gives tasks to
 * the workloads that this concerns. They stay uncounted if the plan has no lasting router. */
void sm_roll_follow(struct sm_roll *roll, struct sm_plan *plan);
/* After its detours have changed: stores them. */
void sm_roll_note_routes(struct sm_roll *roll, struct sm_enrolled *enrolled, struct store *store);

/* The routes of all, for a search on another thread, which may change their detours. */
struct sm_roll_copy {
    struct route_workload *all;
    uint64_t *numbers;
    size_t count;
    uint64_t clock;
};

struct sm_roll_copy sm_roll_copy(const struct sm_roll *roll);
/* Takes back those that the roll has not changed meanwhile. */
void sm_roll_adopt(struct sm_roll *roll, const struct sm_roll_copy *copy, struct store *store);
void sm_roll_copy_free(struct sm_roll_copy *copy);

/* The one whose task comes first, of those that are due by then; or NULL. */
struct sm_enrolled *sm_roll_next(const struct sm_roll *roll, cs_time now);
/* When the first task is due, or CS_NEVER. */
cs_time sm_roll_due(const struct sm_roll *roll);

#endif
