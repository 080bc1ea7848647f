/* `fmctl sms` and `handover`, and what `status` says of the subnet's SMs. */
#include "daemon/control/answers.h"

#include <stdlib.h>

#define NO_SWEEP_NEEDED UINT64_MAX

const char *daemon_state_name(enum ib_sm_state state)
{
    static const char *const names[] = {
        [IB_SM_NOT_ACTIVE] = "not-active",
        [IB_SM_DISCOVERING] = "discovering",
        [IB_SM_STANDBY] = "standby",
        [IB_SM_MASTER] = "master",
    };

    return names[state];
}

static const char *const copy_names[] = {
    [SM_COPY_UNKNOWN] = NULL,
    [SM_COPY_NONE] = "none",
    [SM_COPY_PARTIAL] = "partial",
    [SM_COPY_CURRENT] = "current",
    [SM_COPY_SHADOW] = "shadow",
    [SM_COPY_FOREIGN] = "not-fm",
    [SM_COPY_SILENT] = "no-answer",
    [SM_COPY_OTHER_KEY] = "other-key",
    [SM_COPY_OTHER_VERSION] = "other-version",
};

static struct sm_election *election_of(const struct daemon_request *request)
{
    return sm_election_in(request->state->sm);
}

static json_t *describe_differences(const struct sm_listed *listed)
{
    if (!listed->knows_settings)
        return json_null();

    json_t *names = json_array();
    for (unsigned section = 0; section < SM_SECTIONS; section++) {
        if (listed->differing >> section & 1)
            json_array_append_new(names, json_string(sm_section_name(section)));
    }
    return names;
}

static json_t *describe(const struct fabric *fabric, const struct sm_listed *listed)
{
    const struct sm_peer *peer = &listed->peer;
    fabric_port_id port = fabric ? fabric_find_port(fabric, peer->guid) : FABRIC_NONE;
    struct fabric_name name = peer->name;
    fabric_lid lid = peer->lid;

    if (port != FABRIC_NONE) {
        name = fabric_node_name(fabric, fabric_port(fabric, port)->node);
        lid = fabric_lid_of(fabric, port);
    }
    return json_pack("{ss so si sb ss so sb sb ss? so}", "name", name.text, "port_guid",
                     daemon_json_guid(peer->guid), "lid", (int)lid, "self", listed->is_self,
                     "state", peer->answered ? daemon_state_name(peer->info.state) : "silent",
                     "priority", peer->answered ? json_integer(peer->info.priority) : json_null(),
                     "allowed", listed->is_allowed, "key_differs", listed->key_differs, "copy",
                     copy_names[listed->copy], "differs_in", describe_differences(listed));
}

/* The master first, and then in the order in which they would take over. */
static int by_succession(const void *left, const void *right)
{
    const struct sm_peer *a = &((const struct sm_listed *)left)->peer;
    const struct sm_peer *b = &((const struct sm_listed *)right)->peer;

    if (a->info.state != b->info.state)
        return (int)b->info.state - (int)a->info.state;
    return (int)sm_outranks(&b->info, &a->info) - (int)sm_outranks(&a->info, &b->info);
}

/* Traps keep a master's list current, but a standby gets none. */
uint64_t daemon_start_sms(const struct daemon_request *request)
{
    bool is_stale =
        request->report->role.state == IB_SM_STANDBY && daemon_port_choice(request->state->port);

    return is_stale ? daemon_start_sweep(request) : NO_SWEEP_NEEDED;
}

bool daemon_has_sms(const struct daemon_request *request)
{
    return request->ticket == NO_SWEEP_NEEDED || daemon_has_swept(request);
}

json_t *daemon_answer_sms(const struct daemon_request *request)
{
    struct sm_list sms = sm_election_list(election_of(request));
    json_t *rows = json_array();

    qsort(sms.items, sms.count, sizeof(*sms.items), by_succession);
    for (size_t i = 0; i < sms.count; i++)
        json_array_append_new(rows, describe(request->report->fabric, &sms.items[i]));
    free(sms.items);
    return json_pack("{so}", "sms", rows);
}

