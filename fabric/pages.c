#include "fabric/pages.h"

#include "cs/alloc.h"

#include <stdlib.h>
#include <string.h>

enum {
    VOLUME_PAGES = 64
};

/* Frozen pages in a row. A snapshot counts a reference for each volume, and not for each page. */
struct fabric_volume {
    atomic_uint references;
    struct fabric_page *pages[VOLUME_PAGES];
};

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

static void release_page(struct fabric_page *page)
{
    if (!page || atomic_fetch_sub(&page->references, 1) != 1)
        return;
    count_references(page, false);
    free(page);
}

static void release_volume(struct fabric_volume *volume)
{
    if (!volume || atomic_fetch_sub(&volume->references, 1) != 1)
        return;
    for (size_t i = 0; i < VOLUME_PAGES; i++)
        release_page(volume->pages[i]);
    free(volume);
}

static size_t volumes_for(size_t pages)
{
    return (pages + VOLUME_PAGES - 1) / VOLUME_PAGES;
}

static void append(struct fabric_pages *pages, struct fabric_page *page)
{
    size_t room = pages->room, volumes = volumes_for(room);

    *CS_APPEND(pages->pages, pages->count, pages->room) = page;
    pages->frozen = cs_grow(pages->frozen, &room, pages->room, sizeof(struct fabric_page *));
    pages->volumes =
        cs_grow(pages->volumes, &volumes, volumes_for(pages->room), sizeof(struct fabric_volume *));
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

static struct fabric_page *share_page(struct fabric_page *page)
{
    atomic_fetch_add(&page->references, 1);
    return page;
}

static void freeze_volume(struct fabric_pages *pages, size_t number, bool lends)
{
    size_t first = number * VOLUME_PAGES, end = CS_MIN(first + VOLUME_PAGES, pages->count);
    bool is_edited = false;

    for (size_t i = first; i < end; i++)
        is_edited |= !pages->frozen[i];
    if (!is_edited)
        return;

    struct fabric_volume *volume = cs_alloc(1, sizeof(*volume));
    atomic_init(&volume->references, 1);
    for (size_t i = first; i < end; i++) {
        if (pages->frozen[i])
            share_page(pages->frozen[i]);
        else
            pages->frozen[i] = lends ? share_page(pages->pages[i]) : copy_page(pages->pages[i]);
        volume->pages[i - first] = pages->frozen[i];
    }
    release_volume(pages->volumes[number]);
    pages->volumes[number] = volume;
}

struct fabric_pages fabric_pages_freeze(struct fabric_pages *pages)
{
    struct fabric_pages snapshot = {.count = pages->count};
    size_t volumes = volumes_for(pages->count);

    for (size_t i = 0; i < volumes; i++) {
        freeze_volume(pages, i, false);
        atomic_fetch_add(&pages->volumes[i]->references, 1);
    }
    snapshot.pages = cs_copy(pages->frozen, pages->count, sizeof(struct fabric_page *));
    snapshot.frozen = snapshot.pages;
    snapshot.volumes = cs_copy(pages->volumes, volumes, sizeof(struct fabric_volume *));
    return snapshot;
}

void fabric_pages_lend(struct fabric_pages *pages)
{
    for (size_t i = 0; i < volumes_for(pages->count); i++)
        freeze_volume(pages, i, true);
}

static void reclaim_page(struct fabric_pages *pages, size_t page)
{
    if (pages->pages[page] != pages->frozen[page])
        return;
    pages->pages[page] = copy_page(pages->frozen[page]);
    release_page(pages->frozen[page]);
}

void fabric_pages_reclaim(struct fabric_pages *pages)
{
    for (size_t i = 0; i < pages->count; i++)
        reclaim_page(pages, i);
}

void fabric_pages_thaw(struct fabric_pages *pages, size_t page)
{
    if (pages->pages[page] == pages->frozen[page])
        reclaim_page(pages, page);
    pages->frozen[page] = NULL;
}

struct fabric_pages fabric_pages_restore(struct fabric_pages *pages,
                                         const struct fabric_pages *snapshot)
{
    struct fabric_pages restored = {0};

    for (size_t i = 0; i < snapshot->count; i++) {
        bool is_same = pages->frozen[i] == snapshot->pages[i];

        append(&restored, is_same ? pages->pages[i] : copy_page(snapshot->pages[i]));
        restored.frozen[i] = snapshot->pages[i];
        if (is_same)
            pages->pages[i] = NULL;
    }
    for (size_t i = 0; restored.volumes && i < volumes_for(snapshot->count); i++) {
        restored.volumes[i] = snapshot->volumes[i];
        atomic_fetch_add(&restored.volumes[i]->references, 1);
    }
    fabric_pages_free(pages);
    *pages = (struct fabric_pages){0};
    return restored;
}

void fabric_pages_free(struct fabric_pages *pages)
{
    for (size_t i = 0; i < volumes_for(pages->count); i++)
        release_volume(pages->volumes[i]);
    if (pages->frozen != pages->pages) {
        for (size_t i = 0; i < pages->count; i++)
            release_page(pages->pages[i]);
        free(pages->frozen);
    }
    free(pages->volumes);
    free(pages->pages);
}

static bool item_differs(const struct fabric_page *a, const struct fabric_page *b, size_t item)
{
    size_t size = a->type->size;
    const unsigned char *bytes = a->items + item * size;

    if (b)
        return memcmp(bytes, b->items + item * size, size) != 0;
    return bytes[0] || memcmp(bytes, bytes + 1, size - 1) != 0;
}

bool fabric_pages_differ(const struct fabric_pages *a, const struct fabric_pages *b, uint32_t id)
{
    size_t i = id / FABRIC_PAGE_ITEMS;

    return item_differs(a->pages[i], i < b->count ? b->pages[i] : NULL, id % FABRIC_PAGE_ITEMS);
}

uint32_t fabric_pages_next_difference(const struct fabric_pages *a, const struct fabric_pages *b,
                                      uint32_t id)
{
    if (a->count < b->count) {
        const struct fabric_pages *longer = b;

        b = a;
        a = longer;
    }
    for (size_t i = id / FABRIC_PAGE_ITEMS; i < a->count; i++) {
        if (i < b->count && a->frozen[i] && a->frozen[i] == b->frozen[i])
            continue;

        const struct fabric_page *other = i < b->count ? b->pages[i] : NULL;
        for (id = CS_MAX(id, i * FABRIC_PAGE_ITEMS); id / FABRIC_PAGE_ITEMS == i; id++) {
            if (item_differs(a->pages[i], other, id % FABRIC_PAGE_ITEMS))
                return id;
        }
    }
    return CS_MAP_NONE;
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
