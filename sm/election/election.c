#include "sm/election/election_private.h"

#include "cs/alloc.h"

#include <stdlib.h>

#define ROLL_CALL_INTERVAL (500 * CS_MS)
#define FIRST_NUDGE (3 * CS_MS)

enum {
    MOST_NUDGES = CS_LEAST_WINDOW - 1
};

/* A request's subject is a peer's index, or this bit and the term whose watch it belongs to. */
#define WATCHED (UINT32_C(1) << 31)

void sm_election_publish(struct sm_election *election)
{
    sm_list_publish(election);
    pthread_mutex_lock(&election->lock);
    election->published = election->role;
    pthread_mutex_unlock(&election->lock);
    cs_wakeup_signal(election->changed);
}

void sm_election_settle_priority(struct sm_election *election)
{
    uint64_t priority = election->config.priority;

    if (election->self.state == IB_SM_MASTER)
        priority = election->parting.was_deliberate || election->claims_merger
                       ? TOP_PRIORITY
                       : CS_MAX(priority, election->config.elevated_priority);
    else if (election->role.reclaims)
        priority = TOP_PRIORITY;
    election->self.priority = election->watch.yields ? 0 : (uint8_t)priority;
}

struct ib_sm_info sm_election_face(const struct sm_election *election)
{
    struct ib_sm_info face = election->self;

    /* So that nobody hands over to it, or waits for it to take over. */
    if (sm_is_ineligible(&election->role))
        face.state = IB_SM_NOT_ACTIVE;
    return face;
}

void sm_election_enter(struct sm_election *election, enum ib_sm_state state)
{
    sm_freshness_enter(election, state);
    election->self.state = election->role.state = state;
    election->role.term++;
    election->role.has_other = election->role.reclaims = false;
    election->lost_its_link &= state != IB_SM_MASTER;
    election->watch = sm_watch_begin(election->now);
    election->parting.cause = NOT_PARTING;
    election->parting.was_deliberate = election->claims_merger = false;
    sm_election_settle_priority(election);
    sm_sync_regroup(election);
}

static void note_other(struct sm_election *election, const struct sm_peer *peer)
{
    election->role.has_other = peer != NULL;
    if (peer)
        election->role.other = *peer;
}

void sm_election_follow(struct sm_election *election, const struct sm_peer *peer)
{
    sm_election_enter(election, IB_SM_STANDBY);
    note_other(election, peer);
    election->lost_its_link &= peer->barred;
    election->role.reclaims = election->lost_its_link;
    sm_election_settle_priority(election);
    if (election->role.reclaims)
        election->watch.next_reminder = election->now;
}

static struct cs_dispatch *dispatch_of(const struct sm_election *election)
{
    return sm_requester_dispatch(election->requester);
}

static uint32_t watched_subject(const struct sm_election *election)
{
    return WATCHED | (uint32_t)election->role.term;
}

void sm_election_ask_watched(struct sm_election *election, uint32_t command, cs_time wait)
{
    struct cs_request request = {
        .target = CS_NO_TARGET,
        .subject = watched_subject(election),
        .index = command,
        .most_sends = 1,
        .least_wait_ms = (uint16_t)(wait / CS_MS),
    };

    cs_dispatch_submit(dispatch_of(election), &request);
}

static void ask_peer(struct sm_election *election, uint32_t peer, uint32_t command, bool once)
{
    struct cs_request request = {
        .target = CS_NO_TARGET, .subject = peer, .index = command, .most_sends = once};

    cs_dispatch_submit(dispatch_of(election), &request);
}

/* NULL if the watch that asked is over. */
static struct sm_peer *peer_of(struct sm_election *election, const struct cs_request *request)
{
    if (request->subject & WATCHED)
        return request->subject == watched_subject(election) ? &election->role.other : NULL;
    return &(election->survey ? election->survey : election->known)->peers[request->subject];
}

