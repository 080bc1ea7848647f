/* opa/family.h - Omni-Path, as a table of the operations in ib/family.h. */
#ifndef FM_OPA_FAMILY_H
#define FM_OPA_FAMILY_H

#include "fabric/blocks.h"
#include "ib/codes.h"
#include "ib/family.h"
#include "opa/wire.h"

extern const struct ib_family opa_omni_path;

/* The family, of the two, whose MADs have this base version. */
const struct ib_family *opa_family_of(uint8_t base_version);
/* Also knows InfiniBand's. */
const char *opa_attribute_name(uint16_t attribute);

/* Omni-Path's codes for MTUs, which continue InfiniBand's. */

enum {
    OPA_MTU_8192 = 6,
    OPA_LARGE_MTU = 8192,
    OPA_LARGEST_MTU = 10240,
};

/* Decoding takes a code that is out of range as the nearest valid one; encoding rounds down. */
static inline uint16_t opa_mtu_bytes(unsigned code)
{
    if (code >= OPA_MTU_10240)
        return OPA_LARGEST_MTU;
    return code == OPA_MTU_8192 ? OPA_LARGE_MTU : ib_mtu_bytes(code);
}

static inline unsigned opa_mtu_code(unsigned bytes)
{
    if (bytes >= OPA_LARGEST_MTU)
        return OPA_MTU_10240;
    return bytes >= OPA_LARGE_MTU ? OPA_MTU_8192 : ib_mtu_code(bytes);
}

/* tables.c: the tables of an Omni-Path port as its node holds them, made from the model. */

/* Writes one block of an attribute as it is on the wire, or returns false if the port has no such
 * block or it is not known.
 *
 *   attribute                      port                   index
 *   OPA_ATTR_SL_TO_SC, _SC_TO_SL   an end port            0
 *   OPA_ATTR_SC_TO_VLT, _VLNT      one with a link, or 0  0
 *   OPA_ATTR_BUFFER_CONTROL        one with a link        0
 *   UMAD_SM_ATTR_VL_ARB_TABLE      one with a link        the section
 *   OPA_ATTR_SC_TO_SC              a switch's exit        the number of the port of entry
 *   UMAD_SM_ATTR_MCAST_FT          a switch's port 0      the block x 4 + the position */
bool opa_table_block(const struct fabric *fabric, fabric_port_id port, uint16_t attribute,
                     uint32_t index, uint8_t *data);

#endif
