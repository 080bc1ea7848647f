/* When a split subnet is joined, the SM that gives way offers its state to the master. One that has
 * not led offers only its policy, which may be the later after a power cut. It goes by the mirror's
 * stream the other way round, from and to stores of its own, as the master's copy is replacing this
 * SM's meanwhile. */
#include "sm/election/election_private.h"

#include "sa/registry/journal.h"
#include "sm/edition.h"
#include "sm/lid_cache.h"

#define LONGEST_OFFER (120 * CS_SECOND)
/* The master may hand over to this SM before it has made use of what it got. */
#define AFTER_DELIVERY (2 * CS_SECOND)

#define OFFERED_KINDS \
    (SA_JOURNAL_KINDS | STORE_BIT(STORE_HOLD) | STORE_BIT(STORE_POLICY) | STORE_BIT(STORE_FACT))

/* Returns its store. */
static struct store *withdraw(struct offer *offer)
{
    struct store *own = offer->own;

    if (offer->feed)
        sm_sender_destroy(offer->feed);
    offer->feed = NULL;
    offer->own = NULL;
    return own;
}

void sm_offer_make(struct sm_election *election, uint64_t master)
{
    const struct sm_peers *known = election->known;
    struct store *store = election->env->store;
    struct offer *offer = &election->offer;
    /* A store that does not know the master's port may be another subnet's. */
    bool has_policy = sm_edition_read(store).number && sm_lid_cache_is_stored(store, master);

    if (offer->own || !(known->served_count || has_policy))
        return;
    offer->own = store_create();
    offer->master.lid = 0;
    offer->expires = election->now + LONGEST_OFFER;
    store_copy(store, known->served_count ? OFFERED_KINDS : STORE_BIT(STORE_POLICY), offer->own);
    for (size_t i = 0; i < known->served_count; i++)
        sm_lid_cache_name(offer->own, known->served[i]);
}

static bool is_only_policy(struct store *offer)
{
    return !store_count(offer, STORE_LEASE);
}

/* As the copy of the master's own shows. */
static bool is_of_no_use(const struct sm_election *election)
{
    if (election->mirror.replica.copy != SM_COPY_CURRENT || !is_only_policy(election->offer.own))
        return false;

    struct sm_edition masters = sm_edition_read(election->env->store);
    struct sm_edition own = sm_edition_read(election->offer.own);
    return !masters.doubt && sm_edition_includes(&masters, &own);
}

static void pass_to_sweep(struct sm_election *election, struct store *store)
{
    pthread_mutex_lock(&election->lock);
    struct store *untaken = election->offered;
    bool matters_less = untaken && is_only_policy(store) && !is_only_policy(untaken);
    election->offered = matters_less ? untaken : store;
    pthread_mutex_unlock(&election->lock);
    store_destroy(matters_less ? store : untaken);
    cs_wakeup_signal(election->changed);
}

struct store *sm_election_take_offer(struct sm_election *election)
{
    pthread_mutex_lock(&election->lock);
    struct store *store = election->offered;
    election->offered = NULL;
    pthread_mutex_unlock(&election->lock);
    return store;
}

enum sm_sync_verdict sm_offer_take(struct sm_election *election,
                                   const struct sm_sync_request *request)
{
    struct sm_replica *incoming = &election->offer.incoming;

    if (election->self.state != IB_SM_MASTER || !sm_list_allows(election, request->sender))
        return SM_SYNC_NOT_FOLLOWING;
    if (!incoming->store)
        incoming->store = store_create();

    enum sm_sync_verdict verdict = sm_replica_take(incoming, request);
    if (incoming->copy == SM_COPY_CURRENT) {
        pass_to_sweep(election, incoming->store);
        incoming->store = NULL;
        incoming->copy = SM_COPY_NONE;
    }
    return verdict;
}

static cs_time feed_master(struct sm_election *election)
{
    struct offer *offer = &election->offer;
    uint64_t master = election->role.other.guid;

    if (offer->feed && offer->feed->guid != master) {
        offer->own = withdraw(offer);
        offer->master.lid = 0;
    }
    if (!offer->master.lid)
        return CS_NEVER;
    if (!offer->feed) {
        offer->feed = sm_sender_create(master, offer->own, election->wakeup);
        offer->feed->chosen = offer->feed->is_offer = true;
    }
    if (offer->feed->copy == SM_COPY_CURRENT) {
        offer->expires = cs_earlier(offer->expires, election->now + AFTER_DELIVERY);
        return CS_NEVER;
    }
    sm_sync_send(election, offer->feed, &offer->master);
    return sm_sender_due(offer->feed);
}

cs_time sm_offer_run(struct sm_election *election)
{
    struct offer *offer = &election->offer;

    if (election->self.state == IB_SM_STANDBY)
        store_destroy(sm_election_take_offer(election));
    if (offer->expires <= election->now || (offer->own && is_of_no_use(election)))
        store_destroy(withdraw(offer));
    if (offer->own && election->self.state == IB_SM_MASTER)
        pass_to_sweep(election, withdraw(offer));
    if (!offer->own)
        return CS_NEVER;

    cs_time due = election->self.state == IB_SM_STANDBY ? feed_master(election) : CS_NEVER;
    return cs_earlier(due, offer->expires);
}

void sm_offer_finish(struct sm_election *election)
{
    store_destroy(withdraw(&election->offer));
    store_destroy(election->offer.incoming.store);
    store_destroy(election->offered);
}
