/* A master's handing over: to a better SM, on request, or because it stops. */
#include "sm/election/election_private.h"
#include "sm/policy/edition.h"

/* The successor may have to be brought up, discover the fabric, and copy the state. */
#define LONGEST_WAIT_FOR_A_COPY (20 * CS_SECOND)

void sm_handover_conclude(struct sm_election *election, const char *refusal)
{
    election->polling.handing_over = false;
    if (!election->handover.request)
        return;
    election->handover.served = election->handover.request;
    election->handover.refusal = refusal;
    election->handover.request = 0;
    sm_election_publish(election);
}

static void begin(struct sm_election *election, enum handover_cause cause, uint64_t successor,
                  cs_time longest_wait)
{
    struct handover *handover = &election->handover;

    handover->cause = cause;
    handover->successor = successor;
    handover->since = election->view.now;
    handover->deadline = election->view.now + longest_wait;
    /* The query that found it may not have given it a sender yet. */
    sm_sync_note_peers(election->sync);
    sm_sender_hurry(sm_sync_sender(election->sync, successor));
}

void sm_handover_consider(struct sm_election *election, const struct sm_peer *better)
{
    struct handover *handover = &election->handover;

    if (handover->cause == FOR_A_BETTER_SM && (!better || better->guid != handover->successor))
        handover->cause = NO_HANDOVER;
    if (better && handover->cause == NO_HANDOVER)
        begin(election, FOR_A_BETTER_SM, better->guid, LONGEST_WAIT_FOR_A_COPY);
}

void sm_handover_send(struct sm_election *election, const struct sm_peer *peer)
{
    sm_election_stand_by(election, peer);
    SM_LOG(&election->view, CS_LOG_INFO,
           "standing by: handing over to the SM at %s, with priority %u", peer->name.text,
           peer->info.priority);
    election->polling.handing_over = true;
    sm_sminfo_ask_polled(election, IB_SM_HANDOVER, 0);
}

static bool can_succeed(const struct sm_election *election, const struct sm_peer *peer)
{
    const struct sm_sender *sender = peer ? sm_sync_sender(election->sync, peer->guid) : NULL;

    return sender && !sender->abstains && sm_is_candidate(peer, election->view.self.key);
}

/* An fm that has stored no policy goes by its file. */
static bool keeps_policy(const struct sm_election *election, const struct sm_peer *peer)
{
    const struct sm_sender *sender = sm_sync_sender(election->sync, peer->guid);

    if (!election->view.known->has_tenants || election->view.config.allowed_managers.count)
        return true;
    if (!sender->knows_settings)
        return false;
    return sender->policy
               ? sender->policy == sm_edition_stamp(election->view.env->store)
               : sm_config_digest_policy(&sender->settings) == election->view.known->policy;
}

enum readiness {
    UNRESPONSIVE,
    WITHOUT_A_COPY,
    READY, /* or as ready as it will get */
};

static enum readiness readiness_of(const struct sm_election *election, const struct sm_peer *peer)
{
    enum sm_copy copy = sm_sync_sender(election->sync, peer->guid)->copy;

    if (copy == SM_COPY_SILENT)
        return UNRESPONSIVE;
    /* Only an SM that is stopping cannot wait for the copy. */
    return election->handover.retire_by && copy < SM_COPY_CURRENT ? WITHOUT_A_COPY : READY;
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

    for (size_t i = 0; i < election->view.known->count; i++) {
        const struct sm_peer *peer = &election->view.known->peers[i];

        if (can_succeed(election, peer) && !peer->barred &&
            (!best || is_fitter(election, peer, best)))
            best = peer;
    }
    return best;
}

void sm_handover_request(struct sm_election *election, uint64_t ticket, uint64_t successor)
{
    const struct sm_peer *peer =
        successor ? sm_peers_find(election->view.known, successor) : best_successor(election);

    election->handover.request = ticket;
    if (election->handover.cause == ON_REQUEST)
        election->handover.cause = NO_HANDOVER;
    if (election->view.self.state != IB_SM_MASTER || election->handover.retire_by)
        sm_handover_conclude(election, "this SM is not master");
    else if (!can_succeed(election, peer))
        sm_handover_conclude(election, successor ? "that SM cannot take over; see fmctl sms"
                                                 : "no standby can take over; see fmctl sms");
    else
        begin(election, ON_REQUEST, peer->guid, LONGEST_WAIT_FOR_A_COPY);
}

