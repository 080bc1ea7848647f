#include "sim/tool/host.h"

#include "cs/alloc.h"
#include "sim/tool/sysfs.h"

#include <errno.h>
#include <infiniband/verbs.h>
#include <stdlib.h>
#include <string.h>

#define ROCE_DEVICE_NAME "fmroce0"

struct host_port {
    fabric_port_id id;
    struct sim_client *watcher;
    struct sysfs_port shown;
};

struct host {
    struct server *server;
    struct host *next_changed;
    fabric_node_id node;
    char *root;
    bool changed;
    bool removed;
    bool has_roce;
    unsigned port_count;
    struct host_port ports[];
};

static void remove_all_files(const struct server *server)
{
    char *path = cs_format("%s/" SIM_HOSTS_NAME, server->directory);

    sysfs_remove(path);
    free(path);
}

void hosts_start(struct server *server)
{
    remove_all_files(server);
    server->hosts = cs_alloc(sim_fabric(server->sim)->node_count, sizeof(struct host *));
}

void hosts_stop(struct server *server)
{
    FABRIC_EACH_NODE(node, sim_fabric(server->sim)) {
        struct host *host = server->hosts[node];

        if (!host)
            continue;
        for (unsigned i = 0; i < host->port_count; i++) {
            sim_close(host->ports[i].watcher);
            free(host->ports[i].shown.pkeys);
        }
        free(host->root);
        free(host);
    }
    free(server->hosts);
    remove_all_files(server);
}

static bool write_ports(struct host *host)
{
    struct sysfs_device device = {host->root, SIM_DEVICE_NAME, false};
    bool good = true;

    for (unsigned i = 0; i < host->port_count && good && !host->removed; i++)
        good = sysfs_write_port(&device, host->server->sim, host->ports[i].id, i,
                                &host->ports[i].shown);
    return good;
}

static bool write_all(struct host *host, struct cs_error *error)
{
    struct sim *sim = host->server->sim;
    const struct fabric_node *node = fabric_node(sim_fabric(sim), host->node);
    struct sysfs_device device = {host->root, SIM_DEVICE_NAME, false};
    struct sysfs_device roce = {host->root, ROCE_DEVICE_NAME, true};
    struct sysfs_port shown = {0};

    for (unsigned i = 0; i < host->port_count; i++) {
        free(host->ports[i].shown.pkeys);
        host->ports[i].shown = shown;
    }

    bool good = host->removed || (sysfs_write_device(&device, node) && write_ports(host));
    if (good && host->has_roce)
        good = sysfs_write_device(&roce, node) &&
               sysfs_write_port(&roce, sim, host->ports[0].id, host->port_count, &shown);
    free(shown.pkeys);
    return good || cs_fail(error, "cannot write in %s: %s", host->root, strerror(errno));
}

static void send_events(const struct host *host, const struct host_port *port)
{
    /* A port that has gone down and come back since the last look reports that in order. */
    static const struct {
        enum sim_port_event event;
        enum ibv_event_type type;
    } kinds[] = {
        {SIM_PORT_ERROR, IBV_EVENT_PORT_ERR},     {SIM_LID_CHANGE, IBV_EVENT_LID_CHANGE},
        {SIM_PKEY_CHANGE, IBV_EVENT_PKEY_CHANGE}, {SIM_SM_CHANGE, IBV_EVENT_SM_CHANGE},
        {SIM_GID_CHANGE, IBV_EVENT_GID_CHANGE},   {SIM_REREGISTER, IBV_EVENT_CLIENT_REREGISTER},
        {SIM_PORT_ACTIVE, IBV_EVENT_PORT_ACTIVE},
    };
    unsigned events = sim_take_events(port->watcher);
    int number = fabric_port(sim_fabric(host->server->sim), port->id)->number;

    for (size_t i = 0; i < CS_COUNT(kinds) && !host->removed; i++) {
        if (events & kinds[i].event)
            device_send_event(host->server, host->node, (struct sim_event){kinds[i].type, number});
    }
}

void hosts_refresh(struct server *server)
{
    while (server->changed_hosts) {
        struct host *host = server->changed_hosts;

        server->changed_hosts = host->next_changed;
        host->changed = false;
        if (!write_ports(host))
            fprintf(stderr, "fmsim: cannot write in %s: %s\n", host->root, strerror(errno));
        for (unsigned i = 0; i < host->port_count; i++)
            send_events(host, &host->ports[i]);
    }
}

static void note_change(void *context)
{
    struct host *host = context;

    if (host->changed)
        return;
    host->changed = true;
    host->next_changed = host->server->changed_hosts;
    host->server->changed_hosts = host;
}

bool host_prepare(struct server *server, fabric_node_id node, struct cs_error *error)
{
    const struct fabric_node *model = fabric_node(sim_fabric(server->sim), node);
    unsigned count = fabric_is_switch(model) ? 1 : model->info.port_count;

    if (server->hosts[node]) {
        note_change(server->hosts[node]);
        return true;
    }

    struct host *host = cs_alloc(1, sizeof(*host) + count * sizeof(*host->ports));
    host->server = server;
    host->node = node;
    host->root = cs_format("%s/" SIM_HOSTS_NAME "/%u", server->directory, node);
    host->port_count = count;
    for (unsigned i = 0; i < count; i++) {
        host->ports[i].id = model->first_port + i + !fabric_is_switch(model);
        host->ports[i].watcher = sim_open(server->sim, host->ports[i].id);
        sim_on_wake(host->ports[i].watcher, note_change, host);
    }
    server->hosts[node] = host;
    return write_all(host, error);
}

static void close_device_files(struct server *server, fabric_node_id node)
{
    struct connection *connection = first_connection(server);

    /* Closing one may close another, so the search begins again each time. */
    while (connection) {
        bool doomed = connection->node == node && !connection->ethernet;

        if (doomed)
            connection_close(connection);
        connection = doomed ? first_connection(server) : next_connection(connection);
    }
}

bool host_set_present(struct server *server, fabric_node_id node, bool present,
                      struct cs_error *error)
{
    if (!host_prepare(server, node, error))
        return false;

    struct host *host = server->hosts[node];
    host->removed = !present;
    if (!present) {
        sysfs_remove(host->root);
        device_send_event(server, node, (struct sim_event){IBV_EVENT_DEVICE_FATAL, 0});
        connections_flush(server);
        close_device_files(server, node);
    }
    return write_all(host, error);
}

bool host_add_roce(struct server *server, fabric_node_id node, struct cs_error *error)
{
    if (!host_prepare(server, node, error))
        return false;
    server->hosts[node]->has_roce = true;
    return write_all(server->hosts[node], error);
}

fabric_port_id host_device_port(const struct server *server, uint32_t node, uint32_t index,
                                bool *ethernet)
{
    const struct host *host =
        node < sim_fabric(server->sim)->node_count ? server->hosts[node] : NULL;

    *ethernet = host && host->has_roce && index == host->port_count;
    if (*ethernet)
        return host->ports[0].id;
    return host && !host->removed && index < host->port_count ? host->ports[index].id : FABRIC_NONE;
}
