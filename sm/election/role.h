/* sm/election/role.h - which role this SM takes, given what other SMs say. Pure: no I/O and no
 * clock. */
#ifndef FM_SM_ELECTION_ROLE_H
#define FM_SM_ELECTION_ROLE_H

#include "fabric/names.h"
#include "ib/family.h"

/* A port that says it runs an SM. */
struct sm_peer {
    uint64_t guid;
    fabric_lid lid;
    struct fabric_name name;
    struct fabric_route route;
    uint64_t m_key; /* of its port */
    bool answered;
    bool awaited; /* by the survey that is under way */
    bool ignored; /* it has no say in the election */
    bool barred;  /* it would undo the tenants, so it gets the subnet only on a person's order */
    struct ib_sm_info info;
};

struct sm_peers {
    uint64_t number;
    fabric_lid own_lid, own_sm_lid;
    bool serves_most; /* of the end ports, and its own, name this SM as theirs */
    bool hurried;     /* peers that were silent last time get one try only */
    bool is_unfit;    /* this SM cannot manage the fabric */
    bool has_tenants;
    uint64_t policy; /* see sm_config_digest_policy() */
    size_t served_count;
    const uint64_t
        *served; /* the GUIDs of the live ports that name this SM; they lie after 'peers' */
    size_t count;
    struct sm_peer peers[];
};

enum sm_move {
    SM_LEAD,
    SM_FOLLOW,    /* stand by, and watch the peer */
    SM_HAND_OVER, /* the same, after telling it to lead */
    SM_CONTEST,   /* the peer is master too, and ought to hand over: write nothing until it has */
};

struct sm_choice {
    enum sm_move move;
    const struct sm_peer *peer; /* NULL for SM_LEAD */
};

/* An fm shows what it is by the upper half of its ActCount, so that no other SM is sent its
 * messages. This gives the count after one more activity. */
uint32_t sm_next_act_count(uint32_t act_count);
bool sm_is_fm(const struct ib_sm_info *info);

/* Higher priority wins, then the lower GUID. */
bool sm_outranks(const struct ib_sm_info *a, const struct ib_sm_info *b);
/* The same, but a tie does not unseat a master for an SM that is none. */
bool sm_displaces(const struct ib_sm_info *a, const struct ib_sm_info *b);

/* Whether it is there, may become master, and has that SM_Key. */
bool sm_is_candidate(const struct sm_peer *peer, uint64_t key);
/* The highest-ranking master among the peers, or NULL. */
const struct sm_peer *sm_best_master(const struct sm_peers *survey);

/* For an SM that is discovering or master. 'passed_over' is the GUID of an SM that was waited for
 * in vain, or 0. */
struct sm_choice sm_choose(const struct ib_sm_info *self, const struct sm_peers *survey,
                           uint64_t passed_over);

/* The state after another SM's command. False if the command is not allowed in this state. */
bool sm_obey(enum ib_sm_state *state, uint32_t command);

#endif
