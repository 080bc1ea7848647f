/* What earlier subnet managers and careless firmware leave behind. None of it stops a subnet
 * manager that writes all it relies on and ignores the fields that do not apply. */
#include "sim/ib/ib.h"
#include "sim/model/tables.h"

enum {
    OFTEN = 25, /* percent */
    SELDOM = 6,
    STALE_PARTITIONS = 4,
    FIRST_STALE_PKEY = 0x8bad,
    STALE_PKEY_SLOTS = 4,
    NO_LID = 0xffff,
    MTU_256 = 1,
};

#define STALE_PREFIX UINT64_C(0xfec0000000000bad)

static uint64_t any_below(struct sim *sim, uint64_t bound)
{
    return cs_random_below(&sim->random, bound);
}

static void spoil_pkeys(struct sim *sim, fabric_port_id port)
{
    size_t count;
    uint16_t *pkeys = sim_pkeys(sim, port, &count);
    size_t slot = 1 + any_below(sim, STALE_PKEY_SLOTS);

    if (slot < count)
        pkeys[slot] = (uint16_t)(FIRST_STALE_PKEY + any_below(sim, STALE_PARTITIONS));
    if (sim_chance(sim, OFTEN))
        pkeys[0] = FABRIC_PKEY_DEFAULT;
}

static void spoil_end_port(struct sim *sim, fabric_port_id port)
{
    if (!sim_lid(sim, port) && sim_chance(sim, OFTEN)) {
        sim_put(sim, port, IB_PORT_LID, sim_chance(sim, OFTEN) ? NO_LID : sim_stale_lid(sim));
        sim_put(sim, port, IB_PORT_SM_LID, sim_stale_lid(sim));
    }
    if (sim_chance(sim, SELDOM))
        sim_put(sim, port, IB_PORT_PREFIX, STALE_PREFIX);
    if (sim_is_base_port0(sim, port) && sim_chance(sim, OFTEN)) {
        sim_put(sim, port, IB_PORT_STATE, FABRIC_DOWN);
        sim_put(sim, port, IB_PORT_NEIGHBOR_MTU, 0);
        sim_put(sim, port, IB_PORT_OPERATIONAL_VLS, 0);
    }
}

static void spoil_port(struct sim *sim, fabric_port_id port)
{
    static const ib_field meaningless[] = {IB_PORT_M_KEY, IB_PORT_PREFIX, IB_PORT_LID,
                                           IB_PORT_SM_LID};

    if (sim_chance(sim, SELDOM))
        spoil_pkeys(sim, port);
    if (sim_chance(sim, SELDOM))
        sim_put(sim, port, IB_PORT_OPERATIONAL_VLS, 0);
    if (sim_chance(sim, SELDOM))
        sim_put(sim, port, IB_PORT_NEIGHBOR_MTU, MTU_256);
    if (!sim_is_external(sim, port)) {
        spoil_end_port(sim, port);
    } else if (sim_chance(sim, OFTEN)) {
        for (size_t i = 0; i < sizeof(meaningless) / sizeof(*meaningless); i++)
            sim_put(sim, port, meaningless[i], cs_random_next(&sim->random));
    }
}

static void spoil_switch(struct sim *sim, fabric_node_id node)
{
    uint8_t *info = sim->nodes[node].switch_info;

    ib_put(info, IB_SWITCH_LFT_TOP, sim_chance(sim, OFTEN) ? NO_LID : sim_stale_lid(sim));
    sim_tables_spoil(sim, node);
}

void sim_ib_leave_junk(struct sim *sim)
{
    FABRIC_EACH_NODE(node, sim->fabric) {
        const struct fabric_node *model = fabric_node(sim->fabric, node);

        if (fabric_is_switch(model)) {
            spoil_switch(sim, node);
            spoil_port(sim, model->first_port);
        }
        FABRIC_EACH_PORT_OF(port, model)
            spoil_port(sim, port);
    }
}
