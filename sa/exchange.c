#include "sa/exchange.h"

#include "cs/alloc.h"
#include "store/store.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_TRAPS = 1024
};

struct sa_exchange {
    pthread_mutex_t lock; /* also keeps a wakeup from being signalled after its owner withdrew it */
    struct cs_wakeup *sweep_wakeup;
    struct cs_wakeup *sa_wakeup;
    struct sa_updates *updates;
    struct store *_Atomic offer;
    size_t first_trap;
    size_t trap_count;
    uint8_t traps[MOST_TRAPS][SA_TRAP_SIZE];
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

struct sa_exchange *sa_exchange_create(void)
{
    struct sa_exchange *exchange = cs_alloc(1, sizeof(*exchange));

    pthread_mutex_init(&exchange->lock, NULL);
    return exchange;
}

void sa_exchange_destroy(struct sa_exchange *exchange)
{
    sa_updates_release(exchange->updates);
    store_destroy(exchange->offer);
    pthread_mutex_destroy(&exchange->lock);
    free(exchange);
}

static void wake(struct cs_wakeup *wakeup)
{
    if (wakeup)
        cs_wakeup_signal(wakeup);
}

void sa_exchange_watch_updates(struct sa_exchange *exchange, struct cs_wakeup *wakeup)
{
    pthread_mutex_lock(&exchange->lock);
    exchange->sweep_wakeup = wakeup;
    pthread_mutex_unlock(&exchange->lock);
}

void sa_exchange_watch_fabric(struct sa_exchange *exchange, struct cs_wakeup *wakeup)
{
    pthread_mutex_lock(&exchange->lock);
    exchange->sa_wakeup = wakeup;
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
    wake(exchange->sweep_wakeup);
    pthread_mutex_unlock(&exchange->lock);
    sa_updates_release(old);
}

void sa_exchange_announce_snapshot(struct sa_exchange *exchange)
{
    pthread_mutex_lock(&exchange->lock);
    wake(exchange->sa_wakeup);
    pthread_mutex_unlock(&exchange->lock);
}

void sa_exchange_post_trap(struct sa_exchange *exchange, const uint8_t notice[SA_TRAP_SIZE])
{
    pthread_mutex_lock(&exchange->lock);
    if (exchange->trap_count < MOST_TRAPS) {
        size_t slot = (exchange->first_trap + exchange->trap_count++) % MOST_TRAPS;

        memcpy(exchange->traps[slot], notice, SA_TRAP_SIZE);
        wake(exchange->sa_wakeup);
    }
    pthread_mutex_unlock(&exchange->lock);
}

bool sa_exchange_take_trap(struct sa_exchange *exchange, uint8_t notice[SA_TRAP_SIZE])
{
    pthread_mutex_lock(&exchange->lock);
    bool has_one = exchange->trap_count > 0;
    if (has_one) {
        memcpy(notice, exchange->traps[exchange->first_trap], SA_TRAP_SIZE);
        exchange->first_trap = (exchange->first_trap + 1) % MOST_TRAPS;
        exchange->trap_count--;
    }
    pthread_mutex_unlock(&exchange->lock);
    return has_one;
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
