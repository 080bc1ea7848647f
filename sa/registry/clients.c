#include "sa/registry/clients.h"

#include "cs/alloc.h"
#include "fabric/concerns.h"

#include <stdlib.h>

#define LONGEST_ABSENCE (86400 * CS_SECOND)

struct sa_client *sa_find_client(const struct sa_clients *clients, uint64_t guid)
{
    struct sa_client *client = sa_store_at(&clients->store, cs_map_get(&clients->by_guid, guid));

    return client && !client->gone ? client : NULL;
}

fabric_port_id sa_find_guid(const struct sa_clients *clients, const struct sa_view *view,
                            uint64_t guid)
{
    fabric_port_id port = fabric_find_port(view->fabric, guid);
    const struct sa_client *owner =
        port == FABRIC_NONE && clients ? sa_find_client(clients, guid) : NULL;

    if (owner)
        port = fabric_find_port(view->fabric, owner->guid);
    return port != FABRIC_NONE && sa_is_addressed(view, port) ? port : FABRIC_NONE;
}

uint64_t sa_client_guid(const struct sa_client *client, unsigned slot)
{
    if (slot == 0)
        return client->guid;
    return client->aliases ? client->aliases[slot] : 0;
}

void sa_clients_set_alias(struct sa_clients *clients, struct sa_client *client, unsigned slot,
                          uint64_t guid)
{
    if (!client->aliases)
        client->aliases = cs_alloc(SA_GUID_SLOTS, sizeof(*client->aliases));
    if (client->aliases[slot])
        cs_map_remove(&clients->by_guid, client->aliases[slot]);
    if (guid)
        cs_map_put(&clients->by_guid, guid, cs_map_get(&clients->by_guid, client->guid));
    client->aliases[slot] = guid;
    clients->alias_version++;
}

/* A link that is up with nothing known behind it leads to a host that does not answer. */
static bool is_seen_to_be_down(const struct fabric *fabric, const struct sa_client *client)
{
    fabric_port_id gate = fabric_find_place(
        fabric, &(struct fabric_place){.guid = client->gate_guid, .number = client->gate_number});

    return gate != FABRIC_NONE && !fabric_node_of(fabric, gate)->silent &&
           fabric->ports[gate].info.state != FABRIC_ACTIVE;
}

static void note_present(struct sa_client *client, const struct fabric *fabric, fabric_port_id id)
{
    const struct fabric_port *port = &fabric->ports[id];

    client->epoch = port->epoch;
    client->is_away = false;
    if (port->peer != FABRIC_NONE) {
        client->gate_guid = fabric_node_of(fabric, port->peer)->info.guid;
        client->gate_number = fabric->ports[port->peer].number;
    }
}

static void review(struct sa_client *client, const struct sa_view *view, cs_time now)
{
    fabric_port_id id = sa_find_guid(NULL, view, client->guid);

    if (id != FABRIC_NONE) {
        const struct fabric_port *port = &view->fabric->ports[id];

        client->gone = (client->is_away || port->epoch != client->epoch) &&
                       (!port->inherited || port->outdated);
        if (!client->gone)
            note_present(client, view->fabric, id);
        return;
    }
    if (!client->is_away)
        client->seen_at = now;
    client->is_away = true;
    client->gone =
        is_seen_to_be_down(view->fabric, client) || now >= client->seen_at + LONGEST_ABSENCE;
}

bool sa_clients_review(struct sa_clients *clients, const struct sa_view *view, cs_time now)
{
    bool any = false;

    SA_EACH_ITEM(struct sa_client, client, slot, &clients->store) {
        review(client, view, now);
        any |= client->gone || client->is_away;
    }
    return any;
}

struct sa_client *sa_clients_add_away(struct sa_clients *clients, uint64_t guid, cs_time now)
{
    struct sa_client *client = cs_alloc(1, sizeof(*client));

    *client = (struct sa_client){.guid = guid, .is_away = true, .seen_at = now};
    cs_map_put(&clients->by_guid, guid, sa_store_add(&clients->store, client));
    return client;
}

void sa_clients_drop_aliases(struct sa_clients *clients, struct sa_client *client, uint64_t guid)
{
    for (unsigned slot = 1; client->aliases && slot < SA_GUID_SLOTS; slot++) {
        if (client->aliases[slot] && (!guid || client->aliases[slot] == guid))
            sa_clients_set_alias(clients, client, slot, 0);
    }
}

static void remove_client(struct sa_clients *clients, uint32_t slot)
{
    struct sa_client *client = clients->store.items[slot];

    sa_clients_drop_aliases(clients, client, 0);
    free(client->aliases);
    free(client->held_trap);
    cs_map_remove(&clients->by_guid, client->guid);
    sa_store_remove(&clients->store, slot);
}

void sa_clients_renew(struct sa_clients *clients, const struct sa_view *view)
{
    const struct fabric *fabric = view->fabric;

    SA_EACH_ITEM(const struct sa_client, client, slot, &clients->store) {
        if (client->gone)
            remove_client(clients, slot);
    }
    FABRIC_EACH_PORT(port, fabric) {
        uint64_t guid = fabric->ports[port].guid;

        if (!fabric_is_end_port(fabric, port) || sa_find_guid(NULL, view, guid) != port)
            continue;

        struct sa_client *client = sa_find_client(clients, guid);
        if (client && client->guid == guid)
            continue;
        if (client)
            sa_clients_drop_aliases(clients, client, guid);
        note_present(sa_clients_add_away(clients, guid, 0), fabric, port);
    }
}

void sa_clients_clear(struct sa_clients *clients)
{
    SA_EACH_ITEM(struct sa_client, client, slot, &clients->store)
        remove_client(clients, slot);
    sa_store_clear(&clients->store);
    cs_map_clear(&clients->by_guid);
}

void sa_clients_list_aliases(const struct sa_clients *clients, struct sa_updates *wishes)
{
    size_t count = clients->by_guid.count - sa_store_count(&clients->store);

    wishes->alias_version = clients->alias_version;
    wishes->aliases = cs_alloc(count, sizeof(*wishes->aliases));
    for (uint32_t at = 0; wishes->alias_count < count; at++) {
        const struct sa_client *client = clients->store.items[at];

        for (unsigned slot = 1; client && client->aliases && slot < SA_GUID_SLOTS; slot++) {
            if (client->aliases[slot])
                wishes->aliases[wishes->alias_count++] =
                    (struct sa_alias){client->guid, client->aliases[slot], (uint8_t)slot};
        }
    }
}
