/* opa/family.h - Omni-Path, as a table of the operations in ib/family.h. */
#ifndef FM_OPA_FAMILY_H
#define FM_OPA_FAMILY_H

#include "ib/family.h"

extern const struct ib_family opa_omni_path;

#endif
