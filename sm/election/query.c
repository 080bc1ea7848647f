/* Gets the SMInfo of each SM that a sweep has found, and decides from the answers who is master. */
#include "sm/election/election_private.h"

#include <stdlib.h>

#define POLL_INTERVAL (500 * CS_MS)
#define FIRST_EARLY_POLL (3 * CS_MS)

enum {
    MOST_EARLY_POLLS = CS_LEAST_WINDOW - 1
};

/* ---- The rule ---- */

static const struct sm_peer *better_of(const struct sm_peer *best, const struct sm_peer *peer)
{
    return !best || sm_outranks(&peer->info, &best->info) ? peer : best;
}

static const struct sm_peer *best_master(const struct sm_peers *found)
{
    const struct sm_peer *best = NULL;

    for (size_t i = 0; i < found->count; i++) {
        const struct sm_peer *peer = &found->peers[i];

        if (peer->answered && !peer->ignored && peer->info.state == IB_SM_MASTER)
            best = better_of(best, peer);
    }
    return best;
}

bool sm_displaces(const struct ib_sm_info *a, const struct ib_sm_info *b)
{
    return b->state == IB_SM_MASTER && a->state != IB_SM_MASTER ? a->priority > b->priority
                                                                : sm_outranks(a, b);
}

/* The best peer that is not master yet, but has a better claim than we do. */
static const struct sm_peer *best_candidate(const struct ib_sm_info *self,
                                            const struct sm_peers *found, uint64_t passed_over)
{
    const struct sm_peer *best = NULL;

    for (size_t i = 0; i < found->count; i++) {
        const struct sm_peer *peer = &found->peers[i];

        if (sm_is_candidate(peer, self->key) && !peer->barred && peer->guid != passed_over &&
            sm_displaces(&peer->info, self))
            best = better_of(best, peer);
    }
    return best;
}

struct sm_choice sm_choose(const struct ib_sm_info *self, const struct sm_peers *found,
                           uint64_t passed_over)
{
    const struct sm_peer *master = best_master(found);
    const struct sm_peer *better = best_candidate(self, found, passed_over);
    bool is_master = self->state == IB_SM_MASTER;

    /* Whatever its key: two masters that both write would wreck the fabric. */
    if (master && !is_master)
        return (struct sm_choice){SM_FOLLOW, master};
    if (master)
        return (struct sm_choice){sm_outranks(&master->info, self) ? SM_HAND_OVER : SM_CONTEST,
                                  master};
    if (better)
        return (struct sm_choice){is_master ? SM_HAND_OVER : SM_FOLLOW, better};
    return (struct sm_choice){SM_LEAD, NULL};
}

/* ---- Who has a say ---- */

/* A secret SM_Key keeps strangers from taking the subnet away. It does not make a standby fight a
 * master, or else changing the key would split the subnet. */
static bool is_stranger(const struct sm_election *election, const struct sm_peer *peer)
{
    return election->view.self.state == IB_SM_MASTER &&
           election->view.self.key != CONFIG_PUBLIC_KEY &&
           peer->info.key != election->view.self.key;
}

static bool is_rival(const struct sm_election *election, const struct sm_peer *peer)
{
    return election->view.self.state == IB_SM_MASTER && peer->info.state == IB_SM_MASTER;
}

const char *sm_why_ignored(const struct sm_peer *peer, bool is_allowed)
{
    if (!is_allowed)
        return "it is not in Security/AllowedManagers";
    if (peer->barred)
        return SM_WHY_BARRED;
    if (sm_is_fm(&peer->info) && !peer->info.key)
        return "it withholds its SM_Key, as it does when its key file lacks its port's M_Key";
    return "its SM_Key differs";
}

