/* cs/orders.h - orders from any thread to one machine, each with an outcome of its own.
 * An order is a struct of the caller's, into which the machine writes the outcome. Tickets count
 * from 1, and the machine serves them in order. */
#ifndef FM_CS_ORDERS_H
#define FM_CS_ORDERS_H

#include "cs/machine.h"

#include <stdbool.h>
#include <stddef.h>

struct cs_orders;

/* For orders of 'size' bytes, of which 'most' may wait. Signals 'wakeup' for each new one. */
struct cs_orders *cs_orders_create(size_t most, size_t size, struct cs_wakeup *wakeup);
void cs_orders_destroy(struct cs_orders *orders);

/* Copies the order. The ticket is 0 if too many are waiting. */
uint64_t cs_orders_place(struct cs_orders *orders, const void *order);
/* Whether it is served. It is then copied back, unless so many have followed that it is gone. */
bool cs_orders_outcome(struct cs_orders *orders, uint64_t ticket, void *order);
/* The newest ticket that was issued, and the newest that was served. */
uint64_t cs_orders_placed(struct cs_orders *orders);
uint64_t cs_orders_served(struct cs_orders *orders);

/* For the machine, which owns those that are placed and not served. */
void *cs_orders_at(struct cs_orders *orders, uint64_t ticket);
/* Hands back that one, and all before it. */
void cs_orders_serve(struct cs_orders *orders, uint64_t ticket);

#endif
