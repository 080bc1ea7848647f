#include "route/waits.h"

#include "cs/alloc.h"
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

fabric_node_id route_switch_beyond(const struct fabric *fabric, fabric_port_id port)
{
    fabric_port_id peer = port == FABRIC_NONE ? FABRIC_NONE : fabric->ports[port].peer;

    return peer != FABRIC_NONE && fabric_on_switch(fabric, peer) ? fabric->ports[peer].node
                                                                 : FABRIC_NONE;
}

unsigned route_waits_lane(const struct route_waits *waits, fabric_port_id before,
                          fabric_port_id out)
{
    return route_lane(waits->fabric, waits->lanes, waits->fabric->ports[before].peer, out);
}

static void add_bits(struct route_waits *waits, fabric_port_id port, unsigned lane, unsigned word,
                     uint64_t bits)
{
    _Atomic uint64_t *exits =
        &waits->exits[((size_t)port * waits->lanes + lane) * waits->words + word];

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

/* A port on a ring of waits that can be reached from 'start', or FABRIC_NONE. */
static fabric_port_id search_from(const struct route_waits *waits, struct queue start,
                                  uint8_t *visits, struct frame *path)
{
    size_t depth = 0;

    visits[index_of(waits, start)] = ON_PATH;
    path[depth++] = frame_of(waits, start);
    while (depth) {
        struct queue next;

        if (!next_wait(waits, &path[depth - 1], &next)) {
            visits[index_of(waits, path[--depth].queue)] = CLEARED;
        } else if (visits[index_of(waits, next)] == ON_PATH) {
            return next.port;
        } else if (visits[index_of(waits, next)] == UNSEEN) {
            visits[index_of(waits, next)] = ON_PATH;
            path[depth++] = frame_of(waits, next);
        }
    }
    return FABRIC_NONE;
}

fabric_port_id route_waits_find_ring(const struct route_waits *waits)
{
    size_t count = (size_t)waits->fabric->port_count * waits->lanes;
    uint8_t *visits = cs_alloc(count, sizeof(*visits));
    struct frame *path = cs_alloc(count, sizeof(*path));
    fabric_port_id on_ring = FABRIC_NONE;

    FABRIC_EACH_PORT(port, waits->fabric) {
        for (unsigned lane = 0; lane < waits->lanes && on_ring == FABRIC_NONE; lane++) {
            struct queue start = {port, lane};

            if (visits[index_of(waits, start)] == UNSEEN)
                on_ring = search_from(waits, start, visits, path);
        }
    }
    free(path);
    free(visits);
    return on_ring;
}
