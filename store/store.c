#include "store/store.h"

#include "cs/alloc.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

/* Far above what any subnet needs. It bounds what a file or another SM can make us hold. */
#define MOST_BYTES_OF_A_KIND ((size_t)512 << 20)

struct record {
    uint64_t put_at; /* by the store's clock */
    uint8_t *value;  /* NULL once it is removed, until the last follower has taken that */
    uint16_t value_size;
    uint8_t kind;
    uint8_t awaited_by; /* a bit for each follower */
    uint8_t key_size;
    uint8_t key[];
};

struct records {
    struct record **items;
    size_t count, room;
};

struct store_follower {
    struct store *store; /* NULL while this place is free */
    unsigned kinds;
    struct cs_wakeup *wakeup;
    struct records queue;
    size_t taken; /* of the queue */
};

struct table {
    void *tree; /* of struct record; unlike a hash, no choice of keys makes it slow */
    size_t count, bytes;
    uint64_t changed_at;
};

struct store {
    pthread_mutex_t lock;
    uint64_t clock; /* ticks with each put, removal and mark */
    uint64_t saved_until;
    bool is_hurried;
    enum store_durability unsaved_state;
    struct table tables[STORE_KINDS];
    struct store_follower followers[STORE_MOST_FOLLOWERS];
};

struct store *store_create(void)
{
    struct store *store = cs_alloc(1, sizeof(*store));

    pthread_mutex_init(&store->lock, NULL);
    store->unsaved_state = STORE_UNSAVED;
    return store;
}

static void free_record(void *record)
{
    free(((struct record *)record)->value);
    free(record);
}

void store_destroy(struct store *store)
{
    if (!store)
        return;
    for (size_t kind = 0; kind < STORE_KINDS; kind++)
        tdestroy(store->tables[kind].tree, free_record);
    pthread_mutex_destroy(&store->lock);
    free(store);
}

static int by_key(const void *left, const void *right)
{
    const struct record *a = left;
    const struct record *b = right;
    int order = memcmp(a->key, b->key, CS_MIN(a->key_size, b->key_size));

    return order ? order : a->key_size - b->key_size;
}

static struct record *make_record(enum store_kind kind, struct store_bytes key)
{
    struct record *record = cs_alloc(1, sizeof(*record) + key.size);

    record->kind = (uint8_t)kind;
    record->key_size = (uint8_t)key.size;
    memcpy(record->key, key.data, key.size);
    return record;
}

static bool is_key(struct store_bytes key)
{
    return key.size > 0 && key.size <= STORE_LONGEST_KEY;
}

/* It may be a removed one. */
static struct record *find(struct store *store, enum store_kind kind, struct store_bytes key)
{
    if (!is_key(key))
        return NULL;

    struct record *probe = make_record(kind, key);
    void *found = tfind(probe, &store->tables[kind].tree, by_key);

    free(probe);
    return found ? *(struct record **)found : NULL;
}

static void collect(const void *node, VISIT visit, void *context)
{
    struct records *records = context;
    struct record *record = *(struct record *const *)node;

    if ((visit == postorder || visit == leaf) && record->value)
        *CS_APPEND(records->items, records->count, records->room) = record;
}

/* The caller frees 'items'. */
static struct records list(const struct store *store, unsigned kinds)
{
    struct records records = {0};

    for (size_t kind = 0; kind < STORE_KINDS; kind++) {
        if (kinds & STORE_BIT(kind))
            twalk_r(store->tables[kind].tree, collect, &records);
    }
    return records;
}

static uint8_t bit_of(const struct store_follower *follower)
{
    return (uint8_t)(1U << (follower - follower->store->followers));
}

static void free_if_unneeded(struct store *store, struct record *record)
{
    if (record->value || record->awaited_by)
        return;
    tdelete(record, &store->tables[record->kind].tree, by_key);
    free(record);
}

static size_t size_of(size_t key_size, size_t value_size)
{
    return sizeof(struct record) + key_size + value_size;
}

static void tell_followers(struct store *store, struct record *record)
{
    for (size_t i = 0; i < STORE_MOST_FOLLOWERS; i++) {
        struct store_follower *follower = &store->followers[i];

        if (!(follower->kinds & STORE_BIT(record->kind)) || (record->awaited_by & bit_of(follower)))
            continue;
        if (!follower->queue.count)
            cs_wakeup_signal(follower->wakeup);
        record->awaited_by |= bit_of(follower);
        *CS_APPEND(follower->queue.items, follower->queue.count, follower->queue.room) = record;
    }
}

