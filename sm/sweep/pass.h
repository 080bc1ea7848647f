/* sm/sweep/pass.h - the working state of one sweep, which its stages share, and how they send
 * requests. Only the sweep's thread touches it. */
#ifndef FM_SM_SWEEP_PASS_H
#define FM_SM_SWEEP_PASS_H

#include "fabric/blocks.h"
#include "fabric/finding.h"
#include "fabric/levels.h"
#include "route/unicast.h"
#include "route/verify/overlap.h"
#include "sm/admission/guard.h"
#include "sm/discover/suspects.h"
#include "sm/election/election.h"
#include "sm/lid_cache.h"
#include "sm/plan/balance.h"
#include "sm/plan/qos.h"
#include "sm/policy/in_force.h"
#include "sm/program/groups.h"
#include "sm/smp/requester.h"

enum sm_enforcement {
    SM_ENFORCEMENT_AS_IS,
    SM_ENFORCEMENT_OFF,
    SM_ENFORCEMENT_ON,
};

struct sm_port_work {
    bool read;         /* its PortInfo was answered, or is trusted, so it can be written */
    bool found_active; /* for a switch's port 0: any of its ports was */
    bool stale;        /* its switch's change flag was cleared after it was last read */
    bool held;         /* something is wrong with it: its link stays in Init */
    bool timers_wait;  /* they are all that differs, so they go with the Set that arms it */
    bool needs_bounce; /* its live link can only be put right by training it again */
    bool dropped;      /* its link went down in this sweep */
    bool to_bounce;    /* on a person's order */
    bool admits;       /* it is live, and its map lacks an SL that is in use */
    bool m_key_sent;
    uint8_t general_info_tries;

    bool pkeys_sound; /* no request for its P_Key table has failed */
    bool pkeys_fit;   /* all that the config gives it */
    bool pkeys_resent;
    bool pkeys_lost;     /* it does not store what it is sent */
    uint8_t enforcement; /* enum sm_enforcement */

    /* For discovery. */
    bool probed;
    bool probe_failed;
    bool assumed;          /* the far end is silent, so it is taken from the last sweep */
    bool trusted;          /* it is taken from there without asking */
    bool turned_away;      /* the far end is an impostor, and is not in the model */
    fabric_port_id claim;  /* what a probe found at the other end */
    uint64_t claimed_guid; /* the node GUID that it gave */
    const char *doubt;     /* why its link does not believe it, or NULL */
    uint64_t m_key;        /* to which this end port has answered, until its PortInfo is read */
};

enum sm_table_progress {
    SM_TABLE_UNTOUCHED,
    SM_TABLE_WRITING,
    SM_TABLE_FAILED, /* no more blocks are tried in this sweep */
};

struct sm_node_work {
    fabric_node_id before; /* in the last sweep's model */
    bool trusted;          /* it is taken from there without asking */
    bool read;             /* its SwitchInfo was */
    bool held;             /* its tables cannot be relied on: its new links stay in Init */
    enum sm_table_progress table;
    bool table_failed[FABRIC_TABLE_KINDS];
    bool mft_unknown;
    bool answers_all;  /* its M_Key is not to guard Gets for now */
    bool flag_cleared; /* by which it says that a port has changed */
};

/* The way from the tables in force to the plan's. */
struct sm_transition {
    enum sm_transition_phase {
        SM_PROVING,
        SM_PRUNING,
        SM_WITHDRAWING,
        SM_MOVING,
    } phase;
    bool includes_stuck;         /* switches that refused their last write */
    bool has_failed;             /* at another switch than those */
    struct route_port_cdg waits; /* of the tables that it ends with */
    struct fabric_lft **wanted;  /* borrowed; NULL for nodes that are not written */
    struct route_overlap overlap;
};

/* Discovery follows links in this order. */
enum sm_probing {
    SM_PROBING_SOUND_LINKS,
    SM_PROBING_AVOIDED_LINKS, /* directed routes should not depend on them either */
    SM_PROBING_NEW_LINKS,
};

struct sm_balance {
    bool bringing_up; /* no link between switches was live, and no sweep has finished since */
    bool drifting;
    cs_time next_step;     /* of the drift, or CS_NEVER */
    unsigned drifted;      /* steps so far */
    unsigned yields;       /* steps in a row that gave way to a trap */
    unsigned false_starts; /* of the dry run that is wanted */
    struct sm_rebalance under_way[SM_REBALANCE_KINDS];
};

