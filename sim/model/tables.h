/* sim/model/tables.h - the tables that nodes hold, and what they say before they are written. */
#ifndef FM_SIM_MODEL_TABLES_H
#define FM_SIM_MODEL_TABLES_H

#include "sim/model/model.h"

enum {
    SIM_MFT_BLOCK = 32,
    SIM_MFT_POSITION_PORTS = 16,
};

/* The 'size' bytes at 'offset', zero if never written. */
uint8_t *sim_table_at(struct sim_table *table, size_t offset, size_t size);
void sim_table_wipe(struct sim_table *table);
/* Frees all that the node and its ports hold. */
void sim_tables_wipe(struct sim *sim, fabric_node_id node);
/* Fills the switch's forwarding tables with junk. */
void sim_tables_spoil(struct sim *sim, fabric_node_id node);
/* A random one, from a range so small that some clash. */
uint16_t sim_stale_lid(struct sim *sim);

uint8_t sim_junk_exit(const struct sim *sim, fabric_node_id node, unsigned lid);
uint8_t sim_lft_entry(const struct sim *sim, fabric_node_id node, unsigned lid);
uint8_t *sim_lft_block(struct sim *sim, fabric_node_id node, unsigned block);

unsigned sim_mft_positions(const struct sim *sim, fabric_node_id node);
uint8_t *sim_mft_block(struct sim *sim, fabric_node_id node, unsigned block, unsigned position);
/* 'count' masks from that position on as one number, for the MLID 'index' above the first. */
uint64_t sim_mft_masks(struct sim *sim, fabric_node_id node, unsigned index, unsigned position,
                       unsigned count);

size_t sim_pkey_capacity(const struct sim *sim, fabric_port_id port);
/* The index of the port's key for that partition, a full member's if it has both; or -1. */
int sim_pkey_index(struct sim *sim, fabric_port_id port, uint16_t pkey);
/* That key itself, or 0. */
uint16_t sim_pkey_held(struct sim *sim, fabric_port_id port, uint16_t pkey);
/* A key of the end port that its switch port's table would filter out, or 0. */
uint16_t sim_pkey_missing_at_switch(struct sim *sim, fabric_port_id end_port);

#endif
