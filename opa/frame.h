/* opa/frame.h - Omni-Path's SMPs around their data: headers, modifiers and Aggregates. */
#ifndef FM_OPA_FRAME_H
#define FM_OPA_FRAME_H

#include "ib/family.h"

/* Each is the member of struct ib_family that has its name. */
size_t opa_frame(uint8_t *mad, const struct ib_smp *smp, uint32_t tid);
size_t opa_frame_batch(uint8_t *mad, struct ib_batch *batch, uint32_t tid);
size_t opa_frame_priority_trap(uint8_t *mad, fabric_lid own, uint32_t tid);
size_t opa_data_offset(const uint8_t *mad, size_t length);
size_t opa_reply_length(const uint8_t *mad);
uint32_t opa_echo(const uint8_t *mad);
uint16_t opa_pkey_index(const uint8_t *mad, uint16_t addressed);

#endif
