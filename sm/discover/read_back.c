/* Learns what the fabric holds already: it forgets what may have changed since the last sweep, and
 * reads the LFTs back where they are not known. */
#include "sm/discover/discover.h"

#include "cs/alloc.h"
#include "sm/admission/admission.h"

#include <string.h>

/* In another term, another master may have changed anything. */
static bool trusts_tables(const struct sm_sweep *sweep)
{
    const struct fabric *fabric = sweep->fabric;

    if (!sm_is_same_term(sweep) || sweep->cause.thorough)
        return false;
    FABRIC_EACH_CHANGED_PORT(id, fabric, sweep->changes) {
        const struct fabric_port *before = sm_port_before(sweep, id);

        if (fabric_is_end_port(fabric, id) && fabric_port(fabric, id)->found_active && before &&
            before->confirmed.settings &&
            before->info.settings.sm_lid != fabric_port(fabric, id)->info.settings.sm_lid)
            return false;
    }
    return true;
}

/* ---- Ports and their tables ---- */

static bool was_told_at_takeover(const struct sm_sweep *sweep, const struct fabric_port *port)
{
    return sweep->term && sweep->term == sweep->parts.mastership->announced_term &&
           !sm_is_same_term(sweep) && !port->on_switch && port->read &&
           port->info.settings.sm_lid == fabric_lid_of(sweep->fabric, sweep->fabric->local_port);
}

/* What the SA knows of a port lasts as long as its link, and this term as master. */
static void invalidate_port(struct sm_sweep *sweep, fabric_port_id id, bool trusted)
{
    struct fabric *fabric = sweep->fabric;
    struct fabric_port *port = fabric_edit_port(fabric, id);
    const struct fabric_port *before = sm_port_before(sweep, id);
    /* A host's port can be out of reach while another of its ports keeps it in the model. */
    bool stayed_up = port->found_active && sm_is_same_term(sweep) && before &&
                     (before->peer != FABRIC_NONE || fabric_on_switch(fabric, id));
    bool keeps_pkeys = port->found_active && (trusted || !port->read);

    port->confirmed.settings &=
        stayed_up && fabric_same_settings(&port->info.settings, &before->info.settings);
    port->confirmed.registered = !port->found_active || (stayed_up && port->confirmed.registered) ||
                                 was_told_at_takeover(sweep, port);
    port->inherited = port->found_active && (!stayed_up || port->inherited);
    port->outdated &= stayed_up;
    if (!keeps_pkeys)
        fabric_set_pkeys(fabric, id, NULL);
    /* A new NodeDescription may put the port into other partitions. */
    if (fabric_is_end_port(fabric, id) &&
        !(keeps_pkeys && fabric_was_trusted(fabric, fabric_node_of(fabric, id))))
        fabric_edit_endpoint_on(fabric, id)->confirmed.pkeys = false;
}

/* A port whose link was down may have been reset, and so may a switch with no live port. */
static void invalidate_blocks(struct sm_sweep *sweep, fabric_node_id id, bool trusted)
{
    struct fabric *fabric = sweep->fabric;
    struct fabric_node *node = fabric_edit_node(fabric, id);
    bool was_reset = fabric_is_switch(node) && !fabric_port(fabric, node->first_port)->found_active;
    bool is_frozen = node->silent && fabric_is_switch(node) && sm_is_same_term(sweep);

    if (was_reset || !(trusted || is_frozen) || !fabric_node_before(sweep->previous, fabric, id)) {
        fabric_forget_tables(node);
        return;
    }
    FABRIC_EACH_PORT_OF(port, node) {
        if (fabric_peer(fabric, port) != FABRIC_NONE &&
            (!fabric_port(fabric, port)->found_active ||
             fabric_peer(sweep->previous, port) == FABRIC_NONE))
            fabric_forget_blocks(fabric, port);
    }
}

static enum sm_step invalidate(struct sm_sweep *sweep)
{
    bool trusted = trusts_tables(sweep);

    /* Another SM has written a port, so what discovery took on trust is worth nothing. */
    if (sweep->incremental && !trusted) {
        sweep->parts.model->term = 0;
        sweep->progress = SM_BEGUN;
        sm_sweep_again(sweep, SM_SWEEP_AGAIN);
        return SM_STOP;
    }
    FABRIC_EACH_CHANGED_PORT(port, sweep->fabric, sweep->changes)
        invalidate_port(sweep, port, trusted);
    FABRIC_EACH_CHANGED_NODE(id, sweep->changes)
        invalidate_blocks(sweep, id, trusted);
    if (sweep->term)
        sm_lid_cache_follow(sweep->plan->lid_cache, sweep->env->store, sweep->term);
    return SM_DONE;
}

const struct sm_stage sm_invalidate = {"invalidate", .steps = {invalidate}};

/* ---- LFTs ---- */

