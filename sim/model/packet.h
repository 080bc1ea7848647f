/* sim/model/packet.h - MADs on the wire, and the dispatcher that carries them.
 * A packet's whole way is decided when it leaves; it then arrives after the delay. */
#ifndef FM_SIM_MODEL_PACKET_H
#define FM_SIM_MODEL_PACKET_H

#include "sim/model/model.h"

struct sim_grh {
    bool present;
    uint8_t hop_limit;
    uint8_t traffic_class;
    uint32_t flow_label;
    uint8_t source[SIM_GID_SIZE];
    uint8_t destination[SIM_GID_SIZE];
};

struct sim_packet {
    struct sim_timer timer;
    fabric_port_id from; /* an end port */
    fabric_port_id at;   /* the port by which it arrives */
    uint16_t slid, dlid;
    uint32_t source_qp, destination_qp;
    uint8_t sl;
    uint16_t pkey;
    struct sim_grh grh;
    bool segmented; /* stands for all the segments of an RMPP transfer */

    /* Not on the wire: what the simulator needs in order to blame fairly. */
    uint32_t sender; /* the client's serial number, or 0 for a node */
    cs_time written_at;
    fabric_port_id shown_port; /* whose state a PortInfo response shows, or FABRIC_NONE */
    uint32_t shown_change;

    size_t length;
    size_t room; /* at least the length; what lies between is zero */
    uint8_t mad[];
};

/* Zeroed, with room for at least 'room' bytes. */
struct sim_packet *sim_packet_create(fabric_port_id from, size_t length, size_t room);
struct sim_packet *sim_packet_copy(const struct sim_packet *packet);

/* Addresses a packet that has arrived to its sender, as coming from the node itself. */
void sim_packet_turn_back(struct sim *sim, struct sim_packet *packet);

/* These three take the packet over. 'wait' is added to the delay. */
void sim_packet_send(struct sim *sim, struct sim_packet *packet, cs_time wait);
/* Turns a Get or Set that has arrived into its response, and sends that back. */
void sim_packet_answer(struct sim *sim, struct sim_packet *packet, uint16_t status, cs_time wait);
void sim_packet_drop(struct sim *sim, struct sim_packet *packet, enum sim_drop reason);

/* Follows a directed route out or back, and sets 'at', the hop pointer and the return path. */
enum sim_drop sim_directed_route(struct sim *sim, struct sim_packet *packet);
/* Why the kernel would refuse to send this directed-route SMP from 'port', or NULL. */
const char *sim_directed_fault(const struct sim *sim, fabric_port_id port, const uint8_t *mad);

static inline const struct sim_mad_format *sim_format(const struct sim *sim, const uint8_t *mad)
{
    const struct sim_mad_format *own = sim->family->format;

    return ib_get(mad, IB_MAD_BASE_VERSION) == own->base_version ? own : &sim_ib_format;
}

/* How much of 'length' bytes one packet carries, with its padding if the format has any. */
static inline size_t sim_wire_length(const struct sim *sim, const uint8_t *mad, size_t length)
{
    const struct sim_mad_format *format = sim_format(sim, mad);

    return format->variable_length && length < format->size ? length : format->size;
}

static inline uint8_t sim_method(const uint8_t *mad)
{
    return (uint8_t)ib_get(mad, IB_MAD_METHOD);
}

static inline bool sim_is_response(const uint8_t *mad)
{
    return (sim_method(mad) & UMAD_METHOD_RESP_MASK) || sim_method(mad) == UMAD_METHOD_TRAP_REPRESS;
}

static inline bool sim_is_get_or_set(const uint8_t *mad)
{
    return sim_method(mad) == UMAD_METHOD_GET || sim_method(mad) == UMAD_METHOD_SET;
}

static inline bool sim_is_directed(const uint8_t *mad)
{
    return ib_get(mad, IB_MAD_CLASS) == UMAD_CLASS_SUBN_DIRECTED_ROUTE;
}

static inline bool sim_is_smp_class(uint64_t mgmt_class)
{
    return mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE || mgmt_class == UMAD_CLASS_SUBN_LID_ROUTED;
}

#endif
