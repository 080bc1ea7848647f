#include "health/poller.h"

#include "cs/alloc.h"
#include "health/pma_session.h"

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
};

struct slot {
    struct health_pma_session session;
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

    struct health_round round; /* it has a fabric only while one is under way */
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
    poller->round = (struct health_round){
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
    poller->guids = cs_alloc(fabric->port_count, sizeof(*poller->guids));
    poller->guid_count = poller->guids_begun = 0;
    FABRIC_EACH_PORT(port, fabric) {
        if (fabric_is_end_port(fabric, port))
            poller->guids[poller->guid_count++] = fabric->ports[port].guid;
    }
    health_db_prune(poller->round.db, fabric);
}

static void end_round(struct health_poller *poller, cs_time now)
{
    pthread_mutex_lock(&poller->lock);
    poller->progress.rounds++;
    poller->progress.ports_read = poller->round.ports_read;
    poller->progress.duration = now - poller->round_began;
    pthread_mutex_unlock(&poller->lock);
    drop_round(poller);
}

/* What a tick does not use is lost, so a pause is never followed by a burst. */
static void renew_allowance(struct health_poller *poller, bool sweep_is_busy)
{
    poller->unspent += poller->rate * TICK;
    poller->allowance = sweep_is_busy ? 0 : (unsigned)(poller->unspent / CS_SECOND);
    poller->unspent %= CS_SECOND;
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
    renew_allowance(poller, report.stage != NULL);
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
    health_pma_session_go_on(&slot->session, &poller->round, NULL);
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
        health_pma_session_go_on(&slot->session, &poller->round, mad);
    }
}

static void send_query(struct health_poller *poller, struct slot *slot)
{
    const struct fabric *fabric = poller->round.fabric;
    uint8_t mad[IB_MAD_MAX];
    struct ib_address to = {
        .lid = (uint16_t)health_pma_session_lid(&slot->session, &poller->round),
        .qp = GSI_QP,
        .sl = fabric->ports[fabric->local_port].info.settings.sm_sl,
        .pkey_index = poller->pkey_index,
    };

    if (!to.lid)
        return;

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
        health_pma_session_begin(&slot->session, &poller->round,
                                 poller->guids[poller->guids_begun++]);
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
    if (is_over && poller->guids_begun == poller->guid_count)
        end_round(poller, now);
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
