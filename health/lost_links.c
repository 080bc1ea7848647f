#include "health/judge.h"

#include "cs/alloc.h"
#include "fabric/changes.h"
#include "fabric/names.h"
#include "ib/wire.h"

#include <stdlib.h>
#include <string.h>

#define KEPT_FOR (UINT64_C(24) * 3600 * CS_SECOND)

/* The stored form: two ends, and a time. */
enum {
    MOST_STORED = 8192,
    KEY_SIZE = 9,
    END_DESCRIPTION = 19,
    END_SIZE = END_DESCRIPTION + FABRIC_DESCRIPTION_SIZE,
    RECORD_SIZE = 2 * END_SIZE + 8,
};

enum record_field {
    END_GUID = IB_BYTES(0, 8),
    END_NUMBER = IB_BYTES(8, 1),
    END_TYPE = IB_BYTES(9, 1),
    END_PORT_COUNT = IB_BYTES(10, 1),
    END_PORT_GUID = IB_BYTES(11, 8),
    LOST_AT = IB_BYTES(2 * END_SIZE, 8),
};

static bool is_cabled(const struct fabric *fabric, fabric_port_id port)
{
    return port != FABRIC_NONE && fabric_peer(fabric, port) != FABRIC_NONE;
}

static fabric_port_id copy_port(struct health_lost_links *lost_links, const struct fabric *old,
                                fabric_port_id port)
{
    const struct fabric_node *node = fabric_node_of(old, port);
    struct fabric *links = lost_links->links;

    if (fabric_find_node(links, node->info.guid) == FABRIC_NONE) {
        fabric_node_id id = fabric_add_node(links, &node->info);

        memcpy(fabric_edit_node(links, id)->description, node->description,
               sizeof(node->description));
        lost_links->lost_at = cs_grow(lost_links->lost_at, &lost_links->capacity, links->port_count,
                                      sizeof(*lost_links->lost_at));
    }

    fabric_port_id copy = fabric_counterpart(old, port, links);
    if (copy != FABRIC_NONE)
        fabric_set_port_guid(links, fabric_end_port_of(links, copy),
                             fabric_port(old, fabric_end_port_of(old, port))->guid);
    return copy;
}

static void add_link(struct health_lost_links *lost_links, const struct fabric *old,
                     fabric_port_id port, cs_time lost_at)
{
    if (!lost_links->links)
        lost_links->links = fabric_create();

    fabric_port_id near = copy_port(lost_links, old, port);
    fabric_port_id far = copy_port(lost_links, old, fabric_peer(old, port));
    if (near == FABRIC_NONE || far == FABRIC_NONE || near == far ||
        is_cabled(lost_links->links, near) || is_cabled(lost_links->links, far))
        return;
    fabric_link(lost_links->links, near, far);
    lost_links->lost_at[near] = lost_links->lost_at[far] = lost_at;
    lost_links->next_expiry = cs_earlier(lost_links->next_expiry, lost_at + KEPT_FOR);
}

static bool is_missing(const struct fabric *old, fabric_port_id port, const struct fabric *fabric)
{
    return is_cabled(old, port) && !fabric_has_same_link(old, port, fabric);
}

/* 'times' says when each was lost; NULL for now. */
static void add_missing(struct health_lost_links *lost_links, const struct fabric *old,
                        const cs_time *times, cs_time now)
{
    for (fabric_port_id port = 0; old && port < old->port_count; port++) {
        cs_time lost_at = times ? times[port] : now;

        if (port < fabric_peer(old, port) && now - lost_at < KEPT_FOR &&
            is_missing(old, port, lost_links->compared))
            add_link(lost_links, old, port, lost_at);
    }
}

static void add_newly_lost(struct health_lost_links *lost_links, const struct fabric *old,
                           cs_time now)
{
    const struct fabric *fabric = lost_links->compared;

    if (!fabric_follows(old, fabric)) {
        add_missing(lost_links, old, NULL, now);
        return;
    }
    FABRIC_EACH_DIFFERING_PORT(port, old, fabric) {
        if (port < old->port_count && is_missing(old, port, fabric))
            add_link(lost_links, old, CS_MIN(port, fabric_peer(old, port)), now);
    }
}

static bool has_same_cables(const struct fabric *old, const struct fabric *fabric)
{
    if (old == fabric)
        return true;
    if (!fabric_follows(old, fabric) || old->name_map != fabric->name_map)
        return false;
    FABRIC_EACH_DIFFERING_PORT(port, old, fabric) {
        if (is_missing(fabric, port, old) ||
            (port < old->port_count && is_missing(old, port, fabric)))
            return false;
    }
    return true;
}

