#include "route/verify/port_cdg.h"

#include "cs/alloc.h"
#include "fabric/blocks.h"
#include "route/lanes.h"

#include <stdlib.h>
#include <string.h>

enum {
    WORD_BITS = 64
};

struct route_port_cdg route_port_cdg_create(const struct fabric *fabric, unsigned lanes)
{
    struct route_port_cdg cdg = {.fabric = fabric, .words = 1, .lanes = CS_MAX(lanes, 1)};

    FABRIC_EACH_NODE(id, fabric)
        cdg.words =
            CS_MAX(cdg.words, route_port_cdg_words(fabric_node(fabric, id)->info.port_count));
    cdg.exits = cs_alloc((size_t)fabric->port_count * cdg.lanes * cdg.words, sizeof(*cdg.exits));
    return cdg;
}

void route_port_cdg_free(struct route_port_cdg *cdg)
{
    free(cdg->exits);
}

static size_t word_count(const struct route_port_cdg *cdg)
{
    return (size_t)cdg->fabric->port_count * cdg->lanes * cdg->words;
}

struct route_port_cdg route_port_cdg_copy(const struct route_port_cdg *cdg)
{
    struct route_port_cdg copy = *cdg;

    copy.exits = cs_copy(cdg->exits, word_count(cdg), sizeof(*cdg->exits));
    return copy;
}

void route_port_cdg_add_all(struct route_port_cdg *cdg, const struct route_port_cdg *others)
{
    uint64_t *restrict exits = cdg->exits;
    const uint64_t *restrict more = others->exits;

    for (size_t i = 0, count = word_count(cdg); i < count; i++)
        exits[i] |= more[i];
}

bool route_port_cdg_is_subset(const struct route_port_cdg *cdg, const struct route_port_cdg *others)
{
    for (size_t i = 0; i < word_count(cdg); i++) {
        if (cdg->exits[i] & ~others->exits[i])
            return false;
    }
    return true;
}

fabric_node_id route_switch_beyond(const struct fabric *fabric, fabric_port_id port)
{
    const struct fabric_port *exit = port == FABRIC_NONE ? NULL : fabric_port(fabric, port);

    return exit && exit->faces_switch && !exit->unseen ? fabric_port(fabric, exit->peer)->node
                                                       : FABRIC_NONE;
}

fabric_node_id route_live_switch_beyond(const struct fabric *fabric, fabric_port_id port)
{
    fabric_node_id next = route_switch_beyond(fabric, port);

    return next == FABRIC_NONE || !fabric_port(fabric, port)->wanted.unrouted ||
                   fabric_link_state(fabric, port) == FABRIC_ACTIVE
               ? next
               : FABRIC_NONE;
}

bool route_is_a_source(const struct fabric *fabric, fabric_node_id node)
{
    FABRIC_EACH_PORT_OF(port, fabric_node(fabric, node)) {
        if (port == fabric->local_port || fabric_host_on(fabric, port) != FABRIC_NONE ||
            fabric_port(fabric, port)->unseen == FABRIC_UNSEEN_HOST)
            return true;
    }
    return false;
}

unsigned route_port_cdg_lane(const struct route_port_cdg *cdg, fabric_port_id before,
                             fabric_port_id out)
{
    return route_lane(cdg->fabric, cdg->lanes, fabric_peer(cdg->fabric, before), out);
}

static uint64_t *word_at(const struct route_port_cdg *cdg, fabric_port_id port, unsigned lane,
                         unsigned word)
{
    return &cdg->exits[((size_t)port * cdg->lanes + lane) * cdg->words + word];
}

bool route_port_cdg_has(const struct route_port_cdg *cdg, struct route_port_dep dep)
{
    return *word_at(cdg, dep.port, dep.lane, dep.exit / WORD_BITS) >> dep.exit % WORD_BITS & 1;
}

bool route_port_cdg_add(struct route_port_cdg *cdg, struct route_port_dep dep)
{
    bool is_new = !route_port_cdg_has(cdg, dep);

    route_port_cdg_set(cdg, dep.port, dep.lane, dep.exit);
    return is_new;
}

