#include "health/db.h"

#include "cs/alloc.h"
#include "store/store.h"

#include <endian.h>
#include <pthread.h>
#include <stdlib.h>

enum {
    MISSES_OF_SILENCE = 2,
    MOST_STORED = 4096,
};

struct entry {
    uint64_t guid; /* of the end port */
    struct health_agent agent;
    struct health_tally *ports; /* a switch's by port number; a host's port has one */
    size_t port_count;
    size_t remarkable; /* of those */
};

/* Of a stored record. */
struct port_key {
    uint64_t guid, place;
};

struct health_db {
    struct store *store;
    cs_time calendar;
    pthread_mutex_t lock;
    struct cs_map by_guid;
    struct entry *entries;
    size_t count;
    size_t capacity;
};

struct health_db *health_db_create(struct store *store, cs_time calendar)
{
    struct health_db *db = cs_alloc(1, sizeof(*db));

    db->store = store;
    db->calendar = calendar;
    pthread_mutex_init(&db->lock, NULL);
    return db;
}

void health_db_destroy(struct health_db *db)
{
    for (size_t i = 0; i < db->count; i++)
        free(db->entries[i].ports);
    free(db->entries);
    cs_map_clear(&db->by_guid);
    pthread_mutex_destroy(&db->lock);
    free(db);
}

static uint64_t key_of(const struct fabric *fabric, fabric_port_id port)
{
    return fabric_port(fabric, fabric_end_port_of(fabric, port))->guid;
}

static size_t place_of(const struct fabric *fabric, fabric_port_id port)
{
    return port - fabric_end_port_of(fabric, port);
}

static struct entry *find(struct health_db *db, uint64_t guid)
{
    uint32_t index = cs_map_get(&db->by_guid, guid);

    return index == CS_MAP_NONE ? NULL : &db->entries[index];
}

static struct entry *find_or_add(struct health_db *db, uint64_t guid)
{
    struct entry *entry = find(db, guid);

    if (entry)
        return entry;
    db->entries = cs_grow(db->entries, &db->capacity, db->count + 1, sizeof(*db->entries));
    cs_map_put(&db->by_guid, guid, (uint32_t)db->count);
    db->entries[db->count] = (struct entry){.guid = guid};
    return &db->entries[db->count++];
}

struct health_agent health_get_agent(struct health_db *db, const struct fabric *fabric,
                                     fabric_port_id port)
{
    pthread_mutex_lock(&db->lock);
    const struct entry *entry = find(db, key_of(fabric, port));
    struct health_agent agent = entry ? entry->agent : (struct health_agent){0};
    pthread_mutex_unlock(&db->lock);
    return agent;
}

struct health_tally health_get_tally(struct health_db *db, const struct fabric *fabric,
                                     fabric_port_id port)
{
    struct health_tally tally = {0};

    pthread_mutex_lock(&db->lock);
    const struct entry *entry = find(db, key_of(fabric, port));
    if (entry && place_of(fabric, port) < entry->port_count)
        tally = entry->ports[place_of(fabric, port)];
    pthread_mutex_unlock(&db->lock);
    return tally;
}

bool health_get_counts(struct health_db *db, const struct fabric *fabric, fabric_port_id port,
                       struct health_counts *counts)
{
    *counts = health_get_tally(db, fabric, port).counts;
    return counts->offered != 0;
}

bool health_has_fallen_silent(struct health_db *db, const struct fabric *fabric,
                              fabric_port_id port)
{
    struct health_agent agent = health_get_agent(db, fabric, port);

    return agent.has_answered && agent.misses >= MISSES_OF_SILENCE &&
           health_same_epoch(fabric_port(fabric, fabric_end_port_of(fabric, port)), agent.epoch);
}

struct fabric_changes health_find_remarkable(struct health_db *db, const struct fabric *fabric)
{
    struct fabric_changes nodes = {0};

    pthread_mutex_lock(&db->lock);
    for (size_t i = 0; i < db->count; i++) {
        const struct entry *entry = &db->entries[i];
        fabric_port_id port = entry->remarkable || entry->agent.misses
                                  ? fabric_find_port(fabric, entry->guid)
                                  : FABRIC_NONE;

        if (port != FABRIC_NONE)
            fabric_changes_add(&nodes, fabric_port(fabric, port)->node);
    }
    pthread_mutex_unlock(&db->lock);
    return nodes;
}

