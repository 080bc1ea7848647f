#include "cs/request/dispatch.h"

#include "cs/alloc.h"
#include "cs/map.h"

#include <stdlib.h>

/* ---- How long each send waits for its reply ---- */

enum {
    JITTER_PERCENT = 20
};

static cs_time retry_budget(const struct cs_retry_policy *policy)
{
    return policy->timeout * policy->attempts;
}

static cs_time stepped_wait(const struct cs_retry *retry, const struct cs_retry_policy *policy,
                            struct cs_random *random)
{
    cs_time nominal = policy->step * retry->sends;
    cs_time jitter = nominal * JITTER_PERCENT / 100;
    cs_time wait = nominal - jitter + cs_random_below(random, 2 * jitter);
    cs_time left = retry_budget(policy) - retry->spent;

    return wait <= left ? wait : CS_MAX(left, policy->step);
}

cs_time cs_retry_next(struct cs_retry *retry, const struct cs_retry_policy *policy, cs_time least,
                      struct cs_random *random)
{
    bool spent =
        policy->step ? retry->spent >= retry_budget(policy) : retry->sends >= policy->attempts;

    if (spent)
        return 0;
    retry->sends++;

    cs_time wait = policy->step ? stepped_wait(retry, policy, random) : policy->timeout;
    wait = CS_MAX(wait, least);
    retry->spent += wait;
    return wait;
}

/* ---- The pool: a fixed number of contexts, found by a hash of their transaction id ---- */

struct pool {
    struct cs_context *contexts;
    struct cs_context *free;
    struct cs_map by_tid;
    unsigned size;
    unsigned used;
    uint32_t space;
    uint32_t serial;
};

static void pool_init(struct pool *pool, unsigned size, unsigned space)
{
    pool->size = size;
    pool->space = space;
    pool->contexts = cs_alloc(size, sizeof(*pool->contexts));
    for (unsigned i = size; i > 0; i--) {
        pool->contexts[i - 1].next = pool->free;
        pool->free = &pool->contexts[i - 1];
    }
}

static void hash_with_fresh_id(struct pool *pool, struct cs_context *context)
{
    pool->serial = (pool->serial + 1) % (1U << CS_TID_SERIAL_BITS);
    context->tid = pool->space << CS_TID_SERIAL_BITS | pool->serial;
    cs_map_put(&pool->by_tid, context->tid, (uint32_t)(context - pool->contexts));
}

/* A zeroed context with a fresh id. One must be free. */
static struct cs_context *pool_take(struct pool *pool)
{
    struct cs_context *context = pool->free;

    pool->free = context->next;
    pool->used++;
    *context = (struct cs_context){.in_use = true};
    hash_with_fresh_id(pool, context);
    return context;
}

static void pool_give(struct pool *pool, struct cs_context *context)
{
    cs_map_remove(&pool->by_tid, context->tid);
    context->in_use = false;
    context->next = pool->free;
    pool->free = context;
    pool->used--;
}

/* Walks the contexts in use, starting from NULL. Giving the current one back is allowed. */
static struct cs_context *pool_next(const struct pool *pool, const struct cs_context *after)
{
    for (size_t i = after ? (size_t)(after - pool->contexts) + 1 : 0; i < pool->size; i++) {
        if (pool->contexts[i].in_use)
            return &pool->contexts[i];
    }
    return NULL;
}

/* ---- The backlog: in order for each node, and round robin across nodes ---- */

/* Entries and FIFOs are linked by index, and index 0 of each is unused: zeroed lists are empty. */
enum {
    END = 0,
    UNKNOWN_FIFO = 1,
    FIRST_NODE_FIFO = 2,
};

enum {
    MOST_IDLE_ENTRIES = 4096
};

struct entry {
    struct cs_request request;
    uint32_t next;
};

/* What has been learnt about one node since the backlog was last cleared. */
struct target {
    cs_time last_answer;
    cs_time least_wait;
    bool has_answered;
    bool silent;
};

/* The requests for one node. */
struct fifo {
    struct target target;
    uint32_t first;
    uint32_t last;
    uint32_t next_in_turn;
    unsigned taken;
    bool has_turn;
};

struct backlog {
    unsigned per_target; /* does not apply to CS_NO_TARGET */
    struct entry *entries;
    size_t entry_capacity;
    uint32_t entries_made;
    uint32_t free_entry;
    struct fifo *fifos;
    size_t fifo_capacity;
    uint32_t first_turn;
    uint32_t last_turn;
    size_t waiting;
};

static void backlog_clear(struct backlog *backlog)
{
    free(backlog->entries);
    free(backlog->fifos);
    *backlog = (struct backlog){.per_target = backlog->per_target};
}

