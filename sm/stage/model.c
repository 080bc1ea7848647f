/* The lasting model between jobs: what a job starts from, and what is kept of its work. */
#include "sm/stage/sweep.h"

#include "cs/alloc.h"
#include "fabric/names.h"

/* Ids of nodes that are away are kept, but a node that makes up GUIDs must not use up the memory.
 */
enum {
    SPARE_PORT_IDS = 1 << 16
};

/* The ports, of all nodes concerned, that one sweep of a reload takes on. */
enum {
    PORTS_IN_A_TURN = 4096
};

void sm_model_open(struct sm_sweep *sweep, enum sm_access access)
{
    struct sm_model *model = sweep->parts.model;
    struct fabric *last = model->fabric;

    if (access == SM_DISCOVERS && last &&
        last->port_count > 2 * model->most_ports + SPARE_PORT_IDS) {
        for (fabric_port_id port = fabric_changes_next(&model->paths.unwatched, 0);
             port != FABRIC_NONE; port = fabric_changes_next(&model->paths.unwatched, port + 1))
            fabric_edit_node_of(last, port)->doubtful = true;
        fabric_changes_free(&model->paths.unwatched);
        fabric_changes_free(&model->unusual);
        fabric_changes_free(&model->reloaded);
        model->fabric = fabric_compact(last);
        model->is_all_changed = true;
        model->is_in_force = false;
        fabric_changes_free(&model->changes);
        fabric_release(last);
    }
    if (last)
        fabric_reclaim(model->fabric);
    sweep->previous = sweep->fabric = access == SM_RECALLS ? model->recalled : model->fabric;
    sweep->changes = &model->changes;
    if (access == SM_DISCOVERS) {
        sweep->previous = model->before = last ? fabric_snapshot(model->fabric) : NULL;
        sweep->fabric = last ? model->fabric : fabric_create();
        sweep->fabric->epoch++;
        fabric_use_name_map(sweep->fabric, sweep->env->config.name_map);
    }
    if (sweep->cause.follows_sweep)
        sweep->is_narrow = model->paths.was_narrow;
    sweep->plan->is_narrow = false;
    sweep->plan->fabric = sweep->fabric;
    sweep->plan->previous = sweep->previous;
    sweep->plan->changes = sweep->changes;
    sweep->plan->findings = &sweep->findings;
}

/* Returns by how many ports the changes have grown. */
static unsigned add_node_of(struct sm_sweep *sweep, fabric_port_id port)
{
    if (port == FABRIC_NONE ||
        fabric_changes_have(sweep->changes, fabric_port(sweep->fabric, port)->node))
        return 0;
    fabric_changes_add(sweep->changes, fabric_port(sweep->fabric, port)->node);
    return fabric_node_of(sweep->fabric, port)->info.port_count + 1U;
}

void sm_take_reloaded_ports(struct sm_sweep *sweep)
{
    struct fabric_changes *reloaded = &sweep->parts.model->reloaded;
    unsigned taken = 0;

    for (fabric_port_id port = fabric_changes_next(reloaded, 0);
         port != FABRIC_NONE && !sweep->cause.repairs_only &&
         (taken < PORTS_IN_A_TURN || !sweep->is_narrow || sweep->plan->reloads_at_once);
         port = fabric_changes_next(reloaded, port + 1)) {
        taken += add_node_of(sweep, port) + add_node_of(sweep, fabric_peer(sweep->fabric, port));
        fabric_changes_remove(reloaded, port);
    }
}

/* An SM that may not write cannot tell what the master does to the tables. */
static void forget_tables(struct fabric *fabric)
{
    fabric->has_unseen_switches = false;
    FABRIC_EACH_NODE(id, fabric) {
        struct fabric_node *node = fabric_edit_node(fabric, id);

        fabric_forget_tables(node);
        fabric_lft_release(node->lft);
        node->lft = NULL;
        node->lft_stuck = false;
        node->wanted.rewrite = FABRIC_NO_REWRITE;
    }
    FABRIC_EACH_PORT(id, fabric) {
        struct fabric_port *port = fabric_edit_port(fabric, id);

        fabric_set_pkeys(fabric, id, NULL);
        port->unseen = FABRIC_SEEN;
        port->lost_unseen = port->inherited = port->outdated = port->wanted.unrouted = false;
        port->confirmed.settings = port->confirmed.registered = false;
    }
}

static bool is_settled(const struct fabric *fabric, fabric_port_id id)
{
    const struct fabric_port *port = fabric_port(fabric, id);

    if (port->peer != FABRIC_NONE && (port->info.state != FABRIC_ACTIVE || port->wanted.to_retrain))
        return false;
    if ((port->wanted.unrouted && !port->wanted.avoided) ||
        (port->number && port->peer == FABRIC_NONE && port->info.state > FABRIC_DOWN))
        return false;
    if (fabric_is_end_port(fabric, id))
        return port->confirmed.settings && fabric_endpoint_on(fabric, id)->confirmed.pkeys;
    return port->confirmed.settings || port->peer == FABRIC_NONE;
}

