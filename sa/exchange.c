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
    pthread_mutex_t lock; /* also keeps a bell from being rung after its owner withdrew it */
    struct cs_bell *sweep_bell;
    struct cs_bell *sa_bell;
    struct sa_wishes *wishes;
    struct store *_Atomic offer;
    size_t first_trap;
    size_t trap_count;
    uint8_t traps[MOST_TRAPS][SA_TRAP_SIZE];
};

void sa_audience_release(struct sa_audience *audience)
{
    if (audience && atomic_fetch_sub(&audience->references, 1) == 1)
        free(audience);
}

void sa_wishes_release(struct sa_wishes *wishes)
{
    if (!wishes || atomic_fetch_sub(&wishes->references, 1) != 1)
        return;
    for (size_t i = 0; i < wishes->mlid_count; i++)
        sa_audience_release(wishes->audiences[i]);
    free((void *)wishes->audiences);
    free(wishes->aliases);
    free(wishes);
}

struct sa_exchange *sa_exchange_create(void)
{
    struct sa_exchange *exchange = cs_alloc(1, sizeof(*exchange));

    pthread_mutex_init(&exchange->lock, NULL);
    return exchange;
}

void sa_exchange_destroy(struct sa_exchange *exchange)
{
    sa_wishes_release(exchange->wishes);
    store_destroy(exchange->offer);
    pthread_mutex_destroy(&exchange->lock);
    free(exchange);
}

static void ring(struct cs_bell *bell)
{
    if (bell)
        cs_bell_ring(bell);
}

void sa_exchange_watch_wishes(struct sa_exchange *exchange, struct cs_bell *bell)
{
    pthread_mutex_lock(&exchange->lock);
    exchange->sweep_bell = bell;
    pthread_mutex_unlock(&exchange->lock);
}

void sa_exchange_watch_fabric(struct sa_exchange *exchange, struct cs_bell *bell)
{
    pthread_mutex_lock(&exchange->lock);
    exchange->sa_bell = bell;
    pthread_mutex_unlock(&exchange->lock);
}

struct sa_wishes *sa_exchange_wishes(struct sa_exchange *exchange)
{
    pthread_mutex_lock(&exchange->lock);
    struct sa_wishes *wishes = exchange->wishes;
    if (wishes)
        atomic_fetch_add(&wishes->references, 1);
    pthread_mutex_unlock(&exchange->lock);
    return wishes;
}

void sa_exchange_post_wishes(struct sa_exchange *exchange, struct sa_wishes *wishes)
{
    pthread_mutex_lock(&exchange->lock);
    struct sa_wishes *old = exchange->wishes;
    exchange->wishes = wishes;
    ring(exchange->sweep_bell);
    pthread_mutex_unlock(&exchange->lock);
    sa_wishes_release(old);
}

void sa_exchange_announce_snapshot(struct sa_exchange *exchange)
{
    pthread_mutex_lock(&exchange->lock);
    ring(exchange->sa_bell);
    pthread_mutex_unlock(&exchange->lock);
}

void sa_exchange_post_trap(struct sa_exchange *exchange, const uint8_t notice[SA_TRAP_SIZE])
{
    pthread_mutex_lock(&exchange->lock);
    if (exchange->trap_count < MOST_TRAPS) {
        size_t slot = (exchange->first_trap + exchange->trap_count++) % MOST_TRAPS;

        memcpy(exchange->traps[slot], notice, SA_TRAP_SIZE);
        ring(exchange->sa_bell);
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
