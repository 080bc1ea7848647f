#include "sa/registry/endports.h"

#include "cs/alloc.h"
#include "fabric/concerns.h"

#include <stdlib.h>

#define LONGEST_ABSENCE (86400 * CS_SECOND)

struct sa_endport *sa_find_endport(const struct sa_endports *endports, uint64_t guid)
{
    struct sa_endport *endport =
        sa_slots_at(&endports->slots, cs_map_get(&endports->by_guid, guid));

    return endport && !endport->gone ? endport : NULL;
}

fabric_port_id sa_find_guid(const struct sa_endports *endports, const struct sa_view *view,
                            uint64_t guid)
{
    fabric_port_id port = fabric_find_port(view->fabric, guid);
    const struct sa_endport *owner =
        port == FABRIC_NONE && endports ? sa_find_endport(endports, guid) : NULL;

    if (owner)
        port = fabric_find_port(view->fabric, owner->guid);
    return port != FABRIC_NONE && sa_is_addressed(view, port) ? port : FABRIC_NONE;
}

uint64_t sa_endport_guid(const struct sa_endport *endport, unsigned slot)
{
    if (slot == 0)
        return endport->guid;
    return endport->aliases ? endport->aliases[slot] : 0;
}

void sa_endports_set_alias(struct sa_endports *endports, struct sa_endport *endport, unsigned slot,
                           uint64_t guid)
{
    if (!endport->aliases)
        endport->aliases = cs_alloc(SA_GUID_SLOTS, sizeof(*endport->aliases));
    if (endport->aliases[slot])
        cs_map_remove(&endports->by_guid, endport->aliases[slot]);
    if (guid)
        cs_map_put(&endports->by_guid, guid, cs_map_get(&endports->by_guid, endport->guid));
    endport->aliases[slot] = guid;
    endports->alias_version++;
}

/* A link that is up with nothing known behind it leads to a host that does not answer. */
static bool is_seen_to_be_down(const struct fabric *fabric, const struct sa_endport *endport)
{
    fabric_port_id switch_port =
        fabric_find_place(fabric, &(struct fabric_place){.guid = endport->switch_guid,
                                                         .number = endport->switch_port});

    return switch_port != FABRIC_NONE && !fabric_node_of(fabric, switch_port)->silent &&
           fabric_port(fabric, switch_port)->info.state != FABRIC_ACTIVE;
}

static void note_present(struct sa_endport *endport, const struct fabric *fabric, fabric_port_id id)
{
    const struct fabric_port *port = fabric_port(fabric, id);

    endport->epoch = port->epoch;
    endport->is_away = false;
    if (port->peer != FABRIC_NONE) {
        endport->switch_guid = fabric_node_of(fabric, port->peer)->info.guid;
        endport->switch_port = fabric_port(fabric, port->peer)->number;
    }
}

static void review(struct sa_endport *endport, const struct sa_view *view, cs_time now)
{
    fabric_port_id id = sa_find_guid(NULL, view, endport->guid);

    if (id != FABRIC_NONE) {
        const struct fabric_port *port = fabric_port(view->fabric, id);

        endport->gone = (endport->is_away || port->epoch != endport->epoch) &&
                        (!port->inherited || port->outdated);
        if (!endport->gone)
            note_present(endport, view->fabric, id);
        return;
    }
    if (!endport->is_away)
        endport->seen_at = now;
    endport->is_away = true;
    endport->gone =
        is_seen_to_be_down(view->fabric, endport) || now >= endport->seen_at + LONGEST_ABSENCE;
}

bool sa_endports_review(struct sa_endports *endports, const struct sa_view *view, cs_time now)
{
    bool any = false;

    SA_EACH_ITEM(struct sa_endport, endport, slot, &endports->slots) {
        review(endport, view, now);
        any |= endport->gone || endport->is_away;
    }
    return any;
}

struct sa_endport *sa_endports_add_away(struct sa_endports *endports, uint64_t guid, cs_time now)
{
    struct sa_endport *endport = cs_alloc(1, sizeof(*endport));

    *endport = (struct sa_endport){.guid = guid, .is_away = true, .seen_at = now};
    cs_map_put(&endports->by_guid, guid, sa_slots_add(&endports->slots, endport));
    return endport;
}

void sa_endports_drop_aliases(struct sa_endports *endports, struct sa_endport *endport,
                              uint64_t guid)
{
    for (unsigned slot = 1; endport->aliases && slot < SA_GUID_SLOTS; slot++) {
        if (endport->aliases[slot] && (!guid || endport->aliases[slot] == guid))
            sa_endports_set_alias(endports, endport, slot, 0);
    }
}

static void remove_endport(struct sa_endports *endports, uint32_t slot)
{
    struct sa_endport *endport = endports->slots.items[slot];

    sa_endports_drop_aliases(endports, endport, 0);
    free(endport->aliases);
    free(endport->held_trap);
    cs_map_remove(&endports->by_guid, endport->guid);
    sa_slots_remove(&endports->slots, slot);
}

void sa_endports_renew(struct sa_endports *endports, const struct sa_view *view)
{
    const struct fabric *fabric = view->fabric;

    SA_EACH_ITEM(const struct sa_endport, endport, slot, &endports->slots) {
        if (endport->gone)
            remove_endport(endports, slot);
    }
    FABRIC_EACH_PORT(port, fabric) {
        uint64_t guid = fabric_port(fabric, port)->guid;

        if (!fabric_is_end_port(fabric, port) || sa_find_guid(NULL, view, guid) != port)
            continue;

        struct sa_endport *endport = sa_find_endport(endports, guid);
        if (endport && endport->guid == guid)
            continue;
        if (endport)
            sa_endports_drop_aliases(endports, endport, guid);
        note_present(sa_endports_add_away(endports, guid, 0), fabric, port);
    }
}

void sa_endports_clear(struct sa_endports *endports)
{
    SA_EACH_ITEM(struct sa_endport, endport, slot, &endports->slots)
        remove_endport(endports, slot);
    sa_slots_clear(&endports->slots);
    cs_map_clear(&endports->by_guid);
}

void sa_endports_list_aliases(const struct sa_endports *endports, struct sa_updates *updates)
{
    size_t count = endports->by_guid.count - sa_slots_count(&endports->slots);

    updates->alias_version = endports->alias_version;
    updates->aliases = cs_alloc(count, sizeof(*updates->aliases));
    for (uint32_t at = 0; updates->alias_count < count; at++) {
        const struct sa_endport *endport = endports->slots.items[at];

        for (unsigned slot = 1; endport && endport->aliases && slot < SA_GUID_SLOTS; slot++) {
            if (endport->aliases[slot])
                updates->aliases[updates->alias_count++] =
                    (struct sa_alias){endport->guid, endport->aliases[slot], (uint8_t)slot};
        }
    }
}
