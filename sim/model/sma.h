/* sim/model/sma.h - each node's subnet management agent, as strict as firmware. */
#ifndef FM_SIM_MODEL_SMA_H
#define FM_SIM_MODEL_SMA_H

#include "sim/model/link.h"
#include "sim/model/packet.h"

/* Takes an SMP over: it waits in the node's VL15 buffer, and is then served. */
void sim_sma_receive(struct sim *sim, struct sim_packet *packet);
/* False if the sender's own agent runs in its driver, and fails the write for its M_Key. */
bool sim_sma_admits_own(struct sim *sim, struct sim_packet *packet);

/* One Get or Set as it is being served. */
struct sim_smp {
    struct sim *sim;
    struct sim_packet *packet;
    fabric_node_id node;
    fabric_port_id end_port; /* that it came to */
    bool set;
    bool hide_m_key;
    bool unanswered; /* whatever the status */
    uint16_t attribute;
    uint32_t modifier;
    uint8_t *data; /* the request's, and then the response's */

    /* A link that the Set takes down, once the response has had its chance to leave. */
    fabric_port_id link_to_drop;
    enum sim_link_cause cause;
    bool drops_at_once; /* so that the response has no such chance */
};

/* The port that a number in the modifier means: on a host, 0 is the port the SMP came to. */
fabric_port_id sim_sma_port(const struct sim_smp *smp, unsigned number);
/* Refuses a modifier that names something the node does not have. */
uint16_t sim_sma_beyond_capacity(const struct sim_smp *smp);
uint16_t sim_sma_unsupported(const struct sim_smp *smp);
/* Whether sim_refuse_set() has chosen this Set, which then counts as refused. */
bool sim_sma_is_chosen_for_refusal(const struct sim_smp *smp, uint32_t modifier);

/* The writes that both families have. They have been found valid. */

/* Takes the addresses, keys and counters of the end port from 'info', in InfiniBand's layout. */
void sim_write_addresses(struct sim *sim, fabric_port_id port, const uint8_t *info,
                         bool reregister);
/* Exchanges 'count' keys from index 'first' on with those at 'data', storing them if 'set'. */
void sim_exchange_pkeys(struct sim *sim, fabric_port_id port, size_t first, size_t count,
                        uint8_t *data, bool set);
void sim_write_lft_block(struct sim *sim, fabric_node_id node, unsigned block,
                         const uint8_t *exits);
/* Sets 'count' masks of 16 ports, from that position on, for the MLID 'index' above the first. */
void sim_write_mft_masks(struct sim *sim, fabric_node_id node, unsigned index, unsigned position,
                         unsigned count, uint64_t ports);
void sim_write_lft_top(struct sim *sim, fabric_node_id node, unsigned top);
void sim_write_switch_lifetime(struct sim *sim, fabric_node_id node, unsigned lifetime);
/* Sets the port Active, whatever its state. */
void sim_write_active(struct sim *sim, fabric_port_id port);

#endif
