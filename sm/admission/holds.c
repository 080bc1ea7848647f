#include "sm/admission/holds.h"

#include "cs/alloc.h"
#include "cs/text.h"

#include <stdlib.h>
#include <string.h>

/* The stored form. */
enum record_field {
    KEY_GUID = IB_BYTES(0, 8),
    KEY_NUMBER = IB_BYTES(8, 1),
    KEY_KIND = IB_BYTES(9, 1),
    FAR_GUID = IB_BYTES(0, 8),
    FAR_NUMBER = IB_BYTES(8, 1),
    COUNT = IB_BYTES(9, 4),
};

enum {
    KEY_SIZE = 10,
    NEAR_DESCRIPTION = 13,
    FAR_DESCRIPTION = NEAR_DESCRIPTION + FABRIC_DESCRIPTION_SIZE,
    VALUE_SIZE = FAR_DESCRIPTION + FABRIC_DESCRIPTION_SIZE,
};

struct record {
    uint8_t key[KEY_SIZE];
    uint8_t value[VALUE_SIZE + 1]; /* the last byte says that it is doubted */
};

static struct record record_of(const struct fabric_concern *concern)
{
    struct record record = {0};

    ib_put(record.key, KEY_GUID, concern->near.guid);
    ib_put(record.key, KEY_NUMBER, concern->near.number);
    ib_put(record.key, KEY_KIND, concern->kind);
    ib_put(record.value, FAR_GUID, concern->far.guid);
    ib_put(record.value, FAR_NUMBER, concern->far.number);
    ib_put(record.value, COUNT, concern->count);
    memcpy(record.value + NEAR_DESCRIPTION, concern->near.description, FABRIC_DESCRIPTION_SIZE);
    memcpy(record.value + FAR_DESCRIPTION, concern->far.description, FABRIC_DESCRIPTION_SIZE);
    return record;
}

static struct fabric_place read_place(uint64_t guid, uint64_t number, const uint8_t *description)
{
    struct fabric_place place = {.guid = guid, .number = (uint8_t)number};

    cs_text_clean(place.description, sizeof(place.description), (const char *)description,
                  FABRIC_DESCRIPTION_SIZE);
    return place;
}

static bool is_by_order(enum fabric_concern_kind kind)
{
    return kind == FABRIC_DRAINED || kind == FABRIC_DISABLED;
}

bool sm_hold_ends_by_itself(enum fabric_concern_kind kind)
{
    return kind == FABRIC_FLAPPING || kind == FABRIC_TRAP_STORM;
}

void sm_holds_prolong(const struct sm_holds *holds, struct sm_hold *hold, cs_time now)
{
    hold->until = sm_hold_ends_by_itself(hold->concern.kind) ? now + holds->env->config.flap_window
                                                             : CS_NEVER;
}

static bool insert(struct sm_holds *holds, const struct fabric_concern *concern, cs_time now)
{
    uint64_t hash = fabric_place_hash(&concern->near, concern->kind);

    if (holds->count == SM_MOST_HOLDS || cs_map_get(&holds->by_place, hash) != CS_MAP_NONE)
        return false;
    holds->items = cs_grow(holds->items, &holds->capacity, holds->count + 1, sizeof(*holds->items));
    holds->items[holds->count] = (struct sm_hold){.concern = *concern, .was_stored = true};
    sm_holds_prolong(holds, &holds->items[holds->count], now);
    cs_map_put(&holds->by_place, hash, (uint32_t)holds->count++);
    return true;
}

struct reader {
    fabric_concern_visitor *visit;
    void *context;
};

static void read_record(void *context, struct store_bytes key, struct store_bytes value)
{
    const struct reader *reader = context;
    const uint8_t *data = value.data;

    if (key.size != KEY_SIZE || value.size < VALUE_SIZE ||
        ib_get(key.data, KEY_KIND) > FABRIC_QUARANTINED)
        return;

    struct fabric_concern concern = {
        .kind = (enum fabric_concern_kind)ib_get(key.data, KEY_KIND),
        .near = read_place(ib_get(key.data, KEY_GUID), ib_get(key.data, KEY_NUMBER),
                           data + NEAR_DESCRIPTION),
        .far = read_place(ib_get(data, FAR_GUID), ib_get(data, FAR_NUMBER), data + FAR_DESCRIPTION),
        .count = (uint32_t)ib_get(data, COUNT),
    };
    reader->visit(reader->context, &concern);
}

void sm_each_stored_hold(struct store *store, fabric_concern_visitor *visit, void *context)
{
    store_each(store, STORE_HOLD, read_record, &(struct reader){visit, context});
}

struct loader {
    struct sm_holds *holds;
    cs_time now;
};

static void load(void *context, const struct fabric_concern *concern)
{
    const struct loader *loader = context;

    struct sm_holds *holds = loader->holds;
    struct record record = record_of(concern);

    if (!insert(holds, concern, loader->now))
        return;
    store_get(holds->env->store, STORE_HOLD, STORE_BYTES(record.key), record.value,
              sizeof(record.value));
    holds->items[holds->count - 1].is_doubted = record.value[VALUE_SIZE];
}

void sm_holds_refresh(struct sm_holds *holds, cs_time now)
{
    uint64_t version = store_version(holds->env->store, STORE_HOLD);

    if (version == holds->version)
        return;
    holds->version = version;
    holds->count = 0;
    holds->due = now;
    cs_map_clear(&holds->by_place);
    sm_each_stored_hold(holds->env->store, load, &(struct loader){holds, now});
}

