#include "sm/stage/sweep.h"

#include "cs/alloc.h"
#include "fabric/walk.h"

#include <stdlib.h>

/* More than this are no chance: the tables lead into a cut that is not known yet. */
enum {
    MOST_LOST_BY_LID = 8
};

enum verdict {
    UNKNOWN,
    ASKED,
    SOUND,
    UNSOUND,
};

/* What is known of a port's link; for port 0, of the switch's PortStateChange. */
struct sm_check {
    enum verdict verdict;
    enum verdict by_lid;  /* port 0: whether LIDs lead to the switch and back */
    uint32_t first, last; /* of the calls that wait for it, counted from 1 */
};

struct sm_held_call {
    struct sm_call call;
    uint32_t next;
};

void sm_paths_begin(struct sm_paths *paths)
{
    cs_map_clear(&paths->by_port);
    free(paths->checks);
    free(paths->held);
    paths->checks = NULL;
    paths->held = NULL;
    paths->check_count = paths->check_room = paths->held_count = paths->held_room = 0;
    paths->lost_by_lid = 0;
}

void sm_paths_free(struct sm_paths *paths)
{
    sm_paths_begin(paths);
    fabric_changes_free(&paths->unwatched);
}

static struct sm_paths *paths_of(const struct sm_sweep *sweep)
{
    return &sweep->parts.model->paths;
}

/* Valid until the next call. */
static struct sm_check *check_of(struct sm_paths *paths, fabric_port_id port)
{
    uint32_t index = cs_map_get(&paths->by_port, port);

    if (index != CS_MAP_NONE)
        return &paths->checks[index];
    cs_map_put(&paths->by_port, port, (uint32_t)paths->check_count);
    return CS_APPEND(paths->checks, paths->check_count, paths->check_room);
}

static enum verdict verdict_on(const struct sm_paths *paths, fabric_port_id port)
{
    uint32_t index = cs_map_get(&paths->by_port, port);

    return index == CS_MAP_NONE ? UNKNOWN : paths->checks[index].verdict;
}

void sm_paths_note_port(struct sm_paths *paths, fabric_port_id port)
{
    check_of(paths, port)->verdict = SOUND;
    fabric_changes_remove(&paths->unwatched, port);
}

void sm_paths_note_switch(struct sm_paths *paths, fabric_port_id port0, bool has_changed)
{
    check_of(paths, port0)->verdict = has_changed ? UNSOUND : SOUND;
}

bool sm_paths_found_change(const struct sm_paths *paths, fabric_port_id port0)
{
    return verdict_on(paths, port0) == UNSOUND;
}

/* ---- Directed routes ---- */

/* Whether its switch's PortStateChange would show that it leads elsewhere. */
static bool is_watched(const struct sm_sweep *sweep, fabric_port_id id)
{
    const struct fabric_port *port = fabric_port(sweep->fabric, id);

    return port->on_switch && port->info.state == FABRIC_ACTIVE &&
           !fabric_changes_have(&paths_of(sweep)->unwatched, id);
}

static fabric_port_id port0_of(const struct sm_sweep *sweep, fabric_port_id port)
{
    return port - fabric_port(sweep->fabric, port)->number;
}

static fabric_port_id first_in_doubt(const struct sm_sweep *sweep, fabric_port_id last_exit)
{
    const struct sm_paths *paths = paths_of(sweep);
    fabric_port_id doubtful = FABRIC_NONE, exit = last_exit;

    for (unsigned hop = 0; exit != FABRIC_NONE && hop < FABRIC_MAX_HOPS; hop++) {
        if (verdict_on(paths, exit) != SOUND &&
            !(is_watched(sweep, exit) && verdict_on(paths, port0_of(sweep, exit)) == SOUND))
            doubtful = exit;
        exit = fabric_upstream_of(sweep->fabric, exit);
    }
    return doubtful;
}

fabric_port_id sm_doubtful_hop(const struct sm_sweep *sweep, fabric_port_id port)
{
    return first_in_doubt(sweep, fabric_upstream_of(sweep->fabric, port));
}

static void release_calls(struct sm_sweep *sweep, fabric_port_id port)
{
    struct sm_paths *paths = paths_of(sweep);
    uint32_t next = check_of(paths, port)->first;

    check_of(paths, port)->first = 0;
    while (next) {
        struct sm_held_call held = paths->held[next - 1];

        sm_ask(sweep, held.call.op, held.call.port, held.call.block);
        next = held.next;
    }
}

static void misled(struct sm_sweep *sweep, struct sm_call call, uint16_t status)
{
    (void)call, (void)status;
    sweep->is_misled = true;
}

static bool on_switch(struct sm_sweep *sweep, struct sm_call call, const uint8_t *data)
{
    struct fabric_switch_info info;

    sweep->env->family->read_switch(data, &info);
    /* Once this sweep has cleared the bit, it says nothing until the ports are read again. */
    sm_paths_note_switch(
        paths_of(sweep), call.port,
        info.port_state_changed ||
            fabric_node_of(sweep->fabric, call.port)->confirmed.cleared_state_change);
    release_calls(sweep, call.port);
    return true;
}

