#include "cs/orders.h"

#include "cs/alloc.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* Each order lies in the slot of its ticket. Half of the slots keep outcomes until they have been
 * fetched. */
struct cs_orders {
    struct cs_wakeup *wakeup;
    size_t slot_count, size;
    char *slots;

    pthread_mutex_t lock; /* guards changing these, and the slots that the machine does not own */
    _Atomic uint64_t placed, served;
};

struct cs_orders *cs_orders_create(size_t most, size_t size, struct cs_wakeup *wakeup)
{
    struct cs_orders *orders = cs_alloc(1, sizeof(*orders));

    orders->wakeup = wakeup;
    orders->slot_count = 2 * most;
    orders->size = size;
    orders->slots = cs_alloc(orders->slot_count, size);
    pthread_mutex_init(&orders->lock, NULL);
    return orders;
}

void cs_orders_destroy(struct cs_orders *orders)
{
    pthread_mutex_destroy(&orders->lock);
    free(orders->slots);
    free(orders);
}

void *cs_orders_at(struct cs_orders *orders, uint64_t ticket)
{
    return orders->slots + ticket % orders->slot_count * orders->size;
}

uint64_t cs_orders_place(struct cs_orders *orders, const void *order)
{
    uint64_t ticket = 0;

    pthread_mutex_lock(&orders->lock);
    if (orders->placed - orders->served < orders->slot_count / 2) {
        memcpy(cs_orders_at(orders, orders->placed + 1), order, orders->size);
        ticket = ++orders->placed;
    }
    pthread_mutex_unlock(&orders->lock);
    if (ticket)
        cs_wakeup_signal(orders->wakeup);
    return ticket;
}

bool cs_orders_outcome(struct cs_orders *orders, uint64_t ticket, void *order)
{
    pthread_mutex_lock(&orders->lock);
    bool is_served = ticket <= orders->served;

    if (is_served && ticket + orders->slot_count > orders->placed)
        memcpy(order, cs_orders_at(orders, ticket), orders->size);
    pthread_mutex_unlock(&orders->lock);
    return is_served;
}

uint64_t cs_orders_placed(struct cs_orders *orders)
{
    return orders->placed;
}

uint64_t cs_orders_served(struct cs_orders *orders)
{
    return orders->served;
}

void cs_orders_serve(struct cs_orders *orders, uint64_t ticket)
{
    pthread_mutex_lock(&orders->lock);
    orders->served = ticket;
    pthread_mutex_unlock(&orders->lock);
}
