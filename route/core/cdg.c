#include "route/core/cdg.h"

#include "cs/alloc.h"

#include <stdlib.h>
#include <string.h>

static size_t word_count(const struct route_turn_set *set)
{
    return (size_t)set->graph->link_count * set->graph->lanes * set->words;
}

struct route_turn_set route_turn_set_create(const struct route_graph *graph)
{
    struct route_turn_set set = {
        .graph = graph,
        .words = (graph->most_links + ROUTE_WORD_BITS - 1) / ROUTE_WORD_BITS,
    };

    set.bits = cs_alloc(word_count(&set), sizeof(*set.bits));
    return set;
}

void route_turn_set_merge(struct route_turn_set *into, const struct route_turn_set *from)
{
    size_t count = word_count(into);

    for (size_t i = 0; i < count; i++)
        into->bits[i] |= from->bits[i];
}

void route_turn_set_free(struct route_turn_set *set)
{
    free(set->bits);
    set->bits = NULL;
}

static void empty(struct route_turn_set *set)
{
    memset(set->bits, 0, word_count(set) * sizeof(*set->bits));
}

static void place(struct route_turns *turns, uint32_t channel, uint32_t position)
{
    turns->positions[channel] = position;
    turns->channels[position] = channel;
}

struct route_turns route_turns_create(const struct route_graph *graph)
{
    uint32_t count = graph->link_count * graph->lanes;
    struct route_turns turns = {
        .graph = graph,
        .channel_count = count,
        .admitted = route_turn_set_create(graph),
        .blocked = route_turn_set_create(graph),
        .positions = cs_alloc(count, sizeof(uint32_t)),
        .channels = cs_alloc(count, sizeof(uint32_t)),
        .reached = cs_alloc(count, sizeof(bool)),
        .queue = cs_alloc(count, sizeof(uint32_t)),
    };

    for (uint32_t channel = 0; channel < count; channel++)
        place(&turns, channel, channel);
    return turns;
}

void route_turns_free(struct route_turns *turns)
{
    route_turn_set_free(&turns->admitted);
    route_turn_set_free(&turns->blocked);
    free(turns->positions);
    free(turns->channels);
    free(turns->trial);
    free(turns->reached);
    free(turns->queue);
}

void route_turns_clear(struct route_turns *turns)
{
    empty(&turns->admitted);
    empty(&turns->blocked);
}

/* Goes through the channels that one channel's turns lead to. */
struct successors {
    const uint64_t *word;
    uint64_t left;
    uint32_t first; /* the channel of this word's bit 0 */
    uint32_t channel;
    unsigned words_left;
};

static struct successors successors_of(const struct route_turn_set *set, uint32_t channel)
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

/* Places each channel before all that it leads to, from the end of the order downwards.
 * False if there is a ring. */
static bool place_from(struct route_turns *turns, const struct route_turn_set *set, uint32_t start,
                       uint8_t *visits, struct successors *path, uint32_t *free_positions)
{
    size_t depth = 0;
    visits[start] = ON_PATH;
    path[depth++] = successors_of(set, start);
    while (depth) {
        uint32_t next = next_successor(&path[depth - 1], turns->graph->lanes);

        if (next == ROUTE_NONE) {
            visits[path[--depth].channel] = PLACED;
            place(turns, path[depth].channel, --*free_positions);
        } else if (visits[next] == UNSEEN) {
            visits[next] = ON_PATH;
            path[depth++] = successors_of(set, next);
        } else if (visits[next] == ON_PATH) {
            return false;
        }
    }
    return true;
}

bool route_turns_adopt(struct route_turns *turns, const struct route_turn_set *set)
{
    uint32_t count = turns->channel_count;
    uint8_t *visits = cs_alloc(count, sizeof(*visits));
    struct successors *path = cs_alloc(count, sizeof(*path));
    uint32_t free_positions = count;
    bool is_sound = true;

    /* Starting from the back keeps an order that already fits. */
    memcpy(turns->queue, turns->channels, count * sizeof(*turns->queue));
    for (uint32_t i = count; is_sound && i-- > 0;) {
        if (visits[turns->queue[i]] == UNSEEN)
            is_sound = place_from(turns, set, turns->queue[i], visits, path, &free_positions);
    }
    route_turns_clear(turns);
    if (is_sound)
        route_turn_set_merge(&turns->admitted, set);
    for (uint32_t i = 0; !is_sound && i < count; i++)
        place(turns, turns->queue[i], i);
    free(path);
    free(visits);
    return is_sound;
}

