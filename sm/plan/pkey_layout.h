/* sm/plan/pkey_layout.h - where keys go in a P_Key table. Pure.
 * Queue pairs hold indexes into it, so a key that stays never moves, but to or from index 0; and
 * the index of a key that goes is the last to be used again. */
#ifndef FM_SM_PLAN_PKEY_LAYOUT_H
#define FM_SM_PLAN_PKEY_LAYOUT_H

#include "policy/policy.h"

/* The membership bit counts. */
bool sm_keys_have(const uint16_t *table, size_t size, uint16_t key);

/* Fills 'table', which like 'present' has 'size' entries. Returns the first wanted key that found
 * no room, or 0. The default partition's always does, in a table of two or more. */
uint16_t sm_keys_arrange(const struct policy_port_keys *wanted, const uint16_t *present,
                         uint16_t *table, size_t size);

#endif
