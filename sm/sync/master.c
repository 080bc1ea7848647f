/* The master's side: which standbys get a copy, and the MADs to and from each other SM. */
#include "sm/sync/sync_private.h"

#include "cs/alloc.h"
#include "sa/registry/journal.h"
#include "sm/facts.h"

#include <stdlib.h>

/* No wakeup comes when a snapshot first shows a standby's port Active. */
#define UNREACHABLE_INTERVAL (200 * CS_MS)

void sm_master_drop_senders(struct sm_sync *sync)
{
    for (size_t i = 0; i < sync->sender_count; i++) {
        if (sync->senders[i])
            sm_sender_destroy(sync->senders[i]);
    }
    free((void *)sync->senders);
    sync->senders = NULL;
    sync->sender_count = 0;
}

static struct sm_sender **place_of(const struct sm_sync *sync, uint64_t guid)
{
    for (size_t i = 0; i < sync->sender_count; i++) {
        if (sync->senders[i] && sync->senders[i]->guid == guid)
            return &sync->senders[i];
    }
    return NULL;
}

struct sm_sender *sm_sync_sender(const struct sm_sync *sync, uint64_t guid)
{
    struct sm_sender **place = place_of(sync, guid);

    return place ? *place : NULL;
}

/* For the senders that are left over, because their SM was not found again. */
static void log_departures(struct sm_sync *sync)
{
    for (size_t i = 0; i < sync->sender_count; i++) {
        const struct sm_sender *sender = sync->senders[i];

        if (sender && sender->knows_settings)
            SM_LOG(sync->view, CS_LOG_WARNING, "the standby " FABRIC_GUID " is gone", sender->guid);
    }
}

void sm_sync_note_peers(struct sm_sync *sync)
{
    bool is_master = sync->view->self.state == IB_SM_MASTER;
    size_t count = is_master ? sync->view->known->count : 0;
    struct sm_sender **senders = (struct sm_sender **)cs_alloc(count, sizeof(void *));

    for (size_t i = 0; i < count; i++) {
        const struct sm_peer *peer = &sync->view->known->peers[i];
        struct sm_sender **place = place_of(sync, peer->guid);

        senders[i] =
            place ? *place : sm_sender_create(peer->guid, sync->view->env->store, sync->wakeup);
        if (place)
            *place = NULL;
        /* Another SM may have started on that port. */
        if (peer->info.state == IB_SM_DISCOVERING)
            sm_sender_hurry(senders[i]);
    }
    if (is_master)
        log_departures(sync);
    sm_master_drop_senders(sync);
    sync->senders = senders;
    sync->sender_count = count;

    const struct sm_peer *other = &sync->view->other;
    if (is_master || (sync->view->has_other && other->info.state == IB_SM_MASTER &&
                      other->guid != sync->replica.master))
        sm_replica_leave(&sync->replica);
}

static void report_copy(struct sm_sync *sync, size_t index, enum sm_copy before)
{
    const char *name = sync->view->known->peers[index].name.text;
    enum sm_copy copy = sync->senders[index]->copy;

    if (copy == before)
        return;
    sync->has_news = true;
    if (copy == SM_COPY_CURRENT)
        sm_fact_set(sync->view->env->store, SM_FACT_HAD_STANDBY, true);
    if (copy == SM_COPY_CURRENT)
        SM_LOG(sync->view, CS_LOG_INFO, "the standby at %s has a current copy of the state", name);
    else if (copy == SM_COPY_SILENT && before == SM_COPY_CURRENT)
        SM_LOG(sync->view, CS_LOG_WARNING, "the standby at %s has stopped answering", name);
    else if (sm_copy_obstacle(copy))
        SM_LOG(sync->view, CS_LOG_WARNING, "the fm at %s gets no copy of the state: its %s differs",
               name, sm_copy_obstacle(copy));
}

static void pass_reply(struct sm_sync *sync, struct sm_sender *sender, const struct ib_mad *mad)
{
    struct sm_sync_flight *flight = sm_sender_awaits(sender, ib_get(mad->data, IB_MAD_TID_LOW));
    struct sm_sync_reply reply;

    if (!flight)
        return;

    uint16_t status = sm_sync_read_reply(mad, &sync->peer_key, &reply);
    /* A refusal is not authenticated, so it counts only if it comes from the SM's own port. */
    if (status != UMAD_STATUS_SUCCESS && mad->from.lid == flight->lid) {
        sm_sender_refused(sender, status, sync->view->now);
    } else if (status == UMAD_STATUS_SUCCESS && reply.token == flight->token &&
               reply.sender == sender->guid) {
        sync->has_news |= reply.abstains != sender->abstains || !sender->knows_settings ||
                          reply.policy != sender->policy;
        sm_sender_answered(sender, flight, &reply, sync->view->now);
    } else {
        cs_count(sync->refused);
    }
}

