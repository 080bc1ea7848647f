/* `fmctl route`: routes a saved fabric as the daemon would, without one. */
#include "cli/handlers/handlers.h"
#include "config/config.h"
#include "cs/alloc.h"
#include "cs/text.h"
#include "daemon/protocol/records.h"
#include "fabric/fabric.h"
#include "fabric/format/dump.h"
#include "fabric/names.h"
#include "route/unicast.h"
#include "route/verify/check.h"
#include "sm/plan/hints.h"

#include <stdio.h>
#include <stdlib.h>

struct routing {
    struct fabric *fabric;
    struct fabric_lids *lids;
    struct route_job job;
    struct route_tables plan;
    bool passed;
    struct route_verdict verdict;
    struct fabric_findings warnings;
};

/* The dump's own LIDs may be missing or clash, so each port gets a new one, switch by switch. */
static bool assign_lids(struct routing *routing, struct cs_error *error)
{
    struct fabric *fabric = routing->fabric;
    fabric_lid top = 0;

    FABRIC_EACH_PORT(port, fabric) {
        fabric_port_id end =
            fabric_port(fabric, port)->number ? fabric_host_on(fabric, port) : port;

        if (!fabric_on_switch(fabric, port) || end == FABRIC_NONE)
            continue;
        fabric_edit_port(fabric, end)->info.settings.lid = ++top;
        routing->lids[end] = (struct fabric_lids){top, 1};
    }
    routing->job.top = top;
    return top <= FABRIC_MAX_UNICAST_LID ||
           cs_fail(error, "the fabric needs %u LIDs, and there are only %d", top,
                   FABRIC_MAX_UNICAST_LID);
}

static void route(struct routing *routing)
{
    struct fabric *fabric = routing->fabric;
    struct route_tables *plan = &routing->plan;

    route_tables_free(plan);
    *plan = route_unicast(&routing->job, ROUTE_REPAIR);
    routing->job.trees = plan->trees;
    routing->passed = route_check(&routing->job, plan->by_node, &routing->verdict, NULL);
    FABRIC_EACH_NODE(id, fabric) {
        fabric_lft_release(fabric_node(fabric, id)->lft);
        fabric_edit_node(fabric, id)->lft = fabric_lft_share(plan->by_node[id]);
    }
}

/* A switch's computers stay cabled to it, so that they show as cut off. */
static bool take_out(struct fabric *fabric, const char *name, struct cs_error *error)
{
    struct fabric_match match;

    if (!fabric_lookup(fabric, name, &match, error))
        return false;
    if (match.named_port != FABRIC_NONE && fabric_is_trunk(fabric, match.named_port)) {
        fabric_unlink(fabric, match.named_port);
        return true;
    }
    if (match.named_port != FABRIC_NONE || !fabric_on_switch(fabric, match.port))
        return cs_fail(error, "\"%s\" is neither a switch nor a port that leads to another switch",
                       name);
    FABRIC_EACH_PORT_OF(port, fabric_node_of(fabric, match.port)) {
        if (fabric_is_trunk(fabric, port))
            fabric_unlink(fabric, port);
    }
    return true;
}

static void add_quality(json_t *answer, const struct route_job *job)
{
    const struct fabric *fabric = job->fabric;
    struct route_quality quality = route_measure(fabric, job->hints, false);
    fabric_port_id busiest = quality.busiest_link;

    json_object_set_new(answer, "pairs", json_integer((json_int_t)quality.pairs));
    json_object_set_new(answer, "unreachable_pairs",
                        json_integer((json_int_t)quality.unreachable_pairs));
    json_object_set_new(answer, "mean_hops", daemon_json_rounded(quality.mean_hops));
    json_object_set_new(answer, "max_hops", json_integer(quality.most_hops));
    json_object_set_new(answer, "max_link_load", json_integer((json_int_t)quality.max_link_load));
    json_object_set_new(
        answer, "busiest_link",
        busiest == FABRIC_NONE ? json_null() : json_string(fabric_port_name(fabric, busiest).text));
    json_object_set_new(answer, "load_bound", json_integer((json_int_t)quality.load_bound));
    json_object_set_new(answer, "shift_bw", daemon_json_rounded(quality.shift_bandwidth));
    json_object_set_new(answer, "random_bw", daemon_json_rounded(quality.random_bandwidth));
    json_object_set_new(answer, "shift_slowest", daemon_json_rounded(quality.slowest_in_shifts));
    json_object_set_new(answer, "random_slowest", daemon_json_rounded(quality.slowest_at_random));
    json_object_set_new(answer, "sound", json_boolean(!quality.unreachable_pairs));
}

