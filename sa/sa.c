#include "sa/sa.h"

#include "cs/alloc.h"
#include "cs/mailbox.h"
#include "sa/records/query.h"
#include "sa/registry/journal.h"

#include <pthread.h>
#include <stdlib.h>

enum {
    MOST_WAITING = 16384,
    MOST_WAITING_OF_ONE = 1024,
    QUICK_PER_TURN = 64,
    QUICK_COST = 1024, /* a search that needs more is a long one */

    MOST_LONG_WAITING = 16384,
    MOST_LONG_OF_ONE = 64,
    LONG_AT_ONCE = 4,
    LONG_COST_PER_TURN = 256,
};

enum request {
    RECONFIGURE,
    REQUEST_KINDS,
};

/* Joins that come within this time reach the sweep as one batch. */
#define BATCH_INTERVAL (5 * CS_MS)

static const char *const outcome_names[SA_OUTCOMES] = {
    [SA_ANSWERED] = "answered",
    [SA_NO_MATCH] = "no_match",
    [SA_REFUSED] = "refused",
    [SA_UNSUPPORTED] = "unsupported",
    [SA_OVER_LIMIT] = "over_limit",
    [SA_JOIN_NO_GROUP] = "join_no_group",
    [SA_JOIN_TOO_SLOW] = "join_port_too_slow",
    [SA_JOIN_NO_MLID] = "join_no_mlid",
    [SA_FOR_ANOTHER] = "refused_for_another",
    [SA_NOT_READY] = "dropped_not_ready",
    [SA_MALFORMED] = "dropped_malformed",
    [SA_UNKNOWN_REQUESTER] = "dropped_unknown_asker",
    [SA_WRONG_KEY] = "dropped_wrong_key",
    [SA_FORGED] = "dropped_forged_source",
    [SA_REPEATED] = "dropped_repeated",
    [SA_SHED] = "dropped_overload",
};

struct sa {
    struct config config;
    struct mai *mai;
    struct fabric_snapshot_slot *snapshots;
    struct cs_wakeup *wakeup;
    struct cs_mailbox *mailbox;
    struct sa_exchange *exchange;
    cs_counter *outcomes[SA_OUTCOMES];

    struct cs_queue *arrivals;
    struct sa_fair_queue *quick;
    struct sa_fair_queue *long_ones;
    struct sa_query searches[LONG_AT_ONCE]; /* free while 'request' is NULL */

    /* Only the machine changes the registry, so it takes the lock only for that. */
    pthread_mutex_t lock;
    struct sa_registry registry;
    cs_time next_batch;
};

struct sa *sa_create(const struct config *config, struct mai *mai,
                     struct fabric_snapshot_slot *snapshots, struct store *store,
                     struct cs_counters *counters)
{
    struct sa *sa = cs_alloc(1, sizeof(*sa));

    sa->config = config_share(config);
    sa->mai = mai;
    sa->snapshots = snapshots;
    sa->wakeup = cs_wakeup_create();
    sa->mailbox = cs_mailbox_create(REQUEST_KINDS, sa->wakeup);
    sa->exchange = sa_exchange_create(sa->wakeup);
    for (enum sa_outcome outcome = SA_ANSWERED; outcome < SA_OUTCOMES; outcome++)
        sa->outcomes[outcome] = cs_counters_get(counters, "sa.%s", outcome_names[outcome]);
    sa->arrivals = cs_queue_create(MOST_WAITING, sa->wakeup);
    sa->quick = sa_fair_queue_create(MOST_WAITING, MOST_WAITING_OF_ONE);
    sa->long_ones = sa_fair_queue_create(MOST_LONG_WAITING, MOST_LONG_OF_ONE);
    pthread_mutex_init(&sa->lock, NULL);
    sa_registry_init(&sa->registry, &sa->config, mai, sa->wakeup, counters);
    sa->registry.store = store;

    struct mai_filter requests = {
        .name = "SA.request",
        .value = {.mgmt_class = UMAD_CLASS_SUBN_ADM},
        .mask = {.mgmt_class = UINT8_MAX, .method = UMAD_METHOD_RESP_MASK},
        .queue = sa->arrivals,
    };
    mai_create_filter(mai, &requests);
    return sa;
}

static void discard(struct sa_fair_queue *queue, struct sa_request *request)
{
    sa_fair_queue_finish(queue, request);
    free(request);
}

/* Counts what became of the query, and frees it with its request. */
static void conclude(struct sa *sa, struct sa_fair_queue *queue, struct sa_query *query,
                     bool replies)
{
    struct sa_request *request = query->request;

    if (replies) {
        size_t length = sa_query_frame(query);

        mai_send(sa->mai, &request->from, query->reply, length, 0);
    }
    cs_count(sa->outcomes[query->outcome]);
    sa_query_close(query);
    discard(queue, request);
}

