#include "fabric/format/host_names.h"

#include "cs/alloc.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"

/* What firmware, or a host that does not know its name yet, calls a node. */
static bool is_from_the_factory(const char *description)
{
    static const char *const marks[] = {
        "Mellanox Technologies", "ConnectX", "Infiniband HCA", "Voltaire ", "QLogic ", "OmniPth",
    };

    for (size_t i = 0; i < CS_COUNT(marks); i++) {
        if (strstr(description, marks[i]))
            return true;
    }
    return !description[0] || strncmp(description, "localhost", strlen("localhost")) == 0;
}

/* "node17.example.org mlx5_0" gives node17. */
static bool name_host(char *name)
{
    size_t length = strspn(name, NAME_CHARACTERS);
    bool ends_well = !name[length] || name[length] == ' ' || name[length] == '.';

    name[length] = '\0';
    return length && ends_well;
}

/* "MF0;core-1:MQM8700/U1" gives core-1, and "rack 3 top" gives rack_3_top. */
static bool name_switch(char *name)
{
    const char *semicolon = strchr(name, ';');

    if (semicolon) {
        memmove(name, semicolon + 1, strlen(semicolon));
        name[strcspn(name, ":")] = '\0';
    }
    for (char *at = name; *at; at++) {
        if (!strchr(NAME_CHARACTERS, *at))
            *at = '_';
    }
    return isalnum((unsigned char)name[0]);
}

static void make_up(const struct fabric_node *node, struct fabric_host_name *result)
{
    snprintf(result->name.text, sizeof(result->name.text), "%c-%016" PRIx64,
             fabric_is_switch(node) ? 'S' : 'H', node->info.guid);
    result->is_made_up = true;
}

static int by_name(const void *left, const void *right, void *context)
{
    const struct fabric_host_name *names = context;

    return strcmp(names[*(const fabric_node_id *)left].name.text,
                  names[*(const fabric_node_id *)right].name.text);
}

static void tell_switches_apart(const struct fabric *fabric, struct fabric_host_name *names)
{
    fabric_node_id *switches = cs_alloc(fabric->node_count, sizeof(*switches));
    size_t count = 0;

    FABRIC_EACH_NODE(id, fabric) {
        if (fabric_is_switch(&fabric->nodes[id]))
            switches[count++] = id;
    }
    qsort_r(switches, count, sizeof(*switches), by_name, names);
    for (size_t first = 0, end; first < count; first = end) {
        end = first + 1;
        while (end < count && by_name(&switches[first], &switches[end], names) == 0)
            end++;
        for (size_t i = first; i < end && end - first > 1; i++)
            make_up(&fabric->nodes[switches[i]], &names[switches[i]]);
    }
    free(switches);
}

struct fabric_host_name *fabric_host_names(const struct fabric *fabric)
{
    struct fabric_host_name *names = cs_alloc(fabric->node_count, sizeof(*names));

    FABRIC_EACH_NODE(id, fabric) {
        const struct fabric_node *node = &fabric->nodes[id];
        char *text = names[id].name.text;

        snprintf(text, sizeof(names[id].name.text), "%s", fabric_node_label(fabric, id));
        if (is_from_the_factory(text) ||
            !(fabric_is_switch(node) ? name_switch(text) : name_host(text)))
            make_up(node, &names[id]);
    }
    tell_switches_apart(fabric, names);
    return names;
}
