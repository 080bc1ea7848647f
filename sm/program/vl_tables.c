/* Writes the differences in SL2VL and VLArb tables, channel maps and buffers. What traffic uses is
 * read first; the rest is not worth reading. */
#include "sm/program/program.h"

#include "sm/plan/ports.h"
#include "sm/plan/vl_tables.h"

#include <stdlib.h>

typedef void planner(const struct sm_plan *plan, const struct fabric_node *node,
                     struct sm_block_changes *changes);
typedef void visitor(struct sm_sweep *sweep, const struct sm_block_change *change);

struct writer {
    struct sm_block_changes changes; /* of the node in hand */
    fabric_port_id all_inputs_sent;  /* the last port for which one Set did all inputs, plus 1 */
    bool changes_lanes;
};

static void free_writer(void *state)
{
    free(((struct writer *)state)->changes.items);
}

static bool is_unfinished(const struct sm_sweep *sweep, const struct fabric_node *node)
{
    return node->confirmed.lanes != sweep->plan->lanes.count && !fabric_is_away(node) &&
           !fabric_is_opaque(node);
}

/* Returns how many differences the node has. */
static size_t visit_node(struct sm_sweep *sweep, fabric_node_id id, planner *plan, visitor *visit)
{
    struct sm_block_changes *changes = &((struct writer *)sweep->state)->changes;

    plan(sweep->plan, fabric_node(sweep->fabric, id), changes);
    for (size_t i = 0; i < changes->count; i++)
        visit(sweep, &changes->items[i]);
    return changes->count;
}

static enum sm_step visit_all(struct sm_sweep *sweep, planner *plan, visitor *visit)
{
    FABRIC_EACH_CHANGED_NODE(id, sweep->changes) {
        if (!is_unfinished(sweep, fabric_node(sweep->fabric, id)))
            continue;
        fabric_edit_node(sweep->fabric, id)->confirmed.lanes = 0;
        visit_node(sweep, id, plan, visit);
    }
    return SM_DONE;
}

static void read_block(struct sm_sweep *sweep, const struct sm_block_change *change)
{
    if (change->is_live || change->is_fixed)
        sm_block_read(sweep, change->id);
}

/* ---- SL2VL and VLArb ---- */

/* While SL2VL tables are pending, only what no traffic uses yet. */
static void write_block(struct sm_sweep *sweep, const struct sm_block_change *change, bool only_new)
{
    struct writer *writer = sweep->state;
    struct fabric_block_id id = change->id;

    if (only_new && change->is_live)
        return;
    if (change->for_all_inputs &&
        !(only_new && fabric_port(sweep->fabric, id.port)->found_active)) {
        if (writer->all_inputs_sent == id.port + 1)
            return;
        writer->all_inputs_sent = id.port + 1;
        id.number = IB_ALL_INPUTS;
    }
    sm_block_write(sweep, id, &change->wanted);
}

static void write_any(struct sm_sweep *sweep, const struct sm_block_change *change)
{
    write_block(sweep, change, false);
}

static void write_new(struct sm_sweep *sweep, const struct sm_block_change *change)
{
    write_block(sweep, change, true);
}

static void look_for_new_lanes(struct sm_sweep *sweep, const struct sm_block_change *change)
{
    ((struct writer *)sweep->state)->changes_lanes |= sm_changes_lanes(sweep->plan, change);
}

/* For a block that is still wrong. The order of lanes is what keeps routes on several from looping.
 */
static void keep_routes_off(struct sm_sweep *sweep, const struct sm_block_change *change)
{
    const struct fabric *fabric = sweep->fabric;
    fabric_port_id out = change->id.port;
    fabric_port_id in = fabric_node_of(fabric, out)->first_port + change->id.number;

    if (change->id.kind != FABRIC_SL2VL || sweep->plan->lanes.count == 1 ||
        !fabric_is_trunk(fabric, out))
        return;
    if (change->is_live)
        sweep->plan->lanes.failed = true;
    else
        sm_hold_port(sweep->plan, fabric_port(fabric, out)->found_active ? in : out);
}

static enum sm_step read_tables(struct sm_sweep *sweep)
{
    sm_report_narrow_links(sweep->plan);
    return visit_all(sweep, sm_plan_vl_tables, read_block);
}

