#include "ib/mad.h"

#include "cs/alloc.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* Few, or the largest burst that there ever was would stay in memory. */
    MOST_SPARE = 16,
    LONGEST_TABLE = 64 << 20,
};

struct ib_mad_pool {
    pthread_mutex_t lock;
    struct ib_mad *spare;
    unsigned spare_count;
};

void ib_mad_start(uint8_t *mad, size_t length, uint8_t version, uint8_t mgmt_class, uint8_t method,
                  uint16_t attribute, uint32_t tid)
{
    memset(mad, 0, length);
    ib_put(mad, IB_MAD_BASE_VERSION, version);
    ib_put(mad, IB_MAD_CLASS, mgmt_class);
    ib_put(mad, IB_MAD_CLASS_VERSION, version);
    ib_put(mad, IB_MAD_METHOD, method);
    ib_put(mad, IB_MAD_TID_LOW, tid);
    ib_put(mad, IB_MAD_ATTRIBUTE, attribute);
}

struct ib_mad_pool *ib_mad_pool_create(void)
{
    struct ib_mad_pool *pool = cs_alloc(1, sizeof(*pool));

    pthread_mutex_init(&pool->lock, NULL);
    return pool;
}

void ib_mad_pool_destroy(struct ib_mad_pool *pool)
{
    while (pool->spare) {
        struct ib_mad *mad = pool->spare;

        pool->spare = mad->next_free;
        free(mad);
    }
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}

static bool is_long_table(const uint8_t *data, size_t length)
{
    return length > IB_MAD_MAX && length <= LONGEST_TABLE &&
           ib_get(data, IB_MAD_CLASS) == UMAD_CLASS_SUBN_ADM &&
           ib_get(data, IB_MAD_METHOD) == UMAD_SA_METHOD_GET_TABLE_RESP;
}

struct ib_mad *ib_mad_take(struct ib_mad_pool *pool, const void *data, size_t length)
{
    pthread_mutex_lock(&pool->lock);
    struct ib_mad *mad = pool->spare;
    if (mad) {
        pool->spare = mad->next_free;
        pool->spare_count--;
    }
    pthread_mutex_unlock(&pool->lock);

    if (!mad)
        mad = cs_alloc_raw(1, sizeof(*mad));
    mad->pool = pool;
    mad->from = (struct ib_address){0};
    mad->returned = false;
    mad->length = CS_MIN(length, IB_MAD_MAX);
    memcpy(mad->data, data, mad->length);
    mad->whole = is_long_table(data, length) ? cs_copy(data, length, 1) : NULL;
    mad->whole_length = mad->whole ? length : 0;

    bool is_small = length && ib_get(data, IB_MAD_BASE_VERSION) == UMAD_BASE_VERSION;
    size_t size = is_small ? IB_MAD_SIZE : IB_MAD_MAX;
    if (mad->length < size)
        memset(mad->data + mad->length, 0, size - mad->length);
    return mad;
}

void ib_mad_release(void *buffer)
{
    struct ib_mad *mad = buffer;
    struct ib_mad_pool *pool = mad->pool;

    free(mad->whole);
    pthread_mutex_lock(&pool->lock);
    bool keep = pool->spare_count < MOST_SPARE;
    if (keep) {
        mad->next_free = pool->spare;
        pool->spare = mad;
        pool->spare_count++;
    }
    pthread_mutex_unlock(&pool->lock);
    if (!keep)
        free(mad);
}