static bool aim(void *owner, const struct cs_request *request, struct ib_smp *smp)
{
    const struct sm_peer *peer = peer_of(owner, request);

    if (!peer)
        return false;
    smp->block = request->index == NUDGE ? JUST_ASK : request->index;
    smp->method = smp->block == JUST_ASK ? UMAD_METHOD_GET : UMAD_METHOD_SET;
    smp->attribute = UMAD_SM_ATTR_SM_INFO;
    smp->route = peer->route;
    smp->m_key = peer->m_key;
    return true;
}

static void fill(void *owner, const struct cs_request *request, uint8_t *data)
{
    struct sm_election *election = owner;
    struct ib_sm_info sender = election->self;

    /* OpenSM takes each command only from a sender in the state that it was in before. */
    sender.state = request->index == IB_SM_ACKNOWLEDGE ? IB_SM_STANDBY : IB_SM_MASTER;
    /* The highest priority tells an fm that it was chosen, whatever its own claim. */
    if (request->index == IB_SM_HANDOVER)
        sender.priority =
            election->parting.request ? TOP_PRIORITY : CS_MIN(sender.priority, TOP_PRIORITY - 1);
    election->env->family->write_sm(data, &sender);
}

static void stop_awaiting(struct sm_election *election, struct sm_peer *peer)
{
    election->unanswered -= peer->awaited;
    peer->awaited = false;
}

static bool answered(void *owner, const struct cs_request *request, const uint8_t *data)
{
    struct sm_election *election = owner;
    struct sm_peer *peer = peer_of(election, request);
    struct ib_sm_info info;

    if (!peer || request->index == IB_SM_ACKNOWLEDGE)
        return true;
    if (!election->env->family->read_sm(data, &info) || info.guid != peer->guid)
        return false;

    /* An fm whose key file lacks its port's new M_Key hides the SM_Key, but has proved itself. */
    const struct sm_sender *feed = sm_sync_feed(election, peer->guid);
    if (info.key <= CONFIG_PUBLIC_KEY && feed && feed->knows_settings &&
        feed->copy != SM_COPY_SILENT)
        info.key = election->self.key;

    bool is_news = info.state != peer->info.state || info.priority != peer->info.priority;
    peer->info = info;
    peer->answered = true;
    if (request->subject & WATCHED)
        sm_watch_answered(election);
    else
        stop_awaiting(election, peer);
    if (is_news && (!election->survey || (request->subject & WATCHED)))
        sm_election_publish(election);
    return true;
}

static void failed(void *owner, const struct cs_request *request, uint16_t status)
{
    struct sm_election *election = owner;

    if (request->index != JUST_ASK)
        return;
    if (request->subject == watched_subject(election))
        sm_watch_failed(election, status);
    else if (!(request->subject & WATCHED))
        stop_awaiting(election, peer_of(election, request));
}

static void make_move(struct sm_election *election, struct sm_choice choice)
{
    bool leading = election->self.state == IB_SM_MASTER;
    bool has_heir = choice.move == SM_HAND_OVER && choice.peer->info.state != IB_SM_MASTER;

    if (leading) {
        bool is_new_contest = choice.move == SM_CONTEST && !election->role.has_other;

        note_other(election, choice.move == SM_CONTEST ? choice.peer : NULL);
        /* When a frozen master wakes, no link changes that would tell the other. */
        if (is_new_contest)
            sm_watch_remind(election);
        sm_parting_consider(election, has_heir ? choice.peer : NULL);
    }
    if ((choice.move == SM_FOLLOW || choice.move == SM_HAND_OVER) && !has_heir &&
        election->self.state != IB_SM_STANDBY)
        sm_offer_make(election, choice.peer->guid);
    if (choice.move == SM_LEAD && !leading && !sm_is_ineligible(&election->role)) {
        sm_election_enter(election, IB_SM_MASTER);
        SAY(election, "now master: no other SM has a better claim");
    } else if (choice.move == SM_FOLLOW) {
        sm_election_follow(election, choice.peer);
        SAY(election, "standing by: the subnet belongs to the SM at %s, with priority %u",
            choice.peer->name.text, choice.peer->info.priority);
    } else if (choice.move == SM_HAND_OVER && !has_heir) {
        sm_parting_hand_over(election, choice.peer);
    }
}

