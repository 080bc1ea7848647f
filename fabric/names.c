#include "fabric/names.h"

#include "cs/alloc.h"
#include "cs/random.h"
#include "cs/text.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    LONGEST_NAME = 128,
    MOST_NAMES_A_NODE = 8,
    SEVERAL = INT32_MAX, /* in place of a node */
};

struct fabric_directory {
    const struct fabric *fabric;
    bool suggests;
    struct fabric_index *nodes; /* by the hash of each name that fits; empty if there is no index */
};

/* How well a name fits a description; higher is better. */
enum fit {
    FIT_NONE,
    FIT_SHORT_NAME,
    FIT_ANY_CASE,
    FIT_EXACT,
    FIT_MAPPED, /* exactly, and by the name map */
};

void fabric_use_name_map(struct fabric *fabric, struct fabric_name_map *map)
{
    struct fabric_name_map *replaced = fabric->name_map;

    if (map == replaced)
        return;
    fabric->name_map = fabric_name_map_share(map);
    fabric_name_map_release(replaced);
    fabric_index_drop(&fabric->nodes_by_name);
}

static const char *mapped_name(const struct fabric *fabric, fabric_node_id node)
{
    return fabric_name_map_get(fabric->name_map, fabric_node(fabric, node)->info.guid);
}

const char *fabric_node_label(const struct fabric *fabric, fabric_node_id node)
{
    const char *mapped = mapped_name(fabric, node);

    return mapped ? mapped : fabric_node(fabric, node)->description;
}

struct fabric_name fabric_node_name(const struct fabric *fabric, fabric_node_id node)
{
    const char *label = fabric_node_label(fabric, node);
    struct fabric_name name;

    if (*label)
        snprintf(name.text, sizeof(name.text), "%.*s", FABRIC_DESCRIPTION_SIZE, label);
    else
        snprintf(name.text, sizeof(name.text), FABRIC_GUID, fabric_node(fabric, node)->info.guid);
    return name;
}

struct fabric_name fabric_node_title(const struct fabric *fabric, fabric_node_id node)
{
    struct fabric_name name;

    snprintf(name.text, sizeof(name.text), "\"%.*s\" (" FABRIC_GUID ")", FABRIC_DESCRIPTION_SIZE,
             fabric_node_label(fabric, node), fabric_node(fabric, node)->info.guid);
    return name;
}

struct fabric_name fabric_port_name(const struct fabric *fabric, fabric_port_id port)
{
    struct fabric_name name = fabric_node_title(fabric, fabric_port(fabric, port)->node);
    size_t used = strlen(name.text);

    snprintf(name.text + used, sizeof(name.text) - used, " port %u",
             fabric_port(fabric, port)->number);
    return name;
}

int fabric_compare_nodes(const struct fabric_node *a, const struct fabric_node *b)
{
    int order = strverscmp(a->description, b->description);

    return order ? order : CS_COMPARE(a->info.guid, b->info.guid);
}

static bool starts_with_word(const char *text, const char *word, const char *separators)
{
    size_t length = strcspn(text, separators);

    return length && strlen(word) == length && strncasecmp(text, word, length) == 0;
}

static enum fit fit_of(const char *description, const char *name)
{
    /* Managed switches call themselves "MF0;hostname:model/U1". */
    const char *host_name = strchr(description, ';');

    if (strcmp(description, name) == 0)
        return FIT_EXACT;
    if (strcasecmp(description, name) == 0)
        return FIT_ANY_CASE;
    if (starts_with_word(description, name, " ") ||
        (host_name && starts_with_word(host_name + 1, name, ":")))
        return FIT_SHORT_NAME;
    return FIT_NONE;
}

static enum fit fit_of_node(const struct fabric *fabric, fabric_node_id node, const char *name)
{
    const char *mapped = mapped_name(fabric, node);

    if (mapped && fit_of(mapped, name) == FIT_EXACT)
        return FIT_MAPPED;

    enum fit by_map = mapped ? fit_of(mapped, name) : FIT_NONE;
    enum fit by_description = fit_of(fabric_node(fabric, node)->description, name);

    /* A built-in router has its switch's host name. */
    if (by_description == FIT_SHORT_NAME && fabric_is_built_in(fabric_node(fabric, node)))
        by_description = FIT_NONE;
    return CS_MAX(by_map, by_description);
}

static fabric_port_id first_end_port(const struct fabric *fabric, fabric_node_id id)
{
    const struct fabric_node *node = fabric_node(fabric, id);

    FABRIC_EACH_PORT_OF(port, node) {
        if (fabric_is_end_port(fabric, port))
            return port;
    }
    return node->first_port;
}

