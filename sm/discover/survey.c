/* Shows the election the other SMs that discovery found, and waits for its word. */
#include <stdlib.h>

#include "sm/sweep/stages.h"

#include "cs/alloc.h"
#include "fabric/walk.h"
#include "policy/policy.h"
#include "sm/admission/guard.h"
#include "sm/discover/inherited.h"
#include "sm/facts.h"

/* A node that stays silent must not keep the fabric without a master for good. */
enum {
    MOST_BLIND_SWEEPS = 2
};

/* An observer may share its port with an SM. */
static bool is_other_sm(const struct sm_pass *pass, fabric_port_id port)
{
    const struct fabric *fabric = pass->fabric;

    return (port != fabric->local_port || pass->env->observe) && fabric->ports[port].info.runs_sm &&
           fabric_is_end_port(fabric, port);
}

static bool serves_most(const struct fabric *fabric)
{
    const struct fabric_port_settings *own = &fabric->ports[fabric->local_port].info.settings;
    size_t all = 0;
    size_t served = 0;

    FABRIC_EACH_PORT(port, fabric) {
        if (!fabric_is_end_port(fabric, port))
            continue;
        all++;
        served += fabric->ports[port].info.settings.sm_lid == own->lid;
    }
    return own->lid && own->sm_lid == own->lid && 2 * served > all;
}

/* A subnet that fm runs is not left without an SM because a device with planes was plugged in. */
static bool is_unfit(const struct sm_pass *pass, bool serves_most)
{
    const struct sm_memory *memory = pass->memory;
    fabric_port_id planes = sm_find_planes(pass->fabric);

    if (planes == FABRIC_NONE || memory->follows_fm ||
        (memory->led_term && memory->led_term == pass->role.term))
        return false;
    return !serves_most ||
           !(memory->led_term ||
             sm_lid_cache_is_stored(pass->env->store, pass->fabric->ports[planes].guid));
}

/* If its own port names another SM, what a sweep has taken on trust about the others is wrong. */
static void list_served(const struct sm_pass *pass, struct sm_peers *survey, uint64_t *guids)
{
    const struct fabric *fabric = pass->fabric;
    const struct fabric_port_settings *own = &fabric->ports[fabric->local_port].info.settings;

    survey->served = guids;
    if (!own->lid || own->sm_lid != own->lid || pass->env->observe)
        return;
    FABRIC_EACH_PORT(port, fabric) {
        if (pass->ports[port].found_active &&
            fabric->ports[port].info.settings.sm_lid == own->lid &&
            fabric_is_end_port(fabric, port))
            guids[survey->served_count++] = fabric->ports[port].guid;
    }
}

static struct sm_peers *list_peers(const struct sm_pass *pass)
{
    const struct fabric *fabric = pass->fabric;
    size_t count = 0;

    FABRIC_EACH_PORT(port, fabric)
        count += is_other_sm(pass, port);

    size_t most_served = count && pass->discovered ? fabric->port_count : 0;
    struct sm_peers *survey = cs_alloc(1, sizeof(*survey) + count * sizeof(struct sm_peer) +
                                              most_served * sizeof(uint64_t));
    if (most_served)
        list_served(pass, survey, (uint64_t *)(survey->peers + count));
    survey->has_tenants = policy_has_tenants(pass->env->config.policy) ||
                          sm_fact(pass->env->store, SM_FACT_TENANTS) >= SM_TENANTS_KEPT;
    survey->policy = pass->memory->policy_digest;
    survey->own_lid = fabric->ports[fabric->local_port].info.settings.lid;
    survey->own_sm_lid = fabric->ports[fabric->local_port].info.settings.sm_lid;
    survey->serves_most = serves_most(fabric);
    survey->hurried = pass->hurried && pass->role.state == IB_SM_MASTER;
    survey->is_unfit = is_unfit(pass, survey->serves_most);
    FABRIC_EACH_PORT(port, fabric) {
        if (!is_other_sm(pass, port))
            continue;

        struct sm_peer *peer = &survey->peers[survey->count];
        peer->guid = fabric->ports[port].guid;
        peer->lid = fabric->ports[port].info.settings.lid;
        peer->m_key = pass->ports && pass->ports[port].m_key
                          ? pass->ports[port].m_key
                          : sm_m_key_in_force(&pass->memory->guard->keys, &fabric->ports[port]);
        peer->name = fabric_port_name(fabric, port);
        survey->count += fabric_route_to(fabric, port, &peer->route);
    }
    return survey;
}

