/* D-mod-k. A leaf sends destination d to its uplink d mod k, the next level divides what it gets in
 * the same way, and so on. On a complete fat tree the loads are even, and shifts do not collide. */
#include "route/initial/initial.h"

#include "cs/alloc.h"
#include "cs/random.h"

#include <stdlib.h>
#include <string.h>

/* ---- Planes ---- */

/* The spines that share cores form a plane. If all leaves send a destination's traffic into one
 * plane, and all of its spines to one core, then that destination has the way down to itself.
 * Numbering the planes makes the switches agree on that, however they are named and cabled. */
struct plane {
    uint32_t number; /* of the switch's own plane, as those below see it */
    uint32_t above;  /* how many planes there are above it, counting those that it has no link to */
};

/* The tree is put together from the top, one level at a time. */
struct builder {
    const struct route_graph *graph;
    const struct route_shape *shape;
    struct plane *planes;

    /* For each switch. */
    uint32_t *leaders; /* a forest, in which each connected part has one root */
    uint32_t *parts;   /* the root of its part, when its own level had been added */
    uint32_t *numbers; /* for such a root: its plane's number, plus 1 */
    uint32_t *counts;  /* for a root now: the planes in its part */
};

static uint32_t part_of(uint32_t *leaders, uint32_t at)
{
    while (leaders[at] != at)
        at = leaders[at] = leaders[leaders[at]];
    return at;
}

/* The newcomer becomes the root, so that a part's counts start from nothing at each level. */
static void add_switch(struct builder *builder, uint32_t at)
{
    const uint32_t *levels = builder->shape->levels;

    ROUTE_EACH_LINK_OF(link, builder->graph, at) {
        uint32_t to = builder->graph->links[link].to;

        if (levels[to] > levels[at])
            builder->leaders[part_of(builder->leaders, to)] = part_of(builder->leaders, at);
    }
}

/* Level 'first' to 'end' of the upward order, below the one that reaches to 'end_above'. */
static void add_level(struct builder *builder, uint32_t first, uint32_t end, uint32_t end_above)
{
    const uint32_t *upward = builder->shape->upward;

    for (uint32_t i = first; i < end; i++)
        add_switch(builder, upward[i]);
    for (uint32_t i = end; i < end_above; i++) {
        uint32_t *number = &builder->numbers[builder->parts[upward[i]]];

        if (!*number)
            *number = ++builder->counts[part_of(builder->leaders, upward[i])];
        builder->planes[upward[i]].number = *number - 1;
    }
    for (uint32_t i = first; i < end; i++) {
        builder->parts[upward[i]] = part_of(builder->leaders, upward[i]);
        builder->planes[upward[i]].above = builder->counts[builder->parts[upward[i]]];
    }
}

static struct plane *find_planes(const struct route_graph *graph, const struct route_shape *shape)
{
    uint32_t count = graph->switch_count;
    struct builder builder = {
        .graph = graph,
        .shape = shape,
        .planes = cs_alloc(count, sizeof(struct plane)),
        .leaders = cs_alloc(count, sizeof(uint32_t)),
        .parts = cs_alloc(count, sizeof(uint32_t)),
        .numbers = cs_alloc(count, sizeof(uint32_t)),
        .counts = cs_alloc(count, sizeof(uint32_t)),
    };

    ROUTE_EACH_SWITCH(at, graph)
        builder.leaders[at] = at;
    for (uint32_t end = count, end_above = count; end > 0;) {
        uint32_t first = end - 1;

        while (first &&
               shape->levels[shape->upward[first - 1]] == shape->levels[shape->upward[first]])
            first--;
        add_level(&builder, first, end, end_above);
        end_above = end;
        end = first;
    }
    free(builder.leaders);
    free(builder.parts);
    free(builder.numbers);
    free(builder.counts);
    return builder.planes;
}

/* ---- Routes ---- */

enum {
    NO_WAY = 0x7f,
    VECTOR = 16, /* rows of hop counts are padded to this, so that loops over them vectorise */
    MOST_STRIDE = FABRIC_MAX_UNICAST_LID,
};