static bool on_port(struct sm_sweep *sweep, struct sm_call call, const uint8_t *data)
{
    enum fabric_port_state state;

    if (!sm_read_port_state(sweep, call.port, data, &state))
        return false;
    if (state != FABRIC_ACTIVE) {
        sweep->is_misled = true;
        return true;
    }
    check_of(paths_of(sweep), call.port)->verdict = SOUND;
    release_calls(sweep, call.port);
    return true;
}

static const struct sm_op get_switch = {SM_GET(SWITCH_INFO), .answered = on_switch,
                                        .failed = misled};
static const struct sm_op get_port = {SM_GET(PORT_INFO), .answered = on_port, .failed = misled};

/* One answer of a switch makes all its ports sure, so that is tried first. */
static void hold_until_sure(struct sm_sweep *sweep, const struct sm_call *call, fabric_port_id hop)
{
    struct sm_paths *paths = paths_of(sweep);
    bool asks_switch = is_watched(sweep, hop) && verdict_on(paths, port0_of(sweep, hop)) != UNSOUND;
    fabric_port_id port = asks_switch ? port0_of(sweep, hop) : hop;
    struct sm_check *check = check_of(paths, port);

    if (fabric_node_of(sweep->fabric, hop)->silent) {
        sweep->is_misled = true;
        return;
    }
    *CS_APPEND(paths->held, paths->held_count, paths->held_room) = (struct sm_held_call){*call, 0};
    *(check->first ? &paths->held[check->last - 1].next : &check->first) =
        (uint32_t)paths->held_count;
    check->last = (uint32_t)paths->held_count;
    if (check->verdict == ASKED)
        return;
    check->verdict = ASKED;
    sm_ask(sweep, asks_switch ? &get_switch : &get_port, port, 0);
}

/* ---- Routes by LID ---- */

/* Whether the route between two end ports worked before this sweep and still does. */
static bool has_kept_route(const struct sm_sweep *sweep, fabric_port_id from, fabric_port_id to)
{
    const struct fabric *fabric = sweep->fabric, *before = sweep->previous;
    fabric_port_id at = fabric_on_switch(fabric, from) ? from : fabric_peer(fabric, from);
    fabric_lid lid = fabric_lid_of(fabric, to);

    for (unsigned hop = 0; hop < FABRIC_MAX_TRACE && at < before->port_count; hop++) {
        const struct fabric_node *node = fabric_node(before, fabric_port(fabric, at)->node);
        unsigned exit = fabric_lft_exit(node->lft, lid);

        if (exit > node->info.port_count || fabric_may_route_itself(node))
            return false;
        if (!exit)
            return node->first_port == to;

        const struct fabric_port *out = fabric_port(fabric, node->first_port + exit);
        if (out->info.state != FABRIC_ACTIVE)
            return false;
        if (!out->faces_switch)
            return out->peer == to;
        at = out->peer;
    }
    return false;
}

/* A repair writes the tables of far more switches than could be asked for their paths. Omni-Path
 * asks for many ports in one SMP, and so has enough to spare. */
static bool may_go_by_lid(struct sm_sweep *sweep, const struct sm_call *call)
{
    fabric_port_id port0 = port0_of(sweep, call->port), local = sweep->fabric->local_port;

    if ((call->op->attribute != UMAD_SM_ATTR_LINEAR_FT &&
         call->op->attribute != UMAD_SM_ATTR_MCAST_FT) ||
        sweep->env->family != &ib_infiniband || sweep->progress != SM_READ_BACK ||
        sweep->written.routes_moved || sweep->written.routes_paused ||
        sweep->fabric->has_shared_lids)
        return false;

    struct sm_check *check = check_of(paths_of(sweep), port0);
    if (check->by_lid == UNKNOWN)
        check->by_lid = has_kept_route(sweep, local, port0) && has_kept_route(sweep, port0, local)
                            ? SOUND
                            : UNSOUND;
    return check->by_lid == SOUND;
}

enum sm_way sm_choose_way(struct sm_sweep *sweep, const struct sm_call *call)
{
    if (!sweep->is_narrow || call->port == FABRIC_NONE)
        return SM_BY_DIRECTED_ROUTE;

    fabric_port_id hop =
        call->op->beyond ? first_in_doubt(sweep, call->port) : sm_doubtful_hop(sweep, call->port);
    if (hop == FABRIC_NONE)
        return SM_BY_DIRECTED_ROUTE;
    if (may_go_by_lid(sweep, call))
        return SM_BY_LID;
    hold_until_sure(sweep, call, hop);
    return SM_LATER;
}

void sm_ask_again_directly(struct sm_sweep *sweep, const struct sm_call *call)
{
    struct sm_paths *paths = paths_of(sweep);

    check_of(paths, port0_of(sweep, call->port))->by_lid = UNSOUND;
    if (++paths->lost_by_lid > MOST_LOST_BY_LID)
        sweep->is_misled = true;
    else
        sm_ask(sweep, call->op, call->port, call->block);
}
