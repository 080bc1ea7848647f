/* Gives hosts an SA again before the fabric has been read, from the model that the last master has
 * stored. It writes only the hosts' MasterSMLID, with ClientReregister, and this SM's own
 * membership of the default partition, each into what it has just read. At any surprise it leaves
 * all to the full sweep, which follows in any case.
 *
 * Switches keep the last master's LID for now: takeover.c judges the store by it. */
#include "sm/jobs/jobs.h"

#include "cs/alloc.h"
#include "cs/text.h"
#include "policy/policy.h"
#include "sm/discover/discover.h"
#include "sm/plan/pkeys.h"
#include "sm/stored_model/stored_model.h"

#include <string.h>

enum {
    SENDS = 2,
    HOSTS_A_SECOND = 16384, /* they all join their groups again, and the SA's queue holds so many */
    SAMPLED_BLOCKS = 8,

    /* Beyond these, directed routes are probably broken, and the sweep should mend that. */
    FAILURES_IN_ANY_CASE = 128,
    ANSWERS_FOR_A_FAILURE = 8,
};

/* While fm was stopped, another SM may have run on this very port, and left its own tables. */
static bool is_safe_on_any_sl2vl(const struct config *config)
{
    return config->lanes <= 1 && policy_class_count(config->policy) <= 1;
}

struct fabric *sm_recall_model(const struct sm_env *env, const struct sm_role *role,
                               uint64_t own_guid, uint64_t settings)
{
    const struct sm_freshness *copy = &role->freshness;
    struct sm_model_origin origin;

    if (env->observe || copy->was_cut_off || copy->missed_policy || copy->is_of_foreign ||
        !sm_stored_model_origin(env->store, &origin) || origin.settings != settings ||
        origin.base_version != env->family->base_version)
        return NULL;

    struct fabric *fabric = sm_stored_model_read(env, own_guid);
    if (fabric && fabric_census(fabric).switches &&
        (origin.master_lid == fabric_lid_of(fabric, fabric->local_port)
             ? is_safe_on_any_sl2vl(&env->config)
             : sm_lids_include(copy->lids, (fabric_lid)origin.master_lid)))
        return fabric;
    fabric_release(fabric);
    return NULL;
}

static fabric_lid last_master(const struct sm_sweep *sweep)
{
    struct sm_model_origin origin;

    sm_stored_model_origin(sweep->env->store, &origin);
    return (fabric_lid)origin.master_lid;
}

/* Only a master gives out LIDs and makes links Active, so these two show that a directed route has
 * led to the same end port. */
static bool is_as_recalled(const struct sm_sweep *sweep, struct sm_call call, const uint8_t *data)
{
    const struct fabric_port_info *known = &fabric_port(sweep->fabric, call.port)->info;
    struct fabric_port_info info;

    return sweep->env->family->read_port(data, NULL, &info) && info.settings.lid &&
           info.settings.lid == known->settings.lid && info.state == known->state &&
           (info.state == FABRIC_ACTIVE || fabric_on_switch(sweep->fabric, call.port));
}

/* ---- Which SMs are left ---- */

static void give_up(struct sm_sweep *sweep, struct sm_call call, uint16_t status)
{
    (void)call, (void)status;
    sm_sweep_again(sweep, SM_SWEEP_AGAIN);
}

static bool on_end_port(struct sm_sweep *sweep, struct sm_call call, const uint8_t *data)
{
    if (is_as_recalled(sweep, call, data))
        return sm_take_port(sweep, call, data);
    sm_sweep_again(sweep, SM_SWEEP_AGAIN);
    return true;
}

static bool on_switch_port(struct sm_sweep *sweep, struct sm_call call, const uint8_t *data)
{
    return sm_read_port_state(sweep->env, sweep->fabric, call.port, data,
                              &fabric_edit_port(sweep->fabric, call.port)->info.state);
}

static const struct sm_op check_end_port = {SM_GET(PORT_INFO), .may_go_astray = true,
                                            .most_sends = SENDS, .answered = on_end_port,
                                            .failed = give_up};
static const struct sm_op check_switch_port = {SM_GET(PORT_INFO), .may_go_astray = true,
                                               .most_sends = SENDS, .answered = on_switch_port,
                                               .failed = give_up};

