/* route/verify/state.h - what the checker knows after a check. It has read all of it from the model
 * and the LFTs itself. Only this folder and route/transition.c look inside. */
#ifndef FM_ROUTE_VERIFY_STATE_H
#define FM_ROUTE_VERIFY_STATE_H

#include "route/lanes.h"
#include "route/verify/check.h"
#include "route/verify/lft_diff.h"
#include "route/verify/port_cdg.h"

/* What lies behind a port of a switch. */
struct route_hop {
    fabric_node_id next; /* as route_switch_beyond() */
    uint16_t trees;      /* as bits: the multicast trees that have its link */
    uint8_t arrival;     /* the number of the port at 'next' */
    bool is_routed : 1;  /* it leads to 'next', and routes need not keep off it */
    bool is_live : 1;    /* as route_live_switch_beyond() */
    bool may_be_used : 1;
    bool joins_switches : 1;
};

/* All zero for a node that is no switch. */
struct route_checked_switch {
    struct fabric_lft *table; /* as checked; it reaches up to the top */
    const uint8_t *exits;     /* of that table */
    const struct fabric_lft *held;
    fabric_port_id first_port;
    uint8_t port_count;
    bool is_in_sight;
    bool is_frozen;
    bool is_to_be_rewritten;
    bool is_confirmed; /* all of 'held' is */
    bool knows_diff;
    struct route_lft_diff diff; /* between 'held' and 'table' */
    uint32_t component;         /* a number that connected switches share; 0 if out of sight */
    uint32_t broken;            /* entries */
    fabric_lid first_broken;
    uint8_t tree_exits[ROUTE_TREES];
    uint32_t marks; /* these two are zero between checks */
    uint32_t searched;
};

/* Where a LID leaves the switches. */
struct route_egress {
    fabric_node_id node; /* FABRIC_NONE if no switch can reach it */
    fabric_port_id owner;
    uint8_t exit;
};

struct route_checker {
    struct fabric *snapshot; /* NULL if nothing is kept */
    /* Its fabric is the snapshot, and its LIDs are a copy. */
    struct route_job job;
    struct fabric_lids *lids;
    struct fabric_lft *empty_lft;

    struct route_checked_switch *nodes;
    struct route_hop *hops;        /* for each port */
    struct route_egress *egresses; /* for each LID */
    fabric_node_id *switches;      /* in the order of their ids */
    size_t switch_count;

    size_t unseen_ports;
    size_t broken_switches, frozen_switches; /* with a broken entry; with a frozen LFT */
    /* From LIDs that have left, to where they did. They were right at every switch then, and no
     * table or link has changed since. */
    struct cs_map departed;

    struct route_verdict bad_lids; /* those that are out of range or given twice */
    struct route_port_cdg cdg;     /* of the LFTs and the trees */
    /* For each channel, a number that rises along every dependency, and so shows that there is no
     * cycle. NULL if there is one. */
    uint32_t *ranks;
    /* At least the dependencies of the MFTs in force. Its exits are NULL until they are needed. */
    struct route_port_cdg groups;
    struct route_check_counts counts;
};

