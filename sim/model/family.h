/* sim/model/family.h - all that InfiniBand and Omni-Path nodes do differently.
 * What both have, such as LIDs, states, keys and forwarding tables, is kept once, in InfiniBand's
 * layout. A family keeps the rest for itself, and translates to and from its own wire format. */
#ifndef FM_SIM_MODEL_FAMILY_H
#define FM_SIM_MODEL_FAMILY_H

#include "ib/wire.h"
#include "sim/sim.h"

struct sim_flow;
struct sim_hop;
struct sim_notice;
struct sim_packet;
struct sim_smp;

enum sim_link_cause {
    SIM_LINK_FAULT,   /* the signal is lost */
    SIM_LINK_RESET,   /* a Set of PortState Down: the signal stays */
    SIM_LINK_RETRAIN, /* a Set of PortPhysicalState */
};

struct sim_mad_format {
    uint8_t base_version;
    size_t size; /* of one packet, at most */
    bool variable_length;
    ib_field dr_slid, dr_dlid;
    unsigned initial_path, return_path;
};

/* A member that is marked optional may be NULL. */
struct sim_family {
    /* Fills in what the fabric leaves unsaid, and powers every node on. */
    void (*build)(struct sim *sim);
    void (*release)(struct sim *sim); /* optional */
    /* The node loses all that was written. Capacities and capabilities stay. */
    void (*reset)(struct sim *sim, fabric_node_id node);
    /* Scatters stale and meaningless values over the whole fabric. */
    void (*leave_junk)(struct sim *sim);
    void (*forbid_sm)(struct sim *sim, fabric_port_id end_port);
    void (*cap_mtu)(struct sim *sim, fabric_port_id port, unsigned code);
    /* For sim_leave_adaptive(), with its result. */
    bool (*leave_adaptive)(struct sim *sim, fabric_node_id node, unsigned modes);

    /* Called for each end of a link, before its state changes. */
    void (*link_up)(struct sim *sim, fabric_port_id port);
    /* Optional. 'asked' is true at the end where the cause arose. */
    void (*link_down)(struct sim *sim, fabric_port_id port, enum sim_link_cause cause, bool asked);
    /* Whether both ends of the port's cable have the same MTUs and lanes. */
    bool (*ends_agree)(const struct sim *sim, fabric_port_id port);
    /* Only the active width and speed are filled in. */
    struct fabric_port_info (*signal)(const struct sim *sim, fabric_port_id port);
    /* The MTU code of the hop's lane. */
    unsigned (*mtu)(const struct sim *sim, struct sim_hop hop);

    /* Puts data that entered its node by 'in' on a lane of the cabled port 'hop->out'. The lane is
     * set even if the packet is dropped. */
    enum sim_drop (*take_lane)(const struct sim *sim, const struct sim_flow *flow,
                               fabric_port_id in, struct sim_hop *hop);
    /* Optional: whether the end port can make use of data that comes by this hop. */
    enum sim_drop (*leave_lane)(const struct sim *sim, struct sim_hop hop);

    const struct sim_mad_format *format; /* a MAD of another base version has InfiniBand's */
    /* Optional: judges an SMP whose way has been found. */
    enum sim_drop (*admit_smp)(struct sim *sim, const struct sim_packet *packet);
    /* The P_Key index that the kernel reports for a packet that has arrived. */
    uint16_t (*arrival_index)(struct sim *sim, const struct sim_packet *packet);
    /* The partition in which a host brings up IPoIB. */
    uint16_t (*ipoib_pkey)(struct sim *sim, fabric_port_id port);
    bool joins_send_only; /* or else as a full member, to a group that it only sends to */

    bool hides_sm_info; /* firmware answers SMInfo itself unless the port has IsSM */
    /* Turns the request's data into the response's, and returns the status. */
    uint16_t (*serve)(struct sim_smp *smp);
    /* The same for the performance agent. It may change the packet's length. */
    uint16_t (*serve_pma)(struct sim *sim, struct sim_packet *packet);
    unsigned data_unit; /* the bytes that PortXmitData counts as one */
    /* Writes versions, data and length into a trap. False if the port cannot send one now. */
    bool (*write_trap)(const struct sim *sim, const struct sim_notice *notice,
                       struct sim_packet *packet);
};

extern const struct sim_family sim_infiniband;
extern const struct sim_family sim_omni_path;
/* Both families' ports carry MADs of this format. */
extern const struct sim_mad_format sim_ib_format;

#endif
