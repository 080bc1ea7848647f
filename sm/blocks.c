#include "sm/blocks.h"

#include "cs/alloc.h"

#include <string.h>

/* As for forwarding tables: the hardware is updated before the reply is sent. */
enum {
    LEAST_WAIT_MS = 50,
    ALL_INPUTS_WAIT_MS = 500,
};

static bool on_read(struct sm_pass *pass, struct sm_call call, const uint8_t *data);
static bool on_written(struct sm_pass *pass, struct sm_call call, const uint8_t *data);
static void fill(struct sm_pass *pass, struct sm_call call, uint8_t *data);
static void failed(struct sm_pass *pass, struct sm_call call, uint16_t status);

#define GET(name)                                                                         \
    {                                                                                     \
        .method = UMAD_METHOD_GET, .attribute = UMAD_SM_ATTR_##name, .answered = on_read, \
        .failed = failed                                                                  \
    }
#define SET(name, wait)                                                                       \
    {                                                                                         \
        .method = UMAD_METHOD_SET, .attribute = UMAD_SM_ATTR_##name, .least_wait_ms = (wait), \
        .fill = fill, .answered = on_written, .failed = failed                                \
    }

static const struct {
    size_t size;
    struct sm_op get, set;
} kinds[FABRIC_TABLE_KINDS] = {
    [FABRIC_LANE_MAPS] = {sizeof(struct fabric_lane_map), GET(SLVL_TABLE),
                          SET(SLVL_TABLE, LEAST_WAIT_MS)},
    [FABRIC_ARBITRATION] = {sizeof(struct fabric_arbitration), GET(VL_ARB_TABLE),
                            SET(VL_ARB_TABLE, LEAST_WAIT_MS)},
    [FABRIC_MFT] = {sizeof(struct fabric_mft_block), GET(MCAST_FT), SET(MCAST_FT, LEAST_WAIT_MS)},
    [FABRIC_ALIASES] = {sizeof(struct fabric_aliases), GET(GUID_INFO),
                        SET(GUID_INFO, LEAST_WAIT_MS)},
};

static const struct sm_op set_all_inputs = SET(SLVL_TABLE, ALL_INPUTS_WAIT_MS);

static struct sm_block block_of(struct sm_call call)
{
    enum fabric_table_kind kind = FABRIC_LANE_MAPS;

    while (kinds[kind].get.attribute != call.op->attribute)
        kind++;
    return (struct sm_block){kind, call.port, call.block};
}

static bool is_for_all_inputs(struct sm_block block)
{
    return block.kind == FABRIC_LANE_MAPS && block.number == IB_ALL_INPUTS;
}

/* The blocks of the model that one request stands for. */
struct span {
    struct fabric_table **table;
    uint32_t first;
    uint32_t count;
};

static struct span span_of(const struct sm_pass *pass, struct sm_block block)
{
    struct fabric_node *node = fabric_node_of(pass->fabric, block.port);
    unsigned port = pass->fabric->ports[block.port].number;
    struct span span = {.table = &node->tables[block.kind], .count = 1};

    if (is_for_all_inputs(block)) {
        span.first = fabric_lane_map_index(pass->fabric, 0, block.port);
        span.count = node->info.port_count + 1U;
    } else if (block.kind == FABRIC_LANE_MAPS) {
        span.first = fabric_lane_map_index(pass->fabric, block.number, block.port);
    } else if (block.kind == FABRIC_MFT) {
        span.first = fabric_mft_index(node, block.number / IB_MFT_POSITIONS,
                                      block.number % IB_MFT_POSITIONS);
    } else if (block.kind == FABRIC_ARBITRATION) {
        span.first = port * FABRIC_ARBITRATION_BLOCKS + block.number;
    } else {
        span.first = port * FABRIC_ALIAS_BLOCKS + block.number;
    }
    return span;
}

static bool on_read(struct sm_pass *pass, struct sm_call call, const uint8_t *data)
{
    struct sm_block block = block_of(call);
    struct span span = span_of(pass, block);
    union fabric_block found;

    pass->env->family->read_block(block.kind, data, &found);
    fabric_table_put(span.table, span.first, &found, kinds[block.kind].size);
    return true;
}

static void fill(struct sm_pass *pass, struct sm_call call, uint8_t *data)
{
    struct sm_block block = block_of(call);
    struct span span = span_of(pass, block);

    pass->env->family->write_block(block.kind, data,
                                   fabric_table_proposal(*span.table, span.first));
}

static bool on_written(struct sm_pass *pass, struct sm_call call, const uint8_t *data)
{
    struct span span = span_of(pass, block_of(call));

    (void)data;
    for (uint32_t i = 0; i < span.count; i++)
        fabric_table_confirm(span.table, span.first + i);
    return true;
}

static void failed(struct sm_pass *pass, struct sm_call call, uint16_t status)
{
    struct sm_block block = block_of(call);

    /* A switch may offer the shortcut and yet refuse it. Each input's map is proposed already. */
    if (is_for_all_inputs(block) && status != SM_NO_REPLY && sm_block_is_reachable(pass, block)) {
        for (uint32_t in = 0; in < span_of(pass, block).count; in++)
            sm_pass_ask(pass, &kinds[block.kind].set, call.port, in);
        return;
    }
    sm_pass_report(pass, call, status);
    pass->nodes[pass->fabric->ports[call.port].node].table_failed[block.kind] = true;
    /* What it holds now decides what its neighbours may do. */
    if (call.op == &kinds[block.kind].set)
        sm_pass_ask(pass, &kinds[block.kind].get, call.port, call.block);
}

const void *sm_block_known(const struct sm_pass *pass, struct sm_block block)
{
    struct span span = span_of(pass, block);

    return fabric_table_get(*span.table, span.first);
}

bool sm_block_holds(const struct sm_pass *pass, struct sm_block block, const void *wanted)
{
    const void *known = sm_block_known(pass, block);

    return known && !is_for_all_inputs(block) && memcmp(known, wanted, kinds[block.kind].size) == 0;
}

bool sm_block_is_reachable(const struct sm_pass *pass, struct sm_block block)
{
    fabric_node_id node = pass->fabric->ports[block.port].node;

    return !pass->fabric->nodes[node].silent && !pass->nodes[node].table_failed[block.kind];
}

bool sm_block_read(struct sm_pass *pass, struct sm_block block)
{
    if (sm_block_known(pass, block) || !sm_block_is_reachable(pass, block))
        return false;
    sm_pass_ask(pass, &kinds[block.kind].get, block.port, block.number);
    return true;
}

bool sm_block_write(struct sm_pass *pass, struct sm_block block, const void *wanted)
{
    struct span span = span_of(pass, block);

    if (sm_block_holds(pass, block, wanted) || !sm_block_is_reachable(pass, block))
        return false;
    for (uint32_t i = 0; i < span.count; i++)
        fabric_table_propose(span.table, span.first + i, wanted, kinds[block.kind].size);
    sm_pass_ask(pass, is_for_all_inputs(block) ? &set_all_inputs : &kinds[block.kind].set,
                block.port, block.number);
    return true;
}
