/* sa/registry/subscriptions.h - InformInfo subscriptions, and pending Reports. Not locked. */
#ifndef FM_SA_REGISTRY_SUBSCRIPTIONS_H
#define FM_SA_REGISTRY_SUBSCRIPTIONS_H

#include "mai/mai.h"
#include "sa/registry/groups.h"
#include "sa/wire/notice.h"

struct sa_subscription {
    uint8_t inform[SA_INFORM_SIZE];
    struct sa_endport *endport;
    struct ib_address address; /* where the request came from */
    uint16_t pkey;             /* in which it came, since another SM has other indexes */
    uint16_t number;           /* InformInfoRecord's Enum */
    bool trusted;
    bool unanswered; /* its last Report was */
    uint64_t serial;
};

struct sa_subscriptions {
    struct store *journal; /* gets each change; may be NULL */
    struct sa_slots slots;
    struct sa_index by_guid;

    /* Private. */
    uint64_t serials;
    struct mai *mai;
    struct cs_queue *replies;
    struct cs_dispatch *dispatch;
    struct sa_slots reports;
    struct cs_map waiting_by_guid; /* how many of them are for each port */
    bool has_silent;
    cs_counter *overflowed;
};

/* Installs filters, which signal 'wakeup'. */
void sa_subscriptions_init(struct sa_subscriptions *subscriptions, struct mai *mai,
                           struct cs_wakeup *wakeup, struct cs_counters *counters);
void sa_subscriptions_finish(struct sa_subscriptions *subscriptions);

void sa_subscriptions_add(struct sa_subscriptions *subscriptions,
                          const struct sa_subscription *subscription);
void sa_subscriptions_remove(struct sa_subscriptions *subscriptions, uint32_t slot);
/* Removes those of end ports that are gone. */
void sa_subscriptions_purge(struct sa_subscriptions *subscriptions);
/* Leaves the journal's records as they are. */
void sa_subscriptions_clear(struct sa_subscriptions *subscriptions);

struct sa_event {
    struct sa_notice notice;
    /* It is about one of these, which a subscriber must be able to see. */
    fabric_port_id port;
    const struct sa_group *group;
};

/* Queues a Report for each subscriber that wants the event and may know of it. */
void sa_subscriptions_publish(struct sa_subscriptions *subscriptions, const struct sa_view *view,
                              const struct sa_event *event);
/* Sends and resends Reports. Returns when it is next due. */
cs_time sa_subscriptions_run(struct sa_subscriptions *subscriptions, cs_time now);

/* Such traps show keys. */
static inline bool sa_is_security_trap(uint64_t trap)
{
    return trap >= UMAD_SM_BAD_MKEY_TRAP && trap <= UMAD_SM_BAD_SWITCH_PKEY_TRAP;
}

#endif
