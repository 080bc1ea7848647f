/* Holds the store against ports that another master has served. Each live port names the SM that
 * served it last. If the store is not that SM's, it may be out of date there. */
#include "sm/jobs/jobs.h"

#include "cs/alloc.h"
#include "sa/registry/journal.h"
#include "sm/admission/admission.h"
#include "sm/discover/discover.h"
#include "sm/facts.h"
#include "sm/policy/in_force.h"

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
static uint8_t *gather_trust(const struct sm_sweep *sweep, bool is_new_term)
{
    const struct fabric_port *own = fabric_port(sweep->fabric, sweep->fabric->local_port);
    struct sm_list roster = sm_election_list(sweep->parts.election);
    uint8_t *trust = cs_alloc(UINT16_MAX + 1, 1);

    if (is_new_term && sweep->role.freshness.is_recent)
        memset(trust, WAS_FOLLOWED, UINT16_MAX + 1);
    for (size_t i = 0; i < roster.count; i++) {
        const struct sm_peer *peer = &roster.items[i].peer;

        if (peer->answered && sm_lids_include(sweep->role.freshness.lids, peer->lid))
            trust[(uint16_t)peer->lid] = WAS_FOLLOWED;
        if (peer->ignored)
            trust[(uint16_t)peer->lid] = IS_OURS;
    }
    free(roster.items);
    trust_each(trust, sm_fact(sweep->env->store, SM_FACT_PREDECESSORS), IS_SUCCEEDED);
    trust[(uint16_t)sweep->parts.mastership->stranger_lid] = IS_OURS;
    trust[0] = trust[(uint16_t)own->info.settings.lid] = IS_OURS;
    trust[sm_lid_cache_find(sweep->plan->lid_cache, own->guid)] = IS_OURS;
    return trust;
}

static bool names_another_sm_than_before(const struct sm_sweep *sweep, fabric_port_id id)
{
    const struct fabric_port *before = sm_is_same_term(sweep) ? sm_port_before(sweep, id) : NULL;

    return fabric_port(sweep->fabric, id)->found_active && fabric_port(sweep->fabric, id)->read &&
           fabric_is_end_port(sweep->fabric, id) &&
           (!before ||
            before->info.settings.sm_lid != fabric_port(sweep->fabric, id)->info.settings.sm_lid);
}

/* Returns the least trust that a port has called on. */
static enum trust mark_outdated(struct sm_sweep *sweep, bool is_new_term)
{
    fabric_lid own = fabric_lid_of(sweep->fabric, sweep->fabric->local_port);
    enum trust least = IS_OURS;
    uint8_t *trust = NULL;

    FABRIC_EACH_CHANGED_PORT(id, sweep->fabric, sweep->changes) {
        struct fabric_port *port = fabric_edit_port(sweep->fabric, id);

        if (port->info.settings.sm_lid == own || !names_another_sm_than_before(sweep, id))
            continue;
        if (!trust)
            trust = gather_trust(sweep, is_new_term);

        enum trust level = trust[(uint16_t)port->info.settings.sm_lid];
        least = CS_MIN(least, level);
        if (level == UNKNOWN_SM) {
            port->outdated = port->inherited = true;
            port->epoch = sweep->fabric->epoch;
        }
    }
    free(trust);
    return least;
}

static bool is_outdated(const void *fabric, uint64_t guid)
{
    const struct fabric *model = fabric;
    fabric_port_id port = fabric_find_port(model, guid);

    return port != FABRIC_NONE && fabric_port(model, port)->outdated &&
           fabric_port(model, port)->info.settings.sm_lid !=
               fabric_lid_of(model, model->local_port);
}

/* Of the end port that answers for the hold's place; 0 if that is out of sight. */
static uint64_t guid_at(const struct fabric *fabric, const struct fabric_concern *concern)
{
    fabric_port_id port = fabric_find_place(fabric, &concern->near);

    return port == FABRIC_NONE ? 0 : fabric_port(fabric, fabric_end_port_of(fabric, port))->guid;
}

static void doubt_holds(struct sm_sweep *sweep, bool is_new_term)
{
    struct sm_holds *holds = &sweep->parts.admission->holds;

    sm_holds_refresh(holds, sweep->now);
    for (size_t i = 0; i < holds->count; i++) {
        uint64_t guid = guid_at(sweep->fabric, &holds->items[i].concern);

        if (guid ? is_outdated(sweep->fabric, guid) : is_new_term)
            sm_holds_doubt(holds, &holds->items[i], true, sweep->now);
    }
}

static void name_doubted_holds(struct sm_sweep *sweep)
{
    const struct sm_holds *holds = &sweep->parts.admission->holds;

    for (size_t i = 0; i < holds->count; i++) {
        const struct fabric_concern *concern = &holds->items[i].concern;

        if (holds->items[i].is_doubted)
            fabric_findings_add(&sweep->findings, FABRIC_NOTICE, FINDING_HOLD_MAY_BE_STALE,
                                "%s is held as %s, but another master has run since, and may have "
                                "ended that; end the hold, or give its order again to keep it",
                                fabric_concern_subject(sweep->fabric, concern).text,
                                fabric_concern_name(concern->kind));
    }
}

