/* daemon/state/state.h - everything that the main thread can reach. daemon/threads.c fills it in,
 * and requests are answered from it. */
#ifndef FM_DAEMON_STATE_STATE_H
#define FM_DAEMON_STATE_STATE_H

#include "config/config.h"
#include "cs/error.h"
#include "daemon/state/events.h"
#include "daemon/state/options.h"
#include "health/judge.h"
#include "health/poller.h"
#include "mai/link.h"
#include "sa/sa.h"
#include "sm/sm.h"

#include <event2/event.h>

/* http_address.c: sockets for Http/Listen, which the config gives as ADDRESS:PORT. */

/* A socket that does not block and does not listen yet; or -1, with errno set. */
int daemon_http_bind(const char *address);
/* Whether the listener could go from one address to the other now. Either is empty for none. */
bool daemon_http_can_move(const char *from, const char *to, struct cs_error *error);

/* local_port.c: opens the local port, passes on its events, and opens it again if it vanishes. Runs
 * on the main thread's event loop. */

struct daemon_port;

/* 'config' is the main thread's, which a reload replaces in place. 'state_dir' is NULL for an
 * observer. */
struct daemon_port *daemon_port_create(struct event_base *loop, const struct sm_env *env,
                                       const struct config *config, struct sm *sm,
                                       const char *state_dir);
/* See mai_link_drain(). */
void daemon_port_drain(struct daemon_port *local);
/* Closes the port. Nothing may be sending any more. */
void daemon_port_destroy(struct daemon_port *local);

/* Call it about once a second. False if the port has never opened and never will. */
bool daemon_port_tend(struct daemon_port *local);

/* NULL while no port is open. */
const struct ib_choice *daemon_port_choice(const struct daemon_port *local);
/* Why none is. */
const char *daemon_port_error(const struct daemon_port *local);

/* monitor.c: what the daemon gathers over time: lost links and sweeps. For the main thread, except
 * where it says otherwise. */

struct daemon_monitor;

/* 'config' is the main thread's, which a reload replaces in place. */
struct daemon_monitor *daemon_monitor_create(const struct sm_env *env, struct sm *sm,
                                             struct health_db *db, const struct config *config);
/* For another thread: one that stays with the report's fabric, and has no sweeps. 'config' is a
 * copy of the main thread's. */
struct daemon_monitor *daemon_monitor_copy(struct daemon_monitor *monitor,
                                           const struct sm_report *report,
                                           const struct config *config);
/* Unless it is a copy, the sweep may not be running. */
void daemon_monitor_destroy(struct daemon_monitor *monitor);
/* Call it when the config has been replaced. */
void daemon_monitor_reconfigure(struct daemon_monitor *monitor);

/* For the sweep's thread, after each sweep. */
void daemon_monitor_note_sweep(struct daemon_monitor *monitor);
/* The latest sweeps, oldest first, for the caller to free. */
struct sm_sweep_record *daemon_monitor_sweeps(struct daemon_monitor *monitor, size_t *count);

/* Catches up with the latest snapshot. */
void daemon_monitor_tend(struct daemon_monitor *monitor);
void daemon_monitor_warn_of_config(struct daemon_monitor *monitor,
                                   struct fabric_findings *problems);
/* These three need the report to have a fabric. The view is made once for each snapshot, and lasts
 * until the monitor sees another. */
const struct sa_view *daemon_monitor_view(struct daemon_monitor *monitor,
                                          const struct sm_report *report);
struct health_context daemon_monitor_context(struct daemon_monitor *monitor,
                                             const struct sm_report *report,
                                             struct fabric_findings *findings);
void daemon_monitor_warn_of_policy(struct daemon_monitor *monitor, const struct sm_report *report,
                                   struct fabric_findings *problems);
/* Forgets lost links, recent errors and that there was a standby. */
void daemon_monitor_clear(struct daemon_monitor *monitor, const struct sm_report *report);

/* reload.c: owns the config in force, and replaces it whole or not at all. A change may be on
 * trial: it is then undone unless it is confirmed in time. Its policy is the subnet's; see
 * sm/policy/in_force.h. For the main thread. */

struct daemon_reloader;

/* Told when options->config has been replaced. */
typedef void daemon_applier(void *owner);

struct daemon_reloader *daemon_reloader_create(struct event_base *loop,
                                               struct daemon_options *options,
                                               const struct sm_env *env, struct sm *sm,
                                               daemon_applier *apply, void *owner);
void daemon_reloader_destroy(struct daemon_reloader *reloader);

const char *daemon_config_hash(const struct daemon_reloader *reloader);
/* Follows the subnet's policy, which another master or a rollback may have changed. */
void daemon_reload_tend(struct daemon_reloader *reloader);

/* Reads the file again. 'trial' is the time to confirm within, or 0. The outcome goes to the log
 * and into 'outcome'. Returns the sweep's ticket, or 0 if the file is refused. */
uint64_t daemon_reload(struct daemon_reloader *reloader, cs_time trial, json_t *outcome);
/* Until the rollback; negative if nothing is on trial. */
json_int_t daemon_reload_seconds_left(const struct daemon_reloader *reloader);
bool daemon_reload_confirm(struct daemon_reloader *reloader, bool is_master,
                           struct cs_error *error);
/* Says so while a change is on trial, and while the file is not what is in force. */
void daemon_reload_add_problems(const struct daemon_reloader *reloader,
                                struct fabric_findings *problems);

/* Why a valid config cannot replace the present one without a restart. The caller frees 'diff'. */
void daemon_find_refusals(const struct config *present, const struct config *next,
                          struct config_errors *errors, struct config_diff *diff);

/* Adds "changes", "needs_restart" and "warnings" to an answer. */
void daemon_describe_diff(const struct config_diff *diff, const struct config *next,
                          json_t *answer);
json_t *daemon_describe_errors(const struct config_errors *errors);

/* All of it together. */

struct daemon_state {
    const struct daemon_options *options;
    struct daemon_reloader *reloader;
    struct daemon_planner *planner;
    struct daemon_monitor *monitor;
    struct daemon_events *events;
    struct store *store;
    struct store_disk *disk; /* NULL for an observer */
    struct sm *sm;
    struct sa *sa;
    struct mai *mai;
    struct health_poller *poller;
    struct daemon_port *port;
    struct cs_counters *counters;
    const struct config *config; /* in force */
    const struct cs_log *log;
    struct cs_error http_error; /* why it does not listen although it should; else empty */
};

#endif
