#include "route/core/router.h"

#include "cs/alloc.h"

#include <stdlib.h>

struct route_router *route_router_create(const struct route_job *job)
{
    struct route_router *router = cs_alloc(1, sizeof(*router));

    router->job = job;
    router->graph = route_graph_build(job->fabric, job->lanes);
    router->dests = route_dests_list(job, &router->graph);
    if (!route_is_cancelled(job))
        router->shape = route_shape_find(job, &router->graph);
    router->cdg = route_cdg_create(&router->graph);
    router->tree = route_sink_create(&router->graph);
    router->escape = (struct route_escape_tree){
        .links = cs_alloc(router->graph.switch_count, sizeof(uint32_t)),
        .order = cs_alloc(router->graph.switch_count, sizeof(uint32_t)),
        .root = ROUTE_NONE,
    };
    return router;
}

void route_router_destroy(struct route_router *router)
{
    if (!router)
        return;
    free(router->escape.links);
    free(router->escape.order);
    route_sink_free(&router->tree);
    route_cdg_free(&router->cdg);
    route_usage_free(&router->usage);
    route_lfts_free(&router->lfts);
    route_shape_free(&router->shape);
    route_dests_free(&router->dests);
    route_graph_free(&router->graph);
    free(router);
}
