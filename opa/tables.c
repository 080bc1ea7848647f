#include "opa/family.h"

#include "cs/alloc.h"
#include "opa/private.h"

#include <string.h>

/* ---- The wire format of the blocks in fabric/blocks.h ---- */

_Static_assert(sizeof(struct fabric_channel_map) == OPA_MAP_SIZE, "as on the wire");
_Static_assert(sizeof(struct fabric_buffers) == OPA_BUFFER_CONTROL_SIZE, "as on the wire");

/* The 16 bits of an MLID's 64 that a block of the model stands for. */
static ib_field mask_part(unsigned entry, uint32_t number)
{
    unsigned part = number % IB_MFT_POSITIONS % OPA_MFT_PARTS;

    return IB_BYTES((entry * OPA_MFT_PARTS + OPA_MFT_PARTS - 1 - part) * 2, 2);
}

/* Of the kinds that are kept as they are on the wire, or 0. */
static size_t plain_size(enum fabric_table_kind kind)
{
    if (kind == FABRIC_VL_ARB)
        return sizeof(struct fabric_vl_arb);
    if (kind == FABRIC_BUFFERS)
        return sizeof(struct fabric_buffers);
    return kind == FABRIC_CHANNELS ? sizeof(struct fabric_channel_map) : 0;
}

/* The management SC drops a packet, so it must not pass for the index of the same number. */
static uint8_t read_sc_index(const uint8_t *map, unsigned index)
{
    unsigned sc = map[opa_sc_of(index)] & OPA_MAP_MASK;

    return sc == OPA_MANAGEMENT_SC ? OPA_SC_OF_LAST_INDEX : opa_sc_index(sc);
}

void opa_read_block(enum fabric_table_kind kind, uint32_t number, const uint8_t *data,
                    union fabric_block *to)
{
    for (unsigned index = 0; kind == FABRIC_SL2VL && index < FABRIC_SLS; index++)
        to->sl2vl.vls[index] = read_sc_index(data, index);
    for (unsigned i = 0; kind == FABRIC_MFT && i < FABRIC_MFT_BLOCK; i++)
        to->mft.masks[i] = ib_get(data, mask_part(i, number));
    memcpy(to, data, plain_size(kind));
}

/* An SC that has no index is mapped like SC 0, so that it cannot close a credit loop. */
static void write_sc_to_sc(uint8_t *data, const struct fabric_sl2vl *map)
{
    for (unsigned sc = 0; sc < OPA_MAP_SIZE; sc++) {
        unsigned next = map->vls[opa_sc_index(sc) < FABRIC_SLS ? opa_sc_index(sc) : 0];
        bool drops = sc == OPA_MANAGEMENT_SC || next == OPA_SC_OF_LAST_INDEX;

        data[sc] = drops ? OPA_MANAGEMENT_SC : opa_sc_of(next);
    }
}

void opa_write_block(enum fabric_table_kind kind, uint32_t number, uint8_t *data, const void *block)
{
    const struct fabric_mft_block *mft = block;

    if (kind == FABRIC_SL2VL)
        write_sc_to_sc(data, block);
    for (unsigned i = 0; kind == FABRIC_MFT && i < FABRIC_MFT_BLOCK; i++)
        ib_put(data, mask_part(i, number), mft->masks[i]);
    memcpy(data, block, plain_size(kind));
}

/* ---- What the SL, SC and VL maps and the buffers should hold ---- */

/* In bytes. */
enum {
    PACKET_OVERHEAD = 128,
    MANAGEMENT_PACKETS = 2,
    DEPTH_UNIT = 128,
    /* For credits to come back. Only with the shortest CRC do they have a sideband of their own. */
    RETURN_WITH_SIDEBAND = 2304,
    RETURN_IN_BAND = 4224,
    LEAST_BUFFER_UNIT = 8,
};

static unsigned wire_depth(const uint8_t *image)
{
    return ib_get(image, OPA_PORT_WIRE_DEPTH_HIGH) << 8 | ib_get(image, OPA_PORT_WIRE_DEPTH);
}

