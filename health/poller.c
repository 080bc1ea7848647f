#include "health/poller.h"

#include "cs/alloc.h"
#include "cs/counters.h"
#include "cs/log.h"
#include "fabric/names.h"
#include "ib/family.h"

#include <pthread.h>
#include <stdlib.h>

#define TICK (20 * CS_MS) /* how often it looks at the SM during a round */
#define IDLE_TICK CS_SECOND
#define FIRST_WAIT (250 * CS_MS) /* doubles with each try */
#define SAFETY_NET CS_SECOND
#define SETTLING (10 * CS_SECOND) /* a new master's hosts are busy with the SA */

enum {
    SLOTS = 16,
    TRIES = 3,
    QUEUE_SIZE = 4 * SLOTS,
    GSI_QP = 1,
    LONGEST_BACKOFF = 6, /* as a power of two, in rounds */
};

/* ---- A session: the queries for all the ports of one PMA, one at a time ---- */

/* What all sessions share. */
struct round {
    struct fabric *fabric; /* the latest snapshot, which may change between any two queries */
    const struct ib_pma *pma;
    struct health_db *db;
    bool may_clear;
    cs_time now;
    unsigned ports_read;

    const struct cs_log *log;
    struct cs_log_limit log_limit;
    cs_counter *cleared, *outside_resets;
};

struct session {
    uint64_t guid; /* of the end port; 0 once the session is over */
    struct ib_pma_query query;

    struct health_agent agent;
    struct fabric_reading reading;
    bool answered_any;
    bool answered_last;
};

static bool is_live(const struct fabric *fabric, fabric_port_id port)
{
    return fabric_peer(fabric, port) != FABRIC_NONE &&
           fabric_link_state(fabric, port) == FABRIC_ACTIVE;
}

/* The first live port with a number above 'after' that the agent speaks for. */
static fabric_port_id next_port(const struct fabric *fabric, fabric_port_id end, unsigned after)
{
    const struct fabric_node *node = fabric_node_of(fabric, end);

    if (!fabric_is_switch(node))
        return after == 0 && is_live(fabric, end) ? end : FABRIC_NONE;
    for (unsigned number = after + 1; number <= node->info.port_count; number++) {
        if (is_live(fabric, end + number))
            return end + number;
    }
    return FABRIC_NONE;
}

/* The agent's end port, if packets can get there. */
static fabric_port_id locate(const struct fabric *fabric, uint64_t guid)
{
    fabric_port_id end = fabric_find_port(fabric, guid);

    if (end == FABRIC_NONE || fabric_node_of(fabric, end)->silent ||
        fabric_find_lid(fabric, fabric_lid_of(fabric, end)) != end)
        return FABRIC_NONE;
    return next_port(fabric, end, 0) == FABRIC_NONE ? FABRIC_NONE : end;
}

static void finish(struct session *session, struct round *round, fabric_port_id end)
{
    struct health_agent *agent = &session->agent;
    bool was_silent = health_has_fallen_silent(round->db, round->fabric, end);

    agent->has_answered |= session->answered_any;
    agent->misses = session->answered_any ? 0 : CS_MIN(agent->misses + 1, LONGEST_BACKOFF);
    if (!agent->has_answered)
        agent->rounds_to_skip = (uint8_t)((1U << agent->misses) - 1);
    health_put_agent(round->db, round->fabric, end, agent);
    if (was_silent != health_has_fallen_silent(round->db, round->fabric, end))
        cs_log_limited(round->log, &round->log_limit, round->now,
                       was_silent ? CS_LOG_INFO : CS_LOG_WARNING, "%s %s for its port counters",
                       fabric_node_title(round->fabric, fabric_port(round->fabric, end)->node).text,
                       was_silent ? "answers again when asked" : "no longer answers when asked");
    session->guid = 0;
}

