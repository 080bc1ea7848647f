/* sm/election/election.h - answers SMInfo, asks the other SMs, and owns this SM's role.
 * It is a machine of its own, so that no sweep or routing can delay an answer to another SM.
 * Apart from its machine, these are safe from any thread. */
#ifndef FM_SM_ELECTION_ELECTION_H
#define FM_SM_ELECTION_ELECTION_H

#include "sm/sync/sync.h"

struct sm_role {
    enum ib_sm_state state;
    uint64_t term;                  /* grows with each change of state, and each handover to us */
    uint64_t queries_served;        /* the last ticket of sm_election_query() that was acted on */
    struct fabric_name silent_peer; /* one that did not answer that query, or empty */
    struct sm_freshness freshness;
    bool has_other;
    struct sm_peer other; /* another master, or the SM that is expected to become it */
    bool abstains;        /* its settings differ from the master's, so it will not take over */
    bool reclaims;        /* a barred SM took the subnet from it, so it claims the top priority */
    bool is_unfit;        /* it cannot manage this fabric, so it will not take over */
    bool retired;         /* see sm_election_retire() */

    uint64_t handovers_served;    /* see sm_election_hand_over() */
    const char *handover_refusal; /* why the last one failed, or NULL */
};

struct sm_listed {
    struct sm_peer peer;
    bool is_self;
    bool is_allowed;
    bool key_differs;
    bool is_ready; /* a standby that could take over from this master now */
    enum sm_copy copy;
    bool knows_settings;
    unsigned differing; /* sections, from this SM's; see sm_config_digest_compare() */
};

/* This SM, unless it only observes, and the others as of the last query. */
struct sm_list {
    size_t count;
    struct sm_listed *items; /* for the caller to free */
};

bool sm_list_has_ready(const struct sm_list *sms);

#define SM_WHY_BARRED "it would undo the partitions, and is not in Security/AllowedManagers"

/* Of a peer that is ignored. */
const char *sm_why_ignored(const struct sm_peer *peer, bool is_allowed);

struct sm_election;

/* Signals 'changed' whenever the role changes. */
struct sm_election *sm_election_create(const struct sm_env *env, struct cs_wakeup *changed);
void sm_election_destroy(struct sm_election *election);
struct cs_machine sm_election_machine(struct sm_election *election);

struct sm_role sm_election_role(struct sm_election *election);
/* Gives the model this SM and those that answered the last query. */
void sm_election_list_managers(struct sm_election *election, struct fabric *fabric);

struct sm_list sm_election_list(struct sm_election *election);

void sm_election_reconfigure(struct sm_election *election, const struct config *config);
/* Makes the standby with that port GUID master, or the best one for 0. The outcome is in the
 * role once its 'handovers_served' reaches the ticket that is returned. */
uint64_t sm_election_hand_over(struct sm_election *election, uint64_t guid);
/* Hands over if this SM is master, and leaves the election for good. The role says 'retired'
 * within SM_LONGEST_RETIREMENT. */
#define SM_LONGEST_RETIREMENT (600 * CS_MS)
void sm_election_retire(struct sm_election *election);

/* The state of a master that has given way to this one, for the caller to destroy; or NULL. Its
 * leases name the ports that it served. */
struct store *sm_election_take_offer(struct sm_election *election);

/* Says which port this SM is on. */
void sm_election_identify(struct sm_election *election, uint64_t guid);
/* Goes back to discovering, since contact with the fabric was lost. */
void sm_election_restart(struct sm_election *election);
/* Takes over 'found', gets each peer's SMInfo, and then decides the role. Returns a ticket. */
uint64_t sm_election_query(struct sm_election *election, struct sm_peers *found);

enum sm_move {
    SM_LEAD,
    SM_FOLLOW,    /* stand by, and poll the peer */
    SM_HAND_OVER, /* the same, after sending it HANDOVER */
    SM_CONTEST,   /* the peer is master too, and ought to hand over: write nothing until it has */
};

struct sm_choice {
    enum sm_move move;
    const struct sm_peer *peer; /* NULL for SM_LEAD */
};

/* The election's rule, for an SM that is discovering or master. Pure. 'passed_over' is the GUID of
 * a better SM that was waited for and did not take over, or 0. */
struct sm_choice sm_choose(const struct ib_sm_info *self, const struct sm_peers *found,
                           uint64_t passed_over);

#endif
