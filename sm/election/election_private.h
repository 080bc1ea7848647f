/* sm/election/election_private.h - the state that the files of sm/election/ share.
 *
 *   election.c  the machine: SMState, the priority that is claimed, and what other threads read
 *   sminfo.c    SMInfo on the wire: this SM's Gets and Sets, and its answers to those of others
 *   query.c     asks the SMs that a sweep found, and decides who is master
 *   polling.c   a standby polls the master
 *   handover.c  a master hands over
 */
#ifndef FM_SM_ELECTION_ELECTION_PRIVATE_H
#define FM_SM_ELECTION_ELECTION_PRIVATE_H

#include "cs/mailbox.h"
#include "sm/election/election.h"
#include "sm/smp/requester.h"

#include <pthread.h>

enum {
    TOP_PRIORITY = 15,
    /* In place of the control of a Set, such as IB_SM_HANDOVER. */
    GET = 0,
    EARLY_GET = 0x100, /* its failure says nothing */
};

/* Reasons to claim TOP_PRIORITY. */
struct claims {
    bool was_chosen; /* `fmctl handover` made this SM master */
    bool wins_merge; /* see weigh_merge() */
    bool reclaims;   /* a barred SM is master, after 'lost_link' */
    bool lost_link;  /* as master, and has stood by only for barred SMs since */
};

struct query {
    struct sm_peers *found; /* NULL unless a query is under way */
    size_t unanswered;
    unsigned early_polls;
    cs_time next_early_poll, next_poll;
    struct fabric_name silent_peer; /* of the last query */
};

struct polling {
    cs_time next_poll;
    cs_time next_reminder;
    cs_time heard_at;
    cs_time led_at; /* when it last answered as master, or polling began */
    unsigned silent_polls;
    const char *failure; /* why the polled SM is to be given up, or NULL */
    cs_time give_up_at;
    bool handing_over; /* it was sent HANDOVER, and has not answered as master yet */
    bool yields;       /* this SM claims priority 0, so that it is not handed the subnet back */
};

enum handover_cause {
    NO_HANDOVER,
    FOR_A_BETTER_SM,
    ON_REQUEST,
    ON_STOP,
};

struct handover {
    /* From this SM, which first waits until the successor has its copy. */
    enum handover_cause cause;
    uint64_t successor;
    cs_time since, deadline;
    uint64_t request; /* the ticket that is owed an outcome, or 0 */
    uint64_t served;
    const char *refusal;
    cs_time retire_by; /* 0 unless this SM is stopping */
    bool retired;

    /* To this SM. */
    uint64_t handed_by;
    cs_time handed_at;
    uint64_t owes_acknowledge; /* to that GUID, or 0 */
};

struct sm_election {
    struct sm_view view;
    struct sm_sync *sync;
    struct cs_wakeup *wakeup, *changed;
    struct cs_mailbox *mailbox;
    struct cs_log_limit log_limit;

    struct sm_requester *requester;
    struct cs_queue *requests; /* other SMs' Gets and Sets */
    cs_counter *refused;

    uint64_t term;
    struct claims claims;
    struct query query;
    struct polling polling;
    struct handover handover;
    uint64_t passed_over; /* see sm_choose() */
    cs_time passed_over_until;

    pthread_mutex_t lock; /* guards the rest */
    struct sm_role role;
    struct sm_list sms;
};

void sm_election_enter(struct sm_election *election, enum ib_sm_state state);
void sm_election_stand_by(struct sm_election *election, const struct sm_peer *peer);
/* 'peer' may be NULL. */
void sm_election_set_other(struct sm_election *election, const struct sm_peer *peer);
void sm_election_update_priority(struct sm_election *election);
void sm_election_publish(struct sm_election *election);
bool sm_election_is_ineligible(const struct sm_election *election);
/* What other SMs are told. */
struct ib_sm_info sm_election_sminfo(const struct sm_election *election);

void sm_sminfo_listen(struct sm_election *election);
void sm_sminfo_answer(struct sm_election *election);
/* 'peer' is an index into the query under way, or else into the known peers. */
void sm_sminfo_ask(struct sm_election *election, uint32_t peer, uint32_t control, bool once);
void sm_sminfo_ask_polled(struct sm_election *election, uint32_t control, cs_time wait);

/* Like sm_outranks(), but a tie does not unseat a master for an SM that is none. */
bool sm_displaces(const struct ib_sm_info *a, const struct ib_sm_info *b);
void sm_query_begin(struct sm_election *election, struct sm_peers *found);
void sm_query_conclude(struct sm_election *election);

struct polling sm_polling_begin(cs_time now);
/* Sends the other master trap 144 if this SM would displace it. Returns whether it did. */
bool sm_polling_remind(struct sm_election *election);
void sm_polling_answered(struct sm_election *election);
void sm_polling_failed(struct sm_election *election, uint16_t status);

/* After a query; 'better' is the SM that ought to be master instead, or NULL. */
void sm_handover_consider(struct sm_election *election, const struct sm_peer *better);
void sm_handover_send(struct sm_election *election, const struct sm_peer *peer);
void sm_handover_request(struct sm_election *election, uint64_t ticket, uint64_t successor);
void sm_handover_retire(struct sm_election *election);
/* The successor has taken over, or 'refusal' says why not. */
void sm_handover_conclude(struct sm_election *election, const char *refusal);
/* A master that `fmctl handover` chose claims TOP_PRIORITY. This drops the claim once the old
 * master has left, or this SM would stay master without it. */
void sm_handover_review_priority(struct sm_election *election);

/* These return when they are next due. */
cs_time sm_query_run(struct sm_election *election);
cs_time sm_polling_run(struct sm_election *election);
cs_time sm_handover_run(struct sm_election *election);

#endif
