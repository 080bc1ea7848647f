/* The sending end of a stream to one other SM. */
#include "sm/sync/sync.h"

#include "cs/alloc.h"

#include <stdlib.h>

#define FIRST_WAIT (20 * CS_MS)
#define LONGEST_WAIT (320 * CS_MS)
#define WHILE_NOT_FOLLOWING (100 * CS_MS)
#define CHOSEN_INTERVAL CS_SECOND
#define OTHERS_INTERVAL (5 * CS_SECOND)

enum {
    MOST_SENDS = 8
};

struct sm_sender *sm_sender_create(uint64_t guid, struct store *store, struct cs_wakeup *wakeup)
{
    struct sm_sender *sender = cs_alloc(1, sizeof(*sender));

    sender->guid = guid;
    sender->store = store;
    sender->wakeup = wakeup;
    return sender;
}

static void start_again(struct sm_sender *sender, uint64_t session)
{
    store_unfollow(sender->urgent.changes);
    store_unfollow(sender->model.changes);
    sender->urgent = sender->model = (struct sm_sync_source){0};
    sender->session = session;
    sender->oldest = sender->next = sender->complete_at = 0;
    sender->stream.length = 0;
    sender->has_told = false;
}

void sm_sender_destroy(struct sm_sender *sender)
{
    start_again(sender, 0);
    free(sender);
}

static cs_time interval_of(const struct sm_sender *sender)
{
    return sender->chosen ? CHOSEN_INTERVAL : OTHERS_INTERVAL;
}

static void give_up(struct sm_sender *sender, enum sm_copy why, cs_time now)
{
    start_again(sender, 0);
    sender->copy = why;
    sender->judged_at = now;
    sender->knows_settings &= why == SM_COPY_SILENT;
    sender->abstains &= why == SM_COPY_SILENT;
    sender->idle_until = now + interval_of(sender);
}

static void follow(struct sm_sender *sender, struct sm_sync_source *source, unsigned kinds)
{
    source->changes = store_follow(sender->store, kinds, sender->wakeup);
    source->first_copy_left = store_waiting(source->changes);
}

static bool add_change(struct sm_sender *sender, struct sm_sync_source *source)
{
    struct store_change change;

    if (!source->changes || !store_take(source->changes, &change))
        return false;

    struct sm_item item = {change.removed ? SM_ITEM_REMOVE : SM_ITEM_PUT, (uint8_t)change.kind,
                           .key = {change.key, change.key_size},
                           .value = {change.value, change.value_size}};
    sm_stream_add_item(&sender->stream, &item);
    source->first_copy_left -= source->first_copy_left > 0;
    return true;
}

/* False if there is nothing to say. */
static bool add_item(struct sm_sender *sender, const struct sm_config_digest *own)
{
    if (!sender->has_told || sm_config_digest_compare(&sender->told, own)) {
        sender->told = *own;
        sender->has_told = true;
        sm_stream_add_item(&sender->stream,
                           &(struct sm_item){SM_ITEM_SETTINGS, .value = STORE_BYTES(*own)});
    } else if (sender->chosen && !sender->urgent.changes) {
        follow(sender, &sender->urgent, STORE_REPLICATED & ~STORE_MODEL);
        follow(sender, &sender->model, STORE_MODEL);
        sm_stream_add_item(&sender->stream, &(struct sm_item){.type = SM_ITEM_BEGIN});
    } else if (sender->urgent.changes && !sender->complete_at && !sender->urgent.first_copy_left &&
               !sender->model.first_copy_left) {
        sm_stream_add_item(&sender->stream, &(struct sm_item){.type = SM_ITEM_COMPLETE});
        sender->complete_at = sender->next + 1 + (sender->stream.length > SM_SYNC_PAYLOAD);
    } else {
        return add_change(sender, &sender->urgent) || add_change(sender, &sender->model);
    }
    return true;
}

void sm_sender_end_if_unchosen(struct sm_sender *sender)
{
    if (sender->chosen || !sender->urgent.changes)
        return;
    start_again(sender, 0);
    sender->copy = SM_COPY_NONE;
    sender->idle_until = 0;
}

static struct sm_sync_flight *flight_at(struct sm_sender *sender, uint32_t sequence)
{
    return &sender->window[sequence % SM_SYNC_WINDOW];
}

static struct sm_sync_flight *send_now(struct sm_sync_flight *flight, cs_time now)
{
    flight->due = now + CS_MIN(FIRST_WAIT << flight->sends, LONGEST_WAIT);
    flight->sends++;
    return flight;
}

/* The first request of a session begins it, so it goes alone. With nothing to say, an empty one
 * goes now and then. */