static void judge_peers(struct sm_election *election, struct sm_peers *found)
{
    for (size_t i = 0; i < found->count; i++) {
        struct sm_peer *peer = &found->peers[i];
        const struct sm_peer *before = sm_peers_find(election->view.known, peer->guid);
        bool is_allowed = sm_view_allows(&election->view, peer->guid);

        peer->barred = found->has_tenants && peer->answered && !sm_is_fm(&peer->info) &&
                       !election->view.config.allowed_managers.count;
        peer->ignored = !is_allowed || (peer->answered && is_stranger(election, peer)) ||
                        (peer->barred && is_rival(election, peer));
        if (peer->barred && !peer->ignored && !(before && before->barred) &&
            election->view.self.state == IB_SM_MASTER)
            SM_LOG(&election->view, CS_LOG_WARNING,
                   "the SM at %s is not handed the subnet: " SM_WHY_BARRED, peer->name.text);
        if (peer->ignored && !(before && before->ignored))
            SM_LOG(&election->view, CS_LOG_WARNING, "the SM at %s is ignored: %s", peer->name.text,
                   sm_why_ignored(peer, is_allowed));
    }
}

/* ---- The query ---- */

static void make_move(struct sm_election *election, struct sm_choice choice)
{
    bool is_master = election->view.self.state == IB_SM_MASTER;
    bool awaits_better = choice.move == SM_HAND_OVER && choice.peer->info.state != IB_SM_MASTER;

    if (is_master) {
        bool is_new_contest = choice.move == SM_CONTEST && !election->view.has_other;

        sm_election_set_other(election, choice.move == SM_CONTEST ? choice.peer : NULL);
        /* When a frozen master wakes, no link changes that would tell the other. */
        if (is_new_contest)
            sm_polling_remind(election);
        sm_handover_consider(election, awaits_better ? choice.peer : NULL);
    }
    if ((choice.move == SM_FOLLOW || choice.move == SM_HAND_OVER) && !awaits_better &&
        election->view.self.state != IB_SM_STANDBY)
        sm_sync_make_offer(election->sync, choice.peer->guid);
    if (choice.move == SM_LEAD && !is_master && !sm_election_is_ineligible(election)) {
        sm_election_enter(election, IB_SM_MASTER);
        SM_LOG(&election->view, CS_LOG_INFO, "now master: no other SM has a better claim");
    } else if (choice.move == SM_FOLLOW) {
        sm_election_stand_by(election, choice.peer);
        SM_LOG(&election->view, CS_LOG_INFO,
               "standing by: the subnet belongs to the SM at %s, with priority %u",
               choice.peer->name.text, choice.peer->info.priority);
    } else if (choice.move == SM_HAND_OVER && !awaits_better) {
        sm_handover_send(election, choice.peer);
    }
}

static void note_silent_peer(struct sm_election *election)
{
    election->query.silent_peer = (struct fabric_name){0};
    for (size_t i = 0; i < election->view.known->count; i++) {
        if (!election->view.known->peers[i].answered)
            election->query.silent_peer = election->view.known->peers[i].name;
    }
}

/* When two fm meet as masters, the loser's hosts must register again. So the one that serves most
 * ports wins first. If it ranks lower, it then hands over as usual, with a copy of the state. */
static void weigh_merge(struct sm_election *election, const struct sm_peer *master)
{
    const struct sm_peers *known = election->view.known;
    bool claims = master && sm_is_fm(&master->info) &&
                  master->info.key == election->view.self.key && known->serves_most;

    /* So that a master which would undo the partitions gives way. */
    for (size_t i = 0; i < known->count; i++)
        claims |= known->peers[i].barred && known->peers[i].info.state == IB_SM_MASTER;
    election->claims.wins_merge = election->view.self.state == IB_SM_MASTER && claims;
    sm_election_update_priority(election);
}

/* Whether the own port's MasterSMLID names a newly found SM that is silent. The route to it may
 * have broken since, so discovery looks once more. */
static bool has_missed_a_new_master(const struct sm_election *election,
                                    const struct sm_peers *found)
{
    for (const struct sm_peer *peer = found->peers; peer < found->peers + found->count; peer++) {
        if (!peer->answered && peer->lid && peer->lid == found->own_sm_lid &&
            !sm_peers_find(election->view.known, peer->guid))
            return true;
    }
    return false;
}

