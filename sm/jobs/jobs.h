/* sm/jobs/jobs.h - what the sweep's thread does, one job at a time. */
#ifndef FM_SM_JOBS_JOBS_H
#define FM_SM_JOBS_JOBS_H

#include "sm/jobs/balance.h"
#include "sm/report.h"

/* ---- status.c: keeps, logs and publishes the outcome of each full sweep. The sweep's thread
 * writes; any thread may read. ---- */

struct sm_status;

struct sm_status *sm_status_create(const struct sm_env *env);
void sm_status_destroy(struct sm_status *status);

void sm_status_show_stage(struct sm_status *status, const char *stage);
/* Listeners hear of it with the next conclusion. */
void sm_status_show_rebalance(struct sm_status *status, enum sm_rebalance_kind kind,
                              const struct sm_rebalance *outcome);
/* NULL if there is none, or it is not known. */
void sm_status_show_shortfall(struct sm_status *status, const struct route_shortfall *shortfall);
/* For a model that is to be kept, while it is still open: logs each switch and link that came or
 * went, each link whose rate changed and each new NodeDescription. */
void sm_status_log_changes(struct sm_status *status, const struct sm_sweep *sweep);

struct sm_served {
    uint64_t requests, reloads;
};

/* Makes the model the latest snapshot. Returns whether the sweep found or did anything. */
bool sm_status_conclude(struct sm_status *status, const struct sm_runner *runner,
                        struct sm_served served);
/* Shows a model whose tables have changed since its sweep. */
void sm_status_show_fabric(struct sm_status *status, struct fabric *model);
/* For the sweep's thread. */
const struct sm_report *sm_status_last(const struct sm_status *status);

/* Fills in all but the standing. The caller releases report->fabric. */
void sm_status_read(struct sm_status *status, struct sm_report *report);

/* ---- sweeps.c ---- */

/* Reads the fabric, or what has changed in it, and, as master, puts it right. */
extern const struct sm_job sm_full_sweep;
/* The same for the routes alone; see repair.h. */
extern const struct sm_job sm_repair_sweep;
/* Only look for a reason for a full sweep: at every switch, or just at the local port. */
extern const struct sm_job sm_light_sweep, sm_pulse;
/* Writes what hosts have asked the SA for, with no discovery and no routing. */
extern const struct sm_job sm_group_sweep;
/* The one way by which planned routes reach the switches. */
extern const struct sm_phase sm_commit;

/* ---- takeover.c ---- */

extern const struct sm_stage sm_take_over;
/* After a full sweep that ran to its end. A port that names a predecessor from now on has been
 * served by it since. */
void sm_takeover_conclude(const struct sm_sweep *sweep);
/* Takes in the state of a master that has given way to this one, if that has come. */
bool sm_merge_offer(const struct sm_env *env, const struct sm_parts *parts, cs_time now);

/* ---- recall.c ---- */

/* The stored model, if an SM in that role may serve from it; or NULL. 'settings' is as in
 * struct sm_model_origin. */
struct fabric *sm_recall_model(const struct sm_env *env, const struct sm_role *role,
                               uint64_t own_guid, uint64_t settings);
/* Runs on that in place of the lasting model. */
extern const struct sm_job sm_recall;

/* ---- maintenance.c ---- */

extern const struct sm_job sm_maintenance;
/* After a full sweep that ran to its end. */
bool sm_has_maintenance(const struct sm_sweep *sweep);
/* Tells whoever gave an order how it went, after a full sweep and its maintenance. */
void sm_settle_orders(struct sm_sweep *sweep);

/* ---- leases.c ---- */

extern const struct sm_job sm_lease_renewal;
cs_time sm_leases_due(const struct sm_env *env, const struct sm_m_keys *keys);

#endif
