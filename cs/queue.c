/* The queue of cs/machine.h. */
#include "cs/machine.h"

#include "cs/alloc.h"

#include <pthread.h>
#include <stdlib.h>

struct cs_queue {
    pthread_mutex_t lock;
    struct cs_wakeup *wakeup;
    void **items;
    size_t capacity;
    size_t head;
    size_t count;
};

struct cs_queue *cs_queue_create(size_t capacity, struct cs_wakeup *wakeup)
{
    struct cs_queue *queue = cs_alloc(1, sizeof(*queue));

    pthread_mutex_init(&queue->lock, NULL);
    queue->wakeup = wakeup;
    queue->items = cs_alloc(capacity, sizeof(*queue->items));
    queue->capacity = capacity;
    return queue;
}

void cs_queue_destroy(struct cs_queue *queue, void (*release)(void *item))
{
    void *item;

    while ((item = cs_queue_pop(queue)))
        release(item);
    pthread_mutex_destroy(&queue->lock);
    free(queue->items);
    free(queue);
}

bool cs_queue_push(struct cs_queue *queue, void *item)
{
    pthread_mutex_lock(&queue->lock);
    bool fits = queue->count < queue->capacity;
    if (fits)
        queue->items[(queue->head + queue->count++) % queue->capacity] = item;
    pthread_mutex_unlock(&queue->lock);
    if (fits)
        cs_wakeup_signal(queue->wakeup);
    return fits;
}

void *cs_queue_pop(struct cs_queue *queue)
{
    void *item = NULL;

    pthread_mutex_lock(&queue->lock);
    if (queue->count) {
        item = queue->items[queue->head];
        queue->head = (queue->head + 1) % queue->capacity;
        queue->count--;
    }
    pthread_mutex_unlock(&queue->lock);
    return item;
}
