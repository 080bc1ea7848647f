/* The lasting model between jobs: what a job starts from, and what is kept of its work. */
#include "sm/stage/sweep.h"

#include "cs/alloc.h"
#include "fabric/names.h"

/* Ids of nodes that are away are kept, but a node that makes up GUIDs must not use up the memory.
 */
enum {
    SPARE_PORT_IDS = 1 << 16
};

void sm_model_open(struct sm_sweep *sweep, enum sm_access access)
{
    struct sm_model *model = sweep->parts.model;
    struct fabric *last = model->fabric;

    if (access == SM_DISCOVERS && last &&
        last->port_count > 2 * model->most_ports + SPARE_PORT_IDS) {
        model->fabric = fabric_compact(last);
        model->is_all_changed = true;
        model->is_in_force = false;
        fabric_changes_free(&model->changes);
        fabric_release(last);
    }
    sweep->previous = sweep->fabric = model->fabric;
    sweep->changes = &model->changes;
    if (access == SM_DISCOVERS) {
        sweep->previous = model->before = last ? fabric_snapshot(model->fabric) : NULL;
        sweep->fabric = last ? model->fabric : fabric_create();
        sweep->fabric->epoch++;
        fabric_use_name_map(sweep->fabric, sweep->env->config.name_map);
    }
    sweep->plan->fabric = sweep->fabric;
    sweep->plan->previous = sweep->previous;
    sweep->plan->changes = sweep->changes;
    sweep->plan->findings = &sweep->findings;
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
    if (fabric_is_end_port(fabric, id))
        return port->confirmed.settings && fabric_endpoint_on(fabric, id)->confirmed.pkeys;
    return port->confirmed.settings || port->peer == FABRIC_NONE;
}

/* Clears what held only for this job. Returns whether the node is as it should be. */
static bool close_node(struct fabric *fabric, fabric_node_id id)
{
    struct fabric_node *node = fabric_edit_node(fabric, id);
    bool is_right = !node->wanted.revisit && !node->wanted.answers_all && !node->silent;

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
    return is_right;
}

/* Goes back to the snapshot, which may be none. */
static void undo(struct sm_sweep *sweep, struct sm_model *model)
{
    fabric_changes_free(&model->changes);
    model->is_all_changed = true;
    fabric_release(sweep->fabric);
    sweep->fabric = model->before ? fabric_copy(model->before) : NULL;
}

static void keep(struct sm_sweep *sweep, struct sm_model *model)
{
    FABRIC_EACH_CHANGED_NODE(id, &model->changes) {
        if (close_node(sweep->fabric, id) && sweep->end == SM_COMPLETED)
            fabric_changes_remove(&model->changes, id);
    }
    if (sweep->progress != SM_READ_BACK)
        forget_tables(sweep->fabric);
    fabric_index_lids(sweep->fabric);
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
    }
}

void sm_serve(struct sm_sweep *sweep)
{
    fabric_index_lids(sweep->fabric);

    struct fabric *snapshot = fabric_snapshot(sweep->fabric);
    sm_env_serve(sweep->env, snapshot);
    fabric_release(snapshot);
}
