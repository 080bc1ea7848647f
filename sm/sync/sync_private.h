/* sm/sync/sync_private.h - the state that the files of sm/sync/ share. */
#ifndef FM_SM_SYNC_SYNC_PRIVATE_H
#define FM_SM_SYNC_SYNC_PRIVATE_H

#include "sm/sync/sync.h"

#include <pthread.h>

/* The receiving end of a stream. Starts zeroed, apart from 'store'. */
struct sm_replica {
    struct store *store;
    uint64_t master; /* the GUID of the session's sender, or 0 */
    enum sm_copy copy;
    bool knows_settings;
    struct sm_config_digest settings; /* the sender's */
    uint64_t session, offered_session;
    uint32_t next_sequence;
    struct sm_sync_request early[SM_SYNC_WINDOW]; /* each waits for those before it */
    uint64_t mark;                                /* the store's, when the first copy began */
    struct sm_stream stream;
};

struct merge {
    struct store *own; /* what this SM offers, or NULL */
    struct sm_sender *sender;
    struct ib_address master; /* the source of the master's last message; LID 0 if none came */
    cs_time expires;
    struct sm_replica incoming;
    pthread_mutex_t lock;
    struct store *offered; /* for the sweep to take, under the lock */
};

struct foreign_sa {
    struct cs_queue *inbox;
    uint64_t master; /* the GUID of the SM whose tables are copied, or 0 */
    bool has_copied;
    cs_time due;
    size_t table;
    bool is_asking;
    uint32_t tid;
    uint16_t pkey_index;
    size_t records; /* in this round */
    cs_counter *tables_copied;
};

struct sm_sync {
    const struct sm_view *view;
    struct cs_wakeup *wakeup, *sweep;
    struct cs_queue *inbox;
    struct config_secret peer_key;
    struct sm_sync_status status;
    bool has_news;
    uint32_t tids;
    cs_counter *sent, *refused;

    /* As master: one for each of the view's known peers, in their order. */
    struct sm_sender **senders;
    size_t sender_count;

    /* As standby. */
    struct sm_replica replica;
    cs_time current_at; /* when the store was last known to equal the master's; 0 for never */
    uint64_t unreadable_master; /* the GUID of a master whose last message could not be read */
    enum sm_copy why_unreadable;
    struct sm_mismatch mismatch;

    struct merge merge;
    struct foreign_sa foreign_sa;
};

/* Logs each change of the sections in which 'theirs' differs; that is NULL if it is unknown. */
void sm_sync_compare_settings(struct sm_sync *sync, const struct sm_config_digest *theirs,
                              const struct sm_peer *peer, struct sm_mismatch *mismatch);

cs_time sm_master_run(struct sm_sync *sync, uint64_t successor);
/* Sends those of the sender's requests that are due. */
void sm_master_send(struct sm_sync *sync, struct sm_sender *sender, const struct ib_address *to);
void sm_master_take_reply(struct sm_sync *sync, const struct ib_mad *mad);
void sm_master_drop_senders(struct sm_sync *sync);

/* For an authentic request. */
enum sm_sync_verdict sm_replica_take(struct sm_replica *replica,
                                     const struct sm_sync_request *request);
/* Forgets the master, but keeps its records. */
void sm_replica_leave(struct sm_replica *replica);
void sm_standby_answer(struct sm_sync *sync, struct ib_mad *mad);
void sm_standby_check_settings(struct sm_sync *sync);

cs_time sm_merge_run(struct sm_sync *sync);
/* For a request that is part of an offer. */
enum sm_sync_verdict sm_merge_receive(struct sm_sync *sync, const struct sm_sync_request *request);
void sm_merge_finish(struct merge *merge);

void sm_foreign_sa_listen(struct sm_sync *sync);

#endif
