/* sm/jobs/status.h - where the outcome of each full sweep is kept, logged and published.
 * The sweep's thread writes; any thread may read. */
#ifndef FM_SM_JOBS_STATUS_H
#define FM_SM_JOBS_STATUS_H

#include "sm/report.h"

struct sm_status;

struct sm_status *sm_status_create(const struct sm_env *env);
void sm_status_destroy(struct sm_status *status);

void sm_status_show_stage(struct sm_status *status, const char *stage);
/* Listeners hear of it with the next conclusion. */
void sm_status_show_rebalance(struct sm_status *status, enum sm_rebalance_kind kind,
                              const struct sm_rebalance *outcome);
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

#endif
