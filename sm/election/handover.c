/* A master's handing over: to a better SM, on request, or because it stops. */
#include "sm/edition.h"
#include "sm/election/election_private.h"

/* The successor may have to be brought up, discover the fabric, and copy the state. */
#define LONGEST_WAIT_FOR_A_COPY (20 * CS_SECOND)

void sm_parting_conclude(struct sm_election *election, const char *refusal)
{
    election->watch.handing_over = false;
    if (!election->parting.request)
        return;
    election->role.handovers_served = election->parting.request;
    election->role.handover_refusal = refusal;
    election->parting.request = 0;
    sm_election_publish(election);
}

static void begin(struct sm_election *election, enum parting_cause cause, uint64_t successor,
                  cs_time patience)
{
    struct parting *parting = &election->parting;

    parting->cause = cause;
    parting->successor = successor;
    parting->since = election->now;
    parting->deadline = election->now + patience;
    /* The survey that found it may not have been acted on yet. */
    sm_sync_regroup(election);
    sm_sender_hurry(sm_sync_feed(election, successor));
}

void sm_parting_consider(struct sm_election *election, const struct sm_peer *heir)
{
    struct parting *parting = &election->parting;

    if (parting->cause == FOR_A_BETTER_SM && (!heir || heir->guid != parting->successor))
        parting->cause = NOT_PARTING;
    if (heir && parting->cause == NOT_PARTING)
        begin(election, FOR_A_BETTER_SM, heir->guid, LONGEST_WAIT_FOR_A_COPY);
}

void sm_parting_hand_over(struct sm_election *election, const struct sm_peer *peer)
{
    sm_election_follow(election, peer);
    SAY(election, "standing by: handing over to the SM at %s, with priority %u", peer->name.text,
        peer->info.priority);
    election->watch.handing_over = true;
    sm_election_ask_watched(election, IB_SM_HANDOVER, 0);
}

static bool can_succeed(const struct sm_election *election, const struct sm_peer *peer)
{
    const struct sm_sender *feed = peer ? sm_sync_feed(election, peer->guid) : NULL;

    return feed && !feed->abstains && sm_is_candidate(peer, election->self.key);
}

/* An fm that has stored no policy goes by its file. */
static bool keeps_policy(const struct sm_election *election, const struct sm_peer *peer)
{
    const struct sm_sender *feed = sm_sync_feed(election, peer->guid);

    if (!election->known->has_tenants || election->config.allowed_managers.count)
        return true;
    if (!feed->knows_settings)
        return false;
    return feed->policy ? feed->policy == sm_edition_stamp(election->env->store)
                        : sm_config_digest_policy(&feed->settings) == election->known->policy;
}

enum readiness {
    UNRESPONSIVE,
    WITHOUT_A_COPY,
    READY, /* or as ready as it will get */
};

static enum readiness readiness_of(const struct sm_election *election, const struct sm_peer *peer)
{
    enum sm_copy copy = sm_sync_feed(election, peer->guid)->copy;

    if (copy == SM_COPY_SILENT)
        return UNRESPONSIVE;
    /* Only an SM that is stopping cannot wait for the copy. */
    return election->parting.retire_by && copy < SM_COPY_CURRENT ? WITHOUT_A_COPY : READY;
}

static bool is_fitter(const struct sm_election *election, const struct sm_peer *a,
                      const struct sm_peer *b)
{
    enum readiness of_a = readiness_of(election, a);
    enum readiness of_b = readiness_of(election, b);

    return of_a != of_b ? of_a > of_b : sm_outranks(&a->info, &b->info);
}

static const struct sm_peer *best_successor(const struct sm_election *election)
{
    const struct sm_peer *best = NULL;

    for (size_t i = 0; i < election->known->count; i++) {
        const struct sm_peer *peer = &election->known->peers[i];

        if (can_succeed(election, peer) && !peer->barred &&
            (!best || is_fitter(election, peer, best)))
            best = peer;
    }
    return best;
}