static void turn_to_next_port(struct session *session, struct round *round, fabric_port_id end)
{
    fabric_port_id port = next_port(round->fabric, end, session->query.port);
    unsigned abilities = session->agent.abilities;

    if (port == FABRIC_NONE || !abilities) {
        finish(session, round, end);
        return;
    }
    session->reading = (struct fabric_reading){0};
    session->query = (struct ib_pma_query){
        .question = abilities & IB_PMA_NARROW ? IB_PMA_READ_NARROW : IB_PMA_READ_WIDE,
        .port = fabric_port(round->fabric, port)->number,
        .abilities = abilities,
    };
}

/* Leaves the session over if there is nothing to ask. */
static void begin_session(struct session *session, struct round *round, uint64_t guid)
{
    fabric_port_id end = locate(round->fabric, guid);

    *session = (struct session){.query.question = IB_PMA_CLASS_PORT_INFO};
    if (end == FABRIC_NONE)
        return;
    session->agent = health_get_agent(round->db, round->fabric, end);
    /* It may have restarted with other firmware. */
    if (!health_same_epoch(fabric_port(round->fabric, end), session->agent.epoch))
        session->agent = (struct health_agent){.epoch = fabric_port(round->fabric, end)->epoch};
    if (session->agent.rounds_to_skip) {
        session->agent.rounds_to_skip--;
        health_put_agent(round->db, round->fabric, end, &session->agent);
        return;
    }
    session->guid = guid;
    if (session->agent.abilities)
        turn_to_next_port(session, round, end);
}

static void record(const struct session *session, struct round *round, fabric_port_id port)
{
    const struct fabric *fabric = round->fabric;
    struct health_tally tally = health_get_tally(round->db, fabric, port);
    bool had_errors = health_has_errors(&tally.counts);

    if (health_tally_take(&tally, &session->reading, fabric_port(fabric, port), round->now))
        cs_count(round->outside_resets);
    health_put_tally(round->db, fabric, port, &tally);
    round->ports_read++;
    if (!had_errors && health_has_errors(&tally.counts))
        cs_log_limited(round->log, &round->log_limit, round->now, CS_LOG_WARNING,
                       "link has errors: %s reports %s, from %s",
                       fabric_port_name(fabric, port).text,
                       health_describe_errors(&tally.counts).text,
                       fabric_port_name(fabric, fabric_peer(fabric, port)).text);
}

/* Returns whether there is more to ask about the same port. */
static bool take_answer(struct session *session, struct round *round, fabric_port_id port,
                        const struct ib_mad *reply)
{
    struct ib_pma_query *query = &session->query;

    if (query->question == IB_PMA_CLEAR_NARROW) {
        struct health_tally tally = health_get_tally(round->db, round->fabric, port);

        health_tally_cleared(&tally, query->counters);
        health_put_tally(round->db, round->fabric, port, &tally);
        cs_count(round->cleared);
        return false;
    }
    if (!round->pma->read_counters(reply, query, &session->reading))
        return false;
    if (query->question == IB_PMA_READ_NARROW && (query->abilities & IB_PMA_WIDE)) {
        query->question = IB_PMA_READ_WIDE;
        return true;
    }
    record(session, round, port);
    query->question = IB_PMA_CLEAR_NARROW;
    query->counters = round->may_clear ? session->reading.nearly_full : 0;
    return query->counters != 0;
}

/* An agent may refuse what it has advertised. */
static void take_refusal(struct session *session, uint64_t status)
{
    unsigned *abilities = &session->agent.abilities;

    if (session->query.question == IB_PMA_READ_WIDE &&
        (status & UMAD_STATUS_INVALID_FIELD_MASK) == UMAD_STATUS_ATTR_NOT_SUPPORTED)
        *abilities = *abilities & IB_PMA_NARROW ? *abilities & ~(unsigned)IB_PMA_WIDE : 0;
}

