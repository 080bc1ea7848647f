/* cs/map.h - a hash map from 64-bit keys, such as GUIDs, to array indexes.
 * A zeroed struct is an empty map. Not locked. */
#ifndef FM_CS_MAP_H
#define FM_CS_MAP_H

#include <stddef.h>
#include <stdint.h>

#define CS_MAP_NONE UINT32_MAX

struct cs_map {
    struct cs_map_slot *slots;
    size_t capacity;
    size_t count;
};

/* A key for any run of bytes. Two runs may share one. */
uint64_t cs_hash(const void *bytes, size_t length);

/* The value for 'key', or CS_MAP_NONE. */
uint32_t cs_map_get(const struct cs_map *map, uint64_t key);
/* Adds or replaces. 'value' must not be CS_MAP_NONE. */
void cs_map_put(struct cs_map *map, uint64_t key, uint32_t value);
void cs_map_remove(struct cs_map *map, uint64_t key);
struct cs_map cs_map_copy(const struct cs_map *map);
/* Frees the memory and leaves an empty map. */
void cs_map_clear(struct cs_map *map);

#endif
