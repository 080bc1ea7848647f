/* sm/plan/unused.h - names the settings that are valid, but do not work in a fabric's family. */
#ifndef FM_SM_PLAN_UNUSED_H
#define FM_SM_PLAN_UNUSED_H

#include "config/config.h"
#include "fabric/finding.h"
#include "ib/family.h"

void sm_report_unused(const struct config *config, const struct ib_family *family,
                      struct fabric_findings *problems);

#endif
