#include "sim/ib/speeds.h"

#include "cs/alloc.h"

/* Speeds are spread over three generations of fields; a later one overrides the earlier. */
enum generation {
    BASIC,
    EXTENDED,
    EXTENDED2,
    GENERATIONS,
};

static const struct {
    ib_field supported, enabled, active;
} fields[GENERATIONS] = {
    {IB_PORT_SPEED_SUPPORTED, IB_PORT_SPEED_ENABLED, IB_PORT_SPEED_ACTIVE},
    {IB_PORT_SPEED_EXT_SUPPORTED, IB_PORT_SPEED_EXT_ENABLED, IB_PORT_SPEED_EXT_ACTIVE},
    {IB_PORT_SPEED_EXT2_SUPPORTED, IB_PORT_SPEED_EXT2_ENABLED, IB_PORT_SPEED_EXT2_ACTIVE},
};

/* Slowest first. FDR10 has no bit: it reads as QDR. */
static const struct speed {
    enum generation generation;
    enum fabric_speed speed;
    uint8_t bit;
    uint16_t capability2;
} speeds[] = {
    {BASIC, FABRIC_SDR, 1, 0},
    {BASIC, FABRIC_DDR, 2, 0},
    {BASIC, FABRIC_QDR, 4, 0},
    {EXTENDED, FABRIC_FDR, 1, 0},
    {EXTENDED, FABRIC_EDR, 2, 0},
    {EXTENDED, FABRIC_HDR, 4, IB_CAP2_HDR | IB_CAP2_WIDTH_2X},
    {EXTENDED, FABRIC_NDR, 8, IB_CAP2_NDR},
    {EXTENDED2, FABRIC_XDR, 1, IB_CAP2_XDR | IB_CAP2_EXTENDED_SPEEDS2},
};

/* Narrowest first. */
static const struct width {
    uint8_t lanes;
    uint8_t bit;
} widths[] = {{1, 1}, {2, 16}, {4, 2}, {8, 4}, {12, 8}};

static void add_bits(struct sim *sim, fabric_port_id port, ib_field field, uint64_t bits)
{
    sim_put(sim, port, field, sim_get(sim, port, field) | bits);
}

static void add_capability2(struct sim *sim, fabric_port_id port, uint16_t capability2)
{
    add_bits(sim, sim_end_port(sim, port), IB_PORT_CAPABILITIES, IB_CAP_MASK2);
    add_bits(sim, sim_end_port(sim, port), IB_PORT_CAPABILITIES2, capability2);
}

void sim_speeds_equip(struct sim *sim, fabric_port_id port)
{
    const struct fabric_port_info *best = &fabric_port(sim->fabric, port)->info;

    for (const struct speed *speed = speeds; speed < speeds + CS_COUNT(speeds); speed++) {
        if (speed->speed > best->speed)
            break;
        add_bits(sim, port, fields[speed->generation].supported, speed->bit);
        add_bits(sim, port, fields[speed->generation].enabled, speed->bit);
        if (speed->generation != BASIC)
            add_bits(sim, sim_end_port(sim, port), IB_PORT_CAPABILITIES, IB_CAP_EXTENDED_SPEEDS);
        if (speed->capability2)
            add_capability2(sim, port, speed->capability2);
    }
    for (const struct width *width = widths; width < widths + CS_COUNT(widths); width++) {
        bool lacks_2x = width->lanes == 2 && best->width != 2 && best->speed < FABRIC_HDR;

        if (width->lanes > best->width || lacks_2x)
            continue;
        add_bits(sim, port, IB_PORT_WIDTH_SUPPORTED, width->bit);
        add_bits(sim, port, IB_PORT_WIDTH_ENABLED, width->bit);
    }
    if (best->width == 2)
        add_capability2(sim, port, IB_CAP2_WIDTH_2X);
    sim_speeds_negotiate(sim, port, port);
}

void sim_speeds_negotiate(struct sim *sim, fabric_port_id port, fabric_port_id peer)
{
    uint64_t common_widths =
        sim_get(sim, port, IB_PORT_WIDTH_ENABLED) & sim_get(sim, peer, IB_PORT_WIDTH_ENABLED);
    const struct sim_cable *cable = &sim->ports[port].cable;

    sim_put(sim, port, IB_PORT_WIDTH_ACTIVE, widths[0].bit);
    for (const struct width *width = widths; width < widths + CS_COUNT(widths); width++) {
        if ((common_widths & width->bit) &&
            (!cable->most_lanes || width->lanes <= cable->most_lanes))
            sim_put(sim, port, IB_PORT_WIDTH_ACTIVE, width->bit);
    }
    for (unsigned generation = BASIC; generation < GENERATIONS; generation++)
        sim_put(sim, port, fields[generation].active, generation == BASIC ? speeds[0].bit : 0);
    for (const struct speed *speed = speeds; speed < speeds + CS_COUNT(speeds); speed++) {
        ib_field enabled = fields[speed->generation].enabled;

        if (cable->most_speed && speed->speed > cable->most_speed)
            break;
        if (sim_get(sim, port, enabled) & sim_get(sim, peer, enabled) & speed->bit)
            sim_put(sim, port, fields[speed->generation].active, speed->bit);
    }
}

unsigned sim_active_width(const struct sim *sim, fabric_port_id port)
{
    for (const struct width *width = widths; width < widths + CS_COUNT(widths); width++) {
        if (sim_get(sim, port, IB_PORT_WIDTH_ACTIVE) == width->bit)
            return width->lanes;
    }
    return 0;
}

enum fabric_speed sim_active_speed(const struct sim *sim, fabric_port_id port)
{
    enum fabric_speed found = FABRIC_SPEED_UNKNOWN;

    for (const struct speed *speed = speeds; speed < speeds + CS_COUNT(speeds); speed++) {
        if (sim_get(sim, port, fields[speed->generation].active) == speed->bit)
            found = speed->speed;
    }
    if (found == FABRIC_QDR && fabric_port(sim->fabric, port)->info.speed == FABRIC_FDR10)
        return FABRIC_FDR10;
    return found;
}
