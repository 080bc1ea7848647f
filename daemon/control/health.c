/* `fmctl health` and `explain`: the findings of health/, as JSON. */
#include "cs/text.h"
#include "daemon/control/answers.h"
#include "health/judge.h"
#include "sm/facts.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* For a fault that has none of its own. */
#define USUAL_ADVICE "fm goes on trying. `fmctl events` shows how it began."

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
    char *advice = health_advise(report->fabric, finding, report->role.state == IB_SM_MASTER);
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

static json_t *describe_findings(const struct sm_report *report,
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
    return USUAL_ADVICE;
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
        struct health_context context =
            daemon_monitor_context(request->state->monitor, request->report, &findings);

        health_judge_fabric(&context);
        health_judge_routes(&request->report->shortfall, &findings);
    }
    if (!request->state->options->observe) {
        struct sm_list sms = sm_election_list(sm_election_in(request->state->sm));

        health_judge_managers(&request->report->role, &sms, fabric,
                              sm_fact(request->state->store, SM_FACT_HAD_STANDBY), &findings);
        free(sms.items);
    }
    add_problems(request, is_known, &findings);
    fabric_findings_rank(&findings);

    bool is_healthy = is_known && !fabric_findings_count(&findings, FABRIC_FAULT) &&
                      !fabric_findings_count(&findings, FABRIC_WARNING);
    json_t *answer =
        json_pack("{sb sb so sI so so}", "healthy", is_healthy, "fabric_known", is_known,
                  "findings", describe_findings(request->report, &findings), "findings_not_listed",
                  (json_int_t)findings.unlisted, "counts", describe_totals(&findings), "polling",
                  describe_polling(request->state->poller));
    fabric_findings_free(&findings);
    return answer;
}

json_t *daemon_answer_health_clear(const struct daemon_request *request)
{
    daemon_monitor_clear(request->state->monitor, request->report);
    cs_log(request->state->log, CS_LOG_INFO,
           "lost links and recent errors are forgotten, on request");
    return daemon_answer_health(request);
}

static json_t *list_partitions(const struct sa_view *view, fabric_port_id end)
{
    const uint16_t *keys = fabric_pkeys(view->fabric, end);
    json_t *list = json_array();

    for (unsigned i = 0; i < fabric_pkey_count(view->fabric, end); i++) {
        if (!(keys[i] & FABRIC_PKEY_BASE))
            continue;

        json_array_append_new(
            list, json_pack("{ss? so ss}", "name", sa_partition_name(view, keys[i]), "pkey",
                            daemon_json_pkey(keys[i] & FABRIC_PKEY_BASE), "membership",
                            keys[i] & FABRIC_PKEY_FULL ? "full" : "limited"));
    }
    return list;
}

static json_t *describe_counts(const struct health_context *context, fabric_port_id port)
{
    struct health_counts counts;

    if (!health_get_counts(context->db, context->view->fabric, port, &counts))
        return json_null();

    json_t *totals = json_object();
    for (enum fabric_counter counter = 0; counter < FABRIC_COUNTERS; counter++) {
        if (counts.offered & FABRIC_COUNTER_BIT(counter))
            json_object_set_new(totals, fabric_counter_name(counter),
                                json_integer((json_int_t)(counts.totals[counter] & INT64_MAX)));
    }
    return json_pack(
        "{sI sb so? so? so}", "seconds_ago", (json_int_t)((cs_now() - counts.read_at) / CS_SECOND),
        "saturated", counts.saturated, "sent_bytes_per_second",
        counts.has_rates ? json_real(counts.sent_bytes_per_second) : NULL,
        "received_bytes_per_second",
        counts.has_rates ? json_real(counts.received_bytes_per_second) : NULL, "totals", totals);
}

static json_t *describe_subject(const struct health_context *context,
                                const struct health_subject *subject)
{
    const struct fabric *fabric = subject->fabric;
    fabric_port_id end = subject->match.port;
    fabric_port_id port =
        subject->match.named_port == FABRIC_NONE ? end : subject->match.named_port;
    bool is_present = health_is_present(context, subject);
    bool has_link = is_present && fabric_peer(fabric, port) != FABRIC_NONE;
    bool has_keys = is_present && fabric_pkeys(fabric, end);

    return json_pack("{ss ss so si sb so? so? so? so?}", "name",
                     fabric_node_name(fabric, fabric_port(fabric, end)->node).text, "type",
                     fabric_type_name(fabric_node_of(fabric, end)->info.type), "guid",
                     daemon_json_guid(fabric_node_of(fabric, end)->info.guid), "port",
                     fabric_port(fabric, port)->number, "present", is_present, "lid",
                     is_present && subject->match.lid ? json_integer(subject->match.lid) : NULL,
                     "link", has_link ? daemon_describe_link(fabric, port) : NULL, "partitions",
                     has_keys ? list_partitions(context->view, end) : NULL, "counters",
                     has_link ? describe_counts(context, port) : NULL);
}

static json_t *list_hops(const struct sa_view *view, const struct fabric_trace *trace,
                         const struct health_route *route)
{
    unsigned sl = (unsigned)ib_get(route->record, IB_PATH_SL);
    json_t *vls = daemon_list_vls(view, trace, sl);
    json_t *hops = json_array();

    for (unsigned hop = 0; hop < trace->hops; hop++) {
        json_t *row = daemon_describe_link(view->fabric, trace->exits[hop]);
        json_t *vl = route->has_path ? json_incref(json_array_get(vls, hop)) : json_null();

        json_object_set_new(row, "vl", vl);
        json_array_append_new(hops, row);
    }
    json_decref(vls);
    return hops;
}

