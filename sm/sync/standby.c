/* Where a standby gets its copy: it answers each of the master's requests, applies the stream that
 * they carry to its store, and keeps track of how fresh the store is for a takeover. */
#include "sm/sync/sync_private.h"

#include "sm/policy/edition.h"

#include <string.h>

/* A master sends to a warm standby each second. */
#define STILL_CURRENT (2500 * CS_MS)
/* The time that a new master, or a restarted session, takes to bring the copy up to date. */
#define NEARLY_CURRENT (5 * CS_SECOND)

/* ---- The stream ---- */

/* Types and kinds that a later version has added are skipped. */
static void apply(struct sm_replica *replica, const struct sm_item *item)
{
    bool is_replicated = item->kind < STORE_KINDS && (STORE_REPLICATED & STORE_BIT(item->kind));

    if (item->type == SM_ITEM_SETTINGS && item->value.size >= sizeof(replica->settings)) {
        memcpy(&replica->settings, item->value.data, sizeof(replica->settings));
        replica->knows_settings = true;
    } else if (item->type == SM_ITEM_BEGIN) {
        replica->mark = store_mark(replica->store);
        replica->copy = SM_COPY_PARTIAL;
    } else if (item->type == SM_ITEM_PUT && is_replicated) {
        store_put(replica->store, item->kind, item->key, item->value);
    } else if (item->type == SM_ITEM_REMOVE && is_replicated) {
        store_remove(replica->store, item->kind, item->key);
    } else if (item->type == SM_ITEM_COMPLETE && replica->copy == SM_COPY_PARTIAL) {
        store_remove_older(replica->store, STORE_REPLICATED, replica->mark);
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

static bool apply_in_order(struct sm_replica *replica)
{
    for (;; replica->next_sequence++) {
        const struct sm_sync_request *next =
            &replica->early[replica->next_sequence % SM_SYNC_WINDOW];

        if (next->session != replica->session || next->sequence != replica->next_sequence)
            return true;
        if (!apply_payload(replica, next))
            return false;
    }
}

/* Each session id is good once, so that no earlier session can be replayed. */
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
    if (replica->next_sequence - request->sequence - 1 < SM_SYNC_WINDOW)
        return SM_SYNC_TAKEN;
    if (request->sequence - replica->next_sequence >= SM_SYNC_WINDOW)
        return SM_SYNC_START_AGAIN;
    replica->early[request->sequence % SM_SYNC_WINDOW] = *request;
    if (apply_in_order(replica))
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

/* ---- Freshness ---- */

bool sm_lids_include(uint64_t lids, fabric_lid lid)
{
    for (; lids; lids >>= SM_LID_BITS) {
        if ((uint16_t)lids == lid)
            return true;
    }
    return false;
}

uint64_t sm_lids_with(uint64_t lids, fabric_lid lid)
{
    return !lid || sm_lids_include(lids, lid) ? lids : lids << SM_LID_BITS | (uint16_t)lid;
}

static bool was_current_within(const struct sm_sync *sync, cs_time time)
{
    return sync->current_at && sync->view->now < sync->current_at + time;
}

/* Ends the session too, so that the master sends a whole copy again. */
static void give_up_copy(struct sm_sync *sync)
{
    if (sync->replica.copy == SM_COPY_CURRENT)
        sync->replica.copy = SM_COPY_NONE;
    sync->replica.session = 0;
    sync->current_at = 0;
    sync->has_news = true;
}

void sm_sync_note_state(struct sm_sync *sync, enum ib_sm_state state, bool has_successor)
{
    sync->status.freshness.is_recent =
        state == IB_SM_MASTER && sync->view->self.state != IB_SM_MASTER &&
        was_current_within(sync, sync->view->config.failover_timeout + NEARLY_CURRENT);
    if (sync->view->self.state != IB_SM_MASTER || state == IB_SM_DISCOVERING)
        return;
    /* A successor has this SM's state. A master that was there already has another. */
    sync->current_at = has_successor ? sync->view->now : 0;
    sync->status.freshness = (struct sm_freshness){0};
}

void sm_sync_note_handover(struct sm_sync *sync)
{
    sync->status.freshness.is_recent = false;
}

void sm_sync_note_link_down(struct sm_sync *sync)
{
    give_up_copy(sync);
    sync->status.freshness.was_cut_off = true;
    sync->status.freshness.is_of_foreign = false;
}

static void note_current(struct sm_sync *sync, fabric_lid lid)
{
    struct sm_freshness *freshness = &sync->status.freshness;

    sync->current_at = sync->view->now;
    *freshness = (struct sm_freshness){
        .lids = sm_lids_with(freshness->was_cut_off ? 0 : freshness->lids, lid)};
}

void sm_sync_note_master(struct sm_sync *sync, const struct ib_sm_info *master, fabric_lid lid)
{
    struct sm_freshness *freshness = &sync->status.freshness;
    const struct sm_replica *replica = &sync->replica;
    bool has_sa_copy = sync->foreign_sa.master == master->guid && sync->foreign_sa.has_copied;
    bool has_copy = replica->master == master->guid && replica->copy == SM_COPY_CURRENT;

    *freshness = (struct sm_freshness){
        .lids = has_sa_copy || was_current_within(sync, NEARLY_CURRENT)
                    ? sm_lids_with(freshness->lids, lid)
                    : 0,
        .missed_policy = sm_is_fm(master) && !(has_copy && was_current_within(sync, STILL_CURRENT)),
        .is_of_foreign = !sm_is_fm(master),
    };
    if (has_copy && !was_current_within(sync, NEARLY_CURRENT))
        give_up_copy(sync);
}

/* ---- The master's requests ---- */

static bool follows(const struct sm_sync *sync, uint64_t sender)
{
    if (sync->view->self.state == IB_SM_STANDBY)
        return sync->view->other.guid == sender;
    return sync->view->self.state != IB_SM_MASTER && sync->replica.master == sender;
}

void sm_standby_check_settings(struct sm_sync *sync)
{
    sm_sync_compare_settings(sync, sync->replica.knows_settings ? &sync->replica.settings : NULL,
                             &sync->view->other, &sync->mismatch);

    bool abstains = sync->mismatch.logged && sync->view->config.on_mismatch == CONFIG_STAND_BY;
    if (abstains == sync->status.abstains)
        return;
    sync->status.abstains = abstains;
    if (abstains)
        SM_LOG(sync->view, CS_LOG_WARNING,
               "this SM will not take over while its settings differ, by Failover/OnMismatch");
}

/* A message that cannot be read does not say who sent it, but its source LID does. */
static void note_readability(struct sm_sync *sync, const struct ib_mad *mad, uint16_t status)
{
    const struct sm_peer *master = &sync->view->other;
    uint64_t unreadable = status == UMAD_STATUS_SUCCESS ? 0 : master->guid;

    if (sync->view->self.state != IB_SM_STANDBY || mad->from.lid != master->lid ||
        unreadable == sync->unreadable_master)
        return;
    sync->unreadable_master = unreadable;
    sync->why_unreadable =
        status == UMAD_STATUS_BAD_VERSION ? SM_COPY_OTHER_VERSION : SM_COPY_OTHER_KEY;
    sync->has_news = true;
    if (unreadable)
        SM_LOG(sync->view, CS_LOG_WARNING,
               "this SM gets no copy of the state from the master at %s: its %s differs",
               master->name.text, sm_copy_obstacle(sync->why_unreadable));
}

static void replicate(struct sm_sync *sync, const struct ib_mad *mad,
                      const struct sm_sync_request *request, struct sm_sync_reply *reply)
{
    struct sm_replica *replica = &sync->replica;
    enum sm_copy before = replica->copy;
    uint64_t policy = store_version(replica->store, STORE_POLICY);

    reply->verdict =
        follows(sync, request->sender) ? sm_replica_take(replica, request) : SM_SYNC_NOT_FOLLOWING;
    reply->offered_session = replica->offered_session;
    if (reply->verdict != SM_SYNC_NOT_FOLLOWING)
        sync->merge.master = mad->from;
    if (reply->verdict == SM_SYNC_TAKEN && replica->copy == SM_COPY_CURRENT)
        note_current(sync, mad->from.lid);
    if (policy != store_version(replica->store, STORE_POLICY))
        cs_wakeup_signal(sync->sweep);
    sm_standby_check_settings(sync);
    sync->has_news |= replica->copy != before;
}

void sm_standby_answer(struct sm_sync *sync, struct ib_mad *mad)
{
    struct sm_sync_request request;
    uint16_t status = sm_sync_read_request(mad, &sync->peer_key, &request);

    note_readability(sync, mad, status);
    if (status == UMAD_STATUS_SUCCESS) {
        struct sm_sync_reply reply = {.sender = sync->view->self.guid,
                                      .token = sm_sync_token(mad->data),
                                      .digest = sync->status.digest};

        if (request.is_offer) {
            reply.verdict = sm_merge_receive(sync, &request);
            reply.offered_session = sync->merge.incoming.offered_session;
        } else {
            replicate(sync, mad, &request, &reply);
        }
        reply.abstains = sync->status.abstains || sync->view->known->is_unfit;
        reply.policy = sm_edition_stamp(sync->view->env->store);
        sm_sync_write_reply(mad->data, &sync->peer_key, &reply);
    } else {
        cs_count(sync->refused);
        sm_sync_write_refusal(mad->data, status);
    }
    mai_send(sync->view->env->mai, &mad->from, mad->data, IB_MAD_SIZE, 0);
}

enum sm_copy sm_sync_own_copy(const struct sm_sync *sync)
{
    if (sync->view->self.state == IB_SM_STANDBY &&
        sync->unreadable_master == sync->view->other.guid)
        return sync->why_unreadable;
    if (sync->replica.copy == SM_COPY_UNKNOWN && sync->foreign_sa.has_copied)
        return SM_COPY_SHADOW;
    return sync->replica.copy;
}
