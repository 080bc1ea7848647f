/* opa/private.h - what the files of opa/ share. Each function is the member of struct ib_family
 * that has its name.
 *
 * A packet bears a service channel (SC) instead of its SL, and each link maps SCs to VLs. That map
 * cannot change on a live link, and a new SC for an SL fails the queue pairs that use it. So each
 * SL has an SC of its own, which travels on the VL of that
 * number, modulo the link's VLs. The SM counts SCs by an index from 0 to 15. */
#ifndef FM_OPA_PRIVATE_H
#define FM_OPA_PRIVATE_H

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
    /* SC 15 is for management, so the last index stands for another that falls on the same VL. */
    OPA_SC_OF_LAST_INDEX = 23,
};

static inline uint8_t opa_sc_of(unsigned index)
{
    return index == OPA_MANAGEMENT_SC ? OPA_SC_OF_LAST_INDEX : (uint8_t)index;
}

static inline uint8_t opa_sc_index(unsigned sc)
{
    return sc == OPA_SC_OF_LAST_INDEX ? OPA_MANAGEMENT_SC : (uint8_t)sc;
}

/* pma.c */
extern const struct ib_pma opa_pma;

/* frame.c */
size_t opa_frame(uint8_t *mad, const struct ib_smp *smp, uint32_t tid);
size_t opa_frame_batch(uint8_t *mad, struct ib_batch *batch, uint32_t tid);
size_t opa_frame_priority_trap(uint8_t *mad, fabric_lid own, uint32_t tid);
size_t opa_data_offset(const uint8_t *mad, size_t length);
size_t opa_reply_length(const uint8_t *mad);
uint32_t opa_echo(const uint8_t *mad);
uint16_t opa_pkey_index(const uint8_t *mad, uint16_t addressed);

/* tables.c */
void opa_read_block(enum fabric_table_kind kind, uint32_t number, const uint8_t *data,
                    union fabric_block *to);
void opa_write_block(enum fabric_table_kind kind, uint32_t number, uint8_t *data,
                     const void *block);
enum ib_block_plan opa_plan_channel(const struct fabric *fabric, struct ib_channel_block which,
                                    union fabric_block *block);
int opa_sc_index_of_sl(const struct fabric *fabric, fabric_port_id port, unsigned sl);
unsigned opa_mapped_vls(const struct fabric *fabric, fabric_port_id port);

#endif
