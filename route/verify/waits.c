#include "route/verify/waits.h"

#include "cs/alloc.h"
#include "fabric/blocks.h"
#include "route/lanes.h"

#include <stdlib.h>

enum {
    WORD_BITS = 64
};

struct route_waits route_waits_create(const struct fabric *fabric, unsigned lanes)
{
    struct route_waits waits = {.fabric = fabric, .words = 1, .lanes = CS_MAX(lanes, 1)};

    FABRIC_EACH_NODE(id, fabric)
        waits.words = CS_MAX(waits.words, fabric->nodes[id].info.port_count / WORD_BITS + 1U);
    waits.exits =
        cs_alloc((size_t)fabric->port_count * waits.lanes * waits.words, sizeof(*waits.exits));
    return waits;
}

void route_waits_free(struct route_waits *waits)
{
    free((void *)waits->exits);
}

static size_t word_count(const struct route_waits *waits)
{
    return (size_t)waits->fabric->port_count * waits->lanes * waits->words;
}

struct route_waits route_waits_copy(const struct route_waits *waits)
{
    struct route_waits copy = *waits;

    copy.exits = cs_copy((const void *)waits->exits, word_count(waits), sizeof(*waits->exits));
    return copy;
}

bool route_waits_are_among(const struct route_waits *waits, const struct route_waits *others)
{
    for (size_t i = 0; i < word_count(waits); i++) {
        if (waits->exits[i] & ~others->exits[i])
            return false;
    }
    return true;
}

fabric_node_id route_switch_beyond(const struct fabric *fabric, fabric_port_id port)
{
    if (port == FABRIC_NONE || fabric->ports[port].unseen)
        return FABRIC_NONE;

    fabric_port_id peer = fabric->ports[port].peer;
    return peer != FABRIC_NONE && fabric_on_switch(fabric, peer) ? fabric->ports[peer].node
                                                                 : FABRIC_NONE;
}

fabric_node_id route_live_switch_beyond(const struct fabric *fabric, fabric_port_id port)
{
    fabric_node_id next = route_switch_beyond(fabric, port);

    return next == FABRIC_NONE || !fabric->ports[port].unrouted ||
                   fabric_link_state(fabric, port) == FABRIC_ACTIVE
               ? next
               : FABRIC_NONE;
}

bool route_is_a_source(const struct fabric *fabric, fabric_node_id node)
{
    FABRIC_EACH_PORT_OF(port, &fabric->nodes[node]) {
        if (port == fabric->local_port || fabric_host_on(fabric, port) != FABRIC_NONE ||
            fabric->ports[port].unseen == FABRIC_UNSEEN_HOST)
            return true;
    }
    return false;
}

unsigned route_waits_lane(const struct route_waits *waits, fabric_port_id before,
                          fabric_port_id out)
{
    return route_lane(waits->fabric, waits->lanes, waits->fabric->ports[before].peer, out);
}

static _Atomic uint64_t *word_at(const struct route_waits *waits, fabric_port_id port,
                                 unsigned lane, unsigned word)
{
    return &waits->exits[((size_t)port * waits->lanes + lane) * waits->words + word];
}

bool route_waits_has(const struct route_waits *waits, struct route_wait wait)
{
    return *word_at(waits, wait.port, wait.lane, wait.exit / WORD_BITS) >> wait.exit % WORD_BITS &
           1;
}

bool route_waits_add(struct route_waits *waits, struct route_wait wait)
{
    bool is_new = !route_waits_has(waits, wait);

    route_waits_note(waits, wait.port, wait.lane, wait.exit);
    return is_new;
}

void route_waits_forget(struct route_waits *waits, struct route_wait wait)
{
    *word_at(waits, wait.port, wait.lane, wait.exit / WORD_BITS) &=
        ~(UINT64_C(1) << wait.exit % WORD_BITS);
}

static void add_bits(struct route_waits *waits, fabric_port_id port, unsigned lane, unsigned word,
                     uint64_t bits)
{
    _Atomic uint64_t *exits = word_at(waits, port, lane, word);

    if (bits & ~atomic_load_explicit(exits, memory_order_relaxed))
        atomic_fetch_or_explicit(exits, bits, memory_order_relaxed);
}

void route_waits_note(struct route_waits *waits, fabric_port_id port, unsigned lane, uint8_t exit)
{
    if (exit / WORD_BITS < waits->words)
        add_bits(waits, port, lane, exit / WORD_BITS, UINT64_C(1) << exit % WORD_BITS);
}

