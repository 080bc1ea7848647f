/* route/core/parallel.h - runs a task on the sink trees of many destinations.
 *
 * A large fabric's are taken in batches, on all cores. Each tree of a batch sees the loads from
 * before the batch, so the result does not depend on the number of workers. */
#ifndef FM_ROUTE_CORE_PARALLEL_H
#define FM_ROUTE_CORE_PARALLEL_H

#include "route/core/router.h"

struct route_task {
    /* Changes the tree and leaves it traced; its own traffic is not in 'loads'. In a batch it must
     * change nothing else that workers share. */
    void (*rework)(void *context, unsigned worker, struct route_sink_tree *tree,
                   const int64_t *loads);
    /* Called for one tree at a time, in a fixed order. Returns whether to keep it. */
    bool (*accept)(void *context, const struct route_sink_tree *tree);
    void *context;
};

/* Fabrics with exact shift counts are small, and workers could not share those counts. */
static inline bool route_works_in_batches(const struct route_router *router)
{
    return !router->shifts.flows;
}

unsigned route_task_workers(const struct route_router *router);

/* Runs it for every 'stride'th destination from index 'first', except those without traffic. */
void route_task_run(struct route_router *router, const struct route_task *task, uint32_t first,
                    uint32_t stride);

#endif