static void note_silent_peer(struct sm_election *election)
{
    election->role.silent_peer = (struct fabric_name){0};
    for (size_t i = 0; i < election->known->count; i++) {
        if (!election->known->peers[i].answered)
            election->role.silent_peer = election->known->peers[i].name;
    }
}

/* When two fm meet as masters, the loser's hosts must register again. So the one that has served
 * most ports wins for now, and then hands over in the usual way, with a copy, if it is the lesser.
 */
static void weigh_merger(struct sm_election *election, const struct sm_peer *master)
{
    const struct sm_peers *known = election->known;
    bool claims = master && sm_is_fm(&master->info) && master->info.key == election->self.key &&
                  known->serves_most;

    /* So that a master which would undo the tenants gives way. */
    for (size_t i = 0; i < known->count; i++)
        claims |= known->peers[i].barred && known->peers[i].info.state == IB_SM_MASTER;
    election->claims_merger = election->self.state == IB_SM_MASTER && claims;
    sm_election_settle_priority(election);
}

/* The way to it may have broken since it was found, so it is looked for once more. */
static bool has_missed_a_new_master(const struct sm_election *election,
                                    const struct sm_peers *survey)
{
    for (const struct sm_peer *peer = survey->peers; peer < survey->peers + survey->count; peer++) {
        if (!peer->answered && peer->lid && peer->lid == survey->own_sm_lid &&
            !sm_list_find(election->known, peer->guid))
            return true;
    }
    return false;
}

static void conclude_survey(struct sm_election *election)
{
    struct sm_peers *survey = election->survey;
    uint64_t passed_over = election->now < election->passed_over_until ? election->passed_over : 0;

    /* A handover can come before the first survey. */
    election->role.is_unfit = survey->is_unfit;
    if (survey->is_unfit && election->self.state == IB_SM_MASTER)
        sm_election_enter(election, IB_SM_DISCOVERING);

    enum ib_sm_state state = election->self.state;
    bool looks_again = has_missed_a_new_master(election, survey);
    sm_list_judge(election, survey);
    free(election->known);
    election->known = survey;
    election->survey = NULL;

    const struct sm_peer *master = sm_best_master(survey);
    weigh_merger(election, master);
    sm_parting_review_hold(election);

    if ((state == IB_SM_DISCOVERING && !looks_again) || state == IB_SM_MASTER)
        make_move(election, sm_choose(&election->self, survey, passed_over));
    else if (master && state == IB_SM_STANDBY && master->guid != election->role.other.guid)
        make_move(election, (struct sm_choice){SM_FOLLOW, master});
    else if (master || state == IB_SM_NOT_ACTIVE)
        note_other(election, master);
    note_silent_peer(election);
    sm_sync_regroup(election);
    election->role.queries_served = survey->number;
    sm_election_publish(election);
}

static void begin_survey(struct sm_election *election, struct sm_peers *survey)
{
    cs_dispatch_reset(dispatch_of(election));
    free(election->survey);
    election->survey = survey;
    election->unanswered = survey->count;
    election->nudges = 0;
    election->next_nudge = election->now + FIRST_NUDGE;
    for (uint32_t i = 0; i < survey->count; i++) {
        const struct sm_peer *before = sm_list_find(election->known, survey->peers[i].guid);

        survey->peers[i].awaited = true;
        if (survey->peers[i].guid == election->owes_acknowledgement_to)
            ask_peer(election, i, IB_SM_ACKNOWLEDGE, false);
        ask_peer(election, i, JUST_ASK, survey->hurried && before && !before->answered);
    }
    election->owes_acknowledgement_to = 0;
}

/* OpenSM raises IsSM a moment before it answers. If a handover is its due, it had best come while
 * it is still discovering, which saves it a second discovery. */