static bool on_lft_block(struct sm_sweep *sweep, struct sm_call call, const uint8_t *data)
{
    const struct fabric_lft *lft = fabric_node_of(sweep->fabric, call.port)->lft;
    fabric_lid first = call.block * FABRIC_LFT_BLOCK;

    if (memcmp(data, lft->exits + first, CS_MIN(lft->top + 1 - first, FABRIC_LFT_BLOCK)) != 0)
        sm_sweep_again(sweep, SM_SWEEP_AGAIN);
    return true;
}

static const struct sm_op check_lft_block = {SM_GET(LINEAR_FT), .may_go_astray = true,
                                             .most_sends = SENDS, .answered = on_lft_block,
                                             .failed = give_up};

/* An SM that has run on this port shows only by what it has changed: LIDs and routes, if any. */
static void sample_own_switch(struct sm_sweep *sweep)
{
    const struct fabric *fabric = sweep->fabric;
    fabric_port_id gate = fabric_switch_port_of(fabric, fabric->local_port);
    const struct fabric_node *node =
        fabric_node_of(fabric, gate == FABRIC_NONE ? fabric->local_port : gate);
    uint32_t blocks = node->lft ? node->lft->top / FABRIC_LFT_BLOCK + 1 : 0;

    if (!blocks)
        sm_sweep_again(sweep, SM_SWEEP_AGAIN);
    for (uint32_t block = 0; block < blocks; block += (blocks - 1) / SAMPLED_BLOCKS + 1)
        sm_ask(sweep, &check_lft_block, node->first_port, block);
}

static enum sm_step check_own_port(struct sm_sweep *sweep)
{
    sm_m_keys_begin(sweep->parts.m_keys, sweep->env, false);
    sm_ask(sweep, &check_end_port, sweep->fabric->local_port, 0);
    if (last_master(sweep) == fabric_lid_of(sweep->fabric, sweep->fabric->local_port))
        sample_own_switch(sweep);
    return SM_DONE;
}

/* A switch tells at once that the link of a dead host is down. */
static enum sm_step check_links_of_sms(struct sm_sweep *sweep)
{
    const struct fabric *fabric = sweep->fabric;

    if (sweep->again ||
        fabric_port(fabric, fabric->local_port)->info.settings.sm_lid != last_master(sweep))
        return SM_STOP;
    FABRIC_EACH_END_PORT(port, fabric) {
        fabric_port_id gate = fabric_switch_port_of(fabric, port);

        if (!sm_is_other_sm(sweep, port) || gate == FABRIC_NONE)
            continue;
        sm_ask(sweep, &check_end_port, fabric_end_port_of(fabric, gate), 0);
        sm_ask(sweep, &check_switch_port, gate, 0);
    }
    return SM_DONE;
}

static enum sm_step check_sms(struct sm_sweep *sweep)
{
    struct fabric *fabric = sweep->fabric;

    if (sweep->again)
        return SM_STOP;
    FABRIC_EACH_END_PORT(port, fabric) {
        if (!sm_is_other_sm(sweep, port))
            continue;
        if (fabric_on_switch(fabric, port) || fabric_link_state(fabric, port) == FABRIC_ACTIVE)
            sm_ask(sweep, &check_end_port, port, 0);
        else if (fabric_link_state(fabric, port) == FABRIC_DOWN)
            fabric_clear_port(fabric, port);
        else
            return SM_STOP;
    }
    return SM_DONE;
}

static enum sm_step stop_if_surprised(struct sm_sweep *sweep)
{
    return sweep->again ? SM_STOP : SM_DONE;
}

static const struct sm_stage check = {
    "check-sms", .steps = {check_own_port, check_links_of_sms, check_sms, stop_if_surprised}};

/* ---- The default partition, in which a standby may be a limited member like the hosts ---- */

struct pkey_blocks {
    uint8_t of[2][IB_PKEY_BLOCK * sizeof(uint16_t)]; /* this SM's port, and its switch's */
};

static uint8_t *block_of(const struct sm_sweep *sweep, struct sm_call call)
{
    return ((struct pkey_blocks *)sweep->state)->of[call.port != sweep->fabric->local_port];
}

