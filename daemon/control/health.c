/* The answer to `fmctl health`. */
#include "daemon/state/monitor.h"

#include "health/advice.h"
#include "health/judge_managers.h"
#include "sm/facts.h"

#include <stdlib.h>

static json_t *describe_place(const struct fabric *fabric, const struct fabric_place *place)
{
    fabric_node_id node = fabric ? fabric_find_node(fabric, place->guid) : FABRIC_NONE;
    const char *name = fabric ? fabric_name_map_get(fabric->name_map, place->guid) : NULL;

    if (!name)
        name = node == FABRIC_NONE ? place->description : fabric_node_label(fabric, node);
    return json_pack("{so so si}", "name",
                     *name ? json_string(name) : daemon_json_guid(place->guid), "guid",
                     daemon_json_guid(place->guid), "port", place->number);
}

static json_t *describe_finding(const struct sm_report *report,
                                const struct fabric_finding *finding)
{
    char *advice = health_advise(report->fabric, finding, report->standing.state == IB_SM_MASTER);
    json_t *ends = json_array();

    for (unsigned end = 0; end < 2; end++) {
        if (finding->ends[end].guid)
            json_array_append_new(ends, describe_place(report->fabric, &finding->ends[end]));
    }

    json_t *described =
        json_pack("{ss ss ss ss ss so}", "severity", fabric_severity_name(finding->severity),
                  "kind", fabric_finding_kind_name(fabric_finding_kind(finding->code)), "code",
                  fabric_finding_code_name(finding->code), "text", finding->text, "advice", advice,
                  "ends", ends);
    free(advice);
    return described;
}

json_t *daemon_describe_findings(const struct sm_report *report,
                                 const struct fabric_findings *findings)
{
    json_t *list = json_array();

    for (unsigned i = 0; i < findings->listed; i++)
        json_array_append_new(list, describe_finding(report, fabric_finding_at(findings, i)));
    return list;
}

static const char *advise(bool is_fault, bool fabric_is_known)
{
    if (!is_fault)
        return "Nothing, if it is meant. `fmctl events` shows how it began.";
    if (!fabric_is_known)
        return "Check this host's adapter and cable. `fmctl status` names the port in use; if "
               "another has the cable, choose that with <Port>.";
    return DAEMON_USUAL_ADVICE;
}

static void add_problems(const struct daemon_request *request, bool fabric_is_known,
                         struct fabric_findings *findings)
{
    struct fabric_findings problems = {0};

    daemon_gather_problems(request, &problems);
    for (unsigned i = 0; i < problems.listed; i++) {
        const struct fabric_finding *problem = &problems.items[i];
        bool is_fault = problem->severity == FABRIC_FAULT;
        struct fabric_finding finding = {
            .severity = is_fault                               ? FABRIC_FAULT
                        : fabric_finding_is_inherited(problem) ? FABRIC_WARNING
                                                               : FABRIC_NOTICE,
            .code = problem->code,
            .advice = problem->advice ? problem->advice : advise(is_fault, fabric_is_known),
            .weight = -(double)i,
        };

        if (!health_shows_too(problem) || !request->report->fabric)
            fabric_findings_append(findings, &finding, "%s", problem->text);
    }
}

static void add_managers(const struct daemon_request *request, struct fabric_findings *findings)
{
    if (request->state->options->observe)
        return;

    struct sm_roster roster = sm_election_roster(sm_election_in(request->state->sm));
    health_judge_managers(&request->report->standing, &roster, request->report->fabric,
                          sm_fact(request->state->store, SM_FACT_HAD_STANDBY), findings);
    free(roster.items);
}

static json_t *describe_totals(const struct fabric_findings *findings)
{
    json_t *kinds = json_object();

    for (enum fabric_finding_kind kind = 0; kind < FINDING_KINDS; kind++) {
        json_t *severities = json_object();

        for (enum fabric_severity severity = 0; severity < FABRIC_SEVERITIES; severity++) {
            if (findings->totals[kind][severity])
                json_object_set_new(severities, fabric_severity_name(severity),
                                    json_integer(findings->totals[kind][severity]));
        }
        if (json_object_size(severities))
            json_object_set(kinds, fabric_finding_kind_name(kind), severities);
        json_decref(severities);
    }
    return kinds;
}

static json_t *describe_polling(struct health_poller *poller)
{
    struct health_polling polling = health_poller_progress(poller);

    return json_pack("{sb sI sI sf}", "enabled", polling.enabled, "rounds",
                     (json_int_t)polling.rounds, "ports", (json_int_t)polling.ports_read,
                     "round_seconds", (double)polling.duration / (double)CS_SECOND);
}

json_t *daemon_answer_health(const struct daemon_request *request)
{
    const struct fabric *fabric = request->report->fabric;
    bool is_known = fabric && daemon_port_choice(request->state->port);
    struct fabric_findings findings = {0};

    if (is_known) {
        struct health_context context = daemon_health_context(request, &findings);

        health_judge_fabric(&context);
    }
    add_managers(request, &findings);
    add_problems(request, is_known, &findings);
    fabric_findings_rank(&findings);

    bool is_healthy = is_known && !fabric_findings_count(&findings, FABRIC_FAULT) &&
                      !fabric_findings_count(&findings, FABRIC_WARNING);
    json_t *answer = json_pack(
        "{sb sb so sI so so}", "healthy", is_healthy, "fabric_known", is_known, "findings",
        daemon_describe_findings(request->report, &findings), "findings_not_listed",
        (json_int_t)findings.unlisted, "counts", describe_totals(&findings), "polling",
        describe_polling(daemon_monitor_poller(request->state->monitor)));
    fabric_findings_free(&findings);
    return answer;
}
