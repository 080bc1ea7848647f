#include "daemon/state/reload.h"

#include "cs/alloc.h"
#include "cs/text.h"
#include "daemon/state/http_address.h"
#include "daemon/trial.h"

#include <inttypes.h>
#include <stdlib.h>

/* Less than systemd waits for a reload. */
#define LONGEST_WAIT_FOR_SWEEP (60 * CS_SECOND)
#define LONGEST_TRIAL (86400 * CS_SECOND)

enum {
    MOST_CHANGES_LOGGED = 10,
    NO_SWEEP_TO_WAIT_FOR = 1, /* a ticket that is never looked at */
};

struct daemon_reloader {
    struct daemon_options *options;
    const struct sm_env *env;
    struct sm *sm;
    const struct cs_log *log;
    daemon_applier *apply;
    void *owner;
    struct config own; /* the file's, unless that was rolled back */
    uint64_t serial;   /* of the config in force */
    char hash[CONFIG_HASH_SIZE];
    const char *file_differs; /* why the file is not in force, or NULL */

    struct event *timer;
    cs_time trial_ends; /* CS_NEVER if nothing is on trial */
    struct config confirmed;
    bool is_subnets_trial; /* the file's policy has been seen on trial in the subnet */
};

static void end_trial(struct daemon_reloader *reloader)
{
    reloader->is_subnets_trial = false;
    evtimer_del(reloader->timer);
    reloader->trial_ends = CS_NEVER;
    config_release(&reloader->confirmed);
}

/* After a failover, `fmctl confirm` is run on the new master. */
static void follow_confirmation(struct daemon_reloader *reloader)
{
    /* Near its end, a rollback could look the same. */
    if (reloader->trial_ends == CS_NEVER || reloader->trial_ends < cs_now() + CS_SECOND)
        return;

    struct sm_policy_status policy = sm_policy_status(sm_policy_of(reloader->sm));
    if (policy.file_differs || policy.file_waits) {
        reloader->is_subnets_trial = false;
    } else if (policy.trial_ends) {
        reloader->is_subnets_trial = true;
    } else if (reloader->is_subnets_trial) {
        daemon_trial_forget(reloader->env);
        end_trial(reloader);
        cs_log(reloader->log, CS_LOG_INFO, "the reload was confirmed on the master");
    }
}

void daemon_reload_tend(struct daemon_reloader *reloader)
{
    struct sm_policy *policy = sm_policy_of(reloader->sm);
    struct config replaced = reloader->options->config;
    uint64_t serial = sm_policy_serial(policy);

    follow_confirmation(reloader);
    if (serial == reloader->serial)
        return;
    reloader->serial = serial;
    reloader->options->config = sm_policy_config(policy);
    config_hash(&reloader->options->config, reloader->hash);
    reloader->apply(reloader->owner);
    config_release(&replaced);
}

/* Returns the sweep's ticket. */
static uint64_t put_in_force(struct daemon_reloader *reloader, const struct config *next,
                             struct sm_reload reload)
{
    uint64_t ticket = sm_reconfigure(reloader->sm, next, reload);

    config_release(&reloader->own);
    reloader->own = config_share(next);
    daemon_reload_tend(reloader);
    return ticket;
}

static void roll_back(evutil_socket_t unused, short what, void *self)
{
    struct daemon_reloader *reloader = self;

    (void)unused, (void)what;
    put_in_force(reloader, &reloader->confirmed, (struct sm_reload){.rolls_back = true});
    end_trial(reloader);
    reloader->file_differs = "its change was not confirmed, and was rolled back";
    cs_log(reloader->log, CS_LOG_WARNING,
           "the reload was not confirmed, so the earlier settings are in force again; the file "
           "still holds the new ones");
}

static void time_trial(struct daemon_reloader *reloader, cs_time length)
{
    struct timeval wait = {(time_t)(length / CS_SECOND), (suseconds_t)(length % CS_SECOND)};

    reloader->trial_ends = cs_now() + length;
    evtimer_add(reloader->timer, &wait);
}