void route_port_cdg_remove(struct route_port_cdg *cdg, struct route_port_dep dep)
{
    *word_at(cdg, dep.port, dep.lane, dep.exit / WORD_BITS) &=
        ~(UINT64_C(1) << dep.exit % WORD_BITS);
}

void route_port_cdg_clear(struct route_port_cdg *cdg, fabric_port_id port)
{
    memset(word_at(cdg, port, 0, 0), 0, (size_t)cdg->lanes * cdg->words * sizeof(*cdg->exits));
}

void route_port_cdg_set(struct route_port_cdg *cdg, fabric_port_id port, unsigned lane,
                        uint8_t exit)
{
    if (exit / WORD_BITS < cdg->words)
        *word_at(cdg, port, lane, exit / WORD_BITS) |= UINT64_C(1) << exit % WORD_BITS;
}

void route_port_cdg_set_all(struct route_port_cdg *cdg, fabric_port_id port, unsigned lane,
                            const bool *is_taken, uint8_t last)
{
    for (unsigned first = 0; first <= last; first += WORD_BITS) {
        uint64_t bits = 0;

        for (unsigned exit = first; exit <= last && exit < first + WORD_BITS; exit++)
            bits |= (uint64_t)is_taken[exit] << (exit - first);
        *word_at(cdg, port, lane, first / WORD_BITS) |= bits;
    }
}

static bool copies_to(const struct fabric *fabric, struct fabric_table *const *mfts, uint32_t group,
                      fabric_port_id port)
{
    return mfts ? fabric_mft_has(fabric, mfts[fabric_port(fabric, port)->node], group, port)
                : fabric_mft_forwards(fabric, group, port);
}

bool route_group_comes_by(const struct fabric *fabric, struct fabric_table *const *mfts,
                          uint32_t group, fabric_port_id in)
{
    fabric_port_id peer = fabric_peer(fabric, in);

    if (!fabric_port(fabric, in)->unseen)
        return copies_to(fabric, mfts, group, peer);
    return copies_to(fabric, mfts, group, in) ||
           (peer != FABRIC_NONE && fabric_mft_forwards(fabric, group, peer));
}

/* The lanes, as bits, on which the group's packets leave by the port. */
static unsigned lanes_of_branch(const struct route_port_cdg *cdg, struct fabric_table *const *mfts,
                                uint32_t group, fabric_port_id port)
{
    const struct fabric *fabric = cdg->fabric;
    unsigned lanes = 1;

    if (cdg->lanes == 1)
        return lanes;
    FABRIC_EACH_PORT_OF(in, fabric_node_of(fabric, port)) {
        if (in != port && route_joins_switches(fabric, in) &&
            route_group_comes_by(fabric, mfts, group, in))
            lanes |= 1U << route_lane(fabric, cdg->lanes, in, port);
    }
    return lanes;
}

void route_visit_mft_deps(const struct route_port_cdg *cdg, struct fabric_table *const *mfts,
                          uint32_t group, fabric_port_id port, route_dep_visitor *visit,
                          void *context)
{
    const struct fabric *fabric = cdg->fabric;
    bool is_unseen = fabric_port(fabric, port)->unseen == FABRIC_UNSEEN_SWITCH;
    fabric_port_id arrival = is_unseen ? port : fabric_peer(fabric, port);

    if ((!is_unseen && route_live_switch_beyond(fabric, port) == FABRIC_NONE) ||
        !route_group_comes_by(fabric, mfts, group, arrival))
        return;

    unsigned lanes = is_unseen ? 1 : lanes_of_branch(cdg, mfts, group, port);
    FABRIC_EACH_PORT_OF(out, fabric_node_of(fabric, arrival)) {
        if (out == arrival || !copies_to(fabric, mfts, group, out) ||
            !route_joins_switches(fabric, out))
            continue;
        for (unsigned left = lanes; left; left &= left - 1)
            visit(context, (struct route_port_dep){port, (uint8_t)__builtin_ctz(left),
                                                   fabric_port(fabric, out)->number});
    }
}

struct adding {
    struct route_port_cdg *cdg;
    bool among_silent;
    bool any_new;
};

