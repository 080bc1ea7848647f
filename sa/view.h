/* sa/view.h - a snapshot of the fabric, indexed for queries: above all, which ports can talk to
 * each other by their P_Key tables. Any thread may read one, but only one may make the next. */
#ifndef FM_SA_VIEW_H
#define FM_SA_VIEW_H

#include "config/config.h"
#include "fabric/changes.h"
#include "ib/family.h"
#include "policy/policy.h"

/* The lowest of some values, and how many have it. */
struct sa_least {
    uint32_t value, count;
};

struct sa_view {
    const struct config *config;
    const struct ib_family *family;
    struct fabric *fabric;
    uint16_t trunk_mtu; /* what every link between switches carries */
    size_t mlid_count;  /* what every switch can forward */
    struct fabric_changes routers;
    const struct policy_partition *widest; /* the first with the largest MTU for IPoIB, or NULL */

    /* Private. */
    struct config own_config;
    atomic_uint references;
    struct fabric_pages keys;  /* for each endpoint */
    struct fabric_pages draft; /* of those; it passes to the next view */
    struct sa_least mtus, mft_capacities;
};

/* Shares 'config' and 'fabric'. */
struct sa_view *sa_view_of(const struct config *config, const struct ib_family *family,
                           struct fabric *fabric);
/* The same for a later snapshot, at the cost of what differs from that of 'last', which may be NULL
 * and stays good. */
struct sa_view *sa_view_after(struct sa_view *last, const struct config *config,
                              const struct ib_family *family, struct fabric *fabric);
struct sa_view *sa_view_share(struct sa_view *view);
/* Accepts NULL. */
void sa_view_release(struct sa_view *view);

/* The membership bit of 'pkey' does not count in these two. The first gives the port's entry for
 * the partition, the full one if it has both, or 0. Two limited members cannot talk. */
uint16_t sa_key_held(const struct sa_view *view, fabric_port_id port, uint16_t pkey);
bool sa_can_talk_in(const struct sa_view *view, fabric_port_id a, fabric_port_id b, uint16_t pkey);
/* The first entry of a's table in which the two can talk, or 0. One for management comes last. */
uint16_t sa_common_pkey(const struct sa_view *view, fabric_port_id a, fabric_port_id b);
/* Whether 'requester' may learn of the end port 'port'. */
bool sa_can_see(const struct sa_view *view, fabric_port_id requester, fabric_port_id port);

/* Whether the family keeps a partition for management. */
static inline bool sa_has_management(const struct sa_view *view)
{
    return view->family->application_pkey != FABRIC_PKEY_DEFAULT;
}

static inline bool sa_is_for_management(const struct sa_view *view, uint16_t pkey)
{
    return sa_has_management(view) && (pkey & FABRIC_PKEY_BASE) == FABRIC_PKEY_DEFAULT;
}

/* Whether it does, and the port is a full member. */
bool sa_may_manage(const struct sa_view *view, fabric_port_id port);

/* Ports may know the default partition by another key than the config does: see 'application_pkey'
 * in ib/family.h. These take and give the ports' keys. */
uint16_t sa_pkey_of(const struct sa_view *view, const struct policy_partition *partition);
/* NULL if the config has none with that key. */
const struct policy_partition *sa_partition_of(const struct sa_view *view, uint16_t pkey);
/* NULL if neither the config nor the family names it. */
const char *sa_partition_name(const struct sa_view *view, uint16_t pkey);
/* 'service_id' may be NULL. */
struct policy_choice sa_class_of_path(const struct sa_view *view, uint16_t pkey,
                                      const uint64_t *service_id);
/* Takes an MCMemberRecord. */
struct policy_choice sa_class_of_group(const struct sa_view *view, const uint8_t *record);

static inline fabric_lid sa_lid_of(const struct sa_view *view, fabric_port_id port)
{
    return fabric_lid_of(view->fabric, fabric_end_port_of(view->fabric, port));
}

/* Whether it is an end port that owns the LID which it reports. */
static inline bool sa_is_addressed(const struct sa_view *view, fabric_port_id port)
{
    return fabric_find_lid(view->fabric, fabric_lid_of(view->fabric, port)) == port;
}

/* Hosts may go on using the default prefix, whatever the subnet's is. */
static inline bool sa_is_own_prefix(const struct sa_view *view, uint64_t prefix)
{
    return prefix == view->config->prefix || prefix == FABRIC_DEFAULT_PREFIX;
}

#endif
