/* cs/machine.h - how a state machine is driven: by a thread, or by a test in virtual time. */
#ifndef FM_CS_MACHINE_H
#define FM_CS_MACHINE_H

#include "cs/clock.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

/* Tells a machine's driver that there is new input. Safe from any thread. */
struct cs_wakeup;

struct cs_wakeup *cs_wakeup_create(void);
void cs_wakeup_destroy(struct cs_wakeup *wakeup);
void cs_wakeup_signal(struct cs_wakeup *wakeup);
/* Waits for a signal until the real clock reaches 'deadline'. Returns whether one has come since
 * the last wait. */
bool cs_wakeup_wait(struct cs_wakeup *wakeup, cs_time deadline);

struct cs_machine {
    const char *name;
    struct cs_wakeup *wakeup;
    /* Does what is due, without waiting, and returns when it is next due. The driver calls it
     * again at that time, or sooner if the wakeup is signalled. */
    cs_time (*run)(void *self, cs_time now);
    void *self;
    /* May be NULL. A long step keeps setting it, to show that it is alive. */
    atomic_bool *has_progressed;
};

/* ---- A bounded queue that carries pointers from any thread to one machine ---- */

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
