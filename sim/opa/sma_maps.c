/* The maps between service levels, service channels and virtual lanes. */
#include "sim/judge/credit_watch.h"
#include "sim/judge/ledger.h"
#include "sim/opa/sma.h"

#include <string.h>

static void exchange(const struct sim_smp *smp, uint8_t *map, uint8_t *block)
{
    for (unsigned i = 0; smp->set && i < OPA_MAP_SIZE; i++)
        map[i] = block[i] & OPA_MAP_MASK;
    memcpy(block, map, OPA_MAP_SIZE);
}

uint16_t sim_opa_sl_to_sc(struct sim_smp *smp)
{
    struct sim *sim = smp->sim;
    uint8_t *map = sim_opa_port(sim, smp->end_port)->maps[SIM_OPA_SL_TO_SC];
    bool live =
        !sim_on_switch(sim, smp->end_port) && sim_state(sim, smp->end_port) == FABRIC_ACTIVE;
    unsigned sls_in_use = sim->ledger->sls | 1U;

    for (unsigned sl = 0; smp->set && live && sl < SIM_SLS; sl++) {
        if ((sls_in_use >> sl & 1) && map[sl] != OPA_MANAGEMENT_SC &&
            map[sl] != (smp->data[sl] & OPA_MAP_MASK))
            SIM_BROKE(sim, SIM_RULE_LIVE_VL_CHANGE, smp->end_port,
                      "SL %u gets another SC while it is in use, which fails its queue pairs", sl);
    }
    exchange(smp, map, smp->data);
    if (smp->set)
        sim_credit_watch_port(sim, smp->end_port);
    return UMAD_STATUS_SUCCESS;
}

uint16_t sim_opa_sc_to_sl(struct sim_smp *smp)
{
    exchange(smp, sim_opa_port(smp->sim, smp->end_port)->maps[SIM_OPA_SC_TO_SL], smp->data);
    return UMAD_STATUS_SUCCESS;
}

uint16_t sim_opa_sc_to_vl(struct sim_smp *smp, fabric_port_id port, uint8_t *block)
{
    struct sim *sim = smp->sim;
    enum sim_opa_map which =
        smp->attribute == OPA_ATTR_SC_TO_VLT ? SIM_OPA_SC_TO_VLT : SIM_OPA_SC_TO_VLNT;

    if (sim_opa_asks(smp, OPA_MOD_ASYNC))
        return sim_opa_bad_modifier(smp);
    if (smp->set && sim_state(sim, port) >= FABRIC_ARMED && fabric_port(sim->fabric, port)->number)
        return SIM_OPA_REFUSE(smp, SIM_RULE_LIVE_VL_CHANGE, port,
                              "its SCs are mapped to lanes while it is %s",
                              fabric_state_name(sim_state(sim, port)));
    if (smp->set && (block[OPA_MANAGEMENT_SC] & OPA_MAP_MASK) != OPA_MANAGEMENT_VL)
        return SIM_OPA_REFUSE(smp, SIM_RULE_SC_MAP, port, "SC 15 is not mapped to VL 15");
    exchange(smp, sim_opa_port(sim, port)->maps[which], block);
    return UMAD_STATUS_SUCCESS;
}

/* Port numbers, from 'first' to 'last'. */
struct span {
    unsigned first, last;
};

static void write_spans(const struct sim_smp *smp, struct span ingress, struct span egress,
                        const uint8_t *map)
{
    for (unsigned out = egress.first; out <= egress.last; out++) {
        for (unsigned in = ingress.first; in <= ingress.last; in++)
            sim_opa_write_sc_to_sc(smp->sim, in, sim_sma_port(smp, out), map);
    }
}

/* The blocks step over the egress ports, or over the ingress ports if each covers all of those. */
uint16_t sim_opa_sc_to_sc(struct sim_smp *smp)
{
    unsigned ports = fabric_node(smp->sim->fabric, smp->node)->info.port_count;
    unsigned count = sim_opa_asks(smp, OPA_MOD_COUNT);
    bool all_in = sim_opa_asks(smp, OPA_MOD_ALL_INGRESS);
    bool all_out = sim_opa_asks(smp, OPA_MOD_ALL_EGRESS);
    unsigned in = sim_opa_asks(smp, OPA_MOD_INGRESS);
    unsigned out = sim_opa_asks(smp, OPA_MOD_EGRESS);
    unsigned *stepped = all_out ? &in : &out;

    if (((all_in || all_out) && !smp->set) || (all_in && all_out && count != 1))
        return sim_opa_bad_modifier(smp);
    if (!in || !out || in > ports || out > ports || *stepped + count - 1 > ports)
        return sim_sma_beyond_capacity(smp);
    for (unsigned i = 0; i < count; i++, ++*stepped) {
        uint8_t *block = smp->data + i * OPA_MAP_SIZE;

        if (smp->set)
            write_spans(smp, (struct span){in, all_in ? ports : in},
                        (struct span){out, all_out ? ports : out}, block);
        for (unsigned sc = 0; sc < OPA_MAP_SIZE; sc++)
            block[sc] = (uint8_t)sim_opa_next_sc(smp->sim, in, sim_sma_port(smp, out), sc);
    }
    return UMAD_STATUS_SUCCESS;
}

static bool mask_has(const uint8_t *mask, unsigned number)
{
    return mask[OPA_PORT_MASK_SIZE - 1 - number / 8] >> number % 8 & 1;
}

uint16_t sim_opa_sc_to_sc_multi(struct sim_smp *smp)
{
    unsigned ports = fabric_node(smp->sim->fabric, smp->node)->info.port_count;

    if (!smp->set ||
        !ib_get(sim_opa_node(smp->sim, smp->node)->switch_info, OPA_SWITCH_HAS_MULTI_SET))
        return sim_sma_unsupported(smp);
    for (unsigned i = 0; i < sim_opa_asks(smp, OPA_MOD_COUNT); i++) {
        const uint8_t *ingress = smp->data + i * OPA_SC_TO_SC_MULTI_SIZE;
        const uint8_t *egress = ingress + OPA_PORT_MASK_SIZE;

        for (unsigned out = 1; out <= ports; out++) {
            for (unsigned in = 1; in <= ports && mask_has(egress, out); in++) {
                if (mask_has(ingress, in))
                    sim_opa_write_sc_to_sc(smp->sim, in, sim_sma_port(smp, out),
                                           egress + OPA_PORT_MASK_SIZE);
            }
        }
    }
    return UMAD_STATUS_SUCCESS;
}
