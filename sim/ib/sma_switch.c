/* SwitchInfo and the two forwarding tables. */
#include "cs/alloc.h"
#include "sim/ib/ib.h"
#include "sim/model/adaptive.h"

#include <string.h>

enum {
    DEFAULT_PORTS = IB_BYTES(8, 3),
    MFT_BLOCK_MASK = 0x1ff,
    MFT_POSITION_SHIFT = 28,
};

static bool tops_are_valid(const struct sim_smp *smp, const uint8_t *info)
{
    uint64_t top = ib_get(smp->data, IB_SWITCH_LFT_TOP);
    uint64_t mft_top = ib_get(smp->data, IB_SWITCH_MFT_TOP);

    /* Nonsense that the switch itself reported may be written back. */
    if (top >= ib_get(info, IB_SWITCH_LFT_CAP) && top != ib_get(info, IB_SWITCH_LFT_TOP))
        return false;
    return !mft_top || !sim_is_capable(smp->sim, smp->end_port, IB_CAP_MFT_TOP) ||
           (mft_top >= FABRIC_MAX_UNICAST_LID &&
            mft_top < SIM_FIRST_MLID + ib_get(info, IB_SWITCH_MFT_CAP));
}

static void store_switch_info(const struct sim_smp *smp, uint8_t *info)
{
    struct sim *sim = smp->sim;

    sim_write_lft_top(sim, smp->node, (unsigned)ib_get(smp->data, IB_SWITCH_LFT_TOP));
    sim_write_switch_lifetime(sim, smp->node, (unsigned)ib_get(smp->data, IB_SWITCH_LIFETIME));
    ib_put(info, DEFAULT_PORTS, ib_get(smp->data, DEFAULT_PORTS));
    if (sim_is_capable(sim, smp->end_port, IB_CAP_MFT_TOP))
        ib_put(info, IB_SWITCH_MFT_TOP, ib_get(smp->data, IB_SWITCH_MFT_TOP));
    if (ib_get(smp->data, IB_SWITCH_PORT_STATE_CHANGE))
        ib_put(info, IB_SWITCH_PORT_STATE_CHANGE, 0);
}

uint16_t sim_ib_switch_info(struct sim_smp *smp)
{
    uint8_t *info = smp->sim->nodes[smp->node].switch_info;

    if (smp->set && !tops_are_valid(smp, info))
        return sim_sma_beyond_capacity(smp);
    if (smp->set && smp->sim->options.refuses_mft_top &&
        ib_get(smp->data, IB_SWITCH_MFT_TOP) != ib_get(info, IB_SWITCH_MFT_TOP))
        return UMAD_STATUS_INVALID_ATTR_VALUE;
    if (smp->set)
        store_switch_info(smp, info);
    memcpy(smp->data, info, IB_SMP_DATA_SIZE);
    return UMAD_STATUS_SUCCESS;
}

uint16_t sim_ib_lft(struct sim_smp *smp)
{
    uint64_t capacity = ib_get(smp->sim->nodes[smp->node].switch_info, IB_SWITCH_LFT_CAP);
    uint64_t first = (uint64_t)smp->modifier * FABRIC_LFT_BLOCK;

    if (first >= capacity || first > FABRIC_MAX_UNICAST_LID)
        return sim_sma_beyond_capacity(smp);
    if (smp->set) {
        sim_write_lft_block(smp->sim, smp->node, smp->modifier, smp->data);
        return UMAD_STATUS_SUCCESS;
    }
    for (unsigned i = 0; i < FABRIC_LFT_BLOCK; i++)
        smp->data[i] = sim_adaptive_shown_exit(smp->sim, smp->node, (unsigned)first + i);
    return UMAD_STATUS_SUCCESS;
}

uint16_t sim_ib_mft(struct sim_smp *smp)
{
    uint64_t capacity = ib_get(smp->sim->nodes[smp->node].switch_info, IB_SWITCH_MFT_CAP);
    unsigned block = smp->modifier & MFT_BLOCK_MASK;
    unsigned position = smp->modifier >> MFT_POSITION_SHIFT;

    if (block * SIM_MFT_BLOCK >= capacity || position >= sim_mft_positions(smp->sim, smp->node))
        return sim_sma_beyond_capacity(smp);

    for (unsigned i = 0; smp->set && i < SIM_MFT_BLOCK; i++)
        sim_write_mft_masks(smp->sim, smp->node, block * SIM_MFT_BLOCK + i, position, 1,
                            ib_get(smp->data, IB_BYTES(i * 2, 2)));
    memcpy(smp->data, sim_mft_block(smp->sim, smp->node, block, position), IB_SMP_DATA_SIZE);
    return UMAD_STATUS_SUCCESS;
}
