#include "daemon/control/plan.h"

#include "cs/alloc.h"
#include "cs/thread.h"
#include "daemon/state/http_address.h"
#include "daemon/state/reload.h"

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

static void begin(struct daemon_planner *planner, const struct daemon_request *request,
                  const struct config *next)
{
    planner->is_busy = true;
    planner->is_done = false;
    planner->env = (struct sm_env){.config = config_share(next),
                                   .family = mai_family(planner->mai),
                                   .store = request->state->store};
    planner->present = config_share(request->state->config);
    planner->snapshot = fabric_share(request->report->fabric);
    planner->found = request->report->problems;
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

static const char *obstacle(const struct daemon_request *request)
{
    const struct sm_report *report = request->report;

    if (!daemon_port_choice(request->state->port) || !report->fabric)
        return "the fabric is not known";
    if (request->state->options->observe)
        return NULL;
    if (report->standing.state != IB_SM_MASTER || report->swept_term != report->standing.term)
        return "this SM is not master, so it does not know the tables; ask the master, or an fm "
               "that runs with --observe";
    return NULL;
}

static bool read_next(const struct daemon_request *request, struct config *next,
                      struct config_errors *errors)
{
    const struct daemon_options *options = request->state->options;

    if (!request->file)
        return daemon_read_config(options, daemon_choose_config_file(options), next, errors);
    return config_parse(request->file, request->file_size, request->arguments[0], next, errors) &&
           daemon_override_config(options, next, errors);
}

static void describe_settings(const struct daemon_request *request, const struct config *next)
{
    struct config_errors refusals = {0};
    struct config_diff diff;
    char hash[CONFIG_HASH_SIZE];

    config_hash(next, hash);
    json_object_set_new(request->notes, "config_sha256", json_string(hash));
    daemon_find_refusals(request->state->config, next, &refusals, &diff);
    daemon_describe_diff(&diff, next, request->notes);
    json_object_set_new(request->notes, "reloadable", json_boolean(!refusals.count));
    if (refusals.count && !json_array_size(json_object_get(request->notes, "needs_restart")))
        json_array_append_new(
            json_object_get(request->notes, "warnings"),
            json_sprintf("%s; a reload would be refused", refusals.items[0].message));
    config_diff_free(&diff);
}

uint64_t daemon_start_plan(const struct daemon_request *request)
{
    struct daemon_planner *planner = request->state->planner;
    struct config next = config_defaults();
    struct config_errors errors = {0};

    if (planner->is_busy)
        return cs_fail(request->error, "another plan is being worked out; try again");

    bool is_valid = read_next(request, &next, &errors);
    const char *why_not = is_valid ? obstacle(request) : "the file is not valid";

    json_object_update_new(request->notes, json_pack("{sb so sn ss?}", "valid", is_valid, "errors",
                                                     daemon_describe_errors(&errors), "fabric",
                                                     "no_forecast", why_not));
    json_object_set_new(request->notes, "reloadable", json_false());

    struct config in_force = sm_policy_preview(sm_policy_of(request->state->sm), &next);
    if (is_valid)
        describe_settings(request, &in_force);
    if (!why_not)
        begin(planner, request, &in_force);
    config_release(&in_force);
    config_release(&next);
    return why_not ? WITHOUT_FORECAST : WITH_FORECAST;
}

bool daemon_has_planned(const struct daemon_request *request)
{
    return request->ticket == WITHOUT_FORECAST || request->state->planner->is_done;
}

json_t *daemon_answer_plan(const struct daemon_request *request)
{
    if (request->ticket == WITH_FORECAST)
        json_object_set_new(request->notes, "fabric", collect(request->state->planner));
    return json_incref(request->notes);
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
