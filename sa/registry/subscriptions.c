#include "sa/registry/registry.h"

#include "cs/alloc.h"
#include "cs/request/dispatch.h"
#include "sa/registry/journal.h"

#include <string.h>

enum {
    MOST_REPORTS = 1 << 16,
    MOST_IN_FLIGHT = 256,
    TID_SPACE = 15,
    ATTEMPTS = 3,
};
#define REPORT_TIMEOUT (500 * CS_MS)

struct report {
    struct sa_notice notice;
    bool opa;
    struct ib_address to;
    uint64_t serial; /* of the subscription, whose slot may have passed to another */
    uint64_t guid;   /* of the subscriber's port */
};

static void set_waiting(struct sa_subscriptions *subscriptions, uint64_t guid, uint32_t count)
{
    if (count)
        cs_map_put(&subscriptions->waiting_by_guid, guid, count);
    else
        cs_map_remove(&subscriptions->waiting_by_guid, guid);
}

static bool send_report(void *self, struct cs_context *context)
{
    struct sa_subscriptions *subscriptions = self;
    const struct report *report = subscriptions->reports.items[context->request.subject];
    uint8_t mad[IB_MAD_SIZE] = {0};

    sa_notice_frame(&report->notice, report->opa, mad);
    ib_put(mad, IB_MAD_TID_LOW, context->tid);
    return mai_send(subscriptions->mai, &report->to, mad, sizeof(mad), context->wait);
}

static void conclude(struct sa_subscriptions *subscriptions, const struct cs_request *request,
                     bool answered)
{
    const struct report *report = subscriptions->reports.items[request->subject];
    struct sa_subscription *subscription = sa_slots_at(&subscriptions->slots, request->target);

    if (subscription && subscription->serial == report->serial)
        subscription->unanswered = !answered;
    subscriptions->has_silent |= !answered;
    set_waiting(subscriptions, report->guid,
                sa_count_of(&subscriptions->waiting_by_guid, report->guid) - 1);
    sa_slots_remove(&subscriptions->reports, request->subject);
}

static void give_up(void *self, const struct cs_request *request)
{
    conclude(self, request, false);
}

static void take_replies_of(struct sa_subscriptions *subscriptions, const char *name,
                            enum mai_event event, uint8_t method)
{
    struct mai_filter filter = {
        .name = name,
        .event = event,
        .value = {.mgmt_class = UMAD_CLASS_SUBN_ADM, .method = method},
        .mask = {.mgmt_class = UINT8_MAX, .method = UINT8_MAX},
        .queue = subscriptions->replies,
    };

    mai_create_filter(subscriptions->mai, &filter);
}

void sa_subscriptions_init(struct sa_subscriptions *subscriptions, struct mai *mai,
                           struct cs_wakeup *wakeup, struct cs_counters *counters)
{
    /* One at a time to each subscriber, so that it learns of events in their order. */
    const struct cs_dispatch_setup setup = {
        .name = "report",
        .counters = counters,
        .limits = {{.timeout = REPORT_TIMEOUT, .attempts = ATTEMPTS}, MOST_IN_FLIGHT, 1},
        .has_flow_control = true,
        .tid_space = TID_SPACE,
        .owner = subscriptions,
        .send = send_report,
        .give_up = give_up,
    };

    *subscriptions = (struct sa_subscriptions){
        .mai = mai,
        .replies = cs_queue_create(MOST_IN_FLIGHT, wakeup),
        .dispatch = cs_dispatch_create(&setup),
        .overflowed = cs_counters_get(counters, "report.overflowed"),
    };
    take_replies_of(subscriptions, "Report.reply", MAI_ARRIVED, UMAD_METHOD_REPORT_RESP);
    take_replies_of(subscriptions, "Report.returned", MAI_RETURNED, UMAD_METHOD_REPORT);
}

void sa_subscriptions_finish(struct sa_subscriptions *subscriptions)
{
    sa_subscriptions_clear(subscriptions);
    mai_destroy_queue(subscriptions->mai, subscriptions->replies);
    cs_dispatch_destroy(subscriptions->dispatch);
}

void sa_subscriptions_add(struct sa_subscriptions *subscriptions,
                          const struct sa_subscription *subscription)
{
    struct sa_subscription *copy = cs_copy(subscription, 1, sizeof(*copy));
    struct sa_stored_subscription stored = {copy->endport->guid, copy->number, copy->inform,
                                            copy->address,       copy->pkey,   copy->trusted};

    sa_journal_subscription(subscriptions->journal, &stored, true);
    copy->serial = ++subscriptions->serials;
    copy->endport->subscriptions++;
    sa_index_add(&subscriptions->by_guid, copy->endport->guid,
                 sa_slots_add(&subscriptions->slots, copy));
}

void sa_subscriptions_remove(struct sa_subscriptions *subscriptions, uint32_t slot)
{
    const struct sa_subscription *subscription = subscriptions->slots.items[slot];
    struct sa_stored_subscription stored = {subscription->endport->guid, subscription->number,
                                            .inform = subscription->inform};

    subscription->endport->subscriptions--;
    sa_journal_subscription(subscriptions->journal, &stored, false);
    sa_index_remove(&subscriptions->by_guid, subscription->endport->guid, slot);
    sa_slots_remove(&subscriptions->slots, slot);
}

void sa_subscriptions_drop(struct sa_subscriptions *subscriptions, const struct sa_endport *endport)
{
    SA_EACH_INDEXED(slot, &subscriptions->by_guid, endport->guid)
        sa_subscriptions_remove(subscriptions, slot);
}