/* A master may have the policy's trial from the one before it. CS_NEVER if nothing is on trial. */
static cs_time trial_end(const struct daemon_reloader *reloader)
{
    cs_time of_policy = sm_policy_status(sm_policy_of(reloader->sm)).trial_ends;

    return cs_earlier(reloader->trial_ends, of_policy ? of_policy : CS_NEVER);
}

static json_int_t seconds_left(const struct daemon_reloader *reloader)
{
    cs_time now = cs_now();

    return (json_int_t)((CS_MAX(trial_end(reloader), now) - now + CS_SECOND - 1) / CS_SECOND);
}

static void append_text(void *list, const char *text)
{
    json_array_append_new(list, json_string(text));
}

json_t *daemon_describe_errors(const struct config_errors *errors)
{
    json_t *list = json_array();

    for (size_t i = 0; i < errors->count; i++)
        append_text(list, errors->items[i].message);
    return list;
}

void daemon_describe_diff(const struct config_diff *diff, const struct config *next, json_t *answer)
{
    json_t *changes = json_array();
    json_t *needs_restart = json_array();
    json_t *warnings = json_array();

    for (size_t i = 0; i < diff->count; i++) {
        const struct config_change *change = &diff->changes[i];

        json_array_append_new(changes, json_pack("{ss ss? ss?}", "setting", change->path, "from",
                                                 change->before, "to", change->after));
        if (config_needs_restart(change->path))
            append_text(needs_restart, change->path);
    }
    config_each_warning(next, append_text, warnings);
    json_object_set_new(answer, "changes", changes);
    json_object_set_new(answer, "needs_restart", needs_restart);
    json_object_set_new(answer, "warnings", warnings);
}

void daemon_find_refusals(const struct config *present, const struct config *next,
                          struct config_errors *errors, struct config_diff *diff)
{
    *diff = config_compare(present, next);
    for (size_t i = 0; i < diff->count && errors->count < CONFIG_MOST_ERRORS; i++) {
        const struct config_change *change = &diff->changes[i];

        if (config_needs_restart(change->path))
            cs_fail(&errors->items[errors->count++],
                    "%s changes from %s to %s, which needs a restart of fm", change->path,
                    change->before, change->after);
    }
    if (!errors->count &&
        !daemon_http_can_move(present->http_listen, next->http_listen, &errors->items[0]))
        errors->count++;
}

static const char *in_words(const char *value)
{
    if (!value)
        return "not set";
    return *value ? value : "empty";
}

static void log_changes(const struct daemon_reloader *reloader, const struct config_diff *diff)
{
    const char *file = reloader->options->config_file;

    cs_log(reloader->log, CS_LOG_INFO, "reloaded %s: %zu setting%s changed",
           file ? file : "the defaults", diff->count, cs_plural(diff->count));
    for (size_t i = 0; i < CS_MIN(diff->count, MOST_CHANGES_LOGGED); i++) {
        const struct config_change *change = &diff->changes[i];

        cs_log(reloader->log, CS_LOG_INFO, "%s was %.80s, and is %.80s", change->path,
               in_words(change->before), in_words(change->after));
    }
    if (reloader->trial_ends != CS_NEVER)
        cs_log(reloader->log, CS_LOG_INFO,
               "the change is rolled back in %" JSON_INTEGER_FORMAT " s, unless it is confirmed",
               seconds_left(reloader));
}

/* A second change joins the trial of the first, so that no reload confirms by accident. */
static uint64_t accept_file(struct daemon_reloader *reloader, const struct config *next,
                            cs_time trial)
{
    struct sm_reload reload = {0};

    if (trial && reloader->trial_ends == CS_NEVER)
        reloader->confirmed = config_share(&reloader->own);
    if (trial)
        time_trial(reloader, trial);
    if (reloader->trial_ends == CS_NEVER) {
        daemon_trial_forget(reloader->env);
    } else {
        daemon_trial_save(reloader->env, next, &reloader->confirmed, reloader->trial_ends);
        reload.trial_ends = reloader->trial_ends;
    }
    return put_in_force(reloader, next, reload);
}

