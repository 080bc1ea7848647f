/* daemon/reload.h - owns the config in force, and replaces it whole or not at all. A change may be
 * on trial: it is then undone unless it is confirmed in time. For the main thread. */
#ifndef FM_DAEMON_RELOAD_H
#define FM_DAEMON_RELOAD_H

#include "config/diff.h"
#include "daemon/answers.h"

#include <event2/event.h>

struct daemon_reloader;

/* Hands the config, which is already options->config, to every part. Returns the sweep's ticket. */
typedef uint64_t daemon_applier(void *owner, enum sm_reload_kind kind);

struct daemon_reloader *daemon_reloader_create(struct event_base *loop,
                                               struct daemon_options *options,
                                               const struct cs_log *log, daemon_applier *apply,
                                               void *owner);
void daemon_reloader_destroy(struct daemon_reloader *reloader);

const char *daemon_config_hash(const struct daemon_reloader *reloader);
/* Reads the file again, as SIGHUP asks; the outcome goes to the log. */
void daemon_reload(struct daemon_reloader *reloader);
/* Says so while a change is on trial, and while the file is not what is in force. */
void daemon_reload_add_problems(const struct daemon_reloader *reloader,
                                struct sm_problems *problems);

/* Adds "changes", "needs_restart" and "warnings" to an answer. */
void daemon_describe_diff(const struct config_diff *diff, const struct config *next,
                          json_t *answer);
json_t *daemon_describe_errors(const struct config_errors *errors);

daemon_start daemon_start_reload;
daemon_is_ready daemon_has_reloaded;
json_t *daemon_answer_reload(const struct daemon_question *question);
json_t *daemon_answer_confirm(const struct daemon_question *question);

#endif
