#include "sm/smp/requester.h"

#include "cs/alloc.h"
#include "opa/family.h"

#include <stdlib.h>
#include <string.h>

/* Far more than can be in flight, so that a burst of strays does not crowd out true replies. */
enum {
    MOST_WAITING = 1024
};

struct member {
    struct cs_request request;
    uint32_t order;  /* of arrival */
    uint16_t offset; /* of its data, in the SMP that was last sent */
};

struct members {
    struct member *items;
    size_t count, room;
};

struct sm_requester {
    const struct sm_env *env;
    struct sm_requester_setup setup;
    struct cs_dispatch *dispatch;
    struct cs_queue *inbox;
    struct members held; /* until the next flush */
    struct members submitted;
    struct ib_batch scratch;
    cs_counter *malformed, *busy, *refused, *split;
};

static unsigned send_number(const struct cs_context *context)
{
    return context->retry.sends - 1;
}

/* ---- Batches: the requests to one node in few SMPs, where the family can ----
 * The owner notices nothing: each request is still aimed, filled and answered by itself. */

/* A batch's request has this kind, its first member as its subject, and their count as its index.
 */
static const char batch_kind;

static void append(struct members *members, const struct cs_request *request)
{
    struct member member = {*request, (uint32_t)members->count, 0};

    *CS_APPEND(members->items, members->count, members->room) = member;
}

static bool may_share(const struct ib_smp *a, const struct ib_smp *b)
{
    return a->method == b->method && a->m_key == b->m_key && a->route.hops == b->route.hops &&
           memcmp(a->route.exits + 1, b->route.exits + 1, a->route.hops) == 0;
}

/* Aims as many members as may share an SMP. */
static void aim(struct sm_requester *requester, const struct member *members, size_t count)
{
    const struct sm_requester_setup *setup = &requester->setup;
    struct ib_batch *batch = &requester->scratch;

    for (batch->count = 0; batch->count < CS_MIN(count, IB_MOST_IN_BATCH); batch->count++) {
        const struct cs_request *request = &members[batch->count].request;
        struct ib_smp *smp = &batch->smps[batch->count];

        *smp = (struct ib_smp){0};
        if (request->target != members->request.target || !setup->aim(setup->owner, request, smp) ||
            !may_share(smp, batch->smps))
            return;
    }
}

/* Returns how many of the members went. */
static size_t submit_some(struct sm_requester *requester, const struct member *members,
                          size_t count)
{
    struct cs_request batch = {.kind = &batch_kind,
                               .target = members->request.target,
                               .subject = (uint32_t)requester->submitted.count};
    uint8_t mad[IB_MAD_MAX];

    aim(requester, members, count);
    if (requester->scratch.count > 1)
        requester->env->family->frame_batch(mad, &requester->scratch, 0);
    if (requester->scratch.count <= 1) {
        cs_dispatch_submit(requester->dispatch, &members->request);
        return 1;
    }
    for (; batch.index < requester->scratch.count; batch.index++) {
        const struct cs_request *request = &members[batch.index].request;

        append(&requester->submitted, request);
        batch.least_wait_ms = CS_MAX(batch.least_wait_ms, request->least_wait_ms);
    }
    /* The node does all of it before it answers. */
    batch.least_wait_ms += (uint16_t)batch.index;
    cs_dispatch_submit(requester->dispatch, &batch);
    return batch.index;
}

static int by_target(const void *left, const void *right)
{
    const struct member *a = left;
    const struct member *b = right;

    if (a->request.target != b->request.target)
        return a->request.target < b->request.target ? -1 : 1;
    return a->order < b->order ? -1 : 1;
}

/* Submits what is held. False if nothing was. */
static bool flush(struct sm_requester *requester)
{
    struct members *held = &requester->held;

    if (!held->count)
        return false;
    if (cs_dispatch_idle(requester->dispatch))
        requester->submitted.count = 0;
    qsort(held->items, held->count, sizeof(*held->items), by_target);
    for (size_t next = 0; next < held->count;)
        next += submit_some(requester, held->items + next, held->count - next);
    held->count = 0;
    return true;
}

static bool is_batch(const struct cs_request *request)
{
    return request->kind == &batch_kind;
}

/* Returns the length, or 0 if there is no route. */
static size_t frame_batch(struct sm_requester *requester, const struct cs_context *context,
                          uint8_t *mad)
{
    const struct cs_request *batch = &context->request;
    const struct sm_requester_setup *setup = &requester->setup;
    struct member *members = requester->submitted.items + batch->subject;
    struct ib_batch *aimed = &requester->scratch;

    aim(requester, members, batch->index);
    if (aimed->count != batch->index)
        return 0;
    if (setup->choose_key)
        aimed->smps[0].m_key =
            setup->choose_key(setup->owner, &members->request, send_number(context));

    size_t length = requester->env->family->frame_batch(mad, aimed, context->tid);
    for (size_t i = 0; i < aimed->count; i++) {
        members[i].offset = aimed->offsets[i];
        if (aimed->smps[i].method == UMAD_METHOD_SET)
            setup->fill(setup->owner, &members[i].request, mad + members[i].offset);
    }
    return length;
}

