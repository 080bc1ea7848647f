#include "sm/admission/orders.h"

#include "cs/alloc.h"
#include "cs/mailbox.h"
#include "cs/text.h"

#include <pthread.h>
#include <stdlib.h>

enum request {
    ORDER,
    REQUEST_KINDS,
};

/* Each order has its own outcome, so the mailbox only counts them, and each lies in the slot of its
 * ticket. The sweep owns the slots after the last that was served, up to 'taken'. */
struct sm_orders {
    struct cs_mailbox *mailbox;
    uint64_t taken;

    pthread_mutex_t lock; /* guards posting, and the slots that the sweep does not own */
    struct sm_order slots[SM_MOST_ORDERS];
};

static struct sm_order *slot_of(struct sm_orders *orders, uint64_t ticket)
{
    return &orders->slots[ticket % SM_MOST_ORDERS];
}

static uint64_t last_served(struct sm_orders *orders)
{
    return cs_mailbox_served(orders->mailbox, ORDER);
}

struct sm_orders *sm_orders_create(struct cs_wakeup *wakeup)
{
    struct sm_orders *orders = cs_alloc(1, sizeof(*orders));

    orders->mailbox = cs_mailbox_create(REQUEST_KINDS, wakeup);
    pthread_mutex_init(&orders->lock, NULL);
    return orders;
}

void sm_orders_destroy(struct sm_orders *orders)
{
    cs_mailbox_destroy(orders->mailbox);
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
    uint64_t placed = cs_mailbox_posted(orders->mailbox, ORDER);
    if (placed - last_served(orders) < SM_MOST_ORDERS / 2) {
        *slot_of(orders, placed + 1) = order;
        ticket = cs_mailbox_post(orders->mailbox, ORDER, 0);
    }
    pthread_mutex_unlock(&orders->lock);
    return ticket;
}

bool sm_orders_outcome(struct sm_orders *orders, uint64_t ticket, struct sm_order *outcome)
{
    pthread_mutex_lock(&orders->lock);
    bool is_over = ticket <= last_served(orders);

    if (ticket + SM_MOST_ORDERS <= cs_mailbox_posted(orders->mailbox, ORDER))
        *outcome = (struct sm_order){.state = SM_ORDER_FAILED,
                                     .said = {"the outcome is forgotten; see fmctl holds"}};
    else if (is_over)
        *outcome = *slot_of(orders, ticket);
    pthread_mutex_unlock(&orders->lock);
    return is_over;
}

bool sm_orders_are_waiting(struct sm_orders *orders)
{
    return cs_mailbox_posted(orders->mailbox, ORDER) != last_served(orders);
}

void sm_orders_take(struct sm_orders *orders)
{
    orders->taken = cs_mailbox_posted(orders->mailbox, ORDER);
}

static bool is_over(const struct sm_order *order)
{
    return order->state == SM_ORDER_DONE || order->state == SM_ORDER_FAILED;
}

struct sm_order *sm_orders_next(struct sm_orders *orders, const struct sm_order *after)
{
    for (uint64_t ticket = last_served(orders) + 1; ticket <= orders->taken; ticket++) {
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
    uint64_t served = last_served(orders);

    while (served < orders->taken && is_over(slot_of(orders, served + 1)))
        served++;
    cs_mailbox_serve(orders->mailbox, ORDER, served);
}
