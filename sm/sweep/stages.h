/* sm/sweep/stages.h - the stages of a sweep, and the plans that put them in order.
 * A stage is called whenever none of its requests is outstanding, until it is done. */
#ifndef FM_SM_SWEEP_STAGES_H
#define FM_SM_SWEEP_STAGES_H

#include "sm/report.h"
#include "sm/sweep/pass.h"

enum sm_step {
    SM_DONE,    /* go on once the requests just made are over */
    SM_AGAIN,   /* call this stage again then */
    SM_WAITING, /* call it again when something has happened */
    SM_STOP,    /* end the sweep */
};

struct sm_stage {
    const char *name;
    enum sm_step (*step)(struct sm_pass *pass);
    bool (*applies)(struct sm_pass *pass); /* NULL if always; asked once */
};

struct sm_plan {
    const struct sm_stage *stages;
    size_t count;
    enum sm_start start;
};

/* Reads the fabric, or what has changed in it, and, as master, puts it right. */
extern const struct sm_plan sm_full_sweep;
/* Only look for a reason for a full sweep: at every switch, or just at the local port. */
extern const struct sm_plan sm_light_sweep;
extern const struct sm_plan sm_pulse;
/* Writes what hosts have asked the SA for, with no discovery and no routing. */
extern const struct sm_plan sm_group_sweep;

enum sm_step sm_discover(struct sm_pass *pass);      /* discover.c */
enum sm_step sm_settle_links(struct sm_pass *pass);  /* cabling.c */
enum sm_step sm_admit(struct sm_pass *pass);         /* admit.c */
enum sm_step sm_elect(struct sm_pass *pass);         /* survey.c */
enum sm_step sm_recall(struct sm_pass *pass);        /* recall.c */
enum sm_step sm_assign_lids(struct sm_pass *pass);   /* lids.c */
enum sm_step sm_set_ports(struct sm_pass *pass);     /* ports.c */
enum sm_step sm_write_tables(struct sm_pass *pass);  /* tables.c */
enum sm_step sm_write_aliases(struct sm_pass *pass); /* aliases.c */
enum sm_step sm_reregister(struct sm_pass *pass);    /* reregister.c */
enum sm_step sm_confirm(struct sm_pass *pass);       /* confirm.c */

/* recall.c. A model that is kept needs them even if its sweep stopped before that stage, or the SA
 * would take every link for one that had been down. */
void sm_recall_epochs(struct sm_pass *pass);

/* vendor.c */
bool sm_has_vendor_attributes(struct sm_pass *pass);
enum sm_step sm_read_vendor(struct sm_pass *pass);
/* Whether anything that an earlier SM left on was still so when it was last read. */
bool sm_has_leftovers(struct sm_pass *pass);
enum sm_step sm_reread_vendor(struct sm_pass *pass);

/* switches.c */
bool sm_has_routing_to_pause(struct sm_pass *pass);
enum sm_step sm_pause_adaptive_routing(struct sm_pass *pass);
enum sm_step sm_set_switches(struct sm_pass *pass);

/* routing.c */
enum sm_step sm_route(struct sm_pass *pass);
enum sm_step sm_verify(struct sm_pass *pass);
enum sm_step sm_route_on_one_lane(struct sm_pass *pass);
bool sm_links_differ_from_plan(struct sm_pass *pass);
enum sm_step sm_reroute(struct sm_pass *pass);

/* partitions.c, and tenants.c for a config that has none */
bool sm_has_partitions(struct sm_pass *pass);
enum sm_step sm_set_partitions(struct sm_pass *pass);
bool sm_lacks_partitions(struct sm_pass *pass);
enum sm_step sm_keep_tenants(struct sm_pass *pass);

/* lanes.c */
/* As many of the configured lanes as every link between switches has for each class. */
unsigned sm_choose_lanes(struct sm_pass *pass);
bool sm_may_inherit_lanes(struct sm_pass *pass);
enum sm_step sm_sample_lanes(struct sm_pass *pass);
bool sm_manages_lanes(struct sm_pass *pass);
bool sm_needs_arbitration(struct sm_pass *pass);
enum sm_step sm_set_lanes(struct sm_pass *pass);
enum sm_step sm_set_late_lanes(struct sm_pass *pass);

/* channels.c */
bool sm_has_channels(struct sm_pass *pass);
enum sm_step sm_read_channels(struct sm_pass *pass);
enum sm_step sm_set_channels(struct sm_pass *pass);
enum sm_step sm_admit_sls(struct sm_pass *pass);

/* multicast.c */
enum sm_step sm_read_groups(struct sm_pass *pass);
enum sm_step sm_write_groups(struct sm_pass *pass);
/* A round of leaving the old trees, before 'lfts' are written. Returns whether it sent anything. */
bool sm_prune_groups(struct sm_pass *pass, struct fabric_lft *const *lfts, bool is_first);

/* recheck.c */
bool sm_may_have_missed_a_reset(struct sm_pass *pass);
enum sm_step sm_recheck(struct sm_pass *pass);

/* activate.c */
enum sm_step sm_arm(struct sm_pass *pass);
enum sm_step sm_activate(struct sm_pass *pass);
enum sm_step sm_bounce(struct sm_pass *pass);

/* balance.c */
bool sm_wants_balance(struct sm_pass *pass);
enum sm_step sm_balance(struct sm_pass *pass);
bool sm_wants_dry_run(struct sm_pass *pass);
enum sm_step sm_dry_run(struct sm_pass *pass);
/* Whether balancing is to stop for the sake of a trap. */
bool sm_balance_gives_way(const struct sm_pass *pass);
/* These two are for after a sweep. The first is true if that sweep has settled the request. */
bool sm_balance_take_outcome(const struct sm_pass *pass, bool completed,
                             enum sm_rebalance_kind kind, struct sm_rebalance *outcome);
void sm_balance_plan_drift(const struct sm_pass *pass, bool completed, cs_time now);

/* m_keys.c */
bool sm_uses_m_keys(struct sm_pass *pass);
enum sm_step sm_change_m_keys(struct sm_pass *pass);
enum sm_step sm_finish_m_keys(struct sm_pass *pass);
bool sm_m_key_leases_need_renewal(struct sm_pass *pass);
enum sm_step sm_renew_leases(struct sm_pass *pass);

/* maintenance.c */
bool sm_has_maintenance(struct sm_pass *pass);
enum sm_step sm_maintain(struct sm_pass *pass);

/* patrol.c */
enum sm_step sm_check_local_port(struct sm_pass *pass);
enum sm_step sm_check_switches(struct sm_pass *pass);
enum sm_step sm_check_hosts(struct sm_pass *pass);

#endif