struct card {
    fabric_lid lid;
    uint32_t number;
};

/* The targets on one switch. */
struct hand {
    uint32_t first;
    uint32_t end;
};

struct dealer {
    const struct route_router *router;
    const struct route_graph *graph;
    const struct route_shape *shape;
    struct route_rows *rows;
    struct plane *planes;
    struct card *cards;

    /* For each switch. */
    struct hand *hands;
    uint32_t *strides; /* it gets one in so many of the cards from below */
    uint8_t *descents; /* a row of hops to each switch, going only down */
    uint8_t *hops;     /* the same, going up first where there is no way down */
    size_t row_size;
};

/* Computers are numbered leaf by leaf, so that those of one leaf get different ways down even if
 * their names are far apart. A port's further LIDs take the next ways. */
static void number_cards(struct dealer *dealer)
{
    const struct route_targets *targets = &dealer->router->targets;
    uint32_t *numbers = cs_alloc(dealer->graph->switch_count, sizeof(*numbers));
    uint32_t *by_lid = cs_alloc(dealer->router->job->top + 1, sizeof(*by_lid));
    uint32_t *sizes = cs_alloc(dealer->graph->switch_count, sizeof(*sizes));
    uint32_t cards = 0, computers = 0, others = targets->computer_count;

    for (uint32_t i = 0; i < targets->count; i++)
        sizes[targets->all[i].home]++;
    for (const struct route_target *target = targets->all; target < targets->all + targets->count;
         target++) {
        struct hand *hand = &dealer->hands[target->home];
        uint32_t *number = &by_lid[target->lid];

        if (hand->first == hand->end) {
            *hand = (struct hand){cards, cards};
            cards += sizes[target->home];
            numbers[target->home] = computers;
            computers += dealer->graph->switches[target->home].computers;
        }
        if (target->offset)
            *number = by_lid[target->lid - target->offset] + target->offset;
        else
            *number = target->place == ROUTE_NONE ? others++ : numbers[target->home]++;
        dealer->cards[hand->end++] = (struct card){target->lid, *number};
    }
    free(sizes);
    free(by_lid);
    free(numbers);
}

static void take_shorter(uint8_t *restrict row, const uint8_t *restrict next, size_t size)
{
    for (size_t start = 0; start < size; start += VECTOR) {
        for (size_t i = 0; i < VECTOR; i++) {
            uint8_t by_next = next[start + i] + 1;

            row[start + i] = by_next < row[start + i] ? by_next : row[start + i];
        }
    }
}

/* Over the links up or down from 'at', through the neighbours' rows in 'table'. */
static uint8_t *count_hops(const struct dealer *dealer, uint8_t *table, uint32_t at, bool up)
{
    uint8_t *row = memset(table + at * dealer->row_size, NO_WAY, dealer->row_size);

    ROUTE_EACH_LINK_OF(link, dealer->graph, at) {
        uint32_t to = dealer->graph->links[link].to;

        if (route_shape_is_above(dealer->shape, to, at) == up)
            take_shorter(row, table + to * dealer->row_size, dealer->row_size);
    }
    return row;
}

/* A table cannot tell how a packet came, so a switch that has a way down must always take it. */
static void count_all_hops(struct dealer *dealer)
{
    uint32_t count = dealer->graph->switch_count;

    for (const uint32_t *at = dealer->shape->upward; at < dealer->shape->upward + count; at++)
        count_hops(dealer, dealer->descents, *at, false)[*at] = 0;
    for (uint32_t i = count; i-- > 0;) {
        uint32_t at = dealer->shape->upward[i];
        uint8_t *hops = count_hops(dealer, dealer->hops, at, true);
        const uint8_t *descents = dealer->descents + at * dealer->row_size;

        for (uint32_t to = 0; to < count; to++)
            hops[to] = descents[to] != NO_WAY ? descents[to] : hops[to];
    }
}

struct exit {
    uint32_t to;
    uint32_t plane;
    uint32_t parallel; /* how many earlier links go to the same switch */
    uint8_t port;
};