static bool on_block(struct sm_sweep *sweep, struct sm_call call, const uint8_t *data)
{
    struct fabric_lft *lft = fabric_node_of(sweep->fabric, call.port)->lft;

    memcpy(lft->exits + call.block * FABRIC_LFT_BLOCK, data, FABRIC_LFT_BLOCK);
    lft->confirmed[call.block] = true;
    return true;
}

/* Half an LFT would pass for one whose other routes are missing. */
static void no_block(struct sm_sweep *sweep, struct sm_call call, uint16_t status)
{
    struct fabric_node *node = fabric_edit_node_of(sweep->fabric, call.port);

    sm_report(sweep, call, status);
    sm_revisit(sweep->plan, call.port);
    if (status != SM_NO_REPLY)
        return;
    node->silent = true;
    FABRIC_EACH_SLOT_OF(port, node) {
        fabric_edit_port(sweep->fabric, port)->read = false;
        if (fabric_peer(sweep->fabric, port) != FABRIC_NONE)
            sm_revisit(sweep->plan, fabric_peer(sweep->fabric, port));
    }
}

static const struct sm_op get_block = {
    SM_GET(LINEAR_FT),
    .answered = on_block,
    .failed = no_block,
};

static bool is_known_whole(const struct fabric_lft *lft)
{
    return !memchr(lft->confirmed, false, lft->top / FABRIC_LFT_BLOCK + 1);
}

/* Reads the blocks that 'known' does not have. It may be NULL. */
static void read_table(struct sm_sweep *sweep, struct fabric_node *node,
                       const struct fabric_lft *known)
{
    const struct fabric_switch_info *info = &node->switch_info;

    if (!info->lft_top || !info->lft_capacity)
        return;
    node->lft = known ? fabric_lft_copy(known)
                      : fabric_lft_create(CS_MIN(info->lft_top, info->lft_capacity - 1));
    for (uint32_t block = 0; block < node->lft->block_count; block++) {
        if (!node->lft->confirmed[block])
            sm_ask(sweep, &get_block, node->first_port, block);
    }
}

/* For a switch that does not say whether it routes by itself. */
static bool may_be_as_another_sm_left_it(struct sm_sweep *sweep, const struct fabric_node *node)
{
    const struct fabric_port *port0 = fabric_port(sweep->fabric, node->first_port);
    fabric_lid own = fabric_lid_of(sweep->fabric, sweep->fabric->local_port);

    if (!fabric_hides_forwarding(node) ||
        !fabric_port(sweep->fabric, node->first_port)->found_active)
        return false;
    if (sm_ends_adaptive_routing(sweep) ||
        (port0->info.settings.sm_lid != own && !sweep->parts.mastership->follows_fm))
        sm_lid_cache_note_table(sweep->plan->lid_cache, port0->guid, false);
    return !sm_lid_cache_table_written(sweep->plan->lid_cache, port0->guid);
}

static enum fabric_rewrite plan_rewrite(struct sm_sweep *sweep, const struct fabric_node *node,
                                        enum fabric_rewrite before)
{
    if (before == FABRIC_REWRITE_DUE || (sm_ends_adaptive_routing(sweep) && fabric_hides_lft(node)))
        return FABRIC_REWRITE_DUE;
    if (node->vendor.forwarding || node->silent)
        return before || node->silent ? before : FABRIC_REWRITE_DUE;
    return may_be_as_another_sm_left_it(sweep, node) ? FABRIC_REWRITE_DUE : FABRIC_NO_REWRITE;
}

static void review_lft(struct sm_sweep *sweep, fabric_node_id id, bool trusted)
{
    const struct fabric_node *node = fabric_node(sweep->fabric, id);
    bool same_term = sm_is_same_term(sweep);
    bool is_live = fabric_port(sweep->fabric, node->first_port)->found_active;
    bool is_readable = !fabric_hides_lft(node) && !node->silent;
    enum fabric_rewrite earlier = same_term && is_live ? node->wanted.rewrite : FABRIC_NO_REWRITE;
    enum fabric_rewrite rewrite =
        sweep->term ? plan_rewrite(sweep, node, earlier) : FABRIC_NO_REWRITE;
    struct fabric_lft *known = node->lft;
    bool is_current = trusted && known && known->top == node->switch_info.lft_top &&
                      !node->switch_info.reroutes_itself && (!earlier || node->vendor.forwarding);

    if (rewrite != node->wanted.rewrite) {
        fabric_edit_node(sweep->fabric, id)->wanted.rewrite = rewrite;
        fabric_changes_add(sweep->changes, id);
    }
    if (is_live && (is_readable ? is_current && is_known_whole(known) : same_term))
        return;

    /* A switch with no live port is new or has rebooted; what it holds is junk. */
    struct fabric_node *edited = fabric_edit_node(sweep->fabric, id);
    edited->lft = NULL;
    edited->lft_stuck &= is_live;
    if (is_live && is_readable)
        read_table(sweep, edited, is_current ? known : NULL);
    fabric_lft_release(known);
    fabric_changes_add(sweep->changes, id);
}

