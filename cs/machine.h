/* cs/machine.h - how a state machine is driven: by a thread, or by a test in virtual time. */
#ifndef FM_CS_MACHINE_H
#define FM_CS_MACHINE_H

#include "cs/clock.h"

#include <stdatomic.h>
#include <stdbool.h>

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

#endif