void sm_parting_request(struct sm_election *election, uint64_t number, uint64_t successor)
{
    const struct sm_peer *peer =
        successor ? sm_list_find(election->known, successor) : best_successor(election);

    election->parting.request = number;
    if (election->parting.cause == ON_REQUEST)
        election->parting.cause = NOT_PARTING;
    if (election->self.state != IB_SM_MASTER || election->parting.retire_by)
        sm_parting_conclude(election, "this SM is not master");
    else if (!can_succeed(election, peer))
        sm_parting_conclude(election, successor ? "that SM cannot take over; see fmctl sms"
                                                : "no standby can take over; see fmctl sms");
    else
        begin(election, ON_REQUEST, peer->guid, LONGEST_WAIT_FOR_A_COPY);
}

void sm_parting_retire(struct sm_election *election)
{
    sm_parting_conclude(election, "fm is stopping");
    election->parting.retire_by = election->now + SM_LONGEST_RETIREMENT;
    election->parting.cause = NOT_PARTING;

    const struct sm_peer *peer = best_successor(election);
    if (peer)
        begin(election, FOR_GOOD, peer->guid, SM_LONGEST_RETIREMENT / 2);
}

void sm_parting_review_hold(struct sm_election *election)
{
    const struct sm_peer *giver = sm_list_find(election->known, election->parting.handed_by);

    if (!election->parting.was_deliberate)
        return;
    election->parting.was_deliberate = false;
    sm_election_settle_priority(election);
    election->parting.was_deliberate =
        giver && (!giver->answered || giver->info.state != IB_SM_NOT_ACTIVE) &&
        sm_choose(&election->self, election->known, 0).move == SM_HAND_OVER;
    sm_election_settle_priority(election);
}

/* Another make of SM gives the subnet back to a standby with a better claim. */
static void hand_over_on_request(struct sm_election *election, const struct sm_peer *peer)
{
    struct ib_sm_info humblest = {.guid = election->self.guid};
    bool is_fm = sm_is_fm(&peer->info);

    /* It may be frozen, and hosts would have no SA until that was found out. */
    if (readiness_of(election, peer) == UNRESPONSIVE) {
        election->parting.cause = NOT_PARTING;
        sm_parting_conclude(election, "that SM does not answer; see fmctl sms");
        return;
    }
    if (!is_fm && sm_outranks(&humblest, &peer->info)) {
        election->parting.cause = NOT_PARTING;
        sm_parting_conclude(election, "that SM has priority 0 and would hand the subnet back at "
                                      "once; raise its priority, or stop this one");
        return;
    }
    sm_parting_hand_over(election, peer);
    election->watch.yields = !is_fm;
    sm_election_settle_priority(election);
}

static cs_time await_successor(struct sm_election *election)
{
    struct parting *parting = &election->parting;
    const struct sm_peer *peer = sm_list_find(election->known, parting->successor);

    if (!can_succeed(election, peer)) {
        parting->cause = NOT_PARTING;
        sm_parting_conclude(election, "that SM can no longer take over; see fmctl sms");
        return CS_NEVER;
    }

    const struct sm_sender *feed = sm_sync_feed(election, peer->guid);
    if (election->now < parting->deadline &&
        !sm_sender_is_settled(feed, parting->cause == FOR_GOOD ? 0 : parting->since))
        return parting->deadline;
    /* Each answer of its own brings another turn. */
    if (parting->cause != ON_REQUEST && !keeps_policy(election, peer))
        return CS_NEVER;
    if (parting->cause == ON_REQUEST)
        hand_over_on_request(election, peer);
    else
        sm_parting_hand_over(election, peer);
    sm_election_publish(election);
    return CS_NEVER;
}

static cs_time retire(struct sm_election *election)
{
    bool is_handing_over = election->parting.cause == FOR_GOOD || election->watch.handing_over;

    if (is_handing_over && election->now < election->parting.retire_by)
        return election->parting.retire_by;
    sm_election_enter(election, IB_SM_NOT_ACTIVE);
    election->role.retired = true;
    sm_election_publish(election);
    return CS_NEVER;
}

cs_time sm_parting_run(struct sm_election *election)
{
    struct parting *parting = &election->parting;
    cs_time due = parting->cause == NOT_PARTING ? CS_NEVER : await_successor(election);

    if (parting->request && parting->cause != ON_REQUEST && !election->watch.handing_over)
        sm_parting_conclude(election, "the other SM did not take over");
    if (parting->retire_by && !election->role.retired)
        due = cs_earlier(due, retire(election));
    return due;
}
