/* Carries the mirror's messages: a master's feeds to the other SMs, and a standby's answers. */
#include "sm/election/election_private.h"

#include "cs/alloc.h"
#include "sa/registry/journal.h"
#include "sm/edition.h"
#include "sm/facts.h"

#include <stdlib.h>

/* Nothing rings when a snapshot first shows a standby's port Active. */
#define UNREACHABLE_INTERVAL (200 * CS_MS)
/* In which a new policy has usually been copied, and is no difference any more. */
#define POLICY_GRACE (2 * CS_SECOND)

void sm_sync_listen(struct sm_election *election)
{
    struct mirror *mirror = &election->mirror;
    const struct sm_env *env = election->env;

    mirror->inbox = cs_queue_create(MOST_WAITING, election->wakeup);
    mirror->replica.store = env->store;
    mirror->sent = cs_counters_get(env->counters, "copy.sent");
    mirror->refused = cs_counters_get(env->counters, "copy.refused");
    for (enum mai_event event = MAI_ARRIVED; event <= MAI_RETURNED; event++) {
        struct mai_filter filter = {
            .name = event == MAI_ARRIVED ? "copy.message" : "copy.returned",
            .event = event,
            .value.mgmt_class = IB_CLASS_SYNC,
            .mask.mgmt_class = UINT8_MAX,
            .queue = mirror->inbox,
        };

        mai_create_filter(env->mai, &filter);
    }
}

static void drop_feeds(struct mirror *mirror)
{
    for (size_t i = 0; i < mirror->feed_count; i++) {
        if (mirror->feeds[i])
            sm_sender_destroy(mirror->feeds[i]);
    }
    free((void *)mirror->feeds);
    mirror->feeds = NULL;
    mirror->feed_count = 0;
}

void sm_sync_finish(struct sm_election *election)
{
    drop_feeds(&election->mirror);
    mai_delete_filters_of(election->env->mai, election->mirror.inbox);
    cs_queue_destroy(election->mirror.inbox, ib_mad_release);
}

static struct sm_sender **place_of(const struct mirror *mirror, uint64_t guid)
{
    for (size_t i = 0; i < mirror->feed_count; i++) {
        if (mirror->feeds[i] && mirror->feeds[i]->guid == guid)
            return &mirror->feeds[i];
    }
    return NULL;
}

struct sm_sender *sm_sync_feed(const struct sm_election *election, uint64_t guid)
{
    struct sm_sender **place = place_of(&election->mirror, guid);

    return place ? *place : NULL;
}

/* For the feeds that no SM of the new survey has taken. */
static void tell_of_departures(struct sm_election *election)
{
    for (size_t i = 0; i < election->mirror.feed_count; i++) {
        const struct sm_sender *feed = election->mirror.feeds[i];

        if (feed && feed->knows_settings)
            SAY_AT(election, CS_LOG_WARNING, "the standby " FABRIC_GUID " is gone", feed->guid);
    }
}

void sm_sync_regroup(struct sm_election *election)
{
    struct mirror *mirror = &election->mirror;
    bool leading = election->self.state == IB_SM_MASTER;
    size_t count = leading ? election->known->count : 0;
    struct sm_sender **feeds = (struct sm_sender **)cs_alloc(count, sizeof(void *));

    for (size_t i = 0; i < count; i++) {
        const struct sm_peer *peer = &election->known->peers[i];
        struct sm_sender **place = place_of(mirror, peer->guid);

        feeds[i] =
            place ? *place : sm_sender_create(peer->guid, election->env->store, election->wakeup);
        if (place)
            *place = NULL;
        /* It may be another program than the last time. */
        if (peer->info.state == IB_SM_DISCOVERING)
            sm_sender_hurry(feeds[i]);
    }
    if (leading)
        tell_of_departures(election);
    drop_feeds(mirror);
    mirror->feeds = feeds;
    mirror->feed_count = count;

    const struct sm_peer *other = &election->role.other;
    if (leading || (election->role.has_other && other->info.state == IB_SM_MASTER &&
                    other->guid != mirror->replica.master))
        sm_replica_leave(&mirror->replica);
}

