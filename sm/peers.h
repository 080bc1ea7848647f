/* sm/peers.h - the subnet's SMs as this one knows them, and how they rank. No I/O and no clock. */
#ifndef FM_SM_PEERS_H
#define FM_SM_PEERS_H

#include "fabric/names.h"
#include "sm/env.h"

/* Another port that has IsSM. */
struct sm_peer {
    uint64_t guid;
    fabric_lid lid;
    struct fabric_name name;
    struct fabric_route route;
    uint64_t m_key; /* of its port */
    bool answered;
    bool awaited; /* its SMInfo has been asked for */
    bool ignored; /* it has no say in the election */
    bool barred;  /* it would undo the partitions, so only `fmctl handover` gives it the subnet */
    struct ib_sm_info info;
};

/* The SMs that one sweep found, and what else the election needs from that sweep. */
struct sm_peers {
    uint64_t ticket;
    fabric_lid own_lid, own_sm_lid;
    bool serves_most;  /* its own port and most end ports have this SM as their MasterSMLID */
    bool hurried;      /* peers that were silent last time get one try only */
    bool is_tentative; /* they were not discovered: this SM may lead, but not follow one */
    bool is_unfit;     /* this SM cannot manage the fabric */
    bool has_tenants;
    uint64_t policy; /* see sm_config_digest_policy() */
    size_t served_count;
    const uint64_t *served; /* the GUIDs of this SM's live ports; they lie after 'peers' */
    size_t count;
    struct sm_peer peers[];
};

/* The election writes this, and sm/sync/ reads it, both on the election's thread. */
struct sm_view {
    const struct sm_env *env; /* but not its config, which is the sweep's */
    struct cs_log_limit *log_limit;
    struct config config;
    cs_time now;
    struct ib_sm_info self;
    bool is_stopping;
    struct sm_peers *known; /* the last that were queried; never NULL */
    bool has_other;
    struct sm_peer other; /* another master, or the SM that is expected to become it */
};

enum {
    SM_WARM_STANDBYS = 2 /* the best ones, which keep a copy of the master's state */
};

#define SM_LOG(view, level, ...) \
    cs_log_limited((view)->env->log, (view)->log_limit, (view)->now, level, __VA_ARGS__)

/* An fm marks the upper half of its ActCount, so that no other make of SM is sent its messages. */
uint32_t sm_next_act_count(uint32_t act_count);
bool sm_is_fm(const struct ib_sm_info *info);

/* Higher priority wins, then the lower GUID. */
bool sm_outranks(const struct ib_sm_info *a, const struct ib_sm_info *b);
/* Whether it answers, may become master, and has that SM_Key. */
bool sm_is_candidate(const struct sm_peer *peer, uint64_t key);
/* NULL if there is none. */
const struct sm_peer *sm_peers_find(const struct sm_peers *found, uint64_t guid);

/* By Security/AllowedManagers. */
bool sm_view_allows(const struct sm_view *view, uint64_t guid);
/* How many known standbys would take over before this one. */
unsigned sm_view_rank(const struct sm_view *view);

#endif