void sm_query_conclude(struct sm_election *election)
{
    struct sm_peers *found = election->query.found;
    uint64_t passed_over =
        election->view.now < election->passed_over_until ? election->passed_over : 0;

    /* A HANDOVER can have come before the first query. */
    bool must_step_back = found->is_unfit;
    /* An SM that has led on a tentative query meets the others as a newcomer would have. */
    must_step_back |= election->view.known->is_tentative && best_master(found);
    if (must_step_back && election->view.self.state == IB_SM_MASTER)
        sm_election_enter(election, IB_SM_DISCOVERING);

    enum ib_sm_state state = election->view.self.state;
    bool looks_again = has_missed_a_new_master(election, found);
    judge_peers(election, found);
    free(election->view.known);
    election->view.known = found;
    election->query.found = NULL;

    const struct sm_peer *master = best_master(found);
    weigh_merge(election, master);
    sm_handover_review_priority(election);

    struct sm_choice choice = sm_choose(&election->view.self, found, passed_over);
    looks_again |= found->is_tentative && choice.move != SM_LEAD;
    if ((state == IB_SM_DISCOVERING && !looks_again) || state == IB_SM_MASTER)
        make_move(election, choice);
    else if (master && state == IB_SM_STANDBY && master->guid != election->view.other.guid)
        make_move(election, (struct sm_choice){SM_FOLLOW, master});
    else if (master || state == IB_SM_NOT_ACTIVE)
        sm_election_set_other(election, master);
    note_silent_peer(election);
    sm_sync_note_peers(election->sync);
    sm_election_publish(election);
}

void sm_query_begin(struct sm_election *election, struct sm_peers *found)
{
    /* One that was silent for a tentative query has only just had all its tries. */
    bool hurried = found->hurried || (election->view.known->is_tentative &&
                                      election->view.self.state == IB_SM_MASTER);

    cs_dispatch_reset(sm_requester_dispatch(election->requester));
    free(election->query.found);
    election->query.found = found;
    election->query.unanswered = found->count;
    election->query.early_polls = 0;
    election->query.next_early_poll = election->view.now + FIRST_EARLY_POLL;
    for (uint32_t i = 0; i < found->count; i++) {
        const struct sm_peer *before = sm_peers_find(election->view.known, found->peers[i].guid);

        found->peers[i].awaited = true;
        if (found->peers[i].guid == election->handover.owes_acknowledge)
            sm_sminfo_ask(election, i, IB_SM_ACKNOWLEDGE, false);
        sm_sminfo_ask(election, i, GET, hurried && before && !before->answered);
    }
    election->handover.owes_acknowledge = 0;
}

/* OpenSM raises IsSM a moment before it answers. If it is to be master, a HANDOVER that comes
 * while it is still discovering saves it a second discovery. */
static cs_time poll_newcomers(struct sm_election *election)
{
    if (election->query.early_polls == MOST_EARLY_POLLS)
        return CS_NEVER;
    if (election->view.now < election->query.next_early_poll)
        return election->query.next_early_poll;
    for (uint32_t i = 0; i < election->query.found->count; i++) {
        const struct sm_peer *peer = &election->query.found->peers[i];

        if (peer->awaited && !sm_peers_find(election->view.known, peer->guid))
            sm_sminfo_ask(election, i, EARLY_GET, true);
    }
    election->query.next_early_poll =
        election->view.now + (FIRST_EARLY_POLL << ++election->query.early_polls);
    return election->query.next_early_poll;
}

/* A sweep finds a new SM while that is still discovering, and no trap tells when it is done. */
static cs_time poll_discovering(struct sm_election *election)
{
    bool is_due = election->query.next_poll <= election->view.now;
    bool any = false;

    for (uint32_t i = 0; i < election->view.known->count; i++) {
        const struct sm_peer *peer = &election->view.known->peers[i];

        if (!peer->answered || peer->info.state != IB_SM_DISCOVERING)
            continue;
        any = true;
        if (is_due && !cs_dispatch_stragglers(sm_requester_dispatch(election->requester)))
            sm_sminfo_ask(election, i, GET, true);
    }
    if (is_due)
        election->query.next_poll = election->view.now + POLL_INTERVAL;
    return any ? election->query.next_poll : CS_NEVER;
}

cs_time sm_query_run(struct sm_election *election)
{
    if (election->view.self.state != IB_SM_MASTER)
        return CS_NEVER;
    return election->query.found ? poll_newcomers(election) : poll_discovering(election);
}