/* Marks and queues what 'start' leads to, up to the position of 'goal'. True if it gets there. */
static bool search(struct route_turns *turns, uint32_t start, uint32_t goal, uint32_t *queued)
{
    uint32_t limit = turns->positions[goal];
    unsigned lanes = turns->graph->lanes;

    turns->reached[start] = true;
    turns->queue[(*queued)++] = start;
    for (uint32_t i = 0; i < *queued; i++) {
        struct successors successors = successors_of(&turns->admitted, turns->queue[i]);

        turns->effort -= __builtin_popcountll(successors.left) + 1;
        for (uint32_t next; (next = next_successor(&successors, lanes)) != ROUTE_NONE;) {
            if (next == goal)
                return true;
            if (turns->positions[next] < limit && !turns->reached[next]) {
                turns->reached[next] = true;
                turns->queue[(*queued)++] = next;
            }
        }
    }
    return false;
}

/* Within the range, the marked channels go behind the others. Both kinds keep their order. */
static void move_marked_back(struct route_turns *turns, uint32_t first, uint32_t last)
{
    uint32_t moved = 0;

    for (uint32_t position = first; position <= last; position++) {
        uint32_t channel = turns->channels[position];

        if (turns->reached[channel])
            turns->queue[moved++] = channel;
        else
            place(turns, channel, position - moved);
    }
    for (uint32_t i = 0; i < moved; i++)
        place(turns, turns->queue[i], last + 1 - moved + i);
    turns->effort -= last - first;
}

static bool make_forward(struct route_turns *turns, struct route_turn turn)
{
    uint32_t from = route_turn_from(turns->graph, turn);
    uint32_t to = route_turn_to(turns->graph, turn);
    uint32_t queued = 0;
    bool closes_ring = search(turns, to, from, &queued);

    if (closes_ring)
        route_turn_set_add(&turns->blocked, turn);
    else
        move_marked_back(turns, turns->positions[to], turns->positions[from]);
    for (uint32_t i = 0; i < queued; i++)
        turns->reached[turns->queue[i]] = false;
    return !closes_ring;
}

bool route_turns_admit(struct route_turns *turns, struct route_turn turn)
{
    enum route_turn_state state = route_turns_judge(turns, turn);

    if (state == ROUTE_TURN_ADMITTED)
        return true;
    if (state == ROUTE_TURN_BLOCKED || (state == ROUTE_TURN_BACKWARD && !make_forward(turns, turn)))
        return false;
    route_turn_set_add(&turns->admitted, turn);
    if (turns->open_trials) {
        turns->trial =
            cs_grow(turns->trial, &turns->trial_room, turns->trial_count + 1, sizeof(turn));
        turns->trial[turns->trial_count++] = turn;
    }
    return true;
}

bool route_turns_admit_after(struct route_turns *turns, const uint32_t *links, uint32_t in,
                             unsigned lanes)
{
    for (; lanes; lanes &= lanes - 1) {
        struct route_turn after[2];
        unsigned lane = (unsigned)__builtin_ctz(lanes);
        unsigned count = route_turns_after(turns->graph, links, in, lane, after);

        for (unsigned i = 0; i < count; i++) {
            if (!route_turns_admit(turns, after[i]))
                return false;
        }
    }
    return true;
}

bool route_turns_admit_set(struct route_turns *turns, const struct route_turn_set *set)
{
    unsigned lanes = turns->graph->lanes;
    bool all_fit = true;

    for (uint32_t from = 0; from < turns->channel_count; from++) {
        struct successors successors = successors_of(set, from);

        for (uint32_t to; (to = next_successor(&successors, lanes)) != ROUTE_NONE;)
            all_fit &= route_turns_admit(
                turns, (struct route_turn){from / lanes, to / lanes, from % lanes});
    }
    return all_fit;
}

size_t route_turns_try(struct route_turns *turns)
{
    if (turns->open_trials++ == 0)
        turns->trial_count = 0;
    return turns->trial_count;
}

bool route_turns_settle(struct route_turns *turns, size_t trial, bool keep)
{
    turns->open_trials--;
    if (keep || turns->trial_count == trial)
        return keep;
    while (turns->trial_count > trial) {
        struct route_turn turn = turns->trial[--turns->trial_count];

        *route_turn_word(&turns->admitted, turn) &= ~route_turn_bit(&turns->admitted, turn);
    }
    /* What these turns blocked may be possible again. */
    empty(&turns->blocked);
    return false;
}