/* What lasts from sweep to sweep. */
struct sm_memory {
    const struct sm_env *env;
    struct sm_election *election;
    struct sm_requester *requester;
    struct sm_lid_cache *leases;
    struct sm_guard *guard;
    struct sm_policy *policy;
    uint64_t policy_serial, policy_digest; /* of the env's config; see sm_config_digest_policy() */
    const atomic_bool *cancelled;
    atomic_bool has_progressed;   /* for the watchdog */
    const atomic_bool *disturbed; /* cancelled, or a trap is waiting */
    struct sm_suspects suspects;
    cs_counter *overlaps, *routes_paused;
    struct cs_log_limit membership_limit;
    struct sm_balance balance;
    struct sm_groups groups;
    bool lanes_left_over; /* an earlier SM's were found, so they are managed even on one lane */
    bool follows_fm;      /* the last other master that it saw is an fm */
    uint8_t label_of_sl[FABRIC_SLS]; /* that the nodes' finished tables are for */
    struct fabric *fabric;           /* as the last full sweep left it; may be NULL */
    uint64_t term;                   /* in which we were master when that was so, or 0 */
    uint64_t led_term;               /* the last in which the election let a sweep write */
    uint64_t succeeded_term;         /* the last in which the store was held against the fabric */
    fabric_lid
        stranger_lid; /* of a rival in this term that has no copy of the state to go on from */
    fabric_lid top;   /* never lowered, so that a host's leaving writes no SwitchInfo */
    struct route_cache *route_cache;
    struct route_trees trees;  /* of the last plan that passed its check */
    unsigned lanes;            /* likewise */
    bool tables_unproved;      /* the switches hold a mixture of that plan and the one before */
    uint32_t epoch;            /* counts the sweeps that read the fabric */
    uint32_t hosts_checked_at; /* the epoch of the last sm_check_hosts() */
    unsigned blind_sweeps; /* in a row, that could not see every place where a master might be */
};

struct sm_pass {
    struct sm_memory *memory;
    const struct sm_env *env;
    const struct fabric *previous; /* may be NULL */
    struct fabric *fabric;
    struct sm_role role;
    cs_time began_at, now;
    uint64_t resends, rechecked_resends; /* so far, and when ports were last read again */
    unsigned round;                      /* how often the current stage has been called before */
    cs_time wake_at;      /* for a stage that is waiting: when to call it at the latest, or 0 */
    unsigned activations; /* tries so far */

    /* What is asked of it. */
    bool hurried;   /* something broke: nodes that were silent last time get one try only */
    bool thorough;  /* a person asked: everything is read back */
    bool alarmed;   /* a trap waits for the next sweep */
    bool may_drift; /* a step is due */
    bool ends_adaptive_routing; /* on a person's order */
    bool rebalancing[SM_REBALANCE_KINDS];

    /* What discovery and the election hand on. */
    bool incremental; /* see sm/discover/trust.h */
    bool in_charge;   /* the last model is from this term as master */
    enum sm_probing probing;
    uint64_t arrival_key; /* the M_Key of the probe whose answer is being handled */
    bool *suspects;       /* for each node of 'previous' */
    uint64_t survey;
    uint64_t term; /* 0 until the election has let this sweep write */
    enum sm_doubt doubt;
    bool undoes_partitions;
    bool has_blind_spot;
    bool began_as_standby;

    /* Side tables, for each port or node of 'fabric'. */
    struct sm_port_work *ports;
    struct sm_node_work *nodes;
    size_t port_room, node_room;

    /* Routing. */
    struct route_lids *lids;
    struct route_hints hints;
    struct route_tables plan;
    struct sm_transition transition;
    struct fabric *scratch; /* for a dry run */
    fabric_lid top;
    unsigned lanes; /* that the lane maps are to give each class */
    struct sm_labels labels;
    bool lanes_deferred; /* live ports get theirs after the routes */
    bool lanes_pending;  /* and have not got them yet */
    bool lanes_failed;   /* some maps could not be written, so routes must do with one lane */
    bool kept_tables;
    bool rerouted;
    bool balancing;                /* the plan moves working routes by choice */
    struct fabric_levels rewrites; /* the switches that are yet to be looked at for one */