/* A NULL 'value' removes the record, which may free it. */
static void change(struct store *store, struct record *record, const struct store_bytes *value)
{
    struct table *table = &store->tables[record->kind];

    if (record->value) {
        table->count--;
        table->bytes -= size_of(record->key_size, record->value_size);
    }
    free(record->value);
    record->value = value ? cs_copy(value->data, value->size, 1) : NULL;
    record->value_size = value ? (uint16_t)value->size : 0;
    if (value) {
        table->count++;
        table->bytes += size_of(record->key_size, record->value_size);
    }
    record->put_at = table->changed_at = ++store->clock;
    tell_followers(store, record);
    free_if_unneeded(store, record);
}

static bool holds(const struct record *record, struct store_bytes value)
{
    return record && record->value && record->value_size == value.size &&
           (!value.size || memcmp(record->value, value.data, value.size) == 0);
}

static bool put(struct store *store, enum store_kind kind, struct store_bytes key,
                struct store_bytes value)
{
    struct table *table = &store->tables[kind];
    struct record *record = find(store, kind, key);

    if (holds(record, value)) {
        record->put_at = ++store->clock;
        return true;
    }
    if (table->bytes + size_of(key.size, value.size) > MOST_BYTES_OF_A_KIND)
        return false;
    if (!record) {
        record = make_record(kind, key);
        if (!tsearch(record, &table->tree, by_key))
            abort();
    }
    change(store, record, &value);
    return true;
}

bool store_put(struct store *store, enum store_kind kind, struct store_bytes key,
               struct store_bytes value)
{
    if (!is_key(key) || value.size > STORE_LONGEST_VALUE)
        return false;
    pthread_mutex_lock(&store->lock);
    bool fits = put(store, kind, key, value);
    pthread_mutex_unlock(&store->lock);
    return fits;
}

void store_remove(struct store *store, enum store_kind kind, struct store_bytes key)
{
    pthread_mutex_lock(&store->lock);
    struct record *record = find(store, kind, key);
    if (record && record->value)
        change(store, record, NULL);
    pthread_mutex_unlock(&store->lock);
}

bool store_get(struct store *store, enum store_kind kind, struct store_bytes key, void *value,
               size_t size)
{
    pthread_mutex_lock(&store->lock);
    const struct record *record = find(store, kind, key);
    bool found = record && record->value && record->value_size >= size;
    if (found && size)
        memcpy(value, record->value, size);
    pthread_mutex_unlock(&store->lock);
    return found;
}

void store_each(struct store *store, enum store_kind kind, store_visitor *visit, void *context)
{
    pthread_mutex_lock(&store->lock);
    struct records records = list(store, STORE_BIT(kind));
    for (size_t i = 0; i < records.count; i++) {
        const struct record *original = records.items[i];

        records.items[i] = cs_copy(original, 1, sizeof(*original) + original->key_size);
        records.items[i]->value = cs_copy(original->value, original->value_size, 1);
    }
    pthread_mutex_unlock(&store->lock);

    for (size_t i = 0; i < records.count; i++) {
        struct record *record = records.items[i];

        visit(context, (struct store_bytes){record->key, record->key_size},
              (struct store_bytes){record->value, record->value_size});
        free_record(record);
    }
    free((void *)records.items);
}

struct copying {
    struct store *to;
    enum store_kind kind;
};

static void copy_record(void *context, struct store_bytes key, struct store_bytes value)
{
    const struct copying *copying = context;

    store_put(copying->to, copying->kind, key, value);
}

void store_copy(struct store *from, unsigned kinds, struct store *to)
{
    for (enum store_kind kind = 0; kind < STORE_KINDS; kind++) {
        if (kinds & STORE_BIT(kind))
            store_each(from, kind, copy_record, &(struct copying){to, kind});
    }
}

size_t store_count(struct store *store, enum store_kind kind)
{
    pthread_mutex_lock(&store->lock);
    size_t count = store->tables[kind].count;
    pthread_mutex_unlock(&store->lock);
    return count;
}

uint64_t store_version(struct store *store, enum store_kind kind)
{
    pthread_mutex_lock(&store->lock);
    uint64_t version = store->tables[kind].changed_at;
    pthread_mutex_unlock(&store->lock);
    return version;
}

