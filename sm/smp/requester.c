#include "sm/smp/requester.h"

#include "cs/alloc.h"
#include "opa/family.h"
#include "sm/smp/batches.h"

#include <stdlib.h>

/* Far more than can be in flight, so that a burst of strays does not crowd out true replies. */
enum {
    MOST_WAITING = 1024
};

struct sm_requester {
    const struct sm_env *env;
    struct sm_requester_setup setup;
    struct cs_dispatch *dispatch;
    struct sm_batches *batches;
    struct cs_queue *inbox;
    cs_counter *malformed, *busy, *refused;
};

/* Returns the length, or 0 if there is no route. */
static size_t frame(struct sm_requester *requester, const struct cs_context *context, uint8_t *mad)
{
    const struct ib_family *family = requester->env->family;
    struct ib_smp smp = {0};

    if (sm_is_batch(&context->request))
        return sm_batch_frame(requester->batches, context, mad);
    if (!requester->setup.aim(requester->setup.owner, &context->request, &smp))
        return 0;
    if (requester->setup.choose_key)
        smp.m_key = requester->setup.choose_key(requester->setup.owner, &context->request,
                                                sm_send_number(context));

    size_t length = family->frame(mad, &smp, context->tid);
    if (smp.method == UMAD_METHOD_SET)
        requester->setup.fill(requester->setup.owner, &context->request,
                              mad + family->data_offset(mad, length));
    return length;
}

static bool send_request(void *self, struct cs_context *context)
{
    static const struct ib_address directed = {.lid = IB_PERMISSIVE_LID};
    struct sm_requester *requester = self;
    uint8_t mad[IB_MAD_MAX];
    size_t length = frame(requester, context, mad);

    if (!length)
        return false;
    context->echo = requester->env->family->echo(mad);
    return mai_send(requester->env->mai, &directed, mad, length, context->wait);
}

static void give_up(void *self, const struct cs_request *request)
{
    struct sm_requester *requester = self;

    if (sm_is_batch(request))
        sm_batch_unanswered(requester->batches, request);
    else
        requester->setup.failed(requester->setup.owner, request, SM_NO_REPLY);
}

static void create_filter(struct sm_requester *requester, uint16_t attribute, enum mai_event event)
{
    bool is_response = event == MAI_ARRIVED;
    char *name =
        cs_format("%s.%s", opa_attribute_name(attribute), is_response ? "response" : "error");
    struct mai_filter filter = {
        .name = name,
        .event = event,
        .value.mgmt_class = UMAD_CLASS_SUBN_DIRECTED_ROUTE,
        .value.attribute = attribute,
        .mask = MAI_ANY_VERSION,
        .queue = requester->inbox,
    };

    /* The kernel hands a failed send back with the request's method; ibsim, with the reply's. */
    filter.value.method = UMAD_METHOD_GET_RESP;
    filter.mask.method = is_response ? UINT8_MAX : 0;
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
    requester->batches = sm_batches_create(env, &requester->setup, requester->dispatch);
    requester->inbox = cs_queue_create(MOST_WAITING, setup->wakeup);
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
    mai_delete_filters_of(requester->env->mai, requester->inbox);
    cs_queue_destroy(requester->inbox, ib_mad_release);
    sm_batches_destroy(requester->batches);
    cs_dispatch_destroy(requester->dispatch);
    free(requester);
}

struct cs_dispatch *sm_requester_dispatch(struct sm_requester *requester)
{
    return requester->dispatch;
}

void sm_requester_submit(struct sm_requester *requester, const struct cs_request *request)
{
    sm_batches_add(requester->batches, request);
}

void sm_requester_reset(struct sm_requester *requester)
{
    cs_dispatch_reset(requester->dispatch);
    sm_batches_reset(requester->batches);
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
    if (sm_is_batch(&context->request)) {
        sm_batch_answered(requester->batches, context, mad);
        return NULL;
    }
    if (status != UMAD_STATUS_SUCCESS) {
        cs_count(requester->refused);
        setup->failed(setup->owner, &context->request, status);
        return NULL;
    }
    if (setup->key_worked)
        setup->key_worked(setup->owner, &context->request, sm_send_number(context));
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
    sm_batches_flush(requester->batches);

    cs_time due = cs_dispatch_run(requester->dispatch, now);
    /* Those that it gave up may have led to others. */
    while (sm_batches_flush(requester->batches))
        due = cs_dispatch_run(requester->dispatch, now);
    return due;
}
