#include "route/core/cdg.h"

#include "cs/alloc.h"

#include <stdlib.h>
#include <string.h>

static size_t word_count(const struct route_dep_set *set)
{
    return (size_t)set->graph->link_count * set->graph->lanes * set->words;
}

struct route_dep_set route_dep_set_create(const struct route_graph *graph)
{
    struct route_dep_set set = {
        .graph = graph,
        .words = (graph->most_links + ROUTE_WORD_BITS - 1) / ROUTE_WORD_BITS,
    };

    set.bits = cs_alloc(word_count(&set), sizeof(*set.bits));
    return set;
}

void route_dep_set_merge(struct route_dep_set *into, const struct route_dep_set *from)
{
    size_t count = word_count(into);

    for (size_t i = 0; i < count; i++)
        into->bits[i] |= from->bits[i];
}

void route_dep_set_free(struct route_dep_set *set)
{
    free(set->bits);
    set->bits = NULL;
}

static void empty(struct route_dep_set *set)
{
    memset(set->bits, 0, word_count(set) * sizeof(*set->bits));
}

static void place(struct route_cdg *cdg, uint32_t channel, uint32_t position)
{
    cdg->positions[channel] = position;
    cdg->channels[position] = channel;
}

struct route_cdg route_cdg_create(const struct route_graph *graph)
{
    uint32_t count = graph->link_count * graph->lanes;
    struct route_cdg cdg = {
        .graph = graph,
        .channel_count = count,
        .admitted = route_dep_set_create(graph),
        .blocked = route_dep_set_create(graph),
        .positions = cs_alloc(count, sizeof(uint32_t)),
        .channels = cs_alloc(count, sizeof(uint32_t)),
        .reached = cs_alloc(count, sizeof(bool)),
        .queue = cs_alloc(count, sizeof(uint32_t)),
    };

    for (uint32_t channel = 0; channel < count; channel++)
        place(&cdg, channel, channel);
    return cdg;
}

void route_cdg_free(struct route_cdg *cdg)
{
    route_dep_set_free(&cdg->admitted);
    route_dep_set_free(&cdg->blocked);
    free(cdg->positions);
    free(cdg->channels);
    free(cdg->trial);
    free(cdg->reached);
    free(cdg->queue);
}

static void unblock_all(struct route_cdg *cdg)
{
    if (cdg->has_blocked)
        empty(&cdg->blocked);
    cdg->has_blocked = false;
}

void route_cdg_clear(struct route_cdg *cdg)
{
    empty(&cdg->admitted);
    unblock_all(cdg);
}

/* An iterator over a channel's successors in the CDG. */
struct successors {
    const uint64_t *word;
    uint64_t left;
    uint32_t first; /* the channel of this word's bit 0 */
    uint32_t channel;
    unsigned words_left;
};

static struct successors successors_of(const struct route_dep_set *set, uint32_t channel)
{
    const struct route_graph *graph = set->graph;
    const struct route_link *link = &graph->links[channel / graph->lanes];
    const uint64_t *word = &set->bits[(size_t)channel * set->words];

    return (struct successors){
        .word = word,
        .left = *word,
        .first = graph->switches[link->to].first_link * graph->lanes + link->onward_lane,
        .channel = channel,
        .words_left = set->words - 1,
    };
}

/* ROUTE_NONE after the last. */
static inline uint32_t next_successor(struct successors *successors, unsigned lanes)
{
    while (!successors->left) {
        if (!successors->words_left)
            return ROUTE_NONE;
        successors->words_left--;
        successors->left = *++successors->word;
        successors->first += ROUTE_WORD_BITS * lanes;
    }

    unsigned slot = (unsigned)__builtin_ctzll(successors->left);
    successors->left &= successors->left - 1;
    return successors->first + slot * lanes;
}

enum visit {
    UNSEEN,
    ON_PATH,
    PLACED,
};