/* What is under way on the cable before the first credit for it returns. */
static unsigned bytes_in_flight(const uint8_t *own, const uint8_t *far)
{
    unsigned replay =
        ib_get(own, OPA_PORT_REPLAY_DEPTH_HIGH) << 8 | ib_get(own, OPA_PORT_REPLAY_DEPTH);
    unsigned depth = CS_MAX(wire_depth(own), wire_depth(far));
    bool has_sideband = ib_get(own, OPA_PORT_CRC_ACTIVE) == OPA_CRC_14_BITS;

    return DEPTH_UNIT * CS_MIN(depth, replay) +
           (has_sideband ? RETURN_WITH_SIDEBAND : RETURN_IN_BAND);
}

static unsigned in_units(const uint8_t *far, unsigned bytes)
{
    unsigned unit = LEAST_BUFFER_UNIT << ib_get(far, OPA_PORT_BUFFER_UNIT);

    return (bytes + unit - 1) / unit;
}

static bool has_mtu(const uint8_t *image, unsigned vl)
{
    return ib_get(image, OPA_PORT_MTU(vl)) != 0;
}

static unsigned count_sized_vls(const uint8_t *image)
{
    unsigned count = 0;

    for (unsigned vl = 0; vl < OPA_MANAGEMENT_VL; vl++)
        count += has_mtu(image, vl);
    return count;
}

static bool serves_sized_vls(const uint8_t *image, const uint8_t *table)
{
    for (unsigned vl = 0; vl < OPA_MANAGEMENT_VL; vl++) {
        if (has_mtu(image, vl) && !ib_get(table, OPA_BUFFER_DEDICATED(vl)))
            return false;
    }
    return true;
}

/* The table divides the other end's buffers among the VLs that have an MTU: an HFI arms only then.
 * Each has room of its own to keep the cable busy, so that none waits for another, and all share
 * the rest. Where nothing can be shared, they get equal parts. */
static enum ib_block_plan plan_buffers(const struct fabric *fabric, struct ib_channel_block which,
                                       uint8_t *table)
{
    const struct fabric_port *port = fabric_port(fabric, which.port);

    if (port->peer == FABRIC_NONE)
        return IB_NO_SUCH_BLOCK;

    const uint8_t *own = fabric_port_image(fabric, which.port);
    const uint8_t *far = fabric_port_image(fabric, port->peer);
    const uint8_t *far_node = fabric_port_image(fabric, fabric_end_port_of(fabric, port->peer));
    if (!own || !far || !far_node)
        return IB_BLOCK_IS_FIXED;
    /* Taking buffers away stops a live link's traffic until they are empty. */
    if (which.is_live && serves_sized_vls(own, table))
        return IB_BLOCK_PLANNED;

    unsigned vls = CS_MAX(count_sized_vls(own), 1);
    unsigned space = ib_get(far, OPA_PORT_BUFFER_SPACE);
    unsigned in_flight = bytes_in_flight(own, far);
    unsigned wanted =
        in_units(far, MANAGEMENT_PACKETS * (OPA_MAD_SIZE + PACKET_OVERHEAD) + in_flight);
    unsigned management = CS_MIN(wanted, space / 2);
    unsigned each = (space - management) / vls;
    unsigned shared = 0;

    if (ib_get(far_node, OPA_PORT_CAPABILITIES3) & OPA_CAP3_SHARED_BUFFERS) {
        each = CS_MIN(each, in_units(far, port->info.settings.mtu + PACKET_OVERHEAD + in_flight));
        shared = space - management - vls * each;
    }
    memset(table, 0, OPA_BUFFER_CONTROL_SIZE);
    ib_put(table, OPA_BUFFER_SHARED_LIMIT, shared);
    for (unsigned vl = 0; vl <= OPA_MANAGEMENT_VL; vl++) {
        if (vl != OPA_MANAGEMENT_VL && !has_mtu(own, vl))
            continue;
        ib_put(table, OPA_BUFFER_DEDICATED(vl), vl == OPA_MANAGEMENT_VL ? management : each);
        ib_put(table, OPA_BUFFER_SHARED(vl), shared);
    }
    return IB_BLOCK_PLANNED;
}

/* The driver refuses an SL that has the management SC, but takes one whose VL has no MTU and then
 * sends nothing. On a live port, an SL that has an SC keeps it. */
static void plan_sl_to_sc(struct ib_channel_block which, uint8_t *map)
{
    for (unsigned sl = 0; sl < OPA_MAP_SIZE; sl++) {
        if (!which.is_live || map[sl] == OPA_MANAGEMENT_SC)
            map[sl] =
                (uint32_t)which.sls >> sl & 1 ? opa_sc_of(which.sc_of_sl[sl]) : OPA_MANAGEMENT_SC;
    }
}

