#include "cs/machine.h"

#include "cs/alloc.h"

#include <pthread.h>
#include <stdlib.h>
#include <time.h>

struct cs_bell {
    pthread_mutex_t lock;
    pthread_cond_t rang;
    bool rung;
};

struct cs_bell *cs_bell_create(void)
{
    struct cs_bell *bell = cs_alloc(1, sizeof(*bell));
    pthread_condattr_t monotonic;

    pthread_mutex_init(&bell->lock, NULL);
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&bell->rang, &monotonic);
    pthread_condattr_destroy(&monotonic);
    return bell;
}

void cs_bell_destroy(struct cs_bell *bell)
{
    pthread_cond_destroy(&bell->rang);
    pthread_mutex_destroy(&bell->lock);
    free(bell);
}

void cs_bell_ring(struct cs_bell *bell)
{
    pthread_mutex_lock(&bell->lock);
    bool was_rung = bell->rung;
    bell->rung = true;
    pthread_mutex_unlock(&bell->lock);
    if (!was_rung)
        pthread_cond_signal(&bell->rang);
}

bool cs_bell_take(struct cs_bell *bell)
{
    pthread_mutex_lock(&bell->lock);
    bool rung = bell->rung;
    bell->rung = false;
    pthread_mutex_unlock(&bell->lock);
    return rung;
}

void cs_bell_wait(struct cs_bell *bell, cs_time deadline)
{
    struct timespec until = {
        .tv_sec = (time_t)(deadline / CS_SECOND),
        .tv_nsec = (long)(deadline % CS_SECOND) * 1000,
    };
    int timed_out = 0;

    pthread_mutex_lock(&bell->lock);
    while (!bell->rung && !timed_out) {
        if (deadline == CS_NEVER)
            pthread_cond_wait(&bell->rang, &bell->lock);
        else
            timed_out = pthread_cond_timedwait(&bell->rang, &bell->lock, &until);
    }
    bell->rung = false;
    pthread_mutex_unlock(&bell->lock);
}
