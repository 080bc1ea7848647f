#include "route/verify/lft_diff.h"

#include "cs/alloc.h"

#include <string.h>

/* The compiler uses the CPU's vector instructions for this type. */
typedef uint8_t exit_vector __attribute__((vector_size(16)));

enum {
    STRIDE = 16 /* blocks that are compared at once, since most are the same */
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

/* For a block that both tables have whole. */
static uint64_t compare_block(const uint8_t *a, const uint8_t *b)
{
    uint64_t entries = 0;

    for (unsigned first = 0; first < FABRIC_LFT_BLOCK; first += sizeof(exit_vector)) {
        if (is_zero(load(a + first) ^ load(b + first)))
            continue;
        for (unsigned i = first; i < first + sizeof(exit_vector); i++)
            entries |= (uint64_t)(a[i] != b[i]) << i;
    }
    return entries;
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
        if (block < whole)
            entries = compare_block(a->exits + first, b->exits + first);
        for (unsigned i = 0; block >= whole && i < FABRIC_LFT_BLOCK && first + i <= top; i++)
            entries |= (uint64_t)(a->exits[first + i] != fabric_lft_exit(b, first + i)) << i;
        if (entries)
            *CS_APPEND(diff.blocks, diff.count, room) = (struct route_block_diff){entries, block};
    }
    return diff;
}

/* A table ends with a whole block, so a vector that starts within it does too. */
fabric_lid route_lft_find(struct route_lft_exit a, struct route_lft_exit b, fabric_lid first,
                          fabric_lid last)
{
    const fabric_lid width = sizeof(exit_vector);

    for (fabric_lid start = first / width * width; start <= last; start += width) {
        exit_vector both =
            (exit_vector)((load(a.exits + start) == a.exit) & (load(b.exits + start) == b.exit));

        if (is_zero(both))
            continue;
        for (fabric_lid lid = CS_MAX(start, first); lid < start + width; lid++) {
            if (a.exits[lid] == a.exit && b.exits[lid] == b.exit)
                return lid;
        }
    }
    return last + 1;
}
