/* Omni-Path's packets and their P_Keys, and the table of all that the family does. */
#include "cs/alloc.h"
#include "sim/model/tables.h"
#include "sim/opa/opa.h"
#include "sim/opa/pma.h"

static const struct sim_mad_format opa_format = {
    .base_version = OPA_BASE_VERSION,
    .size = OPA_MAD_SIZE,
    .variable_length = true,
    .dr_slid = OPA_SMP_DR_SLID,
    .dr_dlid = OPA_SMP_DR_DLID,
    .initial_path = OPA_SMP_INITIAL_PATH,
    .return_path = OPA_SMP_RETURN_PATH,
};

static struct fabric_port_info signal_of(const struct sim *sim, fabric_port_id port)
{
    struct fabric_port_info signal = {.speed = FABRIC_EDR};

    for (uint64_t bit = sim_opa_get(sim, port, OPA_PORT_WIDTH_ACTIVE); bit; bit >>= 1)
        signal.width++;
    return signal;
}

static void cap_mtu(struct sim *sim, fabric_port_id port, unsigned code)
{
    sim_opa_put(sim, port, OPA_PORT_MTU_CAP, code);
}

static bool is_full_member(struct sim *sim, fabric_port_id port)
{
    return sim_pkey_held(sim, port, OPA_PKEY_FULL) == OPA_PKEY_FULL;
}

/* The full key comes and goes with the link, so its sender may not have known where it is. */
static bool knew_better(struct sim *sim, const struct sim_packet *packet)
{
    if (packet->pkey & FABRIC_PKEY_BASE && packet->pkey != OPA_PKEY_LIMITED)
        return true;
    return is_full_member(sim, packet->from) && !sim_opa_port(sim, packet->from)->has_dropped;
}

static bool switch_lets_in(struct sim *sim, const struct sim_packet *packet)
{
    fabric_port_id peer = sim_peer(sim, packet->from);

    return peer == FABRIC_NONE || !sim_get(sim, peer, IB_PORT_ENFORCE_IN) ||
           is_full_member(sim, peer);
}

static enum sim_drop admit_smp(struct sim *sim, const struct sim_packet *packet)
{
    const uint8_t *mad = packet->mad;
    bool local =
        packet->at == packet->from && !(sim_is_directed(mad) && ib_get(mad, IB_SMP_HOP_COUNT));
    bool commands = sim_is_get_or_set(mad) || sim_method(mad) == UMAD_METHOD_TRAP_REPRESS;

    if (packet->pkey == OPA_PKEY_FULL)
        return local || switch_lets_in(sim, packet) ? SIM_DELIVERED : SIM_DROP_PKEY_FILTERED;
    if (packet->pkey == OPA_PKEY_LIMITED && local)
        return SIM_DELIVERED;
    if (packet->pkey == OPA_PKEY_LIMITED && !commands)
        return is_full_member(sim, sim_end_port(sim, packet->at)) ? SIM_DELIVERED
                                                                  : SIM_DROP_PKEY_MISMATCH;
    if (knew_better(sim, packet))
        SIM_BROKE(sim, SIM_RULE_SMP_PKEY, packet->from, "a %s SMP is sent with P_Key 0x%04x",
                  local ? "local" : "remote", packet->pkey);
    return SIM_DROP_PKEY_MISMATCH;
}

/* A port may hold both management keys, and then the index tells which one the sender used. */
static uint16_t arrival_index(struct sim *sim, const struct sim_packet *packet)
{
    fabric_port_id port = sim_end_port(sim, packet->at);
    size_t count;
    const uint16_t *pkeys = sim_pkeys(sim, port, &count);

    for (size_t i = 0; i < count; i++) {
        if (pkeys[i] == packet->pkey)
            return (uint16_t)i;
    }

    int index = sim_pkey_index(sim, port, packet->pkey);
    return (uint16_t)CS_MAX(index, 0);
}

static uint16_t ipoib_pkey(struct sim *sim, fabric_port_id port)
{
    size_t count;

    return sim_pkeys(sim, port, &count)[OPA_APPLICATION_INDEX];
}

const struct sim_family sim_omni_path = {
    .build = sim_opa_build,
    .release = sim_opa_release,
    .reset = sim_opa_reset,
    .leave_junk = sim_opa_leave_junk,
    .leave_adaptive = sim_opa_leave_adaptive,
    .forbid_sm = sim_opa_forbid_sm,
    .cap_mtu = cap_mtu,
    .link_up = sim_opa_link_up,
    .link_down = sim_opa_link_down,
    .ends_agree = sim_opa_ends_agree,
    .signal = signal_of,
    .mtu = sim_opa_mtu,
    .take_lane = sim_opa_take_lane,
    .leave_lane = sim_opa_leave_lane,
    .format = &opa_format,
    .admit_smp = admit_smp,
    .arrival_index = arrival_index,
    .ipoib_pkey = ipoib_pkey,
    .hides_sm_info = true,
    .serve = sim_opa_serve,
    .serve_pma = sim_opa_serve_pma,
    .data_unit = 8,
    .write_trap = sim_opa_write_trap,
};
