#include "fabric/pages.h"

#include "cs/alloc.h"

#include <stdlib.h>
#include <string.h>

static struct fabric_page *create_page(const struct fabric_item_type *type)
{
    struct fabric_page *page = cs_alloc(1, sizeof(*page) + FABRIC_PAGE_ITEMS * type->size);

    atomic_init(&page->references, 1);
    page->type = type;
    return page;
}

static void count_references(const struct fabric_page *page, bool more)
{
    for (size_t i = 0; i < FABRIC_PAGE_ITEMS; i++)
        page->type->count(page->items + i * page->type->size, more);
}

static struct fabric_page *copy_page(const struct fabric_page *page)
{
    struct fabric_page *copy = create_page(page->type);

    memcpy(copy->items, page->items, FABRIC_PAGE_ITEMS * page->type->size);
    count_references(copy, true);
    return copy;
}

void fabric_page_release(struct fabric_page *page)
{
    if (!page || atomic_fetch_sub(&page->references, 1) != 1)
        return;
    count_references(page, false);
    fabric_page_release(page->frozen);
    free(page);
}

static void append(struct fabric_pages *pages, struct fabric_page *page)
{
    *CS_APPEND(pages->pages, pages->count, pages->room) = page;
}

void fabric_pages_grow(struct fabric_pages *pages, const struct fabric_item_type *type,
                       size_t items)
{
    while (pages->count * FABRIC_PAGE_ITEMS < items)
        append(pages, create_page(type));
}

struct fabric_pages fabric_pages_copy(const struct fabric_pages *pages)
{
    struct fabric_pages copy = {0};

    for (size_t i = 0; i < pages->count; i++)
        append(&copy, copy_page(pages->pages[i]));
    return copy;
}

struct fabric_pages fabric_pages_freeze(struct fabric_pages *pages)
{
    struct fabric_pages frozen = {0};

    for (size_t i = 0; i < pages->count; i++) {
        struct fabric_page *page = pages->pages[i];

        if (!page->frozen)
            page->frozen = copy_page(page);
        atomic_fetch_add(&page->frozen->references, 1);
        append(&frozen, page->frozen);
    }
    return frozen;
}

void fabric_pages_free(struct fabric_pages *pages)
{
    for (size_t i = 0; i < pages->count; i++)
        fabric_page_release(pages->pages[i]);
    free(pages->pages);
}

struct fabric_index *fabric_index_share(struct fabric_index *index)
{
    if (index)
        atomic_fetch_add(&index->references, 1);
    return index;
}

void fabric_index_drop(struct fabric_index **index)
{
    if (*index && atomic_fetch_sub(&(*index)->references, 1) == 1) {
        cs_map_clear(&(*index)->map);
        free(*index);
    }
    *index = NULL;
}

struct cs_map *fabric_index_edit(struct fabric_index **index)
{
    if (!*index || atomic_load(&(*index)->references) > 1) {
        struct fabric_index *own = cs_alloc(1, sizeof(*own));

        atomic_init(&own->references, 1);
        if (*index)
            own->map = cs_map_copy(&(*index)->map);
        fabric_index_drop(index);
        *index = own;
    }
    return &(*index)->map;
}