static json_t *describe(const struct routing *routing)
{
    const struct fabric *fabric = routing->fabric;
    const struct route_tables *plan = &routing->plan;
    struct fabric_census census = fabric_census(fabric);
    json_t *answer = json_pack(
        "{si si si ss si ss? sb sb ss?}", "switches", census.switches, "hosts", census.hosts,
        "links", census.links, "routing", plan->description, "lanes", routing->job.lanes, "root",
        plan->root == FABRIC_NONE ? NULL : fabric_node_name(fabric, plan->root).text, "sound",
        false, "credit_loop", routing->verdict.has_loop, "finding",
        routing->passed ? NULL : routing->verdict.finding.message);
    json_t *warnings = json_array();

    for (unsigned i = 0; i < routing->warnings.listed; i++)
        json_array_append_new(warnings,
                              json_string(fabric_finding_at(&routing->warnings, i)->text));
    json_object_set_new(answer, "warnings", warnings);
    if (routing->passed)
        add_quality(answer, &routing->job);
    return answer;
}

/* What is taken out fails on a fabric that is already routed, so the result is the repair. */
static json_t *route_and_repair(struct routing *routing, const struct cli_options *options,
                                struct cs_error *error)
{
    /* LIDs in a name mean the dump's. */
    fabric_index_lids(routing->fabric);
    if (!assign_lids(routing, error))
        return NULL;
    route(routing);
    for (size_t i = 0; i < options->without_count; i++) {
        if (!take_out(routing->fabric, options->without[i], error))
            return NULL;
    }
    if (!options->without_count)
        return describe(routing);
    route(routing);

    json_t *answer = describe(routing);
    json_object_set_new(answer, "routes_moved",
                        json_integer((json_int_t)routing->plan.routes_moved));
    return answer;
}

/* A name that fits nothing is passed over with a warning, as the daemon does. */
static bool configure(struct routing *routing, const struct cli_options *options,
                      struct cs_error *error)
{
    const char *path = options->given[CLI_CONFIG];
    struct config config = config_defaults();
    struct config_errors errors;

    if (path && !config_read(path, &config, &errors))
        return cs_fail(error, "%s", errors.items[0].message);
    routing->job.lanes = options->lanes ? options->lanes : (unsigned)config.lanes;
    routing->job.hints = sm_hints_resolve(&config, routing->fabric, &routing->warnings);
    config_release(&config);
    return true;
}

json_t *cli_route(const struct cli_call *call)
{
    struct routing routing = {.fabric = fabric_dump_load(call->arguments[0], call->error)};
    json_t *answer = NULL;

    if (routing.fabric) {
        routing.lids = cs_alloc(routing.fabric->port_count, sizeof(*routing.lids));
        routing.job = (struct route_job){.fabric = routing.fabric, .lids = routing.lids};
        if (configure(&routing, call->options, call->error))
            answer = route_and_repair(&routing, call->options, call->error);
    }
    sm_hints_free(&routing.job.hints);
    route_tables_free(&routing.plan);
    free(routing.lids);
    fabric_release(routing.fabric);
    return answer ? answer : cli_refusal(call->error->message);
}

void cli_show_route(json_t *answer)
{
    cli_show_warnings(answer);
    cli_show_census(answer);
    printf("%s link%s\n", TEXT(answer, "links"), cs_plural(cli_number(answer, "links")));
    if (cli_is_set(answer, "finding")) {
        printf(LABEL "failed: %s\n", "check", cli_string(answer, "finding"));
        return;
    }
    printf(LABEL "%s\n", "routing",
           cli_is_set(answer, "routing") ? cli_string(answer, "routing") : TEXT(answer, "root"));
    if (json_object_get(answer, "routes_moved"))
        printf(LABEL "%s working routes moved\n", "repair", TEXT(answer, "routes_moved"));
    printf(LABEL "no credit loop; %s of %s host pairs unreachable\n", "check",
           TEXT(answer, "unreachable_pairs"), TEXT(answer, "pairs"));
    printf(LABEL "%s switches on average, %s at most\n", "hops", TEXT(answer, "mean_hops"),
           TEXT(answer, "max_hops"));
    if (cli_is_set(answer, "busiest_link"))
        printf(LABEL "%s host pairs at %s; no routing can have fewer than %s\n", "busiest",
               TEXT(answer, "max_link_load"), TEXT(answer, "busiest_link"),
               TEXT(answer, "load_bound"));
    printf(LABEL "%s of a link for shift traffic, %s for random traffic\n", "bandwidth",
           TEXT(answer, "shift_bw"), TEXT(answer, "random_bw"));
    printf(LABEL "%s of a link for shift traffic, %s for random traffic\n", "slowest",
           TEXT(answer, "shift_slowest"), TEXT(answer, "random_slowest"));
}
