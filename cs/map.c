#include "cs/map.h"

#include "cs/alloc.h"
#include "cs/random.h"

#include <stdbool.h>
#include <stdlib.h>

enum {
    LEAST_CAPACITY = 16
};

struct cs_map_slot {
    uint64_t key;
    uint32_t value;
    bool used;
};

uint64_t cs_hash(const void *bytes, size_t length)
{
    uint64_t hash = length;

    for (size_t i = 0; i < length; i++)
        hash = cs_mix(hash + ((const uint8_t *)bytes)[i]);
    return hash;
}

static size_t home_of(const struct cs_map *map, uint64_t key)
{
    return cs_mix(key) & (map->capacity - 1);
}

/* The slot that holds 'key', or the free one where it belongs. */
static struct cs_map_slot *find(const struct cs_map *map, uint64_t key)
{
    size_t at = home_of(map, key);

    while (map->slots[at].used && map->slots[at].key != key)
        at = (at + 1) & (map->capacity - 1);
    return &map->slots[at];
}

static void double_capacity(struct cs_map *map)
{
    struct cs_map old = *map;

    map->capacity = CS_MAX(old.capacity * 2, LEAST_CAPACITY);
    map->slots = cs_alloc(map->capacity, sizeof(*map->slots));
    for (size_t i = 0; i < old.capacity; i++) {
        if (old.slots[i].used)
            *find(map, old.slots[i].key) = old.slots[i];
    }
    free(old.slots);
}

uint32_t cs_map_get(const struct cs_map *map, uint64_t key)
{
    if (!map->count)
        return CS_MAP_NONE;

    const struct cs_map_slot *slot = find(map, key);
    return slot->used ? slot->value : CS_MAP_NONE;
}

void cs_map_put(struct cs_map *map, uint64_t key, uint32_t value)
{
    if (map->count * 2 >= map->capacity)
        double_capacity(map);

    struct cs_map_slot *slot = find(map, key);
    map->count += !slot->used;
    *slot = (struct cs_map_slot){.key = key, .value = value, .used = true};
}

void cs_map_remove(struct cs_map *map, uint64_t key)
{
    if (cs_map_get(map, key) == CS_MAP_NONE)
        return;

    size_t mask = map->capacity - 1;
    size_t hole = (size_t)(find(map, key) - map->slots);

    /* Later entries of the run move back, so that no search stops early at the hole. */
    for (size_t at = (hole + 1) & mask; map->slots[at].used; at = (at + 1) & mask) {
        size_t from_home = (at - home_of(map, map->slots[at].key)) & mask;

        if (from_home >= ((at - hole) & mask)) {
            map->slots[hole] = map->slots[at];
            hole = at;
        }
    }
    map->slots[hole].used = false;
    map->count--;
}

struct cs_map cs_map_copy(const struct cs_map *map)
{
    struct cs_map copy = *map;

    copy.slots = cs_copy(map->slots, map->capacity, sizeof(*map->slots));
    return copy;
}

void cs_map_clear(struct cs_map *map)
{
    free(map->slots);
    *map = (struct cs_map){0};
}
