/* sa/registry/registry.h - all that hosts have registered, following the fabric. Not locked. */
#ifndef FM_SA_REGISTRY_REGISTRY_H
#define FM_SA_REGISTRY_REGISTRY_H

#include "cs/clock.h"
#include "mai/mai.h"
#include "sa/registry/endports.h"
#include "store/store.h"

/* groups.c: the registry of multicast groups: their members and MLIDs. Who may join is decided
 * elsewhere. Starts zeroed. Not locked. */

struct sa_member {
    uint64_t guid; /* may be an alias */
    struct sa_endport *endport;
    struct sa_endport *registrar; /* against whose limit it counts; another port for a proxy join */
    uint8_t join_state;
    bool proxy;
};

struct sa_group {
    uint8_t record[SA_MEMBER_SIZE]; /* with no member's fields */
    bool permanent;
    uint32_t slot;
    size_t member_count;
    struct sa_member *members;

    /* Private. */
    size_t capacity;
    size_t full_members;
    struct cs_map by_guid;
};

struct sa_groups {
    struct sa_slots slots;
    struct sa_endports *endports; /* each has its own members listed */

    /* Told of each group that is created or ends; may be NULL. */
    void (*announce)(void *listener, uint16_t trap, const struct sa_group *group);
    void *listener;
    struct store *journal; /* gets each change; may be NULL */

    /* Private. */
    struct sa_index by_mgid;
    struct sa_index by_mlid;
    struct cs_map shared_mlids;
    struct sa_mlid *mlids;
    size_t mlid_capacity;
    size_t first_free;
};

struct sa_group *sa_find_group(const struct sa_groups *groups, const uint8_t *mgid);
/* One of the groups that have this MLID, or NULL. */
struct sa_group *sa_find_group_at(const struct sa_groups *groups, uint16_t mlid);
/* Half of the MLIDs are set aside for the partitions, in equal parts. The rest go to whoever asks
 * first, until the requester has four times as many as are left. Returns whether it may take
 * another, and adds the work done to 'cost'. */
bool sa_may_take_mlid(const struct sa_groups *groups, const struct sa_view *view, uint16_t pkey,
                      const struct sa_endport *requester, uint64_t *cost);
/* Gives the record one of the first 'mlid_count' MLIDs. NULL if none is left. */
struct sa_group *sa_groups_add(struct sa_groups *groups, const uint8_t *record, size_t mlid_count);
/* The same, with the record's own MLID. NULL if that is not one of them. */
struct sa_group *sa_groups_restore(struct sa_groups *groups, const uint8_t *record,
                                   size_t mlid_count);
/* Adds one that is not a member yet. The group stays, even without a full member. */
void sa_groups_restore_member(struct sa_groups *groups, struct sa_group *group,
                              struct sa_member member);
struct sa_member *sa_find_member(const struct sa_group *group, uint64_t guid);
/* Whether the port may be told of a group whose MGID it has not named. */
bool sa_can_see_group(const struct sa_view *view, fabric_port_id port,
                      const struct sa_group *group);
/* Adds or replaces the member, or removes it if its join state is 0. That may end the group. */
void sa_groups_put_member(struct sa_groups *groups, struct sa_group *group,
                          struct sa_member member);

/* Removes the members whose GUID no longer belongs to their end port, whose registrar is gone, or
 * whose port lacks the group's P_Key. */
void sa_groups_purge(struct sa_groups *groups, const struct sa_view *view);
/* The same for the end ports at these slots. */
void sa_groups_purge_ports(struct sa_groups *groups, const struct sa_view *view,
                           const struct sa_numbers *slots);
/* Ends those that have no full member, and are not permanent. */
void sa_groups_end_empty(struct sa_groups *groups);
/* As the sweep is given them. */
struct fabric_table *sa_memberships_of(const struct sa_endport *endport);
/* Sends no trap, and leaves the journal's records as they are. */
void sa_groups_clear(struct sa_groups *groups);

/* services.c: the registry of services and their leases. Starts zeroed. Not locked. */

struct sa_service {
    uint8_t record[SA_SERVICE_SIZE];
    cs_time expires;
    struct sa_endport *registrar; /* whose limit it counts against */
    struct sa_endport *provider;  /* the port that its GID names, or else the registrar */
};

struct sa_services {
    struct store *journal; /* gets each change; may be NULL */
    struct sa_slots slots;
    struct sa_index by_identity;
    struct sa_index by_name;
    struct sa_index by_registrar, by_provider;
    cs_time next_check; /* when a lease may next end; meaningless while there are none */
};

