/* cs/queue.h - a bounded queue that carries pointers from any thread to one machine. */
#ifndef FM_CS_QUEUE_H
#define FM_CS_QUEUE_H

#include "cs/machine.h"

#include <stddef.h>

struct cs_queue;

/* Each push signals 'wakeup', which must outlive the queue. */
struct cs_queue *cs_queue_create(size_t capacity, struct cs_wakeup *wakeup);
/* Hands what is still queued to 'release'. */
void cs_queue_destroy(struct cs_queue *queue, void (*release)(void *item));
/* False if the queue is full; the caller then still owns the item. */
bool cs_queue_push(struct cs_queue *queue, void *item);
/* NULL if the queue is empty. */
void *cs_queue_pop(struct cs_queue *queue);

#endif