/* A host's name means whichever of its ports runs another SM. */
static uint64_t find_successor(const struct daemon_request *request, const char *name)
{
    const struct fabric *fabric = request->report->fabric;
    struct fabric_match match;
    uint64_t guid = 0;

    if (!daemon_find_node(request, name, &match))
        return 0;

    struct sm_list sms = sm_election_list(election_of(request));
    for (size_t i = 0; i < sms.count; i++) {
        fabric_port_id port = fabric_find_port(fabric, sms.items[i].peer.guid);

        if (port != FABRIC_NONE && !sms.items[i].is_self &&
            (port == match.port ||
             (!guid && fabric_port(fabric, port)->node == fabric_port(fabric, match.port)->node)))
            guid = sms.items[i].peer.guid;
    }
    free(sms.items);
    if (!guid)
        cs_fail(request->error, "no other SM runs on %s; see fmctl sms",
                fabric_node_title(fabric, fabric_port(fabric, match.port)->node).text);
    return guid;
}

uint64_t daemon_start_handover(const struct daemon_request *request)
{
    const char *name = request->arguments[0];

    if (request->report->role.state != IB_SM_MASTER || !request->report->fabric)
        return cs_fail(request->error, DAEMON_NOT_MASTER);

    uint64_t successor = name ? find_successor(request, name) : 0;
    return name && !successor ? 0 : sm_election_hand_over(election_of(request), successor);
}

bool daemon_has_handed_over(const struct daemon_request *request)
{
    return request->report->role.handovers_served >= request->ticket;
}

json_t *daemon_answer_handover(const struct daemon_request *request)
{
    const struct sm_role *role = &request->report->role;

    if (role->handovers_served != request->ticket)
        return daemon_refuse(request, "a later handover replaced this one");
    if (role->handover_refusal)
        return daemon_refuse(request, "%s", role->handover_refusal);

    struct sm_listed master = {.peer = role->other, .is_allowed = true};
    json_t *row = describe(request->report->fabric, &master);
    json_t *answer =
        json_pack("{s{sO sO sO}}", "master", "name", json_object_get(row, "name"), "port_guid",
                  json_object_get(row, "port_guid"), "lid", json_object_get(row, "lid"));

    json_decref(row);
    return answer;
}

static void add_problems_of(const struct sm_listed *listed, bool is_master,
                            struct fabric_findings *problems)
{
    const char *name = listed->peer.name.text;
    const char *obstacle = sm_copy_obstacle(listed->copy);
    const char *why = sm_why_ignored(&listed->peer, listed->is_allowed);

    if (listed->peer.ignored && listed->peer.info.state == IB_SM_MASTER)
        fabric_findings_add_advised(problems, FABRIC_FAULT, FINDING_FALSE_MASTER,
                                    "Stop that SM, or give it the same key and allow it.",
                                    "the SM at %s claims to be master, but %s", name, why);
    else if (listed->peer.ignored)
        fabric_findings_add(problems, FABRIC_NOTICE, FINDING_SM_IGNORED,
                            "the SM at %s is ignored: %s", name, why);
    else if (listed->key_differs && is_master)
        fabric_findings_add(problems, FABRIC_NOTICE, FINDING_SM_KEY_DIFFERS,
                            "the SM at %s has another SM_Key", name);
    else if (obstacle && listed->is_self)
        fabric_findings_add_advised(problems, FABRIC_FAULT, FINDING_NO_REPLICATION_HERE,
                                    "Give both the same key file and version of fm, and reload.",
                                    "this SM gets no copy of the master's state: their %s differs",
                                    obstacle);
    else if (obstacle)
        fabric_findings_add(problems, FABRIC_NOTICE, FINDING_NO_REPLICATION,
                            "the fm at %s gets no copy of the state: its %s differs", name,
                            obstacle);
    if (listed->differing)
        fabric_findings_add(problems, FABRIC_NOTICE, FINDING_SM_SETTINGS_DIFFER,
                            "the settings of the SM at %s differ in %s", name,
                            sm_section_names(listed->differing).text);
}

void daemon_add_problems_of_managers(const struct daemon_request *request,
                                     struct fabric_findings *problems)
{
    const struct sm_role *role = &request->report->role;
    struct sm_list sms = sm_election_list(election_of(request));

    if (role->reclaims)
        fabric_findings_add_advised(problems, FABRIC_FAULT, FINDING_USURPED, "Stop that SM.",
                                    "the SM at %s took the subnet while this one was cut off, and "
                                    "has not handed it back; its tenants may be merged",
                                    role->other.name.text);
    if (role->abstains)
        fabric_findings_add_advised(
            problems, FABRIC_FAULT, FINDING_WILL_NOT_TAKE_OVER,
            "Give both the same settings, and reload. `fmctl sms` names the sections.",
            "this SM will not take over: its settings differ from the master's, and "
            "Failover/OnMismatch is stand-by");
    for (size_t i = 0; i < sms.count; i++)
        add_problems_of(&sms.items[i], role->state == IB_SM_MASTER, problems);
    free(sms.items);
}
