/* Reads and writes single blocks of the tables in fabric/blocks.h. */
#include "sm/stage/sweep.h"

#include "cs/alloc.h"

#include <string.h>

/* As for LFTs: the hardware is updated before the reply is sent. */
enum {
    LEAST_WAIT_MS = 50,
    ALL_INPUTS_WAIT_MS = 500,
};

static bool on_read(struct sm_sweep *sweep, struct sm_call call, const uint8_t *data);
static bool on_written(struct sm_sweep *sweep, struct sm_call call, const uint8_t *data);
static void fill(struct sm_sweep *sweep, struct sm_call call, uint8_t *data);
static void failed(struct sm_sweep *sweep, struct sm_call call, uint16_t status);

#define GET(name)                                                                             \
    {                                                                                         \
        .method = UMAD_METHOD_GET, .attribute = (name), .answered = on_read, .failed = failed \
    }
#define SET(name, wait)                                                                        \
    {                                                                                          \
        .method = UMAD_METHOD_SET, .attribute = (name), .least_wait_ms = (wait), .fill = fill, \
        .answered = on_written, .failed = failed                                               \
    }

static const struct {
    struct sm_op get, set;
} kinds[FABRIC_TABLE_KINDS] = {
    [FABRIC_SL2VL] = {GET(UMAD_SM_ATTR_SLVL_TABLE), SET(UMAD_SM_ATTR_SLVL_TABLE, LEAST_WAIT_MS)},
    [FABRIC_VL_ARB] = {GET(UMAD_SM_ATTR_VL_ARB_TABLE),
                       SET(UMAD_SM_ATTR_VL_ARB_TABLE, LEAST_WAIT_MS)},
    [FABRIC_MFT] = {GET(UMAD_SM_ATTR_MCAST_FT), SET(UMAD_SM_ATTR_MCAST_FT, LEAST_WAIT_MS)},
    [FABRIC_ALIASES] = {GET(UMAD_SM_ATTR_GUID_INFO), SET(UMAD_SM_ATTR_GUID_INFO, LEAST_WAIT_MS)},
    [FABRIC_CHANNELS] = {GET(IB_ATTR_CHANNEL_MAP), SET(IB_ATTR_CHANNEL_MAP, LEAST_WAIT_MS)},
    [FABRIC_BUFFERS] = {GET(IB_ATTR_BUFFERS), SET(IB_ATTR_BUFFERS, LEAST_WAIT_MS)},
};

static const struct sm_op set_all_inputs = SET(UMAD_SM_ATTR_SLVL_TABLE, ALL_INPUTS_WAIT_MS);

static struct fabric_block_id block_of(struct sm_call call)
{
    enum fabric_table_kind kind = FABRIC_SL2VL;

    while (kinds[kind].get.attribute != call.op->attribute)
        kind++;
    return (struct fabric_block_id){kind, call.port, call.block};
}

static bool is_for_all_inputs(struct fabric_block_id block)
{
    return block.kind == FABRIC_SL2VL && block.number == IB_ALL_INPUTS;
}

/* The blocks of the model that one request stands for. */
struct span {
    struct fabric_table **table;
    uint32_t first;
    uint32_t count;
};

static struct span span_of(struct sm_sweep *sweep, struct fabric_block_id block)
{
    struct fabric_node *node = fabric_edit_node_of(sweep->fabric, block.port);
    struct span span = {.table = &node->tables[block.kind], .count = 1};

    if (is_for_all_inputs(block)) {
        block.number = 0;
        span.count = node->info.port_count + 1U;
    }
    span.first = fabric_block_index(sweep->fabric, block);
    return span;
}

/* The numbers of the blocks that share a request's data: a multicast mask may span positions. */
struct sharers {
    uint32_t first, end;
};

static struct sharers sharers_of(const struct sm_sweep *sweep, struct fabric_block_id block)
{
    if (block.kind != FABRIC_MFT)
        return (struct sharers){block.number, block.number + 1};

