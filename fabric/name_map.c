#include "fabric/name_map.h"

#include "cs/alloc.h"
#include "cs/map.h"
#include "cs/text.h"
#include "fabric/attributes.h"

#include <ctype.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define SEPARATORS " \t,;="

enum {
    LARGEST_FILE = 16 << 20,
    MOST_NAMES = 1 << 18,
};

struct entry {
    char name[FABRIC_DESCRIPTION_SIZE + 1];
};

struct fabric_name_map {
    atomic_uint references;
    struct cs_map by_guid;
    struct entry *entries;
    size_t count;
    size_t capacity;
};

static bool parse_key(char *key, uint64_t *guid)
{
    struct cs_error unused;

    key = cs_text_unquote(key);
    if (*key && strchr("HSR", toupper((unsigned char)key[0])) && key[1] == '-')
        key += 2;
    return cs_read_guid(key, CS_GUID_DIAGS, guid, &unused);
}

/* NULL if a quote is left open. */
static char *cut_name(char *text)
{
    char *end;

    text += strspn(text, SEPARATORS);
    if (*text == '"' || *text == '\'') {
        end = strchr(text + 1, *text);
        text++;
    } else {
        end = text + strcspn(text, "#");
    }
    if (!end)
        return NULL;
    *end = '\0';
    return cs_text_trim(text);
}

static bool read_line(struct fabric_name_map *map, char *line, struct cs_error *error)
{
    char *rest = cs_text_trim(line);
    const char *cause;
    uint64_t guid;

    if (!*rest || *rest == '#')
        return true;
    if (cs_text_find_lookalike(rest, strcspn(rest, "#"), true, &cause))
        return cs_fail(error, "the line holds %s", cause);

    char *key = strsep(&rest, SEPARATORS);
    /* The word is not quoted: the path may lead to a file of secrets. */
    if (!parse_key(key, &guid))
        return cs_fail(error, "a line must start with a GUID, as in 0x0002c90300080e84 \"name\"");

    const char *name = rest ? cut_name(rest) : "";
    if (!name)
        return cs_fail(error, "the name's closing quote is missing");
    if (!*name)
        return cs_fail(error, "a name must follow the GUID");
    if (map->count == MOST_NAMES)
        return cs_fail(error, "there are more than %d names", MOST_NAMES);
    /* As in infiniband-diags, the first line for a GUID counts. */
    if (cs_map_get(&map->by_guid, guid) != CS_MAP_NONE)
        return true;
    map->entries = cs_grow(map->entries, &map->capacity, map->count + 1, sizeof(*map->entries));
    cs_text_clean(map->entries[map->count].name, sizeof(map->entries->name), name, strlen(name));
    cs_map_put(&map->by_guid, guid, (uint32_t)map->count++);
    return true;
}

struct fabric_name_map *fabric_name_map_parse(char *text, const char *name, struct cs_error *error)
{
    struct fabric_name_map *map = cs_alloc(1, sizeof(*map));
    struct cs_error cause;
    char *line;

    atomic_init(&map->references, 1);
    for (unsigned number = 1; (line = strsep(&text, "\n")); number++) {
        if (!read_line(map, line, &cause)) {
            cs_fail(error, "%s:%u: %s", name, number, cause.message);
            fabric_name_map_release(map);
            return NULL;
        }
    }
    return map;
}

struct fabric_name_map *fabric_name_map_load(const char *path, struct cs_error *error)
{
    char *text = cs_file_read_text(path, LARGEST_FILE, error);
    struct fabric_name_map *map = text ? fabric_name_map_parse(text, path, error) : NULL;

    free(text);
    return map;
}

struct fabric_name_map *fabric_name_map_share(struct fabric_name_map *map)
{
    if (map)
        atomic_fetch_add(&map->references, 1);
    return map;
}

void fabric_name_map_release(struct fabric_name_map *map)
{
    if (!map || atomic_fetch_sub(&map->references, 1) != 1)
        return;
    cs_map_clear(&map->by_guid);
    free(map->entries);
    free(map);
}

const char *fabric_name_map_get(const struct fabric_name_map *map, uint64_t node_guid)
{
    uint32_t index = map ? cs_map_get(&map->by_guid, node_guid) : CS_MAP_NONE;

    return index == CS_MAP_NONE ? NULL : map->entries[index].name;
}
