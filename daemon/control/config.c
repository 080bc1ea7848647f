/* `fmctl plan`, `reload` and `confirm`. Routing may take long, so a plan is worked out on a thread
 * of its own, one at a time. */
#include "cs/alloc.h"
#include "cs/text.h"
#include "cs/thread.h"
#include "daemon/control/answers.h"
#include "fabric/access.h"
#include "fabric/names.h"
#include "policy/policy.h"
#include "sm/plan/forecast.h"
#include "sm/plan/reload.h"

#include <stdlib.h>

#define LONGEST_WAIT_FOR_SWEEP (60 * CS_SECOND)
#define LONGEST_TRIAL (86400 * CS_SECOND)

/* Tickets. */
enum {
    WITH_FORECAST = 1,
    WITHOUT_FORECAST,
    NO_SWEEP_TO_WAIT_FOR, /* never looked at */
};

struct comparison {
    const struct fabric *before, *after;
    const struct config *present, *next;
    uint16_t application_pkey;
};

static json_t *describe_port(const struct fabric *fabric, fabric_port_id port)
{
    return json_pack("{ss so}", "name",
                     fabric_node_name(fabric, fabric_port(fabric, port)->node).text, "port_guid",
                     daemon_json_guid(fabric_port(fabric, port)->guid));
}

static json_t *describe_ports(const struct comparison *both, json_int_t m_keys)
{
    json_t *moves = json_array();
    json_int_t prefixes = 0;
    json_int_t timers = 0;
    json_int_t sizes = 0;

    FABRIC_EACH_PORT(port, both->before) {
        const struct fabric_port_settings *old = &fabric_port(both->before, port)->info.settings;
        const struct fabric_port_settings *new = &fabric_port(both->after, port)->info.settings;

        prefixes += old->prefix != new->prefix;
        timers += old->subnet_timeout != new->subnet_timeout || old->hoq_life != new->hoq_life ||
                  old->vl_stall_count != new->vl_stall_count;
        sizes += old->mtu != new->mtu || old->vls != new->vls;
        if (old->lid && old->lid != new->lid) {
            json_t *move = describe_port(both->before, port);

            json_object_update_new(move, json_pack("{si si}", "from", old->lid, "to", new->lid));
            json_array_append_new(moves, move);
        }
    }

    json_int_t lifetimes = 0;
    FABRIC_EACH_NODE(id, both->before) {
        lifetimes += fabric_node(both->before, id)->switch_info.lifetime !=
                     fabric_node(both->after, id)->switch_info.lifetime;
    }
    return json_pack("{so sI sI sI sI sI}", "lids_moved", moves, "prefix", prefixes, "timers",
                     timers, "mtu_or_vls", sizes, "switch_lifetime", lifetimes, "m_key", m_keys);
}

static json_t *start_partition(const struct comparison *both, uint16_t pkey)
{
    const struct policy_partition *named = policy_find_partition(both->next->policy, pkey);

    if (!named)
        named = policy_find_partition(both->present->policy, pkey);
    if (!named && pkey == both->application_pkey)
        named = policy_find_partition(both->next->policy, FABRIC_PKEY_DEFAULT);
    return json_pack("{ss? so s[]}", "name", named ? named->name : NULL, "pkey",
                     daemon_json_pkey(pkey), "ports");
}

/* Adds the changes in those partitions that the port has in 'side'. */
static void note_memberships(const struct comparison *both, const struct fabric *side,
                             fabric_port_id port, json_t **by_pkey)
{
    static const char *const names[] = {[FABRIC_NO_MEMBER] = "none",
                                        [FABRIC_LIMITED_MEMBER] = "limited",
                                        [FABRIC_FULL_MEMBER] = "full"};

    const uint16_t *keys = fabric_pkeys(side, port);

    for (size_t i = 0, count = fabric_pkey_count(side, port); i < count; i++) {
        uint16_t key = keys[i];
        uint16_t pkey = key & FABRIC_PKEY_BASE;

        if (!pkey)
            continue;

        enum fabric_membership old = fabric_membership(both->before, port, pkey);
        enum fabric_membership new = fabric_membership(both->after, port, pkey);
        bool is_noted_elsewhere = side == both->after ? old != FABRIC_NO_MEMBER
                                                      : old == FABRIC_FULL_MEMBER && key == pkey;
        if (old == new || is_noted_elsewhere)
            continue;
        if (!by_pkey[pkey])
            by_pkey[pkey] = start_partition(both, pkey);

        json_t *row = describe_port(side, port);
        json_object_update_new(row, json_pack("{ss ss}", "from", names[old], "to", names[new]));
        json_array_append_new(json_object_get(by_pkey[pkey], "ports"), row);
    }
}

static json_t *describe_partitions(const struct comparison *both)
{
    json_t **by_pkey = cs_alloc(FABRIC_PKEY_BASE + 1, sizeof(json_t *));
    json_t *partitions = json_array();

    FABRIC_EACH_PORT(port, both->before) {
        if (!fabric_is_end_port(both->before, port) || !fabric_pkeys(both->before, port) ||
            fabric_pkeys(both->before, port) == fabric_pkeys(both->after, port))
            continue;
        note_memberships(both, both->before, port, by_pkey);
        note_memberships(both, both->after, port, by_pkey);
    }
    for (size_t pkey = 1; pkey <= FABRIC_PKEY_BASE; pkey++) {
        if (by_pkey[pkey])
            json_array_append_new(partitions, by_pkey[pkey]);
    }
    free(by_pkey);
    return partitions;
}