static uint32_t fifo_of(uint32_t target)
{
    return target == CS_NO_TARGET ? UNKNOWN_FIFO : FIRST_NODE_FIFO + target;
}

static void offer_turn(struct backlog *backlog, uint32_t id)
{
    struct fifo *fifo = &backlog->fifos[id];
    bool has_room = id == UNKNOWN_FIFO || fifo->taken < backlog->per_target;

    if (fifo->has_turn || fifo->first == END || !has_room)
        return;
    fifo->has_turn = true;
    fifo->next_in_turn = END;
    if (backlog->first_turn == END)
        backlog->first_turn = id;
    else
        backlog->fifos[backlog->last_turn].next_in_turn = id;
    backlog->last_turn = id;
}

static uint32_t new_entry(struct backlog *backlog)
{
    uint32_t id = backlog->free_entry;

    if (id != END) {
        backlog->free_entry = backlog->entries[id].next;
        return id;
    }
    id = ++backlog->entries_made;
    backlog->entries =
        cs_grow_raw(backlog->entries, &backlog->entry_capacity, id + 1, sizeof(*backlog->entries));
    return id;
}

static void backlog_add(struct backlog *backlog, const struct cs_request *request)
{
    uint32_t fifo_id = fifo_of(request->target);
    uint32_t entry = new_entry(backlog);

    backlog->fifos =
        cs_grow(backlog->fifos, &backlog->fifo_capacity, fifo_id + 1, sizeof(*backlog->fifos));

    struct fifo *fifo = &backlog->fifos[fifo_id];
    backlog->entries[entry] = (struct entry){.request = *request, .next = END};
    if (fifo->first == END)
        fifo->first = entry;
    else
        backlog->entries[fifo->last].next = entry;
    fifo->last = entry;
    backlog->waiting++;
    offer_turn(backlog, fifo_id);
}

/* A bring-up queues every LFT block, and its later stages need that memory. */
static void drop_idle_entries(struct backlog *backlog)
{
    if (backlog->waiting || backlog->entry_capacity <= MOST_IDLE_ENTRIES)
        return;
    free(backlog->entries);
    backlog->entries = NULL;
    backlog->entry_capacity = backlog->entries_made = 0;
    backlog->free_entry = END;
}

/* The next request whose node has room; false if there is none. */
static bool backlog_take(struct backlog *backlog, struct cs_request *request)
{
    uint32_t fifo_id = backlog->first_turn;

    if (fifo_id == END)
        return false;

    struct fifo *fifo = &backlog->fifos[fifo_id];
    uint32_t entry = fifo->first;

    *request = backlog->entries[entry].request;
    fifo->first = backlog->entries[entry].next;
    backlog->entries[entry].next = backlog->free_entry;
    backlog->free_entry = entry;
    backlog->waiting--;
    drop_idle_entries(backlog);

    backlog->first_turn = fifo->next_in_turn;
    fifo->has_turn = false;
    fifo->taken++;
    offer_turn(backlog, fifo_id);
    return true;
}

/* ---- The window ---- */

struct window {
    unsigned size;
    unsigned used; /* by first sends only, so that silent nodes do not close it */
    unsigned replies_since_growth;
    bool has_seen_loss;
    cs_time shrunk_at;
};

struct cs_dispatch {
    struct cs_dispatch_setup setup;
    struct pool pool;
    struct backlog backlog;
    struct cs_random random;
    struct window window;
    cs_time next_deadline; /* no context's is earlier */
    struct cs_dispatch_totals totals;
    struct {
        cs_counter *sent, *resent, *send_failed, *timed_out, *aged, *gave_up, *late, *shrunk;
    } count;
};

static unsigned least_window(const struct cs_dispatch *dispatch)
{
    if (dispatch->setup.has_flow_control)
        return dispatch->setup.limits.total;
    return CS_MIN(CS_LEAST_WINDOW, dispatch->setup.limits.total);
}

struct cs_dispatch *cs_dispatch_create(const struct cs_dispatch_setup *setup)
{
    struct cs_dispatch *dispatch = cs_alloc(1, sizeof(*dispatch));
    struct cs_counters *counters = setup->counters;