static cs_time nudge_newcomers(struct sm_election *election)
{
    if (!election->survey || election->self.state != IB_SM_MASTER ||
        election->nudges == MOST_NUDGES)
        return CS_NEVER;
    if (election->now < election->next_nudge)
        return election->next_nudge;
    for (uint32_t i = 0; i < election->survey->count; i++) {
        const struct sm_peer *peer = &election->survey->peers[i];

        if (peer->awaited && !sm_list_find(election->known, peer->guid))
            ask_peer(election, i, NUDGE, true);
    }
    election->next_nudge = election->now + (FIRST_NUDGE << ++election->nudges);
    return election->next_nudge;
}

/* A survey finds a newcomer while it is still discovering, and no trap tells when it is done. */
static cs_time call_the_roll(struct sm_election *election)
{
    bool is_due = election->next_roll_call <= election->now;
    bool any = false;

    if (election->survey || election->self.state != IB_SM_MASTER)
        return CS_NEVER;
    for (uint32_t i = 0; i < election->known->count; i++) {
        const struct sm_peer *peer = &election->known->peers[i];

        if (!peer->answered || peer->info.state != IB_SM_DISCOVERING)
            continue;
        any = true;
        if (is_due && !cs_dispatch_stragglers(dispatch_of(election)))
            ask_peer(election, i, JUST_ASK, true);
    }
    if (is_due)
        election->next_roll_call = election->now + ROLL_CALL_INTERVAL;
    return any ? election->next_roll_call : CS_NEVER;
}

static void configure(struct sm_election *election, struct config config)
{
    config_release(&election->config);
    election->config = config;
    election->digest = sm_config_digest_of(&config);
    election->peer_key = config_peer_key(&config.secrets);
    election->self.key = config.secrets.sm_key;
    election->watch.next_reminder = election->now;
    election->roster_is_stale = true;
    sm_election_settle_priority(election);
    for (size_t i = 0; i < election->mirror.feed_count; i++)
        sm_sender_hurry(election->mirror.feeds[i]);
}

static void take_orders(struct sm_election *election)
{
    pthread_mutex_lock(&election->lock);
    struct orders orders = election->orders;
    election->orders = (struct orders){.guid = orders.guid};
    pthread_mutex_unlock(&election->lock);

    election->self.guid = orders.guid;
    if (orders.config)
        configure(election, *orders.config);
    free(orders.config);
    if (orders.restart &&
        (election->self.state == IB_SM_MASTER || election->self.state == IB_SM_STANDBY)) {
        election->lost_its_link |= election->self.state == IB_SM_MASTER;
        sm_election_enter(election, IB_SM_DISCOVERING);
        sm_freshness_note_cut(election);
        sm_election_publish(election);
    }
    if (orders.survey)
        begin_survey(election, orders.survey);
    if (orders.handover)
        sm_parting_request(election, orders.handover, orders.successor);
    if (orders.retire)
        sm_parting_retire(election);
}

static cs_time run(void *self, cs_time now)
{
    struct sm_election *election = self;

    election->now = now;
    take_orders(election);
    sm_calls_answer(election);
    sm_requester_run(election->requester, now);
    if (election->survey && !election->unanswered)
        conclude_survey(election);

    cs_time due = sm_sync_run(election);
    due = cs_earlier(due, sm_offer_run(election));
    due = cs_earlier(due, sm_parting_run(election));
    due = cs_earlier(due, sm_watch_run(election));
    due = cs_earlier(due, sm_shadow_run(election));
    due = cs_earlier(due, call_the_roll(election));
    due = cs_earlier(due, nudge_newcomers(election));
    if (election->roster_is_stale)
        sm_list_publish(election);
    /* Sends what those have asked for. */
    due = cs_earlier(due, cs_dispatch_run(dispatch_of(election), now));
    return election->survey && !election->unanswered ? now : due;
}