/* Routes and trees that are safe on one lane are safe under any mixture of SL2VL tables. So live
 * links change their lanes only once such LFTs and MFTs are in force. */
static enum sm_step write_tables(struct sm_sweep *sweep)
{
    struct sm_plan *plan = sweep->plan;

    if (sm_manages_sl2vl(plan))
        visit_all(sweep, sm_plan_vl_tables, look_for_new_lanes);
    plan->lanes.pending = ((struct writer *)sweep->state)->changes_lanes;
    return visit_all(sweep, sm_plan_vl_tables, plan->lanes.pending ? write_new : write_any);
}

static enum sm_step check_tables(struct sm_sweep *sweep)
{
    struct sm_plan *plan = sweep->plan;

    FABRIC_EACH_CHANGED_NODE(id, sweep->changes) {
        if (plan->lanes.pending || !is_unfinished(sweep, fabric_node(sweep->fabric, id)))
            continue;
        if (visit_node(sweep, id, sm_plan_vl_tables, keep_routes_off))
            sm_revisit(plan, fabric_node(sweep->fabric, id)->first_port);
        else
            fabric_edit_node(sweep->fabric, id)->confirmed.lanes = (uint8_t)plan->lanes.count;
    }
    if (plan->lanes.failed)
        fabric_findings_add(
            &sweep->findings, FABRIC_FAULT, FINDING_SL2VL_UNWRITTEN,
            "routes use one lane, until every switch's SL2VL tables can be written");
    return SM_DONE;
}

static bool manages_tables(const struct sm_sweep *sweep)
{
    return sm_manages_vl_tables(sweep->plan);
}

const struct sm_stage sm_write_vl_tables = {"sl2vl", manages_tables,
                                            .steps = {read_tables, write_tables, check_tables},
                                            sizeof(struct writer), free_writer};

static bool has_pending_tables(const struct sm_sweep *sweep)
{
    return sweep->plan->lanes.pending;
}

static enum sm_step write_late(struct sm_sweep *sweep)
{
    /* Old routes may remain, which rely on the old lanes. */
    if (sweep->plan->routing.is_midway) {
        sm_sweep_again(sweep, SM_SWEEP_AGAIN);
        return SM_STOP;
    }
    return visit_all(sweep, sm_plan_vl_tables, write_any);
}

static enum sm_step check_late(struct sm_sweep *sweep)
{
    sweep->plan->lanes.pending = false;
    check_tables(sweep);
    sm_serve(sweep);
    return SM_DONE;
}

const struct sm_stage sm_write_late_sl2vl = {"late-sl2vl", has_pending_tables,
                                             .steps = {write_late, check_late},
                                             sizeof(struct writer), free_writer};

/* ---- What an earlier SM has left ---- */

/* One table between two live links to other switches. False if the node has none. */
static bool choose_sample(const struct fabric *fabric, const struct fabric_node *node,
                          struct fabric_block_id *sample)
{
    *sample = (struct fabric_block_id){.kind = FABRIC_SL2VL};
    FABRIC_EACH_PORT_OF(port, node) {
        const struct fabric_port *at = fabric_port(fabric, port);

        if (!at->info.maps_sls || !at->found_active || !fabric_is_trunk(fabric, port))
            continue;
        sample->port = port;
        if (sample->number)
            return true;
        sample->number = at->number;
    }
    return false;
}

/* Tables that send SL 0 to a higher VL would drop its packets at a link that comes up with fewer.
 */
static enum sm_step sample_tables(struct sm_sweep *sweep)
{
    FABRIC_EACH_NODE(id, sweep->fabric) {
        struct fabric_block_id sample;

        if (!choose_sample(sweep->fabric, fabric_node(sweep->fabric, id), &sample) ||
            sm_block_read(sweep, sample))
            continue;

        const struct fabric_sl2vl *map = fabric_block(sweep->fabric, sample);
        sweep->plan->lanes.left_over |= map && map->vls[0];
    }
    return SM_DONE;
}

static bool may_inherit_lanes(const struct sm_sweep *sweep)
{
    return !sm_is_same_term(sweep) && !sm_manages_sl2vl(sweep->plan);
}

