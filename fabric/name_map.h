/* fabric/name_map.h - a node-name-map: the names that a site gives its nodes, by GUID.
 * It does not change once it is read, and is safe from any thread. */
#ifndef FM_FABRIC_NAME_MAP_H
#define FM_FABRIC_NAME_MAP_H

#include "cs/error.h"

#include <stdint.h>

struct fabric_name_map;

/* Lines of GUID "name", as infiniband-diags reads them. The quotes may be left out, and the GUID
 * may be written as in a dump: H-0002c90300080e84. NULL on failure. */
struct fabric_name_map *fabric_name_map_load(const char *path, struct cs_error *error);
/* Cuts 'text' up. 'name' is for errors. */
struct fabric_name_map *fabric_name_map_parse(char *text, const char *name, struct cs_error *error);

/* These three accept NULL. */
struct fabric_name_map *fabric_name_map_share(struct fabric_name_map *map);
void fabric_name_map_release(struct fabric_name_map *map);
/* Safe to print, and no longer than a description. NULL if the map does not have the GUID. */
const char *fabric_name_map_get(const struct fabric_name_map *map, uint64_t node_guid);

#endif
