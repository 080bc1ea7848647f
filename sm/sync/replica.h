/* sm/sync/replica.h - a standby's end of the mirror: applies the master's stream to the store.
 * No I/O and no clock. Starts zeroed, apart from 'store'. */
#ifndef FM_SM_SYNC_REPLICA_H
#define FM_SM_SYNC_REPLICA_H

#include "sm/sync/wire.h"

/* How much an SM has of its master's state. */
enum sm_copy {
    SM_COPY_UNKNOWN,
    SM_COPY_NONE, /* an fm that is not among the best standbys */
    SM_COPY_PARTIAL,
    SM_COPY_CURRENT,
    SM_COPY_SHADOW, /* what the master's SA tells */
    SM_COPY_FOREIGN,
    SM_COPY_SILENT,
    SM_COPY_OTHER_KEY,
    SM_COPY_OTHER_VERSION,
};

/* What differs between two fm that cannot read each other's messages; otherwise NULL. */
static inline const char *sm_copy_obstacle(enum sm_copy copy)
{
    if (copy == SM_COPY_OTHER_KEY)
        return "peer_secret or SM_Key";
    return copy == SM_COPY_OTHER_VERSION ? "version" : NULL;
}

struct sm_replica {
    struct store *store;
    uint64_t master; /* the GUID whose session this is, or 0 */
    enum sm_copy copy;
    bool knows_settings;
    struct sm_config_digest settings; /* the master's */
    uint64_t offered_session;

    /* Private. */
    uint64_t session;
    uint32_t next_sequence;
    uint64_t mark;
    struct sm_stream stream;
};

/* For a genuine request of the SM that this one follows. */
enum sm_sync_verdict sm_replica_take(struct sm_replica *replica,
                                     const struct sm_sync_request *request);
/* Forgets the master, but not its records. */
void sm_replica_leave(struct sm_replica *replica);

#endif