#define ROUTE_EACH_CHECKED_SWITCH(id, checker)                                                   \
    for (fabric_node_id id, index_##id = 0;                                                      \
         index_##id < (checker)->switch_count && ((id) = (checker)->switches[index_##id], true); \
         index_##id++)
/* Not port 0. */
#define ROUTE_EACH_HOP_OF(port, node)                                          \
    for (fabric_port_id port = (node)->first_port + 1,                         \
                        last_##port = (node)->first_port + (node)->port_count; \
         (port) <= last_##port; (port)++)

/* As far as routes go. */
static inline bool route_is_same_hop(struct route_hop a, struct route_hop b)
{
    return a.next == b.next && a.arrival == b.arrival && a.is_routed == b.is_routed &&
           a.may_be_used == b.may_be_used && a.joins_switches == b.joins_switches;
}

/* A switch's port by its number, or FABRIC_NONE. */
static inline fabric_port_id route_port_of(const struct route_checked_switch *node, unsigned exit)
{
    return exit <= node->port_count ? node->first_port + exit : FABRIC_NONE;
}

/* The switch behind a port, which may be FABRIC_NONE. */
static inline fabric_node_id route_next_of(const struct route_checker *checker, fabric_port_id port)
{
    return port == FABRIC_NONE ? FABRIC_NONE : checker->hops[port].next;
}

/* The same, if the link carries packets or is meant to. */
static inline fabric_node_id route_live_next_of(const struct route_checker *checker,
                                                fabric_port_id port)
{
    return port != FABRIC_NONE && checker->hops[port].is_live ? checker->hops[port].next
                                                              : FABRIC_NONE;
}

/* For a port that has a switch behind it. */
static inline fabric_port_id route_far_end_of(const struct route_checker *checker,
                                              fabric_port_id port)
{
    return checker->nodes[checker->hops[port].next].first_port + checker->hops[port].arrival;
}

/* As route_lane(), for a packet that has left the switch before by port 'before'. */
static inline unsigned route_lane_after(const struct route_checker *checker, fabric_port_id before,
                                        fabric_port_id out)
{
    if (checker->cdg.lanes == 1 || !checker->hops[out].joins_switches ||
        !checker->hops[route_far_end_of(checker, before)].joins_switches)
        return 0;
    return route_transit_lane(checker->cdg.lanes, checker->hops[before].arrival);
}

/* ---- check.c: the full check, and the parts of it that a later one repeats ---- */

/* Both are zeroed, unless the job is cancelled. Fresh memory can take milliseconds to touch, which
 * a trap must not wait for. */
void *route_check_alloc(const struct route_job *job, size_t count, size_t size);
struct route_port_cdg route_check_empty_cdg(const struct route_checker *checker);

/* Fills in a state that is all zero. It points at the job's fabric and LIDs. */
void route_check_all(struct route_checker *checker, const struct route_job *job,
                     struct fabric_lft *const *tables);
/* Leaves it all zero but for the counts. */
void route_check_clear(struct route_checker *checker);
/* Fills in the verdict if it was. */
bool route_check_was_cancelled(const struct route_job *job, struct route_verdict *verdict);
bool route_check_conclude(const struct route_checker *checker, struct route_verdict *verdict);

/* Only 'trees' is left as it was. */
struct route_hop route_check_read_hop(const struct route_checker *checker, fabric_port_id id);
/* All but its table, and what follows from that. */
void route_check_read_node(struct route_checker *checker, fabric_node_id id);
/* A reference to the table, or to a copy if it ends below the top. */
struct fabric_lft *route_check_extend(const struct route_checker *checker,
                                      struct fabric_lft *table);
void route_check_components(struct route_checker *checker);
struct route_egress route_check_egress_of(const struct route_checker *checker, fabric_port_id port);
/* Of the job's LIDs for the port. */
void route_check_add_egresses(struct route_checker *checker, fabric_port_id port);
bool route_check_is_broken(const struct route_checker *checker, fabric_node_id id, fabric_lid lid);

/* Returns whether they have changed. */
bool route_check_read_tree_exits(struct route_checker *checker, fabric_node_id id);
/* From the exits of the switch and its neighbours. */
void route_check_mark_trees(struct route_checker *checker, fabric_node_id id);
/* The lanes, as bits, on which trees leave a switch by 'port' and go on by 'out'. */
unsigned route_check_tree_lanes(const struct route_checker *checker, fabric_node_id id,
                                fabric_port_id port, fabric_port_id out);

/* Counts each one's broken entries, and works out anew the dependencies of its ports. */
void route_check_switches(struct route_checker *checker, const fabric_node_id *switches,
                          size_t count);

/* ---- recheck.c ---- */

/* The entries up to its top in which 'held' differs from 'wanted'. The caller frees the blocks. */
struct route_lft_diff route_check_diff(const struct route_checker *checker, fabric_node_id id,
                                       const struct fabric_lft *held,
                                       const struct fabric_lft *wanted);

/* ---- ranks.c ---- */

/* Ranks for a graph over the checker's links. NULL if it has a cycle, or the job is cancelled. */
uint32_t *route_ranks_find(const struct route_checker *checker, const struct route_port_cdg *cdg);

/* Ports whose dependencies may not fit the ranks. */
struct route_unranked {
    fabric_port_id *ports;
    size_t count, room;
};

/* The same, from 'ranks' that fit all other ports or are NULL. It takes them and the list over. */
uint32_t *route_ranks_mend(const struct route_checker *checker, const struct route_port_cdg *cdg,
                           uint32_t *ranks, struct route_unranked unranked);
/* Whether the checker's ranks rise along a dependency. False if it has none. */
bool route_ranks_fit(const struct route_checker *checker, struct route_port_dep dep);
/* For a graph that has all of the checker's dependencies, and more. Raising at most 'effort' ranks
 * may show that it has no cycle; with SIZE_MAX, false means that it has one. */
bool route_ranks_admit(const struct route_checker *checker, const struct route_port_cdg *cdg,
                       size_t effort);

/* ---- groups.c ---- */

const struct route_port_cdg *route_groups_deps(struct route_checker *checker);
void route_groups_forget(struct route_checker *checker);
/* Adds the dependencies of what the switch's MFT has gained since 'before'. If that is NULL, all of
 * it counts as new. */
void route_groups_follow(struct route_checker *checker, fabric_node_id id,
                         const struct fabric *before);

#endif