    /* Groups. */
    uint32_t mft_blocks_scanned;
    struct sa_updates *updates;
    cs_time updates_at;
    struct route_multicast *multicast;

    /* The outcome. */
    uint64_t blocks_written; /* of unicast tables */
    uint64_t routes_moved;   /* that worked, and that a repair had to move */
    uint64_t routes_paused;  /* that worked, and that were withdrawn for a moment */
    struct fabric_findings problems;
    char routing[FABRIC_FINDING_SIZE];
    bool port_is_down;
    bool discovered;
    bool recalled;         /* 'fabric' has all that was known of the tables */
    bool fabric_moved;     /* it is no longer as it was read: sweep again at once */
    bool sweep_again;      /* the same, but this sweep may go on */
    bool gave_way;         /* it stopped balancing for a trap's sake */
    bool overlap_may_loop; /* so entries were withdrawn first */
    bool rebalanced[SM_REBALANCE_KINDS];
};

/* One request. 'port' is FABRIC_NONE for the local port, before or without a model. */
struct sm_call {
    const struct sm_op *op;
    fabric_port_id port;
    uint32_t block;
};

struct sm_op {
    uint8_t method;
    uint16_t attribute;
    bool beyond; /* goes to whatever is at the other end of the port's cable */
    bool send_once;
    bool presumes_extended_speeds; /* of a port that is yet to be read */
    bool tries_key;                /* its block says which generation of M_Keys to send */
    uint16_t least_wait_ms;
    void (*fill)(struct sm_pass *pass, struct sm_call call, uint8_t *data);
    bool (*answered)(struct sm_pass *pass, struct sm_call call, const uint8_t *data);
    void (*failed)(struct sm_pass *pass, struct sm_call call, uint16_t status);
};

/* The requester through which every sweep in 'pass' will talk. */
struct sm_requester *sm_pass_create_requester(struct sm_pass *pass, const struct sm_env *env,
                                              struct cs_wakeup *wakeup);

enum sm_start {
    SM_NEW_MODEL,
    SM_READ_MODEL,  /* the last one, which it does not change */
    SM_AMEND_MODEL, /* the last one's tables; there are no side tables for ports */
};

void sm_pass_begin(struct sm_pass *pass, struct sm_memory *memory, enum sm_start start);
/* Drops what is in flight: later replies change nothing. */
void sm_pass_end(struct sm_pass *pass);

void sm_pass_ask(struct sm_pass *pass, const struct sm_op *op, fabric_port_id port, uint32_t block);
/* Records a fault that names the port, the attribute and the status, and doubts the node. */
void sm_pass_report(struct sm_pass *pass, struct sm_call call, uint16_t status);
/* In its place, for a request that the sweep can do without. */
void sm_pass_ignore(struct sm_pass *pass, struct sm_call call, uint16_t status);
/* Gives the SA a copy of the model as it is now. */
void sm_pass_serve(struct sm_pass *pass);

fabric_node_id sm_pass_add_node(struct sm_pass *pass, const struct fabric_node_info *info);

/* Writes the data of a PortInfo Set: the port's image, with that change. */
void sm_pass_fill_port(const struct sm_pass *pass, fabric_port_id port,
                       const struct ib_port_change *change, uint8_t *data);
void sm_pass_fill_switch(const struct sm_pass *pass, const struct fabric_node *node,
                         const struct fabric_switch_info *wanted, uint8_t *data);

/* As 'answered' handlers: put a reply into the model, and keep its image. */
bool sm_pass_take_port(struct sm_pass *pass, struct sm_call call, const uint8_t *data);
bool sm_pass_take_switch(struct sm_pass *pass, struct sm_call call, const uint8_t *data);

/* Brings the model of one port up to date. */
extern const struct sm_op sm_reread_port;

/* The port as the last full sweep had it, or NULL. */
const struct fabric_port *sm_pass_port_before(const struct sm_pass *pass, fabric_port_id port);
const struct fabric_node *sm_pass_node_before(const struct sm_pass *pass, fabric_node_id node);

#endif
