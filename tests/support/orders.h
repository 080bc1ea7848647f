/* tests/support/orders.h - giving a rig's manager orders, and seeing what the fabric makes of them.
 */
#ifndef FM_TESTS_SUPPORT_ORDERS_H
#define FM_TESTS_SUPPORT_ORDERS_H

#include "sm/admission/orders.h"
#include "tests/support/rig.h"

/* For a table of tests that find their family in '*state'. */
#define IN_BOTH_FAMILIES(test)                                         \
    {#test " (InfiniBand)", test, NULL, NULL, (void *)&ib_infiniband}, \
    {                                                                  \
#test " (Omni-Path)", test, NULL, NULL, (void *)&opa_omni_path \
    }

/* Runs until the order is over. */
struct sm_order rig_order(struct manager *manager, enum sm_order_kind kind, const char *name);
/* The same, and fails the test unless it was done. */
void rig_obey(struct manager *manager, enum sm_order_kind kind, const char *name);

/* How many hosts' LIDs the simulated switch sends out by the port. */
unsigned rig_hosts_routed_by(struct rig *rig, fabric_port_id exit);
/* The same for both ends of its cable together. */
unsigned rig_link_use(struct rig *rig, const char *node, unsigned number);
/* As the manager's last snapshot has it. */
bool rig_is_concerned(struct manager *manager, const char *node, unsigned number,
                      enum fabric_concern_kind kind);

#endif
