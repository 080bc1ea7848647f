/* A fat tree's routes from scratch: D-mod-k, and local search where that leaves the loads uneven.
 */
#include "route/initial/initial.h"

#include "route/repair/repair.h"

/* A fat tree with spare links has uneven loads, and yet D-mod-k may be the best there is. */
static void search_if_it_helps(struct route_router *router)
{
    double peak = route_peak_load(&router->graph, router->usage.loads);
    double shifts = route_shift_bandwidth(router, &router->lfts);
    struct route_lfts dmodk = route_checkpoint(router);

    route_search_locally(router);
    if (route_peak_load(&router->graph, router->usage.loads) >= peak &&
        route_shift_bandwidth(router, &router->lfts) < shifts)
        route_roll_back(router, &dmodk);
    route_lfts_free(&dmodk);
}

void route_initial_tree(struct route_router *router)
{
    route_dmodk(router, &router->lfts);
    route_complete(router);
    if (!route_shape_is_even(&router->shape, &router->graph, router->usage.loads))
        search_if_it_helps(router);
}
