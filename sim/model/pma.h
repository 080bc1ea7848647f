/* sim/model/pma.h - port counters, and what the families' performance agents share. */
#ifndef FM_SIM_MODEL_PMA_H
#define FM_SIM_MODEL_PMA_H

#include "sim/model/packet.h"

/* In the order of their bits in InfiniBand's CounterSelect. */
enum sim_counter {
    SIM_SYMBOL_ERRORS,
    SIM_LINK_RECOVERIES,
    SIM_LINK_DOWNS,
    SIM_RCV_ERRORS,
    SIM_REMOTE_ERRORS,
    SIM_RELAY_ERRORS,
    SIM_XMIT_DISCARDS,
    SIM_XMIT_CONSTRAINT_ERRORS,
    SIM_RCV_CONSTRAINT_ERRORS,
    SIM_INTEGRITY_ERRORS,
    SIM_BUFFER_OVERRUNS,
    SIM_VL15_DROPS,
    SIM_XMIT_DATA,
    SIM_RCV_DATA,
    SIM_XMIT_PACKETS,
    SIM_RCV_PACKETS,
    SIM_XMIT_WAIT,
    SIM_COUNTERS,
};

/* InfiniBand shows each counter twice, and the two are cleared apart. */
struct sim_counters {
    uint64_t narrow[SIM_COUNTERS];
    uint64_t wide[SIM_COUNTERS];
};

/* As they are now, with the traffic up to this moment. */
struct sim_counters *sim_counters_of(struct sim *sim, fabric_port_id port);
/* Writes a counter that stops at the field's largest value. */
void sim_put_counter(uint8_t *data, ib_field field, uint64_t value);
void sim_pma_put_class_info(uint8_t *data, uint8_t version);

/* Takes the packet over. */
void sim_pma_receive(struct sim *sim, struct sim_packet *packet);
void sim_pma_count_link_down(struct sim *sim, fabric_port_id port);

#endif
