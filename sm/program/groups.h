/* sm/program/groups.h - what the stages that write multicast groups and aliases keep between jobs,
 * so that each looks only at what has changed. Starts zeroed.
 *
 * A group's members are the SA's and, for a while after a takeover, those that the earlier SM's
 * MFTs served. */
#ifndef FM_SM_PROGRAM_GROUPS_H
#define FM_SM_PROGRAM_GROUPS_H

#include "route/multicast.h"
#include "sa/exchange.h"

/* Linux backs off for up to 16 s between attempts to join. */
#define SM_GROUPS_GRACE (30 * CS_SECOND)

/* The model and the SA's batch as a stage last saw them. Either may be NULL. */
struct sm_seen {
    struct fabric *fabric;
    struct sa_updates *updates;
};

/* The multicast trees that are being written. */
struct sm_mft_plan {
    struct route_multicast *trees;
    bool keeps_trees;             /* beside switches that cannot be seen or written */
    struct fabric_changes due;    /* all other switches hold what is planned */
    struct fabric_changes frozen; /* those whose MFTs cannot be written */
};

struct sm_groups {
    uint64_t term; /* in which the switches' MFTs were last taken over */
    struct sa_updates *latest;
    struct cs_map slots; /* in it, by GUID */

    struct sm_old_member *old_members; /* by GUID */
    size_t old_count, old_room;
    cs_time grace_ends; /* 0 once it is over */

    struct sm_mft_plan mfts;
    struct sm_seen seen_by_mfts;
    bool is_unfinished; /* their stage is to run again */

    /* The blocks of each port's GUIDs that may hold an alias. The model forgets a port whose link
     * is down, but the port does not forget its aliases. */
    struct cs_map aliased;
    struct fabric_changes aliases_due;
    struct sm_seen seen_by_aliases;

    struct fabric_changes untold; /* the nodes whose ports may have to reregister */
    bool has_untold;              /* from the next batch on */
    cs_time next_batch;
};

void sm_groups_free(struct sm_groups *groups);
/* Drops all that can be worked out again, with the snapshots that it holds. */
void sm_groups_forget(struct sm_groups *groups);
/* Leaves it zeroed. */
void sm_mft_plan_free(struct sm_mft_plan *plan);

/* Takes the ports that the model's MFTs serve as members, until the grace period ends or, if
 * they lack ClientReregister, until they join or their link drops. They get this SM's trees, so
 * that nothing unsafe is inherited with them. */
void sm_groups_inherit(struct sm_groups *groups, const struct fabric *fabric, cs_time now);
/* When the tables next need work, given the SA's latest batch. */
cs_time sm_groups_due(const struct sm_groups *groups, const struct sa_updates *updates,
                      cs_time now);

/* Takes the SA's latest batch, and ends the grace period if its time has come. */
void sm_groups_update(struct sm_groups *groups, struct sa_exchange *exchange, cs_time now);
struct sa_registered sm_registered_by(const struct sm_groups *groups, const struct fabric *fabric,
                                      fabric_port_id port);
/* Adds the nodes at which a port, or what it has registered, is no longer as it was seen. The model
 * must follow the one that was. */
void sm_groups_compare(const struct sm_groups *groups, const struct sm_seen *seen,
                       const struct fabric *fabric, struct fabric_changes *nodes);
/* Notes the model and the batch as they are now. */
void sm_groups_see(const struct sm_groups *groups, struct sm_seen *seen, struct fabric *fabric);
void sm_seen_free(struct sm_seen *seen);

/* Gives the plan the members at one switch. */
void sm_groups_plan(struct sm_groups *groups, const struct fabric *fabric, fabric_node_id id,
                    struct route_multicast *plan);

#endif
