/* ib/mad.h - management datagrams: the common header, and the buffers of those that are received.
 */
#ifndef FM_IB_MAD_H
#define FM_IB_MAD_H

#include "ib/wire.h"

#include <stdbool.h>
#include <stddef.h>

/* Omni-Path's MADs are the largest. A longer reassembled message is cut to this. */
enum {
    IB_MAD_MAX = 2048
};

/* Zeroes 'length' bytes and writes the common header. 'version' is the base and class version. */
void ib_mad_start(uint8_t *mad, size_t length, uint8_t version, uint8_t mgmt_class, uint8_t method,
                  uint16_t attribute, uint32_t tid);

/* The other end of a MAD. A reply must go to the request's address, whole. */
struct ib_address {
    uint16_t lid;
    uint32_t qp;
    uint8_t sl;
    uint8_t path_bits;
    uint16_t pkey_index;

    bool has_grh;
    uint8_t gid[16];
    uint8_t gid_index;
    uint8_t hop_limit;
    uint8_t traffic_class;
    uint32_t flow_label;
};

struct ib_mad {
    struct ib_mad_pool *pool;
    struct ib_mad *next_free;
    struct ib_address from;
    bool returned; /* one of our own sends that got no reply; only its header is there */
    size_t length;
    /* All of an SA's table that is too long for 'data', or NULL. */
    uint8_t *whole;
    size_t whole_length;
    uint8_t data[IB_MAD_MAX]; /* zero from 'length' up to its format's full size */
};

/* Safe from any thread. It must outlive its buffers. */
struct ib_mad_pool *ib_mad_pool_create(void);
void ib_mad_pool_destroy(struct ib_mad_pool *pool);

/* A buffer holding a copy of 'data'. */
struct ib_mad *ib_mad_take(struct ib_mad_pool *pool, const void *data, size_t length);
/* Takes a struct ib_mad; untyped so that it can empty a queue. */
void ib_mad_release(void *buffer);

#endif
