/* ib/vendor.h - reads the attributes that only Mellanox's devices have. */
#ifndef FM_IB_VENDOR_H
#define FM_IB_VENDOR_H

#include "fabric/attributes.h"
#include "ib/vendor_wire.h"

#define IB_ADVICE_ON_ADAPTIVE_ROUTING                                                            \
    "Before you take over, put `routing_engine updn`, `ar_mode 0`, `shield_mode 0` and "         \
    "`hbf_sl_mask 0` into the opensm.conf of the old SM and of its standbys, send each SIGHUP, " \
    "and let the master sweep."

/* The fabric_vendor_attribute bits of a GeneralInfo. */
uint8_t ib_read_general_info(const uint8_t *data);
/* Whether MlnxExtPortInfo may be asked for, even of a device that has no GeneralInfo. */
bool ib_may_run_fdr10(const struct fabric_node_info *node);
bool ib_read_planes(const uint8_t *data, enum fabric_node_type type);

/* These are for ARInfo and PrivateLFTInfo. The first two give fabric_forwarding bits: those that
 * the attribute can show, and those that it does. */
uint8_t ib_forwarding_in(uint16_t attribute);
uint8_t ib_read_forwarding(uint16_t attribute, const uint8_t *data);
void ib_clear_forwarding(uint16_t attribute, uint8_t *data);

/* The highest index in a VirtualizationInfo, or 0 if it is not enabled. */
unsigned ib_read_virtual_port_top(const uint8_t *data);
/* Of VPortState's first block, but for the physical function. */
unsigned ib_count_active_virtual_ports(const uint8_t *data);

#endif
