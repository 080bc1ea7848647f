#include "route/verify/lft_diff.h"

#include "cs/alloc.h"

#include <string.h>

/* The compiler uses the CPU's vector instructions for this type. */
typedef uint8_t exit_vector __attribute__((vector_size(16)));

enum {
    STRIDE = 16,     /* blocks that are compared at once, since most are the same */
    FEW_ENTRIES = 6, /* of a block, which are quicker to look at one by one */
};

static exit_vector load(const uint8_t *exits)
{
    exit_vector vector;

    memcpy(&vector, exits, sizeof(vector));
    return vector;
}

static bool is_zero(exit_vector vector)
{
    uint64_t halves[2];

    memcpy(halves, &vector, sizeof(halves));
    return !(halves[0] | halves[1]);
}

/* A bit for each item of a comparison's result. Multiplying adds up the bytes. */
static uint64_t bits_of(exit_vector flags)
{
    const exit_vector weights = {1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
    const uint64_t ones = UINT64_C(0x0101010101010101);
    exit_vector bits = flags & weights;
    uint64_t halves[2];

    memcpy(halves, &bits, sizeof(halves));
    return halves[0] * ones >> 56 | halves[1] * ones >> 56 << 8;
}

/* For a block that both tables have whole. */
static uint64_t compare_block(const uint8_t *a, const uint8_t *b)
{
    uint64_t entries = 0;

    for (unsigned first = 0; first < FABRIC_LFT_BLOCK; first += sizeof(exit_vector))
        entries |= bits_of((exit_vector)(load(a + first) != load(b + first))) << first;
    return entries;
}

uint64_t route_lft_select(struct route_lft_exit exit, uint32_t block)
{
    const uint8_t *exits = exit.exits + (size_t)block * FABRIC_LFT_BLOCK;
    uint64_t entries = 0;

    for (unsigned first = 0; first < FABRIC_LFT_BLOCK; first += sizeof(exit_vector))
        entries |= bits_of((exit_vector)(load(exits + first) == exit.exit)) << first;
    return entries;
}

void route_lft_find_feeders(struct route_feeders *feeders, struct route_block_diff among)
{
    size_t count = feeders->count;

    if (__builtin_popcountll(among.entries) > FEW_ENTRIES) {
        for (size_t i = 0; i < count; i++)
            feeders->entries[i] = route_lft_select(feeders->exits[i], among.block) & among.entries;
        return;
    }
    memset(feeders->entries, 0, count * sizeof(*feeders->entries));
    ROUTE_EACH_LID_IN(lid, among.block, among.entries) {
        for (size_t i = 0; i < count; i++)
            feeders->entries[i] |=
                (uint64_t)(feeders->exits[i].exits[lid] == feeders->exits[i].exit)
                << lid % FABRIC_LFT_BLOCK;
    }
}

struct route_lft_diff route_lft_diff(const struct fabric_lft *a, const struct fabric_lft *b,
                                     fabric_lid top)
{
    uint32_t whole = (CS_MIN(top, b->top) + 1) / FABRIC_LFT_BLOCK;
    struct route_lft_diff diff = {0};
    size_t room = 0;

    for (uint32_t block = 0; block <= top / FABRIC_LFT_BLOCK; block++) {
        fabric_lid first = block * FABRIC_LFT_BLOCK;
        uint64_t entries = 0;

        if (block % STRIDE == 0 && block + STRIDE <= whole &&
            memcmp(a->exits + first, b->exits + first, (size_t)STRIDE * FABRIC_LFT_BLOCK) == 0) {
            block += STRIDE - 1;
            continue;
        }
        if (block < whole && memcmp(a->exits + first, b->exits + first, FABRIC_LFT_BLOCK) != 0)
            entries = compare_block(a->exits + first, b->exits + first);
        for (unsigned i = 0; block >= whole && i < FABRIC_LFT_BLOCK && first + i <= top; i++)
            entries |= (uint64_t)(a->exits[first + i] != fabric_lft_exit(b, first + i)) << i;
        if (entries)
            *CS_APPEND(diff.blocks, diff.count, room) = (struct route_block_diff){entries, block};
    }
    return diff;
}

static exit_vector take_both(struct route_lft_exit a, struct route_lft_exit b, fabric_lid first)
{
    return (exit_vector)((load(a.exits + first) == a.exit) & (load(b.exits + first) == b.exit));
}

/* A table ends with a whole block. */
fabric_lid route_lft_find(struct route_lft_exit a, struct route_lft_exit b, fabric_lid first,
                          fabric_lid last)
{
    const fabric_lid width = sizeof(exit_vector);

    for (fabric_lid start = first - first % FABRIC_LFT_BLOCK; start <= last;
         start += FABRIC_LFT_BLOCK) {
        if (is_zero(take_both(a, b, start) | take_both(a, b, start + width) |
                    take_both(a, b, start + 2 * width) | take_both(a, b, start + 3 * width)))
            continue;

        uint64_t entries = 0;
        for (fabric_lid offset = 0; offset < FABRIC_LFT_BLOCK; offset += width)
            entries |= bits_of(take_both(a, b, start + offset)) << offset;
        if (start < first)
            entries &= UINT64_MAX << (first - start);
        if (entries)
            return start + (fabric_lid)__builtin_ctzll(entries);
    }
    return last + 1;
}
