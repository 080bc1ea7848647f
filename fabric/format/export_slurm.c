/* Slurm wants each switch to have either nodes or switches below it, and runs a job only on nodes
 * that have a switch above them in common. */
#include "fabric/format/dump.h"

#include "cs/alloc.h"
#include "cs/text.h"
#include "fabric/levels.h"
#include "fabric/names.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* Slurm takes only names of one word. */
struct host_name {
    struct fabric_name name; /* letters, digits, '-' and '_' */
    bool is_made_up;         /* from the GUID, as ibnetdiscover writes it */
};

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

static void make_up(const struct fabric_node *node, struct host_name *result)
{
    snprintf(result->name.text, sizeof(result->name.text), "%c-%016" PRIx64,
             fabric_is_switch(node) ? 'S' : 'H', node->info.guid);
    result->is_made_up = true;
}

static int by_name(const void *left, const void *right, void *context)
{
    const struct host_name *names = context;

    return strcmp(names[*(const fabric_node_id *)left].name.text,
                  names[*(const fabric_node_id *)right].name.text);
}

static void tell_switches_apart(const struct fabric *fabric, struct host_name *names)
{
    fabric_node_id *switches = cs_alloc(fabric->node_count, sizeof(*switches));
    size_t count = 0;

    FABRIC_EACH_NODE(id, fabric) {
        if (fabric_is_switch(fabric_node(fabric, id)))
            switches[count++] = id;
    }
    qsort_r(switches, count, sizeof(*switches), by_name, names);
    for (size_t first = 0, end; first < count; first = end) {
        end = first + 1;
        while (end < count && by_name(&switches[first], &switches[end], names) == 0)
            end++;
        for (size_t i = first; i < end && end - first > 1; i++)
            make_up(fabric_node(fabric, switches[i]), &names[switches[i]]);
    }
    free(switches);
}

/* One for each node, for the caller to free. The adapters of one host share its name; each switch
 * has its own. */
static struct host_name *name_nodes(const struct fabric *fabric)
{
    struct host_name *names = cs_alloc(fabric->node_count, sizeof(*names));

    FABRIC_EACH_NODE(id, fabric) {
        const struct fabric_node *node = fabric_node(fabric, id);
        char *text = names[id].name.text;

        snprintf(text, sizeof(names[id].name.text), "%s", fabric_node_label(fabric, id));
        if (is_from_the_factory(text) ||
            !(fabric_is_switch(node) ? name_switch(text) : name_host(text)))
            make_up(node, &names[id]);
    }
    tell_switches_apart(fabric, names);
    return names;
}

/* No real switch's name has a dot. */
#define HOSTS_SUFFIX ".hosts"
#define TOP_NAME "whole.fabric"

struct place {
    bool is_written; /* hosts are below it */
    bool has_parent;
    bool has_hosts;
    bool has_children;
    fabric_node_id seen_from; /* the root + 1 whose walk came by last */
};

struct tree {
    const struct fabric *fabric;
    struct fabric_levels levels;
    struct host_name *names;
    struct place *places; /* for each node */
    size_t with_hosts;    /* switches */
    size_t unnamed;
    FILE *out;
};

static void write_line(const char *name, const char *key, const char **members, size_t count,
                       FILE *out)
{
    fprintf(out, "SwitchName=%s %s=", name, key);
    cs_hostlist_write(members, count, out);
    fputc('\n', out);
}

/* The switch that the port leads down to, or FABRIC_NONE. */
static fabric_node_id child_on(const struct tree *tree, fabric_port_id port)
{
    const struct fabric *fabric = tree->fabric;

    if (!fabric_is_trunk(fabric, port))
        return FABRIC_NONE;

    fabric_node_id child = fabric_neighbour(fabric, port);
    bool is_below = tree->levels.of[child] < tree->levels.of[fabric_port(fabric, port)->node];
    return is_below && tree->places[child].is_written ? child : FABRIC_NONE;
}

