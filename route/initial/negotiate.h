/* route/initial/negotiate.h - routes for a fabric that is no tree, and an order of channels to suit
 * them.
 *
 * Routes first take whichever turns they like. Then the channels are ordered to fit most of that
 * traffic, backward turns get a toll, and the routes are laid again. As the toll rises, routes and
 * order adapt to each other, until little traffic is left on backward turns. */
#ifndef FM_ROUTE_INITIAL_NEGOTIATE_H
#define FM_ROUTE_INITIAL_NEGOTIATE_H

#include "route/core/router.h"

/* The rows must be empty and surveyed. They still need route_mend() afterwards. */
void route_negotiate(struct route_router *router);

#endif
