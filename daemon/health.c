/* The answer to `fmctl health`. */
#include "daemon/monitor.h"

#include "cs/text.h"
#include "health/advice.h"
#include "health/managers.h"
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
                                const struct health_finding *finding)
{
    char *advice = health_advise(report->fabric, finding, report->role.state == IB_SM_MASTER);
    json_t *ends = json_array();
    char text[sizeof(finding->text)];

    for (unsigned end = 0; end < 2; end++) {
        if (finding->ends[end].guid)
            json_array_append_new(ends, describe_place(report->fabric, &finding->ends[end]));
    }
    /* It may have been cut short within a character. */
    cs_text_clean(text, sizeof(text), finding->text, sizeof(text));

    json_t *described =
        json_pack("{ss ss ss ss so}", "severity", health_severity_name(finding->severity), "kind",
                  health_kind_name(finding->kind), "text", text, "advice", advice, "ends", ends);
    free(advice);
    return described;
}

json_t *daemon_describe_findings(const struct sm_report *report,
                                 const struct health_findings *findings)
{
    json_t *list = json_array();

    for (size_t i = 0; i < findings->count; i++)
        json_array_append_new(list, describe_finding(report, &findings->items[i]));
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

static void add_problems(const struct daemon_question *question, bool fabric_is_known,
                         struct health_findings *findings)
{
    struct sm_problems problems = {0};

    daemon_gather_problems(question, &problems);
    for (unsigned i = 0; i < problems.listed; i++) {
        const struct sm_problem *problem = &problems.items[i];
        bool is_fault = problem->gravity == SM_FAULT;
        struct health_finding finding = {
            .severity = is_fault             ? HEALTH_FAULT
                        : problem->inherited ? HEALTH_WARNING
                                             : HEALTH_NOTICE,
            .kind = problem->inherited ? HEALTH_INHERITED : HEALTH_PROBLEM,
            .advice = problem->advice ? problem->advice : advise(is_fault, fabric_is_known),
            .weight = -(double)i,
        };

        if (!problem->shown_by_model || !question->report->fabric)
            health_find(findings, &finding, "%s", problem->text);
    }
}

static void add_managers(const struct daemon_question *question, struct health_findings *findings)
{
    if (question->view->options->observe)
        return;

    struct sm_list sms = sm_election_list(sm_election_in(question->view->sm));
    health_judge_managers(&question->report->role, &sms, question->report->fabric,
                          sm_fact(question->view->store, SM_FACT_HAD_STANDBY), findings);
    free(sms.items);
}

static json_t *describe_totals(const struct health_findings *findings)
{
    json_t *kinds = json_object();

    for (enum health_kind kind = 0; kind < HEALTH_KINDS; kind++) {
        json_t *severities = json_object();

        for (enum health_severity severity = 0; severity < HEALTH_SEVERITIES; severity++) {
            if (findings->totals[kind][severity])
                json_object_set_new(severities, health_severity_name(severity),
                                    json_integer(findings->totals[kind][severity]));
        }
        if (json_object_size(severities))
            json_object_set(kinds, health_kind_name(kind), severities);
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

json_t *daemon_answer_health(const struct daemon_question *question)
{
    const struct fabric *fabric = question->report->fabric;
    bool is_known = fabric && daemon_keeper_port(question->view->keeper);
    struct health_findings findings = {0};

    if (is_known) {
        struct health_scene scene = daemon_scene(question, &findings);

        health_judge_fabric(&scene);
    }
    add_managers(question, &findings);
    add_problems(question, is_known, &findings);
    health_rank(&findings);

    bool is_healthy = is_known && !health_count(&findings, HEALTH_FAULT) &&
                      !health_count(&findings, HEALTH_WARNING);
    json_t *answer = json_pack(
        "{sb sb so sI so so}", "healthy", is_healthy, "fabric_known", is_known, "findings",
        daemon_describe_findings(question->report, &findings), "findings_not_listed",
        (json_int_t)findings.unlisted, "counts", describe_totals(&findings), "polling",
        describe_polling(daemon_monitor_poller(question->view->monitor)));
    health_findings_free(&findings);
    return answer;
}
