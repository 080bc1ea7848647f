/* The Notice that a trap carries. */
#include "sim/model/traps.h"
#include "sim/opa/opa.h"

static void describe_bad_key(const struct sim_notice *notice, uint8_t *data)
{
    if (notice->number == UMAD_SM_BAD_MKEY_TRAP) {
        ib_put(data, OPA_TRAP256_METHOD, notice->method);
        ib_put(data, OPA_TRAP256_ATTRIBUTE, notice->attribute);
        ib_put(data, OPA_TRAP256_MODIFIER, notice->modifier);
        ib_put(data, OPA_TRAP256_M_KEY, notice->m_key);
    } else {
        ib_put(data, OPA_TRAP257_DLID, notice->dlid);
        ib_put(data, OPA_TRAP257_KEY, notice->pkey);
    }
}

static void describe(const struct sim *sim, const struct sim_notice *notice, uint8_t *data)
{
    fabric_port_id port = sim_end_port(sim, notice->subject);

    ib_put(data, OPA_TRAP_LID, notice->slid ? notice->slid : sim_lid(sim, port));
    if (notice->number == UMAD_SM_LOCAL_CHANGES_TRAP) {
        ib_put(data, OPA_TRAP144_CAPABILITIES, sim_get(sim, port, IB_PORT_CAPABILITIES));
        ib_put(data, OPA_TRAP144_CAPABILITIES3, sim_opa_get(sim, port, OPA_PORT_CAPABILITIES3));
        ib_put(data, OPA_TRAP144_NEW_DESCRIPTION, notice->new_description);
    } else if (notice->number == UMAD_SM_SYS_IMG_GUID_CHANGED_TRAP) {
        ib_put(data, OPA_TRAP145_GUID, fabric_node_of(sim->fabric, port)->info.system_guid);
        ib_put(data, OPA_TRAP145_LID, sim_lid(sim, port));
    } else if (notice->number >= UMAD_SM_BAD_MKEY_TRAP) {
        describe_bad_key(notice, data);
    } else if (notice->number != UMAD_SM_LINK_STATE_CHANGED_TRAP) {
        ib_put(data, OPA_TRAP_PORT, fabric_port(sim->fabric, notice->subject)->number);
    }
}

bool sim_opa_write_trap(const struct sim *sim, const struct sim_notice *notice,
                        struct sim_packet *packet)
{
    fabric_port_id port = packet->from;
    uint8_t *data = packet->mad + OPA_LID_ROUTED_DATA;

    /* A switch only counts the packets that its P_Key filters stop. */
    if (notice->number == UMAD_SM_BAD_SWITCH_PKEY_TRAP ||
        (!sim_on_switch(sim, port) && sim_state(sim, port) != FABRIC_ACTIVE))
        return false;
    packet->length = OPA_LID_ROUTED_DATA + OPA_NOTICE_SIZE;
    ib_put(packet->mad, IB_MAD_BASE_VERSION, OPA_BASE_VERSION);
    ib_put(packet->mad, IB_MAD_CLASS_VERSION, OPA_CLASS_VERSION);
    sim_notice_begin(sim, notice, data);
    ib_put(data, OPA_NOTICE_ISSUER_LID, packet->slid);
    ib_put(data, OPA_NOTICE_ISSUER_PREFIX, sim_get(sim, port, IB_PORT_PREFIX));
    ib_put(data, OPA_NOTICE_ISSUER_GUID, fabric_port(sim->fabric, port)->guid);
    describe(sim, notice, data);
    return true;
}