/* A switch's links up, or down. */
struct exits {
    struct exit all[FABRIC_MAX_PORTS];
    uint32_t count;
};

static int in_dealing_order(const void *left, const void *right)
{
    const struct exit *a = left;
    const struct exit *b = right;

    if (a->plane != b->plane)
        return a->plane < b->plane ? -1 : 1;
    if (a->parallel != b->parallel)
        return a->parallel < b->parallel ? -1 : 1;
    return (a->to > b->to) - (a->to < b->to);
}

static void list_exits(const struct dealer *dealer, uint32_t at, bool up, struct exits *exits)
{
    exits->count = 0;
    ROUTE_EACH_LINK_OF(id, dealer->graph, at) {
        const struct route_link *link = &dealer->graph->links[id];
        struct exit exit = {link->to, up ? dealer->planes[link->to].number : 0, 0, link->port};

        if (route_shape_is_above(dealer->shape, link->to, at) != up)
            continue;
        for (uint32_t i = 0; i < exits->count; i++)
            exit.parallel += exits->all[i].to == link->to;
        exits->all[exits->count++] = exit;
    }
    qsort(exits->all, exits->count, sizeof(*exits->all), in_dealing_order);
}

static void find_strides(struct dealer *dealer)
{
    struct exits up;

    ROUTE_EACH_SWITCH(at, dealer->graph)
        dealer->strides[at] = 1;
    ROUTE_EACH_SWITCH(i, dealer->graph) {
        uint32_t at = dealer->shape->upward[i];
        uint32_t neighbours = 0;

        list_exits(dealer, at, true, &up);
        for (uint32_t exit = 0; exit < up.count; exit++)
            neighbours += !up.all[exit].parallel;

        uint64_t stride =
            (uint64_t)dealer->strides[at] * CS_MAX(neighbours, dealer->planes[at].above);
        for (const struct exit *exit = up.all; exit < up.all + up.count; exit++) {
            if (dealer->shape->levels[exit->to] > dealer->shape->levels[at])
                dealer->strides[exit->to] =
                    CS_MAX(dealer->strides[exit->to], CS_MIN(stride, MOST_STRIDE));
        }
    }
}

/* Those of 'exits' that bring a packet one hop nearer, by the rows in 'table'. */
static void keep_nearer(const struct dealer *dealer, const uint8_t *table, uint32_t at,
                        uint32_t home, const struct exits *exits, struct exits *nearer)
{
    unsigned hops = table[at * dealer->row_size + home];

    nearer->count = 0;
    for (const struct exit *exit = exits->all; exit < exits->all + exits->count; exit++) {
        if (table[exit->to * dealer->row_size + home] + 1U == hops)
            nearer->all[nearer->count++] = *exit;
    }
}

/* Down by the way that the target's own traffic would come up. */
static void deal_down(const struct dealer *dealer, uint32_t at, uint32_t home,
                      const struct exits *down)
{
    struct exits nearer;
    uint32_t children = 0;

    keep_nearer(dealer, dealer->descents, at, home, down, &nearer);
    while (children < nearer.count && !nearer.all[children].parallel)
        children++;
    if (!children)
        return;

    uint32_t below = CS_MAX(dealer->strides[nearer.all[0].to] / children, 1);
    for (uint32_t i = dealer->hands[home].first; i < dealer->hands[home].end; i++) {
        uint32_t number = dealer->cards[i].number;
        uint32_t choice = 0;

        if (nearer.count > 1)
            choice = (number / below % children + number / dealer->strides[at] * children) %
                     nearer.count;
        dealer->rows->exits[at][dealer->cards[i].lid] = nearer.all[choice].port;
    }
}

