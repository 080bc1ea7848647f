#include "health/register.h"

#include "cs/alloc.h"
#include "store/values.h"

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
    struct health_tally *tallies; /* a switch's by port number; a host's port has one */
    size_t tally_count;
};

/* Of a stored record. */
struct port_key {
    uint64_t guid, place;
};

struct health_register {
    struct store *store;
    cs_time calendar;
    pthread_mutex_t lock;
    struct cs_map by_guid;
    struct entry *entries;
    size_t count;
    size_t capacity;
};

struct health_register *health_register_create(struct store *store, cs_time calendar)
{
    struct health_register *known = cs_alloc(1, sizeof(*known));

    known->store = store;
    known->calendar = calendar;
    pthread_mutex_init(&known->lock, NULL);
    return known;
}

void health_register_destroy(struct health_register *known)
{
    for (size_t i = 0; i < known->count; i++)
        free(known->entries[i].tallies);
    free(known->entries);
    cs_map_clear(&known->by_guid);
    pthread_mutex_destroy(&known->lock);
    free(known);
}

static uint64_t key_of(const struct fabric *fabric, fabric_port_id port)
{
    return fabric->ports[fabric_end_port_of(fabric, port)].guid;
}

static size_t place_of(const struct fabric *fabric, fabric_port_id port)
{
    return port - fabric_end_port_of(fabric, port);
}

static struct entry *find(struct health_register *known, uint64_t guid)
{
    uint32_t index = cs_map_get(&known->by_guid, guid);

    return index == CS_MAP_NONE ? NULL : &known->entries[index];
}

static struct entry *find_or_add(struct health_register *known, uint64_t guid)
{
    struct entry *entry = find(known, guid);

    if (entry)
        return entry;
    known->entries =
        cs_grow(known->entries, &known->capacity, known->count + 1, sizeof(*known->entries));
    cs_map_put(&known->by_guid, guid, (uint32_t)known->count);
    known->entries[known->count] = (struct entry){.guid = guid};
    return &known->entries[known->count++];
}

struct health_agent health_get_agent(struct health_register *known, const struct fabric *fabric,
                                     fabric_port_id port)
{
    pthread_mutex_lock(&known->lock);
    const struct entry *entry = find(known, key_of(fabric, port));
    struct health_agent agent = entry ? entry->agent : (struct health_agent){0};
    pthread_mutex_unlock(&known->lock);
    return agent;
}

struct health_tally health_get_tally(struct health_register *known, const struct fabric *fabric,
                                     fabric_port_id port)
{
    struct health_tally tally = {0};

    pthread_mutex_lock(&known->lock);
    const struct entry *entry = find(known, key_of(fabric, port));
    if (entry && place_of(fabric, port) < entry->tally_count)
        tally = entry->tallies[place_of(fabric, port)];
    pthread_mutex_unlock(&known->lock);
    return tally;
}

bool health_get_counts(struct health_register *known, const struct fabric *fabric,
                       fabric_port_id port, struct health_counts *counts)
{
    *counts = health_get_tally(known, fabric, port).counts;
    return counts->offered != 0;
}

bool health_has_fallen_silent(struct health_register *known, const struct fabric *fabric,
                              fabric_port_id port)
{
    struct health_agent agent = health_get_agent(known, fabric, port);

    return agent.has_answered && agent.misses >= MISSES_OF_SILENCE &&
           health_same_epoch(&fabric->ports[fabric_end_port_of(fabric, port)], agent.epoch);
}

void health_put_agent(struct health_register *known, const struct fabric *fabric,
                      fabric_port_id port, const struct health_agent *agent)
{
    pthread_mutex_lock(&known->lock);
    find_or_add(known, key_of(fabric, port))->agent = *agent;
    pthread_mutex_unlock(&known->lock);
}

/* A NULL tally removes it. */
static void save(const struct health_register *known, uint64_t guid, size_t place,
                 const struct health_tally *tally)
{
    struct port_key key = {htobe64(guid), htobe64(place)};
    struct health_history history;

    if (!tally || !health_tally_to_history(tally, known->calendar, &history))
        store_remove(known->store, STORE_ERRORS, STORE_BYTES(key));
    else if (store_count(known->store, STORE_ERRORS) < MOST_STORED ||
             health_has_errors(&tally->counts))
        store_put_numbers(known->store, STORE_ERRORS, STORE_BYTES(key), &history, sizeof(history));
}

void health_put_tally(struct health_register *known, const struct fabric *fabric,
                      fabric_port_id port, const struct health_tally *tally)
{
    const struct fabric_node *node = fabric_node_of(fabric, port);
    size_t needed = fabric_is_switch(node) ? node->info.port_count + 1U : 1;

    pthread_mutex_lock(&known->lock);
    struct entry *entry = find_or_add(known, key_of(fabric, port));
    if (entry->tally_count != needed) {
        free(entry->tallies);
        entry->tallies = cs_alloc(needed, sizeof(*entry->tallies));
        entry->tally_count = needed;
    }
    entry->tallies[place_of(fabric, port)] = *tally;
    save(known, entry->guid, place_of(fabric, port), tally);
    pthread_mutex_unlock(&known->lock);
}

void health_register_prune(struct health_register *known, const struct fabric *fabric)
{
    pthread_mutex_lock(&known->lock);
    for (size_t i = known->count; i > 0; i--) {
        struct entry *entry = &known->entries[i - 1];

        if (fabric_find_port(fabric, entry->guid) != FABRIC_NONE)
            continue;
        for (size_t place = 0; place < entry->tally_count; place++)
            save(known, entry->guid, place, NULL);
        free(entry->tallies);
        cs_map_remove(&known->by_guid, entry->guid);
        *entry = known->entries[--known->count];
        if (i <= known->count)
            cs_map_put(&known->by_guid, entry->guid, (uint32_t)(i - 1));
    }
    pthread_mutex_unlock(&known->lock);
}

void health_register_forget_recent(struct health_register *known)
{
    pthread_mutex_lock(&known->lock);
    for (size_t i = 0; i < known->count; i++) {
        for (size_t place = 0; place < known->entries[i].tally_count; place++)
            health_tally_forget_recent(&known->entries[i].tallies[place]);
    }
    pthread_mutex_unlock(&known->lock);
}

struct recall {
    struct health_register *known;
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
        health_tally_from_history(&history, &fabric->ports[end + at.place], recall->known->calendar,
                                  recall->now, &tally))
        health_put_tally(recall->known, fabric, end + (fabric_port_id)at.place, &tally);
    else
        store_remove(recall->known->store, STORE_ERRORS, key);
}

void health_register_recall(struct health_register *known, const struct fabric *fabric, cs_time now)
{
    health_register_forget_recent(known);
    store_each(known->store, STORE_ERRORS, recall_port, &(struct recall){known, fabric, now});
}
