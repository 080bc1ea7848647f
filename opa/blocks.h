/* opa/blocks.h - Omni-Path's layout of the table blocks in fabric/blocks.h.
 *
 * A packet bears a service channel (SC) instead of its SL, and each link maps SCs to VLs. That map
 * cannot change on a live link, and a new SC for an SL fails the queue pairs that use it. So each
 * SL has an SC of its own, the label of sm/plan/labels.h, which travels on the VL of that number,
 * modulo the link's VLs. A lane map rewrites labels. */
#ifndef FM_OPA_BLOCKS_H
#define FM_OPA_BLOCKS_H

#include "ib/family.h"
#include "opa/wire.h"

/* A port's blocks of FABRIC_CHANNELS. */
enum opa_channel_map {
    OPA_SL_TO_SC,
    OPA_SC_TO_SL,
    OPA_SC_TO_VLT,
    OPA_SC_TO_VLNT,
    OPA_SC_TO_SC, /* at port 0: what all of a switch's ports were given before it went live */
};

enum {
    OPA_MFT_PARTS = OPA_MFT_POSITION_PORTS / FABRIC_MFT_POSITION,
    /* SC 15 is for management, so the last label takes another that falls on the same VL. */
    OPA_SC_OF_LAST_LABEL = 23,
};

static inline uint8_t opa_sc_of(unsigned label)
{
    return label == OPA_MANAGEMENT_SC ? OPA_SC_OF_LAST_LABEL : (uint8_t)label;
}

static inline uint8_t opa_label_of(unsigned sc)
{
    return sc == OPA_SC_OF_LAST_LABEL ? OPA_MANAGEMENT_SC : (uint8_t)sc;
}

void opa_read_block(enum fabric_table_kind kind, uint32_t number, const uint8_t *data,
                    union fabric_block *to);
void opa_write_block(enum fabric_table_kind kind, uint32_t number, uint8_t *data,
                     const void *block);

#endif
