/* `fmctl sweep`, `sweeps` and `rebalance`. */
#include "daemon/control/answers.h"

#include <stdlib.h>

uint64_t daemon_start_sweep(const struct daemon_request *request)
{
    return sm_request_sweep(request->state->sm);
}

bool daemon_has_swept(const struct daemon_request *request)
{
    return request->report->requests_served >= request->ticket;
}

uint64_t daemon_start_rebalance(const struct daemon_request *request)
{
    return sm_request_rebalance(request->state->sm, request->command->rebalance);
}

bool daemon_has_rebalanced(const struct daemon_request *request)
{
    return request->report->rebalances[request->command->rebalance].served >= request->ticket;
}

static json_t *describe_cost(const struct sm_cost *cost)
{
    return json_pack("{sf sI sI}", "ms", (double)cost->time / (double)CS_MS, "smps",
                     (json_int_t)cost->smps, "retries", (json_int_t)cost->retries);
}

json_t *daemon_describe_sweep(const struct sm_sweep_record *record)
{
    if (!record->number)
        return json_null();

    json_t *stages = json_array();
    for (size_t i = 0; i < record->stage_count; i++) {
        json_t *stage = json_pack("{ss}", "name", record->stages[i].name);

        json_object_update_new(stage, describe_cost(&record->stages[i].cost));
        json_array_append_new(stages, stage);
    }

    json_t *sweep =
        json_pack("{sI ss sI sI}", "number", (json_int_t)record->number, "reason", record->reason,
                  "seconds_ago", (json_int_t)((cs_now() - record->ended) / CS_SECOND),
                  "lft_blocks_written", (json_int_t)record->blocks_written);
    json_object_update_new(sweep, describe_cost(&record->total));
    json_object_set_new(sweep, "stages", stages);
    return sweep;
}

json_t *daemon_answer_sweep(const struct daemon_request *request)
{
    json_t *sweep = daemon_describe_sweep(&request->report->last_sweep);

    json_object_set_new(sweep, "problems", daemon_describe_problems(&request->report->problems));
    json_object_set_new(sweep, "problems_not_listed",
                        json_integer(request->report->problems.unlisted));
    return sweep;
}

static json_t *describe_quality(const struct route_quality *quality)
{
    return json_pack("{sI sI so so so so so}", "max_link_load", (json_int_t)quality->max_link_load,
                     "load_bound", (json_int_t)quality->load_bound, "shift_bw",
                     daemon_json_rounded(quality->shift_bandwidth), "random_bw",
                     daemon_json_rounded(quality->random_bandwidth), "shift_slowest",
                     daemon_json_rounded(quality->slowest_in_shifts), "random_slowest",
                     daemon_json_rounded(quality->slowest_at_random), "mean_hops",
                     daemon_json_rounded(quality->mean_hops));
}

json_t *daemon_answer_rebalance(const struct daemon_request *request)
{
    enum sm_rebalance_kind kind = request->command->rebalance;
    const struct sm_rebalance *outcome = &request->report->rebalances[kind];

    if (outcome->refusal)
        return daemon_refuse(request, "%s", outcome->refusal);
    return json_pack(
        "{sb sb so so sI sI sI sI}", "dry_run", sm_is_dry_run(kind), "afresh", sm_is_afresh(kind),
        "before", describe_quality(&outcome->before), "after", describe_quality(&outcome->after),
        "destinations_moved", (json_int_t)outcome->lids_moved, "routes_moved",
        (json_int_t)outcome->routes_moved, "routes_paused", (json_int_t)outcome->routes_paused,
        "lft_blocks_written", (json_int_t)outcome->blocks_written);
}

json_t *daemon_answer_sweeps(const struct daemon_request *request)
{
    size_t count;
    struct sm_sweep_record *sweeps = daemon_monitor_sweeps(request->state->monitor, &count);
    json_t *list = json_array();

    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, daemon_describe_sweep(&sweeps[i]));
    free(sweeps);
    return json_pack("{so}", "sweeps", list);
}
