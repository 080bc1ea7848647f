#include "sm/sync/takeover.h"

#include "cs/alloc.h"
#include "fabric/concerns.h"
#include "sa/registry/journal.h"
#include "sm/admission/guard.h"
#include "sm/facts.h"
#include "sm/lid_cache.h"

#include <stdlib.h>
#include <string.h>

/* What is known of the SM with a given LID. */
enum trust {
    UNKNOWN_SM,
    WAS_FOLLOWED, /* the store has its registrations, but it has led since without us */
    IS_SUCCEEDED,
    IS_OURS, /* this SM, or one that has no say */
};

static void trust_each(uint8_t *trust, uint64_t lids, enum trust level)
{
    for (; lids; lids >>= SM_LID_BITS)
        trust[(uint16_t)lids] = (uint8_t)level;
}

/* A predecessor that still runs was only out of sight, as when both hang on a leaf that reboots. */
static uint8_t *gather_trust(const struct sm_pass *pass, bool is_new_term)
{
    const struct fabric_port *own = &pass->fabric->ports[pass->fabric->local_port];
    struct sm_list sms = sm_election_list(pass->memory->election);
    uint8_t *trust = cs_alloc(UINT16_MAX + 1, 1);

    if (is_new_term && pass->role.freshness.is_recent)
        memset(trust, WAS_FOLLOWED, UINT16_MAX + 1);
    for (size_t i = 0; i < sms.count; i++) {
        const struct sm_peer *peer = &sms.items[i].peer;

        if (peer->answered && sm_lids_include(pass->role.freshness.lids, peer->lid))
            trust[(uint16_t)peer->lid] = WAS_FOLLOWED;
        if (peer->ignored)
            trust[(uint16_t)peer->lid] = IS_OURS;
    }
    free(sms.items);
    trust_each(trust, sm_fact(pass->env->store, SM_FACT_PREDECESSORS), IS_SUCCEEDED);
    trust[(uint16_t)pass->memory->stranger_lid] = IS_OURS;
    trust[0] = trust[(uint16_t)own->info.settings.lid] = IS_OURS;
    trust[sm_lid_cache_find(pass->memory->leases, own->guid)] = IS_OURS;
    return trust;
}

static bool names_another_sm_than_before(const struct sm_pass *pass, fabric_port_id id,
                                         bool same_term)
{
    const struct fabric_port *before = same_term ? sm_pass_port_before(pass, id) : NULL;

    return pass->ports[id].found_active && pass->ports[id].read &&
           fabric_is_end_port(pass->fabric, id) &&
           (!before ||
            before->info.settings.sm_lid != pass->fabric->ports[id].info.settings.sm_lid);
}

/* Returns the least trust that a port has called on. */
static enum trust mark_outdated(struct sm_pass *pass, bool same_term, bool is_new_term)
{
    const struct fabric_port *own = &pass->fabric->ports[pass->fabric->local_port];
    enum trust least = IS_OURS;
    uint8_t *trust = NULL;

    FABRIC_EACH_PORT(id, pass->fabric) {
        struct fabric_port *port = &pass->fabric->ports[id];

        if (port->info.settings.sm_lid == own->info.settings.lid ||
            !names_another_sm_than_before(pass, id, same_term))
            continue;
        if (!trust)
            trust = gather_trust(pass, is_new_term);

        enum trust level = trust[(uint16_t)port->info.settings.sm_lid];
        least = CS_MIN(least, level);
        if (level == UNKNOWN_SM) {
            port->outdated = port->inherited = true;
            port->epoch = pass->memory->epoch;
        }
    }
    free(trust);
    return least;
}

static bool is_outdated(const void *fabric, uint64_t guid)
{
    const struct fabric *model = fabric;
    fabric_port_id port = fabric_find_port(model, guid);

    return port != FABRIC_NONE && model->ports[port].outdated &&
           model->ports[port].info.settings.sm_lid !=
               model->ports[model->local_port].info.settings.lid;
}

/* Of the end port that answers for the hold's place; 0 if that is out of sight. */
static uint64_t guid_at(const struct fabric *fabric, const struct fabric_concern *concern)
{
    fabric_port_id port = fabric_find_place(fabric, &concern->near);

    return port == FABRIC_NONE ? 0 : fabric->ports[fabric_end_port_of(fabric, port)].guid;
}

static void doubt_holds(struct sm_pass *pass, bool is_new_term)
{
    struct sm_holds *holds = &pass->memory->guard->holds;

    sm_holds_refresh(holds, pass->now);
    for (size_t i = 0; i < holds->count; i++) {
        uint64_t guid = guid_at(pass->fabric, &holds->items[i].concern);

        if (guid ? is_outdated(pass->fabric, guid) : is_new_term)
            sm_holds_doubt(holds, &holds->items[i], true, pass->now);
    }
}

static void name_doubted_holds(struct sm_pass *pass)
{
    const struct sm_holds *holds = &pass->memory->guard->holds;

    for (size_t i = 0; i < holds->count; i++) {
        const struct fabric_concern *concern = &holds->items[i].concern;

        if (holds->items[i].is_doubted)
            fabric_findings_add(&pass->problems, FABRIC_NOTICE, FINDING_HOLD_MAY_BE_STALE,
                                "%s is held as %s, but another master has run since, and may have "
                                "ended that; end the hold, or give its order again to keep it",
                                fabric_concern_subject(pass->fabric, concern).text,
                                fabric_concern_name(concern->kind));
    }
}

