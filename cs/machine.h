/* cs/machine.h - how a state machine is driven: by a thread, or by a test in virtual time. */
#ifndef FM_CS_MACHINE_H
#define FM_CS_MACHINE_H

#include "cs/clock.h"

#include <stdatomic.h>
#include <stdbool.h>

/* Tells a machine's driver that there is new input. Safe from any thread. */
struct cs_bell;

struct cs_bell *cs_bell_create(void);
void cs_bell_destroy(struct cs_bell *bell);
void cs_bell_ring(struct cs_bell *bell);
/* Whether the bell has rung since the last take or wait. */
bool cs_bell_take(struct cs_bell *bell);
/* Returns when the bell has rung or the real clock reaches 'deadline'. */
void cs_bell_wait(struct cs_bell *bell, cs_time deadline);

struct cs_machine {
    const char *name;
    struct cs_bell *bell;
    /* Does what is due, without waiting, and returns when it is next due. The driver calls it
     * again at that time, or sooner if the bell rings. */
    cs_time (*run)(void *self, cs_time now);
    void *self;
    /* May be NULL. A step that computes for long sets it again and again, to show that it is alive.
     */
    atomic_bool *has_progressed;
};

#endif
