/* Shows the election the other SMs that discovery found, and waits for its word. */
#include "sm/discover/discover.h"

#include "cs/alloc.h"
#include "fabric/walk.h"
#include "policy/policy.h"
#include "sm/facts.h"

#include <stdlib.h>

/* A node that stays silent must not keep the fabric without a master for good. */
enum {
    MOST_BLIND_SWEEPS = 2
};

/* An observer may share its port with an SM. */
bool sm_is_other_sm(const struct sm_sweep *sweep, fabric_port_id port)
{
    const struct fabric *fabric = sweep->fabric;

    return (port != fabric->local_port || sweep->env->observe) &&
           fabric_port(fabric, port)->info.runs_sm && fabric_is_end_port(fabric, port);
}

static bool serves_most(const struct fabric *fabric)
{
    const struct fabric_port_settings *own =
        &fabric_port(fabric, fabric->local_port)->info.settings;
    size_t all = 0;
    size_t served = 0;

    FABRIC_EACH_END_PORT(port, fabric) {
        all++;
        served += fabric_port(fabric, port)->info.settings.sm_lid == own->lid;
    }
    return own->lid && own->sm_lid == own->lid && 2 * served > all;
}

/* A subnet that fm runs is not left without an SM because a device with planes was plugged in. */
static bool is_unfit(const struct sm_sweep *sweep, bool serves_most)
{
    const struct sm_mastership *mastership = sweep->parts.mastership;

    if (mastership->follows_fm ||
        (mastership->led_term && mastership->led_term == sweep->role.term))
        return false;

    fabric_port_id planes = sm_find_planes(sweep);
    if (planes == FABRIC_NONE)
        return false;
    return !serves_most ||
           !(mastership->led_term ||
             sm_lid_cache_is_stored(sweep->env->store, fabric_port(sweep->fabric, planes)->guid));
}

/* If its own port names another SM, what a sweep has taken on trust about the others is wrong. */
static void list_served(const struct sm_sweep *sweep, struct sm_peers *peers, uint64_t *guids)
{
    const struct fabric *fabric = sweep->fabric;
    const struct fabric_port_settings *own =
        &fabric_port(fabric, fabric->local_port)->info.settings;

    peers->served = guids;
    if (!own->lid || own->sm_lid != own->lid || sweep->env->observe)
        return;
    FABRIC_EACH_END_PORT(port, fabric) {
        if (fabric_port(sweep->fabric, port)->found_active &&
            fabric_port(fabric, port)->info.settings.sm_lid == own->lid)
            guids[peers->served_count++] = fabric_port(fabric, port)->guid;
    }
}

static struct sm_peers *list_peers(const struct sm_sweep *sweep)
{
    const struct fabric *fabric = sweep->fabric;
    const struct fabric_changes *unusual = sm_unusual_nodes(sweep);
    size_t count = 0;

    FABRIC_EACH_CHANGED_PORT(port, fabric, unusual)
        count += sm_is_other_sm(sweep, port);

    /* A narrow sweep has met no port that another SM serves. */
    size_t most_served =
        count && sweep->progress == SM_DISCOVERED && !sweep->is_narrow ? fabric->endpoint_count : 0;
    struct sm_peers *peers = cs_alloc(1, sizeof(*peers) + count * sizeof(struct sm_peer) +
                                             most_served * sizeof(uint64_t));
    if (most_served)
        list_served(sweep, peers, (uint64_t *)(peers->peers + count));
    peers->has_tenants = policy_has_tenants(sweep->env->config.policy) ||
                         sm_fact(sweep->env->store, SM_FACT_TENANTS) >= SM_TENANTS_KEPT;
    peers->policy = sweep->parts.mastership->policy_digest;
    peers->own_lid = fabric_lid_of(fabric, fabric->local_port);
    peers->own_sm_lid = fabric_port(fabric, fabric->local_port)->info.settings.sm_lid;
    peers->serves_most = sweep->is_narrow || serves_most(fabric);
    peers->hurried = sweep->cause.hurried && sweep->role.state == IB_SM_MASTER;
    peers->is_tentative = sweep->progress == SM_BEGUN && sweep->role.state == IB_SM_DISCOVERING;
    FABRIC_EACH_CHANGED_PORT(port, fabric, unusual) {
        if (!sm_is_other_sm(sweep, port))
            continue;

        struct sm_peer *peer = &peers->peers[peers->count];
        peer->guid = fabric_port(fabric, port)->guid;
        peer->lid = fabric_lid_of(fabric, port);
        peer->m_key = sm_m_key_answered(sweep->parts.m_keys, fabric_port(fabric, port));
        if (!peer->m_key)
            peer->m_key = sm_m_key_in_force(sweep->parts.m_keys, fabric_port(fabric, port));
        peer->name = fabric_port_name(fabric, port);
        peers->count += fabric_route_to(fabric, port, &peer->route);
    }
    peers->is_unfit = is_unfit(sweep, peers->serves_most);
    return peers;
}

