/* Adapters that answer as Linux's qib driver does. Its agent is the only one for InfiniBand whose
 * source is open; where it differs from what OpenSM expects of firmware, other files ask 'is_qib'.
 */
#include "sim/ib/ib.h"
#include "sim/ib/lanes.h"
#include "sim/model/tables.h"

enum {
    VENDOR_ID = 0x001175,
    DEVICE_ID = 0x7322,
    PKEYS = 4,
    GUIDS = 5,
    TWO_VLS = 2, /* as a code and as a count */
    ARBITRATION_ENTRIES = 16,
};

bool sim_make_qib(struct sim *sim, fabric_node_id node)
{
    static const ib_field speeds[] = {IB_PORT_SPEED_EXT_SUPPORTED,  IB_PORT_SPEED_EXT_ENABLED,
                                      IB_PORT_SPEED_EXT2_SUPPORTED, IB_PORT_SPEED_EXT2_ENABLED,
                                      IB_PORT_CAPABILITIES2,        0};
    struct fabric_node *model = fabric_edit_node(sim->fabric, node);

    if (sim->options.omni_path || model->info.type != FABRIC_HOST)
        return false;
    sim->nodes[node].is_qib = true;
    sim->nodes[node].pma = SIM_PMA_WIDE_DATA;
    model->info.vendor_id = VENDOR_ID;
    model->info.device_id = DEVICE_ID;
    model->info.pkey_capacity = PKEYS;
    FABRIC_EACH_PORT_OF(port, model) {
        fabric_edit_port(sim->fabric, port)->info.speed = FABRIC_QDR;
        for (const ib_field *field = speeds; *field; field++)
            sim_put(sim, port, *field, 0);
        sim_put(sim, port, IB_PORT_CAPABILITIES,
                sim_get(sim, port, IB_PORT_CAPABILITIES) &
                    ~(IB_CAP_EXTENDED_SPEEDS | IB_CAP_MASK2));
        sim_put(sim, port, IB_PORT_GUID_CAP, GUIDS);
        sim_put(sim, port, IB_PORT_VL_CAP, TWO_VLS);
        sim_put(sim, port, IB_PORT_VL_ARB_LOW_CAP, ARBITRATION_ENTRIES);
        sim_put(sim, port, IB_PORT_VL_ARB_HIGH_CAP, ARBITRATION_ENTRIES);
    }
    sim_reboot(sim, node);
    return true;
}

void sim_qib_reset(struct sim *sim, fabric_port_id port)
{
    static const uint8_t all_on_vl0[SIM_SL2VL_SIZE];

    sim_put(sim, port, IB_PORT_SM_LID, IB_PERMISSIVE_LID);
    sim_sl2vl_write(sim, port, 0, all_on_vl0);
}

/* Entry by entry, the driver gives up the old key and takes the new one, unless some entry still
 * has the other membership of that partition. */
void sim_qib_admit_pkeys(struct sim *sim, fabric_port_id port, uint8_t *data)
{
    size_t count;
    const uint16_t *held = sim_pkeys(sim, port, &count);

    for (unsigned i = 0; i < count; i++) {
        uint64_t key = ib_get(data, IB_BYTES(i * 2, 2));
        uint64_t base = key & FABRIC_PKEY_BASE;

        for (unsigned other = 0; key != held[i] && other < count; other++) {
            uint64_t there = other < i ? ib_get(data, IB_BYTES(other * 2, 2)) : held[other];

            if (other != i && base && base != FABRIC_PKEY_DEFAULT &&
                there == (key ^ FABRIC_PKEY_FULL))
                ib_put(data, IB_BYTES(i * 2, 2), 0);
        }
    }
}