uint64_t fabric_hash_name(const char *text, const char *separators)
{
    uint64_t hash = 0;

    for (size_t i = 0, length = strcspn(text, separators); i < length; i++)
        hash = cs_mix(hash + (uint64_t)tolower((unsigned char)text[i]));
    return hash;
}

/* Fills 'found' with the first two nodes that fit best, and returns how many do. */
static unsigned find_by_description(const struct fabric_directory *directory, const char *name,
                                    fabric_node_id found[2])
{
    const struct fabric *fabric = directory->fabric;
    enum fit best = FIT_SHORT_NAME;
    unsigned count = 0;

    found[0] =
        directory->nodes ? cs_map_get(&directory->nodes->map, fabric_hash_name(name, "")) : SEVERAL;
    if (found[0] != SEVERAL)
        return found[0] != CS_MAP_NONE && !fabric_is_away(fabric_node(fabric, found[0])) &&
               fit_of_node(fabric, found[0], name);
    FABRIC_EACH_NODE(id, fabric) {
        enum fit fit = fit_of_node(fabric, id, name);

        if (fit < best)
            continue;
        if (fit > best)
            count = 0;
        best = fit;
        if (count < 2)
            found[count] = id;
        count++;
    }
    return count;
}

static bool find_by_number(const struct fabric *fabric, const char *name,
                           struct fabric_match *match)
{
    uint64_t number;

    if (cs_parse_number(name, &number) && number <= FABRIC_MAX_UNICAST_LID) {
        match->lid = (fabric_lid)number;
        match->port = fabric_find_lid(fabric, match->lid);
        /* In mid-sweep, the index still has the ports that have just left. */
        if (match->port != FABRIC_NONE && !fabric_is_end_port(fabric, match->port))
            match->port = FABRIC_NONE;
    } else if (cs_parse_guid(name, &number) || cs_parse_number(name, &number)) {
        fabric_node_id node = fabric_find_node(fabric, number);

        match->port = fabric_find_port(fabric, number);
        if (match->port == FABRIC_NONE && node != FABRIC_NONE)
            match->port = first_end_port(fabric, node);
    }
    return match->port != FABRIC_NONE;
}

/* Returns how many nodes the name fits; 'error' is set unless that is one. */
static unsigned find(const struct fabric_directory *directory, const char *name,
                     struct fabric_match *match, struct cs_error *error)
{
    const struct fabric *fabric = directory->fabric;
    fabric_node_id found[2] = {0};

    *match = (struct fabric_match){.port = FABRIC_NONE, .named_port = FABRIC_NONE};
    if (find_by_number(fabric, name, match))
        return 1;

    unsigned count = *name ? find_by_description(directory, name, found) : 0;
    if (count == 1) {
        match->port = first_end_port(fabric, found[0]);
        match->lid = 0;
    } else if (count > 1) {
        cs_fail(
            error,
            "\"%s\" fits %u nodes, such as %s and %s; give a whole description, a GUID or a LID",
            name, count, fabric_node_title(fabric, found[0]).text,
            fabric_node_title(fabric, found[1]).text);
    }
    return count;
}

static bool fail_with_nearest(const struct fabric_directory *directory, const char *name,
                              struct cs_error *error)
{
    const struct fabric *fabric = directory->fabric;
    struct cs_nearest nearest = {.typed = name};
    char word[FABRIC_DESCRIPTION_SIZE + 1];
    const char *best = "";
    uint64_t number;

    if (cs_parse_number(name, &number) || cs_parse_guid(name, &number))
        return cs_fail(error, "no node has the LID or GUID %s", name);
    FABRIC_EACH_NODE(id, fabric) {
        if (!directory->suggests)
            break;

        const char *description = fabric_node_label(fabric, id);
        size_t distance = nearest.best ? nearest.distance : SIZE_MAX;

        /* One word is compared with first words. */
        snprintf(word, sizeof(word), "%.*s",
                 (int)strcspn(description, strchr(name, ' ') ? "" : " "), description);
        if (*word)
            cs_nearest_offer(&nearest, word);
        if (nearest.best && nearest.distance < distance)
            best = description;
    }
    if (!cs_nearest_is_close(&nearest))
        return cs_fail(error, "no node is called \"%s\"", name);
    return cs_fail(error, "no node is called \"%s\"; the nearest name is \"%s\"", name, best);
}

