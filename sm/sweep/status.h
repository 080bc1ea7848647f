/* sm/sweep/status.h - where the outcome of each full sweep is kept, logged and published.
 * The sweep's thread writes; any thread may read. */
#ifndef FM_SM_SWEEP_STATUS_H
#define FM_SM_SWEEP_STATUS_H

#include "sm/sweep/runner.h"

struct sm_board;

struct sm_board *sm_board_create(const struct sm_env *env);
void sm_board_destroy(struct sm_board *board);

void sm_board_show_stage(struct sm_board *board, const char *stage);
/* Listeners hear of these two with the next conclusion. */
void sm_board_show_rebalance(struct sm_board *board, enum sm_rebalance_kind kind,
                             const struct sm_rebalance *outcome);
void sm_board_show_reloads(struct sm_board *board, uint64_t served);
/* Makes the sweep's model the latest snapshot. Returns whether the sweep found or did anything. */
bool sm_board_conclude(struct sm_board *board, struct sm_runner *runner, uint64_t requests_served,
                       cs_time now);
/* Shows a model whose tables have changed since its sweep. */
void sm_board_show_fabric(struct sm_board *board, struct fabric *fabric);
struct fabric_census sm_board_census(const struct sm_board *board);

/* Fills in all but the standing. The caller releases report->fabric. */
void sm_board_read(struct sm_board *board, struct sm_report *report);

#endif