/* 'trial' is 0 for none. Returns the sweep's ticket, or 0 if the file is refused. */
static uint64_t reload(struct daemon_reloader *reloader, cs_time trial, json_t *outcome)
{
    const char *file = daemon_choose_config_file(reloader->options);
    struct config next = config_defaults();
    struct config_errors errors = {0};
    struct config_diff diff = {0};
    uint64_t ticket = 0;

    daemon_reload_tend(reloader);

    struct config before = config_share(&reloader->options->config);
    if (daemon_read_config(reloader->options, file, &next, &errors))
        daemon_find_refusals(&before, &next, &errors, &diff);
    for (size_t i = 0; i < errors.count; i++)
        cs_log(reloader->log, CS_LOG_ERROR, "the reload is refused, and nothing has changed: %s",
               errors.items[i].message);

    if (!errors.count) {
        reloader->options->config_file = file;
        ticket = accept_file(reloader, &next, trial);
        if (reloader->options->config.policy != next.policy) {
            config_diff_free(&diff);
            diff = config_compare(&before, &reloader->options->config);
        }
        log_changes(reloader, &diff);
    }
    daemon_describe_diff(&diff, errors.count ? &next : &reloader->options->config, outcome);
    reloader->file_differs = errors.count ? "the last reload was refused; the log says why" : NULL;
    json_object_set_new(outcome, "applied", json_boolean(!errors.count));
    json_object_set_new(outcome, "errors", daemon_describe_errors(&errors));
    json_object_set_new(outcome, "config_sha256", json_string(reloader->hash));
    config_diff_free(&diff);
    config_release(&before);
    config_release(&next);
    return ticket;
}

void daemon_reload(struct daemon_reloader *reloader)
{
    json_t *outcome = json_object();

    reload(reloader, 0, outcome);
    json_decref(outcome);
}

uint64_t daemon_start_reload(const struct daemon_request *request)
{
    uint64_t milliseconds = 0;

    if (request->arguments[0] && (!cs_parse_number(request->arguments[0], &milliseconds) ||
                                  !milliseconds || milliseconds > LONGEST_TRIAL / CS_MS))
        return cs_fail(request->error, "the time to confirm within must be from 1ms to 24h");

    uint64_t ticket = reload(request->state->reloader, milliseconds * CS_MS, request->notes);
    return ticket ? ticket : NO_SWEEP_TO_WAIT_FOR;
}

static bool has_reached_fabric(const struct daemon_request *request)
{
    return json_is_true(json_object_get(request->notes, "applied")) &&
           request->report->reloads_served >= request->ticket;
}

bool daemon_has_reloaded(const struct daemon_request *request)
{
    return json_is_false(json_object_get(request->notes, "applied")) ||
           has_reached_fabric(request) || !daemon_port_choice(request->state->port) ||
           request->waited > LONGEST_WAIT_FOR_SWEEP;
}

json_t *daemon_answer_reload(const struct daemon_request *request)
{
    const struct daemon_reloader *reloader = request->state->reloader;
    json_t *outcome = json_incref(request->notes);

    json_object_set_new(outcome, "master",
                        json_boolean(request->report->standing.state == IB_SM_MASTER));
    json_object_set_new(outcome, "sweep",
                        has_reached_fabric(request) ? daemon_answer_sweep(request) : json_null());
    json_object_set_new(outcome, "confirm_within_seconds",
                        trial_end(reloader) == CS_NEVER ? json_null()
                                                        : json_integer(seconds_left(reloader)));
    return outcome;
}