static struct sm_sync_flight *start_request(struct sm_sender *sender,
                                            const struct sm_config_digest *own, cs_time now)
{
    uint32_t in_flight = sender->next - sender->oldest;

    if (in_flight == (sender->oldest ? SM_SYNC_WINDOW : 1))
        return NULL;
    while (sender->session && sender->stream.length < SM_SYNC_PAYLOAD && add_item(sender, own))
        continue;
    if (!sender->stream.length && (in_flight || now < sender->idle_until))
        return NULL;

    struct sm_sync_flight *flight = flight_at(sender, sender->next);
    *flight = (struct sm_sync_flight){.request.session = sender->session,
                                      .request.sequence = sender->next++};
    sm_stream_take_payload(&sender->stream, &flight->request);
    return send_now(flight, now);
}

struct sm_sync_flight *sm_sender_run(struct sm_sender *sender, const struct sm_config_digest *own,
                                     cs_time now)
{
    cs_time due = CS_NEVER;

    /* An fm has replaced that SM since the last sweep. */
    if (sender->copy == SM_COPY_FOREIGN) {
        sender->copy = SM_COPY_UNKNOWN;
        sender->idle_until = now;
    }
    for (uint32_t sequence = sender->oldest; sequence != sender->next; sequence++) {
        struct sm_sync_flight *flight = flight_at(sender, sequence);

        if (flight->sends && flight->due > now) {
            due = cs_earlier(due, flight->due);
        } else if (flight->sends == MOST_SENDS) {
            give_up(sender, SM_COPY_SILENT, now);
            break;
        } else if (flight->sends) {
            return send_now(flight, now);
        }
    }
    sender->due = sender->oldest == sender->next ? sender->idle_until : due;
    return start_request(sender, own, now);
}

struct sm_sync_flight *sm_sender_awaits(struct sm_sender *sender, uint32_t tid)
{
    for (uint32_t sequence = sender->oldest; sequence != sender->next; sequence++) {
        if (flight_at(sender, sequence)->sends && flight_at(sender, sequence)->tid == tid)
            return flight_at(sender, sequence);
    }
    return NULL;
}

static void move_on(struct sm_sender *sender, cs_time now)
{
    while (sender->oldest != sender->next && !flight_at(sender, sender->oldest)->sends)
        sender->oldest++;
    sender->idle_until = now + interval_of(sender);
    if (!sender->urgent.changes)
        sender->copy = SM_COPY_NONE;
    else if (sender->copy != SM_COPY_CURRENT)
        sender->copy = sender->complete_at && sender->oldest >= sender->complete_at
                           ? SM_COPY_CURRENT
                           : SM_COPY_PARTIAL;
}

void sm_sender_answered(struct sm_sender *sender, struct sm_sync_flight *flight,
                        const struct sm_sync_reply *reply, cs_time now)
{
    bool had_session = sender->session != 0;

    flight->sends = 0;
    sender->judged_at = now;
    sender->abstains = reply->abstains;
    sender->settings = reply->digest;
    sender->policy = reply->policy;
    sender->knows_settings = true;
    if (reply->verdict == SM_SYNC_TAKEN && had_session) {
        move_on(sender, now);
        return;
    }

    bool has_session = reply->verdict == SM_SYNC_START_AGAIN && reply->offered_session;
    start_again(sender, has_session && !had_session ? reply->offered_session : 0);
    sender->copy = SM_COPY_NONE;
    sender->idle_until = now + (sender->chosen ? WHILE_NOT_FOLLOWING : CHOSEN_INTERVAL);
}

void sm_sender_refused(struct sm_sender *sender, uint16_t status, cs_time now)
{
    if (status == UMAD_STATUS_INVALID_ATTR_VALUE)
        give_up(sender, SM_COPY_OTHER_KEY, now);
    else if (status == UMAD_STATUS_BAD_VERSION)
        give_up(sender, SM_COPY_OTHER_VERSION, now);
    else /* its kernel speaks for an fm that has ended */
        give_up(sender, SM_COPY_SILENT, now);
}

void sm_sender_note_foreign(struct sm_sender *sender, cs_time now)
{
    give_up(sender, SM_COPY_FOREIGN, now);
}

void sm_sender_hurry(struct sm_sender *sender)
{
    sender->idle_until = 0;
}

bool sm_sender_is_settled(const struct sm_sender *sender, cs_time since)
{
    if (sender->copy >= SM_COPY_FOREIGN)
        return sender->judged_at >= since;
    if (sender->copy != SM_COPY_CURRENT)
        return false;
    for (uint32_t sequence = sender->oldest; sequence != sender->next; sequence++) {
        if (sender->window[sequence % SM_SYNC_WINDOW].request.length)
            return false;
    }
    return !sender->stream.length && !store_waiting(sender->urgent.changes) &&
           !store_waiting(sender->model.changes);
}
