/* sim/model/sma.h - each node's subnet management agent, as strict as firmware. */
#ifndef FM_SIM_MODEL_SMA_H
#define FM_SIM_MODEL_SMA_H

#include "sim/model/link.h"
#include "sim/model/packet.h"

/* Takes an SMP over: it waits in the node's VL15 buffer, and is then served. */
void sim_sma_receive(struct sim *sim, struct sim_packet *packet);

/* One Get or Set as it is being served. */
struct sim_smp {
    struct sim *sim;
    struct sim_packet *packet;
    fabric_node_id node;
    fabric_port_id end_port; /* that it came to */
    bool set;
    bool hide_m_key;
    uint32_t modifier;
    uint8_t *data; /* the request's, and then the response's */

    /* A link that the Set takes down, once the response has had its chance to leave. */
    fabric_port_id link_to_drop;
    enum sim_link_cause cause;
};

/* Each serves one attribute and returns the status. A refused Set changes nothing. */
uint16_t sim_sma_port_info(struct sim_smp *smp);
uint16_t sim_sma_switch_info(struct sim_smp *smp);
uint16_t sim_sma_lft(struct sim_smp *smp);
uint16_t sim_sma_mft(struct sim_smp *smp);
uint16_t sim_sma_pkeys(struct sim_smp *smp);
uint16_t sim_sma_sl2vl(struct sim_smp *smp);
uint16_t sim_sma_vl_arbitration(struct sim_smp *smp);
uint16_t sim_sma_guids(struct sim_smp *smp);

/* Whether firmware would take this PortInfo Set. If not, the broken rule has been counted. */
bool sim_sma_port_set_is_valid(const struct sim_smp *smp, fabric_port_id port);

/* The port that a number in the modifier means: on a host, 0 is the port the SMP came to. */
fabric_port_id sim_sma_port(const struct sim_smp *smp, unsigned number);
/* Refuses a modifier that names something the node does not have. */
uint16_t sim_sma_beyond_capacity(const struct sim_smp *smp);
uint16_t sim_sma_unsupported(const struct sim_smp *smp);

#endif