static json_t *describe_choice(const struct sa_view *view, const struct health_route *route)
{
    uint16_t pkey = (uint16_t)ib_get(route->record, IB_PATH_PKEY);
    unsigned sl;
    json_t *path = daemon_describe_class(view, pkey, route->terms, &sl);

    json_object_update_new(path, daemon_describe_path(route->record));
    json_object_set_new(path, "path_rule",
                        json_pack("s?", route->terms ? route->terms->rule : NULL));
    return path;
}

static bool parse_pkey(const struct daemon_request *request, uint16_t *pkey)
{
    const char *text = request->arguments[2];
    uint64_t number = 0;

    if (text &&
        (!cs_parse_number(text, &number) || number > UINT16_MAX || !(number & FABRIC_PKEY_BASE)))
        return cs_fail(request->error, "\"%s\" is not a P_Key", text);
    *pkey = (uint16_t)number;
    return true;
}

static json_t *explain_pair(const struct daemon_request *request,
                            const struct health_context *context, const struct health_subject *from)
{
    struct health_subject to;
    struct health_route route;
    uint16_t pkey = 0;

    if (!parse_pkey(request, &pkey) ||
        !health_find_subject(context, request->arguments[1], &to, request->error))
        return NULL;
    health_explain_pair(context, from, &to, pkey, &route);
    return json_pack("{so so? so so}", "to", describe_subject(context, &to), "path",
                     route.has_path ? describe_choice(context->view, &route) : NULL, "hops",
                     list_hops(context->view, &route.out, &route), "return_hops",
                     list_hops(context->view, &route.back, &route));
}

static bool names_port(const char *text, const struct fabric *fabric, fabric_port_id port)
{
    struct fabric_name name = fabric_port_name(fabric, port);
    const char *found = strstr(text, name.text);

    return found && !isdigit((unsigned char)found[strlen(name.text)]);
}

/* Either end can keep a link from coming up. */
static bool names_link(const char *text, const struct fabric *fabric, fabric_port_id port)
{
    fabric_port_id peer = fabric_peer(fabric, port);

    return names_port(text, fabric, port) ||
           (peer != FABRIC_NONE && fabric_link_state(fabric, port) != FABRIC_ACTIVE &&
            names_port(text, fabric, peer));
}

static bool names_subject(const char *text, const struct health_subject *subject)
{
    const struct fabric *fabric = subject->fabric;
    const struct fabric_match *match = &subject->match;

    if (names_link(text, fabric, match->port))
        return true;
    if (match->named_port != FABRIC_NONE)
        return names_link(text, fabric, match->named_port);
    if (!fabric_on_switch(fabric, match->port))
        return false;
    FABRIC_EACH_PORT_OF(port, fabric_node_of(fabric, match->port)) {
        if (names_link(text, fabric, port))
            return true;
    }
    return false;
}

/* What the last sweep says of a node is the cause of what the model shows, so it comes first. */
static void find_sweeps_faults(const struct daemon_request *request,
                               const struct health_subject *subject,
                               struct fabric_findings *findings)
{
    const struct fabric *fabric = subject->fabric;
    const struct fabric_findings *problems = &request->report->problems;

    for (const struct fabric_finding *problem = problems->items;
         problem < problems->items + problems->listed; problem++) {
        struct fabric_finding finding = {
            .severity = FABRIC_FAULT,
            .code = problem->code,
            .advice = problem->advice ? problem->advice : USUAL_ADVICE,
            .ends = {fabric_place_of(fabric, subject->match.port)},
        };

        if (problem->severity == FABRIC_FAULT && !health_shows_too(problem) &&
            names_subject(problem->text, subject))
            fabric_findings_append(findings, &finding, "%s", problem->text);
    }
}

/* The first of those with the highest severity. */
static json_t *first_wrong(const struct fabric_findings *findings, json_t *described)
{
    unsigned first = 0;

    for (unsigned i = 0; i < findings->listed; i++) {
        if (fabric_finding_at(findings, i)->severity < fabric_finding_at(findings, first)->severity)
            first = i;
    }
    return json_incref(json_array_get(described, first));
}

json_t *daemon_answer_explain(const struct daemon_request *request)
{
    struct fabric_findings findings = {0};
    struct health_context context =
        daemon_monitor_context(request->state->monitor, request->report, &findings);
    struct health_subject from;
    json_t *details;

    if (!health_find_subject(&context, request->arguments[0], &from, request->error))
        return NULL;
    if (request->arguments[1]) {
        details = explain_pair(request, &context, &from);
    } else {
        find_sweeps_faults(request, &from, &findings);
        health_explain_subject(&context, &from);
        details = json_object();
    }
    if (!details)
        return NULL;

    json_t *described = describe_findings(request->report, &findings);
    json_t *answer =
        json_pack("{sb so? so so}", "works", !fabric_findings_count(&findings, FABRIC_FAULT),
                  "first_wrong", first_wrong(&findings, described), "findings", described, "from",
                  describe_subject(&context, &from));
    json_object_update_new(answer, details);
    fabric_findings_free(&findings);
    return answer;
}
