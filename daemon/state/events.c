#include "daemon/state/events.h"

#include "cs/alloc.h"
#include "cs/text.h"
#include "ib/wire.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* A record's key is the id. Its text ends at a NUL, or with the record. */
enum {
    KEY_SIZE = 8,
    KEY_ID = IB_BYTES(0, KEY_SIZE),
    RECORD_TIME = IB_BYTES(0, 8),
    RECORD_LEVEL = IB_BYTES(8, 1),
    RECORD_TEXT_AT = 9,
    TEXT_SIZE = 1024,
};

#define MS_PER_SECOND (CS_SECOND / CS_MS)
#define FLOOD_INTERVAL (5 * CS_SECOND)

/* Beyond these, a stored record is damaged. */
#define HIGHEST_ID (UINT64_C(1) << 52)
#define LATEST_MS (UINT64_C(1) << 47)

struct event {
    uint64_t id;
    uint64_t time_ms;
    enum cs_log_level level;
    char *text;
};

struct ring {
    struct event *items;
    size_t oldest;
    size_t count;
    uint64_t last_id;
    struct store *store; /* may be NULL */
};

struct daemon_events {
    pthread_mutex_t lock;
    struct ring ring;
    uint64_t left_out; /* of floods, since that was last said */
    cs_time said_at;
};

static struct event *event_at(const struct ring *ring, size_t index)
{
    return &ring->items[(ring->oldest + index) % DAEMON_MOST_EVENTS];
}

static struct ring make_ring(struct store *store)
{
    return (struct ring){.items = cs_alloc(DAEMON_MOST_EVENTS, sizeof(struct event)),
                         .store = store};
}

static void free_ring(struct ring *ring)
{
    for (size_t i = 0; i < ring->count; i++)
        free(event_at(ring, i)->text);
    free(ring->items);
}

static void drop_oldest(struct ring *ring)
{
    uint8_t key[KEY_SIZE] = {0};

    ib_put(key, KEY_ID, event_at(ring, 0)->id);
    if (ring->store)
        store_remove(ring->store, STORE_EVENT, STORE_BYTES(key));
    free(event_at(ring, 0)->text);
    ring->oldest = (ring->oldest + 1) % DAEMON_MOST_EVENTS;
    ring->count--;
}

static void push(struct ring *ring, struct event event)
{
    if (ring->count == DAEMON_MOST_EVENTS)
        drop_oldest(ring);
    event.text = cs_strdup(event.text);
    *event_at(ring, ring->count++) = event;
    ring->last_id = event.id;
}

static void add_new(struct ring *ring, struct event event)
{
    uint8_t key[KEY_SIZE] = {0};
    uint8_t record[RECORD_TEXT_AT + TEXT_SIZE] = {0};
    size_t length = strnlen(event.text, TEXT_SIZE);

    event.id = ring->last_id + 1;
    push(ring, event);
    if (!ring->store)
        return;
    ib_put(key, KEY_ID, event.id);
    ib_put(record, RECORD_TIME, event.time_ms);
    ib_put(record, RECORD_LEVEL, event.level);
    memcpy(record + RECORD_TEXT_AT, event.text, length);
    store_put(ring->store, STORE_EVENT, STORE_BYTES(key),
              (struct store_bytes){record, RECORD_TEXT_AT + length});
}

static void record_line(void *self, enum cs_log_level level, const char *line)
{
    struct daemon_events *events = self;

    pthread_mutex_lock(&events->lock);
    if (line)
        add_new(&events->ring, (struct event){0, cs_calendar() / CS_MS, level, (char *)line});
    else
        events->left_out++;
    pthread_mutex_unlock(&events->lock);
}

static void sum_up_floods(struct daemon_events *events)
{
    if (!events->left_out)
        return;

    char *text = cs_format("a flood of events like the last ones: %" PRIu64 " more %s not stored",
                           events->left_out, events->left_out == 1 ? "is" : "are");
    add_new(&events->ring, (struct event){0, cs_calendar() / CS_MS, CS_LOG_WARNING, text});
    events->left_out = 0;
    events->said_at = cs_now();
    free(text);
}