/* Goes on to the next query, or ends. 'reply' is NULL if none will come. */
static void continue_session(struct session *session, struct round *round,
                             const struct ib_mad *reply)
{
    const struct fabric *fabric = round->fabric;
    fabric_port_id end = locate(fabric, session->guid);

    if (end == FABRIC_NONE) {
        session->guid = 0;
        return;
    }
    if (!reply && !session->answered_last) {
        finish(session, round, end);
        return;
    }
    session->answered_last = reply != NULL;

    fabric_port_id port =
        fabric_port_at(fabric, fabric_port(fabric, end)->node, session->query.port);
    uint64_t status = reply ? ib_get(reply->data, IB_MAD_STATUS) : 0;
    session->answered_any |=
        reply && (!status || session->query.question != IB_PMA_CLASS_PORT_INFO);
    if (status)
        take_refusal(session, status);
    else if (reply && session->query.question == IB_PMA_CLASS_PORT_INFO)
        session->agent.abilities = round->pma->read_capabilities(reply);
    else if (reply && port != FABRIC_NONE && is_live(fabric, port) &&
             take_answer(session, round, port, reply))
        return;
    turn_to_next_port(session, round, end);
}

/* ---- Rounds of sessions ---- */

struct slot {
    struct session session;
    uint32_t tid; /* its remainder by SLOTS is the slot's number */
    uint16_t attribute;
    unsigned tries;
    cs_time deadline; /* 0 unless a query is in flight */
};

struct health_poller {
    struct mai *mai;
    struct sm *sm;
    bool observes;
    struct cs_wakeup *wakeup;
    struct cs_queue *replies;
    cs_counter *sent, *unanswered;
    _Atomic cs_time interval;
    _Atomic uint64_t rate;

    struct round round; /* it has a fabric only while one is under way */
    struct slot slots[SLOTS];
    unsigned first_slot; /* they take turns */
    uint64_t *guids;     /* of the agents */
    size_t guid_count, guids_begun;
    uint16_t pkey_index;

    cs_time next_look;
    cs_time enabled_since; /* CS_NEVER if it is not */
    cs_time round_began;   /* CS_NEVER if none has since then */
    unsigned allowance;    /* of packets, until the next look */
    uint64_t unspent;      /* in millionths of a packet */

    pthread_mutex_t lock;
    struct health_polling progress;
};

static void listen_for(struct health_poller *poller, const char *name, enum mai_event event)
{
    struct mai_filter filter = {
        .name = name,
        .event = event,
        .value = {.mgmt_class = UMAD_CLASS_PERF_MGMT, .method = UMAD_METHOD_GET_RESP},
        .mask = {.mgmt_class = UINT8_MAX, .method = event == MAI_ARRIVED ? UINT8_MAX : 0},
        .queue = poller->replies,
    };

    mai_create_filter(poller->mai, &filter);
}

struct health_poller *health_poller_create(const struct sm_env *env, struct sm *sm,
                                           const struct config *config)
{
    struct health_poller *poller = cs_alloc(1, sizeof(*poller));

    poller->mai = env->mai;
    poller->sm = sm;
    poller->observes = env->observe;
    poller->wakeup = cs_wakeup_create();
    poller->replies = cs_queue_create(QUEUE_SIZE, poller->wakeup);
    poller->sent = cs_counters_get(env->counters, "pma.sent");
    poller->unanswered = cs_counters_get(env->counters, "pma.unanswered");
    poller->round = (struct round){
        .db = health_db_create(env->store, env->calendar),
        .may_clear = !env->observe,
        .log = env->log,
        .cleared = cs_counters_get(env->counters, "pma.cleared"),
        .outside_resets = cs_counters_get(env->counters, "pma.outside_resets"),
    };
    poller->enabled_since = poller->round_began = CS_NEVER;
    for (uint32_t i = 0; i < SLOTS; i++)
        poller->slots[i].tid = i;
    pthread_mutex_init(&poller->lock, NULL);
    health_poller_reconfigure(poller, config);
    listen_for(poller, "pma.replies", MAI_ARRIVED);
    listen_for(poller, "pma.returned", MAI_RETURNED);
    return poller;
}

static void drop_round(struct health_poller *poller)
{
    for (struct slot *slot = poller->slots; slot < poller->slots + SLOTS; slot++)
        *slot = (struct slot){.tid = slot->tid};
    fabric_release(poller->round.fabric);
    poller->round.fabric = NULL;
    free(poller->guids);
    poller->guids = NULL;
}

