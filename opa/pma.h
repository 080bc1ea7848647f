/* opa/pma.h - Omni-Path's port counters. They are all long enough never to need clearing. */
#ifndef FM_OPA_PMA_H
#define FM_OPA_PMA_H

#include "ib/pma.h"

extern const struct ib_pma opa_pma;

#endif
