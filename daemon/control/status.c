/* `fmctl status`, `counters` and `events`: the daemon itself. */
#include "daemon/control/answers.h"

#include "cs/alloc.h"
#include "cs/text.h"
#include "store/store.h"

#include <limits.h>

/* IPoIB asks again within 16 s. */
#define LACK_OF_MLIDS_LASTS (300 * CS_SECOND)

/* Scripts wait for a state in order to use the fabric, so each shows only once the sweep that led
 * to it is over. */
static enum ib_sm_state shown_state(const struct daemon_request *request)
{
    const struct sm_report *report = request->report;
    enum ib_sm_state state = report->role.state;

    if (state == IB_SM_MASTER && report->swept_term != report->role.term)
        return IB_SM_DISCOVERING;
    if (state == IB_SM_STANDBY && !report->fabric)
        return IB_SM_DISCOVERING;
    return state;
}

static void add_problems_of_sa(const struct daemon_request *request,
                               struct fabric_findings *problems)
{
    struct sa_listing listing = sa_list(request->state->sa, SA_LIST_TROUBLES);
    const struct fabric *fabric = request->report->fabric;
    fabric_port_id slow = fabric && listing.slow_ports
                              ? fabric_find_port(fabric, listing.slow_port_guid)
                              : FABRIC_NONE;
    fabric_port_id refused = fabric && listing.ports_without_mlid
                                 ? fabric_find_port(fabric, listing.port_without_mlid_guid)
                                 : FABRIC_NONE;

    if (listing.partition_without_mlid)
        fabric_findings_add_advised(
            problems, FABRIC_FAULT, FINDING_NO_BROADCAST_MLID,
            "Turn IPoIB off for partitions that do not need it, and run `fmctl reload`.",
            "the switches have no MLID left for the broadcast group of the partition \"%s\"",
            listing.partition_without_mlid);
    if (refused != FABRIC_NONE && cs_now() < listing.lacked_mlid_at + LACK_OF_MLIDS_LASTS)
        fabric_findings_add_advised(
            problems, FABRIC_FAULT, FINDING_JOIN_WITHOUT_MLID,
            "`fmctl groups` shows who uses them. Turn IPoIB off for partitions that do not need "
            "it, or lower SA/MaxGroups.",
            "joins of %zu port%s were refused for lack of an MLID, the last from %s",
            listing.ports_without_mlid, cs_plural(listing.ports_without_mlid),
            fabric_port_name(fabric, refused).text);
    if (slow != FABRIC_NONE)
        fabric_findings_add_advised(
            problems, FABRIC_FAULT, FINDING_IPOIB_REFUSED,
            "Repair the slow link, or lower the partition's Mtu or Rate and run `fmctl reload`.",
            "IPoIB was refused to %zu port%s below the partition's Mtu or Rate, such as %s",
            listing.slow_ports, cs_plural(listing.slow_ports), fabric_port_name(fabric, slow).text);
    sa_listing_free(&listing);
}

void daemon_gather_problems(const struct daemon_request *request, struct fabric_findings *problems)
{
    const struct daemon_state *state = request->state;
    const struct sm_role *role = &request->report->role;
    struct cs_error failure;

    if (daemon_port_choice(state->port))
        *problems = request->report->problems;
    else
        fabric_findings_add(problems, FABRIC_FAULT, FINDING_NO_LOCAL_PORT, "%s",
                            daemon_port_error(state->port));

    if (state->options->observe && request->report->fabric && !role->has_other)
        fabric_findings_add_advised(problems, FABRIC_FAULT, FINDING_NO_MASTER,
                                    "Start one: `systemctl start fm`.",
                                    "no SM is master of this subnet");
    else if (role->state == IB_SM_NOT_ACTIVE && !state->options->observe)
        fabric_findings_add_advised(problems, FABRIC_FAULT, FINDING_SM_DISABLED,
                                    "Restart this fm if it should stand by.",
                                    "another SM disabled this one: it will not take over");
    else if (role->has_other && role->state != IB_SM_MASTER)
        fabric_findings_add(problems, FABRIC_NOTICE, FINDING_NOT_MASTER,
                            "another SM is master, so this one's settings are not in force");
    daemon_add_problems_of_managers(request, problems);
    add_problems_of_sa(request, problems);
    if (role->state == IB_SM_MASTER && request->report->fabric)
        daemon_monitor_warn_of_policy(state->monitor, request->report, problems);
    if (state->disk && !store_disk_is_sound(state->disk, &failure))
        fabric_findings_add(problems, FABRIC_NOTICE, FINDING_STATE_NOT_SAVED, "%s",
                            failure.message);
    if (state->http_error.message[0])
        fabric_findings_add(problems, FABRIC_NOTICE, FINDING_HTTP_UNAVAILABLE, "%s",
                            state->http_error.message);
    daemon_reload_add_problems(state->reloader, problems);
    daemon_monitor_warn_of_config(state->monitor, problems);
}

json_t *daemon_describe_problems(const struct fabric_findings *problems)
{
    json_t *list = json_array();

    for (unsigned i = 0; i < problems->listed; i++) {
        const struct fabric_finding *problem = &problems->items[i];

        json_array_append_new(list, json_pack("{ss ss ss sb ss?}", "severity",
                                              fabric_severity_name(problem->severity), "code",
                                              fabric_finding_code_name(problem->code), "text",
                                              problem->text, "inherited",
                                              fabric_finding_is_inherited(problem), "advice",
                                              problem->advice));
    }
    return list;
}