static void add_one(void *context, struct route_port_dep dep)
{
    struct adding *adding = context;
    const struct fabric *fabric = adding->cdg->fabric;
    fabric_node_id next = route_switch_beyond(fabric, dep.port);

    if (!adding->among_silent || (next != FABRIC_NONE && fabric_node(fabric, next)->silent))
        adding->any_new |= route_port_cdg_add(adding->cdg, dep);
}

static void add_mft(struct adding *adding, const struct fabric_node *node)
{
    unsigned positions = fabric_mft_positions(node);

    if (fabric_is_opaque(node))
        return;
    for (uint32_t index = 0; index < fabric_table_length(node->tables[FABRIC_MFT]); index++) {
        const struct fabric_mft_block *block = fabric_mft_bound(node, index);

        for (unsigned entry = 0; block && entry < FABRIC_MFT_BLOCK; entry++) {
            for (unsigned mask = block->masks[entry]; mask; mask &= mask - 1) {
                unsigned number =
                    index % positions * FABRIC_MFT_POSITION + (unsigned)__builtin_ctz(mask);

                if (number <= node->info.port_count)
                    route_visit_mft_deps(adding->cdg, NULL,
                                         index / positions * FABRIC_MFT_BLOCK + entry,
                                         node->first_port + number, add_one, adding);
            }
        }
    }
}

static bool add_mfts(struct adding adding)
{
    FABRIC_EACH_NODE(id, adding.cdg->fabric) {
        const struct fabric_node *node = fabric_node(adding.cdg->fabric, id);

        if (!adding.among_silent || node->silent)
            add_mft(&adding, node);
    }
    return adding.any_new;
}

bool route_port_cdg_add_mfts(struct route_port_cdg *cdg)
{
    return add_mfts((struct adding){.cdg = cdg});
}

void route_port_cdg_add_mft(struct route_port_cdg *cdg, fabric_node_id id)
{
    add_mft(&(struct adding){.cdg = cdg}, fabric_node(cdg->fabric, id));
}

bool route_port_cdg_add_silent_mfts(struct route_port_cdg *cdg)
{
    return add_mfts((struct adding){.cdg = cdg, .among_silent = true});
}

enum visit {
    UNSEEN,
    ON_PATH,
    CLEARED,
};

/* One lane of one port. */
struct channel {
    fabric_port_id port;
    unsigned lane;
};

struct frame {
    struct channel channel;
    const struct fabric_node *next; /* NULL unless a switch is there */
    uint64_t exits_left;            /* of the current word */
    unsigned words_read;
};

static size_t index_of(const struct route_port_cdg *cdg, struct channel channel)
{
    return (size_t)channel.port * cdg->lanes + channel.lane;
}

static struct frame frame_of(const struct route_port_cdg *cdg, struct channel channel)
{
    fabric_node_id next = route_switch_beyond(cdg->fabric, channel.port);

    return (struct frame){channel,
                          .next = next == FABRIC_NONE ? NULL : fabric_node(cdg->fabric, next)};
}

/* The next successor of the frame's channel. Its port is FABRIC_NONE if there is none left. */
static struct channel next_successor(const struct route_port_cdg *cdg, struct frame *frame)
{
    const struct channel none = {FABRIC_NONE, 0};

    while (!frame->exits_left) {
        if (!frame->next || frame->words_read == cdg->words)
            return none;
        frame->exits_left =
            cdg->exits[index_of(cdg, frame->channel) * cdg->words + frame->words_read++];
    }

    unsigned exit =
        (frame->words_read - 1) * WORD_BITS + (unsigned)__builtin_ctzll(frame->exits_left);
    frame->exits_left &= frame->exits_left - 1;
    if (exit > frame->next->info.port_count)
        return none;

    fabric_port_id port = frame->next->first_port + exit;
    return (struct channel){
        port, cdg->lanes > 1 ? route_port_cdg_lane(cdg, frame->channel.port, port) : 0};
}

