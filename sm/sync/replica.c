#include "sm/sync/replica.h"

#include <string.h>

/* Types and kinds that a later version has added are passed over. */
static void apply(struct sm_replica *replica, const struct sm_item *item)
{
    bool is_mirrored = item->kind < STORE_KINDS && (STORE_REPLICATED & STORE_BIT(item->kind));

    if (item->type == SM_ITEM_SETTINGS && item->value.size >= sizeof(replica->settings)) {
        memcpy(&replica->settings, item->value.data, sizeof(replica->settings));
        replica->knows_settings = true;
    } else if (item->type == SM_ITEM_BEGIN) {
        replica->mark = store_mark(replica->store);
        replica->copy = SM_COPY_PARTIAL;
    } else if (item->type == SM_ITEM_PUT && is_mirrored) {
        store_put(replica->store, item->kind, item->key, item->value);
    } else if (item->type == SM_ITEM_REMOVE && is_mirrored) {
        store_remove(replica->store, item->kind, item->key);
    } else if (item->type == SM_ITEM_COMPLETE && replica->copy == SM_COPY_PARTIAL) {
        store_remove_unput(replica->store, STORE_REPLICATED, replica->mark);
        replica->copy = SM_COPY_CURRENT;
    }
}

static bool apply_payload(struct sm_replica *replica, const struct sm_sync_request *request)
{
    struct sm_item item;
    enum sm_stream_outcome outcome;

    sm_stream_add_payload(&replica->stream, request);
    while ((outcome = sm_stream_peek_item(&replica->stream, &item)) == SM_STREAM_ITEM) {
        apply(replica, &item);
        sm_stream_drop_item(&replica->stream, &item);
    }
    return outcome != SM_STREAM_BROKEN;
}

/* Each offer is good once, so that nothing from an earlier session can be played again. */
static void begin_session(struct sm_replica *replica, uint64_t master)
{
    replica->knows_settings &= replica->master == master;
    replica->master = master;
    replica->copy = SM_COPY_NONE;
    replica->session = replica->offered_session;
    replica->offered_session = sm_sync_new_session();
    replica->next_sequence = 0;
    replica->stream.length = 0;
}

enum sm_sync_verdict sm_replica_take(struct sm_replica *replica,
                                     const struct sm_sync_request *request)
{
    if (!replica->offered_session)
        replica->offered_session = sm_sync_new_session();
    if (request->session == replica->offered_session && request->sequence == 0)
        begin_session(replica, request->sender);
    if (!request->session || request->session != replica->session ||
        request->sender != replica->master)
        return SM_SYNC_START_AGAIN;
    /* Its reply was lost. */
    if (request->sequence + 1 == replica->next_sequence)
        return SM_SYNC_TAKEN;
    if (request->sequence != replica->next_sequence)
        return SM_SYNC_START_AGAIN;
    replica->next_sequence++;
    if (apply_payload(replica, request))
        return SM_SYNC_TAKEN;
    replica->session = 0;
    replica->copy = SM_COPY_NONE;
    return SM_SYNC_START_AGAIN;
}

void sm_replica_leave(struct sm_replica *replica)
{
    replica->master = replica->session = 0;
    replica->copy = SM_COPY_UNKNOWN;
    replica->knows_settings = false;
}