    dispatch->setup = *setup;
    pool_init(&dispatch->pool, setup->limits.total, setup->tid_space);
    dispatch->backlog.per_target = setup->limits.per_target;
    dispatch->random.state = setup->seed;
    dispatch->count.sent = cs_counters_get(counters, "%s.sent", setup->name);
    dispatch->count.resent = cs_counters_get(counters, "%s.resent", setup->name);
    dispatch->count.send_failed = cs_counters_get(counters, "%s.send_failed", setup->name);
    dispatch->count.timed_out = cs_counters_get(counters, "%s.timed_out", setup->name);
    dispatch->count.aged = cs_counters_get(counters, "%s.aged", setup->name);
    dispatch->count.gave_up = cs_counters_get(counters, "%s.gave_up", setup->name);
    dispatch->count.late = cs_counters_get(counters, "%s.late_or_duplicate", setup->name);
    dispatch->count.shrunk = cs_counters_get(counters, "%s.window_shrunk", setup->name);
    cs_dispatch_reset(dispatch);
    return dispatch;
}

void cs_dispatch_destroy(struct cs_dispatch *dispatch)
{
    backlog_clear(&dispatch->backlog);
    cs_map_clear(&dispatch->pool.by_tid);
    free(dispatch->pool.contexts);
    free(dispatch);
}

void cs_dispatch_submit(struct cs_dispatch *dispatch, const struct cs_request *request)
{
    backlog_add(&dispatch->backlog, request);
}

void cs_dispatch_reset(struct cs_dispatch *dispatch)
{
    struct cs_context *context = NULL;

    while ((context = pool_next(&dispatch->pool, context)))
        pool_give(&dispatch->pool, context);
    backlog_clear(&dispatch->backlog);
    dispatch->window = (struct window){.size = least_window(dispatch)};
    dispatch->next_deadline = CS_NEVER;
}

static void grow_window(struct cs_dispatch *dispatch)
{
    struct window *window = &dispatch->window;

    if (window->has_seen_loss && ++window->replies_since_growth < window->size)
        return;
    window->replies_since_growth = 0;
    window->size = CS_MIN(window->size + 1, dispatch->setup.limits.total);
}

static void shrink_window(struct cs_dispatch *dispatch, const struct cs_context *lost, cs_time now)
{
    struct window *window = &dispatch->window;

    /* One overflow drops many packets; it counts once. */
    if (window->has_seen_loss && lost->first_sent < window->shrunk_at)
        return;
    window->size = CS_MAX(window->size / 2, least_window(dispatch));
    window->has_seen_loss = true;
    window->shrunk_at = now;
    cs_count(dispatch->count.shrunk);
}

static void leave_window(struct cs_dispatch *dispatch, struct cs_context *context)
{
    dispatch->window.used -= context->in_window;
    context->in_window = false;
}

static void release(struct cs_dispatch *dispatch, struct cs_context *context)
{
    uint32_t fifo = fifo_of(context->request.target);

    leave_window(dispatch, context);
    dispatch->backlog.fifos[fifo].taken--;
    offer_turn(&dispatch->backlog, fifo);
    pool_give(&dispatch->pool, context);
}

static void set_deadline(struct cs_dispatch *dispatch, struct cs_context *context, cs_time deadline)
{
    context->deadline = deadline;
    dispatch->next_deadline = cs_earlier(dispatch->next_deadline, deadline);
}

/* Valid until the next submission. */
static struct target *target_of(struct cs_dispatch *dispatch, const struct cs_context *context)
{
    return &dispatch->backlog.fifos[fifo_of(context->request.target)].target;
}

static cs_time last_try_wait(const struct cs_dispatch *dispatch)
{
    return CS_MAX(CS_LAST_TRY, retry_budget(&dispatch->setup.limits.retry));
}

/* The wait for the context's next send, or 0 if there is to be none. */
static cs_time next_wait(struct cs_dispatch *dispatch, struct cs_context *context)
{
    const struct target *target = target_of(dispatch, context);
    cs_time least = CS_MAX(target->least_wait, context->request.least_wait_ms * CS_MS);

    if (target->silent ||
        (context->request.most_sends && context->retry.sends >= context->request.most_sends))
        return 0;

    cs_time wait =
        cs_retry_next(&context->retry, &dispatch->setup.limits.retry, least, &dispatch->random);
    if (wait || context->had_last_try || context->request.most_sends)
        return wait;
    context->had_last_try = true;
    return last_try_wait(dispatch);
}

static void give_up(struct cs_dispatch *dispatch, struct cs_context *context)
{
    struct cs_request request = context->request;
    struct target *target = target_of(dispatch, context);
    bool heard_meanwhile = target->has_answered && target->last_answer > context->first_sent;

    /* The rest of a silent node's requests then fail at once. */
    if (request.target != CS_NO_TARGET && context->had_last_try && !heard_meanwhile)
        target->silent = true;
    release(dispatch, context);
    cs_count(dispatch->count.gave_up);
    dispatch->setup.give_up(dispatch->setup.owner, &request);
}

