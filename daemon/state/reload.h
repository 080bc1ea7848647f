/* daemon/state/reload.h - owns the config in force, and replaces it whole or not at all. A change
 * may be on trial: it is then undone unless it is confirmed in time. Its policy is the subnet's;
 * see sm/policy/in_force.h. For the main thread. */
#ifndef FM_DAEMON_STATE_RELOAD_H
#define FM_DAEMON_STATE_RELOAD_H

#include "config/config.h"
#include "daemon/state/options.h"
#include "sm/sm.h"

#include <event2/event.h>
#include <jansson.h>

#include <event2/event.h>

struct daemon_reloader;

/* Told when options->config has been replaced. */
typedef void daemon_applier(void *owner);

struct daemon_reloader *daemon_reloader_create(struct event_base *loop,
                                               struct daemon_options *options,
                                               const struct sm_env *env, struct sm *sm,
                                               daemon_applier *apply, void *owner);
void daemon_reloader_destroy(struct daemon_reloader *reloader);

const char *daemon_config_hash(const struct daemon_reloader *reloader);
uint64_t daemon_policy_version(const struct daemon_reloader *reloader);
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

#endif
