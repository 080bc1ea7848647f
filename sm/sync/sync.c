#include "sm/sync/sync_private.h"

#include "cs/alloc.h"

#include <stdlib.h>

/* A new policy is usually copied within this time, so it is not logged as a difference before. */
#define POLICY_GRACE (2 * CS_SECOND)

enum {
    MOST_WAITING = 256
};

struct sm_sync *sm_sync_create(const struct sm_view *view, struct cs_wakeup *wakeup,
                               struct cs_wakeup *sweep)
{
    struct sm_sync *sync = cs_alloc(1, sizeof(*sync));

    sync->view = view;
    sync->wakeup = wakeup;
    sync->sweep = sweep;
    sync->inbox = cs_queue_create(MOST_WAITING, wakeup);
    sync->replica.store = view->env->store;
    sync->sent = cs_counters_get(view->env->counters, "copy.sent");
    sync->refused = cs_counters_get(view->env->counters, "copy.refused");
    pthread_mutex_init(&sync->merge.lock, NULL);
    for (enum mai_event event = MAI_ARRIVED; event <= MAI_RETURNED; event++) {
        struct mai_filter filter = {
            .name = event == MAI_ARRIVED ? "copy.message" : "copy.returned",
            .event = event,
            .value.mgmt_class = IB_CLASS_SYNC,
            .mask.mgmt_class = UINT8_MAX,
            .queue = sync->inbox,
        };

        mai_create_filter(view->env->mai, &filter);
    }
    sm_foreign_sa_listen(sync);
    return sync;
}

void sm_sync_destroy(struct sm_sync *sync)
{
    sm_merge_finish(&sync->merge);
    sm_master_drop_senders(sync);
    mai_destroy_queue(sync->view->env->mai, sync->foreign_sa.inbox);
    mai_destroy_queue(sync->view->env->mai, sync->inbox);
    free(sync);
}

void sm_sync_note_config(struct sm_sync *sync)
{
    sync->status.digest = sm_config_digest_of(&sync->view->config);
    sync->peer_key = config_peer_key(&sync->view->config.secrets);
    sync->has_news = true;
    for (size_t i = 0; i < sync->sender_count; i++)
        sm_sender_hurry(sync->senders[i]);
}

void sm_sync_compare_settings(struct sm_sync *sync, const struct sm_config_digest *theirs,
                              const struct sm_peer *peer, struct sm_mismatch *mismatch)
{
    unsigned differing = theirs ? sm_config_digest_compare(theirs, &sync->status.digest) : 0;

    sync->has_news |= differing != mismatch->seen;
    mismatch->seen = differing;
    if (differing == mismatch->logged || !mismatch->agreed_at)
        mismatch->agreed_at = sync->view->now;
    if (differing == mismatch->logged || (differing && !(differing & ~SM_POLICY_SECTIONS) &&
                                          sync->view->now < mismatch->agreed_at + POLICY_GRACE))
        return;
    mismatch->logged = differing;
    sync->has_news = true;
    if (differing)
        SM_LOG(sync->view, CS_LOG_WARNING,
               "the settings of the SM at %s differ from this one's in %s", peer->name.text,
               sm_section_names(differing).text);
    else if (theirs)
        SM_LOG(sync->view, CS_LOG_INFO, "the settings of the SM at %s agree with this one's again",
               peer->name.text);
}

/* Senders keep their own timeouts, so sends that the kernel returns are dropped. */
static void read_inbox(struct sm_sync *sync)
{
    struct ib_mad *mad;

    for (unsigned taken = 0; taken < MOST_WAITING && (mad = cs_queue_pop(sync->inbox)); taken++) {
        uint64_t method = mad->returned ? 0 : ib_get(mad->data, IB_MAD_METHOD);

        /* An SM that is stopping must not be taken for a standby. */
        if (method == UMAD_METHOD_SET && !sync->view->is_stopping)
            sm_standby_answer(sync, mad);
        if (method == UMAD_METHOD_GET_RESP)
            sm_master_take_reply(sync, mad);
        ib_mad_release(mad);
    }
}

cs_time sm_sync_run(struct sm_sync *sync, uint64_t successor)
{
    read_inbox(sync);
    sm_standby_check_settings(sync);

    cs_time due = sm_master_run(sync, successor);
    return cs_earlier(due, sm_merge_run(sync));
}

const struct sm_sync_status *sm_sync_status(const struct sm_sync *sync)
{
    return &sync->status;
}

const struct sm_config_digest *sm_sync_settings_of(const struct sm_sync *sync, uint64_t guid)
{
    const struct sm_sender *sender = sm_sync_sender(sync, guid);
    const struct sm_replica *replica = &sync->replica;

    if (sender)
        return sender->knows_settings ? &sender->settings : NULL;
    return replica->master == guid && replica->knows_settings ? &replica->settings : NULL;
}

bool sm_sync_take_news(struct sm_sync *sync)
{
    bool had_news = sync->has_news;

    sync->has_news = false;
    return had_news;
}
