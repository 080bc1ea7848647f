#include "cs/thread.h"

#include "cs/alloc.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct cs_driver {
    struct cs_machine machine;
    pthread_t thread;
    atomic_bool stopping;
    _Atomic cs_time step_began; /* CS_NEVER between steps */
    cs_time progress_seen;
};

pthread_t cs_thread_start(const char *name, void *(*body)(void *argument), void *argument)
{
    pthread_t thread;
    int cause = pthread_create(&thread, NULL, body, argument);

    if (cause) {
        fprintf(stderr, "cannot start the %s thread: %s\n", name, strerror(cause));
        abort();
    }
    pthread_setname_np(thread, name);
    return thread;
}

static void *drive(void *argument)
{
    struct cs_driver *driver = argument;

    while (!driver->stopping) {
        cs_time now = cs_now();

        driver->step_began = now;
        cs_time due = driver->machine.run(driver->machine.self, now);
        driver->step_began = CS_NEVER;
        if (due > now)
            cs_wakeup_wait(driver->machine.wakeup, due);
    }
    return NULL;
}

struct cs_driver *cs_driver_start(struct cs_machine machine)
{
    struct cs_driver *driver = cs_alloc(1, sizeof(*driver));

    driver->machine = machine;
    driver->step_began = CS_NEVER;
    driver->thread = cs_thread_start(machine.name, drive, driver);
    return driver;
}

void cs_driver_stop(struct cs_driver *driver)
{
    driver->stopping = true;
    cs_wakeup_signal(driver->machine.wakeup);
    pthread_join(driver->thread, NULL);
    free(driver);
}

cs_time cs_driver_busy_for(struct cs_driver *driver, cs_time now)
{
    if (driver->machine.has_progressed && atomic_exchange(driver->machine.has_progressed, false))
        driver->progress_seen = now;

    cs_time began = driver->step_began;
    began = CS_MAX(began, driver->progress_seen);

    return now > began ? now - began : 0;
}

const char *cs_driver_name(const struct cs_driver *driver)
{
    return driver->machine.name;
}