struct search {
    const struct route_port_cdg *cdg;
    struct route_port_cdg *to_break; /* NULL to stop at the first cycle */
    const struct cs_map *costs;
    uint8_t *visits;
    struct frame *path;
    size_t depth;
};

static void enter(struct search *search, struct channel channel)
{
    search->visits[index_of(search->cdg, channel)] = ON_PATH;
    search->path[search->depth++] = frame_of(search->cdg, channel);
}

/* The cycle runs along the path from 'first' on. The search goes on from where it is broken. */
static void break_cycle(struct search *search, struct channel first)
{
    const struct fabric *fabric = search->cdg->fabric;
    fabric_port_id successor = first.port;
    struct route_port_dep cheapest = {0};
    uint32_t least = CS_MAP_NONE;
    size_t kept = search->depth;

    for (size_t i = search->depth; i-- > 0;) {
        struct channel channel = search->path[i].channel;
        struct route_port_dep dep = {channel.port, (uint8_t)channel.lane,
                                     fabric_port(fabric, successor)->number};
        uint32_t cost = cs_map_get(search->costs, route_port_dep_key(dep));

        if (cost < least) {
            least = cost;
            cheapest = dep;
            kept = i + 1;
        }
        if (channel.port == first.port && channel.lane == first.lane)
            break;
        successor = channel.port;
    }
    if (least != CS_MAP_NONE)
        route_port_cdg_remove(search->to_break, cheapest);
    while (search->depth > kept)
        search->visits[index_of(search->cdg, search->path[--search->depth].channel)] = UNSEEN;
}

/* Depth-first search. Returns a port on a cycle that is reachable from 'start', or FABRIC_NONE. */
static fabric_port_id search_from(struct search *search, struct channel start)
{
    const struct route_port_cdg *cdg = search->cdg;

    enter(search, start);
    while (search->depth) {
        struct channel next = next_successor(cdg, &search->path[search->depth - 1]);

        if (next.port == FABRIC_NONE)
            search->visits[index_of(cdg, search->path[--search->depth].channel)] = CLEARED;
        else if (search->visits[index_of(cdg, next)] == UNSEEN)
            enter(search, next);
        else if (search->visits[index_of(cdg, next)] == ON_PATH && search->to_break)
            break_cycle(search, next);
        else if (search->visits[index_of(cdg, next)] == ON_PATH)
            return next.port;
    }
    return FABRIC_NONE;
}

static fabric_port_id search_all(struct search search)
{
    const struct route_port_cdg *cdg = search.cdg;
    size_t count = (size_t)cdg->fabric->port_count * cdg->lanes;
    fabric_port_id on_cycle = FABRIC_NONE;

    search.visits = cs_alloc(count, sizeof(*search.visits));
    search.path = cs_alloc(count, sizeof(*search.path));
    FABRIC_EACH_PORT(port, cdg->fabric) {
        for (unsigned lane = 0; lane < cdg->lanes && on_cycle == FABRIC_NONE; lane++) {
            struct channel start = {port, lane};

            if (search.visits[index_of(cdg, start)] == UNSEEN)
                on_cycle = search_from(&search, start);
        }
    }
    free(search.path);
    free(search.visits);
    return on_cycle;
}

fabric_port_id route_port_cdg_find_cycle(const struct route_port_cdg *cdg)
{
    return search_all((struct search){.cdg = cdg});
}

void route_port_cdg_break_cycles(struct route_port_cdg *cdg, const struct cs_map *costs)
{
    search_all((struct search){.cdg = cdg, .to_break = cdg, .costs = costs});
}

void route_port_cdg_reach(const struct route_port_cdg *cdg, fabric_port_id port, unsigned lane,
                          bool *reached)
{
    struct frame *path = NULL;
    struct channel next = {port, lane};
    size_t depth = 0, room = 0;

    do {
        if (!reached[index_of(cdg, next)]) {
            reached[index_of(cdg, next)] = true;
            path = cs_grow(path, &room, depth + 1, sizeof(*path));
            path[depth++] = frame_of(cdg, next);
        }
        while (depth && (next = next_successor(cdg, &path[depth - 1])).port == FABRIC_NONE)
            depth--;
    } while (depth);
    free(path);
}
