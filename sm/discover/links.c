/* Turns what the probes saw into links, removes what they did not see, and names the nodes that
 * claim a GUID that is not theirs. */
#include "sm/discover/walk.h"

#include "cs/alloc.h"
#include "fabric/walk.h"
#include "sm/admission/admission.h"

#include <stdlib.h>

enum {
    PAGE = 64
};

struct sm_probe *sm_probe_at(const struct sm_sweep *sweep, fabric_port_id port)
{
    struct sm_walk *walk = sweep->state;

    if (port / PAGE >= walk->probe_pages)
        walk->probes = cs_grow(walk->probes, &walk->probe_pages,
                               sweep->fabric->port_count / PAGE + 1, sizeof(struct sm_probe *));
    if (!walk->probes[port / PAGE])
        walk->probes[port / PAGE] = cs_alloc(PAGE, sizeof(struct sm_probe));
    return &walk->probes[port / PAGE][port % PAGE];
}

void sm_forget_probes(struct sm_walk *walk)
{
    for (size_t i = 0; i < walk->probe_pages; i++)
        free(walk->probes[i]);
    free(walk->probes);
    walk->probes = NULL;
    walk->probe_pages = 0;
}

bool sm_is_entered(const struct sm_sweep *sweep, fabric_port_id end_port)
{
    const struct fabric *fabric = sweep->fabric;

    return sm_probe_at(sweep, end_port)->entered ||
           (sweep->is_narrow && (end_port == fabric->local_port ||
                                 fabric_upstream_of(fabric, end_port) != FABRIC_NONE));
}

bool sm_is_reached(const struct sm_sweep *sweep, fabric_node_id id)
{
    const struct fabric_node *node = fabric_node(sweep->fabric, id);

    if (sm_probe_at(sweep, node->first_port)->reached)
        return true;
    if (!sweep->is_narrow)
        return false;
    if (fabric_is_switch(node))
        return sm_is_entered(sweep, node->first_port);
    FABRIC_EACH_PORT_OF(port, node) {
        if (sm_is_entered(sweep, port))
            return true;
    }
    return false;
}

bool sm_was_live(const struct sm_sweep *sweep, fabric_port_id port)
{
    const struct fabric_port *before = sm_port_before(sweep, port);

    return before && before->peer != FABRIC_NONE &&
           fabric_link_state(sweep->previous, port) == FABRIC_ACTIVE;
}

void sm_drop_link(struct sm_sweep *sweep, fabric_port_id port)
{
    if (fabric_peer(sweep->fabric, port) == FABRIC_NONE)
        return;
    fabric_changes_add(sweep->changes, fabric_port(sweep->fabric, port)->node);
    fabric_changes_add(sweep->changes, fabric_neighbour(sweep->fabric, port));
    fabric_unlink(sweep->fabric, port);
}

void sm_link(struct sm_sweep *sweep, fabric_port_id a, fabric_port_id b)
{
    sm_probe_at(sweep, a)->linked = sm_probe_at(sweep, b)->linked = true;
    if (fabric_peer(sweep->fabric, a) == b)
        return;
    sm_drop_link(sweep, a);
    sm_drop_link(sweep, b);
    fabric_link(sweep->fabric, a, b);
    fabric_changes_add(sweep->changes, fabric_port(sweep->fabric, a)->node);
    fabric_changes_add(sweep->changes, fabric_port(sweep->fabric, b)->node);
}

void sm_remove_node(struct sm_sweep *sweep, fabric_node_id id)
{
    struct fabric_node node = *fabric_node(sweep->fabric, id);

    FABRIC_EACH_PORT_OF(port, &node)
        sm_drop_link(sweep, port);
    fabric_changes_add(sweep->changes, id);
    fabric_remove_node(sweep->fabric, id);
}

/* ---- GUIDs that cannot be true ---- */

static bool quarantines(const struct sm_sweep *sweep)
{
    return sweep->env->config.spoofed_guids == CONFIG_QUARANTINE;
}

