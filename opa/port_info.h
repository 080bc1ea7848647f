/* opa/port_info.h - Omni-Path's PortInfo and PortStateInfo, for opa_omni_path. */
#ifndef FM_OPA_PORT_INFO_H
#define FM_OPA_PORT_INFO_H

#include "ib/family.h"

bool opa_read_port_info(const uint8_t *data, const struct fabric_port_info *port0,
                        struct fabric_port_info *info);
void opa_write_port_info(uint8_t *data, const struct ib_port_change *change);
void opa_write_m_key(uint8_t *data, const struct fabric_m_key *key);

void opa_read_state(const uint8_t *data, uint8_t *image);
void opa_write_state(uint8_t *data, enum fabric_port_state state);

const char *opa_doubt_neighbour(const uint8_t *image, const struct ib_node_reply *reply);
const char *opa_refuse_link(const uint8_t *image, const uint8_t *far_image);

#endif
