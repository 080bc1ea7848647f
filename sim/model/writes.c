/* What a valid Set does in either family, and the harm that firmware would not report. */
#include "cs/alloc.h"
#include "sim/judge/credit_watch.h"
#include "sim/judge/ledger.h"
#include "sim/judge/watch.h"
#include "sim/model/adaptive.h"
#include "sim/model/client.h"
#include "sim/model/sma.h"

#include <stdlib.h>
#include <string.h>

static const struct address_field {
    ib_field field;
    unsigned event;
} address_fields[] = {
    {IB_PORT_LID, SIM_LID_CHANGE},    {IB_PORT_LMC, SIM_LID_CHANGE},
    {IB_PORT_SM_LID, SIM_SM_CHANGE},  {IB_PORT_SM_SL, SIM_SM_CHANGE},
    {IB_PORT_PREFIX, SIM_GID_CHANGE}, {IB_PORT_M_KEY, 0},
    {IB_PORT_M_KEY_LEASE, 0},         {IB_PORT_M_KEY_PROTECT, 0},
    {IB_PORT_SUBNET_TIMEOUT, 0},      {IB_PORT_M_KEY_VIOLATIONS, 0},
    {IB_PORT_P_KEY_VIOLATIONS, 0},    {IB_PORT_Q_KEY_VIOLATIONS, 0},
};

void sim_write_addresses(struct sim *sim, fabric_port_id port, const uint8_t *info, bool reregister)
{
    unsigned events = reregister ? SIM_REREGISTER : 0;

    if (ib_get(info, IB_PORT_LID) != sim_lid(sim, port) && sim_is_unicast(sim_lid(sim, port)) &&
        sim_state(sim, port) == FABRIC_ACTIVE && !sim_is_base_port0(sim, port))
        sim->counts.lid_changes++;
    sim->counts.reregistrations += reregister;
    for (size_t i = 0; i < CS_COUNT(address_fields); i++) {
        ib_field field = address_fields[i].field;

        if (ib_get(info, field) != sim_get(sim, port, field))
            events |= address_fields[i].event;
        sim_put(sim, port, field, ib_get(info, field));
    }

    /* A base port 0 may read other than Active, but stops doing so when it gets a new LID. */
    if ((events & SIM_LID_CHANGE) && sim_is_base_port0(sim, port))
        sim_put(sim, port, IB_PORT_STATE, FABRIC_ACTIVE);
    if (sim_lid(sim, port) % sim_lid_count(sim, port))
        SIM_BROKE(sim, SIM_RULE_UNALIGNED_LID, port, "LID %u is not a multiple of %u",
                  sim_lid(sim, port), sim_lid_count(sim, port));
    if (events & (SIM_LID_CHANGE | SIM_REREGISTER))
        sim_ledger_port_restarts(sim, port);
    sim_clients_notify(sim, port, events);
}

void sim_exchange_pkeys(struct sim *sim, fabric_port_id port, size_t first, size_t count,
                        uint8_t *data, bool set)
{
    size_t capacity;
    uint16_t *pkeys = sim_pkeys(sim, port, &capacity) + first;
    uint16_t *old = cs_copy(pkeys, count, sizeof(*pkeys));

    for (unsigned i = 0; i < count; i++) {
        if (set)
            pkeys[i] = (uint16_t)ib_get(data, IB_BYTES(i * 2, 2));
        ib_put(data, IB_BYTES(i * 2, 2), pkeys[i]);
    }
    for (size_t i = 0; i < count && !sim_is_external(sim, port); i++) {
        if (old[i] != pkeys[i] && (old[i] & FABRIC_PKEY_BASE) && !sim_pkey_held(sim, port, old[i]))
            sim_ledger_pkey_lost(sim->ledger, port, old[i]);
    }
    if (memcmp(old, pkeys, count * sizeof(*pkeys)) != 0) {
        sim_ledger_outdate_paths(sim->ledger);
        sim_clients_notify(sim, port, SIM_PKEY_CHANGE);
    }
    free(old);
}

