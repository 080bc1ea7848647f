#include "cs/request/dispatch.h"

#include "cs/alloc.h"
#include "cs/request/backlog.h"

#include <stdlib.h>

struct window {
    unsigned size;
    unsigned used; /* by first sends only, so that silent nodes do not close it */
    unsigned replies_since_growth;
    bool has_seen_loss;
    cs_time shrunk_at;
};

struct cs_dispatch {
    struct cs_dispatch_setup setup;
    struct cs_pool *pool;
    struct cs_backlog *backlog;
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
    dispatch->pool = cs_pool_create(setup->limits.total, setup->tid_space);
    dispatch->backlog = cs_backlog_create(setup->limits.per_target);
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
    cs_backlog_destroy(dispatch->backlog);
    cs_pool_destroy(dispatch->pool);
    free(dispatch);
}

void cs_dispatch_submit(struct cs_dispatch *dispatch, const struct cs_request *request)
{
    cs_backlog_add(dispatch->backlog, request);
}

void cs_dispatch_reset(struct cs_dispatch *dispatch)
{
    struct cs_context *context = NULL;

    while ((context = cs_pool_next(dispatch->pool, context)))
        cs_pool_give(dispatch->pool, context);
    cs_backlog_clear(dispatch->backlog);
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
    leave_window(dispatch, context);
    cs_backlog_finish(dispatch->backlog, context->request.target);
    cs_pool_give(dispatch->pool, context);
}

static void set_deadline(struct cs_dispatch *dispatch, struct cs_context *context, cs_time deadline)
{
    context->deadline = deadline;
    dispatch->next_deadline = cs_earlier(dispatch->next_deadline, deadline);
}

static struct cs_target *target_of(struct cs_dispatch *dispatch, const struct cs_context *context)
{
    return cs_backlog_target(dispatch->backlog, context->request.target);
}

static cs_time last_try_wait(const struct cs_dispatch *dispatch)
{
    return CS_MAX(CS_LAST_TRY, cs_retry_budget(&dispatch->setup.limits.retry));
}

/* The wait for the context's next send, or 0 if there is to be none. */
static cs_time next_wait(struct cs_dispatch *dispatch, struct cs_context *context)
{
    const struct cs_target *target = target_of(dispatch, context);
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
    struct cs_target *target = target_of(dispatch, context);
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
        cs_pool_renew(dispatch->pool, context);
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
    while ((context = cs_pool_next(dispatch->pool, context))) {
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
           cs_pool_used(dispatch->pool) < dispatch->setup.limits.total;
}

cs_time cs_dispatch_run(struct cs_dispatch *dispatch, cs_time now)
{
    struct cs_request request;

    if (now >= dispatch->next_deadline)
        age(dispatch, now);
    while (has_room(dispatch) && cs_backlog_take(dispatch->backlog, &request)) {
        struct cs_context *context = cs_pool_take(dispatch->pool);

        context->request = request;
        context->first_sent = now;
        context->in_window = true;
        dispatch->window.used++;
        send_or_give_up(dispatch, context, now);
    }
    if (!cs_pool_used(dispatch->pool))
        dispatch->next_deadline = CS_NEVER;
    return dispatch->next_deadline;
}

struct cs_context *cs_dispatch_match(struct cs_dispatch *dispatch, uint32_t tid)
{
    struct cs_context *context = cs_pool_find(dispatch->pool, tid);

    if (!context)
        cs_count(dispatch->count.late);
    return context;
}

void cs_dispatch_answered(struct cs_dispatch *dispatch, struct cs_context *context, cs_time now)
{
    struct cs_target *target = target_of(dispatch, context);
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
    return cs_pool_used(dispatch->pool) - dispatch->window.used;
}

bool cs_dispatch_clogged(const struct cs_dispatch *dispatch)
{
    const struct cs_context *context = NULL;
    unsigned total = dispatch->setup.limits.total;
    unsigned brief = 0;

    if (cs_dispatch_stragglers(dispatch) < total || !cs_backlog_waiting(dispatch->backlog))
        return false;
    while ((context = cs_pool_next(dispatch->pool, context)))
        brief += context->request.most_sends > 0;
    return 2 * brief <= total;
}

bool cs_dispatch_idle(const struct cs_dispatch *dispatch)
{
    return !cs_pool_used(dispatch->pool) && !cs_backlog_waiting(dispatch->backlog);
}

struct cs_dispatch_totals cs_dispatch_totals(const struct cs_dispatch *dispatch)
{
    return dispatch->totals;
}
