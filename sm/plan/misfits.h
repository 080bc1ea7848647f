/* sm/plan/misfits.h - where a valid config hardly does, on this fabric, what its author meant.
 * Pure. */
#ifndef FM_SM_PLAN_MISFITS_H
#define FM_SM_PLAN_MISFITS_H

#include "sa/view.h"
#include "sm/problems.h"

/* GUIDs that no port has. */
void sm_report_absent_guids(const struct config *config, const struct fabric *fabric,
                            struct sm_problems *problems);
/* Tenants whose key is not at index 0. */
void sm_report_index_zero(const struct sa_view *view, struct sm_problems *problems);

/* Hosts whose links could not carry their partition's broadcast group. */
void sm_report_shut_out(const struct sa_view *view, struct sm_problems *problems);

#endif