/* What a reply does not settle is asked again singly, since a refusal does not say whose it is. */
static void batch_answered(struct sm_requester *requester, const struct cs_context *context,
                           const struct ib_mad *reply)
{
    const struct cs_request *batch = &context->request;
    const struct sm_requester_setup *setup = &requester->setup;
    const struct member *members = requester->submitted.items + batch->subject;
    bool is_good = ib_get(reply->data, IB_SMP_STATUS) == UMAD_STATUS_SUCCESS &&
                   requester->env->family->data_offset(reply->data, reply->length);

    if (setup->key_worked)
        setup->key_worked(setup->owner, &members->request, send_number(context));
    if (!is_good)
        cs_count(requester->split);
    for (const struct member *member = members; member < members + batch->index; member++) {
        if (!is_good || member->offset >= reply->length ||
            !setup->answered(setup->owner, &member->request, reply->data + member->offset))
            cs_dispatch_submit(requester->dispatch, &member->request);
    }
}

/* ---- Sending and receiving ---- */

/* Returns the length, or 0 if there is no route. */
static size_t frame(struct sm_requester *requester, const struct cs_context *context, uint8_t *mad,
                    struct ib_address *to)
{
    const struct ib_family *family = requester->env->family;
    struct ib_smp smp = {0};

    if (is_batch(&context->request))
        return frame_batch(requester, context, mad);
    if (!requester->setup.aim(requester->setup.owner, &context->request, &smp))
        return 0;
    if (requester->setup.choose_key)
        smp.m_key = requester->setup.choose_key(requester->setup.owner, &context->request,
                                                send_number(context));

    size_t length = family->frame(mad, &smp, context->tid);
    if (smp.lid)
        to->lid = (uint16_t)smp.lid;
    if (smp.method == UMAD_METHOD_SET)
        requester->setup.fill(requester->setup.owner, &context->request,
                              mad + family->data_offset(mad, length));
    return length;
}

static bool send_request(void *self, struct cs_context *context)
{
    struct ib_address to = {.lid = IB_PERMISSIVE_LID};
    struct sm_requester *requester = self;
    uint8_t mad[IB_MAD_MAX];
    size_t length = frame(requester, context, mad, &to);

    if (!length)
        return false;
    context->echo = requester->env->family->echo(mad);
    return mai_send(requester->env->mai, &to, mad, length, context->wait);
}

static void give_up(void *self, const struct cs_request *request)
{
    struct sm_requester *requester = self;
    const struct sm_requester_setup *setup = &requester->setup;

    if (!is_batch(request)) {
        setup->failed(setup->owner, request, SM_NO_REPLY);
        return;
    }
    for (uint32_t i = 0; i < request->index; i++)
        setup->failed(setup->owner, &requester->submitted.items[request->subject + i].request,
                      SM_NO_REPLY);
}

static void create_filter(struct sm_requester *requester, uint16_t attribute, enum mai_event event)
{
    bool is_response = event == MAI_ARRIVED;
    const struct sm_requester_setup *setup = &requester->setup;
    char *name =
        cs_format("%s.%s", setup->shares_attributes ? setup->name : opa_attribute_name(attribute),
                  is_response ? "response" : "error");
    struct mai_filter filter = {
        .name = name,
        .event = event,
        .value.mgmt_class = UMAD_CLASS_SUBN_LID_ROUTED,
        .value.attribute = attribute,
        .mask = MAI_ANY_VERSION,
        .queue = requester->inbox,
    };

    filter.mask.mgmt_class =
        (uint8_t) ~(UMAD_CLASS_SUBN_LID_ROUTED ^ UMAD_CLASS_SUBN_DIRECTED_ROUTE);
    /* The kernel hands a failed send back with the request's method; ibsim, with the reply's. */
    filter.value.method = UMAD_METHOD_GET_RESP;
    filter.mask.method = is_response ? UINT8_MAX : 0;
    filter.value.tid_space = (uint8_t)setup->tid_space;
    filter.mask.tid_space = setup->shares_attributes ? UINT8_MAX : 0;
    mai_create_filter(requester->env->mai, &filter);
    free(name);
}

