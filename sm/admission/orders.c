#include "sm/admission/orders.h"

#include "cs/alloc.h"
#include "cs/text.h"

#include <pthread.h>
#include <stdlib.h>

/* Tickets count from 1. The sweep owns the slots of those after 'returned', up to 'taken'. */
struct sm_orders {
    struct cs_wakeup *wakeup;
    uint64_t taken;

    pthread_mutex_t lock; /* guards the two counts, and the slots that the sweep does not own */
    uint64_t placed;
    uint64_t returned;
    struct sm_order slots[SM_MOST_ORDERS];
};

static struct sm_order *slot_of(struct sm_orders *orders, uint64_t ticket)
{
    return &orders->slots[ticket % SM_MOST_ORDERS];
}

struct sm_orders *sm_orders_create(struct cs_wakeup *wakeup)
{
    struct sm_orders *orders = cs_alloc(1, sizeof(*orders));

    orders->wakeup = wakeup;
    pthread_mutex_init(&orders->lock, NULL);
    return orders;
}

void sm_orders_destroy(struct sm_orders *orders)
{
    pthread_mutex_destroy(&orders->lock);
    free(orders);
}

/* Half of the slots keep outcomes until they have been fetched. */
uint64_t sm_orders_place(struct sm_orders *orders, enum sm_order_kind kind, const char *name)
{
    struct sm_order order = {.kind = kind};
    uint64_t ticket = 0;

    cs_text_clean(order.name, sizeof(order.name), name, SIZE_MAX);
    pthread_mutex_lock(&orders->lock);
    if (orders->placed - orders->returned < SM_MOST_ORDERS / 2) {
        ticket = ++orders->placed;
        *slot_of(orders, ticket) = order;
    }
    pthread_mutex_unlock(&orders->lock);
    cs_wakeup_signal(orders->wakeup);
    return ticket;
}

bool sm_orders_outcome(struct sm_orders *orders, uint64_t ticket, struct sm_order *outcome)
{
    pthread_mutex_lock(&orders->lock);
    bool is_over = ticket <= orders->returned;

    if (ticket + SM_MOST_ORDERS <= orders->placed)
        *outcome = (struct sm_order){.state = SM_ORDER_FAILED,
                                     .said = {"the outcome is forgotten; see fmctl holds"}};
    else if (is_over)
        *outcome = *slot_of(orders, ticket);
    pthread_mutex_unlock(&orders->lock);
    return is_over;
}

static uint64_t placed_so_far(struct sm_orders *orders)
{
    pthread_mutex_lock(&orders->lock);
    uint64_t placed = orders->placed;
    pthread_mutex_unlock(&orders->lock);
    return placed;
}

bool sm_orders_are_waiting(struct sm_orders *orders)
{
    return placed_so_far(orders) != orders->returned;
}

void sm_orders_take(struct sm_orders *orders)
{
    orders->taken = placed_so_far(orders);
}

static bool is_over(const struct sm_order *order)
{
    return order->state == SM_ORDER_DONE || order->state == SM_ORDER_FAILED;
}

struct sm_order *sm_orders_next(struct sm_orders *orders, const struct sm_order *after)
{
    for (uint64_t ticket = orders->returned + 1; ticket <= orders->taken; ticket++) {
        struct sm_order *order = slot_of(orders, ticket);

        if (!after && !is_over(order))
            return order;
        if (order == after)
            after = NULL;
    }
    return NULL;
}

void sm_orders_return(struct sm_orders *orders)
{
    pthread_mutex_lock(&orders->lock);
    while (orders->returned < orders->taken && is_over(slot_of(orders, orders->returned + 1)))
        orders->returned++;
    pthread_mutex_unlock(&orders->lock);
}
