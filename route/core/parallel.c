#include "route/core/parallel.h"

#include "cs/alloc.h"

#include <stdlib.h>
#include <string.h>

enum {
    BATCH = CS_MOST_WORKERS
};

struct member {
    struct route_column before;
    struct route_column after;
};

struct crew {
    struct route_router *router;
    const struct route_chore *chore;
    struct member members[BATCH];
    int64_t *loads[CS_MOST_WORKERS];
    bool has_fresh_loads[CS_MOST_WORKERS];
};

unsigned route_crew_size(const struct route_router *router)
{
    if (!route_crew_works_in_batches(router))
        return 1;
    return route_workers(router->job, (uint64_t)router->targets.count * router->graph.link_count);
}

static void rework_alone(struct route_router *router, const struct route_chore *chore,
                         const struct route_target *target)
{
    route_open(router, target);
    chore->rework(chore->context, 0, &router->column, router->survey.loads);
    if (!chore->accept(chore->context, &router->column))
        route_column_read(&router->column, &router->rows, target);
    route_close(router);
}

static void rework_member(void *context, unsigned worker, uint32_t index)
{
    struct crew *crew = context;
    const struct route_router *router = crew->router;
    struct member *member = &crew->members[index];
    int64_t *loads = crew->loads[worker];

    if (!crew->has_fresh_loads[worker])
        memcpy(loads, router->survey.loads, router->graph.link_count * sizeof(*loads));
    crew->has_fresh_loads[worker] = true;
    route_column_read(&member->before, &router->rows, member->before.target);
    route_column_copy(&member->after, &member->before);
    route_column_count(&member->before, loads, -1);
    crew->chore->rework(crew->chore->context, worker, &member->after, loads);
    route_column_count(&member->before, loads, 1);
}

static void run_batch(struct crew *crew, unsigned workers, uint32_t size)
{
    struct route_router *router = crew->router;

    memset(crew->has_fresh_loads, false, sizeof(crew->has_fresh_loads));
    cs_parallel(workers, size, rework_member, crew);
    for (const struct member *member = crew->members; member < crew->members + size; member++) {
        if (!crew->chore->accept(crew->chore->context, &member->after))
            continue;
        route_column_count(&member->before, router->survey.loads, -1);
        route_column_count(&member->after, router->survey.loads, 1);
        route_column_write(&member->after, &router->rows);
    }
}

/* A batch's members are far apart, so that they seldom go for the same links. */
static void rework_in_batches(struct route_router *router, const struct route_chore *chore,
                              const uint32_t *indexes, uint32_t count)
{
    struct crew crew = {.router = router, .chore = chore};
    unsigned workers = route_crew_size(router);
    uint32_t batches = (count + BATCH - 1) / BATCH;

    for (unsigned i = 0; i < BATCH; i++)
        crew.members[i] = (struct member){route_column_create(&router->graph),
                                          route_column_create(&router->graph)};
    for (unsigned worker = 0; worker < workers; worker++)
        crew.loads[worker] = cs_alloc(router->graph.link_count, sizeof(int64_t));
    for (uint32_t batch = 0; batch < batches && !route_is_cancelled(router->job); batch++) {
        uint32_t size = 0;

        for (uint32_t i = batch; i < count; i += batches)
            crew.members[size++].before.target = &router->targets.all[indexes[i]];
        run_batch(&crew, workers, size);
    }
    for (unsigned worker = 0; worker < workers; worker++)
        free(crew.loads[worker]);
    for (unsigned i = 0; i < BATCH; i++) {
        route_column_free(&crew.members[i].before);
        route_column_free(&crew.members[i].after);
    }
}

void route_crew_run(struct route_router *router, const struct route_chore *chore, uint32_t first,
                    uint32_t stride)
{
    uint32_t *indexes = cs_alloc(router->targets.count, sizeof(*indexes));
    uint32_t count = 0;

    for (uint32_t i = first; i < router->targets.count; i += stride) {
        if (router->targets.all[i].weight)
            indexes[count++] = i;
    }
    if (route_crew_works_in_batches(router)) {
        rework_in_batches(router, chore, indexes, count);
    } else {
        for (uint32_t i = 0; i < count && !route_is_cancelled(router->job); i++)
            rework_alone(router, chore, &router->targets.all[indexes[i]]);
    }
    free(indexes);
}