static fabric_node_id slurm_node_on(const struct fabric *fabric, fabric_port_id port)
{
    fabric_port_id end = fabric_computer_on(fabric, port);

    return end != FABRIC_NONE && fabric_node_of(fabric, end)->info.type == FABRIC_HOST
               ? fabric_neighbour(fabric, port)
               : FABRIC_NONE;
}

static void write_switch(struct tree *tree, fabric_node_id id)
{
    const char *name = tree->names[id].name.text;
    const char *hosts[FABRIC_MAX_PORTS + 1];
    const char *children[FABRIC_MAX_PORTS + 1];
    size_t host_count = 0;
    size_t child_count = 0;

    FABRIC_EACH_PORT_OF(port, fabric_node(tree->fabric, id)) {
        fabric_node_id host = slurm_node_on(tree->fabric, port);
        fabric_node_id child = child_on(tree, port);

        if (host != FABRIC_NONE) {
            hosts[host_count++] = tree->names[host].name.text;
            tree->unnamed += tree->names[host].is_made_up && !tree->places[host].has_parent;
            tree->places[host].has_parent = true;
        } else if (child != FABRIC_NONE) {
            children[child_count++] = tree->names[child].name.text;
            tree->places[child].has_parent = true;
        }
    }

    char *own_hosts = cs_format("%s%s", name, child_count ? HOSTS_SUFFIX : "");
    if (host_count)
        write_line(own_hosts, "Nodes", hosts, host_count, tree->out);
    if (host_count && child_count)
        children[child_count++] = own_hosts;
    if (child_count)
        write_line(name, "Switches", children, child_count, tree->out);
    free(own_hosts);
    tree->places[id].is_written = host_count || child_count;
    tree->places[id].has_hosts = host_count > 0;
    tree->places[id].has_children = child_count > 0;
    tree->with_hosts += host_count > 0;
}

static bool reaches_all_hosts(struct tree *tree, fabric_node_id root)
{
    fabric_node_id *stack = cs_alloc(tree->levels.switch_count, sizeof(*stack));
    size_t depth = 0;
    size_t reached = 0;

    stack[depth++] = root;
    while (depth) {
        fabric_node_id id = stack[--depth];

        reached += tree->places[id].has_hosts;
        /* Every root of a damaged tree is tried, and the leaves have most of the ports below it. */
        if (!tree->places[id].has_children)
            continue;
        FABRIC_EACH_PORT_OF(port, fabric_node(tree->fabric, id)) {
            fabric_node_id child = child_on(tree, port);

            if (child == FABRIC_NONE || tree->places[child].seen_from == root + 1)
                continue;
            tree->places[child].seen_from = root + 1;
            stack[depth++] = child;
        }
    }
    free(stack);
    return reached == tree->with_hosts;
}

static void write_top_if_needed(struct tree *tree)
{
    const char **roots = cs_alloc(tree->levels.switch_count, sizeof(*roots));
    size_t count = 0;
    bool is_needed = tree->with_hosts > 0;

    for (size_t i = 0; i < tree->levels.switch_count && is_needed; i++) {
        fabric_node_id id = tree->levels.upward[i];

        if (!tree->places[id].is_written || tree->places[id].has_parent)
            continue;
        roots[count++] = tree->names[id].name.text;
        is_needed = !reaches_all_hosts(tree, id);
    }
    if (is_needed) {
        fputs("# No real switch is above all hosts, so this one lets a job span them.\n",
              tree->out);
        write_line(TOP_NAME, "Switches", roots, count, tree->out);
    }
    free(roots);
}

size_t fabric_export_slurm(const struct fabric *fabric, FILE *out)
{
    struct tree tree = {
        .fabric = fabric,
        .levels = fabric_levels_find(fabric),
        .names = name_nodes(fabric),
        .places = cs_alloc(fabric->node_count, sizeof(*tree.places)),
        .out = out,
    };

    fputs("# topology.conf for TopologyPlugin=topology/tree, written by fmctl export\n", out);
    for (size_t i = 0; i < tree.levels.switch_count; i++)
        write_switch(&tree, tree.levels.upward[i]);
    write_top_if_needed(&tree);
    fabric_levels_free(&tree.levels);
    free(tree.names);
    free(tree.places);
    return tree.unnamed;
}
