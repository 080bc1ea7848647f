/* sm/workload/records.h - a workload, which is a scheduler's job, as it is stored.
 * docs/internals/state.md has the format. Safe from any thread, as the store is. */
#ifndef FM_SM_WORKLOAD_RECORDS_H
#define FM_SM_WORKLOAD_RECORDS_H

#include "route/workload/workload.h"
#include "store/store.h"

enum {
    SM_LONGEST_WORKLOAD_ID = 64,
    SM_LONGEST_HOSTLIST = 1 << 20,
};

/* The numbers are stored. */
enum sm_workload_state {
    SM_WORKLOAD_NEW = 0,
    SM_WORKLOAD_PLACED = 1, /* its routes have been written once */
    SM_WORKLOAD_ENDED = 2,  /* and they are yet to be taken back */
};

struct sm_workload {
    uint64_t number; /* greater than any other's when it was added */
    uint64_t added;  /* in microseconds since 1970 */
    enum sm_workload_state state;
    char id[SM_LONGEST_WORKLOAD_ID + 1];
    char *hosts; /* the list as it was given, on one line */
    uint32_t servers, rails;
    uint64_t *guids;                 /* as in struct fabric_servers */
    struct store_text text, detours; /* as they are stored */
};

static inline size_t sm_workload_size(const struct sm_workload *workload)
{
    return (size_t)workload->servers * workload->rails;
}

void sm_workload_free(struct sm_workload *workload);
/* An id is one word of printable ASCII. */
bool sm_workload_check_id(const char *id, struct cs_error *error);

/* After the first time, only its state and the routes may differ. */
void sm_workload_store(struct store *store, struct sm_workload *workload,
                       const struct route_workload *routes);
/* With its detours, as far as they can be read, and the LIDs that they are for. */
struct route_workload sm_workload_recall_routes(struct store *store,
                                                const struct sm_workload *workload);
void sm_workload_erase(struct store *store, const struct sm_workload *workload);

/* The oldest first. The caller frees each, and the array. Damaged ones are left out, and with
 * 'tidies' are removed from the store. */
struct sm_workload *sm_workloads_read(struct store *store, bool tidies, size_t *count);

#endif
