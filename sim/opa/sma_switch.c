/* SwitchInfo and the two forwarding tables. */
#include "cs/alloc.h"
#include "sim/model/adaptive.h"
#include "sim/opa/sma.h"

#include <string.h>

static const struct sim_opa_shared_field shared_fields[] = {
    {OPA_SWITCH_LFT_CAP, IB_SWITCH_LFT_CAP},
    {OPA_SWITCH_MFT_CAP, IB_SWITCH_MFT_CAP},
    {OPA_SWITCH_LFT_TOP, IB_SWITCH_LFT_TOP},
    {OPA_SWITCH_LIFETIME, IB_SWITCH_LIFETIME},
    {OPA_SWITCH_PORT_STATE_CHANGE, IB_SWITCH_PORT_STATE_CHANGE},
    {OPA_SWITCH_ENFORCEMENT_CAP, IB_SWITCH_ENFORCEMENT_CAP},
    {OPA_SWITCH_ENHANCED_PORT0, IB_SWITCH_ENHANCED_PORT0},
};

static uint64_t capacity(const struct sim_smp *smp, ib_field field)
{
    return ib_get(smp->sim->nodes[smp->node].switch_info, field);
}

bool sim_opa_leave_adaptive(struct sim *sim, fabric_node_id node, unsigned modes)
{
    uint8_t *info = sim_opa_node(sim, node)->switch_info;

    if (modes & ~(unsigned)SIM_ADAPTIVE_ROUTING)
        return false;
    ib_put(info, OPA_SWITCH_HAS_ADAPTIVE_ROUTING, true);
    ib_put(info, OPA_SWITCH_ADAPTIVE_ROUTING, modes != 0);
    ib_put(info, OPA_SWITCH_ADAPTIVE_PAUSE, false);
    ib_put(info, OPA_SWITCH_PORT_GROUP_TOP, modes != 0);
    return true;
}

static void store_adaptive_routing(const struct sim_smp *smp, uint8_t *info)
{
    static const ib_field fields[] = {OPA_SWITCH_ADAPTIVE_ROUTING, OPA_SWITCH_ADAPTIVE_PAUSE,
                                      OPA_SWITCH_PORT_GROUP_TOP};

    if (!ib_get(info, OPA_SWITCH_HAS_ADAPTIVE_ROUTING) || !smp->sim->options.vendor_set_ends_ar)
        return;
    for (size_t i = 0; i < CS_COUNT(fields); i++)
        ib_put(info, fields[i], ib_get(smp->data, fields[i]));
    if (!ib_get(info, OPA_SWITCH_ADAPTIVE_ROUTING))
        sim_adaptive_end(smp->sim, smp->node, SIM_ADAPTIVE_ROUTING);
}

static uint16_t store_switch_info(const struct sim_smp *smp)
{
    uint8_t *shared = smp->sim->nodes[smp->node].switch_info;
    uint8_t *own = sim_opa_node(smp->sim, smp->node)->switch_info;
    uint64_t top = ib_get(smp->data, OPA_SWITCH_LFT_TOP);
    uint64_t mft_top = ib_get(smp->data, OPA_SWITCH_MFT_TOP);
    uint64_t mlids = mft_top < OPA_FIRST_MLID ? 0 : mft_top - OPA_FIRST_MLID + 1;

    if ((top >= capacity(smp, IB_SWITCH_LFT_CAP) && top != ib_get(shared, IB_SWITCH_LFT_TOP)) ||
        mlids > capacity(smp, IB_SWITCH_MFT_CAP) || (mft_top && mft_top < OPA_FIRST_MLID - 1))
        return sim_sma_beyond_capacity(smp);
    if (ib_get(smp->data, OPA_SWITCH_ROUTING_ENABLED) > OPA_ROUTING_LINEAR ||
        ib_get(smp->data, OPA_SWITCH_ADAPTIVE_ROUTING) >
            ib_get(own, OPA_SWITCH_HAS_ADAPTIVE_ROUTING))
        return SIM_OPA_REFUSE(smp, SIM_RULE_UNSUPPORTED_SET, smp->end_port,
                              "the switch routes only by its linear table");
    sim_write_lft_top(smp->sim, smp->node, (unsigned)top);
    sim_write_switch_lifetime(smp->sim, smp->node,
                              (unsigned)ib_get(smp->data, OPA_SWITCH_LIFETIME));
    ib_put(own, OPA_SWITCH_MFT_TOP, mft_top);
    store_adaptive_routing(smp, own);
    if (ib_get(own, OPA_SWITCH_TAKES_ADDRESS_MASKS))
        ib_put(own, OPA_SWITCH_ADDRESS_MASKS, ib_get(smp->data, OPA_SWITCH_ADDRESS_MASKS));
    ib_put(shared, IB_SWITCH_MFT_TOP, SIM_FIRST_MLID + mlids - 1);
    if (ib_get(smp->data, OPA_SWITCH_PORT_STATE_CHANGE))
        ib_put(shared, IB_SWITCH_PORT_STATE_CHANGE, 0);
    return UMAD_STATUS_SUCCESS;
}