static bool follows(const struct sm_election *election, uint64_t sender)
{
    if (election->self.state == IB_SM_STANDBY)
        return election->role.other.guid == sender;
    return election->self.state != IB_SM_MASTER && election->mirror.replica.master == sender;
}

/* Logs each change of the sections in which 'theirs' differs; that may be NULL if it is unknown. */
static void compare_settings(struct sm_election *election, const struct sm_config_digest *theirs,
                             const struct sm_peer *peer, struct sm_discord *discord)
{
    unsigned differing = theirs ? sm_config_digest_compare(theirs, &election->digest) : 0;

    election->roster_is_stale |= differing != discord->seen;
    discord->seen = differing;
    if (differing == discord->said || !discord->agreed_at)
        discord->agreed_at = election->now;
    if (differing == discord->said || (differing && !(differing & ~SM_POLICY_SECTIONS) &&
                                       election->now < discord->agreed_at + POLICY_GRACE))
        return;
    discord->said = differing;
    election->roster_is_stale = true;
    if (differing)
        SAY_AT(election, CS_LOG_WARNING,
               "the settings of the SM at %s differ from this one's in %s", peer->name.text,
               sm_section_names(differing).text);
    else if (theirs)
        SAY(election, "the settings of the SM at %s agree with this one's again", peer->name.text);
}

static void review_own_settings(struct sm_election *election)
{
    struct mirror *mirror = &election->mirror;

    compare_settings(election, mirror->replica.knows_settings ? &mirror->replica.settings : NULL,
                     &election->role.other, &mirror->discord);

    bool abstains = mirror->discord.said && election->config.on_mismatch == CONFIG_STAND_BY;
    if (abstains == election->role.abstains)
        return;
    election->role.abstains = abstains;
    if (abstains)
        SAY_AT(election, CS_LOG_WARNING,
               "this SM will not take over while its settings differ, by Failover/OnMismatch");
    sm_election_publish(election);
}

/* A message that cannot be read does not say who sent it, but its source LID does. */
static void note_readability(struct sm_election *election, const struct ib_mad *mad,
                             uint16_t status)
{
    struct mirror *mirror = &election->mirror;
    const struct sm_peer *master = &election->role.other;
    uint64_t unreadable = status == UMAD_STATUS_SUCCESS ? 0 : master->guid;

    if (election->self.state != IB_SM_STANDBY || mad->from.lid != master->lid ||
        unreadable == mirror->unreadable_master)
        return;
    mirror->unreadable_master = unreadable;
    mirror->why_unreadable =
        status == UMAD_STATUS_BAD_VERSION ? SM_COPY_OTHER_VERSION : SM_COPY_OTHER_KEY;
    election->roster_is_stale = true;
    if (unreadable)
        SAY_AT(election, CS_LOG_WARNING,
               "this SM gets no copy of the state from the master at %s: its %s differs",
               master->name.text, sm_copy_obstacle(mirror->why_unreadable));
}

static void follow_master(struct sm_election *election, const struct ib_mad *mad,
                          const struct sm_sync_request *request, struct sm_sync_reply *reply)
{
    struct sm_replica *replica = &election->mirror.replica;
    enum sm_copy before = replica->copy;
    uint64_t policy = store_version(replica->store, STORE_POLICY);

    reply->verdict = follows(election, request->sender) ? sm_replica_take(replica, request)
                                                        : SM_SYNC_NOT_FOLLOWING;
    reply->offered_session = replica->offered_session;
    if (reply->verdict != SM_SYNC_NOT_FOLLOWING)
        election->offer.master = mad->from;
    if (reply->verdict == SM_SYNC_TAKEN && replica->copy == SM_COPY_CURRENT)
        sm_freshness_note_copy(election, mad->from.lid);
    if (policy != store_version(replica->store, STORE_POLICY))
        cs_wakeup_signal(election->changed);
    review_own_settings(election);
    election->roster_is_stale |= replica->copy != before;
}

