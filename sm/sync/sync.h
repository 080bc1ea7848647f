/* sm/sync/sync.h - replicates the master's store to the standbys.
 *
 *   master.c      picks the standbys that get a copy, and runs a sender (sender.c) for each SM
 *   standby.c     applies the master's stream to the store, and knows how fresh that copy is
 *   foreign_sa.c  under a master of another make, copies what its SA tells instead
 *   merge.c       when two subnets are joined, sends the losing master's state to the winner
 *
 * The election drives all of it, on its own thread. */
#ifndef FM_SM_SYNC_SYNC_H
#define FM_SM_SYNC_SYNC_H

#include "sm/peers.h"
#include "sm/sync/wire.h"

/* ---- The sending end of a stream to one other SM ----
 * It says what to send, and when. No I/O and no clock. */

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

struct sm_sync_flight {
    struct sm_sync_request request;
    uint32_t tid; /* these three are for whoever sends it */
    uint16_t lid;
    uint64_t token;
    cs_time due;    /* of the next send */
    unsigned sends; /* 0 once it is taken */
};

struct sm_sync_source {
    struct store_follower *changes; /* NULL until the copy begins */
    size_t first_copy_left;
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
    cs_time due; /* when it is to be run again */
    struct sm_mismatch mismatch;

    /* Private. */
    struct store *store;
    struct cs_wakeup *wakeup;
    struct sm_sync_source urgent, model; /* the model is large, so it waits for all else */
    uint64_t session;
    uint32_t oldest, next; /* the sequence numbers from the first up to the second are in flight */
    struct sm_sync_flight window[SM_SYNC_WINDOW];
    cs_time idle_until;
    uint32_t complete_at; /* the sequence number after SM_ITEM_COMPLETE; 0 until it is known */
    struct sm_config_digest told;
    bool has_told;
    struct sm_stream stream;
};

/* 'wakeup' is signalled when there are changes to send. */
struct sm_sender *sm_sender_create(uint64_t guid, struct store *store, struct cs_wakeup *wakeup);
void sm_sender_destroy(struct sm_sender *sender);

/* Only a few may follow the store, so one that is no longer chosen must let go at once. */
void sm_sender_end_if_unchosen(struct sm_sender *sender);
/* For an fm. Returns a request that is to be sent now, until there is none. */
struct sm_sync_flight *sm_sender_run(struct sm_sender *sender, const struct sm_config_digest *own,
                                     cs_time now);
/* NULL if it awaits no such reply. */
struct sm_sync_flight *sm_sender_awaits(struct sm_sender *sender, uint32_t tid);
void sm_sender_answered(struct sm_sender *sender, struct sm_sync_flight *flight,
                        const struct sm_sync_reply *reply, cs_time now);
/* 'status' is from sm_sync_read_reply(). */
void sm_sender_refused(struct sm_sender *sender, uint16_t status, cs_time now);
/* That SM is of another make. */
void sm_sender_note_foreign(struct sm_sender *sender, cs_time now);

/* Has an SM that was given up on asked again now. */
void sm_sender_hurry(struct sm_sender *sender);
/* Whether its copy is complete, or it has shown since then that it can take none. */
bool sm_sender_is_settled(const struct sm_sender *sender, cs_time since);

/* ---- The whole ---- */

enum {
    SM_LID_BITS = 16
};

/* How far the store can be trusted to hold what earlier masters did. */
struct sm_freshness {
    uint64_t lids;      /* of the last four masters whose final state it has; see sm_lids_with() */
    bool is_recent;     /* the copy was current so lately that no other master can have done much */
    bool was_cut_off;   /* this SM has lost its link since, so they may have gone on without it */
    bool missed_policy; /* the last master was an fm, and the copy was not current */
    bool is_of_foreign; /* the last master was of another make */
};

/* A set of up to four LIDs in one number. Adding a fifth drops the oldest. */
bool sm_lids_include(uint64_t lids, fabric_lid lid);
uint64_t sm_lids_with(uint64_t lids, fabric_lid lid);

struct sm_sync_status {
    struct sm_config_digest digest; /* of this SM's config */
    bool abstains;                  /* that differs from the master's, so it will not take over */
    struct sm_freshness freshness;
};

struct sm_sync;

/* 'wakeup' is the election's. 'sweep' is signalled when a policy or an offer has come. */
struct sm_sync *sm_sync_create(const struct sm_view *view, struct cs_wakeup *wakeup,
                               struct cs_wakeup *sweep);
void sm_sync_destroy(struct sm_sync *sync);

/* Both return when they are next due. 'successor' is the GUID of the SM that is about to be handed
 * the subnet, and so gets a copy whatever its rank; or 0. */
cs_time sm_sync_run(struct sm_sync *sync, uint64_t successor);
cs_time sm_sync_run_foreign_sa(struct sm_sync *sync);

/* Call it after the view's config has changed. */
void sm_sync_note_config(struct sm_sync *sync);
/* Call it after the view's state, 'other' or 'known' has changed. */
void sm_sync_note_peers(struct sm_sync *sync);
/* Call it before the view's state becomes 'state'. */
void sm_sync_note_state(struct sm_sync *sync, enum ib_sm_state state, bool has_successor);
/* This SM became master by HANDOVER, and not because the last one failed. */
void sm_sync_note_handover(struct sm_sync *sync);
void sm_sync_note_link_down(struct sm_sync *sync);
/* That SM has just acted as master. */
void sm_sync_note_master(struct sm_sync *sync, const struct ib_sm_info *master, fabric_lid lid);

/* Sets this SM's state aside, to be offered to the master that it is about to stand by for. */
void sm_sync_make_offer(struct sm_sync *sync, uint64_t master);
/* What another SM has offered, for the caller to destroy; or NULL. Safe from any thread. */
struct store *sm_sync_take_offer(struct sm_sync *sync);

const struct sm_sync_status *sm_sync_status(const struct sm_sync *sync);
enum sm_copy sm_sync_own_copy(const struct sm_sync *sync);
/* NULL unless this SM is master, and knows that one. */
struct sm_sender *sm_sync_sender(const struct sm_sync *sync, uint64_t guid);
/* NULL if that SM has not told them. */
const struct sm_config_digest *sm_sync_settings_of(const struct sm_sync *sync, uint64_t guid);
/* Whether the answers of the last three may have changed since the last call. */
bool sm_sync_take_news(struct sm_sync *sync);

#endif