static void send_or_give_up(struct cs_dispatch *dispatch, struct cs_context *context, cs_time now)
{
    bool is_resend = context->retry.sends > 0;

    context->wait = next_wait(dispatch, context);
    if (!context->wait) {
        give_up(dispatch, context);
        return;
    }
    if (is_resend) {
        leave_window(dispatch, context);
        /* A reply to the old id is no longer found. */
        cs_map_remove(&dispatch->pool.by_tid, context->tid);
        hash_with_fresh_id(&dispatch->pool, context);
        dispatch->totals.resends++;
        cs_count(dispatch->count.resent);
    }
    dispatch->totals.sends++;
    cs_count(dispatch->count.sent);
    context->sent = now;
    if (dispatch->setup.send(dispatch->setup.owner, context)) {
        context->reply_possible = true;
        set_deadline(dispatch, context, now + context->wait + CS_SAFETY_NET);
    } else {
        cs_count(dispatch->count.send_failed);
        cs_dispatch_postpone(dispatch, context);
    }
}

static void age(struct cs_dispatch *dispatch, cs_time now)
{
    struct cs_context *context = NULL;

    dispatch->next_deadline = CS_NEVER;
    while ((context = pool_next(&dispatch->pool, context))) {
        if (context->deadline > now) {
            set_deadline(dispatch, context, context->deadline);
            continue;
        }
        if (context->reply_possible)
            cs_count(dispatch->count.aged);
        send_or_give_up(dispatch, context, now);
    }
}

static bool has_room(const struct cs_dispatch *dispatch)
{
    return dispatch->window.used < dispatch->window.size &&
           dispatch->pool.used < dispatch->setup.limits.total;
}

cs_time cs_dispatch_run(struct cs_dispatch *dispatch, cs_time now)
{
    struct cs_request request;

    if (now >= dispatch->next_deadline)
        age(dispatch, now);
    while (has_room(dispatch) && backlog_take(&dispatch->backlog, &request)) {
        struct cs_context *context = pool_take(&dispatch->pool);

        context->request = request;
        context->first_sent = now;
        context->in_window = true;
        dispatch->window.used++;
        send_or_give_up(dispatch, context, now);
    }
    if (!dispatch->pool.used)
        dispatch->next_deadline = CS_NEVER;
    return dispatch->next_deadline;
}

struct cs_context *cs_dispatch_match(struct cs_dispatch *dispatch, uint32_t tid)
{
    uint32_t index = cs_map_get(&dispatch->pool.by_tid, tid);

    if (index != CS_MAP_NONE)
        return &dispatch->pool.contexts[index];
    cs_count(dispatch->count.late);
    return NULL;
}

void cs_dispatch_answered(struct cs_dispatch *dispatch, struct cs_context *context, cs_time now)
{
    struct target *target = target_of(dispatch, context);
    bool was_resent = !context->in_window;

    target->has_answered = true;
    target->last_answer = now;
    if (was_resent && context->request.target != CS_NO_TARGET) {
        /* If the node is slow, its later requests should not time out first. */
        cs_time patience = CS_MIN(2 * (now - context->sent), last_try_wait(dispatch));

        target->least_wait = CS_MAX(target->least_wait, patience);
    }

    /* Only an answered resend tells loss from a dead node. */
    if (was_resent)
        shrink_window(dispatch, context, now);
    else
        grow_window(dispatch);
    release(dispatch, context);
}

void cs_dispatch_returned(struct cs_dispatch *dispatch, struct cs_context *context, cs_time now)
{
    cs_count(dispatch->count.timed_out);
    send_or_give_up(dispatch, context, now);
}

void cs_dispatch_postpone(struct cs_dispatch *dispatch, struct cs_context *context)
{
    context->reply_possible = false;
    set_deadline(dispatch, context, context->sent + context->wait);
}

unsigned cs_dispatch_stragglers(const struct cs_dispatch *dispatch)
{
    return dispatch->pool.used - dispatch->window.used;
}

bool cs_dispatch_clogged(const struct cs_dispatch *dispatch)
{
    const struct cs_context *context = NULL;
    unsigned total = dispatch->setup.limits.total;
    unsigned brief = 0;

    if (cs_dispatch_stragglers(dispatch) < total || !dispatch->backlog.waiting)
        return false;
    while ((context = pool_next(&dispatch->pool, context)))
        brief += context->request.most_sends > 0;
    return 2 * brief <= total;
}

bool cs_dispatch_idle(const struct cs_dispatch *dispatch)
{
    return !dispatch->pool.used && !dispatch->backlog.waiting;
}

struct cs_dispatch_totals cs_dispatch_totals(const struct cs_dispatch *dispatch)
{
    return dispatch->totals;
}
