/* fabric/pages.h - the arrays and indexes of a model, in parts that its snapshots share.
 *
 * A model owns its pages, so a pointer into one stays good. It remembers a frozen copy of each
 * until that is next edited, and a snapshot consists of those copies. Only a model at rest may lend
 * its own pages in place of copies. All start zeroed. */
#ifndef FM_FABRIC_PAGES_H
#define FM_FABRIC_PAGES_H

#include "cs/map.h"

#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>

enum {
    FABRIC_PAGE_ITEMS = 64
};

struct fabric_item_type {
    size_t size;
    /* Counts one reference more or less to all that an item points at. It may be all zero. */
    void (*count)(const void *item, bool more);
};

struct fabric_page {
    atomic_uint references;
    const struct fabric_item_type *type;
    alignas(uint64_t) unsigned char items[];
};

struct fabric_pages {
    struct fabric_page **pages;
    struct fabric_page **frozen; /* NULL for one that was edited; in a snapshot, 'pages' itself */
    struct fabric_volume **volumes; /* which own the frozen pages */
    size_t count, room;
};

/* New items are all zero. */
void fabric_pages_grow(struct fabric_pages *pages, const struct fabric_item_type *type,
                       size_t items);
/* The first can be edited. The second must not be, and costs only what was edited since the last.
 */
struct fabric_pages fabric_pages_copy(const struct fabric_pages *pages);
struct fabric_pages fabric_pages_freeze(struct fabric_pages *pages);
/* Freezes the edited pages as they are. One that is reclaimed or edited moves to a copy. */
void fabric_pages_lend(struct fabric_pages *pages);
void fabric_pages_reclaim(struct fabric_pages *pages);
/* Takes over the pages of a model, and returns them as they were in that snapshot. */
struct fabric_pages fabric_pages_restore(struct fabric_pages *pages,
                                         const struct fabric_pages *snapshot);
void fabric_pages_free(struct fabric_pages *pages);
/* The first item from 'id' on whose bytes differ, or CS_MAP_NONE. What one of the two lacks counts
 * as all zero. Pages that they share cost next to nothing. */
uint32_t fabric_pages_next_difference(const struct fabric_pages *a, const struct fabric_pages *b,
                                      uint32_t id);

/* For one item, which 'a' has. */
bool fabric_pages_differ(const struct fabric_pages *a, const struct fabric_pages *b, uint32_t id);

#define FABRIC_EACH_DIFFERENCE(id, a, b)                                           \
    for (uint32_t id = fabric_pages_next_difference(a, b, 0); (id) != CS_MAP_NONE; \
         (id) = fabric_pages_next_difference(a, b, (id) + 1))

static inline const void *fabric_item(const struct fabric_pages *pages, uint32_t id, size_t size)
{
    return pages->pages[id / FABRIC_PAGE_ITEMS]->items + id % FABRIC_PAGE_ITEMS * size;
}

/* For fabric_edit_item(). */
void fabric_pages_thaw(struct fabric_pages *pages, size_t page);

/* The result may be written to until the next freeze. */
static inline void *fabric_edit_item(struct fabric_pages *pages, uint32_t id, size_t size)
{
    if (pages->frozen[id / FABRIC_PAGE_ITEMS])
        fabric_pages_thaw(pages, id / FABRIC_PAGE_ITEMS);
    return pages->pages[id / FABRIC_PAGE_ITEMS]->items + id % FABRIC_PAGE_ITEMS * size;
}

/* A map that is copied when it is changed while shared. NULL is an empty one. */
struct fabric_index {
    atomic_uint references;
    struct cs_map map;
};

struct fabric_index *fabric_index_share(struct fabric_index *index);
/* Leaves NULL. */
void fabric_index_drop(struct fabric_index **index);
struct cs_map *fabric_index_edit(struct fabric_index **index);

static inline uint32_t fabric_index_get(const struct fabric_index *index, uint64_t key)
{
    return index ? cs_map_get(&index->map, key) : CS_MAP_NONE;
}

#endif
