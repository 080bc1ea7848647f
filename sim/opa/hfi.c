#include "sim/opa/hfi.h"

#include "cs/alloc.h"
#include "sim/model/pma.h"

enum {
    BUFFER_SPACE = 2176,
    VL15_INIT = 272,
    WIDTH_4X = 0x8,
};

void sim_hfi_power_on(struct sim *sim, fabric_port_id port)
{
    struct sim_opa_port *own = sim_opa_port(sim, port);
    unsigned vls = (unsigned)sim_opa_get(sim, port, OPA_PORT_VL_CAP);

    sim_opa_put(sim, port, OPA_PORT_BUFFER_SPACE, BUFFER_SPACE);
    sim_opa_put(sim, port, OPA_PORT_VL15_INIT, VL15_INIT);
    sim_opa_put(sim, port, OPA_PORT_WIDTH_ENABLED, WIDTH_4X);
    sim_opa_put(sim, port, OPA_PORT_FLOW_CONTROL, 0);
    for (unsigned vl = 0; vl < vls; vl++)
        sim_opa_put(sim, port, OPA_PORT_MTU(vl), OPA_MTU_10240);
    for (unsigned sc = SIM_OPA_DATA_VLS; sc < OPA_MAP_SIZE; sc++) {
        if (sc != OPA_MANAGEMENT_SC)
            own->maps[SIM_OPA_SC_TO_VLT][sc] = own->maps[SIM_OPA_SC_TO_VLNT][sc] = 0;
    }
}

void sim_hfi_link_up(struct sim *sim, fabric_port_id port)
{
    static const enum sim_counter cleared[] = {SIM_RCV_ERRORS, SIM_LINK_RECOVERIES,
                                               SIM_INTEGRITY_ERRORS, SIM_BUFFER_OVERRUNS};

    for (size_t i = 0; sim->ports[port].counters.bytes && i < CS_COUNT(cleared); i++)
        sim_counters_of(sim, port)->wide[cleared[i]] = 0;
    ib_put(sim_opa_port(sim, port)->buffers, OPA_BUFFER_DEDICATED(OPA_MANAGEMENT_VL),
           sim_opa_get(sim, sim_peer(sim, port), OPA_PORT_VL15_INIT));
    sim_opa_put(sim, port, OPA_PORT_ERROR_ACTION, 0);
}

/* The limit on what all VLs share plays no part in this. */
static bool has_limits(const struct sim *sim, fabric_port_id port, unsigned vl)
{
    const uint8_t *table = sim_opa_port(sim, port)->buffers;

    return ib_get(table, OPA_BUFFER_DEDICATED(vl)) || ib_get(table, OPA_BUFFER_SHARED(vl));
}

static unsigned count_credited_vls(const struct sim *sim, fabric_port_id port)
{
    unsigned count = 0;

    for (unsigned vl = 0; vl < SIM_OPA_DATA_VLS; vl++)
        count += has_limits(sim, port, vl);
    return count;
}

void sim_hfi_show(const struct sim *sim, fabric_port_id port, uint8_t *block)
{
    uint64_t optimizes = ib_get(block, OPA_PORT_ACTIVE_OPTIMIZE);

    ib_put(block, OPA_PORT_OPERATIONAL_VLS, count_credited_vls(sim, port));
    ib_put(block, OPA_PORT_ENFORCE_IN, true);
    ib_put(block, OPA_PORT_FORMATS_ENABLED, ib_get(block, OPA_PORT_FORMATS_SUPPORTED));
    ib_put(block, OPA_PORT_VL15_CREDIT_RATE, 0);
    ib_put(block, OPA_PORT_VL_HIGH_LIMIT, ib_get(block, OPA_PORT_VL_HIGH_LIMIT) & UINT8_MAX);
    ib_put(block, OPA_PORT_MODE, 0);
    ib_put(block, OPA_PORT_ACTIVE_OPTIMIZE, optimizes);
}

bool sim_hfi_can_arm(const struct sim *sim, fabric_port_id port)
{
    for (unsigned vl = 0; vl < sim_opa_get(sim, port, OPA_PORT_VL_CAP); vl++) {
        if (has_limits(sim, port, vl) != (sim_opa_get(sim, port, OPA_PORT_MTU(vl)) != 0))
            return false;
    }
    return count_credited_vls(sim, port) > 0;
}

void sim_hfi_drain(struct sim_smp *smp, fabric_port_id port)
{
    if (sim_on_switch(smp->sim, port) || sim_state(smp->sim, port) != FABRIC_ACTIVE)
        return;
    smp->sim->counts.host_drains++;
    if (smp->sim->options.drain_drops_link) {
        smp->link_to_drop = port;
        smp->cause = SIM_LINK_RETRAIN;
    }
}
