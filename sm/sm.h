/* sm/sm.h - the subnet manager: two machines, the sweep and the election.
 * It never sleeps, waits or reads a clock. Apart from the machines, all is safe from any thread. */
#ifndef FM_SM_SM_H
#define FM_SM_SM_H

#include "sm/jobs/workloads.h"
#include "sm/policy/in_force.h"
#include "sm/report.h"

struct sm;

/* Installs its filters. It does nothing until it is given a port. */
struct sm *sm_create(const struct sm_env *env);
/* Neither machine may be running. Removes the filters. */
void sm_destroy(struct sm *sm);

struct cs_machine sm_sweep_machine(struct sm *sm);
struct cs_machine sm_election_of(struct sm *sm);
/* For the calls of sm/election/election.h that are not about surveys. */
struct sm_election *sm_election_in(struct sm *sm);
/* For how long the sweep under way has neither sent anything nor finished a stage. */
cs_time sm_stalled_for(const struct sm *sm, cs_time now);
/* Cuts a long computation short, ahead of stopping the machines for good. */
void sm_cancel(struct sm *sm);

/* The GUID of the port that was opened, or 0 when it is gone. */
void sm_set_port(struct sm *sm, uint64_t guid);
/* Something happened to the local port: look now, not at the next poll. */
void sm_check_port(struct sm *sm);
/* Asks for a full sweep. It is over when the report's 'requests_served' reaches the result. */
uint64_t sm_request_sweep(struct sm *sm);
/* Asks for the routes to be balanced now, or for what that would do. The outcome is in the report's
 * rebalances[kind] once its 'served' reaches the result. */
uint64_t sm_request_rebalance(struct sm *sm, enum sm_rebalance_kind kind);

/* The settings are in force from the next sweep on. That is over when the report's
 * 'reloads_served' reaches the result. See config_needs_restart() for those that must not change.
 */
uint64_t sm_reconfigure(struct sm *sm, const struct config *config, struct sm_reload reload);

struct sm_policy *sm_policy_of(struct sm *sm);

/* For drains and the like; see sm/admission/orders.h. */
struct sm_orders *sm_orders_of(struct sm *sm);

/* Adds or removes a workload. The ticket is 0 if too many orders are waiting. */
uint64_t sm_order_workload(struct sm *sm, const struct sm_workload_order *order);
/* False until the order is over. */
bool sm_workload_outcome(struct sm *sm, uint64_t ticket, struct sm_workload_order *outcome);

/* The caller releases report->fabric. */
void sm_read_report(struct sm *sm, struct sm_report *report);

#endif
