#include "sm/smp/blocks.h"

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
    size_t size;
    struct sm_op get, set;
} kinds[FABRIC_TABLE_KINDS] = {
    [FABRIC_LANE_MAPS] = {sizeof(struct fabric_lane_map), GET(UMAD_SM_ATTR_SLVL_TABLE),
                          SET(UMAD_SM_ATTR_SLVL_TABLE, LEAST_WAIT_MS)},
    [FABRIC_ARBITRATION] = {sizeof(struct fabric_arbitration), GET(UMAD_SM_ATTR_VL_ARB_TABLE),
                            SET(UMAD_SM_ATTR_VL_ARB_TABLE, LEAST_WAIT_MS)},
    [FABRIC_MFT] = {sizeof(struct fabric_mft_block), GET(UMAD_SM_ATTR_MCAST_FT),
                    SET(UMAD_SM_ATTR_MCAST_FT, LEAST_WAIT_MS)},
    [FABRIC_ALIASES] = {sizeof(struct fabric_aliases), GET(UMAD_SM_ATTR_GUID_INFO),
                        SET(UMAD_SM_ATTR_GUID_INFO, LEAST_WAIT_MS)},
    [FABRIC_CHANNELS] = {sizeof(struct fabric_channel_map), GET(IB_ATTR_CHANNEL_MAP),
                         SET(IB_ATTR_CHANNEL_MAP, LEAST_WAIT_MS)},
    [FABRIC_BUFFERS] = {sizeof(struct fabric_buffers), GET(IB_ATTR_BUFFERS),
                        SET(IB_ATTR_BUFFERS, LEAST_WAIT_MS)},
};

static const struct sm_op set_all_inputs = SET(UMAD_SM_ATTR_SLVL_TABLE, ALL_INPUTS_WAIT_MS);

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
    } else if (block.kind == FABRIC_CHANNELS) {
        span.first = port * FABRIC_CHANNEL_MAPS + block.number;
    } else if (block.kind == FABRIC_BUFFERS) {
        span.first = port;
    } else {
        span.first = port * FABRIC_ALIAS_BLOCKS + block.number;
    }
    return span;
}

/* The numbers of the blocks that share a request's data: a multicast mask may span positions. */
struct sharers {
    uint32_t first, end;
};

static struct sharers sharers_of(const struct sm_pass *pass, struct sm_block block)
{
    if (block.kind != FABRIC_MFT)
        return (struct sharers){block.number, block.number + 1};

    unsigned at_once = pass->env->family->mft_positions_at_once;
    uint32_t first = block.number - block.number % at_once;
    unsigned left =
        fabric_mft_positions(fabric_node_of(pass->fabric, block.port)) - first % IB_MFT_POSITIONS;

    return (struct sharers){first, first + CS_MIN(at_once, left)};
}

static bool on_read(struct sm_pass *pass, struct sm_call call, const uint8_t *data)
{
    struct sm_block block = block_of(call);
    struct sharers sharers = sharers_of(pass, block);

    for (block.number = sharers.first; block.number < sharers.end; block.number++) {
        struct span span = span_of(pass, block);
        union fabric_block found;

        pass->env->family->read_block(block.kind, block.number, data, &found);
        fabric_table_put(span.table, span.first, &found, kinds[block.kind].size);
    }
    return true;
}

/* A sharer that is not being written goes as it is known, or empty. */
static void fill(struct sm_pass *pass, struct sm_call call, uint8_t *data)
{
    struct sm_block block = block_of(call);
    struct sharers sharers = sharers_of(pass, block);

    for (block.number = sharers.first; block.number < sharers.end; block.number++) {
        struct span span = span_of(pass, block);

        if (span.first < fabric_table_length(*span.table))
            pass->env->family->write_block(block.kind, block.number, data,
                                           fabric_table_proposal(*span.table, span.first));
    }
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

size_t sm_block_size(enum fabric_table_kind kind)
{
    return kinds[kind].size;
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
