/* sm/sync/sender.h - the sending end of a stream to one other SM: says what to send, and when.
 * One request is in flight at a time. No I/O and no clock. */
#ifndef FM_SM_SYNC_SENDER_H
#define FM_SM_SYNC_SENDER_H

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

/* The sections of another SM's settings that differ from this one's. */
struct sm_mismatch {
    unsigned seen, logged;
    cs_time agreed_at; /* when those two were last equal */
};

struct sm_sender {
    uint64_t guid;
    bool chosen;   /* to get the records, and not only to compare settings */
    bool is_offer; /* it goes to a master; see sm/sync/merge.c */

    /* What is known of that SM. */
    enum sm_copy copy;
    cs_time judged_at; /* when it last answered, or was given up on */
    bool abstains;
    bool knows_settings;
    struct sm_config_digest settings;
    uint64_t policy; /* see sm_edition_stamp() */

    /* For whoever sends. */
    struct sm_sync_request request;
    cs_time due; /* when it is to be run again */
    uint32_t tid;
    uint16_t lid; /* that it went to */
    uint64_t token;
    struct sm_mismatch mismatch;

    /* Private. */
    struct store *store;
    struct cs_wakeup *wakeup;
    struct store_follower *changes;
    size_t first_copy_left;
    bool completed; /* SM_ITEM_COMPLETE is in the stream */
    unsigned sends; /* of 'request'; 0 once it is settled */
    struct sm_config_digest told;
    bool has_told;
    struct sm_stream stream;
};

/* 'wakeup' is signalled when there are changes to send. */
struct sm_sender *sm_sender_create(uint64_t guid, struct store *store, struct cs_wakeup *wakeup);
void sm_sender_destroy(struct sm_sender *sender);

/* Only a few may follow the store, so one that is no longer chosen must let go at once. */
void sm_sender_end_if_unchosen(struct sm_sender *sender);
/* For an fm. If 'request' is to be sent now, returns the time to wait for its reply; or else 0. */
cs_time sm_sender_run(struct sm_sender *sender, const struct sm_config_digest *own, cs_time now);
bool sm_sender_awaits(const struct sm_sender *sender, uint32_t tid);
void sm_sender_answered(struct sm_sender *sender, const struct sm_sync_reply *reply, cs_time now);
/* 'status' is from sm_sync_read_reply(). */
void sm_sender_refused(struct sm_sender *sender, uint16_t status, cs_time now);
/* That SM is of another make. */
void sm_sender_note_foreign(struct sm_sender *sender, cs_time now);

/* Has an SM that was given up on asked again now. */
void sm_sender_hurry(struct sm_sender *sender);
/* Whether its copy is complete, or it has shown since then that it can take none. */
bool sm_sender_is_settled(const struct sm_sender *sender, cs_time since);

#endif
