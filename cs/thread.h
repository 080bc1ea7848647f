/* cs/thread.h - threads: one to drive a state machine, or several to share a computation. */
#ifndef FM_CS_THREAD_H
#define FM_CS_THREAD_H

#include "cs/machine.h"

#include <pthread.h>

/* Aborts if no thread can be made. 'name' shows in ps and debuggers. */
pthread_t cs_thread_start(const char *name, void *(*body)(void *argument), void *argument);

struct cs_driver;

/* Runs the machine on a thread of its own, by the real clock. */
struct cs_driver *cs_driver_start(struct cs_machine machine);
/* Waits for the machine's current step to end, and frees the driver. */
void cs_driver_stop(struct cs_driver *driver);
const char *cs_driver_name(const struct cs_driver *driver);
/* For how long the machine has been inside one step with no sign of progress; 0 while it waits.
 * Only one thread may ask. */
cs_time cs_driver_busy_for(struct cs_driver *driver, cs_time now);

enum {
    CS_MOST_WORKERS = 16
};

/* How many workers are worth starting for about this many simple steps. */
unsigned cs_workers_for(uint64_t steps);

/* Calls 'work' once for each piece, and returns when all are done. The calling thread is worker 0.
 * Which worker gets a piece is left to chance, so results must not depend on it. */
void cs_parallel(unsigned workers, uint32_t pieces,
                 void (*work)(void *context, unsigned worker, uint32_t piece), void *context);

#endif