struct sm_requester *sm_requester_create(const struct sm_env *env,
                                         const struct sm_requester_setup *setup)
{
    struct sm_requester *requester = cs_alloc(1, sizeof(*requester));
    const struct config *config = &env->config;
    struct cs_dispatch_setup dispatch = {
        .name = setup->name,
        .counters = env->counters,
        .limits.retry.step = config->min_resp_timeout,
        .limits.retry.timeout = config->resp_timeout,
        .limits.retry.attempts = (unsigned)config->max_attempts,
        .limits.total = (unsigned)config->max_parallel,
        .limits.per_target = (unsigned)config->max_per_node,
        .tid_space = setup->tid_space,
        .seed = env->seed + setup->tid_space,
        .owner = requester,
        .send = send_request,
        .give_up = give_up,
    };

    requester->env = env;
    requester->setup = *setup;
    requester->dispatch = cs_dispatch_create(&dispatch);
    requester->inbox = cs_queue_create(MOST_WAITING, setup->wakeup);
    requester->split = cs_counters_get(env->counters, "%s.batches_split", setup->name);
    requester->malformed = cs_counters_get(env->counters, "%s.malformed", setup->name);
    requester->busy = cs_counters_get(env->counters, "%s.busy", setup->name);
    requester->refused = cs_counters_get(env->counters, "%s.refused", setup->name);
    for (size_t i = 0; i < setup->attribute_count; i++) {
        create_filter(requester, setup->attributes[i], MAI_ARRIVED);
        create_filter(requester, setup->attributes[i], MAI_RETURNED);
    }
    return requester;
}

void sm_requester_destroy(struct sm_requester *requester)
{
    mai_destroy_queue(requester->env->mai, requester->inbox);
    free(requester->held.items);
    free(requester->submitted.items);
    cs_dispatch_destroy(requester->dispatch);
    free(requester);
}

struct cs_dispatch *sm_requester_dispatch(struct sm_requester *requester)
{
    return requester->dispatch;
}

void sm_requester_submit(struct sm_requester *requester, const struct cs_request *request)
{
    if (!requester->env->family->frame_batch || request->target == CS_NO_TARGET ||
        request->most_sends)
        cs_dispatch_submit(requester->dispatch, request);
    else
        append(&requester->held, request);
}

void sm_requester_reset(struct sm_requester *requester)
{
    cs_dispatch_reset(requester->dispatch);
    free(requester->held.items);
    free(requester->submitted.items);
    requester->held = requester->submitted = (struct members){0};
}

/* Passes a reply to the owner. If it is of no use, returns the counter that says why. */
static cs_counter *pass_on(struct sm_requester *requester, const struct cs_context *context,
                           const struct ib_mad *mad)
{
    const struct sm_requester_setup *setup = &requester->setup;
    const struct ib_family *family = requester->env->family;
    uint16_t status = ib_get(mad->data, IB_SMP_STATUS);
    size_t data = family->data_offset(mad->data, mad->length);

    if (family->echo(mad->data) != context->echo)
        return requester->malformed;
    if (status == UMAD_STATUS_BUSY)
        return requester->busy;
    if (is_batch(&context->request)) {
        batch_answered(requester, context, mad);
        return NULL;
    }
    if (status != UMAD_STATUS_SUCCESS) {
        cs_count(requester->refused);
        setup->failed(setup->owner, &context->request, status);
        return NULL;
    }
    if (setup->key_worked)
        setup->key_worked(setup->owner, &context->request, send_number(context));
    if (!data || !setup->answered(setup->owner, &context->request, mad->data + data))
        return requester->malformed;
    return NULL;
}

static void handle(struct sm_requester *requester, const struct ib_mad *mad, cs_time now)
{
    struct cs_dispatch *dispatch = requester->dispatch;
    struct cs_context *context = cs_dispatch_match(dispatch, ib_get(mad->data, IB_MAD_TID_LOW));

    if (!context)
        return;
    if (mad->returned) {
        cs_dispatch_returned(dispatch, context, now);
        return;
    }

    cs_counter *useless = pass_on(requester, context, mad);
    if (useless) {
        cs_count(useless);
        cs_dispatch_postpone(dispatch, context);
    } else {
        cs_dispatch_answered(dispatch, context, now);
    }
}

cs_time sm_requester_run(struct sm_requester *requester, cs_time now)
{
    struct ib_mad *mad;

    /* Bounded, so that a flood cannot hold the thread; what is left has signalled the wakeup. */
    for (unsigned i = 0; i < MOST_WAITING && (mad = cs_queue_pop(requester->inbox)); i++) {
        handle(requester, mad, now);
        ib_mad_release(mad);
    }

    cs_time due = cs_dispatch_run(requester->dispatch, now);
    /* Batching a large fabric's LFTs takes seconds. Requests that were sent by this 'now' would be
     * overdue at once, so they go in the next turn. */
    return flush(requester) ? now : due;
}
