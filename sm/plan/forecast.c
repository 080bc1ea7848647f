#include "sm/plan/forecast.h"

#include "fabric/walk.h"
#include "sm/mkey/m_keys.h"
#include "sm/plan/hints.h"
#include "sm/plan/pkeys.h"
#include "sm/plan/vl_tables.h"
#include "sm/plan/warnings.h"
#include "sm/plan/watch.h"

#include <stdlib.h>
#include <string.h>

/* Keeps the concerns that a sweep would raise again under this config. */
static void review_concerns(struct sm_plan *plan, const struct fabric *snapshot)
{
    const struct config *config = &plan->env->config;
    unsigned ended =
        1U << FABRIC_CABLE_MISSING | 1U << FABRIC_CABLE_EXTRA | 1U << FABRIC_CABLE_SWAPPED;

    if (!config->flap_limit)
        ended |= 1U << FABRIC_FLAPPING | 1U << FABRIC_TRAP_STORM;
    if (config->spoofed_guids != CONFIG_QUARANTINE)
        ended |= 1U << FABRIC_QUARANTINED;
    sm_forget_concerns(plan->fabric);
    for (size_t i = 0; i < snapshot->concern_count; i++) {
        if (!(ended >> snapshot->concerns[i].kind & 1))
            fabric_add_concern(plan->fabric, &snapshot->concerns[i]);
    }
}

/* Whether the route from the switch arrives now, and the new LFTs change it on the way. */
static bool would_move(const struct sm_plan *plan, fabric_port_id from, fabric_port_id host)
{
    const struct fabric *fabric = plan->fabric;
    fabric_lid lid = fabric_lid_of(fabric, host);
    struct fabric_trace trace;
    bool differs = false;

    if (!fabric_trace(fabric, from, lid, &trace))
        return false;
    for (unsigned hop = 0; hop < trace.hops; hop++) {
        const struct fabric_port *exit = fabric_port(fabric, trace.exits[hop]);
        const struct fabric_lft *wanted = plan->routes.tables.by_node[exit->node];

        if (fabric_link_state(fabric, trace.exits[hop]) != FABRIC_ACTIVE)
            return false;
        differs |= wanted && fabric_lft_exit(wanted, lid) != exit->number;
    }
    return differs;
}

/* The router's own count leaves out the routes over links that it was told to give up. */
static uint64_t count_moves(const struct sm_plan *plan)
{
    const struct fabric *fabric = plan->fabric;
    bool *differs = cs_alloc(UINT16_MAX + 1, sizeof(bool));
    uint64_t count = 0;

    FABRIC_EACH_NODE(id, fabric) {
        const struct fabric_lft *wanted = plan->routes.tables.by_node[id];

        for (fabric_lid lid = 0; wanted && lid <= wanted->top; lid++)
            differs[lid] |=
                wanted->exits[lid] != fabric_lft_exit(fabric_node(fabric, id)->lft, lid);
    }
    FABRIC_EACH_NODE(id, fabric) {
        const struct fabric_node *node = fabric_node(fabric, id);

        if (!fabric_is_switch(node) || !fabric_has_hosts(fabric, node))
            continue;
        FABRIC_EACH_END_PORT(host, fabric)
            count += differs[(uint16_t)fabric_lid_of(fabric, host)] &&
                     !fabric_on_switch(fabric, host) && would_move(plan, node->first_port, host);
    }
    free(differs);
    return count;
}

static void foresee_routes(struct sm_plan *plan, const char *kept, struct sm_forecast *forecast)
{
    if (kept) {
        sm_plan_lanes(plan);
        sm_plan_hints(plan);
        forecast->is_routed = true;
        snprintf(forecast->routing, sizeof(forecast->routing), "%s", kept);
        return;
    }
    sm_plan_routes(plan);
    if (*plan->cancelled || !sm_verify_routes(plan))
        return;
    forecast->is_routed = true;
    forecast->blocks_written = sm_count_lft_blocks(plan);
    forecast->routes_moved = forecast->blocks_written ? count_moves(plan) : 0;
    FABRIC_EACH_NODE(id, plan->fabric)
        forecast->adaptive_switches += fabric_hides_lft(fabric_node(plan->fabric, id));
    memcpy(forecast->routing, plan->routing.description, sizeof(plan->routing.description));
}

