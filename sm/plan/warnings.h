/* sm/plan/warnings.h - where a valid config hardly does, on this fabric, what its author meant.
 * Pure. */
#ifndef FM_SM_PLAN_WARNINGS_H
#define FM_SM_PLAN_WARNINGS_H

#include "config/config.h"
#include "fabric/finding.h"
#include "ib/family.h"
#include "sa/view.h"

/* GUIDs that no port has. */
void sm_report_absent_guids(const struct config *config, const struct fabric *fabric,
                            struct fabric_findings *problems);
/* Tenants whose key is not at index 0. */
void sm_report_index_zero(const struct sa_view *view, struct fabric_findings *problems);

/* Hosts whose links could not carry their partition's broadcast group. */
void sm_report_shut_out(const struct sa_view *view, struct fabric_findings *problems);

/* Settings that do not work in the family. */
void sm_report_unused(const struct config *config, const struct ib_family *family,
                      struct fabric_findings *problems);

#endif
