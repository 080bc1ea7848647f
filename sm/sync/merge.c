/* When two subnets are joined, the SM that gives way offers its state to the master. An SM that was
 * not master offers only its policy, which may be the newer after a power cut. The offer is the
 * usual stream in the other direction. Both ends use a separate store, since the master's copy is
 * replacing this SM's meanwhile. */
#include "sm/sync/sync_private.h"

#include "sa/registry/journal.h"
#include "sm/lid_cache.h"
#include "sm/policy/edition.h"

#define LONGEST_OFFER (120 * CS_SECOND)
/* The offer is kept so long, as the master may hand over before it has merged it. */
#define AFTER_DELIVERY (2 * CS_SECOND)

#define OFFERED_KINDS \
    (SA_JOURNAL_KINDS | STORE_BIT(STORE_HOLD) | STORE_BIT(STORE_POLICY) | STORE_BIT(STORE_FACT))

/* Stops sending, and returns the store that was on offer. */
static struct store *withdraw(struct merge *merge)
{
    struct store *own = merge->own;

    if (merge->sender)
        sm_sender_destroy(merge->sender);
    merge->sender = NULL;
    merge->own = NULL;
    return own;
}

void sm_sync_make_offer(struct sm_sync *sync, uint64_t master)
{
    const struct sm_peers *known = sync->view->known;
    struct store *store = sync->view->env->store;
    struct merge *merge = &sync->merge;
    /* A store that does not know the master's port may be another subnet's. */
    bool has_policy = sm_edition_read(store).number && sm_lid_cache_is_stored(store, master);

    if (merge->own || !(known->served_count || has_policy))
        return;
    merge->own = store_create();
    merge->master.lid = 0;
    merge->expires = sync->view->now + LONGEST_OFFER;
    store_copy(store, known->served_count ? OFFERED_KINDS : STORE_BIT(STORE_POLICY), merge->own);
    for (size_t i = 0; i < known->served_count; i++)
        sm_lid_cache_name(merge->own, known->served[i]);
}

static bool is_only_policy(struct store *offer)
{
    return !store_count(offer, STORE_LEASE);
}

/* Whether the offer is only a policy that the master has already. */
static bool is_of_no_use(const struct sm_sync *sync)
{
    if (sync->replica.copy != SM_COPY_CURRENT || !is_only_policy(sync->merge.own))
        return false;

    struct sm_edition masters = sm_edition_read(sync->view->env->store);
    struct sm_edition own = sm_edition_read(sync->merge.own);
    return !masters.doubt && policy_version_includes(&masters.version, &own.version);
}

static void pass_to_sweep(struct sm_sync *sync, struct store *store)
{
    pthread_mutex_lock(&sync->merge.lock);
    struct store *untaken = sync->merge.offered;
    bool matters_less = untaken && is_only_policy(store) && !is_only_policy(untaken);
    sync->merge.offered = matters_less ? untaken : store;
    pthread_mutex_unlock(&sync->merge.lock);
    store_destroy(matters_less ? store : untaken);
    cs_wakeup_signal(sync->sweep);
}

struct store *sm_sync_take_offer(struct sm_sync *sync)
{
    pthread_mutex_lock(&sync->merge.lock);
    struct store *store = sync->merge.offered;
    sync->merge.offered = NULL;
    pthread_mutex_unlock(&sync->merge.lock);
    return store;
}

enum sm_sync_verdict sm_merge_receive(struct sm_sync *sync, const struct sm_sync_request *request)
{
    struct sm_replica *incoming = &sync->merge.incoming;

    if (sync->view->self.state != IB_SM_MASTER || !sm_view_allows(sync->view, request->sender))
        return SM_SYNC_NOT_FOLLOWING;
    if (!incoming->store)
        incoming->store = store_create();

    enum sm_sync_verdict verdict = sm_replica_take(incoming, request);
    if (incoming->copy == SM_COPY_CURRENT) {
        pass_to_sweep(sync, incoming->store);
        incoming->store = NULL;
        incoming->copy = SM_COPY_NONE;
    }
    return verdict;
}

static cs_time send_offer(struct sm_sync *sync)
{
    struct merge *merge = &sync->merge;
    uint64_t master = sync->view->other.guid;

    if (merge->sender && merge->sender->guid != master) {
        merge->own = withdraw(merge);
        merge->master.lid = 0;
    }
    if (!merge->master.lid)
        return CS_NEVER;
    if (!merge->sender) {
        merge->sender = sm_sender_create(master, merge->own, sync->wakeup);
        merge->sender->chosen = merge->sender->is_offer = true;
    }
    if (merge->sender->copy == SM_COPY_CURRENT) {
        merge->expires = cs_earlier(merge->expires, sync->view->now + AFTER_DELIVERY);
        return CS_NEVER;
    }
    sm_master_send(sync, merge->sender, &merge->master);
    return merge->sender->due;
}

cs_time sm_merge_run(struct sm_sync *sync)
{
    struct merge *merge = &sync->merge;

    if (sync->view->self.state == IB_SM_STANDBY)
        store_destroy(sm_sync_take_offer(sync));
    if (merge->expires <= sync->view->now || (merge->own && is_of_no_use(sync)))
        store_destroy(withdraw(merge));
    if (merge->own && sync->view->self.state == IB_SM_MASTER)
        pass_to_sweep(sync, withdraw(merge));
    if (!merge->own)
        return CS_NEVER;

    cs_time due = sync->view->self.state == IB_SM_STANDBY ? send_offer(sync) : CS_NEVER;
    return cs_earlier(due, merge->expires);
}

void sm_merge_finish(struct merge *merge)
{
    store_destroy(withdraw(merge));
    store_destroy(merge->incoming.store);
    store_destroy(merge->offered);
    pthread_mutex_destroy(&merge->lock);
}
