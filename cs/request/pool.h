/* cs/request/pool.h - a fixed pool of request contexts, found again by a hash of their transaction
 * id. Not locked: each requester has its own. */
#ifndef FM_CS_REQUEST_POOL_H
#define FM_CS_REQUEST_POOL_H

#include "cs/request/retry.h"

#include <stdbool.h>

/* For a request whose destination is not known yet, such as the far end of a cable. */
#define CS_NO_TARGET UINT32_MAX

/* Says what to send, not the bytes: those are made for each send, from what is known by then. */
struct cs_request {
    const void *kind;
    uint32_t target; /* a small number for each node, or CS_NO_TARGET */
    uint32_t subject;
    uint32_t index;
    uint16_t least_wait_ms;
    uint8_t most_sends; /* 0 for the whole schedule */
};

struct cs_context {
    struct cs_request request;
    struct cs_retry retry;
    uint32_t tid;
    uint32_t echo; /* for the sender: what a true reply must repeat */
    cs_time first_sent;
    cs_time sent;
    cs_time wait;
    cs_time deadline;
    bool in_window;
    bool had_last_try;
    bool reply_possible;

    /* Private to the pool. */
    bool in_use;
    struct cs_context *next;
};

struct cs_pool;

/* The ids of pools with different 'space' numbers (0-15) never meet. */
struct cs_pool *cs_pool_create(unsigned size, unsigned space);
void cs_pool_destroy(struct cs_pool *pool);

/* A zeroed context with a fresh id, or NULL if all are in use. */
struct cs_context *cs_pool_take(struct cs_pool *pool);
void cs_pool_give(struct cs_pool *pool, struct cs_context *context);
/* Gives the context a fresh id; the old one is no longer found. */
void cs_pool_renew(struct cs_pool *pool, struct cs_context *context);
struct cs_context *cs_pool_find(const struct cs_pool *pool, uint32_t tid);

unsigned cs_pool_used(const struct cs_pool *pool);
/* Walks the contexts in use, starting from NULL. Giving the current one back is allowed. */
struct cs_context *cs_pool_next(const struct cs_pool *pool, const struct cs_context *after);

#endif