static struct sm_hold *quarantine_at(const struct sm_sweep *sweep, fabric_port_id port)
{
    const struct sm_holds *holds = &sweep->parts.admission->holds;

    if (!holds->count)
        return NULL;

    struct fabric_place place = fabric_place_of(sweep->fabric, port);
    return sm_holds_find(holds, FABRIC_QUARANTINED, &place);
}

bool sm_turns_away(struct sm_sweep *sweep, fabric_port_id from, const struct ib_node_reply *reply)
{
    const struct ib_family *family = sweep->env->family;
    const struct sm_hold *hold = quarantine_at(sweep, from);
    struct sm_probe *probe = sm_probe_at(sweep, from);

    probe->claimed_guid = reply->info.guid;
    /* Where a link learns who is at its other end, a node cannot pass itself off as another. */
    if (family->doubt_neighbour && fabric_port(sweep->fabric, from)->read)
        probe->doubt = family->doubt_neighbour(fabric_port_image(sweep->fabric, from), reply);

    bool turns_away = quarantines(sweep) &&
                      (probe->doubt || (hold && hold->concern.far.guid == reply->info.guid));
    if (turns_away)
        fabric_edit_port(sweep->fabric, from)->wanted.turned_away = true;
    if (turns_away || probe->doubt)
        fabric_changes_add(sweep->changes, fabric_port(sweep->fabric, from)->node);
    return turns_away;
}

static void report(struct sm_sweep *sweep, const struct fabric_concern *concern)
{
    fabric_add_concern(sweep->fabric, concern);
    fabric_findings_add(&sweep->findings, FABRIC_FAULT, fabric_concern_code(concern->kind), "%s",
                        fabric_concern_text(sweep->fabric, concern).text);
}

static void report_duplicate(struct sm_sweep *sweep, fabric_port_id behind, fabric_port_id original)
{
    const struct fabric *fabric = sweep->fabric;
    const struct fabric_node *node = fabric_node_of(fabric, original);
    fabric_port_id first_seen = node->via == FABRIC_NONE ? fabric->local_port : node->via;

    if (!fabric_is_switch(node) && fabric_peer(fabric, original) != FABRIC_NONE)
        first_seen = fabric_peer(fabric, original);
    report(sweep, &(struct fabric_concern){.kind = FABRIC_DUPLICATE,
                                           .near = fabric_place_of(fabric, behind),
                                           .far = fabric_place_of(fabric, original),
                                           .other = fabric_place_of(fabric, first_seen)});
}

static void report_spoofing(struct sm_sweep *sweep, fabric_port_id port)
{
    const struct sm_probe *probe = sm_probe_at(sweep, port);

    sm_doubt_node(sweep, port);
    report(sweep, &(struct fabric_concern){
                      .kind = FABRIC_SPOOFED,
                      .near = fabric_place_of(sweep->fabric, port),
                      .far.guid = probe->claimed_guid,
                      .other.guid = fabric_port(sweep->fabric, port)->info.neighbour_guid,
                      .why = probe->doubt});
}

/* A cable that was moved in mid-sweep looks like a duplicate too, but not twice in a row. */
static bool is_proven(const struct sm_sweep *sweep, const struct fabric_concern *duplicate)
{
    const struct fabric *fabric = sweep->fabric;
    fabric_port_id behind = fabric_find_place(fabric, &duplicate->near);
    fabric_port_id original = fabric_find_place(fabric, &duplicate->far);
    const struct fabric_port *before = sm_port_before(sweep, behind);

    return before && fabric_has_concern(before, FABRIC_DUPLICATE) &&
           fabric_port(fabric, behind)->info.state == FABRIC_INIT &&
           fabric_port(sweep->fabric, fabric_end_port_of(fabric, original))->found_active &&
           !fabric_node_of(fabric, original)->silent;
}

