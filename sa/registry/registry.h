/* sa/registry/registry.h - all that hosts have registered, following the fabric. Not locked. */
#ifndef FM_SA_REGISTRY_REGISTRY_H
#define FM_SA_REGISTRY_REGISTRY_H

#include "sa/registry/groups.h"
#include "sa/registry/services.h"
#include "sa/registry/subscriptions.h"

struct store;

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
    uint64_t posted_alias_version;
    cs_time traps_due; /* no later than the first held trap is */
};

void sa_registry_init(struct sa_registry *registry, const struct config *config, struct mai *mai,
                      struct cs_wakeup *wakeup, struct cs_counters *counters);
void sa_registry_finish(struct sa_registry *registry);

/* Takes over 'view', and drops the entries of ports that have left. NULL drops everything. */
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

#endif
