/* Learns what the fabric holds already: from the last sweep where that can be trusted, and by
 * reading the tables back where it cannot. */
#include "sm/sweep/stages.h"

#include "cs/alloc.h"
#include "sm/discover/unseen.h"
#include "sm/sync/takeover.h"

#include <string.h>

static bool on_block(struct sm_pass *pass, struct sm_call call, const uint8_t *data)
{
    struct fabric_lft *lft = fabric_node_of(pass->fabric, call.port)->lft;

    memcpy(lft->exits + call.block * FABRIC_LFT_BLOCK, data, FABRIC_LFT_BLOCK);
    lft->confirmed[call.block] = true;
    return true;
}

/* Half a table would pass for one whose other routes are missing. */
static void no_block(struct sm_pass *pass, struct sm_call call, uint16_t status)
{
    struct fabric_node *node = fabric_node_of(pass->fabric, call.port);

    sm_pass_report(pass, call, status);
    if (status != SM_NO_REPLY)
        return;
    node->silent = true;
    pass->nodes[pass->fabric->ports[call.port].node].read = false;
    for (unsigned number = 0; number <= node->info.port_count; number++)
        pass->ports[node->first_port + number].read = false;
}

static const struct sm_op get_block = {
    .method = UMAD_METHOD_GET,
    .attribute = UMAD_SM_ATTR_LINEAR_FT,
    .answered = on_block,
    .failed = no_block,
};

static bool is_known_whole(const struct fabric_lft *lft)
{
    return !memchr(lft->confirmed, false, lft->top / FABRIC_LFT_BLOCK + 1);
}

/* Reads the blocks that 'known' does not have. It may be NULL. */
static void read_table(struct sm_pass *pass, struct fabric_node *node,
                       const struct fabric_lft *known)
{
    const struct fabric_switch_info *info = &node->switch_info;

    if (!info->lft_top || !info->lft_capacity)
        return;
    node->lft = known ? fabric_lft_copy(known)
                      : fabric_lft_create(CS_MIN(info->lft_top, info->lft_capacity - 1));
    for (uint32_t block = 0; block < node->lft->block_count; block++) {
        if (!node->lft->confirmed[block])
            sm_pass_ask(pass, &get_block, node->first_port, block);
    }
}

/* For a switch that does not say whether it routes by itself. */
static bool may_be_as_another_sm_left_it(struct sm_pass *pass, const struct fabric_node *node)
{
    const struct fabric_port *port0 = &pass->fabric->ports[node->first_port];
    fabric_lid own = pass->fabric->ports[pass->fabric->local_port].info.settings.lid;

    if (!fabric_hides_forwarding(node) || !pass->ports[node->first_port].found_active)
        return false;
    if (pass->ends_adaptive_routing ||
        (port0->info.settings.sm_lid != own && !pass->memory->follows_fm))
        sm_lid_cache_note_table(pass->memory->leases, port0->guid, false);
    return !sm_lid_cache_table_written(pass->memory->leases, port0->guid);
}

static enum fabric_rewrite plan_rewrite(struct sm_pass *pass, const struct fabric_node *node,
                                        enum fabric_rewrite before)
{
    if (before == FABRIC_REWRITE_DUE || (pass->ends_adaptive_routing && fabric_hides_lft(node)))
        return FABRIC_REWRITE_DUE;
    if (node->vendor.forwarding || node->silent)
        return before || node->silent ? before : FABRIC_REWRITE_DUE;
    return may_be_as_another_sm_left_it(pass, node) ? FABRIC_REWRITE_DUE : FABRIC_NO_REWRITE;
}

static void recall_table(struct sm_pass *pass, fabric_node_id id, bool same_term, bool trusted)
{
    struct fabric_node *node = &pass->fabric->nodes[id];
    const struct fabric_node *before = sm_pass_node_before(pass, id);
    bool is_live = pass->ports[node->first_port].found_active;
    enum fabric_rewrite earlier = before && same_term && is_live ? before->rewrite : 0;
    struct fabric_lft *known = before ? before->lft : NULL;
    bool is_current = trusted && known && known->top == node->switch_info.lft_top &&
                      !node->switch_info.reroutes_itself && (!earlier || node->vendor.forwarding);

    if (pass->term)
        node->rewrite = plan_rewrite(pass, node, earlier);
    /* A switch with no live port is new or has rebooted; what it holds is junk. */
    if (!is_live)
        return;
    node->table_stuck = before && before->table_stuck;
    if (fabric_hides_lft(node) || node->silent)
        node->lft = same_term ? fabric_lft_share(known) : NULL;
    else if (is_current && is_known_whole(known))
        node->lft = fabric_lft_share(known);
    else
        read_table(pass, node, is_current ? known : NULL);
}

