/* opa/family.h - Omni-Path, as a table of the operations in ib/family.h. */
#ifndef FM_OPA_FAMILY_H
#define FM_OPA_FAMILY_H

#include "ib/family.h"

extern const struct ib_family opa_omni_path;

/* The family, of the two, whose MADs have this base version. */
const struct ib_family *opa_family_of(uint8_t base_version);
/* Also knows InfiniBand's. */
const char *opa_attribute_name(uint16_t attribute);

#endif