static enum sm_step read_lfts(struct sm_sweep *sweep)
{
    bool trusted = trusts_tables(sweep);
    struct fabric_changes nodes = {0};

    /* A job that was cut short may have left blocks unconfirmed anywhere. */
    if (sweep->is_narrow && sweep->parts.model->is_in_force)
        fabric_changes_add_set(&nodes, sm_unusual_nodes(sweep));
    else
        fabric_changes_add_all(&nodes, sweep->fabric);
    FABRIC_EACH_CHANGED_NODE(id, &nodes) {
        if (fabric_is_switch(fabric_node(sweep->fabric, id)))
            review_lft(sweep, id, trusted);
    }
    fabric_changes_free(&nodes);
    return SM_DONE;
}

/* Of the entries for the switch's own LID and its hosts', how many more are right than wrong. */
static int credit_of_table(const struct fabric *fabric, const struct fabric_node *node)
{
    int credit = 0;

    FABRIC_EACH_PORT_OF(port, node) {
        fabric_port_id end = port == node->first_port ? port : fabric_host_on(fabric, port);
        fabric_lid lid = end == FABRIC_NONE ? 0 : fabric_lid_of(fabric, end);

        if (lid && lid <= node->lft->top && node->lft->confirmed[lid / FABRIC_LFT_BLOCK])
            credit += node->lft->exits[lid] == fabric_port(fabric, port)->number ? 1 : -1;
    }
    return credit;
}

static bool is_in_doubt(const struct fabric *fabric, const struct fabric_node *node, int credit)
{
    return node->wanted.rewrite == FABRIC_REWRITE_DUE && fabric_hides_forwarding(node) &&
           node->lft && credit_of_table(fabric, node) < credit;
}

/* Old firmware shows junk while it routes adaptively. Written back, that would come into force.
 * Where some tables are junk, one right entry may be chance. A silent switch's table is of use
 * only if all of it is known. */
static void forget_junk(struct sm_sweep *sweep)
{
    const struct fabric_changes *nodes = sm_unusual_nodes(sweep);
    struct fabric *fabric = sweep->fabric;
    bool any = false;

    FABRIC_EACH_CHANGED_NODE(id, nodes)
        any |= is_in_doubt(fabric, fabric_node(fabric, id), 0);
    FABRIC_EACH_CHANGED_NODE(id, nodes) {
        const struct fabric_node *node = fabric_node(fabric, id);

        if ((any && is_in_doubt(fabric, node, 2)) ||
            (node->silent && node->lft && !is_known_whole(node->lft))) {
            struct fabric_node *edited = fabric_edit_node(fabric, id);

            fabric_lft_release(edited->lft);
            edited->lft = NULL;
            fabric_changes_add(sweep->changes, id);
        }
    }
}

/* After a restart, the LFT entries that lead to a node that does not answer are all there is to
 * show that it goes on working. */
static void mark_unseen(struct sm_sweep *sweep, fabric_port_id id)
{
    struct fabric *fabric = sweep->fabric;
    struct fabric_port *port = fabric_edit_port(fabric, id);
    bool has_lft = port->number && fabric_node_of(fabric, id)->lft;
    /* A switch may have fallen silent just as its port was made Active. */
    bool may_be_active = port->found_active ||
                         (fabric_node_of(fabric, id)->silent && port->info.state == FABRIC_ARMED);
    bool leads_into_the_unknown =
        may_be_active && !port->wanted.turned_away && !fabric_has_concern(port, FABRIC_DUPLICATE) &&
        (port->peer == FABRIC_NONE || fabric_is_opaque(fabric_node_of(fabric, port->peer)));

    port->lost_unseen =
        has_lft && !leads_into_the_unknown && port->peer == FABRIC_NONE &&
        (!sm_port_before(sweep, id) || !sweep->in_charge || port->unseen || port->lost_unseen);
    port->unseen = has_lft && leads_into_the_unknown ? FABRIC_UNSEEN_SWITCH : FABRIC_SEEN;
    fabric->has_unseen_switches |= port->unseen;
}

static enum sm_step conclude(struct sm_sweep *sweep)
{
    forget_junk(sweep);
    sweep->fabric->has_unseen_switches = false;
    FABRIC_EACH_CHANGED_PORT(port, sweep->fabric, sweep->changes)
        mark_unseen(sweep, port);
    sweep->progress = SM_READ_BACK;
    return sweep->term ? SM_DONE : SM_STOP;
}

const struct sm_stage sm_read_lfts = {"read-lft", .steps = {read_lfts, conclude}};