void sm_master_take_reply(struct sm_sync *sync, const struct ib_mad *mad)
{
    if (sync->merge.sender)
        pass_reply(sync, sync->merge.sender, mad);
    for (size_t i = 0; i < sync->sender_count; i++) {
        enum sm_copy before = sync->senders[i]->copy;

        pass_reply(sync, sync->senders[i], mad);
        report_copy(sync, i, before);
    }
}

static bool could_be_warm(const struct sm_sync *sync, size_t index)
{
    const struct sm_peer *peer = &sync->view->known->peers[index];
    const struct sm_sender *sender = sync->senders[index];

    return sm_is_candidate(peer, sync->view->self.key) && peer->info.state != IB_SM_MASTER &&
           sender->copy < SM_COPY_FOREIGN;
}

/* One that abstains may only lack the policy, so it comes last, but is not left out. */
static bool comes_before(const struct sm_sync *sync, size_t a, size_t b)
{
    struct sm_sender *const *senders = sync->senders;

    if (senders[a]->abstains != senders[b]->abstains)
        return senders[b]->abstains;
    return sm_outranks(&sync->view->known->peers[a].info, &sync->view->known->peers[b].info);
}

static void choose_standbys(struct sm_sync *sync, uint64_t successor)
{
    for (size_t i = 0; i < sync->sender_count; i++)
        sync->senders[i]->chosen = false;
    for (unsigned place = 0; place < SM_WARM_STANDBYS; place++) {
        size_t best = SIZE_MAX;

        for (size_t i = 0; i < sync->sender_count; i++) {
            if (!sync->senders[i]->chosen && could_be_warm(sync, i) &&
                (best == SIZE_MAX || comes_before(sync, i, best)))
                best = i;
        }
        if (best != SIZE_MAX)
            sync->senders[best]->chosen = true;
    }

    struct sm_sender *sender = successor ? sm_sync_sender(sync, successor) : NULL;
    if (sender)
        sender->chosen = true;
}

/* The SM's port is a full member of the default partition, so it can talk to every port. */
static bool find_address(const struct fabric *fabric, uint64_t guid, struct ib_address *to)
{
    fabric_port_id id = fabric ? fabric_find_port(fabric, guid) : FABRIC_NONE;

    if (id == FABRIC_NONE ||
        (!fabric_on_switch(fabric, id) && fabric_port(fabric, id)->info.state != FABRIC_ACTIVE))
        return false;
    *to = (struct ib_address){
        .lid = (uint16_t)fabric_lid_of(fabric, id),
        .qp = SA_QP,
        .pkey_index = sa_own_pkey_index(fabric, FABRIC_PKEY_DEFAULT),
    };
    return to->lid != 0;
}

void sm_master_send(struct sm_sync *sync, struct sm_sender *sender, const struct ib_address *to)
{
    cs_time now = sync->view->now;
    struct sm_sync_flight *flight;

    while ((flight = sm_sender_run(sender, &sync->status.digest, now))) {
        uint8_t mad[IB_MAD_SIZE];

        flight->request.sender = sync->view->self.guid;
        flight->request.is_offer = sender->is_offer;
        flight->lid = to->lid;
        flight->tid = ++sync->tids;
        sm_sync_write_request(mad, &sync->peer_key, flight->tid, &flight->request);
        flight->token = sm_sync_token(mad);
        cs_count(sync->sent);
        mai_send(sync->view->env->mai, to, mad, sizeof(mad), flight->due - now);
    }
}

static cs_time run_sender(struct sm_sync *sync, size_t index, const struct fabric *fabric)
{
    struct sm_sender *sender = sync->senders[index];
    const struct sm_peer *peer = &sync->view->known->peers[index];
    enum sm_copy before = sender->copy;
    struct ib_address to;

    if (!peer->answered || !sm_view_allows(sync->view, peer->guid))
        return CS_NEVER;
    if (!sm_is_fm(&peer->info)) {
        sm_sender_note_foreign(sender, sync->view->now);
        report_copy(sync, index, before);
        return CS_NEVER;
    }
    if (!find_address(fabric, sender->guid, &to))
        return sync->view->now + UNREACHABLE_INTERVAL;

    sm_master_send(sync, sender, &to);
    report_copy(sync, index, before);
    sm_sync_compare_settings(sync, sender->knows_settings ? &sender->settings : NULL, peer,
                             &sender->mismatch);
    return sender->due;
}

cs_time sm_master_run(struct sm_sync *sync, uint64_t successor)
{
    cs_time due = CS_NEVER;

    if (!sync->sender_count)
        return CS_NEVER;

    struct fabric *fabric = fabric_snapshot_slot_get(sync->view->env->served);
    choose_standbys(sync, successor);
    for (size_t i = 0; i < sync->sender_count; i++)
        sm_sender_end_if_unchosen(sync->senders[i]);
    for (size_t i = 0; i < sync->sender_count; i++)
        due = cs_earlier(due, run_sender(sync, i, fabric));
    fabric_release(fabric);
    return due;
}
