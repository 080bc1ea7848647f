#include "sim/model/traps.h"

#include "cs/alloc.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum notice_type {
    URGENT = 1,
    SECURITY = 2,
    INFORMATIONAL = 4,
};

/* Where the details lie in a Notice. They differ from trap to trap. */
enum notice_detail {
    CHANGED_SWITCH_LID = IB_BYTES(10, 2),
    SUBJECT_LID = IB_BYTES(12, 2),
    SUBJECT_PORT = IB_BYTES(14, 1),
    NEW_CAPABILITIES = IB_BYTES(16, 4),
    NEW_SYSTEM_GUID = IB_BYTES(16, 8),
    BAD_M_KEY_METHOD = IB_BYTES(16, 1),
    BAD_M_KEY_ATTRIBUTE = IB_BYTES(18, 2),
    BAD_M_KEY_MODIFIER = IB_BYTES(20, 4),
    BAD_M_KEY = IB_BYTES(24, 8),
    BAD_PKEY_DLID = IB_BYTES(14, 2),
    BAD_PKEY = IB_BYTES(18, 2),
    FILTERED_PKEY = IB_BYTES(16, 2),
};

enum {
    REPEAT_TIME = CS_SECOND
};

/* The upper half of a trap's transaction id, so that a repress that loses it is found out. */
#define TID_MARK UINT64_C(0x7a9b000000000000)

struct sim_trap {
    struct sim_timer timer;
    struct sim_trap *next;
    fabric_port_id port;
    uint64_t tid;
    uint8_t notice[IB_SMP_DATA_SIZE];
};

static void describe_subject(const struct sim *sim, struct sim_trap *trap, fabric_port_id subject)
{
    uint64_t number = ib_get(trap->notice, IB_NOTICE_TRAP);
    uint16_t lid = sim_lid(sim, trap->port);

    if (number == UMAD_SM_LINK_STATE_CHANGED_TRAP) {
        ib_put(trap->notice, CHANGED_SWITCH_LID, lid);
        return;
    }
    ib_put(trap->notice, SUBJECT_LID, lid);
    if (number == UMAD_SM_LOCAL_CHANGES_TRAP)
        ib_put(trap->notice, NEW_CAPABILITIES, sim_get(sim, trap->port, IB_PORT_CAPABILITIES));
    else if (number == UMAD_SM_SYS_IMG_GUID_CHANGED_TRAP)
        ib_put(trap->notice, NEW_SYSTEM_GUID,
               fabric_node_of(sim->fabric, subject)->info.system_guid);
    else if (number <= UMAD_SM_WATCHDOG_TIMER_EXPIRED_TRAP)
        ib_put(trap->notice, SUBJECT_PORT, sim->fabric->ports[subject].number);
}

static void send_trap(struct sim *sim, struct sim_timer *timer)
{
    struct sim_trap *trap = SIM_OWNER(timer, struct sim_trap, timer);

    if (sim->options.traps_repeat)
        sim_after(sim, timer, REPEAT_TIME, send_trap);
    if (sim_node_of(sim, trap->port)->mute)
        return;

    struct sim_packet *packet = sim_packet_create(trap->port, IB_MAD_SIZE);
    packet->slid = sim_lid(sim, trap->port);
    packet->dlid = (uint16_t)sim_get(sim, trap->port, IB_PORT_SM_LID);
    ib_put(trap->notice, IB_NOTICE_ISSUER_LID, packet->slid);
    if (ib_get(trap->notice, IB_NOTICE_TRAP) == UMAD_SM_LINK_STATE_CHANGED_TRAP)
        describe_subject(sim, trap, trap->port);
    ib_put(packet->mad, IB_MAD_BASE_VERSION, UMAD_BASE_VERSION);
    ib_put(packet->mad, IB_MAD_CLASS, UMAD_CLASS_SUBN_LID_ROUTED);
    ib_put(packet->mad, IB_MAD_CLASS_VERSION, IB_SMP_CLASS_VERSION);
    ib_put(packet->mad, IB_MAD_METHOD, UMAD_METHOD_TRAP);
    ib_put(packet->mad, IB_MAD_TID, trap->tid);
    ib_put(packet->mad, IB_MAD_ATTRIBUTE, UMAD_ATTR_NOTICE);
    memcpy(packet->mad + IB_SMP_DATA, trap->notice, sizeof(trap->notice));
    sim->counts.traps++;
    sim_packet_send(sim, packet, 0);
}

static struct sim_trap *slot_for(struct sim *sim, fabric_port_id port, uint16_t number)
{
    struct sim_trap *trap = sim->ports[port].traps;

    while (trap && ib_get(trap->notice, IB_NOTICE_TRAP) != number)
        trap = trap->next;
    if (!trap) {
        trap = cs_alloc(1, sizeof(*trap));
        trap->port = port;
        trap->next = sim->ports[port].traps;
        sim->ports[port].traps = trap;
    }
    return trap;
}

