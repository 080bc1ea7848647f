/* fabric/pages.h - the arrays and indexes of a model, in parts that its snapshots share.
 *
 * A model owns its pages, so a pointer into one stays good. Each remembers a frozen copy of itself
 * until it is next edited, and a snapshot consists of those copies. All start zeroed. */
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
    struct fabric_page *frozen;
    alignas(uint64_t) unsigned char items[];
};

struct fabric_pages {
    struct fabric_page **pages;
    size_t count, room;
};

/* New items are all zero. */
void fabric_pages_grow(struct fabric_pages *pages, const struct fabric_item_type *type,
                       size_t items);
/* The first can be edited. The second must not be, and costs only what was edited since the last.
 */
struct fabric_pages fabric_pages_copy(const struct fabric_pages *pages);
struct fabric_pages fabric_pages_freeze(struct fabric_pages *pages);
void fabric_pages_free(struct fabric_pages *pages);
void fabric_page_release(struct fabric_page *page);

static inline const void *fabric_item(const struct fabric_pages *pages, uint32_t id, size_t size)
{
    return pages->pages[id / FABRIC_PAGE_ITEMS]->items + id % FABRIC_PAGE_ITEMS * size;
}

/* The result may be written to until the next freeze. */
static inline void *fabric_edit_item(struct fabric_pages *pages, uint32_t id, size_t size)
{
    struct fabric_page *page = pages->pages[id / FABRIC_PAGE_ITEMS];

    if (page->frozen) {
        fabric_page_release(page->frozen);
        page->frozen = NULL;
    }
    return page->items + id % FABRIC_PAGE_ITEMS * size;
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
