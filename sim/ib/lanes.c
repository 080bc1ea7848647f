#include "sim/ib/lanes.h"

#include "cs/alloc.h"
#include "sim/judge/credit_watch.h"
#include "sim/model/forward.h"

#include <string.h>

enum {
    MOST_DATA_LANES = 15
};

unsigned sim_lane_count(uint64_t code)
{
    return code ? CS_MIN(1U << (code - 1), MOST_DATA_LANES) : 1;
}

static ib_field lane_field(unsigned sl)
{
    return IB_BITS(0, sl * 4, 4);
}

static inline unsigned lane_for(const struct sim *sim, fabric_port_id out, unsigned in, unsigned sl)
{
    const uint8_t *maps = sim->ports[out].sl2vl;

    if (maps)
        return (unsigned)ib_get(maps + in * SIM_SL2VL_SIZE, lane_field(sl));
    return sl ? sl % sim_lane_count(sim_get(sim, out, IB_PORT_VL_CAP)) : 0;
}

unsigned sim_sl2vl_lane(const struct sim *sim, fabric_port_id out, unsigned in, unsigned sl)
{
    return lane_for(sim, out, in, sl);
}

void sim_sl2vl_read(const struct sim *sim, fabric_port_id out, unsigned in, uint8_t *map)
{
    for (unsigned sl = 0; sl < SIM_SLS; sl++)
        ib_put(map, lane_field(sl), sim_sl2vl_lane(sim, out, in, sl));
}

void sim_sl2vl_write(struct sim *sim, fabric_port_id out, unsigned in, const uint8_t *map)
{
    if (!sim->ports[out].sl2vl) {
        const struct fabric_node *node = fabric_node_of(sim->fabric, out);
        unsigned inputs = fabric_is_switch(node) ? node->info.port_count + 1U : 1;
        uint8_t *maps = cs_alloc(inputs, SIM_SL2VL_SIZE);

        for (unsigned input = 0; input < inputs; input++)
            sim_sl2vl_read(sim, out, input, maps + input * SIM_SL2VL_SIZE);
        sim->ports[out].sl2vl = maps;
    }
    memcpy(sim->ports[out].sl2vl + in * SIM_SL2VL_SIZE, map, SIM_SL2VL_SIZE);
    sim_credit_watch_port(sim, out);
}

unsigned sim_ib_lanes(const struct sim *sim, fabric_port_id port)
{
    return sim_lane_count(sim_get(sim, port, IB_PORT_OPERATIONAL_VLS));
}

enum sim_drop sim_ib_take_lane(const struct sim *sim, const struct sim_flow *flow,
                               fabric_port_id in, struct sim_hop *hop)
{
    fabric_port_id out = hop->out;
    unsigned input =
        sim->ports[out].sl2vl && sim_on_switch(sim, out) ? fabric_port(sim->fabric, in)->number : 0;

    hop->vl = (uint8_t)lane_for(sim, out, input, flow->sl);
    if (hop->vl &&
        (hop->vl >= sim_ib_lanes(sim, out) || hop->vl >= sim_ib_lanes(sim, sim_peer(sim, out))))
        return SIM_DROP_BAD_VL;
    return SIM_DELIVERED;
}