/* The slot of the service with this record's id, GID and partition, or SA_NO_SLOT. */
uint32_t sa_find_service(const struct sa_services *services, const uint8_t *record);
/* What 'by_name' files the record under. */
uint64_t sa_service_name_hash(const uint8_t *record);
bool sa_service_has_key(const uint8_t *record);

void sa_services_add(struct sa_services *services, const struct sa_service *service);
void sa_services_remove(struct sa_services *services, uint32_t slot);
/* Removes those whose lease is over. */
void sa_services_purge(struct sa_services *services, cs_time now);
/* Removes those that the port has registered or provides. */
void sa_services_drop(struct sa_services *services, const struct sa_endport *endport);
/* Leaves the journal's records as they are. */
void sa_services_clear(struct sa_services *services);

static inline cs_time sa_services_due(const struct sa_services *services)
{
    return sa_slots_count(&services->slots) ? services->next_check : CS_NEVER;
}

/* subscriptions.c: InformInfo subscriptions, and pending Reports. Not locked. */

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
void sa_subscriptions_drop(struct sa_subscriptions *subscriptions,
                           const struct sa_endport *endport);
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

/* registry.c: all of these together. */

struct sa_registry {
    const struct config *config;
    struct store *store;  /* NULL keeps nothing */
    struct sa_view *view; /* NULL while this SM is not master */
    struct sa_endports endports;
    struct sa_groups groups;
    struct sa_services services;
    struct sa_subscriptions subscriptions;
    uint32_t assigned_mgids;
    const struct policy_partition *without_mlid; /* one whose broadcast group got none, or NULL */

    /* Private. */
    bool lacks_static_groups; /* for want of an MLID */
    struct sa_updates draft;  /* of the next batch */
    cs_time traps_due;        /* no later than the first held trap is */
};

void sa_registry_init(struct sa_registry *registry, const struct config *config, struct mai *mai,
                      struct cs_wakeup *wakeup, struct cs_counters *counters);
void sa_registry_finish(struct sa_registry *registry);

/* Takes over 'view', and drops the entries of ports that have left, at the cost of what differs
 * from the last one. NULL drops everything. */
void sa_registry_adopt(struct sa_registry *registry, struct sa_view *view, cs_time now);

/* Tells subscribers that a GUID of the port has come into service, or gone out of it. */
void sa_registry_announce_guid(struct sa_registry *registry, uint16_t trap, fabric_port_id port,
                               uint64_t guid);
/* A trap 144 is held until a view has the capabilities that it announces, but not for ever. */
void sa_registry_forward_trap(struct sa_registry *registry, const uint8_t notice[SA_TRAP_SIZE],
                              cs_time now);
/* Forwards the held traps whose time is up. Returns when it is next due. */
cs_time sa_registry_release_traps(struct sa_registry *registry, cs_time now);

/* Whether members or aliases have changed since the last batch. */
bool sa_registry_has_news(const struct sa_registry *registry);
struct sa_updates *sa_registry_make_updates(struct sa_registry *registry);

/* static_groups.c: the multicast groups that exist without members: each partition's IPoIB
 * broadcast group, and those that the config lists. */

/* The group's record as the config wants it, without an MLID. False if the partition that ports
 * know by 'pkey' is to have none; the record then has only its MGID and P_Key. */
bool sa_describe_broadcast(const struct sa_view *view, uint16_t pkey, uint8_t *record);
/* Creates those that are missing. The registry has a view. */
void sa_add_static_groups(struct sa_registry *registry);
/* Gives the groups what the new config says where the old one said something else. They keep their
 * MLIDs and members. One whose partition has lost IPoIB now ends with its last member. */
void sa_revise_groups(struct sa_registry *registry, const struct sa_view *before,
                      const struct sa_view *after);
/* The part of that for the listed groups. */
void sa_revise_listed_groups(struct sa_registry *registry, const struct sa_view *before,
                             const struct sa_view *after);
/* Revises a stored record, given its partition's stored broadcast group or NULL. */
void sa_revise_stored_group(const struct sa_view *view, const uint8_t *old_broadcast,
                            uint8_t *record);

/* Whether a reload changes what the members of the partition's groups were told when they joined.
 * They learn of it only if they are asked to reregister. 'pkey' is as the config has it. */
bool sa_members_must_rejoin(const struct config *before, const struct config *after, uint16_t pkey);

#endif