/* Topological sort by depth-first search, filling the order from its end. False on a cycle. */
static bool place_from(struct route_cdg *cdg, const struct route_dep_set *set, uint32_t start,
                       uint8_t *visits, struct successors *path, uint32_t *free_positions)
{
    size_t depth = 0;
    visits[start] = ON_PATH;
    path[depth++] = successors_of(set, start);
    while (depth) {
        uint32_t next = next_successor(&path[depth - 1], cdg->graph->lanes);

        if (next == ROUTE_NONE) {
            visits[path[--depth].channel] = PLACED;
            place(cdg, path[depth].channel, --*free_positions);
        } else if (visits[next] == UNSEEN) {
            visits[next] = ON_PATH;
            path[depth++] = successors_of(set, next);
        } else if (visits[next] == ON_PATH) {
            return false;
        }
    }
    return true;
}

bool route_cdg_adopt(struct route_cdg *cdg, const struct route_dep_set *set)
{
    uint32_t count = cdg->channel_count;
    uint8_t *visits = cs_alloc(count, sizeof(*visits));
    struct successors *path = cs_alloc(count, sizeof(*path));
    uint32_t free_positions = count;
    bool is_sound = true;

    /* Starting from the back keeps an order that already fits. */
    memcpy(cdg->queue, cdg->channels, count * sizeof(*cdg->queue));
    for (uint32_t i = count; is_sound && i-- > 0;) {
        if (visits[cdg->queue[i]] == UNSEEN)
            is_sound = place_from(cdg, set, cdg->queue[i], visits, path, &free_positions);
    }
    route_cdg_clear(cdg);
    if (is_sound)
        route_dep_set_merge(&cdg->admitted, set);
    for (uint32_t i = 0; !is_sound && i < count; i++)
        place(cdg, cdg->queue[i], i);
    free(path);
    free(visits);
    return is_sound;
}

/* Marks and queues the channels reachable from 'start' that lie before 'goal' in the order. True if
 * 'goal' is reachable. */
static bool search(struct route_cdg *cdg, uint32_t start, uint32_t goal, uint32_t *queued)
{
    uint32_t limit = cdg->positions[goal];
    unsigned lanes = cdg->graph->lanes;

    cdg->reached[start] = true;
    cdg->queue[(*queued)++] = start;
    for (uint32_t i = 0; i < *queued; i++) {
        struct successors successors = successors_of(&cdg->admitted, cdg->queue[i]);

        cdg->budget -= __builtin_popcountll(successors.left) + 1;
        for (uint32_t next; (next = next_successor(&successors, lanes)) != ROUTE_NONE;) {
            if (next == goal)
                return true;
            if (cdg->positions[next] < limit && !cdg->reached[next]) {
                cdg->reached[next] = true;
                cdg->queue[(*queued)++] = next;
            }
        }
    }
    return false;
}

/* Within the range, the marked channels go behind the others. Both kinds keep their order. */
static void move_marked_back(struct route_cdg *cdg, uint32_t first, uint32_t last)
{
    uint32_t moved = 0;

    for (uint32_t position = first; position <= last; position++) {
        uint32_t channel = cdg->channels[position];

        if (cdg->reached[channel])
            cdg->queue[moved++] = channel;
        else
            place(cdg, channel, position - moved);
    }
    for (uint32_t i = 0; i < moved; i++)
        place(cdg, cdg->queue[i], last + 1 - moved + i);
    cdg->budget -= last - first;
}

static bool make_forward(struct route_cdg *cdg, struct route_dep dep)
{
    uint32_t from = route_dep_from(cdg->graph, dep);
    uint32_t to = route_dep_to(cdg->graph, dep);
    uint32_t queued = 0;
    bool closes_cycle = search(cdg, to, from, &queued);

    cdg->has_blocked |= closes_cycle;
    if (closes_cycle)
        route_dep_set_add(&cdg->blocked, dep);
    else
        move_marked_back(cdg, cdg->positions[to], cdg->positions[from]);
    for (uint32_t i = 0; i < queued; i++)
        cdg->reached[cdg->queue[i]] = false;
    return !closes_cycle;
}

bool route_cdg_admit(struct route_cdg *cdg, struct route_dep dep)
{
    enum route_dep_state state = route_cdg_classify(cdg, dep);

    if (state == ROUTE_DEP_ADMITTED)
        return true;
    if (state == ROUTE_DEP_BLOCKED || (state == ROUTE_DEP_BACKWARD && !make_forward(cdg, dep)))
        return false;
    route_dep_set_add(&cdg->admitted, dep);
    if (cdg->open_trials) {
        cdg->trial = cs_grow(cdg->trial, &cdg->trial_room, cdg->trial_count + 1, sizeof(dep));
        cdg->trial[cdg->trial_count++] = dep;
    }
    return true;
}