static void abandon_queries(struct sa *sa)
{
    struct sa_fair_queue *queues[] = {sa->quick, sa->long_ones};
    struct sa_request *request;

    for (struct sa_query *search = sa->searches; search < sa->searches + LONG_AT_ONCE; search++) {
        search->outcome = SA_NOT_READY;
        if (search->request)
            conclude(sa, sa->long_ones, search, false);
    }
    for (size_t i = 0; i < CS_COUNT(queues); i++) {
        while ((request = sa_fair_queue_begin(queues[i]))) {
            cs_count(sa->outcomes[SA_NOT_READY]);
            discard(queues[i], request);
        }
    }
}

void sa_destroy(struct sa *sa)
{
    mai_destroy_queue(sa->mai, sa->arrivals);
    abandon_queries(sa);
    free(sa->quick);
    free(sa->long_ones);
    sa_registry_finish(&sa->registry);
    pthread_mutex_destroy(&sa->lock);
    sa_exchange_destroy(sa->exchange);
    cs_mailbox_destroy(sa->mailbox);
    cs_wakeup_destroy(sa->wakeup);
    config_release(&sa->config);
    free(sa);
}

static void follow_snapshots(struct sa *sa, cs_time now)
{
    struct fabric *fabric = fabric_snapshot_slot_get(sa->snapshots);

    if (fabric != (sa->registry.view ? sa->registry.view->fabric : NULL)) {
        struct sa_view *view =
            fabric ? sa_view_after(sa->registry.view, &sa->config, mai_family(sa->mai), fabric)
                   : NULL;

        if (!view)
            abandon_queries(sa);
        pthread_mutex_lock(&sa->lock);
        sa_registry_adopt(&sa->registry, view, now);
        pthread_mutex_unlock(&sa->lock);
    }
    fabric_release(fabric);
}

void sa_reconfigure(struct sa *sa, const struct config *config)
{
    config_post(sa->mailbox, RECONFIGURE, config);
}

/* Members who lose a P_Key leave later, with the snapshot that shows it. */
static void follow_config(struct sa *sa, cs_time now)
{
    struct sa_view *before = sa->registry.view;
    struct cs_mail mail[REQUEST_KINDS];

    cs_mailbox_take(sa->mailbox, mail);

    struct config *config = mail[RECONFIGURE].object;
    if (!config)
        return;

    struct sa_view *after =
        before ? sa_view_after(before, config, before->family, before->fabric) : NULL;
    pthread_mutex_lock(&sa->lock);
    config_release(&sa->config);
    sa->config = config_share(config);
    if (after) {
        sa_revise_groups(&sa->registry, before, after);
        sa_registry_adopt(&sa->registry, after, now);
    }
    pthread_mutex_unlock(&sa->lock);
    config_free_posted(config);
}

static void take_offer(struct sa *sa, cs_time now)
{
    struct store *offer = sa_exchange_take_offer(sa->exchange);

    if (!offer)
        return;
    follow_snapshots(sa, now);
    pthread_mutex_lock(&sa->lock);
    if (sa->registry.view)
        sa_journal_merge(&sa->registry, offer, now);
    pthread_mutex_unlock(&sa->lock);
    store_destroy(offer);
}

static void enqueue(struct sa *sa, struct sa_fair_queue *queue, struct sa_request *request)
{
    enum sa_admission admission = sa_fair_queue_add(queue, request);

    if (admission != SA_ADMITTED)
        cs_count(sa->outcomes[admission == SA_ALREADY_WAITING ? SA_REPEATED : SA_SHED]);
}

static fabric_port_id sender_of(const struct sa *sa, const struct ib_mad *mad)
{
    const struct sa_view *view = sa->registry.view;

    return view ? fabric_find_lid(view->fabric, mad->from.lid) : FABRIC_NONE;
}

static void admit(struct sa *sa, const struct ib_mad *mad, cs_time now)
{
    /* A port can be Active within moments of the first snapshot that has it. */
    if (sender_of(sa, mad) == FABRIC_NONE)
        follow_snapshots(sa, now);

    fabric_port_id sender = sender_of(sa, mad);
    if (!sa->registry.view)
        cs_count(sa->outcomes[SA_NOT_READY]);
    else if (mad->length < IB_SA_DATA)
        cs_count(sa->outcomes[SA_MALFORMED]);
    else if (sender == FABRIC_NONE)
        cs_count(sa->outcomes[SA_UNKNOWN_REQUESTER]);
    else
        enqueue(sa, sa->quick, sa_request_create(mad, sa_lid_of(sa->registry.view, sender)));
}