bool health_lost_links_update(struct health_lost_links *lost_links, struct fabric *fabric,
                              cs_time now)
{
    struct health_lost_links before = *lost_links;

    if (!before.was_recalled && (!before.links || now < before.next_expiry) &&
        has_same_cables(before.compared, fabric)) {
        lost_links->compared = fabric_share(fabric);
        fabric_release(before.compared);
        return false;
    }
    *lost_links =
        (struct health_lost_links){.compared = fabric_share(fabric), .next_expiry = CS_NEVER};
    /* A port keeps only its latest loss. A standby's last look may be older than what is stored. */
    if (before.was_recalled)
        add_missing(lost_links, before.links, before.lost_at, now);
    add_newly_lost(lost_links, before.compared, now);
    add_missing(lost_links, before.links, before.lost_at, now);
    health_lost_links_free(&before);
    if (lost_links->links) {
        fabric_use_name_map(lost_links->links, fabric->name_map);
        fabric_index_names(lost_links->links);
    }
    return true;
}

static void write_end(uint8_t *end, const struct fabric *links, fabric_port_id port)
{
    const struct fabric_node *node = fabric_node_of(links, port);

    ib_put(end, END_GUID, node->info.guid);
    ib_put(end, END_NUMBER, fabric_port(links, port)->number);
    ib_put(end, END_TYPE, node->info.type);
    ib_put(end, END_PORT_COUNT, node->info.port_count);
    ib_put(end, END_PORT_GUID, fabric_port(links, fabric_end_port_of(links, port))->guid);
    memcpy(end + END_DESCRIPTION, node->description, FABRIC_DESCRIPTION_SIZE);
}

void health_lost_links_save(const struct health_lost_links *lost_links, struct store *store,
                            cs_time calendar)
{
    const struct fabric *links = lost_links->links;
    uint64_t mark = store_mark(store);
    size_t count = 0;

    for (fabric_port_id port = 0; links && port < links->port_count && count < MOST_STORED;
         port++) {
        uint8_t record[RECORD_SIZE] = {0};

        if (!is_cabled(links, port) || fabric_peer(links, port) < port)
            continue;
        write_end(record, links, port);
        write_end(record + END_SIZE, links, fabric_peer(links, port));
        ib_put(record, LOST_AT, calendar + lost_links->lost_at[port]);
        count += store_put(store, STORE_LOSS, (struct store_bytes){record, KEY_SIZE},
                           STORE_BYTES(record));
    }
    store_remove_older(store, STORE_BIT(STORE_LOSS), mark);
}

/* FABRIC_NONE if it is damaged. */
static fabric_port_id read_end(const uint8_t *end, struct fabric *fabric)
{
    struct fabric_node_info info = {.guid = ib_get(end, END_GUID),
                                    .type = (enum fabric_node_type)ib_get(end, END_TYPE),
                                    .port_count = ib_get(end, END_PORT_COUNT)};
    unsigned number = ib_get(end, END_NUMBER);

    if (!info.guid || info.type < FABRIC_HOST || info.type > FABRIC_ROUTER || !number ||
        number > info.port_count || info.port_count > FABRIC_MAX_PORTS)
        return FABRIC_NONE;

    fabric_node_id id = fabric_add_node(fabric, &info);
    fabric_port_id port = fabric_port_at(fabric, id, number);
    fabric_describe(fabric_edit_node(fabric, id), (const char *)end + END_DESCRIPTION,
                    FABRIC_DESCRIPTION_SIZE);
    fabric_set_port_guid(fabric, fabric_end_port_of(fabric, port), ib_get(end, END_PORT_GUID));
    return port;
}

struct recall {
    struct health_lost_links *lost_links;
    cs_time calendar, now;
};

static void recall_link(void *context, struct store_bytes key, struct store_bytes value)
{
    const struct recall *recall = context;
    const uint8_t *record = value.data;

    (void)key;
    if (value.size < RECORD_SIZE)
        return;

    struct fabric *pair = fabric_create();
    fabric_port_id near = read_end(record, pair);
    fabric_port_id far = read_end(record + END_SIZE, pair);
    uint64_t lost_at = CS_MIN(ib_get(record, LOST_AT), recall->calendar + recall->now);
    if (near != FABRIC_NONE && far != FABRIC_NONE) {
        fabric_link(pair, near, far);
        add_link(recall->lost_links, pair, near, lost_at - recall->calendar);
    }
    fabric_release(pair);
}

void health_lost_links_recall(struct health_lost_links *lost_links, struct store *store,
                              cs_time calendar, cs_time now)
{
    health_lost_links_forget(lost_links);
    lost_links->was_recalled = true;
    store_each(store, STORE_LOSS, recall_link, &(struct recall){lost_links, calendar, now});
}

struct health_lost_links health_lost_links_copy(const struct health_lost_links *lost_links)
{
    return (struct health_lost_links){
        .links = fabric_share(lost_links->links),
        .lost_at = cs_copy(lost_links->lost_at, lost_links->capacity, sizeof(cs_time))};
}

void health_lost_links_forget(struct health_lost_links *lost_links)
{
    fabric_release(lost_links->links);
    free(lost_links->lost_at);
    *lost_links = (struct health_lost_links){.compared = lost_links->compared};
}

void health_lost_links_free(struct health_lost_links *lost_links)
{
    health_lost_links_forget(lost_links);
    fabric_release(lost_links->compared);
    lost_links->compared = NULL;
}