static const char *health_of(const struct daemon_request *request,
                             const struct fabric_findings *problems)
{
    if (!daemon_port_choice(request->state->port) || request->report->port_is_down)
        return "down";
    if (shown_state(request) == IB_SM_DISCOVERING || !request->report->fabric)
        return "starting";
    return problems->faults ? "degraded" : "healthy";
}

static json_t *describe_port(const struct daemon_request *request)
{
    const struct ib_choice *port = daemon_port_choice(request->state->port);
    const struct fabric *fabric = request->report->fabric;

    if (!port)
        return json_null();
    return json_pack("{ss so so si}", "family", mai_family(request->state->mai)->name, "name",
                     json_sprintf("%s:%d", port->smi.device, port->smi.number), "port_guid",
                     daemon_json_guid(port->guid), "lid",
                     fabric ? (int)fabric_lid_of(fabric, fabric->local_port) : 0);
}

static json_t *describe_other_master(const struct sm_report *report)
{
    const struct sm_peer *other = &report->role.other;

    if (!report->role.has_other)
        return json_null();

    fabric_port_id port =
        report->fabric ? fabric_find_port(report->fabric, other->guid) : FABRIC_NONE;
    struct fabric_name name = other->name;
    if (port != FABRIC_NONE)
        name = fabric_node_name(report->fabric, fabric_port(report->fabric, port)->node);
    return json_pack("{ss so si ss}", "name", name.text, "port_guid", daemon_json_guid(other->guid),
                     "priority", other->info.priority, "state",
                     daemon_state_name(other->info.state));
}

/* NULL and "" become null. A path need not be UTF-8, but JSON must. */
static json_t *optional_text(const char *text)
{
    char clean[PATH_MAX];

    if (!text || !*text)
        return json_null();
    cs_text_clean(clean, sizeof(clean), text, sizeof(clean));
    return json_string(clean);
}

json_t *daemon_answer_status(const struct daemon_request *request)
{
    const struct daemon_options *options = request->state->options;
    const struct config *config = request->state->config;
    const struct sm_report *report = request->report;
    bool has_port = daemon_port_choice(request->state->port) != NULL;
    const struct fabric_census *census = has_port ? &report->census : &(struct fabric_census){0};
    struct fabric_findings problems = {0};
    json_t *status = json_object();

    daemon_gather_problems(request, &problems);
    json_object_set_new(status, "state", json_string(daemon_state_name(shown_state(request))));
    json_object_set_new(status, "health", json_string(health_of(request, &problems)));
    json_object_set_new(status, "observing", json_boolean(options->observe));
    json_object_set_new(status, "priority", json_integer((json_int_t)config->priority));
    json_object_set_new(status, "port", describe_port(request));
    json_object_set_new(status, "other_master", describe_other_master(report));
    json_object_set_new(status, "switches", json_integer(census->switches));
    json_object_set_new(status, "hosts", json_integer(census->hosts));
    json_object_set_new(status, "routers", json_integer(census->routers));
    json_object_set_new(status, "links", json_integer(census->links));
    json_object_set_new(status, "active_links", json_integer(census->active_links));
    json_object_set_new(status, "routing", optional_text(has_port ? report->routing : NULL));
    json_object_set_new(status, "drifting", json_boolean(report->drifting));
    json_object_set_new(status, "sweeping", optional_text(report->stage));
    json_object_set_new(status, "last_sweep", daemon_describe_sweep(&report->last_sweep));
    json_object_set_new(status, "problems", daemon_describe_problems(&problems));
    json_object_set_new(status, "problems_not_listed", json_integer(problems.unlisted));
    json_object_set_new(status, "config_file", optional_text(options->config_file));
    json_object_set_new(status, "config_sha256",
                        json_string(daemon_config_hash(request->state->reloader)));
    json_object_set_new(
        status, "policy_version",
        json_integer((json_int_t)sm_policy_status(sm_policy_of(request->state->sm)).number));
    json_object_set_new(status, "version", json_string(FM_VERSION));
    return status;
}

static void add_counter(void *counters, const char *name, uint64_t value)
{
    json_object_set_new(counters, name, json_integer((json_int_t)value));
}

json_t *daemon_answer_counters(const struct daemon_request *request)
{
    json_t *counters = json_object();

    cs_counters_each(request->state->counters, add_counter, counters);
    return json_pack("{so}", "counters", counters);
}

/* Its arguments are the members of a filter. */
json_t *daemon_answer_events(const struct daemon_request *request)
{
    uint64_t numbers[] = {0, 0, DAEMON_USUAL_EVENTS};

    for (size_t i = 0; i < CS_COUNT(numbers) && request->arguments[i]; i++) {
        if (!cs_parse_number(request->arguments[i], &numbers[i]))
            return daemon_refuse(request, "\"%s\" is not a number", request->arguments[i]);
    }
    return daemon_events_list(request->state->events,
                              (struct daemon_event_filter){numbers[0], numbers[1], numbers[2]});
}
