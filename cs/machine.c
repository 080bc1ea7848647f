#include "cs/machine.h"

#include "cs/alloc.h"

#include <pthread.h>
#include <stdlib.h>
#include <time.h>

struct cs_wakeup {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool signalled;
};

struct cs_wakeup *cs_wakeup_create(void)
{
    struct cs_wakeup *wakeup = cs_alloc(1, sizeof(*wakeup));

    pthread_mutex_init(&wakeup->lock, NULL);
    pthread_cond_init(&wakeup->changed, NULL);
    return wakeup;
}

void cs_wakeup_destroy(struct cs_wakeup *wakeup)
{
    pthread_cond_destroy(&wakeup->changed);
    pthread_mutex_destroy(&wakeup->lock);
    free(wakeup);
}

void cs_wakeup_signal(struct cs_wakeup *wakeup)
{
    pthread_mutex_lock(&wakeup->lock);
    bool was_signalled = wakeup->signalled;
    wakeup->signalled = true;
    pthread_mutex_unlock(&wakeup->lock);
    if (!was_signalled)
        pthread_cond_signal(&wakeup->changed);
}

bool cs_wakeup_wait(struct cs_wakeup *wakeup, cs_time deadline)
{
    struct timespec until = {
        .tv_sec = (time_t)(deadline / CS_SECOND),
        .tv_nsec = (long)(deadline % CS_SECOND) * 1000,
    };
    bool timed_out = deadline == 0;

    pthread_mutex_lock(&wakeup->lock);
    while (!wakeup->signalled && !timed_out) {
        if (deadline == CS_NEVER)
            pthread_cond_wait(&wakeup->changed, &wakeup->lock);
        else
            timed_out =
                pthread_cond_clockwait(&wakeup->changed, &wakeup->lock, CLOCK_MONOTONIC, &until);
    }
    bool was_signalled = wakeup->signalled;
    wakeup->signalled = false;
    pthread_mutex_unlock(&wakeup->lock);
    return was_signalled;
}