void sa_subscriptions_clear(struct sa_subscriptions *subscriptions)
{
    subscriptions->journal = NULL;
    cs_dispatch_reset(subscriptions->dispatch);
    sa_slots_clear(&subscriptions->reports);
    cs_map_clear(&subscriptions->waiting_by_guid);
    sa_slots_clear(&subscriptions->slots);
    sa_index_clear(&subscriptions->by_guid);
}

static bool is_type_wanted(const struct sa_subscription *subscription, const uint8_t *notice)
{
    static const struct {
        ib_field wanted; /* all ones for any */
        ib_field actual;
    } pairs[] = {
        {SA_INFORM_TYPE, IB_NOTICE_TYPE},
        {SA_INFORM_TRAP, IB_NOTICE_TRAP},
        {SA_INFORM_PRODUCER, IB_NOTICE_PRODUCER},
    };
    bool generic = ib_get(notice, IB_NOTICE_GENERIC);

    for (size_t i = 0; i < CS_COUNT(pairs); i++) {
        uint64_t wanted = ib_get(subscription->inform, pairs[i].wanted);

        if (wanted != ib_field_mask(pairs[i].wanted) && wanted != ib_get(notice, pairs[i].actual))
            return false;
    }
    if (generic && sa_is_security_trap(ib_get(notice, IB_NOTICE_TRAP)) && !subscription->trusted)
        return false;
    return generic == (ib_get(subscription->inform, SA_INFORM_GENERIC) != 0);
}

/* A subscriber may name the issuer, or the port or group that the event is about. */
static bool is_source_wanted(const uint8_t *inform, const struct sa_view *view,
                             const struct sa_event *event)
{
    uint64_t first = ib_get(inform, SA_INFORM_FIRST_LID);
    uint64_t last = CS_MAX(first, ib_get(inform, SA_INFORM_LAST_LID));
    uint64_t issuer = ib_get(event->notice.ib, IB_NOTICE_ISSUER_LID);
    uint64_t subject = event->port == FABRIC_NONE ? issuer : sa_lid_of(view, event->port);

    if (ib_get(inform, SA_GID_PREFIX) || ib_get(inform, SA_GID_GUID))
        return memcmp(inform, event->notice.ib + SA_NOTICE_ISSUER_AT, SA_GID_SIZE) == 0 ||
               memcmp(inform, event->notice.ib + SA_NOTICE_SUBJECT_AT, SA_GID_SIZE) == 0;
    return first == IB_PERMISSIVE_LID || (issuer >= first && issuer <= last) ||
           (subject >= first && subject <= last);
}

static void queue_report(struct sa_subscriptions *subscriptions, uint32_t slot,
                         const struct sa_view *view, const struct sa_event *event)
{
    const struct sa_subscription *subscription = subscriptions->slots.items[slot];
    fabric_port_id port = sa_find_guid(NULL, view, subscription->endport->guid);

    if (port == FABRIC_NONE || !(event->group ? sa_can_see_group(view, port, event->group)
                                              : sa_can_see(view, port, event->port)))
        return;

    /* A port may queue only as many Reports as still fit, so slow ones cannot crowd out others. */
    uint64_t guid = subscription->endport->guid;
    uint32_t waiting = sa_count_of(&subscriptions->waiting_by_guid, guid);
    if (waiting >= MOST_REPORTS - sa_slots_count(&subscriptions->reports)) {
        cs_count(subscriptions->overflowed);
        return;
    }

    struct report *report = cs_alloc(1, sizeof(*report));
    *report =
        (struct report){.to = subscription->address, .serial = subscription->serial, .guid = guid};
    set_waiting(subscriptions, guid, waiting + 1);
    report->notice = event->notice;
    report->opa = ib_get(subscription->inform, SA_INFORM_IS_OPA);
    if (fabric_find_lid(view->fabric, report->to.lid) != port)
        report->to.lid = (uint16_t)sa_lid_of(view, port);

    struct cs_request request = {.target = slot,
                                 .subject = sa_slots_add(&subscriptions->reports, report)};
    cs_dispatch_submit(subscriptions->dispatch, &request);
}

void sa_subscriptions_publish(struct sa_subscriptions *subscriptions, const struct sa_view *view,
                              const struct sa_event *event)
{
    SA_EACH_ITEM(const struct sa_subscription, subscription, slot, &subscriptions->slots) {
        if (!subscription->endport->gone && is_type_wanted(subscription, event->notice.ib) &&
            is_source_wanted(subscription->inform, view, event))
            queue_report(subscriptions, slot, view, event);
    }
}

cs_time sa_subscriptions_run(struct sa_subscriptions *subscriptions, cs_time now)
{
    struct ib_mad *mad;

    while ((mad = cs_queue_pop(subscriptions->replies))) {
        struct cs_context *context =
            cs_dispatch_match(subscriptions->dispatch, (uint32_t)ib_get(mad->data, IB_MAD_TID_LOW));

        if (context && mad->returned) {
            cs_dispatch_returned(subscriptions->dispatch, context, now);
        } else if (context) {
            conclude(subscriptions, &context->request, true);
            cs_dispatch_answered(subscriptions->dispatch, context, now);
        }
        ib_mad_release(mad);
    }

    cs_time due = cs_dispatch_run(subscriptions->dispatch, now);
    /* A subscriber that was silent gets another chance with the next event. */
    if (cs_dispatch_idle(subscriptions->dispatch) && subscriptions->has_silent) {
        cs_dispatch_reset(subscriptions->dispatch);
        subscriptions->has_silent = false;
    }
    return due;
}