uint64_t store_mark(struct store *store)
{
    pthread_mutex_lock(&store->lock);
    uint64_t mark = ++store->clock;
    pthread_mutex_unlock(&store->lock);
    return mark;
}

void store_remove_older(struct store *store, unsigned kinds, uint64_t mark)
{
    pthread_mutex_lock(&store->lock);
    struct records records = list(store, kinds);
    for (size_t i = 0; i < records.count; i++) {
        if (records.items[i]->put_at < mark)
            change(store, records.items[i], NULL);
    }
    pthread_mutex_unlock(&store->lock);
    free((void *)records.items);
}

void store_hurry(struct store *store)
{
    pthread_mutex_lock(&store->lock);
    store->is_hurried = true;
    for (size_t i = 0; i < STORE_MOST_FOLLOWERS; i++) {
        if (store->followers[i].store && store->followers[i].wakeup)
            cs_wakeup_signal(store->followers[i].wakeup);
    }
    pthread_mutex_unlock(&store->lock);
}

bool store_take_hurry(struct store *store)
{
    pthread_mutex_lock(&store->lock);
    bool was_hurried = store->is_hurried;
    store->is_hurried = false;
    pthread_mutex_unlock(&store->lock);
    return was_hurried;
}

enum store_durability store_durability(struct store *store, uint64_t mark)
{
    uint64_t changed_at = 0;

    pthread_mutex_lock(&store->lock);
    for (size_t kind = 0; kind < STORE_KINDS; kind++)
        changed_at = CS_MAX(changed_at, store->tables[kind].changed_at);

    bool is_saved = store->saved_until && CS_MIN(mark, changed_at) <= store->saved_until;
    enum store_durability durability = is_saved ? STORE_SAVED : store->unsaved_state;
    pthread_mutex_unlock(&store->lock);
    return durability;
}

void store_set_saved(struct store *store, uint64_t mark, enum store_durability later)
{
    pthread_mutex_lock(&store->lock);
    store->saved_until = mark;
    store->unsaved_state = later;
    pthread_mutex_unlock(&store->lock);
}

struct store_follower *store_follow(struct store *store, unsigned kinds, struct cs_wakeup *wakeup)
{
    struct store_follower *follower = store->followers;

    pthread_mutex_lock(&store->lock);
    while (follower->store) {
        if (++follower == store->followers + STORE_MOST_FOLLOWERS)
            abort();
    }
    *follower = (struct store_follower){store, kinds, wakeup, list(store, kinds), 0};
    for (size_t i = 0; i < follower->queue.count; i++)
        follower->queue.items[i]->awaited_by |= bit_of(follower);
    pthread_mutex_unlock(&store->lock);
    return follower;
}

static void pass_first(struct store_follower *follower)
{
    struct records *queue = &follower->queue;
    struct record *record = queue->items[follower->taken++];

    record->awaited_by &= (uint8_t)~bit_of(follower);
    free_if_unneeded(follower->store, record);
    if (follower->taken < queue->count - follower->taken)
        return;
    queue->count -= follower->taken;
    memmove((void *)queue->items, (void *)(queue->items + follower->taken),
            queue->count * sizeof(void *));
    follower->taken = 0;
}

void store_unfollow(struct store_follower *follower)
{
    if (!follower)
        return;

    struct store *store = follower->store;
    pthread_mutex_lock(&store->lock);
    while (follower->queue.count)
        pass_first(follower);
    free((void *)follower->queue.items);
    *follower = (struct store_follower){0};
    pthread_mutex_unlock(&store->lock);
}

bool store_take(struct store_follower *follower, struct store_change *taken)
{
    pthread_mutex_lock(&follower->store->lock);
    bool has_one = follower->queue.count > 0;
    if (has_one) {
        const struct record *record = follower->queue.items[follower->taken];

        taken->kind = record->kind;
        taken->removed = !record->value;
        taken->key_size = record->key_size;
        taken->value_size = record->value_size;
        memcpy(taken->key, record->key, record->key_size);
        if (record->value)
            memcpy(taken->value, record->value, record->value_size);
        pass_first(follower);
    }
    pthread_mutex_unlock(&follower->store->lock);
    return has_one;
}

size_t store_waiting(struct store_follower *follower)
{
    pthread_mutex_lock(&follower->store->lock);
    size_t count = follower->queue.count - follower->taken;
    pthread_mutex_unlock(&follower->store->lock);
    return count;
}
