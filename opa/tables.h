/* opa/tables.h - the tables of an Omni-Path port as its node holds them, made from the model. */
#ifndef FM_OPA_TABLES_H
#define FM_OPA_TABLES_H

#include "fabric/blocks.h"
#include "opa/wire.h"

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
