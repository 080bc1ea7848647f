#include "cs/thread.h"

#include "cs/alloc.h"

#include <sched.h>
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

enum {
    STEPS_WORTH_A_THREAD = 200000
};

struct task {
    void (*work)(void *context, unsigned worker, uint32_t piece);
    void *context;
    uint32_t pieces;
    atomic_uint next_piece;
    atomic_uint next_worker;
};

unsigned cs_workers_for(uint64_t steps)
{
    uint64_t wanted = CS_MIN(steps / STEPS_WORTH_A_THREAD, CS_MOST_WORKERS);
    cpu_set_t cores;

    if (wanted < 2 || sched_getaffinity(0, sizeof(cores), &cores) != 0)
        return 1;
    return CS_MIN((unsigned)wanted, (unsigned)CPU_COUNT(&cores));
}

static void take_pieces(struct task *task, unsigned worker)
{
    for (uint32_t piece; (piece = atomic_fetch_add(&task->next_piece, 1)) < task->pieces;)
        task->work(task->context, worker, piece);
}

static void *help(void *argument)
{
    struct task *task = argument;

    take_pieces(task, atomic_fetch_add(&task->next_worker, 1));
    return NULL;
}

void cs_parallel(unsigned workers, uint32_t pieces,
                 void (*work)(void *context, unsigned worker, uint32_t piece), void *context)
{
    struct task task = {.work = work, .context = context, .pieces = pieces, .next_worker = 1};
    pthread_t helpers[CS_MOST_WORKERS];
    unsigned started = 0;

    while (started + 1 < CS_MIN(workers, CS_MOST_WORKERS))
        helpers[started++] = cs_thread_start("worker", help, &task);
    take_pieces(&task, 0);
    while (started)
        pthread_join(helpers[--started], NULL);
}
