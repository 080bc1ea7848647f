#include "daemon/plan.h"

#include "cs/alloc.h"
#include "cs/thread.h"
#include "daemon/http_address.h"
#include "daemon/reload.h"

#include <stdlib.h>

enum {
    WITH_FORECAST = 1, /* tickets */
    WITHOUT_FORECAST,
};

struct daemon_planner {
    struct mai *mai;
    void (*wake)(void *listener);
    void *listener;
    atomic_bool cancelled;
    bool is_busy;

    /* These belong to the thread until it is done. */
    pthread_t thread;
    atomic_bool is_done;
    struct sm_env env;
    struct config present;
    struct fabric *snapshot;
    struct fabric_findings found; /* by the sweep that made the snapshot */
    json_t *outcome;
};

static void *work(void *self)
{
    struct daemon_planner *planner = self;
    struct sm_forecast forecast;

    sm_forecast(&planner->env, planner->snapshot, &planner->cancelled, &forecast);
    for (unsigned i = 0; i < planner->found.inherited; i++) {
        const struct fabric_finding *problem = &planner->found.items[i];

        fabric_findings_add_advised(&forecast.problems, problem->severity, problem->code,
                                    problem->advice, "%s", problem->text);
    }
    planner->outcome = daemon_describe_forecast(planner->snapshot, &forecast, &planner->present,
                                                &planner->env.config);
    fabric_release(forecast.fabric);
    planner->is_done = true;
    planner->wake(planner->listener);
    return NULL;
}

static void begin(struct daemon_planner *planner, const struct daemon_question *question,
                  const struct config *next)
{
    planner->is_busy = true;
    planner->is_done = false;
    planner->env = (struct sm_env){.config = config_share(next),
                                   .family = mai_family(planner->mai),
                                   .store = question->view->store};
    planner->present = config_share(question->view->config);
    planner->snapshot = fabric_share(question->report->fabric);
    planner->found = question->report->problems;
    planner->thread = cs_thread_start("plan", work, planner);
}

static json_t *collect(struct daemon_planner *planner)
{
    pthread_join(planner->thread, NULL);
    planner->is_busy = false;
    config_release(&planner->env.config);
    config_release(&planner->present);
    fabric_release(planner->snapshot);
    return planner->outcome;
}

static const char *obstacle(const struct daemon_question *question)
{
    const struct sm_report *report = question->report;

    if (!daemon_keeper_port(question->view->keeper) || !report->fabric)
        return "the fabric is not known";
    if (question->view->options->observe)
        return NULL;
    if (report->role.state != IB_SM_MASTER || report->swept_term != report->role.term)
        return "this SM is not master, so it does not know the tables; ask the master, or an fm "
               "that runs with --observe";
    return NULL;
}

static bool read_next(const struct daemon_question *question, struct config *next,
                      struct config_errors *errors)
{
    const struct daemon_options *options = question->view->options;

    if (!question->file)
        return daemon_read_config(options, daemon_choose_config_file(options), next, errors);
    return config_parse(question->file, question->file_size, question->arguments[0], next,
                        errors) &&
           daemon_override_config(options, next, errors);
}

static void describe_settings(const struct daemon_question *question, const struct config *next)
{
    struct config_errors refusals = {0};
    struct config_diff diff;
    char hash[CONFIG_HASH_SIZE];

    config_hash(next, hash);
    json_object_set_new(question->notes, "config_sha256", json_string(hash));
    daemon_find_refusals(question->view->config, next, &refusals, &diff);
    daemon_describe_diff(&diff, next, question->notes);
    json_object_set_new(question->notes, "reloadable", json_boolean(!refusals.count));
    if (refusals.count && !json_array_size(json_object_get(question->notes, "needs_restart")))
        json_array_append_new(
            json_object_get(question->notes, "warnings"),
            json_sprintf("%s; a reload would be refused", refusals.items[0].message));
    config_diff_free(&diff);
}

uint64_t daemon_start_plan(const struct daemon_question *question)
{
    struct daemon_planner *planner = question->view->planner;
    struct config next = config_defaults();
    struct config_errors errors = {0};

    if (planner->is_busy)
        return cs_fail(question->error, "another plan is being worked out; try again");

    bool is_valid = read_next(question, &next, &errors);
    const char *why_not = is_valid ? obstacle(question) : "the file is not valid";

    json_object_update_new(question->notes, json_pack("{sb so sn ss?}", "valid", is_valid, "errors",
                                                      daemon_describe_errors(&errors), "fabric",
                                                      "no_forecast", why_not));
    json_object_set_new(question->notes, "reloadable", json_false());

    struct config in_force = sm_policy_preview(sm_policy_of(question->view->sm), &next);
    if (is_valid)
        describe_settings(question, &in_force);
    if (!why_not)
        begin(planner, question, &in_force);
    config_release(&in_force);
    config_release(&next);
    return why_not ? WITHOUT_FORECAST : WITH_FORECAST;
}

bool daemon_has_planned(const struct daemon_question *question)
{
    return question->ticket == WITHOUT_FORECAST || question->view->planner->is_done;
}

json_t *daemon_answer_plan(const struct daemon_question *question)
{
    if (question->ticket == WITH_FORECAST)
        json_object_set_new(question->notes, "fabric", collect(question->view->planner));
    return json_incref(question->notes);
}

struct daemon_planner *daemon_planner_create(struct mai *mai, void (*wake)(void *listener),
                                             void *listener)
{
    struct daemon_planner *planner = cs_alloc(1, sizeof(*planner));

    planner->mai = mai;
    planner->wake = wake;
    planner->listener = listener;
    return planner;
}

void daemon_planner_destroy(struct daemon_planner *planner)
{
    planner->cancelled = true;
    if (planner->is_busy)
        json_decref(collect(planner));
    free(planner);
}
