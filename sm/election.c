#include "sm/election_private.h"

#include "cs/alloc.h"

#include <stdlib.h>

void sm_election_publish(struct sm_election *election)
{
    pthread_mutex_lock(&election->lock);
    election->published = election->standing;
    pthread_mutex_unlock(&election->lock);
    cs_bell_ring(election->changed);
}

void sm_election_enter(struct sm_election *election, enum ib_sm_state state)
{
    election->self.state = election->standing.state = state;
    election->standing.term++;
    election->standing.has_other = false;
    election->watch = sm_watch_begin(election->now);
}

static void note_other(struct sm_election *election, const struct sm_peer *peer)
{
    election->standing.has_other = peer != NULL;
    if (peer)
        election->standing.other = *peer;
}

void sm_election_ask(struct sm_election *election, uint32_t subject, uint32_t command)
{
    struct cs_request request = {.target = CS_NO_TARGET, .subject = subject, .index = command};

    if (subject != WATCHED && election->survey->hurried)
        request.send_once = cs_map_get(&election->silent_peers,
                                       election->survey->peers[subject].guid) != CS_MAP_NONE;

    cs_dispatch_submit(sm_requester_dispatch(election->requester), &request);
}

static struct sm_peer *peer_of(struct sm_election *election, const struct cs_request *request)
{
    if (request->subject == WATCHED)
        return &election->standing.other;
    return &election->survey->peers[request->subject];
}

static bool aim(void *owner, const struct cs_request *request, struct ib_smp *smp)
{
    smp->method = request->index == JUST_ASK ? UMAD_METHOD_GET : UMAD_METHOD_SET;
    smp->attribute = UMAD_SM_ATTR_SM_INFO;
    smp->block = request->index;
    smp->route = peer_of(owner, request)->route;
    return true;
}

static void fill(void *owner, const struct cs_request *request, uint8_t *data)
{
    struct sm_election *election = owner;
    struct ib_sm_info sender = election->self;

    /* OpenSM takes each command only from a sender in the state that it was in before. */
    sender.state = request->index == IB_SM_ACKNOWLEDGE ? IB_SM_STANDBY : IB_SM_MASTER;
    election->env->family->write_sm(data, &sender);
}

static bool answered(void *owner, const struct cs_request *request, const uint8_t *data)
{
    struct sm_election *election = owner;
    struct sm_peer *peer = peer_of(election, request);
    struct ib_sm_info info;

    if (request->index != JUST_ASK)
        return true;
    if (!election->env->family->read_sm(data, &info) || info.guid != peer->guid)
        return false;

    bool is_news = info.state != peer->info.state || info.priority != peer->info.priority;
    peer->info = info;
    peer->answered = true;
    if (request->subject == WATCHED) {
        sm_watch_answered(election);
        if (is_news)
            sm_election_publish(election);
    }
    return true;
}

static void failed(void *owner, const struct cs_request *request, uint16_t status)
{
    if (request->subject == WATCHED && request->index == JUST_ASK)
        sm_watch_failed(owner, status);
}

static void make_move(struct sm_election *election, struct sm_choice choice)
{
    bool leading = election->self.state == IB_SM_MASTER;

    if (choice.move == SM_LEAD && !leading) {
        sm_election_enter(election, IB_SM_MASTER);
        SAY(election, "now master: no other SM has a better claim");
    } else if (choice.move == SM_FOLLOW || choice.move == SM_HAND_OVER) {
        sm_election_enter(election, IB_SM_STANDBY);
        SAY(election, "standing by: %s the SM at %s, with priority %u",
            choice.move == SM_FOLLOW ? "the subnet belongs to" : "handing over to",
            choice.peer->name.text, choice.peer->info.priority);
    }
    note_other(election, choice.peer);
    if (choice.move == SM_HAND_OVER)
        sm_election_ask(election, WATCHED, IB_SM_HANDOVER);
}

static void note_silent_peers(struct sm_election *election)
{
    election->standing.silent_peer = (struct fabric_name){0};
    cs_map_clear(&election->silent_peers);
    for (uint32_t i = 0; i < election->survey->count; i++) {
        const struct sm_peer *peer = &election->survey->peers[i];

        if (!peer->answered) {
            cs_map_put(&election->silent_peers, peer->guid, i);
            election->standing.silent_peer = peer->name;
        }
    }
}

static struct fabric_manager manager_of(const struct ib_sm_info *info)
{
    return (struct fabric_manager){info->guid, info->activity, info->priority,
                                   (uint8_t)info->state};
}

static void publish_roster(struct sm_election *election)
{
    const struct sm_survey *survey = election->survey;
    struct fabric_manager *roster = cs_alloc(survey->count + 1, sizeof(*roster));
    size_t count = 0;

    if (!election->env->observe)
        roster[count++] = manager_of(&election->self);
    for (size_t i = 0; i < survey->count; i++) {
        if (survey->peers[i].answered)
            roster[count++] = manager_of(&survey->peers[i].info);
    }
    pthread_mutex_lock(&election->lock);
    free(election->roster);
    election->roster = roster;
    election->roster_count = count;
    pthread_mutex_unlock(&election->lock);
}

