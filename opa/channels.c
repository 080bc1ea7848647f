#include "opa/channels.h"

#include "cs/alloc.h"
#include "opa/blocks.h"

#include <string.h>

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

/* The table divides the other end's buffers. Each VL has room for a packet of its own, so that none
 * waits for another, and all share the rest. Where nothing can be shared, they get equal parts. */
static enum ib_block_plan plan_buffers(const struct fabric *fabric, fabric_port_id id,
                                       uint8_t *table)
{
    const struct fabric_port *port = &fabric->ports[id];

    if (port->peer == FABRIC_NONE)
        return IB_NO_SUCH_BLOCK;

    const uint8_t *own = fabric_port_image(fabric, id);
    const uint8_t *far = fabric_port_image(fabric, port->peer);
    const uint8_t *far_node = fabric_port_image(fabric, fabric_end_port_of(fabric, port->peer));
    if (!own || !far || !far_node)
        return IB_BLOCK_IS_FIXED;

    unsigned vls = port->info.settings.vls;
    unsigned space = ib_get(far, OPA_PORT_BUFFER_SPACE);
    unsigned wanted = in_units(far, MANAGEMENT_PACKETS * (OPA_MAD_SIZE + PACKET_OVERHEAD) +
                                        bytes_in_flight(own, far));
    unsigned management = CS_MIN(wanted, space / 2);
    unsigned each = (space - management) / vls;
    unsigned shared = 0;

    if (ib_get(far_node, OPA_PORT_CAPABILITIES3) & OPA_CAP3_SHARED_BUFFERS) {
        each = CS_MIN(each, in_units(far, port->info.settings.mtu + PACKET_OVERHEAD));
        shared = space - management - vls * each;
    }
    memset(table, 0, OPA_BUFFER_CONTROL_SIZE);
    ib_put(table, OPA_BUFFER_SHARED_LIMIT, shared);
    ib_put(table, OPA_BUFFER_DEDICATED(OPA_MANAGEMENT_VL), management);
    for (unsigned vl = 0; vl < vls; vl++) {
        ib_put(table, OPA_BUFFER_DEDICATED(vl), each);
        ib_put(table, OPA_BUFFER_SHARED(vl), shared);
    }
    return IB_BLOCK_PLANNED;
}

/* On a live port, an SL that has an SC keeps it. */
static void plan_sl_to_sc(bool is_live, uint8_t *map)
{
    for (unsigned sl = 0; sl < OPA_MAP_SIZE; sl++) {
        if (!is_live || map[sl] == OPA_MANAGEMENT_SC)
            map[sl] = sl < FABRIC_SLS ? opa_sc_of(sl) : OPA_MANAGEMENT_SC;
    }
}

/* No map comes between a link and port 0, so there an SC may stand for a routing lane. */
static void plan_sc_to_sl(bool is_live, bool on_switch, uint8_t *map)
{
    for (unsigned sc = 0; sc < OPA_MAP_SIZE; sc++) {
        unsigned label = opa_label_of(sc);

        if (sc == OPA_MANAGEMENT_SC)
            map[sc] = OPA_MANAGEMENT_SC;
        else if (!is_live || map[sc] == OPA_MANAGEMENT_SC)
            map[sc] = (uint8_t)(label < FABRIC_SLS && !on_switch ? label : 0);
    }
}

static enum ib_block_plan plan_sc_to_vl(const struct fabric *fabric, fabric_port_id id,
                                        uint8_t *map)
{
    const struct fabric_port *port = &fabric->ports[id];

    if (port->info.state != FABRIC_INIT ||
        (!port->number && !fabric_node_of(fabric, id)->switch_info.enhanced_port0))
        return IB_BLOCK_IS_FIXED;
    for (unsigned sc = 0; sc < OPA_MAP_SIZE; sc++)
        map[sc] = opa_label_of(sc) % port->info.settings.vls;
    map[OPA_MANAGEMENT_SC] = OPA_MANAGEMENT_VL;
    return IB_BLOCK_PLANNED;
}

static enum ib_block_plan plan_sc_to_sc(const struct fabric *fabric, struct ib_channel_block which,
                                        uint8_t *map)
{
    if (fabric->ports[which.port].number || which.is_live ||
        !fabric_node_of(fabric, which.port)->info.port_count)
        return IB_NO_SUCH_BLOCK;
    for (unsigned sc = 0; sc < OPA_MAP_SIZE; sc++)
        map[sc] = (uint8_t)sc;
    return IB_BLOCK_PLANNED;
}

enum ib_block_plan opa_plan_channel(const struct fabric *fabric, struct ib_channel_block which,
                                    union fabric_block *block)
{
    uint8_t *map = block->channel_map.entries;

    /* Given block->buffers.bytes, gcc -O2 takes it for the shorter map, and warns. */
    if (which.kind == FABRIC_BUFFERS)
        return plan_buffers(fabric, which.port, (uint8_t *)block);
    if (which.number == OPA_SC_TO_VLNT && !fabric->ports[which.port].number)
        return IB_NO_SUCH_BLOCK;
    if (which.number == OPA_SC_TO_VLT || which.number == OPA_SC_TO_VLNT)
        return plan_sc_to_vl(fabric, which.port, map);
    if (which.number == OPA_SC_TO_SC)
        return plan_sc_to_sc(fabric, which, map);
    if (!fabric_is_end_port(fabric, which.port))
        return IB_NO_SUCH_BLOCK;
    if (which.number == OPA_SL_TO_SC)
        plan_sl_to_sc(which.is_live, map);
    else
        plan_sc_to_sl(which.is_live, fabric_on_switch(fabric, which.port), map);
    return IB_BLOCK_PLANNED;
}