/* No map comes between a link and port 0, so there an SC may stand for a routing lane. */
static void plan_sc_to_sl(struct ib_channel_block which, bool on_switch, uint8_t *map)
{
    for (unsigned sc = 0; sc < OPA_MAP_SIZE; sc++) {
        unsigned index = opa_sc_index(sc);
        bool is_carried = sc != OPA_MANAGEMENT_SC && which.scs >> index & 1;

        if (which.is_live && map[sc] != OPA_MANAGEMENT_SC)
            continue;
        map[sc] = is_carried ? 0 : OPA_MANAGEMENT_SC;
        for (uint8_t sl = 0; is_carried && !on_switch && sl < FABRIC_SLS; sl++) {
            if (which.sls >> sl & 1 && which.sc_of_sl[sl] == index)
                map[sc] = sl;
        }
    }
}

static enum ib_block_plan plan_sc_to_vl(struct ib_channel_block which, uint8_t *map)
{
    if (which.is_live)
        return IB_BLOCK_IS_FIXED;
    for (unsigned sc = 0; sc < OPA_MAP_SIZE; sc++)
        map[sc] = opa_sc_index(sc) % which.vls;
    map[OPA_MANAGEMENT_SC] = OPA_MANAGEMENT_VL;
    return IB_BLOCK_PLANNED;
}

/* Between hosts no map changes an SC, so a switch with only those live can be put in order too. */
static bool has_only_new_trunks(const struct fabric *fabric, const struct fabric_node *node)
{
    bool any = false;

    FABRIC_EACH_PORT_OF(port, node) {
        if (!fabric_is_trunk(fabric, port))
            continue;
        if (fabric_port(fabric, port)->info.state == FABRIC_ACTIVE)
            return false;
        any = true;
    }
    return any;
}

static enum ib_block_plan plan_sc_to_sc(const struct fabric *fabric, struct ib_channel_block which,
                                        uint8_t *map)
{
    const struct fabric_node *node = fabric_node_of(fabric, which.port);

    if (fabric_port(fabric, which.port)->number || !node->info.port_count ||
        (which.is_live && !has_only_new_trunks(fabric, node)))
        return IB_NO_SUCH_BLOCK;
    for (unsigned sc = 0; sc < OPA_MAP_SIZE; sc++)
        map[sc] = (uint8_t)sc;
    return IB_BLOCK_IS_IDLE;
}

enum ib_block_plan opa_plan_channel(const struct fabric *fabric, struct ib_channel_block which,
                                    union fabric_block *block)
{
    uint8_t *map = block->channel_map.entries;

    /* Given block->buffers.bytes, gcc -O2 takes it for the shorter map, and warns. */
    if (which.kind == FABRIC_BUFFERS)
        return plan_buffers(fabric, which, (uint8_t *)block);
    if (which.number == OPA_SC_TO_VLNT && !fabric_port(fabric, which.port)->number)
        return IB_NO_SUCH_BLOCK;
    if (which.number == OPA_SC_TO_VLT || which.number == OPA_SC_TO_VLNT)
        return plan_sc_to_vl(which, map);
    if (which.number == OPA_SC_TO_SC)
        return plan_sc_to_sc(fabric, which, map);
    if (!fabric_is_end_port(fabric, which.port))
        return IB_NO_SUCH_BLOCK;
    if (which.number == OPA_SL_TO_SC) {
        plan_sl_to_sc(which, map);
        return IB_BLOCK_ADMITS_TRAFFIC;
    }
    plan_sc_to_sl(which, fabric_on_switch(fabric, which.port), map);
    return IB_BLOCK_PLANNED;
}

int opa_sc_index_of_sl(const struct fabric *fabric, fabric_port_id port, unsigned sl)
{
    const struct fabric_channel_map *map = fabric_channel_map(fabric, port, OPA_SL_TO_SC);

    if (!map || map->entries[sl] == OPA_MANAGEMENT_SC)
        return -1;
    return opa_sc_index(map->entries[sl] & OPA_MAP_MASK);
}

