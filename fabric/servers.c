#include "fabric/servers.h"

#include "cs/alloc.h"
#include "fabric/names.h"

#include <stdlib.h>
#include <string.h>

struct adapter {
    uint32_t name; /* its server's index among the names */
    fabric_port_id port;
};

struct finder {
    const struct fabric *fabric;
    struct cs_map whole, without_domain; /* from the hash of a name to its first index */
    struct adapter *adapters;
    size_t count, room;
    uint32_t *sizes; /* for each name: the ports that it fits */
};

static uint32_t find_name(const struct finder *finder, const char *label)
{
    uint64_t word = fabric_hash_name(label, " ");
    uint32_t name = cs_map_get(&finder->whole, word);

    if (name == CS_MAP_NONE && label[strcspn(label, " .")] == '.')
        name = cs_map_get(&finder->whole, fabric_hash_name(label, "."));
    return name == CS_MAP_NONE ? cs_map_get(&finder->without_domain, word) : name;
}

static void add_port(struct finder *finder, uint32_t name, fabric_port_id port)
{
    const struct fabric *fabric = finder->fabric;

    if (!fabric_is_end_port(fabric, port) ||
        fabric_role_of(fabric_node_of(fabric, port)) != FABRIC_COMPUTER)
        return;
    *CS_APPEND(finder->adapters, finder->count, finder->room) = (struct adapter){name, port};
    finder->sizes[name]++;
}

static void enter_name(struct finder *finder, const char *text, uint32_t name)
{
    uint64_t whole = fabric_hash_name(text, ""), guid;

    if (cs_map_get(&finder->whole, whole) != CS_MAP_NONE)
        return;
    cs_map_put(&finder->whole, whole, name);
    if (strchr(text, '.'))
        cs_map_put(&finder->without_domain, fabric_hash_name(text, "."), name);
    if (strncmp(text, "0x", 2) == 0 && cs_parse_guid(text, &guid) &&
        fabric_find_port(finder->fabric, guid) != FABRIC_NONE)
        add_port(finder, name, fabric_find_port(finder->fabric, guid));
}

static void find_adapters(struct finder *finder)
{
    const struct fabric *fabric = finder->fabric;

    FABRIC_EACH_NODE(id, fabric) {
        const struct fabric_node *node = fabric_node(fabric, id);
        const char *label = fabric_node_label(fabric, id);
        uint32_t name = find_name(finder, label);

        if (name == CS_MAP_NONE && label != node->description)
            name = find_name(finder, node->description);
        if (name == CS_MAP_NONE)
            continue;
        FABRIC_EACH_PORT_OF(port, node)
            add_port(finder, name, port);
    }
}

/* A word that fits very many ports begins a factory description. A port that is named twice, as by
 * its server and by its GUID, counts the first time. */
static void weed(struct finder *finder)
{
    struct cs_map seen = {0};
    size_t kept = 0;

    for (const struct adapter *at = finder->adapters; at < finder->adapters + finder->count; at++) {
        if (finder->sizes[at->name] > FABRIC_MOST_RAILS ||
            cs_map_get(&seen, at->port) != CS_MAP_NONE)
            continue;
        cs_map_put(&seen, at->port, 0);
        finder->adapters[kept++] = *at;
    }
    finder->count = kept;
    cs_map_clear(&seen);
}

/* By what follows the host name, and then by the port's number. */
static int compare_places(const struct fabric *fabric, fabric_port_id a, fabric_port_id b)
{
    int order = strverscmp(strchrnul(fabric_node_label(fabric, fabric_port(fabric, a)->node), ' '),
                           strchrnul(fabric_node_label(fabric, fabric_port(fabric, b)->node), ' '));

    return order ? order
                 : CS_COMPARE(fabric_port(fabric, a)->number, fabric_port(fabric, b)->number);
}

static int in_order(const void *left, const void *right, void *fabric)
{
    const struct adapter *a = left;
    const struct adapter *b = right;
    int order = a->name != b->name ? CS_COMPARE(a->name, b->name)
                                   : compare_places(fabric, a->port, b->port);

    return order
               ? order
               : CS_COMPARE(fabric_port(fabric, a->port)->guid, fabric_port(fabric, b->port)->guid);
}

/* One server's. */
struct adapters {
    const struct adapter *first;
    uint32_t count;
};

/* A server that lacks an adapter keeps the others on their rails, if it names them as the model
 * does. */
static void put_on_rails(const struct fabric *fabric, struct adapters server, struct adapters model,
                         uint64_t *guids)
{
    uint32_t rails[FABRIC_MOST_RAILS], matched = 0;

    for (uint32_t rail = 0; rail < model.count && matched < server.count; rail++) {
        if (!compare_places(fabric, server.first[matched].port, model.first[rail].port))
            rails[matched++] = rail;
    }
    for (uint32_t i = 0; i < server.count; i++)
        guids[matched == server.count ? rails[i] : i] =
            fabric_port(fabric, server.first[i].port)->guid;
}

struct fabric_servers fabric_servers_find(const struct fabric *fabric,
                                          const struct cs_host_name *names, size_t count)
{
    struct finder finder = {fabric, .sizes = cs_alloc(count, sizeof(uint32_t))};
    struct fabric_servers servers = {.unknown = cs_alloc(count, sizeof(uint32_t))};
    struct adapters *found = cs_alloc(count, sizeof(*found)), model = {0};

    for (uint32_t name = 0; name < count; name++)
        enter_name(&finder, names[name].text, name);
    find_adapters(&finder);
    if (finder.count)
        qsort_r(finder.adapters, finder.count, sizeof(struct adapter), in_order, (void *)fabric);
    weed(&finder);
    for (uint32_t name = 0, next = 0; name < count; name++) {
        uint32_t first = next;

        while (next < finder.count && finder.adapters[next].name == name)
            next++;
        if (next > first)
            found[servers.count++] = (struct adapters){finder.adapters + first, next - first};
        else if (cs_map_get(&finder.whole, fabric_hash_name(names[name].text, "")) == name)
            servers.unknown[servers.unknown_count++] = name;
    }
    for (uint32_t i = 0; i < servers.count; i++)
        model = found[i].count > model.count ? found[i] : model;
    servers.rails = model.count;
    servers.guids = cs_alloc((size_t)servers.count * servers.rails, sizeof(uint64_t));
    for (size_t i = 0; i < servers.count; i++)
        put_on_rails(fabric, found[i], model, servers.guids + i * servers.rails);
    free(found);
    free(finder.sizes);
    free(finder.adapters);
    cs_map_clear(&finder.whole);
    cs_map_clear(&finder.without_domain);
    return servers;
}

void fabric_servers_free(struct fabric_servers *servers)
{
    free(servers->guids);
    free(servers->unknown);
}
