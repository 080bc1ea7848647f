#include "sm/smp/batches.h"

#include "cs/alloc.h"

#include <stdlib.h>
#include <string.h>

/* A batch's request has this kind, its first member as its subject, and their count as its index.
 */
static const char batch_kind;

struct member {
    struct cs_request request;
    uint32_t order;  /* of arrival */
    uint16_t offset; /* of its data, in the SMP that was last sent */
};

struct members {
    struct member *items;
    size_t count, room;
};

struct sm_batches {
    const struct sm_env *env;
    const struct sm_requester_setup *setup;
    struct cs_dispatch *dispatch;
    struct members held;
    struct members submitted;
    struct ib_batch scratch;
    cs_counter *split;
};

struct sm_batches *sm_batches_create(const struct sm_env *env,
                                     const struct sm_requester_setup *setup,
                                     struct cs_dispatch *dispatch)
{
    struct sm_batches *batches = cs_alloc(1, sizeof(*batches));

    batches->env = env;
    batches->setup = setup;
    batches->dispatch = dispatch;
    batches->split = cs_counters_get(env->counters, "%s.batches_split", setup->name);
    return batches;
}

static void clear(struct members *members)
{
    free(members->items);
    *members = (struct members){0};
}

void sm_batches_reset(struct sm_batches *batches)
{
    clear(&batches->held);
    clear(&batches->submitted);
}

void sm_batches_destroy(struct sm_batches *batches)
{
    sm_batches_reset(batches);
    free(batches);
}

static void append(struct members *members, const struct cs_request *request)
{
    members->items =
        cs_grow(members->items, &members->room, members->count + 1, sizeof(*members->items));
    members->items[members->count] = (struct member){*request, (uint32_t)members->count, 0};
    members->count++;
}

void sm_batches_add(struct sm_batches *batches, const struct cs_request *request)
{
    if (!batches->env->family->frame_batch || request->target == CS_NO_TARGET ||
        request->most_sends)
        cs_dispatch_submit(batches->dispatch, request);
    else
        append(&batches->held, request);
}

static bool may_share(const struct ib_smp *a, const struct ib_smp *b)
{
    return a->method == b->method && a->m_key == b->m_key && a->route.hops == b->route.hops &&
           memcmp(a->route.exits + 1, b->route.exits + 1, a->route.hops) == 0;
}

/* Aims as many members as may share an SMP. */
static void aim(struct sm_batches *batches, const struct member *members, size_t count)
{
    const struct sm_requester_setup *setup = batches->setup;
    struct ib_batch *batch = &batches->scratch;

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
static size_t submit_some(struct sm_batches *batches, const struct member *members, size_t count)
{
    struct cs_request batch = {.kind = &batch_kind,
                               .target = members->request.target,
                               .subject = (uint32_t)batches->submitted.count};
    uint8_t mad[IB_MAD_MAX];

    aim(batches, members, count);
    if (batches->scratch.count > 1)
        batches->env->family->frame_batch(mad, &batches->scratch, 0);
    if (batches->scratch.count <= 1) {
        cs_dispatch_submit(batches->dispatch, &members->request);
        return 1;
    }
    for (; batch.index < batches->scratch.count; batch.index++) {
        const struct cs_request *request = &members[batch.index].request;

        append(&batches->submitted, request);
        batch.least_wait_ms = CS_MAX(batch.least_wait_ms, request->least_wait_ms);
    }
    /* The node does all of it before it answers. */
    batch.least_wait_ms += (uint16_t)batch.index;
    cs_dispatch_submit(batches->dispatch, &batch);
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

bool sm_batches_flush(struct sm_batches *batches)
{
    struct members *held = &batches->held;

    if (!held->count)
        return false;
    if (cs_dispatch_idle(batches->dispatch))
        batches->submitted.count = 0;
    qsort(held->items, held->count, sizeof(*held->items), by_target);
    for (size_t next = 0; next < held->count;)
        next += submit_some(batches, held->items + next, held->count - next);
    held->count = 0;
    return true;
}

bool sm_is_batch(const struct cs_request *request)
{
    return request->kind == &batch_kind;
}

size_t sm_batch_frame(struct sm_batches *batches, const struct cs_context *context, uint8_t *mad)
{
    const struct cs_request *batch = &context->request;
    const struct sm_requester_setup *setup = batches->setup;
    struct member *members = batches->submitted.items + batch->subject;
    struct ib_batch *aimed = &batches->scratch;

    aim(batches, members, batch->index);
    if (aimed->count != batch->index)
        return 0;
    if (setup->choose_key)
        aimed->smps[0].m_key =
            setup->choose_key(setup->owner, &members->request, sm_send_number(context));

    size_t length = batches->env->family->frame_batch(mad, aimed, context->tid);
    for (size_t i = 0; i < aimed->count; i++) {
        members[i].offset = aimed->offsets[i];
        if (aimed->smps[i].method == UMAD_METHOD_SET)
            setup->fill(setup->owner, &members[i].request, mad + members[i].offset);
    }
    return length;
}

void sm_batch_answered(struct sm_batches *batches, const struct cs_context *context,
                       const struct ib_mad *reply)
{
    const struct cs_request *batch = &context->request;
    const struct sm_requester_setup *setup = batches->setup;
    const struct member *members = batches->submitted.items + batch->subject;
    bool is_good = ib_get(reply->data, IB_SMP_STATUS) == UMAD_STATUS_SUCCESS &&
                   batches->env->family->data_offset(reply->data, reply->length);

    if (setup->key_worked)
        setup->key_worked(setup->owner, &members->request, sm_send_number(context));
    if (!is_good)
        cs_count(batches->split);
    for (const struct member *member = members; member < members + batch->index; member++) {
        if (!is_good || member->offset >= reply->length ||
            !setup->answered(setup->owner, &member->request, reply->data + member->offset))
            cs_dispatch_submit(batches->dispatch, &member->request);
    }
}

void sm_batch_unanswered(struct sm_batches *batches, const struct cs_request *batch)
{
    const struct sm_requester_setup *setup = batches->setup;
    const struct member *members = batches->submitted.items + batch->subject;

    for (uint32_t i = 0; i < batch->index; i++)
        setup->failed(setup->owner, &members[i].request, SM_NO_REPLY);
}
