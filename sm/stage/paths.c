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
    fabric_changes_free(&paths->lost_by_lid);
    paths->losses_by_lid = 0;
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

    if (!sm_read_port_state(sweep->env, sweep->fabric, call.port, data, &state))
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

/* From the worst to the best. */
enum reach {
    BROKEN,
    BEING_WRITTEN,
    WORKS,
};

static bool is_being_written(const struct sm_sweep *sweep, fabric_node_id id, fabric_lid lid)
{
    const struct fabric_lft *lft = fabric_node(sweep->fabric, id)->lft;

    return !lft->confirmed[lid / FABRIC_LFT_BLOCK] &&
           (id >= sweep->previous->node_count ||
            fabric_lft_exit(fabric_node(sweep->previous, id)->lft, lid) != lft->exits[lid]);
}

/* The route between two end ports. The entry at the switch 'updated' counts as written. */
static enum reach trace(const struct sm_sweep *sweep, fabric_port_id from, fabric_port_id to,
                        fabric_node_id updated)
{
    const struct fabric *fabric = sweep->fabric;
    fabric_port_id at = fabric_on_switch(fabric, from) ? from : fabric_peer(fabric, from);
    fabric_lid lid = fabric_lid_of(fabric, to);
    enum reach reach = WORKS;

    for (unsigned hop = 0; hop < FABRIC_MAX_TRACE && at < sweep->previous->port_count; hop++) {
        fabric_node_id id = fabric_port(fabric, at)->node;
        const struct fabric_node *node = fabric_node(fabric, id);
        unsigned exit = fabric_lft_exit(node->lft, lid);

        if (exit > node->info.port_count || fabric_may_route_itself(node) ||
            lid > fabric_node(sweep->previous, id)->switch_info.lft_top)
            return BROKEN;
        if (id != updated && is_being_written(sweep, id, lid))
            reach = BEING_WRITTEN;
        if (!exit)
            return node->first_port == to ? reach : BROKEN;

        const struct fabric_port *out = fabric_port(fabric, node->first_port + exit);
        if (out->info.state != FABRIC_ACTIVE)
            return BROKEN;
        if (!out->faces_switch)
            return out->peer == to ? reach : BROKEN;
        at = out->peer;
    }
    return BROKEN;
}

/* A repair writes the tables of far more switches than could be asked for their paths. Omni-Path
 * asks for many ports in one SMP, and so has enough to spare. */
static enum reach reach_by_lid(const struct sm_sweep *sweep, const struct sm_call *call)
{
    const struct fabric *fabric = sweep->fabric;
    fabric_port_id port0 = port0_of(sweep, call->port), local = fabric->local_port;
    bool is_lft = call->op->attribute == UMAD_SM_ATTR_LINEAR_FT;

    if ((!is_lft && call->op->attribute != UMAD_SM_ATTR_MCAST_FT) ||
        sweep->env->family != &ib_infiniband || sweep->progress != SM_READ_BACK ||
        fabric->has_shared_lids || fabric_changes_have(&paths_of(sweep)->lost_by_lid, port0))
        return BROKEN;

    /* The reply to the Set that mends the way back takes that way. */
    bool mends = is_lft && call->block == fabric_lid_of(fabric, local) / FABRIC_LFT_BLOCK;
    enum reach there = trace(sweep, local, port0, FABRIC_NONE);
    enum reach back =
        trace(sweep, port0, local, mends ? fabric_port(fabric, port0)->node : FABRIC_NONE);
    return CS_MIN(there, back);
}

enum sm_way sm_choose_way(struct sm_sweep *sweep, const struct sm_call *call, bool may_wait)
{
    if (!sweep->is_narrow || call->port == FABRIC_NONE)
        return SM_BY_DIRECTED_ROUTE;

    fabric_port_id hop =
        call->op->beyond ? first_in_doubt(sweep, call->port) : sm_doubtful_hop(sweep, call->port);
    if (hop == FABRIC_NONE)
        return SM_BY_DIRECTED_ROUTE;

    enum reach reach = reach_by_lid(sweep, call);
    if (reach == WORKS)
        return SM_BY_LID;
    if (reach == BEING_WRITTEN && may_wait)
        return SM_NOT_YET;
    hold_until_sure(sweep, call, hop);
    return SM_LATER;
}

void sm_ask_again_directly(struct sm_sweep *sweep, const struct sm_call *call)
{
    struct sm_paths *paths = paths_of(sweep);

    fabric_changes_add(&paths->lost_by_lid, port0_of(sweep, call->port));
    if (++paths->losses_by_lid > MOST_LOST_BY_LID)
        sweep->is_misled = true;
    else
        sm_ask(sweep, call->op, call->port, call->block);
}
