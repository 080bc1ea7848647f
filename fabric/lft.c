#include "fabric/lft.h"

#include "cs/alloc.h"

#include <stdlib.h>
#include <string.h>

/* A repair copies hundreds of tables, so the entries are not cleared first. */
static struct fabric_lft *allocate(fabric_lid top)
{
    uint32_t block_count = top / FABRIC_LFT_BLOCK + 1;
    struct fabric_lft *lft = cs_alloc_raw(1, sizeof(*lft) + (size_t)block_count * FABRIC_LFT_BLOCK);

    atomic_init(&lft->references, 1);
    lft->top = top;
    lft->block_count = block_count;
    lft->was_written = false;
    lft->confirmed = cs_alloc(block_count, sizeof(*lft->confirmed));
    return lft;
}

struct fabric_lft *fabric_lft_create(fabric_lid top)
{
    struct fabric_lft *lft = allocate(top);

    memset(lft->exits, FABRIC_NO_EXIT, (size_t)lft->block_count * FABRIC_LFT_BLOCK);
    return lft;
}

struct fabric_lft *fabric_lft_draft(const struct fabric_lft *lft)
{
    struct fabric_lft *draft = allocate(lft->top);

    memcpy(draft->exits, lft->exits, (size_t)draft->block_count * FABRIC_LFT_BLOCK);
    return draft;
}

bool fabric_lft_is_draft(const struct fabric_lft *lft)
{
    return !lft->was_written && !memchr(lft->confirmed, true, lft->block_count);
}

bool fabric_lft_is_confirmed(const struct fabric_lft *lft)
{
    return !memchr(lft->confirmed, false, lft->top / FABRIC_LFT_BLOCK + 1);
}

struct fabric_lft *fabric_lft_copy(const struct fabric_lft *lft)
{
    struct fabric_lft *copy = fabric_lft_draft(lft);

    memcpy(copy->confirmed, lft->confirmed, copy->block_count * sizeof(*copy->confirmed));
    return copy;
}

bool fabric_lft_same_block(const struct fabric_lft *a, const struct fabric_lft *b, uint32_t block)
{
    size_t start = (size_t)block * FABRIC_LFT_BLOCK;

    return a && block < a->block_count && block < b->block_count &&
           memcmp(a->exits + start, b->exits + start, FABRIC_LFT_BLOCK) == 0;
}

struct fabric_lft *fabric_lft_share(struct fabric_lft *lft)
{
    if (lft)
        atomic_fetch_add(&lft->references, 1);
    return lft;
}

void fabric_lft_release(struct fabric_lft *lft)
{
    if (lft && atomic_fetch_sub(&lft->references, 1) == 1) {
        free(lft->confirmed);
        free(lft);
    }
}
