/* The Notice that a trap carries. */
#include "sim/ib/ib.h"
#include "sim/model/traps.h"

/* Where the details lie in a Notice. They differ from trap to trap. */
enum notice_detail {
    CHANGED_SWITCH_LID = IB_BYTES(10, 2),
    SUBJECT_LID = IB_BYTES(12, 2),
    SUBJECT_PORT = IB_BYTES(14, 1),
    NEW_CAPABILITIES = IB_BYTES(16, 4),
    NEW_DESCRIPTION = IB_BITS(21, 7, 1),
    NEW_SYSTEM_GUID = IB_BYTES(16, 8),
    BAD_M_KEY_METHOD = IB_BYTES(16, 1),
    BAD_M_KEY_ATTRIBUTE = IB_BYTES(18, 2),
    BAD_M_KEY_MODIFIER = IB_BYTES(20, 4),
    BAD_M_KEY = IB_BYTES(24, 8),
    BAD_PKEY_DLID = IB_BYTES(14, 2),
    BAD_PKEY = IB_BYTES(18, 2),
    FILTERED_PKEY = IB_BYTES(16, 2),
};

static void describe_bad_key(const struct sim_notice *notice, uint8_t *data)
{
    bool filtered = notice->number == UMAD_SM_BAD_SWITCH_PKEY_TRAP;

    if (notice->number == UMAD_SM_BAD_MKEY_TRAP) {
        ib_put(data, BAD_M_KEY_METHOD, notice->method);
        ib_put(data, BAD_M_KEY_ATTRIBUTE, notice->attribute);
        ib_put(data, BAD_M_KEY_MODIFIER, notice->modifier);
        ib_put(data, BAD_M_KEY, notice->m_key);
    } else {
        ib_put(data, BAD_PKEY_DLID, notice->dlid);
        ib_put(data, filtered ? FILTERED_PKEY : BAD_PKEY, notice->pkey);
    }
}

bool sim_ib_write_trap(const struct sim *sim, const struct sim_notice *notice,
                       struct sim_packet *packet)
{
    uint8_t *data = packet->mad + IB_SMP_DATA;
    bool link_changed = notice->number == UMAD_SM_LINK_STATE_CHANGED_TRAP;

    ib_put(packet->mad, IB_MAD_BASE_VERSION, UMAD_BASE_VERSION);
    ib_put(packet->mad, IB_MAD_CLASS_VERSION, IB_SMP_CLASS_VERSION);
    sim_notice_begin(sim, notice, data);
    ib_put(data, IB_NOTICE_ISSUER_LID, packet->slid);
    ib_put(data, link_changed ? CHANGED_SWITCH_LID : SUBJECT_LID,
           notice->slid ? notice->slid : packet->slid);
    if (notice->number == UMAD_SM_LOCAL_CHANGES_TRAP)
        ib_put(data, NEW_CAPABILITIES, sim_get(sim, packet->from, IB_PORT_CAPABILITIES));
    else if (notice->number == UMAD_SM_SYS_IMG_GUID_CHANGED_TRAP)
        ib_put(data, NEW_SYSTEM_GUID, fabric_node_of(sim->fabric, packet->from)->info.system_guid);
    else if (notice->number >= UMAD_SM_BAD_MKEY_TRAP)
        describe_bad_key(notice, data);
    else if (!link_changed && notice->number <= UMAD_SM_WATCHDOG_TIMER_EXPIRED_TRAP)
        ib_put(data, SUBJECT_PORT, fabric_port(sim->fabric, notice->subject)->number);
    if (notice->new_description) {
        ib_put(data, IB_TRAP144_HAS_FLAGS, 1);
        ib_put(data, NEW_DESCRIPTION, 1);
    }
    return true;
}