static enum notice_type type_of(uint16_t number)
{
    if (number >= UMAD_SM_BAD_MKEY_TRAP)
        return SECURITY;
    return number >= UMAD_SM_LOCAL_CHANGES_TRAP ? INFORMATIONAL : URGENT;
}

/* NULL if the port knows no subnet manager to tell. */
static struct sim_trap *raise_trap(struct sim *sim, fabric_port_id subject, uint16_t number)
{
    fabric_port_id port = sim_end_port(sim, subject);

    if (!sim_is_unicast(sim_get(sim, port, IB_PORT_SM_LID)))
        return NULL;

    struct sim_trap *trap = slot_for(sim, port, number);
    trap->tid = TID_MARK | ++sim->ports[port].traps_raised;
    memset(trap->notice, 0, sizeof(trap->notice));
    ib_put(trap->notice, IB_NOTICE_GENERIC, 1);
    ib_put(trap->notice, IB_NOTICE_TYPE, type_of(number));
    ib_put(trap->notice, IB_NOTICE_PRODUCER, fabric_node_of(sim->fabric, port)->info.type);
    ib_put(trap->notice, IB_NOTICE_TRAP, number);
    describe_subject(sim, trap, subject);
    sim_after(sim, &trap->timer, 0, send_trap);
    return trap;
}

void sim_trap_raise(struct sim *sim, fabric_port_id port, uint16_t number)
{
    raise_trap(sim, port, number);
}

void sim_trap_send_now(struct sim *sim, fabric_port_id port, uint16_t number)
{
    struct sim_trap *trap = raise_trap(sim, port, number);

    if (trap) {
        sim_timers_cancel(&sim->timers, &trap->timer);
        send_trap(sim, &trap->timer);
    }
}

static void count_violation(struct sim *sim, fabric_port_id port, ib_field counter)
{
    sim_put(sim, port, counter, CS_MIN(sim_get(sim, port, counter) + 1, ib_field_mask(counter)));
}

void sim_trap_bad_m_key(struct sim *sim, const struct sim_packet *packet)
{
    struct sim_trap *trap = raise_trap(sim, packet->at, UMAD_SM_BAD_MKEY_TRAP);

    count_violation(sim, sim_end_port(sim, packet->at), IB_PORT_M_KEY_VIOLATIONS);
    if (!trap)
        return;
    ib_put(trap->notice, SUBJECT_LID, packet->slid);
    ib_put(trap->notice, BAD_M_KEY_METHOD, sim_method(packet->mad));
    ib_put(trap->notice, BAD_M_KEY_ATTRIBUTE, ib_get(packet->mad, IB_MAD_ATTRIBUTE));
    ib_put(trap->notice, BAD_M_KEY_MODIFIER, ib_get(packet->mad, IB_MAD_MODIFIER));
    ib_put(trap->notice, BAD_M_KEY, ib_get(packet->mad, IB_SMP_M_KEY));
}

void sim_trap_bad_pkey(struct sim *sim, const struct sim_packet *packet, bool by_switch_filter)
{
    fabric_port_id port = packet->at;

    if (by_switch_filter && !sim_get(sim, port, IB_PORT_ENFORCE_OUT))
        port = sim_peer(sim, port);
    if (!by_switch_filter)
        count_violation(sim, sim_end_port(sim, port), IB_PORT_P_KEY_VIOLATIONS);

    struct sim_trap *trap = raise_trap(
        sim, port, by_switch_filter ? UMAD_SM_BAD_SWITCH_PKEY_TRAP : UMAD_SM_BAD_PKEY_TRAP);
    if (!trap)
        return;
    ib_put(trap->notice, SUBJECT_LID, packet->slid);
    ib_put(trap->notice, BAD_PKEY_DLID, packet->dlid);
    ib_put(trap->notice, by_switch_filter ? FILTERED_PKEY : BAD_PKEY, packet->pkey);
}

void sim_trap_repress(struct sim *sim, const struct sim_packet *packet)
{
    fabric_port_id port = sim_end_port(sim, packet->at);
    uint64_t tid = ib_get(packet->mad, IB_MAD_TID);
    uint32_t tid_low = (uint32_t)tid;

    for (struct sim_trap *trap = sim->ports[port].traps; trap; trap = trap->next) {
        if (trap->tid == tid) {
            sim->counts.traps_repressed++;
            sim_timers_cancel(&sim->timers, &trap->timer);
        } else if (trap->timer.place && (uint32_t)trap->tid == tid_low && tid >> 32 == 0) {
            SIM_BROKE(sim, SIM_RULE_WRONG_REPRESS, port,
                      "trap 0x%016" PRIx64 " is repressed with only half its transaction id",
                      trap->tid);
        }
    }
}

void sim_traps_forget(struct sim *sim, fabric_port_id port)
{
    while (sim->ports[port].traps) {
        struct sim_trap *trap = sim->ports[port].traps;

        sim->ports[port].traps = trap->next;
        sim_timers_cancel(&sim->timers, &trap->timer);
        free(trap);
    }
}