uint16_t sim_opa_switch_info(struct sim_smp *smp)
{
    const uint8_t *shared = smp->sim->nodes[smp->node].switch_info;
    uint16_t status = smp->set ? store_switch_info(smp) : UMAD_STATUS_SUCCESS;

    memcpy(smp->data, sim_opa_node(smp->sim, smp->node)->switch_info, OPA_SWITCH_INFO_SIZE);
    for (size_t i = 0; i < CS_COUNT(shared_fields); i++)
        ib_put(smp->data, shared_fields[i].wire, ib_get(shared, shared_fields[i].model));
    return status;
}

typedef void block_fn(const struct sim_smp *smp, unsigned block, uint8_t *data);

/* Serves the blocks from 'first' on, of a table that has 'blocks'. */
static uint16_t serve_blocks(const struct sim_smp *smp, unsigned first, bool all, uint64_t blocks,
                             block_fn *serve)
{
    unsigned count = sim_opa_asks(smp, OPA_MOD_COUNT);

    if (all && (!smp->set || count != 1))
        return sim_opa_bad_modifier(smp);
    if (first + count > blocks)
        return sim_sma_beyond_capacity(smp);
    for (unsigned block = first; block < (all ? blocks : first + count); block++)
        serve(smp, block, smp->data + (all ? 0 : (block - first) * OPA_TABLE_BLOCK_SIZE));
    return UMAD_STATUS_SUCCESS;
}

static void serve_lft_block(const struct sim_smp *smp, unsigned block, uint8_t *data)
{
    if (smp->set) {
        sim_write_lft_block(smp->sim, smp->node, block, data);
        return;
    }
    for (unsigned i = 0; i < FABRIC_LFT_BLOCK; i++)
        data[i] = sim_lft_entry(smp->sim, smp->node, block * FABRIC_LFT_BLOCK + i);
    /* A real switch moves a route at any time; this is the worst. */
    if (sim_adaptive_modes(smp->sim, smp->node) &&
        !ib_get(sim_opa_node(smp->sim, smp->node)->switch_info, OPA_SWITCH_ADAPTIVE_PAUSE))
        sim_adaptive_move_route(smp->sim, smp->node, block);
}

uint16_t sim_opa_lft(struct sim_smp *smp)
{
    uint64_t lids = CS_MIN(capacity(smp, IB_SWITCH_LFT_CAP), FABRIC_MAX_UNICAST_LID + 1);

    return serve_blocks(smp, sim_opa_asks(smp, OPA_MOD_LFT_BLOCK),
                        sim_opa_asks(smp, OPA_MOD_LFT_ALL),
                        (lids + FABRIC_LFT_BLOCK - 1) / FABRIC_LFT_BLOCK, serve_lft_block);
}

/* The model keeps masks of 16 ports, so each mask on the wire is made of up to four. */
static void serve_mft_block(const struct sim_smp *smp, unsigned block, uint8_t *data)
{
    unsigned parts = OPA_MFT_POSITION_PORTS / SIM_MFT_POSITION_PORTS;
    unsigned first = sim_opa_asks(smp, OPA_MOD_MFT_POSITION) * parts;
    unsigned count = CS_MIN(parts, sim_mft_positions(smp->sim, smp->node) - first);

    for (unsigned i = 0; i < OPA_MFT_BLOCK; i++) {
        unsigned index = block * OPA_MFT_BLOCK + i;
        ib_field mask = IB_BYTES(i * 8, 8);

        if (smp->set)
            sim_write_mft_masks(smp->sim, smp->node, index, first, count, ib_get(data, mask));
        ib_put(data, mask, sim_mft_masks(smp->sim, smp->node, index, first, count));
    }
}

uint16_t sim_opa_mft(struct sim_smp *smp)
{
    unsigned ports = fabric_node(smp->sim->fabric, smp->node)->info.port_count;

    if (sim_opa_asks(smp, OPA_MOD_MFT_POSITION) * OPA_MFT_POSITION_PORTS > ports)
        return sim_sma_beyond_capacity(smp);
    return serve_blocks(smp, sim_opa_asks(smp, OPA_MOD_MFT_BLOCK),
                        sim_opa_asks(smp, OPA_MOD_MFT_ALL),
                        capacity(smp, IB_SWITCH_MFT_CAP) / OPA_MFT_BLOCK, serve_mft_block);
}
