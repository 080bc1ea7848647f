/* sm/election/election_private.h - the election's state, which its parts share: surveys and the
 * machine (election.c), other SMs' calls (calls.c), a standby's watch (watch.c), a master's handing
 * over (parting.c), the list of SMs (roster.c), the standbys' copies (mirror.c, shadow.c), how
 * current those are (succession.c), and what passes between two masters that meet (offer.c). */
#ifndef FM_SM_ELECTION_ELECTION_PRIVATE_H
#define FM_SM_ELECTION_ELECTION_PRIVATE_H

#include "sm/election/election.h"
#include "sm/smp/requester.h"
#include "sm/sync/sender.h"

#include <pthread.h>

enum {
    MOST_WAITING = 256,
    JUST_ASK = 0, /* as a request's index, like the next; others are commands */
    NUDGE = 0x100,
    TOP_PRIORITY = 15,
    WARM_STANDBYS = 2,
};

/* What other threads have asked for since the last turn. */
struct orders {
    uint64_t guid;
    bool restart;
    bool retire;
    struct sm_peers *survey;
    struct config *config;
    uint64_t handover; /* its number, or 0 */
    uint64_t successor;
};

struct watch {
    cs_time next_poll;
    cs_time next_reminder;
    cs_time heard_at;
    cs_time led_at; /* when it last answered as master, or the watch began */
    unsigned silent_polls;
    const char *verdict; /* why the watched SM is no longer to be relied on */
    cs_time verdict_at;
    bool handing_over; /* it was told to lead, and has not been seen to yet */
    bool yields;       /* this SM claims the lowest priority, lest it be handed the subnet back */
};

enum parting_cause {
    NOT_PARTING,
    FOR_A_BETTER_SM,
    ON_REQUEST,
    FOR_GOOD,
};

/* A master waits for its successor's copy before it hands over. */
struct parting {
    enum parting_cause cause;
    uint64_t successor;
    cs_time since, deadline;
    uint64_t request;    /* the number of the handover that is owed an outcome, or 0 */
    cs_time retire_by;   /* 0 unless this SM is stopping */
    uint64_t handed_by;  /* the SM that last handed over to this one, */
    cs_time handed_at;   /* when, */
    bool was_deliberate; /* and whether a person asked it to */
};

struct mirror {
    struct cs_queue *inbox;
    struct sm_sender **feeds; /* for each peer of 'known', while this SM is master */
    size_t feed_count;
    struct sm_replica replica;
    uint64_t unreadable_master; /* the GUID of a master whose last message could not be read */
    enum sm_copy why_unreadable;
    struct sm_discord discord;
    uint32_t tids;
    cs_counter *sent, *refused;
};

struct offer {
    struct store *own; /* or NULL */
    struct sm_sender *feed;
    struct ib_address master; /* whence the master's last message came; LID 0 if none has */
    cs_time expires;
    struct sm_replica incoming;
};

struct shadow {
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

struct sm_election {
    const struct sm_env *env; /* but not its config, which is the sweep's */
    struct config config;
    struct sm_config_digest digest;
    struct config_secret peer_key;
    struct cs_wakeup *wakeup;
    struct cs_wakeup *changed;
    struct cs_queue *calls;
    struct sm_requester *requester;
    struct cs_log_limit log_limit;
    cs_counter *refused_calls;
    cs_time now;

    struct ib_sm_info self;
    struct sm_role role;
    struct sm_peers *survey; /* under way, or NULL */
    size_t unanswered;       /* of its peers */
    unsigned nudges;
    cs_time next_nudge;
    struct sm_peers *known; /* the last one; never NULL */
    cs_time next_roll_call;
    bool claims_merger; /* see weigh_merger() */
    bool lost_its_link; /* as master, and has followed no SM since that it trusts */
    bool roster_is_stale;
    struct watch watch;
    struct parting parting;
    struct mirror mirror;
    struct shadow shadow;
    struct offer offer;
    cs_time current_at; /* when the store was last known to be the master's; 0 for never */
    uint64_t owes_acknowledgement_to;
    uint64_t passed_over;
    cs_time passed_over_until;

