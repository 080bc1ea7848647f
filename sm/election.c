#include "sm/election.h"

#include "cs/alloc.h"
#include "sm/requester.h"

#include <pthread.h>
#include <stdlib.h>

#define POLL_INTERVAL CS_SECOND
#define REMINDER_INTERVAL (10 * CS_SECOND)
#define PASS_OVER_FOR (60 * CS_SECOND)

enum {
    MOST_WAITING = 256,
    POLLS_UNTIL_DEAD = 2, /* each with all its retries */
    POLLS_FOR_AN_HEIR = 10,
    WATCHED = INT32_MAX, /* as a request's subject; others are indexes into the survey */
    JUST_ASK = 0,        /* as a request's index; others are commands */
};

/* What other threads have asked for since the last turn. */
struct orders {
    uint64_t guid;
    bool restart;
    struct sm_survey *survey;
};

struct watch {
    cs_time next_poll;
    cs_time next_reminder;
    bool polling;
    unsigned silent_polls;
    unsigned idle_polls; /* answered, but not as master */
    const char *verdict; /* why the watched SM is no longer to be relied on */
};

struct sm_election {
    const struct sm_env *env;
    struct cs_bell *bell;
    struct cs_bell *changed;
    struct cs_queue *calls;
    struct sm_requester *requester;
    struct cs_log_limit log_limit;
    cs_counter *refused_calls;
    cs_time now;

    struct ib_sm_info self;
    struct sm_standing standing;
    struct sm_survey *survey;
    struct watch watch;
    fabric_lid own_lid;
    struct cs_map silent_peers; /* by GUID, in the last survey */
    uint64_t owes_acknowledgement_to;
    uint64_t passed_over;
    cs_time passed_over_until;

    pthread_mutex_t lock; /* guards the rest */
    struct orders orders;
    uint64_t surveys_ordered;
    struct sm_standing published;
};

#define SAY(election, ...)                                                                     \
    cs_log_limited((election)->env->log, &(election)->log_limit, (election)->now, CS_LOG_INFO, \
                   __VA_ARGS__)

static void publish(struct sm_election *election)
{
    pthread_mutex_lock(&election->lock);
    election->published = election->standing;
    pthread_mutex_unlock(&election->lock);
    cs_bell_ring(election->changed);
}

static void enter(struct sm_election *election, enum ib_sm_state state)
{
    election->self.state = election->standing.state = state;
    election->standing.term++;
    election->standing.has_other = false;
    election->watch = (struct watch){.next_poll = election->now + POLL_INTERVAL,
                                     .next_reminder = election->now + REMINDER_INTERVAL};
}

static void note_other(struct sm_election *election, const struct sm_peer *peer)
{
    election->standing.has_other = peer != NULL;
    if (peer)
        election->standing.other = *peer;
}

static void ask(struct sm_election *election, uint32_t subject, uint32_t command)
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

/* A master that has missed our arrival hands over only once a trap has made it sweep. */
static void remind_master(struct sm_election *election)
{
    const struct sm_peer *master = &election->standing.other;
    uint8_t mad[IB_MAD_MAX];

    if (election->now < election->watch.next_reminder || !election->own_lid || !master->lid ||
        master->info.key != election->self.key || !sm_outranks(&election->self, &master->info))
        return;
    election->watch.next_reminder = election->now + REMINDER_INTERVAL;

    size_t length = election->env->family->frame_priority_trap(mad, election->own_lid,
                                                               election->self.activity++);
    mai_send(election->env->mai, &(struct ib_address){.lid = (uint16_t)master->lid}, mad, length,
             0);
}

static void judge_watched(struct sm_election *election)
{
    const struct ib_sm_info *watched = &election->standing.other.info;
    struct watch *watch = &election->watch;

    watch->silent_polls = 0;
    watch->idle_polls = watched->state == IB_SM_MASTER ? 0 : watch->idle_polls + 1;
    if (!watch->idle_polls) {
        remind_master(election);
    } else if (watched->state == IB_SM_NOT_ACTIVE || !sm_outranks(watched, &election->self)) {
        watch->verdict = "is no longer master";
    } else if (watch->idle_polls >= POLLS_FOR_AN_HEIR) {
        watch->verdict = "has not taken over";
        election->passed_over = watched->guid;
        election->passed_over_until = election->now + PASS_OVER_FOR;
    }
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
        election->watch.polling = false;
        judge_watched(election);
        if (is_news)
            publish(election);
    }
    return true;
}

static void failed(void *owner, const struct cs_request *request, uint16_t status)
{
    struct watch *watch = &((struct sm_election *)owner)->watch;

    if (request->subject != WATCHED || request->index != JUST_ASK)
        return;
    watch->polling = false;
    if (status != SM_NO_REPLY)
        watch->verdict = "has stopped";
    else if (++watch->silent_polls >= POLLS_UNTIL_DEAD)
        watch->verdict = "does not answer";
}