/* A table that cannot be read here counts as empty. */
static void foresee_pkeys(struct sm_plan *plan)
{
    FABRIC_EACH_END_PORT(port, plan->fabric)
        fabric_edit_endpoint_on(plan->fabric, port)->confirmed.pkeys = false;

    struct sm_ports unknown = sm_unknown_pkey_tables(plan);
    for (size_t i = 0; i < unknown.count; i++)
        fabric_set_pkeys(plan->fabric, unknown.items[i],
                         sm_pkeys_empty(plan->fabric, unknown.items[i]));
    free(unknown.items);

    struct sm_pkey_plan pkeys = sm_plan_pkeys(plan);
    for (size_t i = 0; i < pkeys.count; i++)
        fabric_set_pkeys(plan->fabric, pkeys.changes[i].port,
                         fabric_table_share(pkeys.changes[i].table));
    sm_pkey_plan_free(&pkeys);
}

/* By the MTUs that links have now, which a reload does not change. */
static void foresee_warnings(const struct sm_plan *plan)
{
    struct sa_view *view = sa_view_of(&plan->env->config, plan->env->family, plan->fabric);
    struct sm_watch *watch = sm_watch_create(view->config);

    sm_watch_follow(watch, view);
    sm_watch_report(watch, view, plan->findings);
    sm_warn_of_slow_links(view, plan->findings);
    sm_watch_destroy(watch);
    sa_view_release(view);
}

/* Tables that are not managed otherwise are put right where they are known to differ. */
static uint64_t count_vl_blocks(struct sm_plan *plan)
{
    struct sm_block_changes changes = {0};
    uint64_t count = 0;

    if (plan->env->family->plan_channel)
        sm_plan_scs(plan);

    bool is_managed = sm_manages_sl2vl(plan);
    plan->lanes.left_over = true;
    FABRIC_EACH_NODE(id, plan->fabric) {
        const struct fabric_node *node = fabric_node(plan->fabric, id);

        if (!is_managed && !node->confirmed.lanes)
            continue;
        sm_plan_vl_tables(plan, node, &changes);
        for (size_t i = 0; i < changes.count; i++)
            count += is_managed || fabric_block(plan->fabric, changes.items[i].id);
    }
    free(changes.items);
    return count;
}

static void foresee_settings(struct sm_plan *plan)
{
    struct fabric *fabric = plan->fabric;

    FABRIC_EACH_PORT(id, fabric) {
        struct fabric_port_settings wanted;

        if (!fabric_port(fabric, id)->read)
            continue;
        if (sm_port_change(plan, id, &wanted).link && fabric_port(fabric, id)->number) {
            struct sm_link_size size = sm_best_link_size(plan, id);

            wanted.mtu = size.mtu;
            /* The other end speaks for a port that does not tell. */
            wanted.vls = fabric_port(fabric, id)->info.settings.vls ? size.vls : 0;
        }
        fabric_edit_port(fabric, id)->info.settings = wanted;
    }

    struct sm_ports switches = sm_plan_switches(plan);
    for (size_t i = 0; i < switches.count; i++) {
        struct fabric_node *node = fabric_edit_node_of(fabric, switches.items[i]);

        node->switch_info = sm_wanted_switch_info(plan, node);
    }
    free(switches.items);
}

void sm_forecast(const struct sm_env *env, const struct fabric *snapshot, const char *kept,
                 const atomic_bool *cancelled, struct sm_forecast *forecast)
{
    struct config_m_keys m_keys = config_m_keys_wanted(&env->config);
    struct fabric_changes everything = {0};
    struct sm_plan plan = {
        .env = env,
        .lid_cache = sm_lid_cache_create(),
        .cancelled = cancelled,
        .fabric = fabric_copy(snapshot),
        .previous = snapshot,
        .changes = &everything,
        .findings = &forecast->problems,
        .undoes_partitions = env->config.undoes_partitions,
        .lanes.count = 1,
    };

    *forecast = (struct sm_forecast){.fabric = plan.fabric,
                                     .application_pkey = env->family->application_pkey};
    if (env->family->has_management_keys)
        forecast->management_pkey = FABRIC_PKEY_DEFAULT;
    fabric_changes_add_all(&everything, snapshot);
    review_concerns(&plan, snapshot);
    sm_plan_links(&plan);
    if (sm_plan_lids(&plan))
        foresee_routes(&plan, kept, forecast);
    sm_report_unused(&env->config, env->family, plan.findings);
    FABRIC_EACH_END_PORT(port, snapshot)
        forecast->m_keys_changed += fabric_port(snapshot, port)->read &&
                                    sm_lacks_m_key(&env->config, &m_keys, snapshot, port);
    foresee_pkeys(&plan);
    foresee_warnings(&plan);
    forecast->vl_blocks_written = count_vl_blocks(&plan);
    foresee_settings(&plan);
    fabric_changes_free(&everything);
    sm_plan_free(&plan);
}