bool route_cdg_admit_after(struct route_cdg *cdg, const uint32_t *links, uint32_t in,
                           unsigned lanes)
{
    for (; lanes; lanes &= lanes - 1) {
        struct route_dep after[2];
        unsigned lane = (unsigned)__builtin_ctz(lanes);
        unsigned count = route_deps_after(cdg->graph, links, in, lane, after);

        for (unsigned i = 0; i < count; i++) {
            if (!route_cdg_admit(cdg, after[i]))
                return false;
        }
    }
    return true;
}

bool route_cdg_admit_set(struct route_cdg *cdg, const struct route_dep_set *set)
{
    unsigned lanes = cdg->graph->lanes;
    bool all_fit = true;

    for (uint32_t from = 0; from < cdg->channel_count; from++) {
        struct successors successors = successors_of(set, from);

        for (uint32_t to; (to = next_successor(&successors, lanes)) != ROUTE_NONE;)
            all_fit &=
                route_cdg_admit(cdg, (struct route_dep){from / lanes, to / lanes, from % lanes});
    }
    return all_fit;
}

void route_cdg_lose_link(struct route_cdg *cdg, uint32_t link)
{
    const struct route_graph *graph = cdg->graph;
    struct route_dep_set *set = &cdg->admitted;
    size_t words = (size_t)graph->lanes * set->words;

    memset(&set->bits[link * words], 0, words * sizeof(*set->bits));
    ROUTE_EACH_LINK_OF(out, graph, route_link_from(graph, link)) {
        for (unsigned lane = 0; lane < graph->lanes; lane++) {
            struct route_dep dep = {graph->links[out].back, link, lane};

            *route_dep_word(set, dep) &= ~route_dep_bit(set, dep);
        }
    }
    unblock_all(cdg);
}

void *route_insert_zeros(void *items, size_t count, size_t size, size_t index, size_t added)
{
    char *longer = cs_alloc(count + added, size);

    memcpy(longer, items, index * size);
    memcpy(longer + (index + added) * size, (char *)items + index * size, (count - index) * size);
    free(items);
    return longer;
}

void route_cdg_insert_link(struct route_cdg *cdg, uint32_t link)
{
    unsigned lanes = cdg->graph->lanes;
    uint32_t first = link * lanes, count = cdg->channel_count;
    size_t row = cdg->admitted.words * sizeof(uint64_t);

    cdg->admitted.bits = route_insert_zeros(cdg->admitted.bits, count, row, first, lanes);
    cdg->blocked.bits = route_insert_zeros(cdg->blocked.bits, count, row, first, lanes);
    cdg->positions = route_insert_zeros(cdg->positions, count, sizeof(uint32_t), first, lanes);
    cdg->channels = route_insert_zeros(cdg->channels, count, sizeof(uint32_t), count, lanes);
    cdg->reached = route_insert_zeros(cdg->reached, count, sizeof(bool), count, lanes);
    cdg->queue = route_insert_zeros(cdg->queue, count, sizeof(uint32_t), count, lanes);
    for (uint32_t position = 0; position < count; position++)
        cdg->channels[position] += cdg->channels[position] >= first ? lanes : 0;
    for (unsigned lane = 0; lane < lanes; lane++)
        place(cdg, first + lane, cdg->channel_count++);
}

size_t route_cdg_try(struct route_cdg *cdg)
{
    if (cdg->open_trials++ == 0)
        cdg->trial_count = 0;
    return cdg->trial_count;
}

bool route_cdg_settle(struct route_cdg *cdg, size_t trial, bool keep)
{
    cdg->open_trials--;
    if (keep || cdg->trial_count == trial)
        return keep;
    while (cdg->trial_count > trial) {
        struct route_dep dep = cdg->trial[--cdg->trial_count];

        *route_dep_word(&cdg->admitted, dep) &= ~route_dep_bit(&cdg->admitted, dep);
    }
    /* What these dependencies blocked may be possible again. */
    unblock_all(cdg);
    return false;
}