/* A master that works has given the live ports its LID. */
static bool ports_name_an_unseen_sm(const struct sm_pass *pass)
{
    const struct fabric *fabric = pass->fabric;
    bool *is_seen = cs_alloc(UINT16_MAX + 1, sizeof(bool));
    bool any_live = false, any_unseen = false;

    FABRIC_EACH_PORT(port, fabric) {
        if (pass->ports[port].read && fabric_is_end_port(fabric, port))
            is_seen[(uint16_t)fabric->ports[port].info.settings.lid] = true;
    }
    FABRIC_EACH_PORT(port, fabric) {
        if (!pass->ports[port].read || !pass->ports[port].found_active ||
            !fabric_is_end_port(fabric, port))
            continue;
        any_live |= port != fabric->local_port;
        any_unseen |= !is_seen[(uint16_t)fabric->ports[port].info.settings.sm_lid];
    }
    free(is_seen);
    return any_unseen || !any_live;
}

static bool might_miss_a_master(struct sm_pass *pass)
{
    bool blind = pass->has_blind_spot && pass->role.state == IB_SM_DISCOVERING &&
                 pass->memory->blind_sweeps < MOST_BLIND_SWEEPS && ports_name_an_unseen_sm(pass);

    pass->memory->blind_sweeps = blind ? pass->memory->blind_sweeps + 1 : 0;
    return blind;
}

static enum sm_step follow_the_election(struct sm_pass *pass)
{
    const struct sm_role *role = &pass->role;

    if (pass->discovered)
        sm_election_list_managers(pass->memory->election, pass->fabric);
    if (role->silent_peer.text[0])
        fabric_findings_add(&pass->problems, FABRIC_NOTICE, FINDING_SM_SILENT,
                            "the SM at %s does not answer", role->silent_peer.text);
    if (role->has_other)
        pass->memory->follows_fm = sm_is_fm(&role->other.info);
    if (role->state != IB_SM_MASTER)
        return pass->env->observe ? SM_DONE : SM_STOP;
    if (role->has_other) {
        if (!sm_is_fm(&role->other.info) ||
            role->other.info.key != pass->env->config.secrets.sm_key)
            pass->memory->stranger_lid = role->other.lid;
        fabric_findings_add(
            &pass->problems, FABRIC_FAULT, FINDING_RIVAL_MASTER,
            "the SM at %s, with priority %u, is master too; nothing is written until "
            "it hands over%s",
            role->other.name.text, role->other.info.priority,
            role->other.info.key == pass->env->config.secrets.sm_key ? ""
                                                                     : ", but its SM_Key differs");
        return SM_STOP;
    }
    pass->term = pass->memory->led_term = role->term;
    return SM_DONE;
}

/* The model in force knows more than this one: the tables, and which hosts have registered. But it
 * is wrong about some link, so the next sweep takes no port on trust. */
static void discard_model(struct sm_pass *pass)
{
    pass->discovered = false;
    sm_suspects_add(&pass->memory->suspects, SM_ANY_SUSPECT, false);
}

/* While discovery waited for a silent node, another SM may have taken the subnet, and this port. */
static bool on_own_port(struct sm_pass *pass, struct sm_call call, const uint8_t *data)
{
    const struct fabric_port_info *info = &pass->fabric->ports[call.port].info;
    struct fabric_port_info before = *info;
    bool is_sound = sm_pass_take_port(pass, call, data);

    pass->fabric_moved |=
        info->state != before.state || info->settings.sm_lid != before.settings.sm_lid;
    return is_sound;
}

static const struct sm_op reread_own_port = {
    .method = UMAD_METHOD_GET,
    .attribute = UMAD_SM_ATTR_PORT_INFO,
    .answered = on_own_port,
    .failed = sm_pass_report,
};

enum sm_step sm_elect(struct sm_pass *pass)
{
    struct sm_election *election = pass->memory->election;

    /* The master has gone since. It may have cleared the only sign of a change that this missed. */
    if (pass->began_as_standby && pass->role.state != IB_SM_STANDBY) {
        pass->sweep_again = true;
        return SM_STOP;
    }
    if (pass->survey)
        return pass->role.queries_served == pass->survey ? follow_the_election(pass) : SM_WAITING;
    if (!pass->round && pass->discovered && pass->resends &&
        pass->role.state == IB_SM_DISCOVERING) {
        sm_pass_ask(pass, &reread_own_port, pass->fabric->local_port, 0);
        return SM_AGAIN;
    }
    if (pass->fabric_moved && pass->in_charge)
        discard_model(pass);
    if (pass->fabric_moved || might_miss_a_master(pass))
        return SM_STOP;
    sm_election_identify(election, pass->fabric->ports[pass->fabric->local_port].guid);
    pass->survey = sm_election_query(election, list_peers(pass));
    return SM_WAITING;
}
