/* sm/program/ports.h - the settings that the 'ports' stage gives a port, for the stages around it.
 */
#ifndef FM_SM_PROGRAM_PORTS_H
#define FM_SM_PROGRAM_PORTS_H

#include "sm/sweep/pass.h"

/* The VLs that the port's link has, or will have once it is up. */
unsigned sm_link_vls(const struct sm_pass *pass, fabric_port_id id);
/* A switch's port 0 gets what comes over any of its links. */
struct sm_qos sm_link_qos(const struct sm_pass *pass, fabric_port_id id);
/* Where each VL has an MTU of its own: those that the port needs, and lacks. */
uint16_t sm_link_vls_to_open(const struct sm_pass *pass, fabric_port_id id);
/* Points the change at 'wanted', for those parts that apply to the port. */
struct ib_port_change sm_port_change(const struct sm_pass *pass, fabric_port_id id,
                                     struct fabric_port_settings *wanted);
/* Sends that change, with no change of state. */
void sm_port_write(struct sm_pass *pass, fabric_port_id port);
/* For the first stage that writes to ports: see IB_BEGIN_CONFIGURING. In activate.c. */
void sm_ports_begin(struct sm_pass *pass);

bool sm_is_to_be_armed(const struct sm_pass *pass, fabric_port_id port);

#endif