/* Quarantines the proven duplicates, and lifts the quarantines whose cause is gone. */
static void review_quarantines(struct sm_sweep *sweep)
{
    struct sm_holds *holds = &sweep->parts.admission->holds;
    const struct fabric *fabric = sweep->fabric;

    for (size_t i = holds->count; i-- > 0;) {
        struct sm_hold *hold = &holds->items[i];
        fabric_port_id port = fabric_find_place(fabric, &hold->concern.near);

        if (hold->concern.kind != FABRIC_QUARANTINED)
            continue;
        if (!quarantines(sweep))
            sm_holds_lift(holds, fabric, hold, "spoofed GUIDs are only reported", sweep->now);
        else if (port != FABRIC_NONE && fabric_is_trunk(fabric, port))
            sm_holds_lift(holds, fabric, hold, "both ends of its link name each other", sweep->now);
        else if (port != FABRIC_NONE && sm_probe_at(sweep, port)->claimed_guid &&
                 sm_probe_at(sweep, port)->claimed_guid != hold->concern.far.guid)
            sm_holds_lift(holds, fabric, hold, "another node is there now", sweep->now);
    }
    for (size_t i = 0; quarantines(sweep) && i < fabric->concern_count; i++) {
        struct fabric_concern concern = fabric->concerns[i];

        if (concern.kind != FABRIC_DUPLICATE || !is_proven(sweep, &concern) ||
            sm_holds_find(holds, FABRIC_QUARANTINED, &concern.near))
            continue;
        concern.kind = FABRIC_QUARANTINED;
        concern.far.guid =
            sm_probe_at(sweep, fabric_find_place(fabric, &concern.near))->claimed_guid;
        sm_holds_add(holds, fabric, &concern, sweep->now);
    }
}

/* ---- Links that close a cycle ---- */

static bool is_open_claim(const struct sm_probe *probe)
{
    return probe->claims && !probe->linked;
}

bool sm_is_claim_returned(const struct sm_sweep *sweep, fabric_port_id port)
{
    fabric_port_id claim = sm_probe_at(sweep, port)->claim;
    const struct sm_probe *back = sm_probe_at(sweep, claim);

    return fabric_on_switch(sweep->fabric, claim) && claim != port && back->claims &&
           back->claim == port;
}

/* A link that comes or goes between the looks at its two ends leads to a port that reads Down, and
 * so does the link of a switch's twin. A second look at both ends tells them apart. */
enum sm_step sm_look_again_at_claims(struct sm_sweep *sweep)
{
    FABRIC_EACH_CHANGED_PORT(port, sweep->fabric, sweep->changes) {
        const struct sm_probe *probe = sm_probe_at(sweep, port);
        const struct fabric_port *far = fabric_port(sweep->fabric, probe->claim);

        if (!is_open_claim(probe) || probe->assumed || probe->trusted ||
            !fabric_on_switch(sweep->fabric, probe->claim) || !far->read ||
            far->info.state > FABRIC_DOWN)
            continue;
        sm_ask(sweep, &sm_reread_port, port, 0);
        sm_ask(sweep, &sm_reread_port, probe->claim, 0);
    }
    return SM_DONE;
}

/* For a claim that the far end has not returned. Two nodes with one GUID look like a port with two
 * neighbours. So does a cable that was moved in mid-sweep, but the next sweep no longer sees that.
 */
static void judge_claim(struct sm_sweep *sweep, fabric_port_id port)
{
    const struct sm_probe *near = sm_probe_at(sweep, port);
    const struct sm_probe *back = sm_probe_at(sweep, near->claim);
    const struct fabric_port *far = fabric_port(sweep->fabric, near->claim);
    bool on_switch = fabric_on_switch(sweep->fabric, near->claim);
    bool has_come =
        on_switch && far->read && !back->sent && far->number && far->info.state > FABRIC_DOWN;
    bool has_dropped = near->trusted && far->read && far->info.state < FABRIC_ACTIVE;
    bool has_gone = has_dropped || fabric_port(sweep->fabric, port)->info.state <= FABRIC_DOWN;

    /* Or it would seem to lead to an unseen switch, and the routes over it would stay. */
    if (has_dropped)
        fabric_edit_port(sweep->fabric, port)->found_active = false;
    if (has_come || has_gone)
        sm_sweep_again(sweep, SM_SWEEP_AGAIN);
    else if (!near->assumed && !(on_switch && (!far->read || back->failed)))
        report_duplicate(sweep, port, near->claim);
}

