#include "route/negotiate.h"

#include "cs/alloc.h"
#include "route/grow.h"
#include "route/sift.h"
#include "route/span.h"

enum {
    ROUNDS = 12,
    SIFTING_ROUNDS = 4,
    LINKS_PRICED_IN_A_ROUND = 1000000,
};

#define FIRST_TOLL 0.3F
#define TOLL_GROWTH 1.5F
#define MEMORY 0.3F /* the part of the tally that outlasts a round */
#define NEGLIGIBLE_SHARE 0.002

struct negotiator {
    struct route_router *router;
    struct route_grower *grower;
    struct route_tally tally;
    uint32_t stride; /* each round routes one in so many targets */
};

/* A large fabric learns from a sample, which still has a target on every other switch. */
static uint32_t choose_stride(const struct route_router *router)
{
    uint32_t sample = CS_MAX(LINKS_PRICED_IN_A_ROUND / (router->graph.link_count + 1),
                             router->graph.switch_count / 2 + 1);

    return router->targets.count / (sample + 1) + 1;
}

static void route_sample(struct negotiator *negotiator, unsigned round, float toll)
{
    struct route_router *router = negotiator->router;
    struct route_prices prices = route_prices_now(router, ROUTE_KNEE_TO_LOWER_PEAK);

    for (uint32_t i = round % negotiator->stride;
         i < router->targets.count && !route_is_cancelled(router->job); i += negotiator->stride) {
        if (!router->targets.all[i].weight)
            continue;
        route_open(router, &router->targets.all[i]);
        route_grow_freely(negotiator->grower, &prices, toll);
        route_close(router);
        route_tally_add(&negotiator->tally, &router->column);
    }
}

void route_negotiate(struct route_router *router)
{
    struct negotiator negotiator = {router, route_grower_create(router),
                                    route_tally_create(&router->graph), choose_stride(router)};
    double backward = 1;
    float toll = FIRST_TOLL;

    route_span_backbone(router);
    for (unsigned round = 0; round < ROUNDS && (backward > NEGLIGIBLE_SHARE || round < 2);
         round++) {
        route_tally_fade(&negotiator.tally, MEMORY);
        route_sample(&negotiator, round, round ? toll : 0);
        backward = route_sift(&router->turns, &negotiator.tally, SIFTING_ROUNDS);
        toll *= round ? TOLL_GROWTH : 1;
    }
    /* Those that were routed while the toll was low must follow the order as it is now. */
    for (unsigned round = 0; round < negotiator.stride; round++)
        route_sample(&negotiator, round, toll);
    route_grower_free(negotiator.grower);
    route_tally_free(&negotiator.tally);
}
