/* sim/ib/ib.h - InfiniBand's adapters and switches: the parts of sim_infiniband. */
#ifndef FM_SIM_IB_IB_H
#define FM_SIM_IB_IB_H

#include "sim/model/sma.h"

/* These are described in sim/model/family.h. */
void sim_ib_build(struct sim *sim);
void sim_ib_reset(struct sim *sim, fabric_node_id node);
void sim_ib_leave_junk(struct sim *sim);
bool sim_ib_leave_adaptive(struct sim *sim, fabric_node_id node, unsigned modes);
uint16_t sim_ib_serve(struct sim_smp *smp);
bool sim_ib_write_trap(const struct sim *sim, const struct sim_notice *notice,
                       struct sim_packet *packet);

/* Each serves one attribute and returns the status. A refused Set changes nothing. */
uint16_t sim_ib_port_info(struct sim_smp *smp);
uint16_t sim_ib_switch_info(struct sim_smp *smp);
uint16_t sim_ib_lft(struct sim_smp *smp);
uint16_t sim_ib_mft(struct sim_smp *smp);
uint16_t sim_ib_pkeys(struct sim_smp *smp);
uint16_t sim_ib_sl2vl(struct sim_smp *smp);
uint16_t sim_ib_vl_arbitration(struct sim_smp *smp);
uint16_t sim_ib_guids(struct sim_smp *smp);
uint16_t sim_ib_serve_vendor(struct sim_smp *smp);

/* Whether firmware would take the fields of this PortInfo Set, and its change of state. If not,
 * the broken rule has been counted. */
bool sim_ib_port_set_is_valid(const struct sim_smp *smp, fabric_port_id port);
bool sim_ib_transition_is_valid(const struct sim_smp *smp, fabric_port_id port);
uint16_t sim_ib_serve_pma(struct sim *sim, struct sim_packet *packet);

void sim_qib_reset(struct sim *sim, fabric_port_id port);
/* Zeroes the keys of a Set that the driver would not store. */
void sim_qib_admit_pkeys(struct sim *sim, fabric_port_id port, uint8_t *data);

#endif
