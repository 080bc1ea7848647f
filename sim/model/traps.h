/* sim/model/traps.h - the traps that nodes send to their subnet manager.
 * An end port holds one trap of each number, and repeats it until it is repressed. */
#ifndef FM_SIM_MODEL_TRAPS_H
#define FM_SIM_MODEL_TRAPS_H

#include "sim/model/packet.h"

/* What a trap tells, in neither family's format. */
struct sim_notice {
    uint16_t number;
    fabric_port_id subject;
    bool new_description;

    /* Of the packet that had a bad key. */
    uint16_t slid, dlid, pkey;
    uint8_t method;
    uint16_t attribute;
    uint32_t modifier;
    uint64_t m_key;
};

/* Writes the type, producer and number, with which both families' Notices start. */
void sim_notice_begin(const struct sim *sim, const struct sim_notice *notice, uint8_t *data);

/* A trap about 'port'. It leaves once the change in hand is complete. */
void sim_trap_raise(struct sim *sim, fabric_port_id port, uint16_t number);
void sim_trap_send_now(struct sim *sim, fabric_port_id port, uint16_t number);
void sim_trap_new_description(struct sim *sim, fabric_port_id port);
/* These two also count the violation in the PortInfo of the port that 'packet' came to. */
void sim_trap_bad_m_key(struct sim *sim, const struct sim_packet *packet);
void sim_trap_bad_pkey(struct sim *sim, const struct sim_packet *packet, bool by_switch_filter);

void sim_trap_repress(struct sim *sim, const struct sim_packet *packet);
void sim_traps_forget(struct sim *sim, fabric_port_id port);

#endif