static void recall_pkeys(struct sm_pass *pass, fabric_port_id id, const struct fabric_port *before)
{
    pass->fabric->ports[id].pkeys_known = true;
    /* A new description may put the port into other partitions. */
    pass->fabric->ports[id].pkeys_settled =
        before->pkeys_settled && pass->nodes[pass->fabric->ports[id].node].trusted;
    fabric_size_pkeys(pass->fabric, id, before->pkey_count);
    memcpy(fabric_pkeys(pass->fabric, id),
           fabric_pkeys(pass->previous, (fabric_port_id)(before - pass->previous->ports)),
           before->pkey_count * sizeof(uint16_t));
}

/* Returns whether another SM has claimed any port since. */
static bool recall_settings(struct sm_pass *pass)
{
    bool claimed = false;

    FABRIC_EACH_PORT(id, pass->fabric) {
        struct fabric_port *port = &pass->fabric->ports[id];
        const struct fabric_port *before = sm_pass_port_before(pass, id);

        if (!pass->ports[id].found_active || !before || !before->configured)
            continue;
        port->configured = fabric_same_settings(&port->info.settings, &before->info.settings);
        claimed |= fabric_is_end_port(pass->fabric, id) &&
                   port->info.settings.sm_lid != before->info.settings.sm_lid;
    }
    return claimed;
}

static void forget_blocks(struct fabric_table **table, uint32_t first, uint32_t count)
{
    for (uint32_t index = first; index < first + count; index++)
        fabric_table_forget(table, index);
}

/* A port whose link was down may have been reset. */
static void forget_port(struct fabric *fabric, fabric_port_id port)
{
    struct fabric_node *node = fabric_node_of(fabric, port);
    unsigned number = fabric->ports[port].number;

    forget_blocks(&node->tables[FABRIC_ARBITRATION], number * FABRIC_ARBITRATION_BLOCKS,
                  FABRIC_ARBITRATION_BLOCKS);
    forget_blocks(&node->tables[FABRIC_ALIASES], number * FABRIC_ALIAS_BLOCKS, FABRIC_ALIAS_BLOCKS);
    forget_blocks(&node->tables[FABRIC_CHANNELS], number * FABRIC_CHANNEL_MAPS,
                  FABRIC_CHANNEL_MAPS);
    fabric_table_forget(&node->tables[FABRIC_BUFFERS], number);
    fabric_table_forget(&node->tables[FABRIC_LANE_MAPS], fabric_lane_map_index(fabric, 0, port));
    for (unsigned other = 0; fabric_is_switch(node) && other <= node->info.port_count; other++) {
        fabric_table_forget(&node->tables[FABRIC_LANE_MAPS],
                            fabric_lane_map_index(fabric, other, port));
        fabric_table_forget(&node->tables[FABRIC_LANE_MAPS],
                            fabric_lane_map_index(fabric, number, node->first_port + other));
    }
}

static void recall_blocks(struct sm_pass *pass, fabric_node_id id, bool trusted)
{
    struct fabric_node *node = &pass->fabric->nodes[id];
    const struct fabric_node *before = sm_pass_node_before(pass, id);
    bool was_reset = fabric_is_switch(node) && !pass->ports[node->first_port].found_active;

    pass->nodes[id].mft_unknown = true;
    if (!before || was_reset || !(trusted || (node->silent && node->lft)))
        return;
    pass->nodes[id].mft_unknown = !before->tables[FABRIC_MFT];
    for (size_t kind = FABRIC_LANE_MAPS; kind < FABRIC_TABLE_KINDS; kind++)
        node->tables[kind] = fabric_table_share(before->tables[kind]);
    node->lanes = before->lanes;
    node->refuses_mft_top = before->refuses_mft_top;
    FABRIC_EACH_PORT_OF(port, node) {
        if (pass->fabric->ports[port].peer == FABRIC_NONE ||
            (pass->ports[port].found_active &&
             sm_pass_port_before(pass, port)->peer != FABRIC_NONE))
            continue;
        forget_port(pass->fabric, port);
        node->lanes = 0;
    }
}

