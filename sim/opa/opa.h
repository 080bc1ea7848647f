/* sim/opa/opa.h - Omni-Path's HFIs and switches: their state, and the parts of sim_omni_path. */
#ifndef FM_SIM_OPA_OPA_H
#define FM_SIM_OPA_OPA_H

#include "opa/wire.h"
#include "sim/model/forward.h"
#include "sim/model/sma.h"

enum {
    SIM_OPA_DATA_VLS = 8
};

enum sim_opa_map {
    SIM_OPA_SL_TO_SC, /* these two on end ports only */
    SIM_OPA_SC_TO_SL,
    SIM_OPA_SC_TO_VLT,
    SIM_OPA_SC_TO_VLNT,
    SIM_OPA_MAPS,
};

struct sim_opa_port {
    uint8_t info[OPA_PORT_INFO_SIZE]; /* less the fields that the model holds */
    uint8_t maps[SIM_OPA_MAPS][OPA_MAP_SIZE];
    uint8_t buffers[OPA_BUFFER_CONTROL_SIZE];
    uint8_t *sc_to_sc; /* one map for each ingress port; NULL while all are the identity */

    cs_time neighbor_normal_at; /* CS_NEVER until the other end is Armed */
    bool config_started;
    bool bounced; /* its link or its node has restarted since configuration last started */
    bool has_dropped;
    bool forbidden; /* its switch never allows it to manage */
    bool led;
};

struct sim_opa_node {
    uint8_t switch_info[OPA_SWITCH_INFO_SIZE]; /* less the fields that the model holds */
    struct sim_table congestion;
};

struct sim_opa {
    struct sim_opa_port *ports;
    struct sim_opa_node *nodes;
};

/* A field of an attribute, and where the model keeps it. */
struct sim_opa_shared_field {
    ib_field wire, model;
};

static inline struct sim_opa_port *sim_opa_port(const struct sim *sim, fabric_port_id port)
{
    return &((struct sim_opa *)sim->family_state)->ports[port];
}

static inline struct sim_opa_node *sim_opa_node(const struct sim *sim, fabric_node_id node)
{
    return &((struct sim_opa *)sim->family_state)->nodes[node];
}

static inline uint64_t sim_opa_get(const struct sim *sim, fabric_port_id port, ib_field field)
{
    return ib_get(sim_opa_port(sim, port)->info, field);
}

static inline void sim_opa_put(struct sim *sim, fabric_port_id port, ib_field field, uint64_t value)
{
    ib_put(sim_opa_port(sim, port)->info, field, value);
}

/* These are described in sim/model/family.h. */
void sim_opa_build(struct sim *sim);
void sim_opa_release(struct sim *sim);
void sim_opa_reset(struct sim *sim, fabric_node_id node);
void sim_opa_leave_junk(struct sim *sim);
bool sim_opa_leave_adaptive(struct sim *sim, fabric_node_id node, unsigned modes);
void sim_opa_forbid_sm(struct sim *sim, fabric_port_id port);
void sim_opa_link_up(struct sim *sim, fabric_port_id port);
void sim_opa_link_down(struct sim *sim, fabric_port_id port, enum sim_link_cause cause, bool asked);
bool sim_opa_ends_agree(const struct sim *sim, fabric_port_id port);
unsigned sim_opa_mtu(const struct sim *sim, struct sim_hop hop);
enum sim_drop sim_opa_take_lane(const struct sim *sim, const struct sim_flow *flow,
                                fabric_port_id in, struct sim_hop *hop);
enum sim_drop sim_opa_leave_lane(const struct sim *sim, struct sim_hop hop);
uint16_t sim_opa_serve(struct sim_smp *smp);
bool sim_opa_write_trap(const struct sim *sim, const struct sim_notice *notice,
                        struct sim_packet *packet);

/* What a port holds at power-on, and a switch's external port again whenever its link comes up. */
void sim_opa_reset_link_settings(struct sim *sim, fabric_port_id port);
void sim_opa_reset_pkeys(struct sim *sim, fabric_port_id port, bool may_manage);

void sim_opa_map_reset(uint8_t *map);
/* For packets that come in by port number 'ingress' and leave by 'out'. */
unsigned sim_opa_next_sc(const struct sim *sim, unsigned ingress, fabric_port_id out, unsigned sc);
void sim_opa_write_sc_to_sc(struct sim *sim, unsigned ingress, fabric_port_id out,
                            const uint8_t *map);
bool sim_opa_has_credits(const struct sim *sim, fabric_port_id port, unsigned vl);

#endif