struct sm_election *sm_election_create(const struct sm_env *env, struct cs_wakeup *changed)
{
    static const uint16_t attributes[] = {UMAD_SM_ATTR_SM_INFO};
    struct sm_election *election = cs_alloc(1, sizeof(*election));

    election->env = env;
    election->wakeup = cs_wakeup_create();
    election->changed = changed;
    election->self.act_count = sm_next_act_count(0);
    election->calls = cs_queue_create(MOST_WAITING, election->wakeup);
    election->refused_calls = cs_counters_get(env->counters, "election.calls_refused");
    election->known = cs_alloc(1, sizeof(*election->known));
    configure(election, config_share(&env->config));
    pthread_mutex_init(&election->lock, NULL);

    struct sm_requester_setup requester = {
        .name = "election",
        .tid_space = SM_TIDS_OF_ELECTION,
        .attributes = attributes,
        .attribute_count = CS_COUNT(attributes),
        .wakeup = election->wakeup,
        .owner = election,
        .aim = aim,
        .fill = fill,
        .answered = answered,
        .failed = failed,
    };
    election->requester = sm_requester_create(env, &requester);
    if (!env->observe)
        sm_calls_listen(election);
    sm_sync_listen(election);
    sm_shadow_listen(election);
    sm_election_enter(election, env->observe ? IB_SM_NOT_ACTIVE : IB_SM_DISCOVERING);
    sm_election_publish(election);
    return election;
}

static void drop_config(struct config *config)
{
    if (config)
        config_release(config);
    free(config);
}

void sm_election_destroy(struct sm_election *election)
{
    sm_shadow_finish(election);
    sm_offer_finish(election);
    sm_sync_finish(election);
    mai_delete_filters_of(election->env->mai, election->calls);
    sm_requester_destroy(election->requester);
    cs_queue_destroy(election->calls, ib_mad_release);
    cs_wakeup_destroy(election->wakeup);
    pthread_mutex_destroy(&election->lock);
    config_release(&election->config);
    drop_config(election->orders.config);
    free(election->sms.items);
    free(election->orders.survey);
    free(election->survey);
    free(election->known);
    free(election);
}

struct cs_machine sm_election_machine(struct sm_election *election)
{
    return (struct cs_machine){
        .name = "election", .wakeup = election->wakeup, .run = run, .self = election};
}

struct sm_role sm_election_role(struct sm_election *election)
{
    pthread_mutex_lock(&election->lock);
    struct sm_role role = election->published;
    pthread_mutex_unlock(&election->lock);
    return role;
}

static struct orders *begin_order(struct sm_election *election)
{
    pthread_mutex_lock(&election->lock);
    return &election->orders;
}

static void end_order(struct sm_election *election)
{
    pthread_mutex_unlock(&election->lock);
    cs_wakeup_signal(election->wakeup);
}

void sm_election_identify(struct sm_election *election, uint64_t guid)
{
    begin_order(election)->guid = guid;
    end_order(election);
}

void sm_election_restart(struct sm_election *election)
{
    begin_order(election)->restart = true;
    end_order(election);
}

void sm_election_retire(struct sm_election *election)
{
    begin_order(election)->retire = true;
    end_order(election);
}

void sm_election_reconfigure(struct sm_election *election, const struct config *config)
{
    struct config shared = config_share(config);
    struct orders *orders = begin_order(election);

    drop_config(orders->config);
    orders->config = cs_copy(&shared, 1, sizeof(shared));
    end_order(election);
}

uint64_t sm_election_hand_over(struct sm_election *election, uint64_t guid)
{
    struct orders *orders = begin_order(election);
    uint64_t number = orders->handover = ++election->handovers_ordered;

    orders->successor = guid;
    end_order(election);
    return number;
}

uint64_t sm_election_query(struct sm_election *election, struct sm_peers *survey)
{
    struct orders *orders = begin_order(election);
    uint64_t number = survey->number = ++election->surveys_ordered;

    free(orders->survey);
    orders->survey = survey;
    end_order(election);
    return number;
}
