/* sm/sweep/status.h - where the outcome of each full sweep is kept, logged and published.
 * The sweep's thread writes; any thread may read. */
#ifndef FM_SM_SWEEP_STATUS_H
#define FM_SM_SWEEP_STATUS_H

#include "sm/sweep/runner.h"

struct sm_status;

struct sm_status *sm_status_create(const struct sm_env *env);
void sm_status_destroy(struct sm_status *status);

void sm_status_show_stage(struct sm_status *status, const char *stage);
/* Listeners hear of these two with the next conclusion. */
void sm_status_show_rebalance(struct sm_status *status, enum sm_rebalance_kind kind,
                              const struct sm_rebalance *outcome);
void sm_status_show_reloads(struct sm_status *status, uint64_t served);
/* Makes the sweep's model the latest snapshot. Returns whether the sweep found or did anything. */
bool sm_status_conclude(struct sm_status *status, struct sm_runner *runner,
                        uint64_t requests_served, cs_time now);
/* Shows a model whose tables have changed since its sweep. */
void sm_status_show_fabric(struct sm_status *status, struct fabric *fabric);
struct fabric_census sm_status_census(const struct sm_status *status);

/* Fills in all but the standing. The caller releases report->fabric. */
void sm_status_read(struct sm_status *status, struct sm_report *report);

#endif