static void answer_request(struct sm_election *election, struct ib_mad *mad)
{
    struct sm_sync_request request;
    uint16_t status = sm_sync_read_request(mad, &election->peer_key, &request);

    note_readability(election, mad, status);
    if (status == UMAD_STATUS_SUCCESS) {
        struct sm_sync_reply reply = {.sender = election->self.guid,
                                      .token = sm_sync_token(mad->data),
                                      .digest = election->digest};

        if (request.is_offer) {
            reply.verdict = sm_offer_take(election, &request);
            reply.offered_session = election->offer.incoming.offered_session;
        } else {
            follow_master(election, mad, &request, &reply);
        }
        reply.abstains = sm_is_ineligible(&election->role);
        reply.policy = sm_edition_stamp(election->env->store);
        sm_sync_write_reply(mad->data, &election->peer_key, &reply);
    } else {
        cs_count(election->mirror.refused);
        sm_sync_write_refusal(mad->data, status);
    }
    mai_send(election->env->mai, &mad->from, mad->data, IB_MAD_SIZE, 0);
}

static void tell_of_copy(struct sm_election *election, size_t index, enum sm_copy before)
{
    const char *name = election->known->peers[index].name.text;
    enum sm_copy copy = election->mirror.feeds[index]->copy;

    if (copy == before)
        return;
    election->roster_is_stale = true;
    if (copy == SM_COPY_CURRENT)
        sm_fact_set(election->env->store, SM_FACT_HAD_STANDBY, true);
    if (copy == SM_COPY_CURRENT)
        SAY(election, "the standby at %s has a current copy of the state", name);
    else if (copy == SM_COPY_SILENT && before == SM_COPY_CURRENT)
        SAY_AT(election, CS_LOG_WARNING, "the standby at %s has stopped answering", name);
    else if (sm_copy_obstacle(copy))
        SAY_AT(election, CS_LOG_WARNING, "the fm at %s gets no copy of the state: its %s differs",
               name, sm_copy_obstacle(copy));
}

static void hear(struct sm_election *election, struct sm_sender *feed, const struct ib_mad *mad)
{
    struct sm_sync_reply reply;
    uint16_t status = sm_sync_read_reply(mad, &election->peer_key, &reply);

    /* A refusal cannot be sealed, so it counts only if it comes from the SM's own port. */
    if (status != UMAD_STATUS_SUCCESS && mad->from.lid == feed->lid) {
        sm_sender_refused(feed, status, election->now);
    } else if (status == UMAD_STATUS_SUCCESS && reply.token == feed->token &&
               reply.sender == feed->guid) {
        election->roster_is_stale |= reply.abstains != feed->abstains || !feed->knows_settings ||
                                     reply.policy != feed->policy;
        sm_sender_answered(feed, &reply, election->now);
    } else {
        cs_count(election->mirror.refused);
    }
}

static void take_reply(struct sm_election *election, const struct ib_mad *mad)
{
    const struct mirror *mirror = &election->mirror;
    uint32_t tid = ib_get(mad->data, IB_MAD_TID_LOW);

    if (election->offer.feed && sm_sender_awaits(election->offer.feed, tid))
        hear(election, election->offer.feed, mad);
    for (size_t i = 0; i < mirror->feed_count; i++) {
        enum sm_copy before = mirror->feeds[i]->copy;

        if (!sm_sender_awaits(mirror->feeds[i], tid))
            continue;
        hear(election, mirror->feeds[i], mad);
        tell_of_copy(election, i, before);
    }
}

/* A feed keeps its own time, so a send that comes back needs nothing done. */
static void read_inbox(struct sm_election *election)
{
    struct mirror *mirror = &election->mirror;
    struct ib_mad *mad;

    for (unsigned taken = 0; taken < MOST_WAITING && (mad = cs_queue_pop(mirror->inbox)); taken++) {
        uint64_t method = mad->returned ? 0 : ib_get(mad->data, IB_MAD_METHOD);

        /* An SM that is stopping must not be taken for a standby. */
        if (method == UMAD_METHOD_SET && !election->parting.retire_by)
            answer_request(election, mad);
        if (method == UMAD_METHOD_GET_RESP)
            take_reply(election, mad);
        ib_mad_release(mad);
    }
}

static bool could_be_warm(const struct sm_election *election, size_t index)
{
    const struct sm_peer *peer = &election->known->peers[index];
    const struct sm_sender *feed = election->mirror.feeds[index];

    return sm_is_candidate(peer, election->self.key) && peer->info.state != IB_SM_MASTER &&
           feed->copy < SM_COPY_FOREIGN;
}

