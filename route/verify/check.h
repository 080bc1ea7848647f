/* route/verify/check.h - the checker: proves a set of LFTs before any is sent. It shares no logic
 * with the router.
 *
 * Every entry must deliver its LID or hand it to another switch, and the CDG of the routes and the
 * multicast trees must be acyclic. A forwarding loop would be a cycle in it, so together these
 * prove delivery too. */
#ifndef FM_ROUTE_VERIFY_CHECK_H
#define FM_ROUTE_VERIFY_CHECK_H

#include "cs/error.h"
#include "route/job.h"
#include "route/verify/port_cdg.h"

struct route_verdict {
    uint64_t broken_entries;
    bool has_loop;           /* a credit loop or a forwarding loop */
    struct cs_error finding; /* the worst one */
};

/* 'tables' has one for each node; NULL drops everything. The job's lanes and trees count. True if
 * all is well. 'cdg', unless NULL, starts zeroed, and is replaced by that of the LFTs and the
 * trees. */
bool route_check(const struct route_job *job, struct fabric_lft *const *tables,
                 struct route_verdict *verdict, struct route_port_cdg *cdg);

/* ---- recheck.c: the checker that is kept from one check to the next ---- */

struct route_checker;

struct route_check_counts {
    uint64_t full, incremental; /* checks */
    uint64_t changes;           /* times that it found something to do by the change */
    uint64_t switches;          /* that it then had to check whole */
};

struct route_checker *route_checker_create(void);
/* Accepts NULL. */
void route_checker_destroy(struct route_checker *checker);
/* Gives route_check()'s verdict, for the cost of what has changed since the last call. 'model' is
 * the job's fabric. It keeps a snapshot of that, and shares the tables, whose entries must then not
 * change. A port's LIDs must change only along with the port or its endpoint, unless it is unseen.
 */
bool route_recheck(struct route_checker *checker, struct fabric *model, const struct route_job *job,
                   struct fabric_lft *const *tables, struct route_verdict *verdict);
/* Takes in what has changed, but for the tables. If it cannot, it forgets all and returns false. */
bool route_checker_follow(struct route_checker *checker, struct fabric *model,
                          const struct fabric_lids *lids);
/* Does now what the next proof of a transition would have to do first. */
void route_checker_prepare(struct route_checker *checker);
/* The next check is a full one. */
void route_checker_forget(struct route_checker *checker);

struct route_check_counts route_checker_counts(const struct route_checker *checker);
/* These four are of the last check. */
bool route_checker_has_frozen_lft(const struct route_checker *checker);
/* Whether every switch holds the very table that was checked, and is in need of no write. */
bool route_checker_is_in_force(const struct route_checker *checker);
const fabric_node_id *route_checker_switches(const struct route_checker *checker, size_t *count);
const struct route_port_cdg *route_checker_cdg(const struct route_checker *checker);

/* ---- audit.c ---- */

enum route_audit {
    ROUTE_AUDIT_AGREES,
    ROUTE_AUDIT_DIFFERS,
    ROUTE_AUDIT_CANCELLED,
};

/* Runs the full check on what route_recheck() has just been given, and compares all that is kept
 * with its result. */
enum route_audit route_checker_audit(struct route_checker *checker, const struct route_job *job,
                                     struct fabric_lft *const *tables, struct cs_error *difference);

/* ---- overlap.c ----
 *
 * Proves the transition from the LFTs in force to checked ones. The union of the old, the new and
 * the mixed routes' dependencies must be acyclic, for any order of writes that route/transition.c
 * allows. Like the checker, it shares no logic with the router.
 *
 * Where that union has a cycle, it chooses old entries to withdraw first, as a cut would. */

struct route_entry {
    fabric_node_id node;
    fabric_lid lid;
};

struct route_overlap {
    /* If not NULL, intermediate LFTs that move only the hosts' routes, which pauses fewer. The
     * other fields then describe the transition to these, and the rest must be proved
     * afterwards. */
    struct fabric_lft **midway;
    uint32_t node_count;
    struct route_entry *withdrawals;
    size_t count;
    uint64_t routes_paused; /* working routes from a switch with hosts to a host */
    bool groups_go_first;   /* multicast must leave its old trees before any LFT changes */
};

/* 'wanted' is NULL for nodes that are not written. The checker must have last checked the LFTs that
 * all switches end with, and know the model as it is now. */
struct route_overlap route_overlap_find(const struct route_job *job, struct route_checker *checker,
                                        struct fabric_lft *const *wanted, bool may_stop_midway);
void route_overlap_free(struct route_overlap *overlap);
/* Whether the last check's LFTs close a credit loop beside the MFTs of silent switches. */
bool route_loops_with_silent_mfts(const struct route_checker *checker);

#endif
