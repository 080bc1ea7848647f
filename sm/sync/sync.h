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
#include "sm/sync/sender.h"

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