static void begin_term(struct sm_sweep *sweep)
{
    const struct sm_freshness *succession = &sweep->role.freshness;
    struct store *store = sweep->env->store;
    uint64_t lids = sm_fact(store, SM_FACT_PREDECESSORS);

    for (uint64_t more = succession->lids; more && !succession->was_cut_off; more >>= SM_LID_BITS)
        lids = sm_lids_with(lids, (uint16_t)more);
    sm_fact_set(store, SM_FACT_PREDECESSORS, lids);
    /* Another make of SM has had the last word on routes and keys. */
    if (succession->is_of_foreign) {
        sm_fact_set(store, SM_FACT_DRIFTING, false);
        sm_fact_set(store, SM_FACT_ROUTES, SM_ROUTES_INHERITED);
        sm_fact_set(store, SM_FACT_TENANTS, SM_TENANTS_UNKNOWN);
    }
    sweep->plan->routing.drifting =
        sweep->env->config.rebalance_rate && sm_fact(store, SM_FACT_DRIFTING);
    sm_flap_recall(sweep->parts.admission->flap, sweep->now);
    sweep->parts.mastership->succeeded_term = sweep->term;
    sweep->parts.mastership->stranger_lid = 0;
}

/* Finds the ports that are 'outdated', forgets what they had registered, and doubts the policy and
 * the holds. */
static enum sm_step take_over(struct sm_sweep *sweep)
{
    const struct sm_freshness *succession = &sweep->role.freshness;
    struct store *store = sweep->env->store;
    bool is_new_term = sweep->term != sweep->parts.mastership->succeeded_term;

    if (is_new_term)
        begin_term(sweep);

    enum trust least = mark_outdated(sweep, is_new_term);
    bool missed_policy = is_new_term && succession->missed_policy;
    if (least == UNKNOWN_SM) {
        sa_journal_forget(store, is_outdated, sweep->fabric);
        doubt_holds(sweep, is_new_term);
    }
    /* Even a current copy may lack the last moment. But a policy that was still being written, or
     * is to be rolled back, need not agree with the ports. */
    struct sm_policy_status policy = sm_policy_status(sweep->parts.policy);
    bool checks_copy = missed_policy || (policy.is_applied && !policy.trial_ends);
    if (least < (checks_copy ? IS_OURS : IS_SUCCEEDED) &&
        !(is_new_term && succession->is_of_foreign))
        sm_policy_doubt(sweep->parts.policy,
                        least == IS_SUCCEEDED && !missed_policy ? SM_DOUBT_SLIGHT
                                                                : SM_DOUBT_UNCHECKED,
                        missed_policy);
    sm_policy_lead(sweep->parts.policy, sweep->now);
    sweep->plan->doubt = sm_policy_status(sweep->parts.policy).doubt;
    sweep->plan->undoes_partitions = sweep->env->config.undoes_partitions && !sweep->plan->doubt;
    name_doubted_holds(sweep);
    return SM_DONE;
}

const struct sm_stage sm_take_over = {"take-over", sm_may_write, .steps = {take_over}};

void sm_takeover_conclude(const struct sm_sweep *sweep)
{
    sm_policy_note_sweep(sweep->parts.policy, sweep->parts.mastership->policy_serial,
                         !sweep->findings.faults && !sm_has_reloaded_ports(sweep->parts.model));
    if (!sweep->parts.model->has_blind_spot)
        sm_fact_set(sweep->env->store, SM_FACT_PREDECESSORS, 0);
}

struct merger {
    struct sm_holds *holds;
    const struct fabric *fabric;
    struct store *offer;
    cs_time now;
};

static bool was_served(const struct merger *merger, const struct fabric_concern *concern)
{
    return sm_lid_cache_is_stored(merger->offer, guid_at(merger->fabric, concern));
}

static void merge_hold(void *context, const struct fabric_concern *concern)
{
    const struct merger *merger = context;
    struct sm_holds *holds = merger->holds;
    struct sm_hold *hold = sm_holds_find(holds, concern->kind, &concern->near);

    if (!was_served(merger, concern))
        return;
    if (hold)
        sm_holds_doubt(holds, hold, false, merger->now);
    else
        sm_holds_add(holds, merger->fabric, concern, merger->now);
}

/* What is still in doubt where the other master served was ended there. */
static void merge_holds(struct merger *merger)
{
    struct sm_holds *holds = merger->holds;

    sm_holds_refresh(holds, merger->now);
    sm_each_stored_hold(merger->offer, merge_hold, merger);
    for (size_t i = holds->count; i-- > 0;) {
        if (holds->items[i].is_doubted && was_served(merger, &holds->items[i].concern))
            sm_holds_lift(holds, merger->fabric, &holds->items[i],
                          "that was ended while the subnet was split", merger->now);
    }
}

bool sm_merge_offer(const struct sm_env *env, const struct sm_parts *parts, cs_time now)
{
    struct store *offer = sm_election_take_offer(parts->election);
    struct store *store = env->store;

    if (!offer)
        return false;
    if (!store_count(offer, STORE_LEASE)) {
        sm_policy_merge(parts->policy, offer, false);
        store_destroy(offer);
        return false;
    }
    cs_log(env->log, CS_LOG_INFO,
           "the holds and registrations of the other part of the subnet are taken in");
    merge_holds(&(struct merger){&parts->admission->holds, parts->model->fabric, offer, now});
    sm_policy_merge(parts->policy, offer, true);
    sm_fact_set(store, SM_FACT_TENANTS,
                CS_MAX(sm_fact(store, SM_FACT_TENANTS), sm_fact(offer, SM_FACT_TENANTS)));
    sa_exchange_post_offer(env->exchange, offer);
    return true;
}
