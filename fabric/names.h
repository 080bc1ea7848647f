/* fabric/names.h - what people call nodes and ports, in both directions. */
#ifndef FM_FABRIC_NAMES_H
#define FM_FABRIC_NAMES_H

#include "cs/error.h"
#include "fabric/fabric.h"

#include <inttypes.h>

#define FABRIC_GUID "0x%016" PRIx64

/* Returned by value, so that it can stand in an argument list: fabric_port_name(...).text */
struct fabric_name {
    char text[FABRIC_DESCRIPTION_SIZE + 48];
};

/* From now on the map's names stand for the descriptions. Shares 'map', which may be NULL. */
void fabric_use_name_map(struct fabric *fabric, struct fabric_name_map *map);
/* Spares fabric_lookup() a walk over all nodes. Call it once the descriptions no longer change. */
void fabric_index_names(struct fabric *fabric);
/* Keeps that index, if there is one, right for a node that is new or has a new name. */
void fabric_index_name(struct fabric *fabric, fabric_node_id id);

/* The name map's name, or else the description, which may be empty. */
const char *fabric_node_label(const struct fabric *fabric, fabric_node_id node);
/* The label, or the GUID if there is none. */
struct fabric_name fabric_node_name(const struct fabric *fabric, fabric_node_id node);
/* "label" (GUID): many nodes share a factory description. */
struct fabric_name fabric_node_title(const struct fabric *fabric, fabric_node_id node);
/* "label" (GUID) port N */
struct fabric_name fabric_port_name(const struct fabric *fabric, fabric_port_id port);

/* Of the text up to the first of the separators, whatever its letter case. */
uint64_t fabric_hash_name(const char *text, const char *separators);

/* Natural order of descriptions (node9 before node10), then GUID. */
int fabric_compare_nodes(const struct fabric_node *a, const struct fabric_node *b);

struct fabric_match {
    fabric_port_id port;       /* an end port */
    fabric_lid lid;            /* the LID that was named, or else the port's first */
    fabric_port_id named_port; /* the port of NAME:N, on a switch too; else FABRIC_NONE */
};

/* Finds what 'name' means: a label or description, its first word, a switch's host name, a node or
 * port GUID, or a LID. NAME:N picks one port of a host. Letter case counts only to break a tie. */
bool fabric_lookup(const struct fabric *fabric, const char *name, struct fabric_match *match,
                   struct cs_error *error);
/* The same, for a caller that needs no reason. */
bool fabric_knows(const struct fabric *fabric, const char *name, struct fabric_match *match);

/* For many lookups in a fabric that does not change meanwhile. It suggests no nearest name. */
struct fabric_directory;

struct fabric_directory *fabric_directory_create(const struct fabric *fabric);
void fabric_directory_destroy(struct fabric_directory *directory);
bool fabric_directory_find(const struct fabric_directory *directory, const char *name,
                           struct fabric_match *match, struct cs_error *error);

#endif