void health_put_agent(struct health_db *db, const struct fabric *fabric, fabric_port_id port,
                      const struct health_agent *agent)
{
    pthread_mutex_lock(&db->lock);
    find_or_add(db, key_of(fabric, port))->agent = *agent;
    pthread_mutex_unlock(&db->lock);
}

/* A NULL tally removes it. */
static void save(const struct health_db *db, uint64_t guid, size_t place,
                 const struct health_tally *tally)
{
    struct port_key key = {htobe64(guid), htobe64(place)};
    struct health_history history;

    if (!tally || !health_tally_to_history(tally, db->calendar, &history))
        store_remove(db->store, STORE_ERRORS, STORE_BYTES(key));
    else if (store_count(db->store, STORE_ERRORS) < MOST_STORED ||
             health_has_errors(&tally->counts))
        store_put_numbers(db->store, STORE_ERRORS, STORE_BYTES(key), &history, sizeof(history));
}

void health_put_tally(struct health_db *db, const struct fabric *fabric, fabric_port_id port,
                      const struct health_tally *tally)
{
    const struct fabric_node *node = fabric_node_of(fabric, port);
    size_t needed = fabric_is_switch(node) ? node->info.port_count + 1U : 1;

    pthread_mutex_lock(&db->lock);
    struct entry *entry = find_or_add(db, key_of(fabric, port));
    if (entry->port_count != needed) {
        free(entry->ports);
        entry->ports = cs_alloc(needed, sizeof(*entry->ports));
        entry->port_count = needed;
        entry->remarkable = 0;
    }
    entry->remarkable -= health_is_remarkable(&entry->ports[place_of(fabric, port)].counts);
    entry->remarkable += health_is_remarkable(&tally->counts);
    entry->ports[place_of(fabric, port)] = *tally;
    save(db, entry->guid, place_of(fabric, port), tally);
    pthread_mutex_unlock(&db->lock);
}

void health_db_prune(struct health_db *db, const struct fabric *fabric)
{
    pthread_mutex_lock(&db->lock);
    for (size_t i = db->count; i > 0; i--) {
        struct entry *entry = &db->entries[i - 1];

        if (fabric_find_port(fabric, entry->guid) != FABRIC_NONE)
            continue;
        for (size_t place = 0; place < entry->port_count; place++)
            save(db, entry->guid, place, NULL);
        free(entry->ports);
        cs_map_remove(&db->by_guid, entry->guid);
        *entry = db->entries[--db->count];
        if (i <= db->count)
            cs_map_put(&db->by_guid, entry->guid, (uint32_t)(i - 1));
    }
    pthread_mutex_unlock(&db->lock);
}

void health_db_forget_recent(struct health_db *db)
{
    pthread_mutex_lock(&db->lock);
    for (size_t i = 0; i < db->count; i++) {
        struct entry *entry = &db->entries[i];

        entry->remarkable = 0;
        for (size_t place = 0; place < entry->port_count; place++) {
            health_tally_forget_recent(&entry->ports[place]);
            entry->remarkable += health_is_remarkable(&entry->ports[place].counts);
        }
    }
    pthread_mutex_unlock(&db->lock);
}

struct recall {
    struct health_db *db;
    const struct fabric *fabric;
    cs_time now;
};

static void recall_port(void *context, struct store_bytes key, struct store_bytes value)
{
    const struct recall *recall = context;
    const struct fabric *fabric = recall->fabric;
    struct health_history history;
    struct health_tally tally;
    struct port_key at;
    fabric_port_id end =
        store_read_numbers(key, &at, sizeof(at)) ? fabric_find_port(fabric, at.guid) : FABRIC_NONE;
    bool exists =
        end != FABRIC_NONE &&
        at.place <=
            (fabric_on_switch(fabric, end) ? fabric_node_of(fabric, end)->info.port_count : 0);

    if (exists && store_read_numbers(value, &history, sizeof(history)) &&
        health_tally_from_history(&history, fabric_port(fabric, end + at.place),
                                  recall->db->calendar, recall->now, &tally))
        health_put_tally(recall->db, fabric, end + (fabric_port_id)at.place, &tally);
    else
        store_remove(recall->db->store, STORE_ERRORS, key);
}

void health_db_recall(struct health_db *db, const struct fabric *fabric, cs_time now)
{
    health_db_forget_recent(db);
    store_each(db->store, STORE_ERRORS, recall_port, &(struct recall){db, fabric, now});
}