/* Tries 'name' as NODE:PORT. False, with 'error' empty, if no node fits. */
static bool find_with_port(const struct fabric_directory *directory, char *name,
                           struct fabric_match *match, struct cs_error *error)
{
    const struct fabric *fabric = directory->fabric;
    char *colon = strrchr(name, ':');
    uint64_t number;

    error->message[0] = '\0';
    if (!colon || !cs_parse_number(colon + 1, &number) || number > FABRIC_MAX_PORTS)
        return false;
    *colon = '\0';
    unsigned count = find(directory, name, match, error);
    *colon = ':';
    if (count != 1)
        return false;

    fabric_node_id node = fabric_port(fabric, match->port)->node;
    fabric_port_id port = fabric_port_at(fabric, node, (unsigned)number);
    if (port == FABRIC_NONE)
        return cs_fail(error, "%s has no port %u", fabric_node_title(fabric, node).text,
                       (unsigned)number);
    if (!fabric_is_end_port(fabric, fabric_end_port_of(fabric, port)))
        return cs_fail(error, "%s has no link to this subnet", fabric_port_name(fabric, port).text);
    *match = (struct fabric_match){.port = fabric_end_port_of(fabric, port), .named_port = port};
    return true;
}

bool fabric_directory_find(const struct fabric_directory *directory, const char *name,
                           struct fabric_match *match, struct cs_error *error)
{
    char buffer[LONGEST_NAME];

    cs_text_clean(buffer, sizeof(buffer), name, sizeof(buffer));

    char *typed = cs_text_trim(buffer);
    unsigned count = find(directory, typed, match, error);
    if (count > 1)
        return false;
    if (!count && !find_with_port(directory, typed, match, error))
        return error->message[0] ? false : fail_with_nearest(directory, typed, error);
    if (!match->lid)
        match->lid = fabric_lid_of(directory->fabric, match->port);
    return true;
}

bool fabric_lookup(const struct fabric *fabric, const char *name, struct fabric_match *match,
                   struct cs_error *error)
{
    struct fabric_directory directory = {fabric, true, fabric->nodes_by_name};

    return fabric_directory_find(&directory, name, match, error);
}

bool fabric_knows(const struct fabric *fabric, const char *name, struct fabric_match *match)
{
    struct fabric_directory directory = {fabric, false, fabric->nodes_by_name};
    struct cs_error ignored;

    return fabric_directory_find(&directory, name, match, &ignored);
}

static void enter(struct fabric_index **index, uint64_t hash, fabric_node_id node)
{
    uint32_t known = fabric_index_get(*index, hash);

    if (known != node && known != SEVERAL)
        cs_map_put(fabric_index_edit(index), hash, known == CS_MAP_NONE ? node : SEVERAL);
}

static void enter_forms(struct fabric_index **index, const char *name, fabric_node_id node)
{
    if (!name || !*name)
        return;

    const char *host_name = strchr(name, ';');
    enter(index, fabric_hash_name(name, ""), node);
    enter(index, fabric_hash_name(name, " "), node);
    if (host_name)
        enter(index, fabric_hash_name(host_name + 1, ":"), node);
}

static void enter_node(struct fabric_index **index, const struct fabric *fabric, fabric_node_id id)
{
    enter_forms(index, fabric_node(fabric, id)->description, id);
    enter_forms(index, mapped_name(fabric, id), id);
}

static struct fabric_index *make_index(const struct fabric *fabric)
{
    struct fabric_index *index = NULL;

    fabric_index_edit(&index);
    FABRIC_EACH_NODE(id, fabric)
        enter_node(&index, fabric, id);
    return index;
}

void fabric_index_names(struct fabric *fabric)
{
    if (!fabric->nodes_by_name)
        fabric->nodes_by_name = make_index(fabric);
}

/* Earlier names stay, since a lookup checks what it finds, until they have piled up. */
void fabric_index_name(struct fabric *fabric, fabric_node_id id)
{
    if (!fabric->nodes_by_name)
        return;
    if (fabric->nodes_by_name->map.count > MOST_NAMES_A_NODE * (size_t)fabric->node_count)
        fabric_index_drop(&fabric->nodes_by_name);
    else
        enter_node(&fabric->nodes_by_name, fabric, id);
}

struct fabric_directory *fabric_directory_create(const struct fabric *fabric)
{
    struct fabric_directory *directory = cs_alloc(1, sizeof(*directory));

    directory->fabric = fabric;
    directory->nodes =
        fabric->nodes_by_name ? fabric_index_share(fabric->nodes_by_name) : make_index(fabric);
    return directory;
}

void fabric_directory_destroy(struct fabric_directory *directory)
{
    fabric_index_drop(&directory->nodes);
    free(directory);
}