/* One that abstains may only lack the policy, so it comes last, but is not left out. */
static bool is_warmer(const struct sm_election *election, size_t a, size_t b)
{
    struct sm_sender *const *feeds = election->mirror.feeds;

    if (feeds[a]->abstains != feeds[b]->abstains)
        return feeds[b]->abstains;
    return sm_outranks(&election->known->peers[a].info, &election->known->peers[b].info);
}

static void choose_standbys(struct sm_election *election)
{
    struct mirror *mirror = &election->mirror;

    for (size_t i = 0; i < mirror->feed_count; i++)
        mirror->feeds[i]->chosen = false;
    for (unsigned place = 0; place < WARM_STANDBYS; place++) {
        size_t best = SIZE_MAX;

        for (size_t i = 0; i < mirror->feed_count; i++) {
            if (!mirror->feeds[i]->chosen && could_be_warm(election, i) &&
                (best == SIZE_MAX || is_warmer(election, i, best)))
                best = i;
        }
        if (best != SIZE_MAX)
            mirror->feeds[best]->chosen = true;
    }

    struct sm_sender *successor = sm_sync_feed(election, election->parting.successor);
    if (successor && election->parting.cause != NOT_PARTING)
        successor->chosen = true;
}

/* The SM's port is a full member of the default partition, so it can talk to every port. */
static bool find_address(const struct fabric *fabric, uint64_t guid, struct ib_address *to)
{
    fabric_port_id id = fabric ? fabric_find_port(fabric, guid) : FABRIC_NONE;

    if (id == FABRIC_NONE ||
        (!fabric_on_switch(fabric, id) && fabric->ports[id].info.state != FABRIC_ACTIVE))
        return false;
    *to = (struct ib_address){
        .lid = (uint16_t)fabric->ports[id].info.settings.lid,
        .qp = SA_QP,
        .pkey_index = sa_own_pkey_index(fabric, FABRIC_PKEY_DEFAULT),
    };
    return to->lid != 0;
}

void sm_sync_send(struct sm_election *election, struct sm_sender *feed, const struct ib_address *to)
{
    cs_time wait = sm_sender_run(feed, &election->digest, election->now);
    uint8_t mad[IB_MAD_SIZE];

    if (!wait)
        return;
    feed->request.sender = election->self.guid;
    feed->request.is_offer = feed->is_offer;
    feed->lid = to->lid;
    feed->tid = ++election->mirror.tids;
    sm_sync_write_request(mad, &election->peer_key, feed->tid, &feed->request);
    feed->token = sm_sync_token(mad);
    cs_count(election->mirror.sent);
    mai_send(election->env->mai, to, mad, sizeof(mad), wait);
}

static cs_time run_feed(struct sm_election *election, size_t index, const struct fabric *fabric)
{
    struct sm_sender *feed = election->mirror.feeds[index];
    const struct sm_peer *peer = &election->known->peers[index];
    enum sm_copy before = feed->copy;
    struct ib_address to;

    sm_sender_end_if_unchosen(feed);
    if (!peer->answered || !sm_list_allows(election, peer->guid))
        return CS_NEVER;
    if (!sm_is_fm(&peer->info)) {
        sm_sender_note_foreign(feed, election->now);
        tell_of_copy(election, index, before);
        return CS_NEVER;
    }
    if (!find_address(fabric, feed->guid, &to))
        return election->now + UNREACHABLE_INTERVAL;

    sm_sync_send(election, feed, &to);
    tell_of_copy(election, index, before);
    compare_settings(election, feed->knows_settings ? &feed->settings : NULL, peer, &feed->discord);
    return sm_sender_due(feed);
}

cs_time sm_sync_run(struct sm_election *election)
{
    cs_time due = CS_NEVER;

    read_inbox(election);
    review_own_settings(election);
    if (!election->mirror.feed_count)
        return CS_NEVER;

    struct fabric *fabric = fabric_snapshot_slot_get(election->env->served);
    choose_standbys(election);
    for (size_t i = 0; i < election->mirror.feed_count; i++)
        due = cs_earlier(due, run_feed(election, i, fabric));
    fabric_release(fabric);
    return due;
}