void sm_handover_retire(struct sm_election *election)
{
    sm_handover_conclude(election, "fm is stopping");
    election->view.is_stopping = true;
    election->handover.retire_by = election->view.now + SM_LONGEST_RETIREMENT;
    election->handover.cause = NO_HANDOVER;

    const struct sm_peer *peer = best_successor(election);
    if (peer)
        begin(election, ON_STOP, peer->guid, SM_LONGEST_RETIREMENT / 2);
}

void sm_handover_review_priority(struct sm_election *election)
{
    const struct sm_peer *giver = sm_peers_find(election->view.known, election->handover.handed_by);

    if (!election->claims.was_chosen)
        return;
    election->claims.was_chosen = false;
    sm_election_update_priority(election);
    election->claims.was_chosen =
        giver && (!giver->answered || giver->info.state != IB_SM_NOT_ACTIVE) &&
        sm_choose(&election->view.self, election->view.known, 0).move == SM_HAND_OVER;
    sm_election_update_priority(election);
}

/* Another make of SM gives the subnet back to a standby with a better claim. */
static void hand_over_on_request(struct sm_election *election, const struct sm_peer *peer)
{
    struct ib_sm_info at_priority_0 = {.guid = election->view.self.guid};
    bool is_fm = sm_is_fm(&peer->info);

    /* If it is frozen, hosts would have no SA until polling noticed. */
    if (readiness_of(election, peer) == UNRESPONSIVE) {
        election->handover.cause = NO_HANDOVER;
        sm_handover_conclude(election, "that SM does not answer; see fmctl sms");
        return;
    }
    if (!is_fm && sm_outranks(&at_priority_0, &peer->info)) {
        election->handover.cause = NO_HANDOVER;
        sm_handover_conclude(election, "that SM has priority 0 and would hand the subnet back at "
                                       "once; raise its priority, or stop this one");
        return;
    }
    sm_handover_send(election, peer);
    election->polling.yields = !is_fm;
    sm_election_update_priority(election);
}

static cs_time await_successor(struct sm_election *election)
{
    struct handover *handover = &election->handover;
    const struct sm_peer *peer = sm_peers_find(election->view.known, handover->successor);

    if (!can_succeed(election, peer)) {
        handover->cause = NO_HANDOVER;
        sm_handover_conclude(election, "that SM can no longer take over; see fmctl sms");
        return CS_NEVER;
    }

    const struct sm_sender *sender = sm_sync_sender(election->sync, peer->guid);
    if (election->view.now < handover->deadline &&
        !sm_sender_is_settled(sender, handover->cause == ON_STOP ? 0 : handover->since))
        return handover->deadline;
    /* This runs again with each of its answers. */
    if (handover->cause != ON_REQUEST && !keeps_policy(election, peer))
        return CS_NEVER;
    if (handover->cause == ON_REQUEST)
        hand_over_on_request(election, peer);
    else
        sm_handover_send(election, peer);
    sm_election_publish(election);
    return CS_NEVER;
}

static cs_time retire(struct sm_election *election)
{
    bool is_handing_over = election->handover.cause == ON_STOP || election->polling.handing_over;

    if (is_handing_over && election->view.now < election->handover.retire_by)
        return election->handover.retire_by;
    sm_election_enter(election, IB_SM_NOT_ACTIVE);
    election->handover.retired = true;
    sm_election_publish(election);
    return CS_NEVER;
}

cs_time sm_handover_run(struct sm_election *election)
{
    struct handover *handover = &election->handover;
    cs_time due = handover->cause == NO_HANDOVER ? CS_NEVER : await_successor(election);

    if (handover->request && handover->cause != ON_REQUEST && !election->polling.handing_over)
        sm_handover_conclude(election, "the other SM did not take over");
    if (handover->retire_by && !election->handover.retired)
        due = cs_earlier(due, retire(election));
    return due;
}
