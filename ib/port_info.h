/* ib/port_info.h - InfiniBand's PortInfo attribute, for ib_infiniband. */
#ifndef FM_IB_PORT_INFO_H
#define FM_IB_PORT_INFO_H

#include "ib/family.h"

bool ib_read_port_info(const uint8_t *data, const struct fabric_port_info *port0,
                       struct fabric_port_info *info);
void ib_write_port_info(uint8_t *data, const struct ib_port_change *change);
void ib_write_m_key(uint8_t *data, const struct fabric_m_key *key);

#endif
