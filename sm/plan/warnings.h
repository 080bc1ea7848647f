/* sm/plan/warnings.h - where a valid config does not do, in this family, what its author meant.
 * Pure. */
#ifndef FM_SM_PLAN_WARNINGS_H
#define FM_SM_PLAN_WARNINGS_H

#include "config/config.h"
#include "fabric/finding.h"
#include "ib/family.h"

/* Settings that do not work in the family. */
void sm_report_unused(const struct config *config, const struct ib_family *family,
                      struct fabric_findings *problems);

#endif
