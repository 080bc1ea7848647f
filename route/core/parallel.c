/* Runs a task on the sink trees of many destinations.
 *
 * A large fabric's are taken in batches, on all cores. Each tree of a batch sees the loads from
 * before the batch, so the result does not depend on the number of workers. */
#include "route/core/router.h"

#include "cs/alloc.h"

#include <stdlib.h>
#include <string.h>

enum {
    BATCH_SIZE = CS_MOST_WORKERS
};

struct change {
    struct route_sink_tree before;
    struct route_sink_tree after;
};

struct batch {
    struct route_router *router;
    const struct route_task *task;
    struct change changes[BATCH_SIZE];
    int64_t *loads[CS_MOST_WORKERS];
    bool has_fresh_loads[CS_MOST_WORKERS];
};

unsigned route_task_workers(const struct route_router *router)
{
    if (!route_works_in_batches(router))
        return 1;
    return route_workers(router->job, (uint64_t)router->dests.count * router->graph.link_count);
}

static void rework_one(void *context, unsigned worker, uint32_t index)
{
    struct batch *batch = context;
    const struct route_router *router = batch->router;
    struct change *change = &batch->changes[index];
    int64_t *loads = batch->loads[worker];

    if (!batch->has_fresh_loads[worker])
        memcpy(loads, router->usage.loads, router->graph.link_count * sizeof(*loads));
    batch->has_fresh_loads[worker] = true;
    route_sink_read(&change->before, &router->lfts, change->before.dest);
    route_sink_copy(&change->after, &change->before);
    route_sink_add_load(&change->before, loads, -1);
    batch->task->rework(batch->task->context, worker, &change->after, loads);
    route_sink_add_load(&change->before, loads, 1);
}

static void run_batch(struct batch *batch, unsigned workers, uint32_t size)
{
    struct route_router *router = batch->router;

    memset(batch->has_fresh_loads, false, sizeof(batch->has_fresh_loads));
    cs_parallel(workers, size, rework_one, batch);
    for (const struct change *change = batch->changes; change < batch->changes + size; change++) {
        if (batch->task->accept && !batch->task->accept(batch->task->context, &change->after))
            continue;
        route_sink_add_load(&change->before, router->usage.loads, -1);
        route_sink_add_load(&change->after, router->usage.loads, 1);
        route_sink_write(&change->after, &router->lfts);
    }
}

/* A batch's destinations are far apart in rank, so that they seldom compete for a link. */
static void rework_in_batches(struct route_router *router, const struct route_task *task,
                              const uint32_t *indexes, uint32_t count)
{
    struct batch batch = {.router = router, .task = task};
    unsigned workers = route_task_workers(router);
    uint32_t rounds = (count + BATCH_SIZE - 1) / BATCH_SIZE;

    for (unsigned i = 0; i < BATCH_SIZE; i++)
        batch.changes[i] =
            (struct change){route_sink_create(&router->graph), route_sink_create(&router->graph)};
    for (unsigned worker = 0; worker < workers; worker++)
        batch.loads[worker] = cs_alloc(router->graph.link_count, sizeof(int64_t));
    for (uint32_t round = 0; round < rounds && !route_is_cancelled(router->job); round++) {
        uint32_t size = 0;

        for (uint32_t i = round; i < count; i += rounds)
            batch.changes[size++].before.dest = &router->dests.all[indexes[i]];
        run_batch(&batch, workers, size);
    }
    for (unsigned worker = 0; worker < workers; worker++)
        free(batch.loads[worker]);
    for (unsigned i = 0; i < BATCH_SIZE; i++) {
        route_sink_free(&batch.changes[i].before);
        route_sink_free(&batch.changes[i].after);
    }
}

void route_task_run(struct route_router *router, const struct route_task *task, uint32_t first,
                    uint32_t stride)
{
    uint32_t *indexes = cs_alloc(router->dests.count, sizeof(*indexes));
    uint32_t count = 0;

    for (uint32_t i = first; i < router->dests.count; i += stride) {
        if (router->dests.all[i].weight)
            indexes[count++] = i;
    }
    if (route_works_in_batches(router)) {
        rework_in_batches(router, task, indexes, count);
    } else {
        for (uint32_t i = 0; i < count && !route_is_cancelled(router->job); i++) {
            route_open(router, &router->dests.all[indexes[i]]);
            task->rework(task->context, 0, &router->tree, router->usage.loads);
            if (task->accept && !task->accept(task->context, &router->tree))
                route_sink_read(&router->tree, &router->lfts, router->tree.dest);
            route_close(router);
        }
    }
    free(indexes);
}
