/* sim/opa/sma.h - the attributes of an Omni-Path node. Each function returns the status.
 * The modifier's count has been checked against the room for data, and a Get's data is zero. */
#ifndef FM_SIM_OPA_SMA_H
#define FM_SIM_OPA_SMA_H

#include "sim/opa/opa.h"

/* Breaks a rule, and is the status for it. */
#define SIM_OPA_REFUSE(smp, rule, ...) \
    (SIM_BROKE((smp)->sim, rule, __VA_ARGS__), (uint16_t)UMAD_STATUS_INVALID_ATTR_VALUE)

static inline unsigned sim_opa_asks(const struct sim_smp *smp, ib_field part)
{
    return opa_modifier_get(smp->modifier, part);
}

/* Refuses a modifier that no node would take. */
uint16_t sim_opa_bad_modifier(const struct sim_smp *smp);
/* The port with that number on a switch; on an HFI, the one that the SMP came to. */
fabric_port_id sim_opa_named_port(const struct sim_smp *smp, unsigned number);

/* These serve the whole request. */
uint16_t sim_opa_node_description(struct sim_smp *smp);
uint16_t sim_opa_node_info(struct sim_smp *smp);
uint16_t sim_opa_ib_node_info(struct sim_smp *smp);
uint16_t sim_opa_cable_info(struct sim_smp *smp);
uint16_t sim_opa_congestion_info(struct sim_smp *smp);
uint16_t sim_opa_congestion_setting(struct sim_smp *smp);
uint16_t sim_opa_switch_info(struct sim_smp *smp);
uint16_t sim_opa_lft(struct sim_smp *smp);
uint16_t sim_opa_mft(struct sim_smp *smp);
uint16_t sim_opa_pkeys(struct sim_smp *smp);
uint16_t sim_opa_sl_to_sc(struct sim_smp *smp);
uint16_t sim_opa_sc_to_sl(struct sim_smp *smp);
uint16_t sim_opa_sc_to_sc(struct sim_smp *smp);
uint16_t sim_opa_sc_to_sc_multi(struct sim_smp *smp);

/* These serve one port's block. */
uint16_t sim_opa_port_info(struct sim_smp *smp, fabric_port_id port, uint8_t *block);
uint16_t sim_opa_port_state_info(struct sim_smp *smp, fabric_port_id port, uint8_t *block);
uint16_t sim_opa_sc_to_vl(struct sim_smp *smp, fabric_port_id port, uint8_t *block);
uint16_t sim_opa_vl_arbitration(struct sim_smp *smp, fabric_port_id port, uint8_t *block);
uint16_t sim_opa_buffer_control(struct sim_smp *smp, fabric_port_id port, uint8_t *block);
uint16_t sim_opa_led_info(struct sim_smp *smp, fabric_port_id port, uint8_t *block);

/* The four bytes of states that PortInfo and PortStateInfo share: does what the Get or Set asks,
 * and puts in their place the states that result. */
uint16_t sim_opa_exchange_states(struct sim_smp *smp, fabric_port_id port, uint8_t *states);

#endif
