/* The tables that belong to a port: P_Keys, VL arbitration and buffer control. */
#include "cs/alloc.h"
#include "sim/model/tables.h"
#include "sim/opa/hfi.h"
#include "sim/opa/sma.h"

#include <inttypes.h>
#include <string.h>

enum {
    ARBITRATION_ENTRY_SIZE = 2
};

static uint16_t pkey_at(const uint8_t *data, unsigned index)
{
    return (uint16_t)ib_get(data, IB_BYTES(index * 2, 2));
}

/* An HFI insists on the limited key itself. For a switch's port 0 the full one will do. */
static bool keeps_management_key(const struct sim_smp *smp, fabric_port_id port, size_t count)
{
    bool on_switch = sim_on_switch(smp->sim, port);

    for (unsigned i = 0; i < count; i++) {
        uint16_t pkey = pkey_at(smp->data, i);

        if (pkey == OPA_PKEY_LIMITED || (on_switch && pkey == OPA_PKEY_FULL))
            return true;
    }
    return sim_is_external(smp->sim, port);
}

uint16_t sim_opa_pkeys(struct sim_smp *smp)
{
    fabric_port_id port = sim_opa_named_port(smp, sim_opa_asks(smp, OPA_MOD_PKEY_PORT));
    size_t first = sim_opa_asks(smp, OPA_MOD_PKEY_BLOCK) * IB_PKEY_BLOCK;
    size_t given = sim_opa_asks(smp, OPA_MOD_COUNT) * IB_PKEY_BLOCK;

    if (port == FABRIC_NONE || first + given - IB_PKEY_BLOCK >= sim_pkey_capacity(smp->sim, port))
        return sim_sma_beyond_capacity(smp);

    size_t count = CS_MIN(sim_pkey_capacity(smp->sim, port) - first, given);
    for (size_t i = count; i < given; i++) {
        if (pkey_at(smp->data, (unsigned)i) & FABRIC_PKEY_BASE)
            return sim_sma_beyond_capacity(smp);
    }
    if (smp->set && first == 0 && !keeps_management_key(smp, port, count))
        return SIM_OPA_REFUSE(smp, SIM_RULE_MANAGEMENT_PKEY, port,
                              "its new P_Key table lacks the management key");
    sim_exchange_pkeys(smp->sim, port, first, count, smp->data, smp->set);
    return UMAD_STATUS_SUCCESS;
}

static void check_weights(struct sim *sim, fabric_port_id port, const uint8_t *entries, size_t size)
{
    for (size_t at = 0; at < size; at += ARBITRATION_ENTRY_SIZE) {
        if (entries[at + 1] == OPA_UNLIMITED_WEIGHT)
            SIM_BROKE(sim, SIM_RULE_UNLIMITED_WEIGHT, port,
                      "VL %u has the weight 255, which lets it starve the others", entries[at]);
    }
}

uint16_t sim_opa_vl_arbitration(struct sim_smp *smp, fabric_port_id port, uint8_t *block)
{
    unsigned section = sim_opa_asks(smp, OPA_MOD_SECTION);
    ib_field cap =
        section == OPA_ARBITRATION_LOW ? OPA_PORT_VL_ARB_LOW_CAP : OPA_PORT_VL_ARB_HIGH_CAP;
    size_t size = sim_opa_get(smp->sim, port, cap) * ARBITRATION_ENTRY_SIZE;

    if (section >= OPA_ARBITRATION_SECTIONS)
        return sim_opa_bad_modifier(smp);

    /* There is no preemption: those two sections read as zero, and a switch takes any Set. */
    if (section >= OPA_ARBITRATION_PREEMPTING) {
        memset(block, 0, OPA_VL_ARBITRATION_SIZE);
        return smp->set && !sim_on_switch(smp->sim, port) ? sim_sma_unsupported(smp)
                                                          : UMAD_STATUS_SUCCESS;
    }

    uint8_t *entries = sim_table_at(&smp->sim->ports[port].vl_arbitration, section * size, size);
    if (smp->set && sim_on_switch(smp->sim, port))
        check_weights(smp->sim, port, block, size);
    if (smp->set && memcmp(entries, block, size) != 0)
        sim_hfi_drain(smp, port);
    if (smp->set)
        memcpy(entries, block, size);
    memset(block, 0, OPA_VL_ARBITRATION_SIZE);
    memcpy(block, entries, size);
    return UMAD_STATUS_SUCCESS;
}

uint16_t sim_opa_buffer_control(struct sim_smp *smp, fabric_port_id port, uint8_t *block)
{
    struct sim *sim = smp->sim;
    fabric_port_id peer = sim_peer(sim, port);
    uint64_t space = sim_opa_get(sim, peer == FABRIC_NONE ? port : peer, OPA_PORT_BUFFER_SPACE);
    uint64_t claimed = ib_get(block, OPA_BUFFER_SHARED_LIMIT);

    for (unsigned vl = 0; vl < OPA_VLS; vl++)
        claimed += ib_get(block, OPA_BUFFER_DEDICATED(vl));
    if (claimed > space)
        return SIM_OPA_REFUSE(
            smp, SIM_RULE_BUFFERS, port,
            "it is given %" PRIu64 " buffer units, but the other end has %" PRIu64, claimed, space);
    if (smp->set)
        memcpy(sim_opa_port(sim, port)->buffers, block, OPA_BUFFER_CONTROL_SIZE);
    memcpy(block, sim_opa_port(sim, port)->buffers, OPA_BUFFER_CONTROL_SIZE);
    return UMAD_STATUS_SUCCESS;
}