static void make_move(struct sm_election *election, struct sm_choice choice)
{
    bool leading = election->self.state == IB_SM_MASTER;

    if (choice.move == SM_LEAD && !leading) {
        enter(election, IB_SM_MASTER);
        SAY(election, "now master: no other SM has a better claim");
    } else if (choice.move == SM_FOLLOW || choice.move == SM_HAND_OVER) {
        enter(election, IB_SM_STANDBY);
        SAY(election, "standing by: %s the SM at %s, with priority %u",
            choice.move == SM_FOLLOW ? "the subnet belongs to" : "handing over to",
            choice.peer->name.text, choice.peer->info.priority);
    }
    note_other(election, choice.peer);
    if (choice.move == SM_HAND_OVER)
        ask(election, WATCHED, IB_SM_HANDOVER);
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

static void conclude_survey(struct sm_election *election)
{
    const struct sm_peer *master = sm_best_master(election->survey);
    uint64_t passed_over = election->now < election->passed_over_until ? election->passed_over : 0;

    if (election->self.state == IB_SM_DISCOVERING || election->self.state == IB_SM_MASTER)
        make_move(election, sm_choose(&election->self, election->survey, passed_over));
    else if (master || election->self.state == IB_SM_NOT_ACTIVE)
        note_other(election, master);
    note_silent_peers(election);
    election->own_lid = election->survey->own_lid;
    election->standing.surveyed = election->survey->number;
    free(election->survey);
    election->survey = NULL;
    publish(election);
}

static void begin_survey(struct sm_election *election, struct sm_survey *survey)
{
    cs_dispatch_reset(sm_requester_dispatch(election->requester));
    election->watch.polling = false;
    free(election->survey);
    election->survey = survey;
    for (uint32_t i = 0; i < survey->count; i++) {
        if (survey->peers[i].guid == election->owes_acknowledgement_to)
            ask(election, i, IB_SM_ACKNOWLEDGE);
        ask(election, i, JUST_ASK);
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
        enter(election, IB_SM_DISCOVERING);
        publish(election);
    }
    if (orders.survey)
        begin_survey(election, orders.survey);
}

/* Returns the status for the reply. */
static uint16_t obey(struct sm_election *election, const uint8_t *data, uint32_t command)
{
    enum ib_sm_state state = election->self.state;
    struct ib_sm_info sender;

    if (!election->env->family->read_sm(data, &sender) || sender.key != election->self.key ||
        !sm_obey(&state, command)) {
        cs_count(election->refused_calls);
        return UMAD_STATUS_INVALID_ATTR_VALUE;
    }
    if (command == IB_SM_ACKNOWLEDGE)
        return UMAD_STATUS_SUCCESS;
    enter(election, state);
    if (command == IB_SM_HANDOVER) {
        election->owes_acknowledgement_to = sender.guid;
        SAY(election, "now master: the SM " FABRIC_GUID " handed over", sender.guid);
    } else {
        SAY(election, "the SM " FABRIC_GUID " told this one to %s", sender.guid,
            state == IB_SM_NOT_ACTIVE ? "stop standing by" : "discover the fabric");
    }
    publish(election);
    return UMAD_STATUS_SUCCESS;
}

static void answer_call(struct sm_election *election, struct ib_mad *mad)
{
    size_t offset = election->env->family->data_offset(mad->data, mad->length);
    uint64_t method = ib_get(mad->data, IB_MAD_METHOD);
    uint16_t status = UMAD_STATUS_SUCCESS;

    if (!offset || (method != UMAD_METHOD_GET && method != UMAD_METHOD_SET)) {
        cs_count(election->refused_calls);
        return;
    }
    if (method == UMAD_METHOD_SET)
        status = obey(election, mad->data + offset, ib_get(mad->data, IB_MAD_MODIFIER));
    /* Some SMs take a count that stands still for death. */
    election->self.activity++;
    election->env->family->write_sm(mad->data + offset, &election->self);
    ib_smp_make_reply(mad->data, status);
    mai_send(election->env->mai, &mad->from, mad->data, mad->length, 0);
}

/* Returns when it is next due. */
static cs_time keep_watch(struct sm_election *election)
{
    struct watch *watch = &election->watch;

    if (election->self.state != IB_SM_STANDBY || watch->polling)
        return CS_NEVER;
    if (watch->verdict) {
        SAY(election, "the SM at %s %s; looking for a master", election->standing.other.name.text,
            watch->verdict);
        enter(election, IB_SM_DISCOVERING);
        publish(election);
        return CS_NEVER;
    }
    if (election->now < watch->next_poll)
        return watch->next_poll;
    watch->polling = true;
    watch->next_poll = election->now + POLL_INTERVAL;
    ask(election, WATCHED, JUST_ASK);
    return election->now;
}

static cs_time run(void *self, cs_time now)
{
    struct sm_election *election = self;
    struct ib_mad *mad;

    election->now = now;
    take_orders(election);
    for (unsigned i = 0; i < MOST_WAITING && (mad = cs_queue_pop(election->calls)); i++) {
        answer_call(election, mad);
        ib_mad_release(mad);
    }

    cs_time due = sm_requester_run(election->requester, now);
    if (election->survey && cs_dispatch_idle(sm_requester_dispatch(election->requester))) {
        conclude_survey(election);
        return now;
    }
    return cs_earlier(due, keep_watch(election));
}

static void listen_for_calls(struct sm_election *election)
{
    /* Other SMs ask by directed route, and the sminfo tool by LID. */
    struct mai_filter calls = {
        .name = "SMInfo.request",
        .value.base_version = election->env->family->base_version,
        .value.mgmt_class = UMAD_CLASS_SUBN_LID_ROUTED,
        .value.class_version = election->env->family->class_version,
        .value.attribute = UMAD_SM_ATTR_SM_INFO,
        .mask = MAI_WHOLE_HEADER,
        .queue = election->calls,
    };

    calls.mask.mgmt_class =
        (uint8_t) ~(UMAD_CLASS_SUBN_LID_ROUTED ^ UMAD_CLASS_SUBN_DIRECTED_ROUTE);
    calls.mask.method = UMAD_METHOD_RESP_MASK;
    mai_create_filter(election->env->mai, &calls);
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
        listen_for_calls(election);
    enter(election, env->observe ? IB_SM_NOT_ACTIVE : IB_SM_DISCOVERING);
    publish(election);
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
