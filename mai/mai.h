/* mai/mai.h - the management interface: sends MADs, and sorts incoming ones by named filters.
 * Safe from any thread. What carries the MADs is a real port (mai/link.h) or a simulator. */
#ifndef FM_MAI_MAI_H
#define FM_MAI_MAI_H

#include "cs/counters.h"
#include "cs/machine.h"
#include "ib/family.h"

#include <stdatomic.h>

struct mai_transport {
    /* If no reply comes within 'wait', the MAD is to be delivered back, marked as returned.
     * A 'wait' of 0 expects no reply. */
    bool (*send)(void *context, const struct ib_address *to, const uint8_t *mad, size_t length,
                 cs_time wait);
    void *context;
};

struct mai_header {
    uint8_t base_version;
    uint8_t mgmt_class;
    uint8_t class_version;
    uint8_t method;
    uint16_t attribute;
    uint8_t tid_space; /* the bits of the transaction id's lower half above its serial */
};

/* For filters that are made before the family is known. */
#define MAI_ANY_VERSION ((struct mai_header){0, 0xff, 0, 0xff, 0xffff, 0})

enum mai_event {
    MAI_ARRIVED,  /* a request or a response from the fabric */
    MAI_RETURNED, /* a send of ours that failed */
};

struct mai_filter {
    const char *name;
    enum mai_event event;
    struct mai_header value;
    struct mai_header mask; /* the bits of 'value' that must match */
    struct cs_queue *queue; /* gets a struct ib_mad for each match; when full, they are dropped */
    atomic_bool *flag; /* set at each match, for an owner that is busy computing; may be NULL */
};

struct mai;

struct mai *mai_create(struct cs_counters *counters);
/* Every filter must have been deleted, and every MAD released. */
void mai_destroy(struct mai *mai);
/* Call it before any thread sends. */
void mai_set_transport(struct mai *mai, struct mai_transport transport);

/* InfiniBand until the port opens. It is set before the first MAD passes, and then stays. */
void mai_set_family(struct mai *mai, const struct ib_family *family);
const struct ib_family *mai_family(struct mai *mai);

/* A MAD goes to the oldest filter that matches. False if the name is taken. */
bool mai_create_filter(struct mai *mai, const struct mai_filter *filter);
/* Deletes the filters that feed the queue, and then the queue with the MADs on it. */
void mai_destroy_queue(struct mai *mai, struct cs_queue *queue);

/* A family that has a P_Key for management sends with that, whatever 'to' says. */
bool mai_send(struct mai *mai, const struct ib_address *to, const uint8_t *mad, size_t length,
              cs_time wait);

/* For transports: where buffers come from, and where they are handed in. */
struct ib_mad_pool *mai_buffers(struct mai *mai);
void mai_deliver(struct mai *mai, struct ib_mad *mad);

#endif
