/* SwitchInfo and the two forwarding tables. */
#include "cs/alloc.h"
#include "sim/judge/watch.h"
#include "sim/model/sma.h"
#include "sim/model/tables.h"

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
    unsigned top = (unsigned)ib_get(smp->data, IB_SWITCH_LFT_TOP);
    unsigned old_top = (unsigned)ib_get(info, IB_SWITCH_LFT_TOP);
    struct sim_watch watch;

    sim_watch_begin(sim, &watch, smp->node, top + 1, CS_MIN(old_top, FABRIC_MAX_UNICAST_LID), NULL);
    ib_put(info, IB_SWITCH_LFT_TOP, top);
    sim_watch_end(sim, &watch);

    if (!ib_get(smp->data, IB_SWITCH_LIFETIME))
        SIM_BROKE(sim, SIM_RULE_ZERO_LIFETIME, smp->end_port,
                  "LifeTimeValue 0 discards what waits for 4 us");
    ib_put(info, IB_SWITCH_LIFETIME, ib_get(smp->data, IB_SWITCH_LIFETIME));
    ib_put(info, DEFAULT_PORTS, ib_get(smp->data, DEFAULT_PORTS));
    if (sim_is_capable(sim, smp->end_port, IB_CAP_MFT_TOP))
        ib_put(info, IB_SWITCH_MFT_TOP, ib_get(smp->data, IB_SWITCH_MFT_TOP));
    if (ib_get(smp->data, IB_SWITCH_PORT_STATE_CHANGE))
        ib_put(info, IB_SWITCH_PORT_STATE_CHANGE, 0);
}

uint16_t sim_sma_switch_info(struct sim_smp *smp)
{
    uint8_t *info = smp->sim->nodes[smp->node].switch_info;

    if (smp->set && !tops_are_valid(smp, info))
        return sim_sma_beyond_capacity(smp);
    if (smp->set)
        store_switch_info(smp, info);
    memcpy(smp->data, info, IB_SMP_DATA_SIZE);
    return UMAD_STATUS_SUCCESS;
}

static void store_lft_block(const struct sim_smp *smp)
{
    struct sim *sim = smp->sim;
    unsigned first = smp->modifier * FABRIC_LFT_BLOCK;
    uint8_t ports = sim->fabric->nodes[smp->node].info.port_count;
    struct sim_watch watch;

    for (unsigned i = 0; i < FABRIC_LFT_BLOCK; i++) {
        if (smp->data[i] > ports && smp->data[i] != FABRIC_NO_EXIT)
            SIM_BROKE(sim, SIM_RULE_NO_SUCH_EXIT, smp->end_port,
                      "LID %u is sent to port %u, but the switch has %u", first + i, smp->data[i],
                      ports);
    }
    sim_watch_begin(sim, &watch, smp->node, first, first + FABRIC_LFT_BLOCK - 1, smp->data);
    memcpy(sim_lft_block(sim, smp->node, smp->modifier), smp->data, FABRIC_LFT_BLOCK);
    sim_watch_end(sim, &watch);
}

uint16_t sim_sma_lft(struct sim_smp *smp)
{
    uint64_t capacity = ib_get(smp->sim->nodes[smp->node].switch_info, IB_SWITCH_LFT_CAP);
    uint64_t first = (uint64_t)smp->modifier * FABRIC_LFT_BLOCK;

    if (first >= capacity || first > FABRIC_MAX_UNICAST_LID)
        return sim_sma_beyond_capacity(smp);
    if (smp->set) {
        store_lft_block(smp);
        return UMAD_STATUS_SUCCESS;
    }
    for (unsigned i = 0; i < FABRIC_LFT_BLOCK; i++)
        smp->data[i] = sim_lft_entry(smp->sim, smp->node, (unsigned)first + i);
    return UMAD_STATUS_SUCCESS;
}

uint16_t sim_sma_mft(struct sim_smp *smp)
{
    uint64_t capacity = ib_get(smp->sim->nodes[smp->node].switch_info, IB_SWITCH_MFT_CAP);
    unsigned block = smp->modifier & MFT_BLOCK_MASK;
    unsigned position = smp->modifier >> MFT_POSITION_SHIFT;

    if (block * SIM_MFT_BLOCK >= capacity || position >= sim_mft_positions(smp->sim, smp->node))
        return sim_sma_beyond_capacity(smp);

    uint8_t *masks = sim_mft_block(smp->sim, smp->node, block, position);
    if (smp->set)
        memcpy(masks, smp->data, IB_SMP_DATA_SIZE);
    memcpy(smp->data, masks, IB_SMP_DATA_SIZE);
    return UMAD_STATUS_SUCCESS;
}