void sm_holds_free(struct sm_holds *holds)
{
    cs_map_clear(&holds->by_place);
    free(holds->items);
}

struct sm_hold *sm_holds_find(const struct sm_holds *holds, enum fabric_concern_kind kind,
                              const struct fabric_place *place)
{
    uint32_t index = cs_map_get(&holds->by_place, fabric_place_hash(place, kind));

    if (index == CS_MAP_NONE || !fabric_same_place(&holds->items[index].concern.near, place))
        return NULL;
    return &holds->items[index];
}

static struct sm_hold *find_at(const struct sm_holds *holds, enum fabric_concern_kind kind,
                               const struct fabric *fabric, fabric_port_id port)
{
    if (port == FABRIC_NONE)
        return NULL;
    return sm_holds_find(holds, kind,
                         &(struct fabric_place){.guid = fabric_node_of(fabric, port)->info.guid,
                                                .number = fabric_port(fabric, port)->number});
}

struct sm_hold *sm_holds_find_link(const struct sm_holds *holds, enum fabric_concern_kind kind,
                                   const struct fabric *fabric, fabric_port_id port)
{
    struct sm_hold *hold = find_at(holds, kind, fabric, port);

    return hold ? hold : find_at(holds, kind, fabric, fabric_peer(fabric, port));
}

static void note_change(struct sm_holds *holds, cs_time now)
{
    holds->version = store_version(holds->env->store, STORE_HOLD);
    holds->due = now;
}

static void note_host(struct sm_hold *hold, const struct fabric *fabric)
{
    fabric_port_id port = fabric_find_place(fabric, &hold->concern.near);

    hold->is_of_host |= port != FABRIC_NONE && fabric_peer(fabric, port) != FABRIC_NONE &&
                        !fabric_is_trunk(fabric, port);
}

bool sm_holds_add(struct sm_holds *holds, const struct fabric *fabric,
                  const struct fabric_concern *concern, cs_time now)
{
    bool is_ordered = is_by_order(concern->kind);
    struct record record = record_of(concern);

    sm_holds_refresh(holds, now);
    if ((!is_ordered && holds->count >= SM_MOST_HOLDS / 2) || !insert(holds, concern, now))
        return false;
    holds->items[holds->count - 1].was_stored = false;
    note_host(&holds->items[holds->count - 1], fabric);
    store_put(holds->env->store, STORE_HOLD, STORE_BYTES(record.key), STORE_BYTES(record.value));
    note_change(holds, now);
    cs_log_limited(holds->env->log, &holds->log_limit, now,
                   is_ordered ? CS_LOG_INFO : CS_LOG_WARNING, "%s%s",
                   fabric_concern_text(fabric, concern).text, is_ordered ? " on request" : "");
    return true;
}

void sm_holds_doubt(struct sm_holds *holds, struct sm_hold *hold, bool is_doubted, cs_time now)
{
    struct record record = record_of(&hold->concern);

    if (hold->is_doubted == is_doubted || !is_by_order(hold->concern.kind))
        return;
    record.value[VALUE_SIZE] = hold->is_doubted = is_doubted;
    store_put(holds->env->store, STORE_HOLD, STORE_BYTES(record.key), STORE_BYTES(record.value));
    note_change(holds, now);
}

void sm_holds_lift(struct sm_holds *holds, const struct fabric *fabric, struct sm_hold *hold,
                   const char *why, cs_time now)
{
    const struct fabric_concern *concern = &hold->concern;
    struct record record = record_of(concern);

    cs_log_limited(holds->env->log, &holds->log_limit, now, CS_LOG_INFO,
                   "%s is no longer held as %s: %s", fabric_concern_subject(fabric, concern).text,
                   fabric_concern_name(concern->kind), why);
    store_remove(holds->env->store, STORE_HOLD, STORE_BYTES(record.key));
    note_change(holds, now);
    cs_map_remove(&holds->by_place, fabric_place_hash(&concern->near, concern->kind));
    if (hold == &holds->items[--holds->count])
        return;
    *hold = holds->items[holds->count];
    cs_map_put(&holds->by_place, fabric_place_hash(&concern->near, concern->kind),
               (uint32_t)(hold - holds->items));
}

void sm_holds_apply(struct sm_holds *holds, struct fabric *fabric, bool may_lift, cs_time now)
{
    const struct config *config = &holds->env->config;

    for (size_t i = holds->count; i-- > 0;) {
        struct sm_hold *hold = &holds->items[i];

        if (!sm_hold_ends_by_itself(hold->concern.kind))
            continue;
        if (!may_lift || hold->until > now + config->flap_window)
            sm_holds_prolong(holds, hold, now);
        if (may_lift && !config->flap_limit)
            sm_holds_lift(holds, fabric, hold, "Links/FlapLimit is 0", now);
        else if (may_lift && hold->until <= now)
            sm_holds_lift(holds, fabric, hold, "it has been quiet", now);
    }
    holds->due = CS_NEVER;
    for (size_t i = 0; i < holds->count; i++) {
        fabric_add_concern(fabric, &holds->items[i].concern);
        note_host(&holds->items[i], fabric);
        holds->due = cs_earlier(holds->due, holds->items[i].until);
    }
}