static void fill_pkeys(struct sm_sweep *sweep, struct sm_call call, uint8_t *data)
{
    memcpy(data, block_of(sweep, call), IB_PKEY_BLOCK * sizeof(uint16_t));
}

static bool on_written(struct sm_sweep *sweep, struct sm_call call, const uint8_t *data)
{
    (void)sweep, (void)call, (void)data;
    return true;
}

static const struct sm_op set_pkeys = {SM_SET(PKEY_TABLE), .most_sends = SENDS, .fill = fill_pkeys,
                                       .answered = on_written, .failed = give_up};

static bool on_pkeys(struct sm_sweep *sweep, struct sm_call call, const uint8_t *data)
{
    uint8_t *block = memcpy(block_of(sweep, call), data, IB_PKEY_BLOCK * sizeof(uint16_t));

    for (unsigned i = 0; i < IB_PKEY_BLOCK; i++) {
        ib_field entry = IB_BYTES(i * sizeof(uint16_t), sizeof(uint16_t));

        if (ib_get(block, entry) != FABRIC_PKEY_DEFAULT)
            continue;
        ib_put(block, entry, FABRIC_PKEY_FULL_DEFAULT);
        sm_ask(sweep, &set_pkeys, call.port, call.block);
        break;
    }
    return true;
}

static const struct sm_op get_pkeys = {SM_GET(PKEY_TABLE), .most_sends = SENDS,
                                       .answered = on_pkeys, .failed = give_up};

static void make_full_member(struct sm_sweep *sweep, fabric_port_id port)
{
    const uint16_t *keys = port == FABRIC_NONE ? NULL : fabric_pkeys(sweep->fabric, port);
    size_t count = keys ? fabric_pkey_count(sweep->fabric, port) : 0;

    if (!count || sm_keys_have(keys, count, FABRIC_PKEY_FULL_DEFAULT))
        return;
    for (uint32_t i = 0; i < count; i++) {
        struct fabric_table *table = NULL;

        if (keys[i] != FABRIC_PKEY_DEFAULT)
            continue;
        fabric_table_put(&table, 0, keys, count * sizeof(*keys));
        ((uint16_t *)fabric_table_edit(&table, 0, count * sizeof(*keys)))[i] =
            FABRIC_PKEY_FULL_DEFAULT;
        fabric_set_pkeys(sweep->fabric, port, table);
        sm_ask(sweep, &get_pkeys, port, i / IB_PKEY_BLOCK);
        return;
    }
}

static enum sm_step join_default_partition(struct sm_sweep *sweep)
{
    make_full_member(sweep, fabric_switch_port_of(sweep->fabric, sweep->fabric->local_port));
    make_full_member(sweep, sweep->fabric->local_port);
    return SM_DONE;
}

static enum sm_step serve(struct sm_sweep *sweep)
{
    sm_election_list_managers(sweep->parts.election, sweep->fabric);
    sm_serve(sweep);
    return SM_DONE;
}

static const struct sm_stage serve_recalled = {
    "serve", .steps = {join_default_partition, stop_if_surprised, serve},
    sizeof(struct pkey_blocks)};

/* ---- MasterSMLID. Each host that is done starts the next, so a Set follows its Get closely. ----
 */

struct announcement {
    fabric_lid last_master;
    fabric_endpoint_id next;
    unsigned told, failed;
    unsigned quota; /* of hosts, until the next batch */
    cs_time next_batch;
};

static const struct sm_op get_host;

static void ask_next_host(struct sm_sweep *sweep)
{
    struct announcement *announcement = sweep->state;
    const struct fabric *fabric = sweep->fabric;
    fabric_port_id port;

    if (!announcement->quota ||
        announcement->failed > FAILURES_IN_ANY_CASE + announcement->told / ANSWERS_FOR_A_FAILURE)
        return;
    announcement->quota--;
    do
        port = fabric_next_end_port(fabric, &announcement->next);
    while (port != FABRIC_NONE &&
           (fabric_on_switch(fabric, port) || fabric_node_of(fabric, port)->silent));
    if (port != FABRIC_NONE)
        sm_ask(sweep, &get_host, port, 0);
}

static void no_host(struct sm_sweep *sweep, struct sm_call call, uint16_t status)
{
    (void)call, (void)status;
    ((struct announcement *)sweep->state)->failed++;
    ask_next_host(sweep);
}

