#include "sim/model/traps.h"

#include "cs/alloc.h"

#include <inttypes.h>
#include <stdlib.h>

enum notice_type {
    URGENT = 1,
    SECURITY = 2,
    INFORMATIONAL = 4,
};

enum {
    REPEAT_TIME = CS_SECOND,
    TIMEOUT_UNIT_NS = 4096,
};

/* The upper half of a trap's transaction id, so that a repress that loses it is found out. */
#define TID_MARK UINT64_C(0x7a9b000000000000)

struct sim_trap {
    struct sim_timer timer;
    struct sim_trap *next;
    uint64_t tid;
    struct sim_notice notice;
};

/* qib sends a trap only while Active, and then none for as long as SubnetTimeout says. */
static bool passes_qib_gate(struct sim *sim, fabric_port_id port)
{
    if (sim_state(sim, port) != FABRIC_ACTIVE || sim->now < sim->ports[port].traps_gated_until)
        return false;
    sim->ports[port].traps_gated_until =
        sim->now + ((cs_time)TIMEOUT_UNIT_NS << sim_get(sim, port, IB_PORT_SUBNET_TIMEOUT)) / 1000;
    return true;
}

static void send_trap(struct sim *sim, struct sim_timer *timer)
{
    struct sim_trap *trap = SIM_OWNER(timer, struct sim_trap, timer);
    fabric_port_id port = sim_end_port(sim, trap->notice.subject);
    bool is_qib = sim_node_of(sim, port)->is_qib;

    if (is_qib && !passes_qib_gate(sim, port))
        return;
    if (sim->options.traps_repeat && !is_qib)
        sim_after(sim, timer, REPEAT_TIME, send_trap);

    struct sim_packet *packet = sim_packet_create(port, IB_MAD_SIZE, IB_MAD_SIZE);
    packet->slid = sim_lid(sim, port);
    packet->dlid = (uint16_t)sim_get(sim, port, IB_PORT_SM_LID);
    packet->pkey = FABRIC_PKEY_DEFAULT;
    if (sim_node_of(sim, port)->mute || !sim->family->write_trap(sim, &trap->notice, packet)) {
        free(packet);
        return;
    }
    ib_put(packet->mad, IB_MAD_CLASS, UMAD_CLASS_SUBN_LID_ROUTED);
    ib_put(packet->mad, IB_MAD_METHOD, UMAD_METHOD_TRAP);
    ib_put(packet->mad, IB_MAD_TID, trap->tid);
    ib_put(packet->mad, IB_MAD_ATTRIBUTE, UMAD_ATTR_NOTICE);
    sim->counts.traps++;
    sim_packet_send(sim, packet, 0);
}

static struct sim_trap *slot_for(struct sim *sim, fabric_port_id port, uint16_t number)
{
    struct sim_trap *trap = sim->ports[port].traps;

    while (trap && trap->notice.number != number)
        trap = trap->next;
    if (!trap) {
        trap = cs_alloc(1, sizeof(*trap));
        trap->next = sim->ports[port].traps;
        sim->ports[port].traps = trap;
    }
    return trap;
}

void sim_notice_begin(const struct sim *sim, const struct sim_notice *notice, uint8_t *data)
{
    enum notice_type type = notice->number >= UMAD_SM_LOCAL_CHANGES_TRAP ? INFORMATIONAL : URGENT;

    ib_put(data, IB_NOTICE_GENERIC, 1);
    ib_put(data, IB_NOTICE_TYPE, notice->number >= UMAD_SM_BAD_MKEY_TRAP ? SECURITY : type);
    ib_put(data, IB_NOTICE_PRODUCER, fabric_node_of(sim->fabric, notice->subject)->info.type);
    ib_put(data, IB_NOTICE_TRAP, notice->number);
}

/* NULL if the port knows no subnet manager to tell. */
static struct sim_trap *raise_trap(struct sim *sim, fabric_port_id subject, uint16_t number)
{
    fabric_port_id port = sim_end_port(sim, subject);

    if (!sim_is_unicast(sim_get(sim, port, IB_PORT_SM_LID)))
        return NULL;

    struct sim_trap *trap = slot_for(sim, port, number);
    trap->tid = TID_MARK | ++sim->ports[port].traps_raised;
    trap->notice = (struct sim_notice){.number = number, .subject = subject};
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

void sim_trap_new_description(struct sim *sim, fabric_port_id port)
{
    struct sim_trap *trap = raise_trap(sim, port, UMAD_SM_LOCAL_CHANGES_TRAP);

    if (trap)
        trap->notice.new_description = true;
}

static void count_violation(struct sim *sim, fabric_port_id port, ib_field counter)
{
    sim_put(sim, port, counter, CS_MIN(sim_get(sim, port, counter) + 1, ib_field_mask(counter)));
}

static void name_offender(struct sim_notice *notice, const struct sim_packet *packet)
{
    notice->slid = packet->slid;
    notice->dlid = packet->dlid;
    notice->pkey = packet->pkey;
    notice->method = sim_method(packet->mad);
    notice->attribute = (uint16_t)ib_get(packet->mad, IB_MAD_ATTRIBUTE);
    notice->modifier = (uint32_t)ib_get(packet->mad, IB_MAD_MODIFIER);
    notice->m_key = ib_get(packet->mad, IB_SMP_M_KEY);
}

void sim_trap_bad_m_key(struct sim *sim, const struct sim_packet *packet)
{
    struct sim_trap *trap = raise_trap(sim, packet->at, UMAD_SM_BAD_MKEY_TRAP);

    count_violation(sim, sim_end_port(sim, packet->at), IB_PORT_M_KEY_VIOLATIONS);
    if (trap)
        name_offender(&trap->notice, packet);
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
    if (trap)
        name_offender(&trap->notice, packet);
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