/* Emptying the queue of arrivals, which knows no fairness, comes before serving anybody. */
static bool admit_arrivals(struct sa *sa, cs_time now)
{
    for (unsigned taken = 0; taken < MOST_WAITING; taken++) {
        struct ib_mad *mad = cs_queue_pop(sa->arrivals);

        if (!mad)
            return false;
        admit(sa, mad, now);
        ib_mad_release(mad);
    }
    return true;
}

static void serve_quickly(struct sa *sa, struct sa_request *request, uint64_t *cost, cs_time now)
{
    bool writes = sa_request_writes(request);
    struct sa_query query;

    if (writes)
        pthread_mutex_lock(&sa->lock);
    bool replies = sa_query_open(&query, &sa->registry, request, now);
    if (writes)
        pthread_mutex_unlock(&sa->lock);

    bool is_over = !replies || sa_query_advance(&query, QUICK_COST);
    *cost += query.cost;
    if (is_over) {
        conclude(sa, sa->quick, &query, replies);
        return;
    }
    /* It starts again when its turn comes, so that waiting takes no memory. */
    sa_query_close(&query);
    sa_fair_queue_finish(sa->quick, request);
    enqueue(sa, sa->long_ones, request);
}

static void serve_quick_ones(struct sa *sa, cs_time now)
{
    uint64_t cost = 0;

    for (unsigned served = 0; served < QUICK_PER_TURN && cost < QUICK_COST; served++) {
        struct sa_request *request = sa_fair_queue_begin(sa->quick);

        if (request)
            serve_quickly(sa, request, &cost, now);
    }
}

/* Returns whether any is still under way. */
static bool serve_long_ones(struct sa *sa, cs_time now)
{
    bool busy = false;

    for (struct sa_query *search = sa->searches; search < sa->searches + LONG_AT_ONCE; search++) {
        struct sa_request *request = search->request ? NULL : sa_fair_queue_begin(sa->long_ones);

        if (request && !sa_query_open(search, &sa->registry, request, now))
            conclude(sa, sa->long_ones, search, false);
        if (search->request && sa_query_advance(search, LONG_COST_PER_TURN))
            conclude(sa, sa->long_ones, search, true);
        busy |= search->request != NULL;
    }
    return busy || sa_fair_queue_ready(sa->long_ones);
}

/* Returns when it is next due. */
static cs_time tend_registry(struct sa *sa, cs_time now)
{
    struct sa_registry *registry = &sa->registry;
    bool leases_end = sa_services_due(&registry->services) <= now;
    bool batch_is_due = sa_registry_has_news(registry) && sa->next_batch <= now;
    uint8_t *notice;

    if (leases_end || batch_is_due) {
        pthread_mutex_lock(&sa->lock);
        if (leases_end)
            sa_services_purge(&registry->services, now);
        if (batch_is_due) {
            sa_exchange_post_updates(sa->exchange, sa_registry_make_updates(registry));
            sa->next_batch = now + BATCH_INTERVAL;
        }
        pthread_mutex_unlock(&sa->lock);
    }
    while ((notice = sa_exchange_take_trap(sa->exchange))) {
        sa_registry_forward_trap(registry, notice, now);
        free(notice);
    }

    cs_time due =
        cs_earlier(sa_services_due(&registry->services), sa_registry_release_traps(registry, now));
    due = cs_earlier(due, sa_subscriptions_run(&registry->subscriptions, now));
    return sa_registry_has_news(registry) ? cs_earlier(due, sa->next_batch) : due;
}

static cs_time run(void *self, cs_time now)
{
    struct sa *sa = self;
    bool busy = admit_arrivals(sa, now);

    /* After the requests, so that none from a port that has restarted meets an older snapshot. */
    follow_snapshots(sa, now);
    follow_config(sa, now);
    take_offer(sa, now);
    serve_quick_ones(sa, now);
    busy |= serve_long_ones(sa, now);

    cs_time due = tend_registry(sa, now);
    return busy || sa_fair_queue_ready(sa->quick) ? now : due;
}

struct cs_machine sa_machine(struct sa *sa)
{
    return (struct cs_machine){.name = "sa", .wakeup = sa->wakeup, .run = run, .self = sa};
}

struct sa_exchange *sa_exchange_of(struct sa *sa)
{
    return sa->exchange;
}

struct sa_listing sa_list(struct sa *sa, unsigned parts)
{
    pthread_mutex_lock(&sa->lock);
    struct sa_listing listing = sa_listing_of(&sa->registry, parts);
    pthread_mutex_unlock(&sa->lock);
    return listing;
}
