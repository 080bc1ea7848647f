/* sim/model/client.h - the kernel's side of a umad file: agents, sends in flight, and receiving. */
#ifndef FM_SIM_MODEL_CLIENT_H
#define FM_SIM_MODEL_CLIENT_H

#include "sim/model/packet.h"

enum {
    SIM_AGENTS = UMAD_CA_MAX_AGENTS,
    SIM_SEND_BUCKETS = 32,
};

struct sim_agent {
    uint32_t tid_high; /* 0 while the slot is free */
    struct sim_registration registration;
};

static inline bool sim_class_has_oui(unsigned mgmt_class)
{
    return mgmt_class >= UMAD_CLASS_VENDOR_RANGE2_START &&
           mgmt_class <= UMAD_CLASS_VENDOR_RANGE2_END;
}

static inline bool sim_is_wire(const struct sim_agent *agent)
{
    return agent->registration.mgmt_class == SIM_WIRE_CLASS;
}

/* A send that waits for its response, or for the acknowledgement of its segments. */
struct sim_send {
    struct sim_timer timer;
    struct sim_send *next;
    struct sim_client *client;
    int agent;
    struct sim_address address;
    cs_time timeout;
    unsigned retries_left;
    bool acknowledged;
    uint32_t segments_sent;    /* to a program that acknowledges them itself */
    struct sim_packet *packet; /* each try sends a copy */
};

struct sim_client {
    struct sim *sim;
    struct sim_client *next; /* on the same port */
    fabric_port_id port;
    uint32_t serial;
    uint32_t qpn; /* for all but SMPs */
    bool holds_issm;

    struct sim_agent *agents;
    size_t agent_slots;
    struct sim_send *sends[SIM_SEND_BUCKETS];
    struct sim_transfer *transfers; /* that are being put together */
    struct sim_message *oldest, *newest;
    size_t waiting;
    unsigned events;
    void (*wake)(void *context);
    void *context;
};

/* Like sim_close(), but the fabric does not notice. */
void sim_client_free(struct sim_client *client);
bool sim_client_has_agent(const struct sim_client *client, int agent);
/* Queues a message with 'length' bytes of 'mad', and wakes the client. */
void sim_client_hand(struct sim_client *client, struct sim_message header, const uint8_t *mad);
/* Tells the port's clients that it has changed. 'events' may be 0. */
void sim_clients_notify(struct sim *sim, fabric_port_id port, unsigned events);

/* Takes over a packet that no firmware wants. */
void sim_clients_receive(struct sim *sim, struct sim_packet *packet);
/* Whether a client on the port that the response came to is waiting for it. */
bool sim_client_awaits(const struct sim *sim, const struct sim_packet *response);

/* The client's request in flight that has the transaction id and class of 'mad', or NULL. */
struct sim_send *sim_send_find_request(const struct sim_client *client, const uint8_t *mad);
void sim_send_finish(struct sim_send *send);
/* Tells the sender of an RMPP transfer that all of it has arrived. */
void sim_send_acknowledge(struct sim *sim, const struct sim_packet *transfer);
/* Goes on with the transfer that a program's own RMPP acknowledgement is for. */
void sim_send_take_ack(struct sim_client *client, const struct sim_packet *ack);
/* Ends the sends of one agent, or with a negative 'agent' of all. */
void sim_sends_cancel(struct sim_client *client, int agent);

#endif
