#include "route/unicast.h"

#include "cs/alloc.h"

#include <stdlib.h>
#include <string.h>

struct fabric_lft *route_transition_start(const struct fabric_lft *present,
                                          struct fabric_lft *wanted)
{
    if (!present || present == wanted)
        return fabric_lft_share(wanted);

    struct fabric_lft *table = fabric_lft_create(wanted->top);
    memcpy(table->exits, wanted->exits, (size_t)table->block_count * FABRIC_LFT_BLOCK);
    for (uint32_t block = 0; block < table->block_count; block++) {
        if (block >= present->block_count || !present->confirmed[block])
            continue;
        table->confirmed[block] = fabric_lft_same_block(present, table, block);
        if (table->confirmed[block])
            continue;
        for (fabric_lid lid = block * FABRIC_LFT_BLOCK; lid < (block + 1) * FABRIC_LFT_BLOCK;
             lid++) {
            if (fabric_lft_exit(table, lid) != FABRIC_NO_EXIT)
                table->exits[lid] = fabric_lft_exit(present, lid);
        }
        table->confirmed[block] = fabric_lft_same_block(present, table, block);
    }
    return table;
}

struct change {
    fabric_node_id node;
    fabric_lid lid;
    uint8_t exit;
};

struct stepper {
    struct fabric *fabric;
    struct fabric_lft *const *wanted;

    bool any_stuck;
    /* The switches that differ from the plan in the current block, and what they do about it. */
    fabric_node_id *behind;
    uint32_t behind_count;
    struct change *changes;
    size_t change_count, change_room;

    /* For each node, the last LID for which this held. */
    fabric_lid *is_broken; /* its entry is to change, and does not deliver */
    fabric_lid *is_fed;    /* such an entry leads here */
};

/* The switch to which a table sends a LID, or FABRIC_NONE. */
static fabric_node_id next_switch(const struct fabric *fabric, fabric_node_id node,
                                  const struct fabric_lft *table, fabric_lid lid)
{
    fabric_port_id exit = fabric_port_at(fabric, node, fabric_lft_exit(table, lid));

    if (exit == FABRIC_NONE || !fabric_is_trunk(fabric, exit) ||
        (fabric_port(fabric, exit)->wanted.unrouted &&
         fabric_link_state(fabric, exit) != FABRIC_ACTIVE))
        return FABRIC_NONE;
    return fabric_neighbour(fabric, exit);
}

/* An entry that drops its LID has no route to break, so it waits only for old entries to go. */
static bool route_is_ready(const struct stepper *stepper, fabric_node_id node, fabric_lid lid)
{
    bool drops = fabric_node(stepper->fabric, node)->lft->exits[lid] == FABRIC_NO_EXIT;

    /* The wanted tables have been checked, so this ends. */
    while ((node = next_switch(stepper->fabric, node, stepper->wanted[node], lid)) != FABRIC_NONE) {
        const struct fabric_node *next = fabric_node(stepper->fabric, node);

        if (!stepper->wanted[node] || lid > next->lft->top)
            return true;

        uint8_t exit = next->lft->exits[lid];
        if (exit != stepper->wanted[node]->exits[lid] && !(drops && exit == FABRIC_NO_EXIT))
            return false;
        if (!next->lft->confirmed[lid / FABRIC_LFT_BLOCK] && (!drops || next->lft_stuck))
            return false;
    }
    return true;
}

/* A route that meets an unknown LFT may work, so it counts as working. */
static bool route_works(const struct stepper *stepper, fabric_node_id node, fabric_lid lid)
{
    const struct fabric *fabric = stepper->fabric;

    for (uint32_t hops = 0; hops < fabric->node_count; hops++) {
        const struct fabric_lft *held = fabric_node(fabric, node)->lft;
        fabric_node_id next = next_switch(fabric, node, held, lid);
        uint8_t exit = fabric_lft_exit(held, lid);

        if (!held || (!stepper->wanted[node] && next == FABRIC_NONE))
            return true;
        if (next == FABRIC_NONE)
            return exit != FABRIC_NO_EXIT && exit == fabric_lft_exit(stepper->wanted[node], lid);
        node = next;
    }
    return false;
}

static bool differs(const struct stepper *stepper, fabric_node_id node, fabric_lid lid)
{
    return fabric_node(stepper->fabric, node)->lft->exits[lid] != stepper->wanted[node]->exits[lid];
}

