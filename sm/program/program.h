/* sm/program/program.h - the stages that write the plan's differences, in the order in which they
 * run. */
#ifndef FM_SM_PROGRAM_PROGRAM_H
#define FM_SM_PROGRAM_PROGRAM_H

#include "route/multicast.h"
#include "sa/exchange.h"
#include "sm/stage/sweep.h"

/* These two come before the LFTs are read. The first is for an observer. */
extern const struct sm_stage sm_read_pkeys, sm_pause_adaptive_routing;

extern const struct sm_stage sm_write_m_keys, sm_write_switches, sm_write_pkeys;
extern const struct sm_stage sm_read_channels, sm_write_ports, sm_finish_m_keys, sm_write_channels;
extern const struct sm_stage sm_sample_sl2vl, sm_write_vl_tables, sm_admit_sls, sm_inherit_groups;
extern const struct sm_stage sm_read_mfts, sm_write_lfts, sm_write_late_sl2vl, sm_write_mfts;
extern const struct sm_stage sm_write_aliases, sm_reregister;
extern const struct sm_stage sm_recheck, sm_arm, sm_activate;

/* ---- Between these stages ---- */

/* Writes a port's planned PortInfo, with no change of state. */
extern const struct sm_op sm_set_port_info;
/* Where a family wants to be told so, says that ports in Init are about to be configured. */
void sm_begin_configuring(struct sm_sweep *sweep);

/* The multicast trees that are being written. Starts zeroed. */
struct sm_mft_plan {
    struct route_multicast *trees;
    struct sa_updates *updates; /* that they serve */
    cs_time made_at;
};

/* A round of leaving the old trees, before 'lfts' are written. Returns whether it sent anything. */
bool sm_prune_mfts(struct sm_sweep *sweep, struct sm_mft_plan *plan,
                   struct fabric_lft *const *lfts);
/* Leaves it zeroed. */
void sm_mft_plan_free(void *state);

/* ---- groups.c: who is to be in each multicast group. These are the SA's members and, for a while
 * after a takeover, those that the earlier SM's MFTs served. ---- */

/* Linux backs off for up to 16 s between attempts to join. */
#define SM_GROUPS_GRACE (30 * CS_SECOND)

/* A block of a port's GUIDs that may hold an alias. The model forgets a port whose link is down,
 * but the port does not forget its aliases. */
struct sm_alias_block {
    uint64_t port_guid;
    uint32_t number;
};

struct sm_alias_blocks {
    struct sm_alias_block *items;
    size_t count, room;
};

/* Starts zeroed. */
struct sm_groups {
    struct sm_alias_blocks aliased;
    uint64_t term;                     /* in which the switches' MFTs were last taken over */
    struct sa_updates *served;         /* the last batch that was written */
    struct sm_old_member *old_members; /* by group */
    size_t old_count, old_room;
    cs_time grace_ends; /* 0 once the MFTs have been written after it */
    bool has_untold;    /* hosts that are to reregister, from the next batch on */
    cs_time next_batch;
};

void sm_groups_free(struct sm_groups *groups);

/* Takes the ports that the model's MFTs serve as members, until the grace period ends or, if
 * they lack ClientReregister, until they join or their link drops. They get this SM's trees, so
 * that nothing unsafe is inherited with them. */
void sm_groups_inherit(struct sm_groups *groups, const struct fabric *fabric, cs_time now);
/* When the tables next need work, given the SA's latest batch. */
cs_time sm_groups_due(const struct sm_groups *groups, const struct sa_updates *updates,
                      cs_time now);
/* 'updates' may be NULL. */
void sm_groups_plan(const struct sm_groups *groups, const struct sa_updates *updates,
                    const struct fabric *fabric, cs_time now, struct route_multicast *plan);
/* Takes over 'updates', whose plan, made at 'planned_at', was written. */
void sm_groups_served(struct sm_groups *groups, struct sa_updates *updates,
                      const struct fabric *fabric, cs_time planned_at);

#endif
