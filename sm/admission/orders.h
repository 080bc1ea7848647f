/* sm/admission/orders.h - a person's orders about links and switches, on their way to the sweep and
 * back. */
#ifndef FM_SM_ADMISSION_ORDERS_H
#define FM_SM_ADMISSION_ORDERS_H

#include "cs/machine.h"
#include "fabric/concerns.h"

enum sm_order_kind {
    SM_DRAIN,
    SM_UNDRAIN,
    SM_DISABLE,
    SM_ENABLE,
    SM_BOUNCE,
    SM_RELEASE,              /* what fm has held out by itself */
    SM_END_ADAPTIVE_ROUTING, /* in all switches */
    SM_ORDER_KINDS,
};

enum sm_order_state {
    SM_ORDER_PLACED,
    SM_ORDER_ACCEPTED,
    SM_ORDER_DONE,
    SM_ORDER_FAILED,
};

enum {
    SM_MOST_ORDERS = 256
};

struct sm_order {
    enum sm_order_kind kind;
    char name[128]; /* NODE or NODE:PORT */
    enum sm_order_state state;
    unsigned sweeps; /* that have tried */
    bool changed;    /* it was not so already */
    bool sent;       /* the port has been told */
    uint32_t epoch;  /* of its link, when it was */
    struct fabric_place near, far;
    const char *obstacle; /* what will keep a bounced link in Init, or NULL */
    struct cs_error said; /* what was done, or why not */
};

struct sm_orders;

/* Signals 'wakeup' for each new order. */
struct sm_orders *sm_orders_create(struct cs_wakeup *wakeup);
void sm_orders_destroy(struct sm_orders *orders);

/* These two are safe from any thread. The ticket is 0 if too many orders are waiting. */
uint64_t sm_orders_place(struct sm_orders *orders, enum sm_order_kind kind, const char *name);
/* False until the order is done or has failed. */
bool sm_orders_outcome(struct sm_orders *orders, uint64_t ticket, struct sm_order *outcome);

/* The rest is for the sweep's thread. */
bool sm_orders_are_waiting(struct sm_orders *orders);
/* Takes up those that have been placed so far. */
void sm_orders_take(struct sm_orders *orders);
/* Walks those that were taken and are not over, starting from NULL. */
struct sm_order *sm_orders_next(struct sm_orders *orders, const struct sm_order *after);
/* Hands back those that are over. */
void sm_orders_return(struct sm_orders *orders);

#define SM_EACH_ORDER(order, orders)                                      \
    for (struct sm_order * (order) = sm_orders_next(orders, NULL); order; \
         (order) = sm_orders_next(orders, order))

#endif
