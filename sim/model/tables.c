#include "sim/model/tables.h"

#include "cs/alloc.h"

#include <stdlib.h>
#include <string.h>

enum {
    LFT_SIZE = FABRIC_MAX_UNICAST_LID + 1,
    LFT_GROWTH = 1024,
};

uint8_t *sim_table_at(struct sim_table *table, size_t offset, size_t size)
{
    table->bytes = cs_grow(table->bytes, &table->size, offset + size, 1);
    return table->bytes + offset;
}

void sim_table_wipe(struct sim_table *table)
{
    free(table->bytes);
    *table = (struct sim_table){0};
}

void sim_tables_wipe(struct sim *sim, fabric_node_id node)
{
    const struct fabric_node *model = fabric_node(sim->fabric, node);

    sim_table_wipe(&sim->nodes[node].lft);
    sim_table_wipe(&sim->nodes[node].mft);
    sim_table_wipe(&sim->nodes[node].adaptive.routes);
    sim->nodes[node].adaptive = (struct sim_adaptive){0};
    sim->nodes[node].stale_tables = sim->nodes[node].stale_groups = false;
    for (unsigned number = 0; number <= model->info.port_count; number++) {
        struct sim_port *port = &sim->ports[model->first_port + number];

        sim_table_wipe(&port->vl_arbitration);
        sim_table_wipe(&port->alias_guids);
        sim_table_wipe(&port->counters);
        free(port->sl2vl);
        free(port->pkeys);
        port->sl2vl = NULL;
        port->pkeys = NULL;
        port->pkey_room = 0;
    }
}

void sim_tables_spoil(struct sim *sim, fabric_node_id node)
{
    uint8_t *groups = sim_mft_block(sim, node, 0, 0);

    sim->nodes[node].stale_tables = sim->nodes[node].stale_groups = true;
    for (size_t i = 0; i < IB_SMP_DATA_SIZE; i++)
        groups[i] = (uint8_t)cs_random_next(&sim->random);
}

uint16_t sim_stale_lid(struct sim *sim)
{
    return (uint16_t)(1 + cs_random_below(&sim->random, sim->fabric->node_count));
}

/* Junk is computed, not stored, so that it costs a large fabric no memory. */
uint8_t sim_junk_exit(const struct sim *sim, fabric_node_id node, unsigned lid)
{
    uint64_t hash = cs_mix(sim->options.seed ^ ((uint64_t)node << 16 | lid));

    return (uint8_t)(hash % (fabric_node(sim->fabric, node)->info.port_count + 1U));
}

uint8_t sim_lft_entry(const struct sim *sim, fabric_node_id node, unsigned lid)
{
    const struct sim_table *lft = &sim->nodes[node].lft;

    if (lid < lft->size)
        return lft->bytes[lid];
    return sim->nodes[node].stale_tables ? sim_junk_exit(sim, node, lid) : FABRIC_NO_EXIT;
}

static uint8_t *lft_of_size(struct sim *sim, fabric_node_id node, size_t size)
{
    struct sim_table *lft = &sim->nodes[node].lft;

    if (size <= lft->size)
        return lft->bytes;

    /* Big tables go straight to full size: thousands that grow in step would fragment the heap. */
    size = size <= LFT_GROWTH ? LFT_GROWTH : CS_MIN(CS_MAX(size, lft->size * 8), LFT_SIZE);

    uint8_t *bytes = cs_alloc(size, 1);
    for (unsigned lid = 0; lid < size; lid++)
        bytes[lid] = sim_lft_entry(sim, node, lid);
    free(lft->bytes);
    *lft = (struct sim_table){bytes, size};
    return bytes;
}

uint8_t *sim_lft_block(struct sim *sim, fabric_node_id node, unsigned block)
{
    size_t first = (size_t)block * FABRIC_LFT_BLOCK;

    return lft_of_size(sim, node, first + FABRIC_LFT_BLOCK) + first;
}

uint8_t *sim_lft(struct sim *sim, fabric_node_id node)
{
    return lft_of_size(sim, node, LFT_SIZE);
}

unsigned sim_mft_positions(const struct sim *sim, fabric_node_id node)
{
    return fabric_node(sim->fabric, node)->info.port_count / SIM_MFT_POSITION_PORTS + 1U;
}