void route_waits_note_all(struct route_waits *waits, fabric_port_id port, unsigned lane,
                          const bool *is_taken, uint8_t last)
{
    for (unsigned first = 0; first <= last; first += WORD_BITS) {
        uint64_t bits = 0;

        for (unsigned exit = first; exit <= last && exit < first + WORD_BITS; exit++)
            bits |= (uint64_t)is_taken[exit] << (exit - first);
        add_bits(waits, port, lane, first / WORD_BITS, bits);
    }
}

static bool copies_to(const struct fabric *fabric, struct fabric_table *const *mfts, uint32_t group,
                      fabric_port_id port)
{
    return mfts ? fabric_mft_has(fabric, mfts[fabric->ports[port].node], group, port)
                : fabric_mft_forwards(fabric, group, port);
}

/* The lanes, as bits, on which the group's packets leave by the port. */
static unsigned lanes_of_branch(const struct route_waits *waits, struct fabric_table *const *mfts,
                                uint32_t group, fabric_port_id port)
{
    const struct fabric *fabric = waits->fabric;
    unsigned lanes = 1;

    if (waits->lanes == 1)
        return lanes;
    FABRIC_EACH_PORT_OF(in, fabric_node_of(fabric, port)) {
        fabric_port_id sender = fabric->ports[in].unseen ? in : fabric->ports[in].peer;

        if (in != port && route_joins_switches(fabric, in) &&
            copies_to(fabric, mfts, group, sender))
            lanes |= 1U << route_lane(fabric, waits->lanes, in, port);
    }
    return lanes;
}

void route_waits_of_branch(const struct route_waits *waits, struct fabric_table *const *mfts,
                           uint32_t group, fabric_port_id port, route_wait_visitor *visit,
                           void *context)
{
    const struct fabric *fabric = waits->fabric;
    bool is_unseen = fabric->ports[port].unseen == FABRIC_UNSEEN_SWITCH;
    fabric_port_id arrival = is_unseen ? port : fabric->ports[port].peer;

    if ((!is_unseen && route_live_switch_beyond(fabric, port) == FABRIC_NONE) ||
        !copies_to(fabric, mfts, group, port))
        return;

    unsigned lanes = is_unseen ? 1 : lanes_of_branch(waits, mfts, group, port);
    FABRIC_EACH_PORT_OF(out, fabric_node_of(fabric, arrival)) {
        if (out == arrival || !copies_to(fabric, mfts, group, out) ||
            !route_joins_switches(fabric, out))
            continue;
        for (unsigned left = lanes; left; left &= left - 1)
            visit(context, (struct route_wait){port, (uint8_t)__builtin_ctz(left),
                                               fabric->ports[out].number});
    }
}

struct noting {
    struct route_waits *waits;
    bool any_new;
};

static void note_one(void *context, struct route_wait wait)
{
    struct noting *noting = context;

    noting->any_new |= route_waits_add(noting->waits, wait);
}

static void note_groups_at(struct noting *noting, const struct fabric_node *node)
{
    unsigned positions = fabric_mft_positions(node);

    for (uint32_t index = 0; index < fabric_table_length(node->tables[FABRIC_MFT]); index++) {
        const struct fabric_mft_block *block = fabric_table_get(node->tables[FABRIC_MFT], index);

        for (unsigned entry = 0; block && entry < FABRIC_MFT_BLOCK; entry++) {
            for (unsigned mask = block->masks[entry]; mask; mask &= mask - 1) {
                unsigned number =
                    index % positions * FABRIC_MFT_POSITION + (unsigned)__builtin_ctz(mask);

                if (number <= node->info.port_count)
                    route_waits_of_branch(noting->waits, NULL,
                                          index / positions * FABRIC_MFT_BLOCK + entry,
                                          node->first_port + number, note_one, noting);
            }
        }
    }
}

bool route_waits_note_groups(struct route_waits *waits)
{
    struct noting noting = {.waits = waits};

    FABRIC_EACH_NODE(id, waits->fabric) {
        if (!fabric_is_opaque(&waits->fabric->nodes[id]))
            note_groups_at(&noting, &waits->fabric->nodes[id]);
    }
    return noting.any_new;
}

enum visit {
    UNSEEN,
    ON_PATH,
    CLEARED,
};

/* One lane of one port. */
struct queue {
    fabric_port_id port;
    unsigned lane;
};

struct frame {
    struct queue queue;
    const struct fabric_node *next; /* NULL unless a switch is there */
    uint64_t exits_left;            /* of the current word */
    unsigned words_read;
};

static size_t index_of(const struct route_waits *waits, struct queue queue)
{
    return (size_t)queue.port * waits->lanes + queue.lane;
}

static struct frame frame_of(const struct route_waits *waits, struct queue queue)
{
    fabric_node_id next = route_switch_beyond(waits->fabric, queue.port);

    return (struct frame){queue, .next = next == FABRIC_NONE ? NULL : &waits->fabric->nodes[next]};
}