/* Under Linux's mlx4 and mlx5 drivers, the kernel looks at MasterSMLID again only after
 * ClientReregister. */
static void fill_host(struct sm_sweep *sweep, struct sm_call call, uint8_t *data)
{
    const struct fabric_port_info *info = &fabric_port(sweep->fabric, call.port)->info;
    struct fabric_port_settings wanted = info->settings;

    wanted.sm_lid = fabric_lid_of(sweep->fabric, sweep->fabric->local_port);
    sm_fill_port(sweep, call.port,
                 &(struct ib_port_change){.address = &wanted, .reregister = info->can_reregister},
                 data);
}

static bool on_told(struct sm_sweep *sweep, struct sm_call call, const uint8_t *data)
{
    if (is_as_recalled(sweep, call, data))
        sm_take_port(sweep, call, data);
    ((struct announcement *)sweep->state)->told++;
    ask_next_host(sweep);
    return true;
}

/* It is not sent again, since the port may have restarted by then. */
static const struct sm_op set_host = {SM_SET(PORT_INFO), .most_sends = 1, .fill = fill_host,
                                      .answered = on_told, .failed = no_host};

/* The Set writes the wanted key. A port that hides another one takes no notice of it. */
static bool keeps_its_m_key(const struct sm_sweep *sweep, fabric_port_id port)
{
    const struct config *config = &sweep->env->config;
    const struct config_m_keys *wanted = &sweep->parts.m_keys->wanted;

    if (sm_may_hide_m_key(fabric_port(sweep->fabric, port)))
        return config_m_keys_are_set(wanted) && config->m_key_protection == SM_M_KEY_HIDDEN;
    return !sm_lacks_m_key(config, wanted, sweep->fabric, port);
}

/* A port that names some other SM keeps that evidence for the sweep. */
static bool on_host(struct sm_sweep *sweep, struct sm_call call, const uint8_t *data)
{
    const struct announcement *announcement = sweep->state;

    if (is_as_recalled(sweep, call, data) && sm_take_port(sweep, call, data) &&
        fabric_port(sweep->fabric, call.port)->info.settings.sm_lid == announcement->last_master &&
        keeps_its_m_key(sweep, call.port))
        sm_ask(sweep, &set_host, call.port, 0);
    else
        ask_next_host(sweep);
    return true;
}

static const struct sm_op get_host = {SM_GET(PORT_INFO), .may_go_astray = true, .most_sends = SENDS,
                                      .answered = on_host, .failed = no_host};

static enum sm_step announce(struct sm_sweep *sweep)
{
    struct announcement *announcement = sweep->state;

    announcement->last_master = last_master(sweep);
    if (announcement->last_master == fabric_lid_of(sweep->fabric, sweep->fabric->local_port) ||
        announcement->quota || announcement->next == sweep->fabric->endpoint_count)
        return SM_DONE;
    if (sweep->now < announcement->next_batch) {
        sweep->wake_at = announcement->next_batch;
        return SM_WAITING;
    }
    sweep->parts.mastership->announced_term = sweep->term;
    announcement->quota = HOSTS_A_SECOND;
    announcement->next_batch = sweep->now + CS_SECOND;
    for (unsigned i = 0; i < sweep->env->config.max_parallel; i++)
        ask_next_host(sweep);
    return SM_AGAIN;
}

static enum sm_step report(struct sm_sweep *sweep)
{
    unsigned told = ((struct announcement *)sweep->state)->told;

    sm_serve(sweep);
    cs_count(cs_counters_get(sweep->env->counters, "sweep.recalled"));
    cs_log(sweep->env->log, CS_LOG_INFO,
           "the SA answers from the stored model until the fabric has been read; %u host%s got "
           "this SM's LID, %.1f ms",
           told, cs_plural(told), (double)(sweep->now - sweep->began_at) / (double)CS_MS);
    return SM_DONE;
}

static const struct sm_stage announce_master = {"announce", .steps = {announce, report},
                                                sizeof(struct announcement)};

const struct sm_job sm_recall = {SM_RECALLS,
                                 {SM_PHASE(&check, &sm_elect, &serve_recalled, &announce_master)}};