static void begin_term(struct sm_pass *pass)
{
    const struct sm_freshness *freshness = &pass->role.freshness;
    struct store *store = pass->env->store;
    uint64_t lids = sm_fact(store, SM_FACT_PREDECESSORS);

    for (uint64_t more = freshness->lids; more && !freshness->was_cut_off; more >>= SM_LID_BITS)
        lids = sm_lids_with(lids, (uint16_t)more);
    sm_fact_set(store, SM_FACT_PREDECESSORS, lids);
    /* Another make of SM has had the last word on routes and keys. */
    if (freshness->is_of_foreign) {
        sm_fact_set(store, SM_FACT_DRIFTING, false);
        sm_fact_set(store, SM_FACT_TENANTS, SM_TENANTS_UNKNOWN);
    }
    pass->memory->balance.drifting =
        pass->env->config.rebalance_rate && sm_fact(store, SM_FACT_DRIFTING);
    sm_flap_recall(pass->memory->guard->flap, pass->now);
    pass->memory->succeeded_term = pass->term;
    pass->memory->stranger_lid = 0;
}

void sm_take_over(struct sm_pass *pass, bool same_term)
{
    const struct sm_freshness *freshness = &pass->role.freshness;
    struct sm_memory *memory = pass->memory;
    struct store *store = pass->env->store;
    bool is_new_term = pass->term != memory->succeeded_term;

    if (is_new_term)
        begin_term(pass);

    enum trust least = mark_outdated(pass, same_term, is_new_term);
    bool missed_policy = is_new_term && freshness->missed_policy;
    if (least == UNKNOWN_SM) {
        sa_journal_forget(store, is_outdated, pass->fabric);
        doubt_holds(pass, is_new_term);
    }
    /* Even a current copy may lack the last moment. But a policy that was still being written, or
     * is to be rolled back, need not agree with the ports. */
    struct sm_policy_status policy = sm_policy_status(memory->policy);
    bool checks_copy = missed_policy || (policy.is_applied && !policy.trial_ends);
    if (least < (checks_copy ? IS_OURS : IS_SUCCEEDED) &&
        !(is_new_term && freshness->is_of_foreign))
        sm_policy_doubt(memory->policy,
                        least == IS_SUCCEEDED && !missed_policy ? SM_DOUBT_SLIGHT
                                                                : SM_DOUBT_UNCHECKED,
                        missed_policy);
    sm_policy_lead(memory->policy, pass->now);
    pass->doubt = sm_policy_status(memory->policy).doubt;
    pass->undoes_partitions = pass->env->config.undoes_partitions && !pass->doubt;
    name_doubted_holds(pass);
}

bool sm_runs_by_policy(struct sm_pass *pass)
{
    bool is_current = sm_policy_serial(pass->memory->policy) == pass->memory->policy_serial;

    pass->sweep_again |= !is_current;
    return is_current;
}

void sm_takeover_conclude(const struct sm_pass *pass)
{
    if (pass->term)
        sm_policy_note_sweep(pass->memory->policy, pass->memory->policy_serial,
                             !pass->problems.faults);
    if (pass->term && !pass->has_blind_spot)
        sm_fact_set(pass->env->store, SM_FACT_PREDECESSORS, 0);
}

struct merger {
    struct sm_memory *memory;
    struct store *offer;
    cs_time now;
};

static bool was_served(const struct merger *merger, const struct fabric_concern *concern)
{
    return sm_lid_cache_is_stored(merger->offer, guid_at(merger->memory->fabric, concern));
}

static void merge_hold(void *context, const struct fabric_concern *concern)
{
    const struct merger *merger = context;
    struct sm_holds *holds = &merger->memory->guard->holds;
    struct sm_hold *hold = sm_holds_find(holds, concern->kind, &concern->near);

    if (!was_served(merger, concern))
        return;
    if (hold)
        sm_holds_doubt(holds, hold, false, merger->now);
    else
        sm_holds_add(holds, merger->memory->fabric, concern, merger->now);
}

/* What is still in doubt where the other master served was ended there. */
static void merge_holds(struct merger *merger)
{
    struct sm_holds *holds = &merger->memory->guard->holds;

    sm_holds_refresh(holds, merger->now);
    sm_each_stored_hold(merger->offer, merge_hold, merger);
    for (size_t i = holds->count; i-- > 0;) {
        if (holds->items[i].is_doubted && was_served(merger, &holds->items[i].concern))
            sm_holds_lift(holds, merger->memory->fabric, &holds->items[i],
                          "that was ended while the subnet was split", merger->now);
    }
}

bool sm_merge_offer(struct sm_memory *memory, cs_time now)
{
    struct store *offer = sm_election_take_offer(memory->election);
    struct store *store = memory->env->store;

    if (!offer)
        return false;
    if (!store_count(offer, STORE_LEASE)) {
        sm_policy_merge(memory->policy, offer, false);
        store_destroy(offer);
        return false;
    }
    cs_log(memory->env->log, CS_LOG_INFO,
           "the holds and registrations of the other part of the subnet are taken in");
    merge_holds(&(struct merger){memory, offer, now});
    sm_policy_merge(memory->policy, offer, true);
    sm_fact_set(store, SM_FACT_TENANTS,
                CS_MAX(sm_fact(store, SM_FACT_TENANTS), sm_fact(offer, SM_FACT_TENANTS)));
    sa_exchange_post_offer(memory->env->exchange, offer);
    return true;
}