json_t *daemon_answer_confirm(const struct daemon_request *request)
{
    struct daemon_reloader *reloader = request->state->reloader;
    struct sm_policy *policy = sm_policy_of(reloader->sm);
    bool is_master = request->report->standing.state == IB_SM_MASTER;

    if (trial_end(reloader) == CS_NEVER) {
        cs_fail(request->error, "no reload waits to be confirmed%s%s",
                reloader->file_differs ? ", and the file is not in force: " : "",
                reloader->file_differs ? reloader->file_differs : "");
        return NULL;
    }
    if (reloader->trial_ends != CS_NEVER)
        daemon_trial_forget(reloader->env);
    end_trial(reloader);
    sm_policy_confirm(policy, is_master);
    if (trial_end(reloader) != CS_NEVER) {
        cs_fail(request->error, "the subnet's policy is still on trial, and this SM is not master; "
                                "run `fmctl confirm` on the master too");
        return NULL;
    }
    cs_log(reloader->log, CS_LOG_INFO, "the reload is confirmed");
    return json_pack("{sb ss}", "confirmed", true, "config_sha256", reloader->hash);
}

void daemon_reload_add_problems(const struct daemon_reloader *reloader,
                                struct fabric_findings *problems)
{
    struct sm_policy_status policy = sm_policy_status(sm_policy_of(reloader->sm));

    if (trial_end(reloader) != CS_NEVER)
        fabric_findings_add(problems, FABRIC_NOTICE, FINDING_RELOAD_UNCONFIRMED,
                            "the last reload is rolled back in %" JSON_INTEGER_FORMAT
                            " s, unless `fmctl confirm` keeps it",
                            seconds_left(reloader));
    if (reloader->file_differs)
        fabric_findings_add(problems, FABRIC_NOTICE, FINDING_CONFIG_NOT_IN_FORCE,
                            "the config file is not in force: %s", reloader->file_differs);
    else if (policy.file_waits)
        fabric_findings_add(
            problems, FABRIC_NOTICE, FINDING_POLICY_WAITS,
            "the changed policy in this host's file comes into force only when this SM "
            "is master; to apply it now, reload it on the master");
    else if (policy.file_differs)
        fabric_findings_add(problems, FABRIC_NOTICE, FINDING_POLICY_DIFFERS,
                            "the subnet's policy, version %" PRIu64 ", is not that of this host's "
                            "file; copy the right file here, or reload it on the master",
                            policy.number);
    if (policy.is_closed)
        fabric_findings_add(
            problems, FABRIC_NOTICE, FINDING_LAST_PARTITION_REMOVED,
            "the last partition was taken out of the file, and its tenants are not merged");
}

uint64_t daemon_policy_version(const struct daemon_reloader *reloader)
{
    return sm_policy_status(sm_policy_of(reloader->sm)).number;
}

const char *daemon_config_hash(const struct daemon_reloader *reloader)
{
    return reloader->hash;
}

struct daemon_reloader *daemon_reloader_create(struct event_base *loop,
                                               struct daemon_options *options,
                                               const struct sm_env *env, struct sm *sm,
                                               daemon_applier *apply, void *owner)
{
    struct daemon_reloader *reloader = cs_alloc(1, sizeof(*reloader));

    *reloader = (struct daemon_reloader){.options = options,
                                         .env = env,
                                         .sm = sm,
                                         .log = env->log,
                                         .own = config_share(&options->config),
                                         .apply = apply,
                                         .owner = owner,
                                         .trial_ends = CS_NEVER};
    reloader->timer = evtimer_new(loop, roll_back, reloader);
    if (!reloader->timer)
        abort();

    cs_time ends = daemon_trial_load(env, &options->config, &reloader->confirmed);
    cs_time now = cs_now();
    if (ends <= now)
        roll_back(-1, 0, reloader);
    else if (ends != CS_NEVER)
        time_trial(reloader, ends - now);
    daemon_reload_tend(reloader);
    return reloader;
}

void daemon_reloader_destroy(struct daemon_reloader *reloader)
{
    end_trial(reloader);
    config_release(&reloader->own);
    event_free(reloader->timer);
    free(reloader);
}
