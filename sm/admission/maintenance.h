/* sm/admission/maintenance.h - what the sweep does about a person's orders. */
#ifndef FM_SM_ADMISSION_MAINTENANCE_H
#define FM_SM_ADMISSION_MAINTENANCE_H

#include "sm/sweep/pass.h"

/* Accepts or refuses each new order, and changes the holds for it (sm/admission/judge_orders.c). */
void sm_judge_orders(struct sm_pass *pass);
/* After a sweep: ends the orders that it has carried out, or that no sweep will. True if any is
 * left. */
bool sm_settle_orders(struct sm_pass *pass, bool completed);

/* Whether a drop of the port's link counts towards flapping. One under a person's hands does not,
 * and a switch counts for its hosts. */
bool sm_drop_counts(const struct fabric *fabric, fabric_port_id port);

/* Whether the SM reaches the fabric by the port's link, which nothing may therefore shut out. */
bool sm_is_own_link(const struct fabric *fabric, fabric_port_id port);

/* 'compared' is the port in a model whose cables were compared with the plan, or NULL. In admit.c.
 */
bool sm_breaks_enforced_plan(const struct sm_pass *pass, fabric_port_id id,
                             const struct fabric_port *compared);

/* For a forecast: judges the links of a finished model by the pass's settings. In admit.c. */
void sm_admit_again(struct sm_pass *pass);

#endif
