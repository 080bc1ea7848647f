#include "route/initial/negotiate.h"

#include "cs/alloc.h"
#include "route/core/channel_order.h"
#include "route/core/grow.h"
#include "route/core/parallel.h"
#include "route/core/spanning_tree.h"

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
    struct route_grower *growers[CS_MOST_WORKERS];
    struct route_tally tally;
    struct route_prices prices;
    float toll;
    uint32_t stride; /* each round routes one in so many targets */
};

/* A large fabric learns from a sample, which still has a target on every other switch. */
static uint32_t choose_stride(const struct route_router *router)
{
    uint32_t sample = CS_MAX(LINKS_PRICED_IN_A_ROUND / (router->graph.link_count + 1),
                             router->graph.switch_count / 2 + 1);

    return router->targets.count / (sample + 1) + 1;
}

static void route_anew(void *context, unsigned worker, struct route_column *column,
                       const int64_t *loads)
{
    struct negotiator *negotiator = context;
    struct route_prices prices = negotiator->prices;

    prices.loads = loads;
    route_grow_freely(negotiator->growers[worker], column, &prices, negotiator->toll);
}

static bool add_to_tally(void *context, const struct route_column *column)
{
    route_tally_add(&((struct negotiator *)context)->tally, column);
    return true;
}

static void route_sample(struct negotiator *negotiator, unsigned round)
{
    struct route_chore chore = {route_anew, add_to_tally, negotiator};

    negotiator->prices = route_prices_now(negotiator->router, ROUTE_KNEE_TO_LOWER_PEAK);
    route_crew_run(negotiator->router, &chore, round % negotiator->stride, negotiator->stride);
}

void route_negotiate(struct route_router *router)
{
    struct negotiator negotiator = {router, .tally = route_tally_create(&router->graph),
                                    .stride = choose_stride(router)};
    unsigned workers = route_crew_size(router);
    double backward = 1;

    for (unsigned worker = 0; worker < workers; worker++)
        negotiator.growers[worker] = route_grower_create(router);
    route_span_backbone(router);
    for (unsigned round = 0; round < ROUNDS && !route_is_cancelled(router->job); round++) {
        if (round >= 2 && backward <= NEGLIGIBLE_SHARE)
            break;
        route_tally_fade(&negotiator.tally, MEMORY);
        route_sample(&negotiator, round);
        backward = route_sift(&router->turns, &negotiator.tally, SIFTING_ROUNDS);
        negotiator.toll = round ? negotiator.toll * TOLL_GROWTH : FIRST_TOLL;
    }
    /* Those that were routed while the toll was low must follow the order as it is now. */
    for (unsigned round = 0; round < negotiator.stride; round++)
        route_sample(&negotiator, round);
    for (unsigned worker = 0; worker < workers; worker++)
        route_grower_free(negotiator.growers[worker]);
    route_tally_free(&negotiator.tally);
}
