#include "sm/sync/sender.h"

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
    struct sm_sender *feed = cs_alloc(1, sizeof(*feed));

    feed->guid = guid;
    feed->store = store;
    feed->wakeup = wakeup;
    return feed;
}

void sm_sender_destroy(struct sm_sender *feed)
{
    store_unfollow(feed->changes);
    free(feed);
}

static void stop_following(struct sm_sender *feed)
{
    store_unfollow(feed->changes);
    feed->changes = NULL;
    feed->completed = false;
}

static void start_again(struct sm_sender *feed, uint64_t session)
{
    stop_following(feed);
    feed->request = (struct sm_sync_request){.session = session};
    feed->stream.length = 0;
    feed->has_told = false;
    feed->sends = 0;
}

static cs_time interval_of(const struct sm_sender *feed)
{
    return feed->chosen ? CHOSEN_INTERVAL : OTHERS_INTERVAL;
}

static void give_up(struct sm_sender *feed, enum sm_copy why, cs_time now)
{
    start_again(feed, 0);
    feed->copy = why;
    feed->judged_at = now;
    feed->knows_settings &= why == SM_COPY_SILENT;
    feed->abstains &= why == SM_COPY_SILENT;
    feed->due = now + interval_of(feed);
}

static void add_signal(struct sm_sender *feed, enum sm_item_type type)
{
    sm_stream_add_item(&feed->stream, &(struct sm_item){.type = type});
}

static bool add_change(struct sm_sender *feed)
{
    struct store_change change;

    if (!feed->changes || !store_take(feed->changes, &change))
        return false;

    struct sm_item item = {change.removed ? SM_ITEM_REMOVE : SM_ITEM_PUT, (uint8_t)change.kind,
                           .key = {change.key, change.key_size},
                           .value = {change.value, change.value_size}};
    sm_stream_add_item(&feed->stream, &item);
    feed->first_copy_left -= feed->first_copy_left > 0;
    return true;
}

/* False if there is nothing to say. */
static bool add_item(struct sm_sender *feed, const struct sm_config_digest *own)
{
    if (!feed->has_told || sm_config_digest_compare(&feed->told, own)) {
        feed->told = *own;
        feed->has_told = true;
        sm_stream_add_item(&feed->stream,
                           &(struct sm_item){SM_ITEM_SETTINGS, .value = STORE_BYTES(*own)});
    } else if (feed->chosen && !feed->changes) {
        feed->changes = store_follow(feed->store, STORE_REPLICATED, feed->wakeup);
        feed->first_copy_left = store_waiting(feed->changes);
        add_signal(feed, SM_ITEM_BEGIN);
    } else if (feed->changes && !feed->completed && !feed->first_copy_left) {
        feed->completed = true;
        add_signal(feed, SM_ITEM_COMPLETE);
    } else {
        return add_change(feed);
    }
    return true;
}

void sm_sender_end_if_unchosen(struct sm_sender *feed)
{
    if (feed->chosen || !feed->changes)
        return;
    start_again(feed, 0);
    feed->copy = SM_COPY_NONE;
    feed->due = 0;
}

static cs_time wait_for(unsigned send)
{
    return CS_MIN(FIRST_WAIT << (send - 1), LONGEST_WAIT);
}

cs_time sm_sender_run(struct sm_sender *feed, const struct sm_config_digest *own, cs_time now)
{
    /* An fm has taken that SM's place between two surveys. */
    if (feed->copy == SM_COPY_FOREIGN) {
        feed->copy = SM_COPY_UNKNOWN;
        feed->due = now;
    }
    if (feed->sends == MOST_SENDS && feed->due <= now)
        give_up(feed, SM_COPY_SILENT, now);
    if (!feed->sends && feed->request.session) {
        while (feed->stream.length < SM_SYNC_PAYLOAD && add_item(feed, own))
            continue;
        sm_stream_take_payload(&feed->stream, &feed->request);
        if (feed->request.length)
            feed->due = now;
    }
    if (now < feed->due)
        return 0;
    feed->due = now + wait_for(++feed->sends);
    return wait_for(feed->sends);
}

cs_time sm_sender_due(const struct sm_sender *feed)
{
    return feed->due;
}

bool sm_sender_awaits(const struct sm_sender *feed, uint32_t tid)
{
    return feed->sends && feed->tid == tid;
}

static void move_on(struct sm_sender *feed, cs_time now)
{
    feed->request.sequence++;
    feed->request.length = 0;
    feed->sends = 0;
    feed->due = now + interval_of(feed);
    if (!feed->changes)
        feed->copy = SM_COPY_NONE;
    else if (feed->copy != SM_COPY_CURRENT)
        feed->copy = feed->completed && !feed->stream.length ? SM_COPY_CURRENT : SM_COPY_PARTIAL;
}

void sm_sender_answered(struct sm_sender *feed, const struct sm_sync_reply *reply, cs_time now)
{
    bool had_session = feed->request.session != 0;

    feed->judged_at = now;
    feed->abstains = reply->abstains;
    feed->settings = reply->digest;
    feed->policy = reply->policy;
    feed->knows_settings = true;
    if (reply->verdict == SM_SYNC_TAKEN && had_session) {
        move_on(feed, now);
        return;
    }

    bool is_offer = reply->verdict == SM_SYNC_START_AGAIN && reply->offered_session;
    start_again(feed, is_offer && !had_session ? reply->offered_session : 0);
    feed->copy = SM_COPY_NONE;
    feed->due = now + (feed->chosen ? WHILE_NOT_FOLLOWING : CHOSEN_INTERVAL);
}

void sm_sender_refused(struct sm_sender *feed, uint16_t status, cs_time now)
{
    if (status == UMAD_STATUS_INVALID_ATTR_VALUE)
        give_up(feed, SM_COPY_OTHER_KEY, now);
    else if (status == UMAD_STATUS_BAD_VERSION)
        give_up(feed, SM_COPY_OTHER_VERSION, now);
    else /* its kernel speaks for an fm that has ended */
        give_up(feed, SM_COPY_SILENT, now);
}

void sm_sender_note_foreign(struct sm_sender *feed, cs_time now)
{
    give_up(feed, SM_COPY_FOREIGN, now);
}

void sm_sender_hurry(struct sm_sender *feed)
{
    if (!feed->sends)
        feed->due = 0;
}

bool sm_sender_is_settled(const struct sm_sender *feed, cs_time since)
{
    if (feed->copy >= SM_COPY_FOREIGN)
        return feed->judged_at >= since;
    return feed->copy == SM_COPY_CURRENT && !feed->request.length && !feed->stream.length &&
           !store_waiting(feed->changes);
}
