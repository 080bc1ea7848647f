/* sim/model/forward.h - where the programmed tables take a LID-routed packet.
 * Real packets and the verdict both go this way, so the verdict judges what is delivered. */
#ifndef FM_SIM_MODEL_FORWARD_H
#define FM_SIM_MODEL_FORWARD_H

#include "sim/model/model.h"

enum {
    SIM_LONGEST_ROUTE = 255
};

struct sim_flow {
    uint16_t dlid;
    bool management; /* on VL15, which needs no Active port, lane or P_Key */
    uint8_t sl;
    uint16_t pkey; /* 0 to pass every filter */
};

/* One link crossed: the port by which the packet left, and its lane. */
struct sim_hop {
    fabric_port_id out;
    uint8_t vl;
    uint8_t channel; /* what names the lane in the packet, if its SL does not */
};

struct sim_trail {
    fabric_port_id end; /* the port by which it came to its last node */
    unsigned length;
    struct sim_hop hops[SIM_LONGEST_ROUTE];
};

bool sim_owns_lid(const struct sim *sim, fabric_port_id end_port, uint16_t lid);
/* Whether the end port may send and receive anything but SMPs. */
bool sim_carries_data(const struct sim *sim, fabric_port_id end_port);

/* Looks the LID up in the table of the switch that the packet entered by 'in'. */
enum sim_drop sim_forward_exit(const struct sim *sim, uint16_t dlid, fabric_port_id in,
                               fabric_port_id *out);
/* Takes a packet that entered its node by 'in' over the link at 'hop->out', and sets its lane.
 * 'hop->channel' starts as that of the hop before, if there is one. */
enum sim_drop sim_forward_cross(struct sim *sim, const struct sim_flow *flow, fabric_port_id in,
                                struct sim_hop *hop);
/* The whole way from an end port. */
enum sim_drop sim_forward(struct sim *sim, const struct sim_flow *flow, fabric_port_id from,
                          struct sim_trail *trail);

#endif
