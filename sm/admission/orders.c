#include "sm/admission/orders.h"

#include "cs/alloc.h"
#include "cs/orders.h"
#include "cs/text.h"

#include <stdlib.h>

struct sm_orders {
    struct cs_orders *queue;
    uint64_t taken;
};

struct sm_orders *sm_orders_create(struct cs_wakeup *wakeup)
{
    struct sm_orders *orders = cs_alloc(1, sizeof(*orders));

    orders->queue = cs_orders_create(SM_MOST_ORDERS / 2, sizeof(struct sm_order), wakeup);
    return orders;
}

void sm_orders_destroy(struct sm_orders *orders)
{
    cs_orders_destroy(orders->queue);
    free(orders);
}

uint64_t sm_orders_place(struct sm_orders *orders, enum sm_order_kind kind, const char *name)
{
    struct sm_order order = {.kind = kind};

    cs_text_clean(order.name, sizeof(order.name), name, SIZE_MAX);
    return cs_orders_place(orders->queue, &order);
}

bool sm_orders_outcome(struct sm_orders *orders, uint64_t ticket, struct sm_order *outcome)
{
    *outcome = (struct sm_order){.state = SM_ORDER_FAILED,
                                 .said = {"the outcome is forgotten; see fmctl holds"}};
    return cs_orders_outcome(orders->queue, ticket, outcome);
}

bool sm_orders_are_waiting(struct sm_orders *orders)
{
    return cs_orders_placed(orders->queue) != cs_orders_served(orders->queue);
}

void sm_orders_take(struct sm_orders *orders)
{
    orders->taken = cs_orders_placed(orders->queue);
}

static bool is_over(const struct sm_order *order)
{
    return order->state == SM_ORDER_DONE || order->state == SM_ORDER_FAILED;
}

struct sm_order *sm_orders_next(struct sm_orders *orders, const struct sm_order *after)
{
    for (uint64_t ticket = cs_orders_served(orders->queue) + 1; ticket <= orders->taken; ticket++) {
        struct sm_order *order = cs_orders_at(orders->queue, ticket);

        if (!after && !is_over(order))
            return order;
        if (order == after)
            after = NULL;
    }
    return NULL;
}

void sm_orders_return(struct sm_orders *orders)
{
    uint64_t served = cs_orders_served(orders->queue);

    while (served < orders->taken && is_over(cs_orders_at(orders->queue, served + 1)))
        served++;
    cs_orders_serve(orders->queue, served);
}