static void conclude_survey(struct sm_election *election)
{
    const struct sm_peer *master = sm_best_master(election->survey);
    uint64_t passed_over = election->now < election->passed_over_until ? election->passed_over : 0;

    if (election->self.state == IB_SM_DISCOVERING || election->self.state == IB_SM_MASTER)
        make_move(election, sm_choose(&election->self, election->survey, passed_over));
    else if (master || election->self.state == IB_SM_NOT_ACTIVE)
        note_other(election, master);
    note_silent_peers(election);
    publish_roster(election);
    election->own_lid = election->survey->own_lid;
    election->standing.surveyed = election->survey->number;
    free(election->survey);
    election->survey = NULL;
    sm_election_publish(election);
}

static void begin_survey(struct sm_election *election, struct sm_survey *survey)
{
    cs_dispatch_reset(sm_requester_dispatch(election->requester));
    election->watch.polling = false;
    free(election->survey);
    election->survey = survey;
    for (uint32_t i = 0; i < survey->count; i++) {
        if (survey->peers[i].guid == election->owes_acknowledgement_to)
            sm_election_ask(election, i, IB_SM_ACKNOWLEDGE);
        sm_election_ask(election, i, JUST_ASK);
    }
    election->owes_acknowledgement_to = 0;
}

static void take_orders(struct sm_election *election)
{
    pthread_mutex_lock(&election->lock);
    struct orders orders = election->orders;
    election->orders = (struct orders){.guid = orders.guid};
    pthread_mutex_unlock(&election->lock);

    election->self.guid = orders.guid;
    if (orders.restart &&
        (election->self.state == IB_SM_MASTER || election->self.state == IB_SM_STANDBY)) {
        sm_election_enter(election, IB_SM_DISCOVERING);
        sm_election_publish(election);
    }
    if (orders.survey)
        begin_survey(election, orders.survey);
}

static cs_time run(void *self, cs_time now)
{
    struct sm_election *election = self;

    election->now = now;
    take_orders(election);
    sm_calls_answer(election);

    cs_time due = sm_requester_run(election->requester, now);
    if (election->survey && cs_dispatch_idle(sm_requester_dispatch(election->requester))) {
        conclude_survey(election);
        return now;
    }
    return cs_earlier(due, sm_watch_run(election));
}

struct sm_election *sm_election_create(const struct sm_env *env, struct cs_bell *changed)
{
    static const uint16_t attributes[] = {UMAD_SM_ATTR_SM_INFO};
    struct sm_election *election = cs_alloc(1, sizeof(*election));

    election->env = env;
    election->bell = cs_bell_create();
    election->changed = changed;
    election->calls = cs_queue_create(MOST_WAITING, election->bell);
    election->refused_calls = cs_counters_get(env->counters, "election.calls_refused");
    election->self = (struct ib_sm_info){.key = SM_KEY, .priority = (uint8_t)env->config.priority};
    pthread_mutex_init(&election->lock, NULL);

    struct sm_requester_setup requester = {
        .name = "election",
        .tid_space = SM_TIDS_OF_ELECTION,
        .attributes = attributes,
        .attribute_count = CS_COUNT(attributes),
        .bell = election->bell,
        .owner = election,
        .aim = aim,
        .fill = fill,
        .answered = answered,
        .failed = failed,
    };
    election->requester = sm_requester_create(env, &requester);
    if (!env->observe)
        sm_calls_listen(election);
    sm_election_enter(election, env->observe ? IB_SM_NOT_ACTIVE : IB_SM_DISCOVERING);
    sm_election_publish(election);
    return election;
}

void sm_election_destroy(struct sm_election *election)
{
    mai_delete_filters_of(election->env->mai, election->calls);
    sm_requester_destroy(election->requester);
    cs_queue_destroy(election->calls, ib_mad_release);
    cs_bell_destroy(election->bell);
    pthread_mutex_destroy(&election->lock);
    cs_map_clear(&election->silent_peers);
    free(election->roster);
    free(election->orders.survey);
    free(election->survey);
    free(election);
}

struct cs_machine sm_election_machine(struct sm_election *election)
{
    return (struct cs_machine){
        .name = "election", .bell = election->bell, .run = run, .self = election};
}

struct sm_standing sm_election_standing(struct sm_election *election)
{
    pthread_mutex_lock(&election->lock);
    struct sm_standing standing = election->published;
    pthread_mutex_unlock(&election->lock);
    return standing;
}

void sm_election_list_managers(struct sm_election *election, struct fabric *fabric)
{
    free(fabric->managers);
    pthread_mutex_lock(&election->lock);
    fabric->manager_count = election->roster_count;
    fabric->managers = cs_copy(election->roster, election->roster_count, sizeof(*election->roster));
    pthread_mutex_unlock(&election->lock);
}

void sm_election_identify(struct sm_election *election, uint64_t guid)
{
    pthread_mutex_lock(&election->lock);
    election->orders.guid = guid;
    pthread_mutex_unlock(&election->lock);
}

void sm_election_restart(struct sm_election *election)
{
    pthread_mutex_lock(&election->lock);
    election->orders.restart = true;
    pthread_mutex_unlock(&election->lock);
    cs_bell_ring(election->bell);
}

uint64_t sm_election_survey(struct sm_election *election, struct sm_survey *survey)
{
    pthread_mutex_lock(&election->lock);
    uint64_t number = survey->number = ++election->surveys_ordered;
    free(election->orders.survey);
    election->orders.survey = survey;
    pthread_mutex_unlock(&election->lock);
    cs_bell_ring(election->bell);
    return number;
}