static void mark_if_broken(struct stepper *stepper, fabric_node_id node, fabric_lid lid)
{
    const struct fabric *fabric = stepper->fabric;

    if (route_works(stepper, node, lid))
        return;
    stepper->is_broken[node] = lid;
    while ((node = next_switch(fabric, node, fabric_node(fabric, node)->lft, lid)) != FABRIC_NONE &&
           stepper->is_fed[node] != lid)
        stepper->is_fed[node] = lid;
}

static void decide(struct stepper *stepper, fabric_node_id node, fabric_lid lid, bool any_old)
{
    struct change change = {node, lid, stepper->wanted[node]->exits[lid]};

    if (any_old && (stepper->is_fed[node] == lid || !route_is_ready(stepper, node, lid))) {
        if (stepper->is_broken[node] != lid)
            return;
        change.exit = FABRIC_NO_EXIT;
    }
    stepper->changes =
        cs_grow(stepper->changes, &stepper->change_room, stepper->change_count + 1, sizeof(change));
    stepper->changes[stepper->change_count++] = change;
}

/* Every switch decides by the LFTs as they were before the wave. */
static void advance_block(struct stepper *stepper, uint32_t block)
{
    const fabric_node_id *end = stepper->behind + stepper->behind_count;

    stepper->change_count = 0;
    for (fabric_lid lid = block * FABRIC_LFT_BLOCK; lid < (block + 1) * FABRIC_LFT_BLOCK; lid++) {
        bool any_old = stepper->any_stuck;

        for (const fabric_node_id *node = stepper->behind; node < end; node++) {
            if (!differs(stepper, *node, lid) ||
                fabric_node(stepper->fabric, *node)->lft->exits[lid] == FABRIC_NO_EXIT)
                continue;
            any_old = true;
            mark_if_broken(stepper, *node, lid);
        }
        for (const fabric_node_id *node = stepper->behind; node < end; node++) {
            if (differs(stepper, *node, lid))
                decide(stepper, *node, lid, any_old);
        }
    }
    for (size_t i = 0; i < stepper->change_count; i++) {
        struct fabric_lft *held = fabric_node(stepper->fabric, stepper->changes[i].node)->lft;

        held->exits[stepper->changes[i].lid] = stepper->changes[i].exit;
        held->confirmed[block] = false;
    }
}

static bool is_finished(const struct fabric_lft *held, const struct fabric_lft *wanted)
{
    return held == wanted ||
           memcmp(held->exits, wanted->exits, (size_t)held->block_count * FABRIC_LFT_BLOCK) == 0;
}

void route_transition_step(struct fabric *fabric, struct fabric_lft *const *wanted)
{
    struct stepper stepper = {
        .fabric = fabric,
        .wanted = wanted,
        .behind = cs_alloc(fabric->node_count, sizeof(fabric_node_id)),
        .is_broken = cs_alloc(fabric->node_count, sizeof(fabric_lid)),
        .is_fed = cs_alloc(fabric->node_count, sizeof(fabric_lid)),
    };
    fabric_node_id *changing = cs_alloc(fabric->node_count, sizeof(*changing));
    uint32_t count = 0, blocks = 0;

    FABRIC_EACH_NODE(node, fabric) {
        stepper.is_broken[node] = stepper.is_fed[node] = FABRIC_NONE;
        stepper.any_stuck |= fabric_node(fabric, node)->lft_stuck;
        if (wanted[node] && !is_finished(fabric_node(fabric, node)->lft, wanted[node])) {
            changing[count++] = node;
            blocks = CS_MAX(blocks, wanted[node]->block_count);
        }
    }
    for (uint32_t block = 0; block < blocks; block++) {
        stepper.behind_count = 0;
        for (const fabric_node_id *node = changing; node < changing + count; node++) {
            const struct fabric_lft *held = fabric_node(fabric, *node)->lft;

            if (block <= held->top / FABRIC_LFT_BLOCK &&
                !fabric_lft_same_block(held, wanted[*node], block))
                stepper.behind[stepper.behind_count++] = *node;
        }
        advance_block(&stepper, block);
    }
    free(changing);
    free(stepper.behind);
    free(stepper.changes);
    free(stepper.is_broken);
    free(stepper.is_fed);
}
