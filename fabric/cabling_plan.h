/* fabric/cabling_plan.h - compares a fabric's cables with those of a saved dump. */
#ifndef FM_FABRIC_CABLING_PLAN_H
#define FM_FABRIC_CABLING_PLAN_H

#include "fabric/concerns.h"

/* Visits each cable that is swapped or extra, and then those that are missing. A node that the plan
 * does not know by GUID takes the place of an absent one with the same, unique description.
 * Returns how many cables are as planned. */
unsigned fabric_compare_with_plan(const struct fabric *fabric, const struct fabric *plan,
                                  fabric_concern_visitor *visit, void *context);

#endif