    unsigned at_once = sweep->env->family->mft_positions_at_once;
    uint32_t first = block.number - block.number % at_once;
    unsigned left =
        fabric_mft_positions(fabric_node_of(sweep->fabric, block.port)) - first % IB_MFT_POSITIONS;

    return (struct sharers){first, first + CS_MIN(at_once, left)};
}

static bool on_read(struct sm_sweep *sweep, struct sm_call call, const uint8_t *data)
{
    struct fabric_block_id block = block_of(call);
    struct sharers sharers = sharers_of(sweep, block);

    for (block.number = sharers.first; block.number < sharers.end; block.number++) {
        struct span span = span_of(sweep, block);
        union fabric_block found;

        sweep->env->family->read_block(block.kind, block.number, data, &found);
        fabric_table_put(span.table, span.first, &found, fabric_block_size(block.kind));
    }
    return true;
}

/* A sharer that is not being written goes as it is known, or empty. */
static void fill(struct sm_sweep *sweep, struct sm_call call, uint8_t *data)
{
    struct fabric_block_id block = block_of(call);
    struct sharers sharers = sharers_of(sweep, block);

    for (block.number = sharers.first; block.number < sharers.end; block.number++) {
        struct span span = span_of(sweep, block);

        if (span.first < fabric_table_length(*span.table))
            sweep->env->family->write_block(block.kind, block.number, data,
                                            fabric_table_proposal(*span.table, span.first));
    }
}

static bool on_written(struct sm_sweep *sweep, struct sm_call call, const uint8_t *data)
{
    struct span span = span_of(sweep, block_of(call));

    (void)data;
    for (uint32_t i = 0; i < span.count; i++)
        fabric_table_confirm(span.table, span.first + i);
    return true;
}

static void failed(struct sm_sweep *sweep, struct sm_call call, uint16_t status)
{
    struct fabric_block_id block = block_of(call);

    /* A switch may offer the shortcut and yet refuse it. Each input's map is proposed already. */
    if (is_for_all_inputs(block) && status != SM_NO_REPLY && sm_block_is_reachable(sweep, block)) {
        for (uint32_t in = 0; in < span_of(sweep, block).count; in++)
            sm_ask(sweep, &kinds[block.kind].set, call.port, in);
        return;
    }
    sm_report(sweep, call, status);
    fabric_edit_node_of(sweep->fabric, call.port)->failed_tables |= 1U << block.kind;
    sm_revisit(sweep->plan, call.port);
    /* What it holds now decides what its neighbours may do. */
    if (call.op == &kinds[block.kind].set)
        sm_ask(sweep, &kinds[block.kind].get, call.port, call.block);
}

bool sm_block_is_reachable(const struct sm_sweep *sweep, struct fabric_block_id block)
{
    const struct fabric_node *node = fabric_node_of(sweep->fabric, block.port);

    return !node->silent && !(node->failed_tables >> block.kind & 1);
}

bool sm_block_read(struct sm_sweep *sweep, struct fabric_block_id block)
{
    if (fabric_block(sweep->fabric, block) || !sm_block_is_reachable(sweep, block))
        return false;
    sm_ask(sweep, &kinds[block.kind].get, block.port, block.number);
    return true;
}

bool sm_block_write(struct sm_sweep *sweep, struct fabric_block_id block, const void *wanted)
{
    if (!sm_block_is_reachable(sweep, block) ||
        (!is_for_all_inputs(block) && fabric_block_holds(sweep->fabric, block, wanted)))
        return false;

    struct span span = span_of(sweep, block);
    for (uint32_t i = 0; i < span.count; i++)
        fabric_table_propose(span.table, span.first + i, wanted, fabric_block_size(block.kind));
    sm_ask(sweep, is_for_all_inputs(block) ? &set_all_inputs : &kinds[block.kind].set, block.port,
           block.number);
    return true;
}