/* Clears what held only for this job. Returns whether the node is as it should be. */
static bool close_node(struct fabric *fabric, fabric_node_id id)
{
    struct fabric_node *node = fabric_edit_node(fabric, id);
    bool is_right =
        !node->wanted.revisit && !node->wanted.answers_all && !node->silent && !node->lft_stuck;

    FABRIC_EACH_SLOT_OF(slot, node) {
        struct fabric_port *port = fabric_edit_port(fabric, slot);

        is_right &= is_settled(fabric, slot);
        node->doubtful |= port->stale || port->wanted.to_retrain;
        port->stale = port->dropped = false;
        port->wanted.held = port->wanted.timers_wait = port->wanted.admits_sl = false;
        port->wanted.enforcement = FABRIC_ENFORCEMENT_AS_IS;
    }
    fabric_note_live_ports(fabric, id);
    node->failed_tables = 0;
    node->wanted.held = node->wanted.revisit = node->wanted.answers_all = false;
    node->confirmed.cleared_state_change = false;
    return is_right && !node->doubtful;
}

static void forget_ids_from(struct fabric_changes *set, uint32_t first)
{
    for (uint32_t id = fabric_changes_next(set, first); id != FABRIC_NONE;
         id = fabric_changes_next(set, id + 1))
        fabric_changes_remove(set, id);
}

/* Goes back to the snapshot, which may be none. */
static void undo(struct sm_sweep *sweep, struct sm_model *model)
{
    forget_ids_from(&model->changes, model->before ? model->before->node_count : 0);
    forget_ids_from(&model->unusual, model->before ? model->before->node_count : 0);
    if (model->before) {
        fabric_restore(sweep->fabric, model->before);
        return;
    }
    model->is_all_changed = true;
    fabric_release(sweep->fabric);
    sweep->fabric = NULL;
}

static bool is_unusual(const struct fabric *fabric, const struct fabric_node *node)
{
    if (fabric_may_route_itself(node) || fabric_hides_forwarding(node) || node->vendor.has_planes ||
        node->wanted.rewrite || node->lft_stuck)
        return true;
    FABRIC_EACH_SLOT_OF(id, node) {
        const struct fabric_port *port = fabric_port(fabric, id);

        if (port->guid && (port->info.runs_sm || port->virtual_ports ||
                           (port->info.has_virtual_ports && !port->on_switch)))
            return true;
    }
    return false;
}

static void keep(struct sm_sweep *sweep, struct sm_model *model)
{
    FABRIC_EACH_CHANGED_NODE(id, &model->changes) {
        if (is_unusual(sweep->fabric, fabric_node(sweep->fabric, id)))
            fabric_changes_add(&model->unusual, id);
        else
            fabric_changes_remove(&model->unusual, id);
        if (close_node(sweep->fabric, id) && sweep->end == SM_COMPLETED)
            fabric_changes_remove(&model->changes, id);
    }
    if (sweep->progress != SM_READ_BACK)
        forget_tables(sweep->fabric);
    model->paths.was_narrow = sweep->is_narrow;
    model->paths.had_faults = sweep->findings.faults;
    if (!sweep->is_narrow) {
        fabric_changes_free(&model->paths.unwatched);
        model->paths.looked_at = sweep->now;
        model->paths.is_surprised = false;
    }
    fabric_update_lids(sweep->fabric, model->before);
    fabric_index_names(sweep->fabric);
    model->term = sweep->progress == SM_READ_BACK ? sweep->term : 0;
    model->is_all_changed = false;
}

void sm_model_close(struct sm_sweep *sweep, enum sm_access access)
{
    struct sm_model *model = sweep->parts.model;

    if (access == SM_AMENDS_MODEL) {
        FABRIC_EACH_CHANGED_NODE(id, &model->changes)
            close_node(sweep->fabric, id);
    } else if (access == SM_DISCOVERS) {
        (sm_keeps_model(sweep) ? keep : undo)(sweep, model);
        fabric_release(model->before);
        model->before = NULL;
        sweep->previous = model->fabric = sweep->fabric;
    } else if (access == SM_RECALLS) {
        fabric_release(model->recalled);
        sweep->previous = sweep->fabric = model->recalled = NULL;
    }
    /* Requests that go unanswered may have run into a cut. */
    model->paths.is_surprised |=
        sweep->again || (sweep->is_narrow && sweep->end == SM_INTERRUPTED && sweep->resends);
}

void sm_serve(struct sm_sweep *sweep)
{
    /* The sweep that has given way may have left P_Keys unknown. */
    if (sweep->cause.repairs_only)
        return;
    /* A job that amends the model moves no LID. */
    if (sweep->parts.model->before || sweep->fabric != sweep->parts.model->fabric)
        fabric_update_lids(sweep->fabric, sweep->parts.model->before);

    struct fabric *snapshot = fabric_snapshot(sweep->fabric);
    sm_env_serve(sweep->env, snapshot);
    fabric_release(snapshot);
}

void sm_model_free(struct sm_model *model)
{
    fabric_changes_free(&model->changes);
    fabric_changes_free(&model->reloaded);
    fabric_changes_free(&model->unusual);
    fabric_changes_free(&model->looked_into);
    sm_paths_free(&model->paths);
    fabric_release(model->fabric);
}

const struct fabric_changes *sm_unusual_nodes(const struct sm_sweep *sweep)
{
    struct sm_model *model = sweep->parts.model;

    fabric_changes_free(&model->looked_into);
    if (!model->fabric || sweep->fabric != model->fabric || model->is_all_changed) {
        fabric_changes_add_all(&model->looked_into, sweep->fabric);
    } else {
        fabric_changes_add_set(&model->looked_into, &model->unusual);
        fabric_changes_add_set(&model->looked_into, &model->changes);
    }
    return &model->looked_into;
}
