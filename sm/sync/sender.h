/* sm/sync/sender.h - the master's end of the mirror, for one other SM: says what to send it, and
 * when. One request is in flight at a time. No I/O and no clock. */
#ifndef FM_SM_SYNC_SENDER_H
#define FM_SM_SYNC_SENDER_H

#include "sm/sync/replica.h"

struct sm_sender {
    uint64_t guid;
    bool chosen;   /* to get the records, and not only to compare settings */
    bool is_offer; /* it goes to a master; see sm/sync/offer.c */

    /* What is known of that SM. */
    enum sm_copy copy;
    cs_time judged_at; /* when it last answered, or was given up on */
    bool abstains;
    bool knows_settings;
    struct sm_config_digest settings;
    uint64_t policy; /* see sm_edition_stamp() */

    /* For whoever sends. */
    struct sm_sync_request request;
    uint32_t tid;
    uint16_t lid; /* that it went to */
    uint64_t token;
    struct sm_discord discord;

    /* Private. */
    struct store *store;
    struct cs_wakeup *wakeup;
    struct store_follower *changes;
    size_t first_copy_left;
    bool completed; /* the stream has said so */
    unsigned sends; /* of 'request'; 0 once it is settled */
    cs_time due;
    struct sm_config_digest told;
    bool has_told;
    struct sm_stream stream;
};

/* 'wakeup' is signalled when there are changes to send. */
struct sm_sender *sm_sender_create(uint64_t guid, struct store *store, struct cs_wakeup *wakeup);
void sm_sender_destroy(struct sm_sender *feed);

/* Only a few may follow the store, so one that is no longer chosen must let go at once. */
void sm_sender_end_if_unchosen(struct sm_sender *feed);
/* For an fm. If 'request' is to be sent now, returns the time to wait for its reply; or else 0. */
cs_time sm_sender_run(struct sm_sender *feed, const struct sm_config_digest *own, cs_time now);
cs_time sm_sender_due(const struct sm_sender *feed);
bool sm_sender_awaits(const struct sm_sender *feed, uint32_t tid);
void sm_sender_answered(struct sm_sender *feed, const struct sm_sync_reply *reply, cs_time now);
/* 'status' is from sm_sync_read_reply(). */
void sm_sender_refused(struct sm_sender *feed, uint16_t status, cs_time now);
/* That SM is of another make. */
void sm_sender_note_foreign(struct sm_sender *feed, cs_time now);

/* Has an SM that was given up on asked again now. */
void sm_sender_hurry(struct sm_sender *feed);
/* Whether it holds all there is, or has shown since then that it cannot. */
bool sm_sender_is_settled(const struct sm_sender *feed, cs_time since);

#endif
