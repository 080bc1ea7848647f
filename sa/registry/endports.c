#include "sa/registry/endports.h"

#include "cs/alloc.h"
#include "fabric/changes.h"
#include "fabric/concerns.h"
#include "sa/registry/journal.h"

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

fabric_port_id sa_port_of_endport(const struct sa_endport *endport, const struct sa_view *view)
{
    fabric_port_id port = endport->last_port;

    if (port < view->fabric->port_count && fabric_port(view->fabric, port)->guid == endport->guid &&
        sa_is_addressed(view, port))
        return port;
    return sa_find_guid(NULL, view, endport->guid);
}

uint64_t sa_endport_guid(const struct sa_endport *endport, unsigned slot)
{
    if (slot == 0)
        return endport->guid;
    return endport->aliases ? endport->aliases[slot] : 0;
}

void sa_endports_note_news(struct sa_endports *endports, struct sa_endport *endport)
{
    if (!endport->has_news)
        sa_numbers_add(&endports->with_news, endport->slot);
    endport->has_news = true;
}

struct sa_endport *sa_endports_note_trouble(struct sa_endports *endports,
                                            struct sa_endport *endport)
{
    if (!endport->is_troubled)
        sa_index_add(&endports->troubled, 0, endport->slot);
    endport->is_troubled = true;
    return endport;
}

struct fabric_table *sa_endport_aliases(const struct sa_endport *endport)
{
    struct fabric_table *table = NULL;
    size_t count = endport->aliases ? SA_GUID_SLOTS : 0;

    while (count && !endport->aliases[count - 1])
        count--;
    if (count)
        fabric_table_put(&table, 0, endport->aliases, count * sizeof(*endport->aliases));
    return table;
}

