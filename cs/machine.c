#include "cs/machine.h"

#include "cs/alloc.h"

#include <pthread.h>
#include <stdlib.h>
#include <time.h>

struct cs_wakeup {
    pthread_mutex_t lock;
    pthread_cond_t rang;
    bool rung;
};

struct cs_wakeup *cs_wakeup_create(void)
{
    struct cs_wakeup *wakeup = cs_alloc(1, sizeof(*wakeup));
    pthread_condattr_t monotonic;

    pthread_mutex_init(&wakeup->lock, NULL);
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&wakeup->rang, &monotonic);
    pthread_condattr_destroy(&monotonic);
    return wakeup;
}

void cs_wakeup_destroy(struct cs_wakeup *wakeup)
{
    pthread_cond_destroy(&wakeup->rang);
    pthread_mutex_destroy(&wakeup->lock);
    free(wakeup);
}

void cs_wakeup_signal(struct cs_wakeup *wakeup)
{
    pthread_mutex_lock(&wakeup->lock);
    bool was_rung = wakeup->rung;
    wakeup->rung = true;
    pthread_mutex_unlock(&wakeup->lock);
    if (!was_rung)
        pthread_cond_signal(&wakeup->rang);
}

bool cs_wakeup_take(struct cs_wakeup *wakeup)
{
    pthread_mutex_lock(&wakeup->lock);
    bool rung = wakeup->rung;
    wakeup->rung = false;
    pthread_mutex_unlock(&wakeup->lock);
    return rung;
}

void cs_wakeup_wait(struct cs_wakeup *wakeup, cs_time deadline)
{
    struct timespec until = {
        .tv_sec = (time_t)(deadline / CS_SECOND),
        .tv_nsec = (long)(deadline % CS_SECOND) * 1000,
    };
    int timed_out = 0;

    pthread_mutex_lock(&wakeup->lock);
    while (!wakeup->rung && !timed_out) {
        if (deadline == CS_NEVER)
            pthread_cond_wait(&wakeup->rang, &wakeup->lock);
        else
            timed_out = pthread_cond_timedwait(&wakeup->rang, &wakeup->lock, &until);
    }
    wakeup->rung = false;
    pthread_mutex_unlock(&wakeup->lock);
}