void daemon_events_tend(struct daemon_events *events)
{
    pthread_mutex_lock(&events->lock);
    if (cs_now() >= events->said_at + FLOOD_INTERVAL)
        sum_up_floods(events);
    pthread_mutex_unlock(&events->lock);
}

struct daemon_events *daemon_events_create(struct cs_log *log)
{
    struct daemon_events *events = cs_alloc(1, sizeof(*events));

    pthread_mutex_init(&events->lock, NULL);
    events->ring = make_ring(NULL);
    log->record = record_line;
    log->recorder = events;
    return events;
}

void daemon_events_destroy(struct daemon_events *events)
{
    free_ring(&events->ring);
    pthread_mutex_destroy(&events->lock);
    free(events);
}

static void load(void *self, struct store_bytes key, struct store_bytes value)
{
    struct ring *ring = self;
    char text[TEXT_SIZE];

    if (key.size != KEY_SIZE || value.size < RECORD_TEXT_AT ||
        ib_get(key.data, KEY_ID) > HIGHEST_ID || ib_get(value.data, RECORD_TIME) > LATEST_MS ||
        ib_get(value.data, RECORD_LEVEL) > CS_LOG_INFO) {
        store_remove(ring->store, STORE_EVENT, key);
        return;
    }
    cs_text_clean(text, sizeof(text), (const char *)value.data + RECORD_TEXT_AT,
                  value.size - RECORD_TEXT_AT);
    push(ring, (struct event){ib_get(key.data, KEY_ID), ib_get(value.data, RECORD_TIME),
                              (enum cs_log_level)ib_get(value.data, RECORD_LEVEL), text});
}

void daemon_events_keep_in(struct daemon_events *events, struct store *store)
{
    pthread_mutex_lock(&events->lock);
    sum_up_floods(events);
    if (store) {
        struct ring joined = make_ring(store);

        store_each(store, STORE_EVENT, load, &joined);
        for (size_t i = 0; i < events->ring.count; i++)
            add_new(&joined, *event_at(&events->ring, i));
        free_ring(&events->ring);
        events->ring = joined;
    }
    events->ring.store = store;
    pthread_mutex_unlock(&events->lock);
}

static json_t *describe(const struct event *event)
{
    static const char *const levels[] = {
        [CS_LOG_ERROR] = "error", [CS_LOG_WARNING] = "warning", [CS_LOG_INFO] = "info"};
    time_t seconds = (time_t)(event->time_ms / MS_PER_SECOND);
    struct tm utc;
    char stamp[32];

    strftime(stamp, sizeof(stamp), "%FT%T", gmtime_r(&seconds, &utc));
    return json_pack("{sI so ss ss}", "id", (json_int_t)event->id, "time",
                     json_sprintf("%s.%03uZ", stamp, (unsigned)(event->time_ms % MS_PER_SECOND)),
                     "level", levels[event->level], "text", event->text);
}

json_t *daemon_events_list(struct daemon_events *events, struct daemon_event_filter filter)
{
    struct event *newest = cs_alloc(CS_MIN(filter.most, DAEMON_MOST_EVENTS), sizeof(*newest));
    size_t count = 0;
    size_t left_out = 0;

    /* Only copies are made under the lock, since the sweep may be waiting to log. */
    pthread_mutex_lock(&events->lock);
    const struct ring *ring = &events->ring;
    uint64_t last_id = ring->last_id;
    for (size_t i = ring->count; i > 0 && event_at(ring, i - 1)->id > filter.after; i--) {
        const struct event *event = event_at(ring, i - 1);

        if (event->time_ms < filter.since_ms)
            continue;
        if (count == filter.most) {
            left_out++;
            continue;
        }
        newest[count] = *event;
        newest[count++].text = cs_strdup(event->text);
    }
    pthread_mutex_unlock(&events->lock);

    json_t *list = json_array();
    while (count--) {
        json_array_append_new(list, describe(&newest[count]));
        free(newest[count].text);
    }
    free(newest);
    return json_pack("{so sI sI}", "events", list, "earlier_not_listed", (json_int_t)left_out,
                     "last_id", (json_int_t)last_id);
}