static json_t *describe_access(const struct comparison *both, uint16_t ignored)
{
    struct fabric_access access = fabric_compare_access(both->before, both->after, ignored);
    json_t *losers = json_array();

    FABRIC_EACH_PORT(port, both->before) {
        struct fabric_loss loss = access.losses[port];

        if (!loss.peers)
            continue;

        json_t *row = describe_port(both->before, port);
        json_object_set_new(row, "peers", json_integer(loss.peers));
        json_object_set_new(row, "example", describe_port(both->before, loss.example));
        json_array_append_new(losers, row);
    }
    free(access.losses);
    return json_pack("{sI sI so}", "pairs_lost", (json_int_t)access.pairs_lost, "pairs_gained",
                     (json_int_t)access.pairs_gained, "losers", losers);
}

static json_t *describe_routes(const struct sm_forecast *forecast)
{
    if (!forecast->is_routed)
        return json_null();
    return json_pack("{ss si sI sI sI}", "routing", forecast->routing, "adaptive_switches",
                     (int)forecast->adaptive_switches, "routes_moved",
                     (json_int_t)forecast->routes_moved, "lft_blocks",
                     (json_int_t)forecast->blocks_written, "vl_blocks",
                     (json_int_t)forecast->vl_blocks_written);
}

/* 'present' and 'next' give the partitions their names. */
static json_t *describe_forecast(const struct fabric *snapshot, const struct sm_forecast *forecast,
                                 const struct config *present, const struct config *next)
{
    struct comparison both = {snapshot, forecast->fabric, present, next,
                              forecast->application_pkey};

    return json_pack(
        "{so so so so so si}", "ports", describe_ports(&both, forecast->m_keys_changed),
        "partitions", describe_partitions(&both), "access",
        describe_access(&both, forecast->management_pkey), "routes", describe_routes(forecast),
        "problems", daemon_describe_problems(&forecast->problems), "problems_not_listed",
        forecast->problems.unlisted);
}

struct daemon_planner {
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
    struct fabric_findings found;      /* by the sweep that made the snapshot */
    char routing[FABRIC_FINDING_SIZE]; /* empty if the routes are to be planned */
    json_t *outcome;
};

static void *work(void *self)
{
    struct daemon_planner *planner = self;
    struct sm_forecast forecast;

    sm_forecast(&planner->env, planner->snapshot, *planner->routing ? planner->routing : NULL,
                &planner->cancelled, &forecast);
    for (unsigned i = 0; i < planner->found.inherited; i++) {
        const struct fabric_finding *problem = &planner->found.items[i];

        fabric_findings_add_advised(&forecast.problems, problem->severity, problem->code,
                                    problem->advice, "%s", problem->text);
    }
    planner->outcome =
        describe_forecast(planner->snapshot, &forecast, &planner->present, &planner->env.config);
    fabric_release(forecast.fabric);
    planner->is_done = true;
    planner->wake(planner->listener);
    return NULL;
}

/* Whether the routes are this master's own and sound, and the reload would not look at them. */
static bool keeps_routes(const struct daemon_request *request, const struct config *next)
{
    const struct sm_report *report = request->report;

    return !request->state->options->observe && !report->problems.faults &&
           !report->problems.inherited && !report->stage &&
           sm_reload_is_narrow(mai_family(request->state->mai), request->state->config, next);
}

static void begin(struct daemon_planner *planner, const struct daemon_request *request,
                  const struct config *next)
{
    planner->is_busy = true;
    planner->is_done = false;
    planner->env = (struct sm_env){.config = config_share(next),
                                   .family = mai_family(request->state->mai),
                                   .store = request->state->store};
    planner->present = config_share(request->state->config);
    planner->snapshot = fabric_share(request->report->fabric);
    planner->found = request->report->problems;
    snprintf(planner->routing, sizeof(planner->routing), "%s",
             keeps_routes(request, next) ? request->report->routing : "");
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
    if (report->role.state != IB_SM_MASTER || report->swept_term != report->role.term)
        return "this SM is not master, so it does not know the LFTs; ask the master, or an fm "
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

    json_object_update_new(request->notes,
                           json_pack("{sb so sn ss? sb}", "valid", is_valid, "errors",
                                     daemon_describe_errors(&errors), "fabric", "no_forecast",
                                     why_not, "reloadable", false));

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

struct daemon_planner *daemon_planner_create(void (*wake)(void *listener), void *listener)
{
    struct daemon_planner *planner = cs_alloc(1, sizeof(*planner));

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

uint64_t daemon_start_reload(const struct daemon_request *request)
{
    uint64_t milliseconds = 0;

    if (request->arguments[0] && (!cs_parse_number(request->arguments[0], &milliseconds) ||
                                  !milliseconds || milliseconds > LONGEST_TRIAL / CS_MS))
        return cs_fail(request->error, "the time to confirm within must be from 1ms to 24h");

    uint64_t ticket = daemon_reload(request->state->reloader, milliseconds * CS_MS, request->notes);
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
    json_int_t left = daemon_reload_seconds_left(request->state->reloader);
    json_t *outcome = json_incref(request->notes);

    json_object_set_new(outcome, "master",
                        json_boolean(request->report->role.state == IB_SM_MASTER));
    json_object_set_new(outcome, "sweep",
                        has_reached_fabric(request) ? daemon_answer_sweep(request) : json_null());
    json_object_set_new(outcome, "confirm_within_seconds",
                        left < 0 ? json_null() : json_integer(left));
    return outcome;
}

json_t *daemon_answer_confirm(const struct daemon_request *request)
{
    struct daemon_reloader *reloader = request->state->reloader;

    if (!daemon_reload_confirm(reloader, request->report->role.state == IB_SM_MASTER,
                               request->error))
        return NULL;
    return json_pack("{sb ss}", "confirmed", true, "config_sha256", daemon_config_hash(reloader));
}
