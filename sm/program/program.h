/* sm/program/program.h - the stages that write the plan's differences, in the order in which they
 * run. */
#ifndef FM_SM_PROGRAM_PROGRAM_H
#define FM_SM_PROGRAM_PROGRAM_H

#include "sm/program/groups.h"
#include "sm/stage/sweep.h"

/* These two come before the LFTs are read. The first is for an observer. */
extern const struct sm_stage sm_read_pkeys, sm_pause_adaptive_routing;

extern const struct sm_stage sm_write_m_keys, sm_write_switches, sm_write_pkeys;
extern const struct sm_stage sm_read_channels, sm_write_ports, sm_finish_m_keys, sm_write_channels;
extern const struct sm_stage sm_sample_sl2vl, sm_write_vl_tables, sm_admit_sls, sm_inherit_groups;
extern const struct sm_stage sm_read_mfts, sm_write_lfts, sm_write_late_sl2vl, sm_write_mfts;
extern const struct sm_stage sm_write_aliases, sm_reregister;
extern const struct sm_stage sm_recheck, sm_arm, sm_activate;

/* After a sweep, brings the plan of the MFTs up to its snapshot, and lets go of the older one.
 * It edits no model; the groups job writes what is due. */
void sm_mfts_catch_up(struct sm_sweep *sweep);

/* ---- Between these stages ---- */

/* Writes a port's planned PortInfo, with no change of state. */
extern const struct sm_op sm_set_port_info;
/* Where a family wants to be told so, says that ports in Init are about to be configured. */
void sm_begin_configuring(struct sm_sweep *sweep);

/* A round of leaving the old trees, before 'lfts' are written. Returns whether it sent anything. */
bool sm_prune_mfts(struct sm_sweep *sweep, struct sm_mft_plan *plan,
                   struct fabric_lft *const *lfts);

#endif
