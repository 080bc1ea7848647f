#include "daemon/state/state.h"

#include "config/config.h"
#include "cs/alloc.h"
#include "cs/text.h"
#include "store/store.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_CHANGES_LOGGED = 10,
    TRIAL_KEY = 0,
};

struct daemon_reloader {
    struct daemon_options *options;
    const struct sm_env *env;
    struct sm *sm;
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

/* A reload that waits for `fmctl confirm`. It is stored as it is, with the text of the settings to
 * go back to, so that a restart goes on with it. */
struct trial {
    uint64_t tried_digest;
    uint64_t confirmed_digest, confirmed_size;
    uint64_t ends, length; /* by the calendar */
};

static uint64_t digest_of(const struct config *config)
{
    char *text = config_write(config);
    uint64_t digest = store_name_text(text).digest;

    free(text);
    return digest;
}

/* 'tried' is what the file holds. */
static void save_trial(const struct sm_env *env, const struct config *tried,
                       const struct config *confirmed, cs_time ends)
{
    char *text = config_write(confirmed);
    struct store_text name = store_name_text(text);
    struct trial trial = {digest_of(tried), name.digest, name.size, env->calendar + ends,
                          ends - CS_MIN(ends, cs_now())};

    store_put_text(env->store, STORE_TRIAL, text);
    store_put_numbers(env->store, STORE_TRIAL, STORE_KEY(TRIAL_KEY), &trial, sizeof(trial));
    store_keep_texts(env->store, STORE_TRIAL, &name, 1);
    free(text);
}

static void forget_trial(const struct sm_env *env)
{
    store_remove_older(env->store, STORE_BIT(STORE_TRIAL), store_mark(env->store));
}

/* Returns when the trial ends, which may be now. CS_NEVER if there is none, or if the file has
 * changed since; 'confirmed' is then left alone. */
static cs_time load_trial(const struct sm_env *env, const struct config *file,
                          struct config *confirmed)
{
    struct config_errors errors = {0};
    struct trial trial;
    cs_time now = cs_now();
    char *text = NULL;

    if (store_get_numbers(env->store, STORE_TRIAL, STORE_KEY(TRIAL_KEY), &trial, sizeof(trial)) &&
        trial.tried_digest == digest_of(file))
        text = store_get_text(
            env->store, STORE_TRIAL,
            (struct store_text){trial.confirmed_digest, (uint32_t)trial.confirmed_size});

    bool goes_on =
        text && config_parse(text, strlen(text), "the stored settings", confirmed, &errors);
    free(text);
    if (errors.count)
        cs_log(env->log, CS_LOG_WARNING, "the last reload can no longer be rolled back: %s",
               errors.items[0].message);
    if (!goes_on) {
        forget_trial(env);
        return CS_NEVER;
    }
    return now + CS_MIN(trial.length, trial.ends - CS_MIN(trial.ends, env->calendar + now));
}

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
        forget_trial(reloader->env);
        end_trial(reloader);
        cs_log(reloader->env->log, CS_LOG_INFO, "the reload was confirmed on the master");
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
    cs_log(reloader->env->log, CS_LOG_WARNING,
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

json_int_t daemon_reload_seconds_left(const struct daemon_reloader *reloader)
{
    cs_time now = cs_now();
    cs_time end = trial_end(reloader);

    if (end == CS_NEVER)
        return -1;
    return (json_int_t)((CS_MAX(end, now) - now + CS_SECOND - 1) / CS_SECOND);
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

    cs_log(reloader->env->log, CS_LOG_INFO, "reloaded %s: %zu setting%s changed",
           file ? file : "the defaults", diff->count, cs_plural(diff->count));
    for (size_t i = 0; i < CS_MIN(diff->count, MOST_CHANGES_LOGGED); i++) {
        const struct config_change *change = &diff->changes[i];

        cs_log(reloader->env->log, CS_LOG_INFO, "%s was %.80s, and is %.80s", change->path,
               in_words(change->before), in_words(change->after));
    }
    if (reloader->trial_ends != CS_NEVER)
        cs_log(reloader->env->log, CS_LOG_INFO,
               "the change is rolled back in %" JSON_INTEGER_FORMAT " s, unless it is confirmed",
               daemon_reload_seconds_left(reloader));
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
        forget_trial(reloader->env);
    } else {
        save_trial(reloader->env, next, &reloader->confirmed, reloader->trial_ends);
        reload.trial_ends = reloader->trial_ends;
    }
    return put_in_force(reloader, next, reload);
}

uint64_t daemon_reload(struct daemon_reloader *reloader, cs_time trial, json_t *outcome)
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
        cs_log(reloader->env->log, CS_LOG_ERROR,
               "the reload is refused, and nothing has changed: %s", errors.items[i].message);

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

bool daemon_reload_confirm(struct daemon_reloader *reloader, bool is_master, struct cs_error *error)
{
    struct sm_policy *policy = sm_policy_of(reloader->sm);

    if (trial_end(reloader) == CS_NEVER)
        return cs_fail(error, "no reload waits to be confirmed%s%s",
                       reloader->file_differs ? ", and the file is not in force: " : "",
                       reloader->file_differs ? reloader->file_differs : "");
    if (reloader->trial_ends != CS_NEVER)
        forget_trial(reloader->env);
    end_trial(reloader);
    sm_policy_confirm(policy, is_master);
    if (trial_end(reloader) != CS_NEVER)
        return cs_fail(error, "the subnet's policy is still on trial, and this SM is not master; "
                              "run `fmctl confirm` on the master too");
    cs_log(reloader->env->log, CS_LOG_INFO, "the reload is confirmed");
    return true;
}

void daemon_reload_add_problems(const struct daemon_reloader *reloader,
                                struct fabric_findings *problems)
{
    struct sm_policy_status policy = sm_policy_status(sm_policy_of(reloader->sm));

    if (trial_end(reloader) != CS_NEVER)
        fabric_findings_add(problems, FABRIC_NOTICE, FINDING_RELOAD_UNCONFIRMED,
                            "the last reload is rolled back in %" JSON_INTEGER_FORMAT
                            " s, unless `fmctl confirm` keeps it",
                            daemon_reload_seconds_left(reloader));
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
                                         .own = config_share(&options->config),
                                         .apply = apply,
                                         .owner = owner,
                                         .trial_ends = CS_NEVER};
    reloader->timer = evtimer_new(loop, roll_back, reloader);
    if (!reloader->timer)
        abort();

    cs_time ends = load_trial(env, &options->config, &reloader->confirmed);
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