static void note_repair(struct sim *sim, fabric_node_id node, unsigned block, const uint8_t *exits)
{
    for (size_t end = 0; sim->counts.last_unlink && !sim->counts.first_repair && end < 2; end++) {
        const struct fabric_port *cut = fabric_port(sim->fabric, sim->last_cut[end]);

        if (cut->node == node && !memchr(exits, cut->number, FABRIC_LFT_BLOCK) &&
            memchr(sim_lft_block(sim, node, block), cut->number, FABRIC_LFT_BLOCK))
            sim->counts.first_repair = sim->now;
    }
}

void sim_write_lft_block(struct sim *sim, fabric_node_id node, unsigned block, const uint8_t *exits)
{
    const struct fabric_node *model = fabric_node(sim->fabric, node);
    unsigned first = block * FABRIC_LFT_BLOCK;
    struct sim_watch watch;

    for (unsigned i = 0; i < FABRIC_LFT_BLOCK; i++) {
        if (exits[i] > model->info.port_count && exits[i] != FABRIC_NO_EXIT)
            SIM_BROKE(sim, SIM_RULE_NO_SUCH_EXIT, model->first_port,
                      "LID %u is sent to port %u, but the switch has %u", first + i, exits[i],
                      model->info.port_count);
    }
    note_repair(sim, node, block, exits);
    sim_watch_begin(sim, &watch, node, first, first + FABRIC_LFT_BLOCK - 1, exits);
    if (sim_adaptive_admits_write(sim, node))
        memcpy(sim_lft_block(sim, node, block), exits, FABRIC_LFT_BLOCK);
    sim_watch_end(sim, &watch);
    sim_credit_watch_lids(sim, node, first, first + FABRIC_LFT_BLOCK - 1);
}

void sim_write_mft_masks(struct sim *sim, fabric_node_id node, unsigned index, unsigned position,
                         unsigned count, uint64_t ports)
{
    uint64_t added = ports & ~sim_mft_masks(sim, node, index, position, count);

    for (unsigned i = 0; i < count; i++)
        ib_put(sim_mft_block(sim, node, index / SIM_MFT_BLOCK, position + i),
               IB_BYTES(index % SIM_MFT_BLOCK * 2, 2), ports >> i * SIM_MFT_POSITION_PORTS);
    if (index == 0 && position == 0)
        sim->nodes[node].stale_groups = false;
    for (unsigned bit = 0; sim->options.watch && bit < count * SIM_MFT_POSITION_PORTS; bit++) {
        if (added >> bit & 1)
            sim_watch_branch(sim, node, (uint16_t)(SIM_FIRST_MLID + index),
                             position * SIM_MFT_POSITION_PORTS + bit);
    }
    if (added)
        sim_credit_watch_lids(sim, node, SIM_FIRST_MLID + index, SIM_FIRST_MLID + index);
}

void sim_write_lft_top(struct sim *sim, fabric_node_id node, unsigned top)
{
    uint8_t *info = sim->nodes[node].switch_info;
    unsigned old_top = (unsigned)ib_get(info, IB_SWITCH_LFT_TOP);
    struct sim_watch watch;

    sim_watch_begin(sim, &watch, node, top + 1, CS_MIN(old_top, FABRIC_MAX_UNICAST_LID), NULL);
    ib_put(info, IB_SWITCH_LFT_TOP, top);
    sim_watch_end(sim, &watch);
    if (top > old_top)
        sim_credit_watch_lids(sim, node, old_top + 1, top);
}

void sim_write_switch_lifetime(struct sim *sim, fabric_node_id node, unsigned lifetime)
{
    if (!lifetime)
        SIM_BROKE(sim, SIM_RULE_ZERO_LIFETIME, fabric_node(sim->fabric, node)->first_port,
                  "LifeTimeValue 0 discards what waits for 4 us");
    ib_put(sim->nodes[node].switch_info, IB_SWITCH_LIFETIME, lifetime);
}

void sim_write_active(struct sim *sim, fabric_port_id port)
{
    sim_link_set_state(sim, port, FABRIC_ACTIVE);
    if (sim_peer(sim, port) != FABRIC_NONE && !sim->family->ends_agree(sim, port))
        SIM_BROKE(sim, SIM_RULE_LINK_MISMATCH, port,
                  "it is set Active while the ends of its link differ in MTU or lanes");
}
