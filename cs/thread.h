/* cs/thread.h - threads, and driving a state machine with one. */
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

#endif
