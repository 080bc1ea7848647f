/* sm/plan/ports.h - what PortInfo and SwitchInfo are to hold: addresses, MTU, VLs, timers, P_Key
 * enforcement and LinearFDBTop. */
#ifndef FM_SM_PLAN_PORTS_H
#define FM_SM_PLAN_PORTS_H

#include "cs/alloc.h"
#include "sm/plan/plan.h"

/* Starts zeroed. The caller frees 'items'. */
struct sm_ports {
    fabric_port_id *items;
    size_t count, room;
};

static inline void sm_ports_add(struct sm_ports *ports, fabric_port_id port)
{
    *CS_APPEND(ports->items, ports->count, ports->room) = port;
}

/* Port 0 of each switch whose SwitchInfo differs. */
struct sm_ports sm_plan_switches(const struct sm_plan *plan);
struct fabric_switch_info sm_wanted_switch_info(const struct sm_plan *plan,
                                                const struct fabric_node *node);

/* Holds the new links that cannot work, and marks the live ones that have to train again. */
void sm_review_links(struct sm_plan *plan);
/* The ports whose PortInfo differs, apart from their state. */
struct sm_ports sm_plan_ports(struct sm_plan *plan);
/* Points the change at 'wanted', for those parts that apply to the port. */
struct ib_port_change sm_port_change(const struct sm_plan *plan, fabric_port_id id,
                                     struct fabric_port_settings *wanted);
bool sm_same_address(const struct fabric_port_settings *a, const struct fabric_port_settings *b);

struct sm_link_size {
    uint16_t mtu;
    uint8_t vls;
};

/* What the link of a port with a cable gets when it comes up. */
struct sm_link_size sm_best_link_size(const struct sm_plan *plan, fabric_port_id id);
/* The VLs that the port's link has, or will have once it is up. */
unsigned sm_link_vls(const struct sm_plan *plan, fabric_port_id id);
/* A switch's port 0 gets what comes over any of its links. */
struct sm_qos sm_link_qos(const struct sm_plan *plan, fabric_port_id id);
/* Where each VL has an MTU of its own: those that the port needs, and lacks. */
uint16_t sm_link_vls_to_open(const struct sm_plan *plan, fabric_port_id id);

#endif