void sa_endports_set_alias(struct sa_endports *endports, struct sa_endport *endport, unsigned slot,
                           uint64_t guid)
{
    if (!endport->aliases)
        endport->aliases = cs_alloc(SA_GUID_SLOTS, sizeof(*endport->aliases));
    if (endport->aliases[slot])
        cs_map_remove(&endports->by_guid, endport->aliases[slot]);
    if (guid)
        cs_map_put(&endports->by_guid, guid, endport->slot);
    endport->aliases[slot] = guid;
    sa_journal_alias(endports->journal, endport->guid, slot, guid);
    sa_endports_note_news(endports, endport);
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

static void begin_absence(struct sa_endports *endports, struct sa_endport *endport, cs_time now)
{
    if (!endports->away.heads.count)
        endports->next_expiry = now + LONGEST_ABSENCE;
    endport->is_away = true;
    endport->seen_at = now;
    sa_index_add(&endports->away, endport->switch_guid, endport->slot);
}

static void end_absence(struct sa_endports *endports, struct sa_endport *endport)
{
    if (endport->is_away)
        sa_index_remove(&endports->away, endport->switch_guid, endport->slot);
    endport->is_away = false;
}

static void note_present(struct sa_endport *endport, const struct fabric *fabric, fabric_port_id id)
{
    const struct fabric_port *port = fabric_port(fabric, id);

    endport->last_port = id;
    endport->epoch = port->epoch;
    if (port->peer != FABRIC_NONE) {
        endport->switch_guid = fabric_node_of(fabric, port->peer)->info.guid;
        endport->switch_port = fabric_port(fabric, port->peer)->number;
    }
}

static void review(struct sa_endports *endports, struct sa_endport *endport,
                   const struct sa_view *view, cs_time now)
{
    fabric_port_id id = sa_find_guid(NULL, view, endport->guid);

    if (id != FABRIC_NONE) {
        const struct fabric_port *port = fabric_port(view->fabric, id);

        endport->gone = (endport->is_away || port->epoch != endport->epoch) &&
                        (!port->inherited || port->outdated);
        if (!endport->gone) {
            end_absence(endports, endport);
            note_present(endport, view->fabric, id);
        }
        return;
    }
    if (!endport->is_away)
        begin_absence(endports, endport, now);
    endports->next_expiry = cs_earlier(endports->next_expiry, endport->seen_at + LONGEST_ABSENCE);
    endport->gone =
        is_seen_to_be_down(view->fabric, endport) || now >= endport->seen_at + LONGEST_ABSENCE;
}

struct search {
    const struct sa_endports *endports;
    const struct fabric *before, *after;
    struct sa_concerned found;
};

static void concern_guid(struct search *search, uint64_t guid)
{
    uint32_t slot = cs_map_get(&search->endports->by_guid, guid);
    fabric_port_id port = fabric_find_port(search->after, guid);

    if (slot != SA_NO_SLOT)
        sa_numbers_add(&search->found.slots, slot);
    if (port != FABRIC_NONE)
        sa_numbers_add(&search->found.ports, port);
}

/* With the port itself, those that it may take a LID from, or leave one to. */
static void concern_port(struct search *search, const struct fabric *fabric, fabric_port_id id)
{
    if (id >= fabric->port_count || !fabric_port(fabric, id)->guid)
        return;

    const struct fabric *other = fabric == search->after ? search->before : search->after;
    const struct fabric_port_settings *settings = &fabric_port(fabric, id)->info.settings;
    concern_guid(search, fabric_port(fabric, id)->guid);
    for (uint32_t i = 0; i < 1U << settings->lmc; i++) {
        fabric_port_id rival = fabric_find_lid(other, settings->lid + i);

        if (rival != FABRIC_NONE && rival != id)
            concern_guid(search, fabric_port(other, rival)->guid);
    }
}

static void concern_absent(struct search *search, const struct fabric_node *node)
{
    SA_EACH_INDEXED(slot, &search->endports->away, node->info.guid)
        sa_numbers_add(&search->found.slots, slot);
}

static void concern_differences(struct search *search)
{
    const struct fabric *before = search->before, *after = search->after;

    FABRIC_EACH_DIFFERING_PORT(port, before, after) {
        concern_port(search, before, port);
        concern_port(search, after, port);
        concern_absent(search, fabric_node_of(after, port));
    }
    FABRIC_EACH_DIFFERING_ENDPOINT(id, before, after)
        concern_guid(search, fabric_endpoint(after, id)->guid);
    if (!search->endports->away.heads.count)
        return;
    FABRIC_EACH_DIFFERING_NODE(id, before, after)
        concern_absent(search, fabric_node(after, id));
}

struct sa_concerned sa_endports_review(struct sa_endports *endports, const struct sa_view *before,
                                       const struct sa_view *view, cs_time now)
{
    struct search search = {endports, before ? before->fabric : NULL, .after = view->fabric};

    if (fabric_follows(search.before, search.after) &&
        (!endports->away.heads.count || now < endports->next_expiry)) {
        concern_differences(&search);
    } else {
        endports->next_expiry = CS_NEVER;
        SA_EACH_ITEM(const struct sa_endport, endport, slot, &endports->slots)
            sa_numbers_add(&search.found.slots, slot);
        FABRIC_EACH_END_PORT(port, view->fabric)
            sa_numbers_add(&search.found.ports, port);
    }
    sa_numbers_sort(&search.found.slots);
    sa_numbers_sort(&search.found.ports);
    SA_EACH_LISTED(struct sa_endport, endport, &endports->slots, &search.found.slots)
        review(endports, endport, view, now);
    return search.found;
}

static struct sa_endport *add_endport(struct sa_endports *endports, uint64_t guid)
{
    struct sa_endport *endport = cs_alloc(1, sizeof(*endport));

    endport->guid = guid;
    endport->slot = sa_slots_add(&endports->slots, endport);
    cs_map_put(&endports->by_guid, guid, endport->slot);
    return endport;
}

void sa_endports_add_away(struct sa_endports *endports, uint64_t guid, cs_time now)
{
    begin_absence(endports, add_endport(endports, guid), now);
}

void sa_endports_drop_aliases(struct sa_endports *endports, struct sa_endport *endport,
                              uint64_t guid)
{
    for (unsigned slot = 1; endport->aliases && slot < SA_GUID_SLOTS; slot++) {
        if (endport->aliases[slot] && (!guid || endport->aliases[slot] == guid))
            sa_endports_set_alias(endports, endport, slot, 0);
    }
}

static void remove_endport(struct sa_endports *endports, struct sa_endport *endport)
{
    sa_endports_drop_aliases(endports, endport, 0);
    end_absence(endports, endport);
    if (endport->is_troubled)
        sa_index_remove(&endports->troubled, 0, endport->slot);
    endports->held_traps -= endport->held_trap != NULL;
    free(endport->aliases);
    free(endport->held_trap);
    free(endport->joined);
    cs_map_remove(&endports->by_guid, endport->guid);
    sa_slots_remove(&endports->slots, endport->slot);
}

void sa_endports_renew(struct sa_endports *endports, const struct sa_view *view,
                       struct sa_concerned *concerned)
{
    const struct fabric *fabric = view->fabric;

    SA_EACH_LISTED(struct sa_endport, endport, &endports->slots, &concerned->slots) {
        if (endport->gone)
            remove_endport(endports, endport);
    }
    for (size_t i = 0; i < concerned->ports.count; i++) {
        fabric_port_id port = concerned->ports.items[i];
        uint64_t guid = fabric_port(fabric, port)->guid;

        if (!fabric_is_end_port(fabric, port) || sa_find_guid(NULL, view, guid) != port)
            continue;

        struct sa_endport *endport = sa_find_endport(endports, guid);
        if (endport && endport->guid == guid)
            continue;
        if (endport)
            sa_endports_drop_aliases(endports, endport, guid);
        endport = add_endport(endports, guid);
        note_present(endport, fabric, port);
        sa_numbers_add(&concerned->slots, endport->slot);
    }
}

void sa_endports_clear(struct sa_endports *endports)
{
    endports->journal = NULL;
    SA_EACH_ITEM(struct sa_endport, endport, slot, &endports->slots)
        remove_endport(endports, endport);
    sa_slots_clear(&endports->slots);
    cs_map_clear(&endports->by_guid);
    sa_index_clear(&endports->away);
    sa_index_clear(&endports->troubled);
}
