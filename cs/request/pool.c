#include "cs/request/pool.h"

#include "cs/alloc.h"

#include <stdlib.h>

enum {
    SERIAL_BITS = 28,
    BUCKETS_PER_CONTEXT = 2,
};

struct cs_pool {
    struct cs_context *contexts;
    struct cs_context *free;
    struct cs_context **buckets;
    unsigned size;
    unsigned used;
    uint32_t space;
    uint32_t serial;
};

struct cs_pool *cs_pool_create(unsigned size, unsigned space)
{
    struct cs_pool *pool = cs_alloc(1, sizeof(*pool));

    pool->size = size;
    pool->space = space;
    pool->contexts = cs_alloc(size, sizeof(*pool->contexts));
    pool->buckets = cs_alloc(size * BUCKETS_PER_CONTEXT, sizeof(struct cs_context *));
    for (unsigned i = size; i > 0; i--) {
        pool->contexts[i - 1].next = pool->free;
        pool->free = &pool->contexts[i - 1];
    }
    return pool;
}

void cs_pool_destroy(struct cs_pool *pool)
{
    free(pool->buckets);
    free(pool->contexts);
    free(pool);
}

static struct cs_context **bucket_of(const struct cs_pool *pool, uint32_t tid)
{
    return &pool->buckets[tid % (pool->size * BUCKETS_PER_CONTEXT)];
}

static void hash_with_fresh_id(struct cs_pool *pool, struct cs_context *context)
{
    pool->serial = (pool->serial + 1) % (1U << SERIAL_BITS);
    context->tid = pool->space << SERIAL_BITS | pool->serial;

    struct cs_context **bucket = bucket_of(pool, context->tid);
    context->next = *bucket;
    *bucket = context;
}

static void unhash(struct cs_pool *pool, const struct cs_context *context)
{
    struct cs_context **link = bucket_of(pool, context->tid);

    while (*link != context)
        link = &(*link)->next;
    *link = context->next;
}

struct cs_context *cs_pool_take(struct cs_pool *pool)
{
    struct cs_context *context = pool->free;

    if (!context)
        return NULL;
    pool->free = context->next;
    pool->used++;
    *context = (struct cs_context){.in_use = true};
    hash_with_fresh_id(pool, context);
    return context;
}

void cs_pool_give(struct cs_pool *pool, struct cs_context *context)
{
    unhash(pool, context);
    context->in_use = false;
    context->next = pool->free;
    pool->free = context;
    pool->used--;
}

void cs_pool_renew(struct cs_pool *pool, struct cs_context *context)
{
    unhash(pool, context);
    hash_with_fresh_id(pool, context);
}

struct cs_context *cs_pool_find(const struct cs_pool *pool, uint32_t tid)
{
    struct cs_context *context = *bucket_of(pool, tid);

    while (context && context->tid != tid)
        context = context->next;
    return context;
}

unsigned cs_pool_used(const struct cs_pool *pool)
{
    return pool->used;
}

struct cs_context *cs_pool_next(const struct cs_pool *pool, const struct cs_context *after)
{
    for (size_t i = after ? (size_t)(after - pool->contexts) + 1 : 0; i < pool->size; i++) {
        if (pool->contexts[i].in_use)
            return &pool->contexts[i];
    }
    return NULL;
}
