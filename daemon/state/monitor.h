/* daemon/state/monitor.h - what the daemon gathers over time: port counters, lost links and sweeps.
 * For the main thread, except where it says otherwise. */
#ifndef FM_DAEMON_STATE_MONITOR_H
#define FM_DAEMON_STATE_MONITOR_H

#include "health/judge.h"
#include "health/poller.h"

struct daemon_monitor;
struct sa;

/* 'config' is the main thread's, which a reload replaces in place. */
struct daemon_monitor *daemon_monitor_create(const struct sm_env *env, struct sm *sm, struct sa *sa,
                                             const struct config *config);
/* Neither the sweep nor the poller may be running. */
void daemon_monitor_destroy(struct daemon_monitor *monitor);
void daemon_monitor_reconfigure(struct daemon_monitor *monitor);

struct health_poller *daemon_monitor_poller(struct daemon_monitor *monitor);

/* For the sweep's thread, after each sweep. */
void daemon_monitor_note_sweep(struct daemon_monitor *monitor);
/* The latest sweeps, oldest first, for the caller to free. */
struct sm_sweep_record *daemon_monitor_sweeps(struct daemon_monitor *monitor, size_t *count);

/* Catches up with the latest snapshot. */
void daemon_monitor_tend(struct daemon_monitor *monitor);
/* These two need the report to have a fabric. The view is made once for each snapshot, and lasts
 * until the monitor sees another. */
const struct sa_view *daemon_monitor_view(struct daemon_monitor *monitor,
                                          const struct sm_report *report);
struct health_context daemon_monitor_context(struct daemon_monitor *monitor,
                                             const struct sm_report *report,
                                             struct fabric_findings *findings);
/* False if the port has not been read. It costs one hash lookup. */
bool daemon_monitor_counts(struct daemon_monitor *monitor, const struct fabric *fabric,
                           fabric_port_id port, struct health_counts *counts);
/* Forgets lost links, recent errors and that there was a standby. */
void daemon_monitor_clear(struct daemon_monitor *monitor, const struct sm_report *report);

#endif