/* ---- The set of changes ---- */

static void keep_what_was_seen(struct sm_sweep *sweep, fabric_port_id port)
{
    const struct sm_probe *probe = sm_probe_at(sweep, port);

    if (is_open_claim(probe) && sm_is_claim_returned(sweep, port))
        sm_link(sweep, port, probe->claim);
    if (is_open_claim(probe))
        fabric_changes_add(sweep->changes, fabric_port(sweep->fabric, port)->node);
    if (!probe->linked && !sweep->is_narrow)
        sm_drop_link(sweep, port);
}

static void conclude_port(struct sm_sweep *sweep, fabric_port_id id)
{
    struct fabric *fabric = sweep->fabric;
    const struct sm_probe *probe = sm_probe_at(sweep, id);

    if (!fabric_on_switch(fabric, id) && !sm_is_entered(sweep, id)) {
        fabric_clear_port(fabric, id);
        return;
    }

    struct fabric_port *port = fabric_edit_port(fabric, id);
    /* Traffic may activate an Armed port at any moment. */
    if (!port->epoch || !(port->found_active || port->info.state == FABRIC_ARMED))
        port->epoch = fabric->epoch;
    if (probe->sent || !sweep->is_narrow)
        port->peer_unknown =
            probe->failed || (probe->claims && sm_probe_at(sweep, probe->claim)->failed);
    port->wanted.turned_away &= port->peer == FABRIC_NONE;
}

static void keep_what_was_reached(struct sm_sweep *sweep)
{
    struct sm_model *model = sweep->parts.model;

    FABRIC_EACH_NODE(id, sweep->fabric) {
        if (!sm_is_reached(sweep, id))
            sm_remove_node(sweep, id);
    }
    FABRIC_EACH_PORT(port, sweep->fabric)
        keep_what_was_seen(sweep, port);
    if (model->is_all_changed)
        fabric_changes_add_all(sweep->changes, sweep->fabric);
    fabric_changes_add_neighbours(sweep->changes, sweep->fabric);
    model->most_ports = CS_MAX(model->most_ports, ((struct sm_walk *)sweep->state)->ports);
}

static void keep_what_has_changed(struct sm_sweep *sweep)
{
    FABRIC_EACH_CHANGED_NODE(id, sweep->changes) {
        if (!fabric_is_away(fabric_node(sweep->fabric, id)) && !sm_is_reached(sweep, id))
            sm_remove_node(sweep, id);
    }
    FABRIC_EACH_CHANGED_PORT(port, sweep->fabric, sweep->changes)
        keep_what_was_seen(sweep, port);
    sweep->plan->is_narrow = true;
}

enum sm_step sm_settle_links(struct sm_sweep *sweep)
{
    struct fabric *fabric = sweep->fabric;

    if (sweep->is_narrow)
        keep_what_has_changed(sweep);
    else
        keep_what_was_reached(sweep);
    FABRIC_EACH_CHANGED_NODE(id, sweep->changes)
        fabric_note_live_ports(fabric, id);
    FABRIC_EACH_CHANGED_PORT(port, fabric, sweep->changes)
        conclude_port(sweep, port);
    FABRIC_EACH_CHANGED_PORT(port, fabric, sweep->changes) {
        if (is_open_claim(sm_probe_at(sweep, port)))
            judge_claim(sweep, port);
        if (sm_probe_at(sweep, port)->doubt)
            report_spoofing(sweep, port);
    }
    if (sweep->in_charge)
        review_quarantines(sweep);
    sweep->progress = SM_DISCOVERED;
    return SM_DONE;
}
