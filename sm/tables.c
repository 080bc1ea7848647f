/* Writes the blocks in which a switch's forwarding table differs from the plan. */
#include "sm/stages.h"

#include "cs/alloc.h"

#include <string.h>

/* Switches update their hardware before they answer, and the kernel drops a late reply. */
enum {
    LEAST_WAIT_MS = 50
};

static uint8_t *block_of(const struct sm_pass *pass, struct sm_call call)
{
    return fabric_node_of(pass->fabric, call.port)->lft->exits + call.block * FABRIC_LFT_BLOCK;
}

static void fill(struct sm_pass *pass, struct sm_call call, uint8_t *data)
{
    memcpy(data, block_of(pass, call), FABRIC_LFT_BLOCK);
}

static bool answered(struct sm_pass *pass, struct sm_call call, const uint8_t *data)
{
    (void)data;
    fabric_node_of(pass->fabric, call.port)->lft->confirmed[call.block] = true;
    pass->blocks_written++;
    return true;
}

static void failed(struct sm_pass *pass, struct sm_call call, uint16_t status)
{
    struct sm_node_work *work = &pass->nodes[pass->fabric->ports[call.port].node];

    if (!work->held)
        sm_pass_report(pass, call, status);
    work->held = true;
}

static const struct sm_op set_block = {
    .method = UMAD_METHOD_SET,
    .attribute = UMAD_SM_ATTR_LINEAR_FT,
    .least_wait_ms = LEAST_WAIT_MS,
    .fill = fill,
    .answered = answered,
    .failed = failed,
};

/* The whole block counts, also above the top: those entries come alive when the top rises. */
static bool holds_already(const struct fabric_lft *present, const struct fabric_lft *wanted,
                          uint32_t block)
{
    size_t start = (size_t)block * FABRIC_LFT_BLOCK;

    return present && block < present->block_count && present->confirmed[block] &&
           memcmp(present->exits + start, wanted->exits + start, FABRIC_LFT_BLOCK) == 0;
}

static void write_table(struct sm_pass *pass, fabric_node_id id)
{
    struct fabric_node *node = &pass->fabric->nodes[id];
    struct fabric_lft *wanted = pass->plan.by_node[id];

    wanted->top = CS_MIN(wanted->top, node->switch_info.lft_capacity - 1);
    for (uint32_t block = 0; block <= wanted->top / FABRIC_LFT_BLOCK; block++) {
        wanted->confirmed[block] = holds_already(node->lft, wanted, block);
        if (!wanted->confirmed[block])
            sm_pass_ask(pass, &set_block, node->first_port, block);
    }
    fabric_lft_release(node->lft);
    node->lft = fabric_lft_share(wanted);
}

enum sm_step sm_write_tables(struct sm_pass *pass)
{
    /* Hosts ask the SA the moment that their link is Active, so it must be ready before. */
    if (pass->round > 0) {
        sm_pass_serve(pass);
        return SM_DONE;
    }
    FABRIC_EACH_NODE(id, pass->fabric) {
        if (pass->nodes[id].read && pass->fabric->nodes[id].switch_info.lft_capacity)
            write_table(pass, id);
    }
    return SM_AGAIN;
}