/* Finds the next queue that the frame's waits for. */
static bool next_wait(const struct route_waits *waits, struct frame *frame, struct queue *queue)
{
    while (!frame->exits_left) {
        if (!frame->next || frame->words_read == waits->words)
            return false;
        frame->exits_left = atomic_load(
            &waits->exits[index_of(waits, frame->queue) * waits->words + frame->words_read++]);
    }

    unsigned exit =
        (frame->words_read - 1) * WORD_BITS + (unsigned)__builtin_ctzll(frame->exits_left);
    frame->exits_left &= frame->exits_left - 1;
    if (exit > frame->next->info.port_count)
        return false;
    queue->port = frame->next->first_port + exit;
    queue->lane = waits->lanes > 1 ? route_waits_lane(waits, frame->queue.port, queue->port) : 0;
    return true;
}

struct search {
    const struct route_waits *waits;
    struct route_waits *to_break; /* NULL to stop at the first ring */
    const struct cs_map *costs;
    uint8_t *visits;
    struct frame *path;
    size_t depth;
};

static void enter(struct search *search, struct queue queue)
{
    search->visits[index_of(search->waits, queue)] = ON_PATH;
    search->path[search->depth++] = frame_of(search->waits, queue);
}

/* The ring runs along the path from 'first' on. The search goes on from where it is broken. */
static void break_ring(struct search *search, struct queue first)
{
    const struct fabric_port *ports = search->waits->fabric->ports;
    fabric_port_id awaited = first.port;
    struct route_wait cheapest = {0};
    uint32_t least = CS_MAP_NONE;
    size_t kept = search->depth;

    for (size_t i = search->depth; i-- > 0;) {
        struct queue queue = search->path[i].queue;
        struct route_wait wait = {queue.port, (uint8_t)queue.lane, ports[awaited].number};
        uint32_t cost = cs_map_get(search->costs, route_wait_key(wait));

        if (cost < least) {
            least = cost;
            cheapest = wait;
            kept = i + 1;
        }
        if (queue.port == first.port && queue.lane == first.lane)
            break;
        awaited = queue.port;
    }
    if (least != CS_MAP_NONE)
        route_waits_forget(search->to_break, cheapest);
    while (search->depth > kept)
        search->visits[index_of(search->waits, search->path[--search->depth].queue)] = UNSEEN;
}

/* A port on a ring of waits that can be reached from 'start', or FABRIC_NONE. */
static fabric_port_id search_from(struct search *search, struct queue start)
{
    const struct route_waits *waits = search->waits;

    enter(search, start);
    while (search->depth) {
        struct queue next;

        if (!next_wait(waits, &search->path[search->depth - 1], &next))
            search->visits[index_of(waits, search->path[--search->depth].queue)] = CLEARED;
        else if (search->visits[index_of(waits, next)] == UNSEEN)
            enter(search, next);
        else if (search->visits[index_of(waits, next)] == ON_PATH && search->to_break)
            break_ring(search, next);
        else if (search->visits[index_of(waits, next)] == ON_PATH)
            return next.port;
    }
    return FABRIC_NONE;
}

static fabric_port_id search_all(struct search search)
{
    const struct route_waits *waits = search.waits;
    size_t count = (size_t)waits->fabric->port_count * waits->lanes;
    fabric_port_id on_ring = FABRIC_NONE;

    search.visits = cs_alloc(count, sizeof(*search.visits));
    search.path = cs_alloc(count, sizeof(*search.path));
    FABRIC_EACH_PORT(port, waits->fabric) {
        for (unsigned lane = 0; lane < waits->lanes && on_ring == FABRIC_NONE; lane++) {
            struct queue start = {port, lane};

            if (search.visits[index_of(waits, start)] == UNSEEN)
                on_ring = search_from(&search, start);
        }
    }
    free(search.path);
    free(search.visits);
    return on_ring;
}

fabric_port_id route_waits_find_ring(const struct route_waits *waits)
{
    return search_all((struct search){.waits = waits});
}

void route_waits_break_rings(struct route_waits *waits, const struct cs_map *costs)
{
    search_all((struct search){.waits = waits, .to_break = waits, .costs = costs});
}

void route_waits_follow(const struct route_waits *waits, fabric_port_id port, unsigned lane,
                        bool *reached)
{
    struct frame *path = NULL;
    struct queue next = {port, lane};
    size_t depth = 0, room = 0;

    do {
        if (!reached[index_of(waits, next)]) {
            reached[index_of(waits, next)] = true;
            path = cs_grow(path, &room, depth + 1, sizeof(*path));
            path[depth++] = frame_of(waits, next);
        }
        while (depth && !next_wait(waits, &path[depth - 1], &next))
            depth--;
    } while (depth);
    free(path);
}