/* A master that works has given the live ports its LID. */
static bool ports_name_an_unseen_sm(const struct sm_sweep *sweep)
{
    const struct fabric *fabric = sweep->fabric;
    bool *is_seen = cs_alloc(UINT16_MAX + 1, sizeof(bool));
    bool any_live = false, any_unseen = false;

    FABRIC_EACH_END_PORT(port, fabric) {
        if (fabric_port(sweep->fabric, port)->read)
            is_seen[(uint16_t)fabric_lid_of(fabric, port)] = true;
    }
    FABRIC_EACH_END_PORT(port, fabric) {
        if (!fabric_port(sweep->fabric, port)->read ||
            !fabric_port(sweep->fabric, port)->found_active)
            continue;
        any_live |= port != fabric->local_port;
        any_unseen |= !is_seen[(uint16_t)fabric_port(fabric, port)->info.settings.sm_lid];
    }
    free(is_seen);
    return any_unseen || !any_live;
}

static bool might_miss_a_master(struct sm_sweep *sweep)
{
    bool blind = sweep->progress == SM_DISCOVERED && sweep->parts.model->has_blind_spot &&
                 sweep->role.state == IB_SM_DISCOVERING &&
                 sweep->parts.mastership->blind_sweeps < MOST_BLIND_SWEEPS &&
                 ports_name_an_unseen_sm(sweep);

    sweep->parts.mastership->blind_sweeps = blind ? sweep->parts.mastership->blind_sweeps + 1 : 0;
    return blind;
}

static enum sm_step follow_the_election(struct sm_sweep *sweep)
{
    const struct sm_role *role = &sweep->role;

    if (sweep->progress == SM_DISCOVERED)
        sm_election_list_managers(sweep->parts.election, sweep->fabric);
    if (role->silent_peer.text[0])
        fabric_findings_add(&sweep->findings, FABRIC_NOTICE, FINDING_SM_SILENT,
                            "the SM at %s does not answer", role->silent_peer.text);
    if (role->has_other)
        sweep->parts.mastership->follows_fm = sm_is_fm(&role->other.info);
    if (role->state != IB_SM_MASTER)
        return sweep->env->observe ? SM_DONE : SM_STOP;
    if (role->has_other) {
        if (!sm_is_fm(&role->other.info) ||
            role->other.info.key != sweep->env->config.secrets.sm_key)
            sweep->parts.mastership->stranger_lid = role->other.lid;
        fabric_findings_add(
            &sweep->findings, FABRIC_FAULT, FINDING_RIVAL_MASTER,
            "the SM at %s, with priority %u, is master too; nothing is written until "
            "it hands over%s",
            role->other.name.text, role->other.info.priority,
            role->other.info.key == sweep->env->config.secrets.sm_key ? ""
                                                                      : ", but its SM_Key differs");
        return SM_STOP;
    }
    sweep->term = role->term;
    if (sweep->progress == SM_DISCOVERED)
        sweep->parts.mastership->led_term = role->term;
    return SM_DONE;
}

/* The model in force knows more than this one: the tables, and which hosts have registered. But it
 * is wrong about some link, so the next sweep takes no port on trust. */
static void discard_model(struct sm_sweep *sweep)
{
    sweep->progress = SM_BEGUN;
    sm_suspects_add(sweep->parts.suspects, SM_ANY_SUSPECT, false);
}

/* While discovery waited for a silent node, another SM may have taken the subnet, and this port. */
static bool on_own_port(struct sm_sweep *sweep, struct sm_call call, const uint8_t *data)
{
    const struct fabric_port_info *info = &fabric_edit_port(sweep->fabric, call.port)->info;
    struct fabric_port_info before = *info;
    bool is_sound = sm_take_port(sweep, call, data);

    if (info->state != before.state || info->settings.sm_lid != before.settings.sm_lid)
        sm_sweep_again(sweep, SM_FABRIC_MOVED);
    return is_sound;
}

static const struct sm_op reread_own_port = {
    SM_GET(PORT_INFO),
    .answered = on_own_port,
    .failed = sm_report,
};

/* The master has gone since this began. It may have cleared the only sign of a change. */
static bool has_lost_its_master(struct sm_sweep *sweep)
{
    bool has = sweep->cause.role.state == IB_SM_STANDBY && sweep->role.state != IB_SM_STANDBY;

    if (has)
        sm_sweep_again(sweep, SM_SWEEP_AGAIN);
    return has;
}

static enum sm_step check_own_port(struct sm_sweep *sweep)
{
    if (has_lost_its_master(sweep))
        return SM_STOP;
    if (sweep->progress == SM_DISCOVERED && sweep->resends &&
        sweep->role.state == IB_SM_DISCOVERING)
        sm_ask(sweep, &reread_own_port, sweep->fabric->local_port, 0);
    return SM_DONE;
}

static enum sm_step ask_election(struct sm_sweep *sweep)
{
    struct sm_election *election = sweep->parts.election;
    uint64_t *ticket = sweep->state;

    if (has_lost_its_master(sweep))
        return SM_STOP;
    if (*ticket)
        return sweep->role.queries_served == *ticket ? follow_the_election(sweep) : SM_WAITING;
    if (sm_has_moved(sweep) && sweep->in_charge && sweep->progress == SM_DISCOVERED)
        discard_model(sweep);
    if (sm_has_moved(sweep) || might_miss_a_master(sweep))
        return SM_STOP;
    sm_election_identify(election, fabric_port(sweep->fabric, sweep->fabric->local_port)->guid);
    *ticket = sm_election_query(election, list_peers(sweep));
    sweep->has_asked_election = true;
    return SM_WAITING;
}

const struct sm_stage sm_elect = {"elect", .steps = {check_own_port, ask_election},
                                  sizeof(uint64_t)};
