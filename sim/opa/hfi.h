/* sim/opa/hfi.h - where an HFI, as Linux's hfi1 driver runs it, differs from a switch's port. */
#ifndef FM_SIM_OPA_HFI_H
#define FM_SIM_OPA_HFI_H

#include "sim/opa/opa.h"

void sim_hfi_power_on(struct sim *sim, fabric_port_id port);
void sim_hfi_link_up(struct sim *sim, fabric_port_id port);
/* Changes a PortInfo to what the driver shows, which is not all that it was given. */
void sim_hfi_show(const struct sim *sim, fabric_port_id port, uint8_t *block);
/* Whether the data VLs that have an MTU are those that have credits, and there is one. */
bool sim_hfi_can_arm(const struct sim *sim, fabric_port_id port);
/* For a Set that changes an MTU or an arbitration table: the driver first drains all data VLs. */
void sim_hfi_drain(struct sim_smp *smp, fabric_port_id port);

#endif
