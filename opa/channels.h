/* opa/channels.h - the maps and the buffers without which an Omni-Path link carries no data. Pure.
 */
#ifndef FM_OPA_CHANNELS_H
#define FM_OPA_CHANNELS_H

#include "ib/family.h"

enum ib_block_plan opa_plan_channel(const struct fabric *fabric, struct ib_channel_block which,
                                    union fabric_block *block);
int opa_label_of_sl(const struct fabric *fabric, fabric_port_id port, unsigned sl);
unsigned opa_mapped_vls(const struct fabric *fabric, fabric_port_id port);

#endif
