/* What an earlier subnet manager leaves behind, and a restart of the links does not clear. */
#include "sim/model/tables.h"
#include "sim/opa/opa.h"

enum {
    OFTEN = 25, /* percent */
    SELDOM = 6,
    STALE_PKEY = 0x8bad,
    STALE_SC = 9,
    STALE_MASKS = 2 << 3 | 3,
};

#define STALE_PREFIX UINT64_C(0xfec0000000000bad)

static void spoil_end_port(struct sim *sim, fabric_port_id port)
{
    size_t count;

    if (!sim_lid(sim, port) && sim_chance(sim, OFTEN)) {
        sim_put(sim, port, IB_PORT_LID, sim_stale_lid(sim));
        sim_put(sim, port, IB_PORT_SM_LID, sim_stale_lid(sim));
    }
    if (sim_chance(sim, SELDOM))
        sim_put(sim, port, IB_PORT_PREFIX, STALE_PREFIX);
    if (sim_chance(sim, SELDOM))
        sim_pkeys(sim, port, &count)[OPA_APPLICATION_INDEX] = STALE_PKEY;
    if (sim_chance(sim, SELDOM))
        sim_opa_port(sim, port)->maps[SIM_OPA_SL_TO_SC][0] = STALE_SC;
}

static void spoil_address_masks(uint8_t *switch_info)
{
    if (ib_get(switch_info, OPA_SWITCH_TAKES_ADDRESS_MASKS))
        ib_put(switch_info, OPA_SWITCH_ADDRESS_MASKS, STALE_MASKS);
}

void sim_opa_leave_junk(struct sim *sim)
{
    FABRIC_EACH_NODE(node, sim->fabric) {
        const struct fabric_node *model = fabric_node(sim->fabric, node);

        if (fabric_is_switch(model)) {
            ib_put(sim->nodes[node].switch_info, IB_SWITCH_LFT_TOP, sim_stale_lid(sim));
            sim_tables_spoil(sim, node);
            spoil_address_masks(sim_opa_node(sim, node)->switch_info);
            spoil_end_port(sim, model->first_port);
            continue;
        }
        FABRIC_EACH_PORT_OF(port, model)
            spoil_end_port(sim, port);
    }
}