void health_poller_destroy(struct health_poller *poller)
{
    mai_destroy_queue(poller->mai, poller->replies);
    drop_round(poller);
    cs_wakeup_destroy(poller->wakeup);
    health_db_destroy(poller->round.db);
    pthread_mutex_destroy(&poller->lock);
    free(poller);
}

void health_poller_reconfigure(struct health_poller *poller, const struct config *config)
{
    poller->interval = config->health_interval;
    poller->rate = config->health_rate;
}

struct health_db *health_poller_db(struct health_poller *poller)
{
    return poller->round.db;
}

struct health_polling health_poller_progress(struct health_poller *poller)
{
    pthread_mutex_lock(&poller->lock);
    struct health_polling progress = poller->progress;
    pthread_mutex_unlock(&poller->lock);
    return progress;
}

/* Agents hear only a full member of the default partition; other packets would raise traps. */
static bool find_pkey_index(const struct fabric *fabric, uint16_t *index)
{
    const uint16_t *keys = fabric_pkeys(fabric, fabric->local_port);

    *index = 0;
    if (!keys)
        return true;
    for (; *index < fabric_pkey_count(fabric, fabric->local_port); ++*index) {
        if (keys[*index] == FABRIC_PKEY_FULL_DEFAULT)
            return true;
    }
    return false;
}

static bool may_poll(struct health_poller *poller, const struct sm_report *report)
{
    bool is_master = report->role.state == IB_SM_MASTER && report->swept_term == report->role.term;

    return poller->interval && report->fabric && (is_master || poller->observes) &&
           mai_family(poller->mai)->pma && find_pkey_index(report->fabric, &poller->pkey_index);
}

static cs_time next_round_at(const struct health_poller *poller)
{
    cs_time interval = poller->interval;

    if (poller->round_began != CS_NEVER)
        return poller->round_began + interval;
    if (poller->enabled_since != CS_NEVER)
        return poller->enabled_since + CS_MIN(interval, SETTLING);
    return CS_NEVER;
}

static void begin_round(struct health_poller *poller, struct fabric *fabric, cs_time now)
{
    poller->round.fabric = fabric_share(fabric);
    poller->round.pma = mai_family(poller->mai)->pma;
    poller->round.ports_read = 0;
    poller->round_began = now;
    poller->guids = cs_alloc(fabric->endpoint_count, sizeof(*poller->guids));
    poller->guid_count = poller->guids_begun = 0;
    FABRIC_EACH_END_PORT(port, fabric)
        poller->guids[poller->guid_count++] = fabric_port(fabric, port)->guid;
    health_db_prune(poller->round.db, fabric);
}

static void look_at_sm(struct health_poller *poller, cs_time now)
{
    struct sm_report report;

    sm_read_report(poller->sm, &report);

    bool enabled = may_poll(poller, &report);
    if (!enabled) {
        drop_round(poller);
        poller->enabled_since = poller->round_began = CS_NEVER;
    } else if (poller->enabled_since == CS_NEVER) {
        poller->enabled_since = now;
    } else if (poller->round.fabric) {
        fabric_release(poller->round.fabric);
        poller->round.fabric = fabric_share(report.fabric);
    } else if (now >= next_round_at(poller)) {
        begin_round(poller, report.fabric, now);
    }
    fabric_release(report.fabric);

    /* What a tick does not use is lost, so a pause is never followed by a burst. */
    poller->unspent += poller->rate * TICK;
    poller->allowance = report.stage ? 0 : (unsigned)(poller->unspent / CS_SECOND);
    poller->unspent %= CS_SECOND;
    poller->next_look = now + TICK;

    pthread_mutex_lock(&poller->lock);
    poller->progress.enabled = enabled;
    pthread_mutex_unlock(&poller->lock);
}

static void give_up_try(struct health_poller *poller, struct slot *slot)
{
    slot->deadline = 0;
    cs_count(poller->unanswered);
    if (slot->tries < TRIES)
        return;
    slot->tries = 0;
    continue_session(&slot->session, &poller->round, NULL);
}