/* The first round reads, and the second looks. */
const struct sm_stage sm_sample_sl2vl = {"sample-sl2vl", may_inherit_lanes,
                                         .steps = {sample_tables, sample_tables}};

/* ---- Channel maps and buffers ---- */

static bool has_channels(const struct sm_sweep *sweep)
{
    return sweep->env->family->plan_channel != NULL;
}

static enum sm_step read_channels(struct sm_sweep *sweep)
{
    return visit_all(sweep, sm_plan_channels, read_block);
}

static enum sm_step plan_scs(struct sm_sweep *sweep)
{
    sm_plan_scs(sweep->plan);
    return SM_DONE;
}

const struct sm_stage sm_read_channels = {"read-channels", has_channels,
                                          .steps = {read_channels, plan_scs}, sizeof(struct writer),
                                          free_writer};

/* A live block is only added to, so it must be known. */
static bool may_write(const struct sm_sweep *sweep, const struct sm_block_change *change)
{
    return !change->is_fixed && (!change->is_live || fabric_block(sweep->fabric, change->id));
}

static void write_channel(struct sm_sweep *sweep, const struct sm_block_change *change)
{
    if (may_write(sweep, change) && change->admits_traffic)
        fabric_edit_port(sweep->fabric, change->id.port)->wanted.admits_sl = true;
    else if (may_write(sweep, change))
        sm_block_write(sweep, change->id, &change->wanted);
}

/* Routes on a lane that carries nothing would drop what works now. */
static void give_up_lanes(struct sm_plan *plan, fabric_port_id port)
{
    plan->lanes.failed |= plan->lanes.count > 1 && fabric_is_trunk(plan->fabric, port);
}

static void check_channel(struct sm_sweep *sweep, const struct sm_block_change *change)
{
    if (may_write(sweep, change))
        (change->is_live ? give_up_lanes : sm_hold_port)(sweep->plan, change->id.port);
}

static enum sm_step write_channels(struct sm_sweep *sweep)
{
    return visit_all(sweep, sm_plan_channels, write_channel);
}

static enum sm_step check_channels(struct sm_sweep *sweep)
{
    struct sm_plan *plan = sweep->plan;

    visit_all(sweep, sm_plan_channels, check_channel);
    FABRIC_EACH_CHANGED_PORT(id, sweep->fabric, sweep->changes) {
        const struct fabric_port *port = fabric_port(sweep->fabric, id);

        if (port->read && port->info.state > FABRIC_INIT &&
            is_unfinished(sweep, fabric_node_of(sweep->fabric, id)) &&
            sm_link_vls_to_open(plan, id))
            give_up_lanes(plan, id);
    }
    if (plan->lanes.failed) {
        plan->lanes.count = 1;
        fabric_changes_add_all(sweep->changes, sweep->fabric);
    }
    return SM_DONE;
}

const struct sm_stage sm_write_channels = {"channels", has_channels,
                                           .steps = {write_channels, check_channels},
                                           sizeof(struct writer), free_writer};

static void admit(struct sm_sweep *sweep, const struct sm_block_change *change)
{
    if (change->admits_traffic && may_write(sweep, change) &&
        !sm_link_vls_to_open(sweep->plan, change->id.port))
        sm_block_write(sweep, change->id, &change->wanted);
}

/* Lets live ports use what is now ready. They are unfinished until a later sweep finds them right.
 */
static enum sm_step admit_sls(struct sm_sweep *sweep)
{
    FABRIC_EACH_CHANGED_NODE(id, sweep->changes) {
        bool admits = false;

        FABRIC_EACH_SLOT_OF(port, fabric_node(sweep->fabric, id))
            admits |= fabric_port(sweep->fabric, port)->wanted.admits_sl;
        if (!admits)
            continue;
        fabric_edit_node(sweep->fabric, id)->confirmed.lanes = 0;
        sm_revisit(sweep->plan, fabric_node(sweep->fabric, id)->first_port);
        visit_node(sweep, id, sm_plan_channels, admit);
    }
    return SM_DONE;
}

const struct sm_stage sm_admit_sls = {"admit-sls", has_channels, .steps = {admit_sls},
                                      sizeof(struct writer), free_writer};