void sm_recall_epochs(struct sm_pass *pass)
{
    pass->memory->epoch++;
    FABRIC_EACH_PORT(id, pass->fabric) {
        const struct fabric_port *before = sm_pass_port_before(pass, id);
        /* Traffic may activate an Armed port at any moment. */
        bool stayed_up = before && (pass->ports[id].found_active ||
                                    pass->fabric->ports[id].info.state == FABRIC_ARMED);

        pass->fabric->ports[id].epoch = stayed_up ? before->epoch : pass->memory->epoch;
    }
}

/* What the SA knows of a port lasts as long as its link, and this term as master. */
static void recall_standing(struct sm_pass *pass, bool same_term)
{
    sm_recall_epochs(pass);
    FABRIC_EACH_PORT(id, pass->fabric) {
        const struct fabric_port *before = sm_pass_port_before(pass, id);
        /* A host's port can be out of reach while another of its ports keeps it in the model. */
        bool was_known =
            before && (before->peer != FABRIC_NONE || fabric_on_switch(pass->fabric, id));

        pass->fabric->ports[id].inherited =
            pass->ports[id].found_active && (!same_term || !was_known || before->inherited);
        pass->fabric->ports[id].outdated =
            pass->ports[id].found_active && same_term && was_known && before->outdated;
        pass->fabric->ports[id].registered =
            !pass->ports[id].found_active || (same_term && was_known && before->registered);
    }
}

/* Of the entries for the switch's own LID and its hosts', how many more are right than wrong. */
static int credit_of_table(const struct fabric *fabric, const struct fabric_node *node)
{
    int credit = 0;

    FABRIC_EACH_PORT_OF(port, node) {
        fabric_port_id end = port == node->first_port ? port : fabric_host_on(fabric, port);
        fabric_lid lid = end == FABRIC_NONE ? 0 : fabric->ports[end].info.settings.lid;

        if (lid && lid <= node->lft->top && node->lft->confirmed[lid / FABRIC_LFT_BLOCK])
            credit += node->lft->exits[lid] == fabric->ports[port].number ? 1 : -1;
    }
    return credit;
}

static bool is_in_doubt(const struct fabric *fabric, const struct fabric_node *node, int credit)
{
    return node->rewrite == FABRIC_REWRITE_DUE && fabric_hides_forwarding(node) && node->lft &&
           credit_of_table(fabric, node) < credit;
}

/* Old firmware shows junk while it routes adaptively. Written back, that would come into force.
 * Where some tables are junk, one right entry may be chance. A silent switch's table is of use
 * only if all of it is known. */
static void forget_junk(struct fabric *fabric)
{
    bool any = false;

    FABRIC_EACH_NODE(id, fabric)
        any |= is_in_doubt(fabric, &fabric->nodes[id], 0);
    FABRIC_EACH_NODE(id, fabric) {
        struct fabric_node *node = &fabric->nodes[id];

        if ((any && is_in_doubt(fabric, node, 2)) ||
            (node->silent && node->lft && !is_known_whole(node->lft))) {
            fabric_lft_release(node->lft);
            node->lft = NULL;
        }
    }
}

enum sm_step sm_recall(struct sm_pass *pass)
{
    if (pass->round > 0) {
        forget_junk(pass->fabric);
        sm_unseen_mark(pass);
        pass->recalled = true;
        return pass->term && sm_runs_by_policy(pass) ? SM_DONE : SM_STOP;
    }

    /* In another term, another master may have changed anything. */
    bool same_term = pass->term && pass->term == pass->memory->term;
    bool trusted = same_term && !recall_settings(pass) && !pass->thorough;

    if (pass->incremental && !trusted) {
        pass->memory->term = 0;
        pass->discovered = false;
        pass->sweep_again = true;
        return SM_STOP;
    }
    recall_standing(pass, same_term);
    if (pass->term) {
        sm_lid_cache_follow(pass->memory->leases, pass->env->store, pass->term);
        sm_take_over(pass, same_term);
    }
    FABRIC_EACH_NODE(id, pass->fabric) {
        if (fabric_is_switch(&pass->fabric->nodes[id]))
            recall_table(pass, id, same_term, trusted);
        recall_blocks(pass, id, trusted);
    }
    FABRIC_EACH_PORT(id, pass->fabric) {
        bool may_recall = pass->ports[id].found_active && (trusted || !pass->ports[id].read);
        const struct fabric_port *before = may_recall ? sm_pass_port_before(pass, id) : NULL;

        if (before && before->pkeys_known)
            recall_pkeys(pass, id, before);
    }
    return SM_AGAIN;
}