/* For each card number, the index of the exit whose turn it is; 'count' if that link is missing. */
static uint8_t *plan_round(const struct dealer *dealer, uint32_t at, const struct exits *up,
                           uint32_t *period)
{
    uint32_t planes = CS_MAX(dealer->planes[at].above, 1);
    uint32_t firsts[FABRIC_MAX_PORTS + 1] = {0}, counts[FABRIC_MAX_PORTS + 1] = {0};
    uint32_t widest = 1;

    planes = CS_MIN(planes, FABRIC_MAX_PORTS);
    for (uint32_t i = up->count; i-- > 0;) {
        uint32_t plane = CS_MIN(up->all[i].plane, FABRIC_MAX_PORTS);

        firsts[plane] = i;
        counts[plane]++;
        widest = CS_MAX(widest, counts[plane]);
    }
    *period = planes * widest;

    uint8_t *round = cs_alloc(*period, sizeof(*round));
    for (uint32_t turn = 0; turn < *period; turn++) {
        uint32_t plane = turn % planes;

        round[turn] =
            (uint8_t)(turn / planes < counts[plane] ? firsts[plane] + turn / planes : up->count);
    }
    return round;
}

/* What a switch needs to deal upwards. */
struct round {
    struct exits up;
    uint8_t *exits;
    uint32_t period;
};

/* A card whose link is missing, or leads away, goes to any other that will do. */
static void deal_up(const struct dealer *dealer, uint32_t at, uint32_t home,
                    const struct round *round)
{
    const uint8_t *hops = dealer->hops + home;
    uint8_t *row = dealer->rows->exits[at];
    uint32_t stride = dealer->strides[at];
    struct exits nearer;

    nearer.count = 0;
    for (uint32_t i = dealer->hands[home].first; i < dealer->hands[home].end; i++) {
        struct card card = dealer->cards[i];
        const struct exit *exit =
            &round->up.all[round->exits[card.number / stride % round->period]];

        if (exit == round->up.all + round->up.count ||
            hops[exit->to * dealer->row_size] + 1 != hops[at * dealer->row_size]) {
            if (!nearer.count)
                keep_nearer(dealer, dealer->hops, at, home, &round->up, &nearer);
            if (!nearer.count)
                return;
            exit = &nearer.all[cs_random_below(
                &(struct cs_random){(uint64_t)at << 32 | card.number}, nearer.count)];
        }
        row[card.lid] = exit->port;
    }
}

static void deal_switch(void *context, unsigned worker, uint32_t at)
{
    const struct dealer *dealer = context;
    struct exits down;
    struct round round;

    (void)worker;
    list_exits(dealer, at, false, &down);
    list_exits(dealer, at, true, &round.up);
    round.exits = plan_round(dealer, at, &round.up, &round.period);
    for (uint32_t home = 0;
         home < dealer->graph->switch_count && !route_is_cancelled(dealer->router->job); home++) {
        if (dealer->descents[at * dealer->row_size + home] != NO_WAY)
            deal_down(dealer, at, home, &down);
        else if (dealer->hops[at * dealer->row_size + home] != NO_WAY)
            deal_up(dealer, at, home, &round);
    }
    free(round.exits);
}

void route_deal(const struct route_router *router, struct route_rows *rows)
{
    const struct route_targets *targets = &router->targets;
    uint32_t count = router->graph.switch_count;
    size_t row_size = ((size_t)count + VECTOR - 1) / VECTOR * VECTOR;
    struct dealer dealer = {
        .router = router,
        .graph = &router->graph,
        .shape = &router->shape,
        .rows = rows,
        .planes = find_planes(&router->graph, &router->shape),
        .cards = cs_alloc(targets->count, sizeof(struct card)),
        .hands = cs_alloc(count, sizeof(struct hand)),
        .strides = cs_alloc(count, sizeof(uint32_t)),
        .descents = cs_alloc(count, row_size),
        .hops = cs_alloc(count, row_size),
        .row_size = row_size,
    };

    number_cards(&dealer);
    count_all_hops(&dealer);
    find_strides(&dealer);
    cs_parallel(route_workers(router->job, (uint64_t)count * targets->count), count, deal_switch,
                &dealer);
    for (const struct route_target *target = targets->all; target < targets->all + targets->count;
         target++)
        rows->exits[target->home][target->lid] = target->exit;
    free(dealer.planes);
    free(dealer.cards);
    free(dealer.hands);
    free(dealer.strides);
    free(dealer.descents);
    free(dealer.hops);
}
