/* fabric/lft.h - one switch's linear forwarding table: the exit port for each LID.
 * Snapshots share tables by reference, so a table must not change once it is shared. */
#ifndef FM_FABRIC_LFT_H
#define FM_FABRIC_LFT_H

#include "fabric/attributes.h"

#include <stdatomic.h>

enum {
    FABRIC_LFT_BLOCK = 64,
    FABRIC_NO_EXIT = 0xff,
};

struct fabric_lft {
    atomic_uint references;
    fabric_lid top;
    uint32_t block_count;
    bool was_written; /* to a switch, in whole or in part, so snapshots may have it */
    bool *confirmed;  /* for each block: a response showed that the switch holds it */
    uint8_t exits[];
};

/* A table for LIDs up to 'top' that drops everything, with no block confirmed. */
struct fabric_lft *fabric_lft_create(fabric_lid top);
struct fabric_lft *fabric_lft_copy(const struct fabric_lft *lft);
/* A copy with no block confirmed, for a plan. A switch can take a draft as its own table, which
 * saves another copy. */
struct fabric_lft *fabric_lft_draft(const struct fabric_lft *lft);
bool fabric_lft_is_draft(const struct fabric_lft *lft);
/* Whether every block up to the top is. */
bool fabric_lft_is_confirmed(const struct fabric_lft *lft);
/* Both accept NULL. */
struct fabric_lft *fabric_lft_share(struct fabric_lft *lft);
void fabric_lft_release(struct fabric_lft *lft);

/* False if 'a' is NULL, or either lacks the block. */
bool fabric_lft_same_block(const struct fabric_lft *a, const struct fabric_lft *b, uint32_t block);

static inline uint8_t fabric_lft_exit(const struct fabric_lft *lft, fabric_lid lid)
{
    return lft && lid <= lft->top ? lft->exits[lid] : FABRIC_NO_EXIT;
}

#endif
