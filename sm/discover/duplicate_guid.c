/* Nodes that claim a GUID that is not theirs. */
#include "sm/discover/duplicate_guid.h"

static bool quarantines(const struct sm_pass *pass)
{
    return pass->env->config.spoofed_guids == CONFIG_QUARANTINE;
}

static struct sm_hold *quarantine_at(const struct sm_pass *pass, fabric_port_id port)
{
    const struct sm_holds *holds = &pass->memory->guard->holds;

    if (!holds->count)
        return NULL;

    struct fabric_place place = fabric_place_of(pass->fabric, port);
    return sm_holds_find(holds, FABRIC_QUARANTINED, &place);
}

bool sm_turns_away(struct sm_pass *pass, fabric_port_id from, const struct ib_node_reply *reply)
{
    const struct ib_family *family = pass->env->family;
    const struct sm_hold *hold = quarantine_at(pass, from);
    struct sm_port_work *work = &pass->ports[from];

    work->claimed_guid = reply->info.guid;
    /* Where a link learns who is at its other end, a node cannot pass itself off as another. */
    if (family->doubt_neighbour && work->read)
        work->doubt = family->doubt_neighbour(fabric_port_image(pass->fabric, from), reply);
    work->turned_away =
        quarantines(pass) && (work->doubt || (hold && hold->concern.far.guid == reply->info.guid));
    return work->turned_away;
}

static void report(struct sm_pass *pass, const struct fabric_concern *concern)
{
    fabric_add_concern(pass->fabric, concern);
    fabric_findings_add(&pass->problems, FABRIC_FAULT, fabric_concern_code(concern->kind), "%s",
                        fabric_concern_text(pass->fabric, concern).text);
}

void sm_report_duplicate(struct sm_pass *pass, fabric_port_id behind, fabric_port_id original)
{
    const struct fabric *fabric = pass->fabric;
    const struct fabric_node *node = fabric_node_of(fabric, original);
    fabric_port_id first_seen = node->via == FABRIC_NONE ? fabric->local_port : node->via;

    if (!fabric_is_switch(node) && fabric->ports[original].peer != FABRIC_NONE)
        first_seen = fabric->ports[original].peer;
    report(pass, &(struct fabric_concern){.kind = FABRIC_DUPLICATE,
                                          .near = fabric_place_of(fabric, behind),
                                          .far = fabric_place_of(fabric, original),
                                          .other = fabric_place_of(fabric, first_seen)});
}

void sm_report_spoofing(struct sm_pass *pass)
{
    FABRIC_EACH_PORT(port, pass->fabric) {
        struct sm_port_work *work = &pass->ports[port];

        work->turned_away &= pass->fabric->ports[port].peer == FABRIC_NONE;
        if (!work->doubt)
            continue;
        fabric_node_of(pass->fabric, port)->doubtful = true;
        pass->fabric->ports[port].barred = work->turned_away;
        report(pass,
               &(struct fabric_concern){.kind = FABRIC_SPOOFED,
                                        .near = fabric_place_of(pass->fabric, port),
                                        .far.guid = work->claimed_guid,
                                        .other.guid = pass->fabric->ports[port].info.neighbour_guid,
                                        .why = work->doubt});
    }
}

/* A cable that was moved in mid-sweep looks like a duplicate too, but not twice in a row. */
static bool is_proven(const struct sm_pass *pass, const struct fabric_concern *duplicate)
{
    const struct fabric *fabric = pass->fabric;
    fabric_port_id behind = fabric_find_place(fabric, &duplicate->near);
    fabric_port_id original = fabric_find_place(fabric, &duplicate->far);
    const struct fabric_port *before = sm_pass_port_before(pass, behind);

    return before && fabric_has_concern(before, FABRIC_DUPLICATE) &&
           fabric->ports[behind].info.state == FABRIC_INIT &&
           pass->ports[fabric_end_port_of(fabric, original)].found_active &&
           !fabric_node_of(fabric, original)->silent;
}

void sm_review_quarantines(struct sm_pass *pass)
{
    struct sm_holds *holds = &pass->memory->guard->holds;
    const struct fabric *fabric = pass->fabric;

    for (size_t i = holds->count; i-- > 0;) {
        struct sm_hold *hold = &holds->items[i];
        fabric_port_id port = fabric_find_place(fabric, &hold->concern.near);

        if (hold->concern.kind != FABRIC_QUARANTINED)
            continue;
        if (!quarantines(pass))
            sm_holds_lift(holds, fabric, hold, "spoofed GUIDs are only reported", pass->now);
        else if (port != FABRIC_NONE && fabric_is_trunk(fabric, port))
            sm_holds_lift(holds, fabric, hold, "both ends of its link name each other", pass->now);
        else if (port != FABRIC_NONE && pass->ports[port].claimed_guid &&
                 pass->ports[port].claimed_guid != hold->concern.far.guid)
            sm_holds_lift(holds, fabric, hold, "another node is there now", pass->now);
    }
    for (size_t i = 0; quarantines(pass) && i < fabric->concern_count; i++) {
        struct fabric_concern concern = fabric->concerns[i];

        if (concern.kind != FABRIC_DUPLICATE || !is_proven(pass, &concern) ||
            sm_holds_find(holds, FABRIC_QUARANTINED, &concern.near))
            continue;
        concern.kind = FABRIC_QUARANTINED;
        concern.far.guid = pass->ports[fabric_find_place(fabric, &concern.near)].claimed_guid;
        sm_holds_add(holds, fabric, &concern, pass->now);
    }
}
