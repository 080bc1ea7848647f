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

void sm_sender_destroy(struct sm_sender *sender)
{
    store_unfollow(sender->changes);
    free(sender);
}

static void start_again(struct sm_sender *sender, uint64_t session)
{
    store_unfollow(sender->changes);
    sender->changes = NULL;
    sender->completed = false;
    sender->request = (struct sm_sync_request){.session = session};
    sender->stream.length = 0;
    sender->has_told = false;
    sender->sends = 0;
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
    sender->due = now + interval_of(sender);
}

static bool add_change(struct sm_sender *sender)
{
    struct store_change change;

    if (!sender->changes || !store_take(sender->changes, &change))
        return false;

    struct sm_item item = {change.removed ? SM_ITEM_REMOVE : SM_ITEM_PUT, (uint8_t)change.kind,
                           .key = {change.key, change.key_size},
                           .value = {change.value, change.value_size}};
    sm_stream_add_item(&sender->stream, &item);
    sender->first_copy_left -= sender->first_copy_left > 0;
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
    } else if (sender->chosen && !sender->changes) {
        sender->changes = store_follow(sender->store, STORE_REPLICATED, sender->wakeup);
        sender->first_copy_left = store_waiting(sender->changes);
        sm_stream_add_item(&sender->stream, &(struct sm_item){.type = SM_ITEM_BEGIN});
    } else if (sender->changes && !sender->completed && !sender->first_copy_left) {
        sender->completed = true;
        sm_stream_add_item(&sender->stream, &(struct sm_item){.type = SM_ITEM_COMPLETE});
    } else {
        return add_change(sender);
    }
    return true;
}

void sm_sender_end_if_unchosen(struct sm_sender *sender)
{
    if (sender->chosen || !sender->changes)
        return;
    start_again(sender, 0);
    sender->copy = SM_COPY_NONE;
    sender->due = 0;
}

cs_time sm_sender_run(struct sm_sender *sender, const struct sm_config_digest *own, cs_time now)
{
    /* An fm has replaced that SM since the last sweep. */
    if (sender->copy == SM_COPY_FOREIGN) {
        sender->copy = SM_COPY_UNKNOWN;
        sender->due = now;
    }
    if (sender->sends == MOST_SENDS && sender->due <= now)
        give_up(sender, SM_COPY_SILENT, now);
    if (!sender->sends && sender->request.session) {
        while (sender->stream.length < SM_SYNC_PAYLOAD && add_item(sender, own))
            continue;
        sm_stream_take_payload(&sender->stream, &sender->request);
        if (sender->request.length)
            sender->due = now;
    }
    if (now < sender->due)
        return 0;

    cs_time wait = CS_MIN(FIRST_WAIT << sender->sends, LONGEST_WAIT);
    sender->sends++;
    sender->due = now + wait;
    return wait;
}

bool sm_sender_awaits(const struct sm_sender *sender, uint32_t tid)
{
    return sender->sends && sender->tid == tid;
}

static void move_on(struct sm_sender *sender, cs_time now)
{
    sender->request.sequence++;
    sender->request.length = 0;
    sender->sends = 0;
    sender->due = now + interval_of(sender);
    if (!sender->changes)
        sender->copy = SM_COPY_NONE;
    else if (sender->copy != SM_COPY_CURRENT)
        sender->copy =
            sender->completed && !sender->stream.length ? SM_COPY_CURRENT : SM_COPY_PARTIAL;
}

void sm_sender_answered(struct sm_sender *sender, const struct sm_sync_reply *reply, cs_time now)
{
    bool had_session = sender->request.session != 0;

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
    sender->due = now + (sender->chosen ? WHILE_NOT_FOLLOWING : CHOSEN_INTERVAL);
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
    if (!sender->sends)
        sender->due = 0;
}

bool sm_sender_is_settled(const struct sm_sender *sender, cs_time since)
{
    if (sender->copy >= SM_COPY_FOREIGN)
        return sender->judged_at >= since;
    return sender->copy == SM_COPY_CURRENT && !sender->request.length && !sender->stream.length &&
           !store_waiting(sender->changes);
}