static void take_reply(struct health_poller *poller, const struct ib_mad *mad)
{
    uint64_t tid = ib_get(mad->data, IB_MAD_TID_LOW);
    struct slot *slot = &poller->slots[tid % SLOTS];

    if (!slot->deadline || tid != slot->tid ||
        ib_get(mad->data, IB_MAD_ATTRIBUTE) != slot->attribute)
        return;
    if (mad->returned) {
        give_up_try(poller, slot);
    } else if (!(ib_get(mad->data, IB_MAD_STATUS) & UMAD_STATUS_BUSY)) {
        slot->deadline = 0;
        slot->tries = 0;
        continue_session(&slot->session, &poller->round, mad);
    }
}

static void send_query(struct health_poller *poller, struct slot *slot)
{
    const struct fabric *fabric = poller->round.fabric;
    fabric_port_id end = locate(fabric, slot->session.guid);
    uint8_t mad[IB_MAD_MAX];

    if (end == FABRIC_NONE) {
        slot->session.guid = 0;
        return;
    }

    struct ib_address to = {
        .lid = (uint16_t)fabric_lid_of(fabric, end),
        .qp = GSI_QP,
        .sl = fabric_port(fabric, fabric->local_port)->info.settings.sm_sl,
        .pkey_index = poller->pkey_index,
    };
    cs_time wait = FIRST_WAIT << slot->tries++;
    slot->tid += SLOTS;
    size_t length = poller->round.pma->frame(mad, &slot->session.query, slot->tid);
    slot->attribute = (uint16_t)ib_get(mad, IB_MAD_ATTRIBUTE);
    slot->deadline = poller->round.now + wait + SAFETY_NET;
    poller->allowance--;
    cs_count(poller->sent);
    mai_send(poller->mai, &to, mad, length, wait);
}

static void tend(struct health_poller *poller, struct slot *slot)
{
    if (slot->deadline && slot->deadline <= poller->round.now)
        give_up_try(poller, slot);
    while (!slot->session.guid && poller->guids_begun < poller->guid_count) {
        slot->tries = 0;
        begin_session(&slot->session, &poller->round, poller->guids[poller->guids_begun++]);
    }
    if (slot->session.guid && !slot->deadline && poller->allowance) {
        send_query(poller, slot);
        poller->first_slot = (slot->tid + 1) % SLOTS;
    }
}

static void carry_round_on(struct health_poller *poller, cs_time now)
{
    unsigned first = poller->first_slot;
    bool is_over = true;

    for (unsigned i = 0; i < SLOTS; i++) {
        struct slot *slot = &poller->slots[(first + i) % SLOTS];

        tend(poller, slot);
        is_over &= !slot->session.guid;
    }
    if (!is_over || poller->guids_begun < poller->guid_count)
        return;
    pthread_mutex_lock(&poller->lock);
    poller->progress.rounds++;
    poller->progress.ports_read = poller->round.ports_read;
    poller->progress.duration = now - poller->round_began;
    pthread_mutex_unlock(&poller->lock);
    drop_round(poller);
}

static cs_time run(void *self, cs_time now)
{
    struct health_poller *poller = self;
    struct ib_mad *mad;

    poller->round.now = now;
    if (now >= poller->next_look)
        look_at_sm(poller, now);
    while ((mad = cs_queue_pop(poller->replies))) {
        take_reply(poller, mad);
        ib_mad_release(mad);
    }
    if (poller->round.fabric)
        carry_round_on(poller, now);
    if (poller->round.fabric)
        return poller->next_look;

    cs_time idle_tick = poller->interval ? CS_MIN(poller->interval, IDLE_TICK) : IDLE_TICK;
    return CS_MAX(poller->next_look, cs_earlier(now + idle_tick, next_round_at(poller)));
}

struct cs_machine health_poller_machine(struct health_poller *poller)
{
    return (struct cs_machine){
        .name = "poller", .wakeup = poller->wakeup, .run = run, .self = poller};
}