    pthread_mutex_t lock; /* guards the rest */
    struct orders orders;
    uint64_t surveys_ordered, handovers_ordered;
    struct sm_role published;
    struct sm_list sms;
    struct store *offered; /* for the sweep to take */
};

#define SAY_AT(election, level, ...)                                                     \
    cs_log_limited((election)->env->log, &(election)->log_limit, (election)->now, level, \
                   __VA_ARGS__)
#define SAY(election, ...) SAY_AT(election, CS_LOG_INFO, __VA_ARGS__)

void sm_election_enter(struct sm_election *election, enum ib_sm_state state);
/* Stands by, and watches the peer. */
void sm_election_follow(struct sm_election *election, const struct sm_peer *peer);
void sm_election_settle_priority(struct sm_election *election);
void sm_election_publish(struct sm_election *election);
/* What other SMs are told. */
struct ib_sm_info sm_election_face(const struct sm_election *election);
void sm_election_ask_watched(struct sm_election *election, uint32_t command, cs_time wait);

/* NULL if the survey does not have it. */
const struct sm_peer *sm_list_find(const struct sm_peers *survey, uint64_t guid);
bool sm_list_allows(const struct sm_election *election, uint64_t guid);
/* Says which peers have no say. */
void sm_list_judge(struct sm_election *election, struct sm_peers *survey);
/* How many known standbys would take over before this one. */
unsigned sm_list_rank(const struct sm_election *election);
void sm_list_publish(struct sm_election *election);

void sm_calls_listen(struct sm_election *election);
void sm_calls_answer(struct sm_election *election);

struct watch sm_watch_begin(cs_time now);
/* Sends the other master a trap if this SM outranks it. Returns whether it did. */
bool sm_watch_remind(struct sm_election *election);
void sm_watch_answered(struct sm_election *election);
void sm_watch_failed(struct sm_election *election, uint16_t status);

/* After a survey; 'heir' is the SM with a better claim, or NULL. */
void sm_parting_consider(struct sm_election *election, const struct sm_peer *heir);
void sm_parting_hand_over(struct sm_election *election, const struct sm_peer *peer);
void sm_parting_request(struct sm_election *election, uint64_t number, uint64_t successor);
void sm_parting_retire(struct sm_election *election);
/* The successor has taken over, or 'refusal' says why not. */
void sm_parting_conclude(struct sm_election *election, const char *refusal);
/* Ends the hold on the subnet that a deliberate handover gave, once it has no purpose. */
void sm_parting_review_hold(struct sm_election *election);

void sm_sync_listen(struct sm_election *election);
void sm_sync_finish(struct sm_election *election);
/* Call it after each change of the state, of the SM that is watched, or of 'known'. */
void sm_sync_regroup(struct sm_election *election);
/* NULL if there is none. */
struct sm_sender *sm_sync_feed(const struct sm_election *election, uint64_t guid);

/* Sends the feed's request, if one is due. */
void sm_sync_send(struct sm_election *election, struct sm_sender *feed,
                  const struct ib_address *to);

/* Call it before the state changes. */
void sm_freshness_enter(struct sm_election *election, enum ib_sm_state state);
void sm_freshness_note_cut(struct sm_election *election);
/* The copy of the master with that LID is current. */
void sm_freshness_note_copy(struct sm_election *election, fabric_lid lid);
/* That SM has just acted as master. */
void sm_freshness_note_master(struct sm_election *election, const struct ib_sm_info *master,
                              fabric_lid lid);

/* Sets this SM's state aside for the master that it is about to follow. */
void sm_offer_make(struct sm_election *election, uint64_t master);
/* For a master, with a request that is part of an offer. */
enum sm_sync_verdict sm_offer_take(struct sm_election *election,
                                   const struct sm_sync_request *request);
void sm_offer_finish(struct sm_election *election);

void sm_shadow_listen(struct sm_election *election);
void sm_shadow_finish(struct sm_election *election);

/* These return when they are next due. */
cs_time sm_watch_run(struct sm_election *election);
cs_time sm_parting_run(struct sm_election *election);
cs_time sm_sync_run(struct sm_election *election);
cs_time sm_offer_run(struct sm_election *election);
cs_time sm_shadow_run(struct sm_election *election);

#endif