uint8_t *sim_mft_block(struct sim *sim, fabric_node_id node, unsigned block, unsigned position)
{
    size_t index = (size_t)block * sim_mft_positions(sim, node) + position;

    return sim_table_at(&sim->nodes[node].mft, index * IB_SMP_DATA_SIZE, IB_SMP_DATA_SIZE);
}

uint64_t sim_mft_masks(struct sim *sim, fabric_node_id node, unsigned index, unsigned position,
                       unsigned count)
{
    uint64_t ports = 0;

    for (unsigned i = 0; i < count; i++) {
        const uint8_t *block = sim_mft_block(sim, node, index / SIM_MFT_BLOCK, position + i);

        ports |= ib_get(block, IB_BYTES(index % SIM_MFT_BLOCK * 2, 2))
                 << i * SIM_MFT_POSITION_PORTS;
    }
    return ports;
}

bool sim_mft_forwards(struct sim *sim, fabric_node_id node, uint16_t mlid, unsigned number)
{
    const uint8_t *info = sim->nodes[node].switch_info;
    uint64_t top = ib_get(info, IB_SWITCH_MFT_TOP);
    unsigned index = mlid - SIM_FIRST_MLID;

    if (index >= ib_get(info, IB_SWITCH_MFT_CAP) || (top && mlid > top))
        return false;

    uint64_t ports = sim_mft_masks(sim, node, index, number / SIM_MFT_POSITION_PORTS, 1);
    return ports >> number % SIM_MFT_POSITION_PORTS & 1;
}

size_t sim_pkey_capacity(const struct sim *sim, fabric_port_id port)
{
    if (sim_is_external(sim, port))
        return ib_get(sim_node_of(sim, port)->switch_info, IB_SWITCH_ENFORCEMENT_CAP);
    return fabric_node_of(sim->fabric, port)->info.pkey_capacity;
}

uint16_t *sim_pkeys(struct sim *sim, fabric_port_id port, size_t *count)
{
    struct sim_port *state = &sim->ports[port];
    bool fresh = !state->pkeys;

    *count = sim_pkey_capacity(sim, port);
    state->pkeys = cs_grow(state->pkeys, &state->pkey_room, *count, sizeof(*state->pkeys));
    if (fresh)
        state->pkeys[0] = FABRIC_PKEY_DEFAULT | FABRIC_PKEY_FULL;
    return state->pkeys;
}

int sim_pkey_index(struct sim *sim, fabric_port_id port, uint16_t pkey)
{
    size_t count;
    const uint16_t *pkeys = sim_pkeys(sim, port, &count);
    int limited = -1;

    for (size_t i = 0; i < count && (pkey & FABRIC_PKEY_BASE); i++) {
        if ((pkeys[i] ^ pkey) & FABRIC_PKEY_BASE)
            continue;
        if (pkeys[i] & FABRIC_PKEY_FULL)
            return (int)i;
        if (limited < 0)
            limited = (int)i;
    }
    return limited;
}

uint16_t sim_pkey_held(struct sim *sim, fabric_port_id port, uint16_t pkey)
{
    int index = sim_pkey_index(sim, port, pkey);

    return index < 0 ? 0 : sim->ports[port].pkeys[index];
}

uint16_t sim_pkey_missing_at_switch(struct sim *sim, fabric_port_id end_port)
{
    size_t count;
    const uint16_t *pkeys = sim_pkeys(sim, end_port, &count);

    for (size_t i = 0; i < count; i++) {
        if (!(pkeys[i] & FABRIC_PKEY_BASE))
            continue;

        uint16_t held = sim_pkey_held(sim, sim_peer(sim, end_port), pkeys[i]);
        if (!held || (pkeys[i] & ~held & FABRIC_PKEY_FULL))
            return pkeys[i];
    }
    return 0;
}

bool sim_has_guid(const struct sim *sim, fabric_port_id port, uint64_t guid)
{
    const struct sim_table *aliases = &sim->ports[port].alias_guids;

    for (size_t at = 0; guid && at + SIM_GUID_SIZE <= aliases->size; at += SIM_GUID_SIZE) {
        if (ib_get(aliases->bytes + at, IB_BYTES(0, SIM_GUID_SIZE)) == guid)
            return true;
    }
    return fabric_port(sim->fabric, port)->guid == guid;
}
