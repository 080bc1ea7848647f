#include "sa/exchange.h"

#include "cs/alloc.h"
#include "cs/machine.h"
#include "store/store.h"

#include <pthread.h>
#include <stdlib.h>

enum {
    MOST_TRAPS = 1024
};

struct sa_exchange {
    pthread_mutex_t lock; /* also keeps a wakeup from being signalled after its owner withdrew it */
    struct cs_wakeup *sweep_wakeup;
    struct cs_wakeup *sa_wakeup;
    struct sa_updates *updates;
    struct store *_Atomic offer;
    struct cs_queue *traps;
};

void sa_mcast_members_release(struct sa_mcast_members *members)
{
    if (members && atomic_fetch_sub(&members->references, 1) == 1)
        free(members);
}

void sa_updates_release(struct sa_updates *updates)
{
    if (!updates || atomic_fetch_sub(&updates->references, 1) != 1)
        return;
    for (size_t i = 0; i < updates->mlid_count; i++)
        sa_mcast_members_release(updates->members[i]);
    free((void *)updates->members);
    free(updates->aliases);
    free(updates);
}

struct sa_exchange *sa_exchange_create(struct cs_wakeup *wakeup)
{
    struct sa_exchange *exchange = cs_alloc(1, sizeof(*exchange));

    pthread_mutex_init(&exchange->lock, NULL);
    exchange->sa_wakeup = wakeup;
    exchange->traps = cs_queue_create(MOST_TRAPS, wakeup);
    return exchange;
}

void sa_exchange_destroy(struct sa_exchange *exchange)
{
    sa_updates_release(exchange->updates);
    store_destroy(exchange->offer);
    cs_queue_destroy(exchange->traps, free);
    pthread_mutex_destroy(&exchange->lock);
    free(exchange);
}

void sa_exchange_watch_updates(struct sa_exchange *exchange, struct cs_wakeup *wakeup)
{
    pthread_mutex_lock(&exchange->lock);
    exchange->sweep_wakeup = wakeup;
    pthread_mutex_unlock(&exchange->lock);
}

struct sa_updates *sa_exchange_updates(struct sa_exchange *exchange)
{
    pthread_mutex_lock(&exchange->lock);
    struct sa_updates *updates = exchange->updates;
    if (updates)
        atomic_fetch_add(&updates->references, 1);
    pthread_mutex_unlock(&exchange->lock);
    return updates;
}

void sa_exchange_post_updates(struct sa_exchange *exchange, struct sa_updates *updates)
{
    pthread_mutex_lock(&exchange->lock);
    struct sa_updates *old = exchange->updates;
    exchange->updates = updates;
    if (exchange->sweep_wakeup)
        cs_wakeup_signal(exchange->sweep_wakeup);
    pthread_mutex_unlock(&exchange->lock);
    sa_updates_release(old);
}

void sa_exchange_announce_snapshot(struct sa_exchange *exchange)
{
    cs_wakeup_signal(exchange->sa_wakeup);
}

void sa_exchange_post_trap(struct sa_exchange *exchange, const uint8_t notice[SA_TRAP_SIZE])
{
    uint8_t *copy = cs_copy(notice, SA_TRAP_SIZE, 1);

    if (!cs_queue_push(exchange->traps, copy))
        free(copy);
}

uint8_t *sa_exchange_take_trap(struct sa_exchange *exchange)
{
    return cs_queue_pop(exchange->traps);
}

void sa_exchange_post_offer(struct sa_exchange *exchange, struct store *offer)
{
    store_destroy(atomic_exchange(&exchange->offer, offer));
    sa_exchange_announce_snapshot(exchange);
}

struct store *sa_exchange_take_offer(struct sa_exchange *exchange)
{
    return exchange->offer ? atomic_exchange(&exchange->offer, NULL) : NULL;
}
