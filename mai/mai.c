#include "mai/mai.h"

#include "cs/alloc.h"
#include "cs/request/dispatch.h"

#include <assert.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

struct installed {
    char *name;
    enum mai_event event;
    uint64_t value;
    uint64_t mask;
    struct cs_queue *queue;
    atomic_bool *flag;
    cs_counter *matched;
    cs_counter *dropped;
};

struct mai {
    struct cs_counters *counters;
    struct ib_mad_pool *buffers;
    struct mai_transport transport;
    const struct ib_family *_Atomic family;
    cs_counter *sent, *send_failed, *received, *unmatched, *too_short;

    pthread_mutex_t lock; /* guards the filters */
    struct installed *filters;
    size_t filter_count;
    size_t filter_capacity;
};

struct mai *mai_create(struct cs_counters *counters)
{
    struct mai *mai = cs_alloc(1, sizeof(*mai));

    mai->counters = counters;
    mai->family = &ib_infiniband;
    mai->buffers = ib_mad_pool_create();
    mai->sent = cs_counters_get(counters, "mai.sent");
    mai->send_failed = cs_counters_get(counters, "mai.send_failed");
    mai->received = cs_counters_get(counters, "mai.received");
    mai->unmatched = cs_counters_get(counters, "mai.unmatched");
    mai->too_short = cs_counters_get(counters, "mai.too_short");
    pthread_mutex_init(&mai->lock, NULL);
    return mai;
}

void mai_destroy(struct mai *mai)
{
    assert(mai->filter_count == 0);
    pthread_mutex_destroy(&mai->lock);
    ib_mad_pool_destroy(mai->buffers);
    free(mai->filters);
    free(mai);
}

void mai_set_transport(struct mai *mai, struct mai_transport transport)
{
    mai->transport = transport;
}

void mai_set_family(struct mai *mai, const struct ib_family *family)
{
    mai->family = family;
}

const struct ib_family *mai_family(struct mai *mai)
{
    return mai->family;
}

static uint64_t pack(struct mai_header header)
{
    uint8_t bytes[] = {header.base_version, header.mgmt_class, header.class_version, header.method};

    return (ib_get(bytes, IB_BYTES(0, 4)) << 16 | header.attribute) << 8 | header.tid_space;
}

static struct installed *find_named(struct mai *mai, const char *name)
{
    for (size_t i = 0; i < mai->filter_count; i++) {
        if (strcmp(mai->filters[i].name, name) == 0)
            return &mai->filters[i];
    }
    return NULL;
}

bool mai_create_filter(struct mai *mai, const struct mai_filter *filter)
{
    pthread_mutex_lock(&mai->lock);
    bool is_new = !find_named(mai, filter->name);
    if (is_new) {
        *CS_APPEND(mai->filters, mai->filter_count, mai->filter_capacity) = (struct installed){
            .name = cs_strdup(filter->name),
            .event = filter->event,
            .value = pack(filter->value) & pack(filter->mask),
            .mask = pack(filter->mask),
            .queue = filter->queue,
            .flag = filter->flag,
            .matched = cs_counters_get(mai->counters, "filter.%s.matched", filter->name),
            .dropped = cs_counters_get(mai->counters, "filter.%s.dropped", filter->name),
        };
    }
    pthread_mutex_unlock(&mai->lock);
    return is_new;
}

void mai_destroy_queue(struct mai *mai, struct cs_queue *queue)
{
    size_t kept = 0;

    pthread_mutex_lock(&mai->lock);
    for (size_t i = 0; i < mai->filter_count; i++) {
        if (mai->filters[i].queue == queue)
            free(mai->filters[i].name);
        else
            mai->filters[kept++] = mai->filters[i];
    }
    mai->filter_count = kept;
    pthread_mutex_unlock(&mai->lock);
    cs_queue_destroy(queue, ib_mad_release);
}

bool mai_send(struct mai *mai, const struct ib_address *to, const uint8_t *mad, size_t length,
              cs_time wait)
{
    const struct ib_family *family = mai->family;
    struct ib_address address = *to;

    if (family->pkey_index)
        address.pkey_index = family->pkey_index(mad, to->pkey_index);

    bool sent = mai->transport.send(mai->transport.context, &address, mad, length, wait);
    cs_count(sent ? mai->sent : mai->send_failed);
    return sent;
}

struct ib_mad_pool *mai_buffers(struct mai *mai)
{
    return mai->buffers;
}

/* True if a queue took the MAD. */
static bool hand_to_filter(struct mai *mai, struct ib_mad *mad)
{
    enum mai_event event = mad->returned ? MAI_RETURNED : MAI_ARRIVED;
    uint64_t header = pack((struct mai_header){
        .base_version = ib_get(mad->data, IB_MAD_BASE_VERSION),
        .mgmt_class = ib_get(mad->data, IB_MAD_CLASS),
        .class_version = ib_get(mad->data, IB_MAD_CLASS_VERSION),
        .method = ib_get(mad->data, IB_MAD_METHOD),
        .attribute = ib_get(mad->data, IB_MAD_ATTRIBUTE),
        .tid_space = ib_get(mad->data, IB_MAD_TID_LOW) >> CS_TID_SERIAL_BITS,
    });

    for (size_t i = 0; i < mai->filter_count; i++) {
        const struct installed *filter = &mai->filters[i];

        if (filter->event == event && (header & filter->mask) == filter->value) {
            bool queued = cs_queue_push(filter->queue, mad);

            if (filter->flag)
                *filter->flag = true;
            cs_count(queued ? filter->matched : filter->dropped);
            return queued;
        }
    }
    cs_count(mai->unmatched);
    return false;
}

void mai_deliver(struct mai *mai, struct ib_mad *mad)
{
    bool taken = false;

    cs_count(mai->received);
    if (mad->length < IB_MAD_HEADER_SIZE) {
        cs_count(mai->too_short);
    } else {
        pthread_mutex_lock(&mai->lock);
        taken = hand_to_filter(mai, mad);
        pthread_mutex_unlock(&mai->lock);
    }
    if (!taken)
        ib_mad_release(mad);
}