unsigned opa_mapped_vls(const struct fabric *fabric, fabric_port_id port)
{
    const struct fabric_channel_map *map = fabric_channel_map(fabric, port, OPA_SC_TO_VLT);
    unsigned vls = 0;

    for (unsigned sc = 0; map && sc < OPA_MAP_SIZE; sc++)
        vls = map->entries[sc] < OPA_MANAGEMENT_VL ? CS_MAX(vls, map->entries[sc] + 1U) : vls;
    return vls;
}

/* ---- The model's tables, for the SA ---- */

enum {
    MFT_POSITIONS = 4
};

static bool copy(uint8_t *data, const void *block, size_t size)
{
    if (block)
        memcpy(data, block, size);
    return block != NULL;
}

/* Preemption is never enabled, so its two sections are empty. */
static bool arbitration(const struct fabric *fabric, fabric_port_id port, uint32_t section,
                        uint8_t *data)
{
    if (section >= OPA_ARBITRATION_SECTIONS || !fabric_vl_arb(fabric, port, 0))
        return false;
    memset(data, 0, OPA_VL_ARBITRATION_SIZE);
    if (section <= OPA_ARBITRATION_HIGH)
        copy(data, fabric_vl_arb(fabric, port, section * FABRIC_VL_ARB_BLOCKS / 2),
             sizeof(struct fabric_vl_arb));
    return true;
}

/* Unless lanes are managed, a switch leaves every SC as it is. */
static bool sc_to_sc(const struct fabric *fabric, fabric_port_id out, uint32_t in, uint8_t *data)
{
    const struct fabric_node *node = fabric_node_of(fabric, out);

    if (!fabric_is_switch(node) || !fabric_port(fabric, out)->number || !in ||
        in > node->info.port_count)
        return false;

    const struct fabric_sl2vl *map = fabric_sl2vl(fabric, in, out);
    for (unsigned sc = 0; sc < OPA_MAP_SIZE; sc++)
        data[sc] = (uint8_t)sc;
    if (map)
        opa_write_block(FABRIC_SL2VL, in, data, map);
    return true;
}

static bool mft(const struct fabric_node *node, uint32_t index, uint8_t *data)
{
    uint8_t wide[FABRIC_MFT_BLOCK * sizeof(uint64_t)] = {0};
    unsigned per_block = FABRIC_MFT_BLOCK / OPA_MFT_BLOCK;
    uint32_t block = index / MFT_POSITIONS;
    unsigned first = index % MFT_POSITIONS * OPA_MFT_PARTS;
    bool known = false;

    for (unsigned part = first; part < first + OPA_MFT_PARTS; part++) {
        const struct fabric_mft_block *masks = part < fabric_mft_positions(node)
                                                   ? fabric_mft_block(node, block / per_block, part)
                                                   : NULL;

        if (masks)
            opa_write_block(FABRIC_MFT, part, wide, masks);
        known |= masks != NULL;
    }
    return known &&
           copy(data, wide + block % per_block * OPA_TABLE_BLOCK_SIZE, OPA_TABLE_BLOCK_SIZE);
}

bool opa_table_block(const struct fabric *fabric, fabric_port_id port, uint16_t attribute,
                     uint32_t index, uint8_t *data)
{
    switch (attribute) {
    case OPA_ATTR_SL_TO_SC:
        return copy(data, fabric_channel_map(fabric, port, OPA_SL_TO_SC), OPA_MAP_SIZE);
    case OPA_ATTR_SC_TO_SL:
        return copy(data, fabric_channel_map(fabric, port, OPA_SC_TO_SL), OPA_MAP_SIZE);
    case OPA_ATTR_SC_TO_VLT:
        return copy(data, fabric_channel_map(fabric, port, OPA_SC_TO_VLT), OPA_MAP_SIZE);
    case OPA_ATTR_SC_TO_VLNT:
        return copy(data, fabric_channel_map(fabric, port, OPA_SC_TO_VLNT), OPA_MAP_SIZE);
    case OPA_ATTR_BUFFER_CONTROL:
        return copy(data, fabric_buffers(fabric, port), OPA_BUFFER_CONTROL_SIZE);
    case UMAD_SM_ATTR_VL_ARB_TABLE:
        return arbitration(fabric, port, index, data);
    case OPA_ATTR_SC_TO_SC:
        return sc_to_sc(fabric, port, index, data);
    case UMAD_SM_ATTR_MCAST_FT:
        return mft(fabric_node_of(fabric, port), index, data);
    default:
        return false;
    }
}
