#include "sm/plan/forecast.h"

#include "cs/alloc.h"
#include "sm/admission/maintenance.h"
#include "sm/plan/hints.h"
#include "sm/plan/links.h"
#include "sm/plan/misfits.h"
#include "sm/plan/unused.h"
#include "sm/program/ports.h"
#include "sm/sweep/stages.h"

#include <stdlib.h>
#include <string.h>

enum {
    LONGEST_ROUTE = 256 /* a longer one is taken for a loop */
};

/* Fills the side tables as discovery would have. */
static void rediscover(struct sm_pass *pass)
{
    const struct fabric *fabric = pass->fabric;

    pass->ports = cs_alloc(fabric->port_count, sizeof(*pass->ports));
    pass->nodes = cs_alloc(fabric->node_count, sizeof(*pass->nodes));
    FABRIC_EACH_NODE(id, fabric) {
        pass->nodes[id].before = id;
        pass->nodes[id].read = fabric_is_switch(&fabric->nodes[id]) && !fabric->nodes[id].silent;
    }
    FABRIC_EACH_PORT(port, fabric) {
        bool is_active = fabric->ports[port].info.state == FABRIC_ACTIVE;

        pass->ports[port].read = !fabric_node_of(fabric, port)->silent;
        pass->ports[port].found_active |= is_active;
        pass->ports[fabric_end_port_of(fabric, port)].found_active |= is_active;
    }
}

static uint64_t count_blocks(const struct sm_pass *pass)
{
    uint64_t count = 0;

    FABRIC_EACH_NODE(id, pass->fabric) {
        const struct fabric_lft *wanted = pass->plan.by_node[id];

        for (uint32_t block = 0; wanted && block < wanted->block_count; block++)
            count += !fabric_lft_same_block(pass->fabric->nodes[id].lft, wanted, block);
    }
    return count;
}

/* Whether the route from the switch arrives now, and the plan changes it on the way. */
static bool would_move(const struct sm_pass *pass, fabric_node_id from, fabric_port_id host)
{
    const struct fabric *fabric = pass->fabric;
    fabric_lid lid = fabric->ports[host].info.settings.lid;
    bool differs = false;

    for (unsigned hops = 0; hops < LONGEST_ROUTE; hops++) {
        const struct fabric_node *node = &fabric->nodes[from];
        uint8_t exit = fabric_lft_exit(node->lft, lid);
        fabric_port_id port = node->first_port + exit;

        if (!exit || exit > node->info.port_count || fabric->ports[port].peer == FABRIC_NONE ||
            fabric_link_state(fabric, port) != FABRIC_ACTIVE)
            return false;
        differs |=
            pass->plan.by_node[from] && fabric_lft_exit(pass->plan.by_node[from], lid) != exit;
        if (fabric->ports[port].peer == host)
            return differs;
        from = fabric_neighbour(fabric, port);
    }
    return false;
}

/* The router's own count leaves out the routes over links that it was told to give up. */
static uint64_t count_moves(const struct sm_pass *pass)
{
    const struct fabric *fabric = pass->fabric;
    uint64_t count = 0;

    FABRIC_EACH_NODE(id, fabric) {
        if (!fabric_is_switch(&fabric->nodes[id]) ||
            !sm_has_hosts(fabric, fabric->nodes[id].first_port))
            continue;
        FABRIC_EACH_PORT(host, fabric) {
            if (!fabric_on_switch(fabric, host) && fabric_is_end_port(fabric, host))
                count += would_move(pass, id, host);
        }
    }
    return count;
}

static void foresee_routes(struct sm_pass *pass, struct sm_forecast *forecast)
{
    sm_route(pass);
    if (*pass->memory->cancelled || sm_verify(pass) == SM_STOP)
        return;
    forecast->is_routed = true;
    forecast->blocks_written = count_blocks(pass);
    forecast->routes_moved = forecast->blocks_written ? count_moves(pass) : 0;
    FABRIC_EACH_NODE(id, pass->fabric)
        forecast->adaptive_switches += fabric_hides_lft(&pass->fabric->nodes[id]);
    memcpy(forecast->routing, pass->routing, sizeof(forecast->routing));
}

/* These stages put the wanted keys into the model before they ask for them to be sent. */
static void foresee_keys(struct sm_pass *pass)
{
    enum sm_step (*stage)(struct sm_pass *) =
        sm_has_partitions(pass) ? sm_set_partitions : sm_keep_tenants;

    FABRIC_EACH_PORT(port, pass->fabric)
        pass->fabric->ports[port].pkeys_settled = false;
    while (stage(pass) == SM_AGAIN)
        pass->round++;
}

/* By the MTUs that links have now, which a reload does not change. */
static void foresee_misfits(struct sm_pass *pass)
{
    struct sa_view *view = sa_view_of(&pass->env->config, pass->env->family, pass->fabric);

    sm_report_absent_guids(view->config, pass->fabric, &pass->problems);
    sm_report_index_zero(view, &pass->problems);
    sm_report_shut_out(view, &pass->problems);
    sa_view_release(view);
}

static void foresee_settings(struct sm_pass *pass)
{
    FABRIC_EACH_PORT(id, pass->fabric) {
        struct fabric_port *port = &pass->fabric->ports[id];
        enum fabric_port_state state = port->info.state;
        struct fabric_port_settings wanted;

        if (!pass->ports[id].read)
            continue;
        if (port->peer != FABRIC_NONE)
            port->info.state = FABRIC_INIT;
        sm_port_change(pass, id, &wanted);
        /* The other end speaks for a port that does not tell. */
        wanted.vls = port->info.settings.vls ? wanted.vls : 0;
        port->info.settings = wanted;
        port->info.state = state;
    }
    FABRIC_EACH_NODE(id, pass->fabric) {
        if (pass->nodes[id].read)
            pass->fabric->nodes[id].switch_info.lifetime =
                (uint8_t)pass->env->config.switch_lifetime;
    }
}

void sm_forecast(const struct sm_env *env, const struct fabric *snapshot,
                 const atomic_bool *cancelled, struct sm_forecast *forecast)
{
    struct sm_memory memory = {.env = env, .leases = sm_lid_cache_create(), .cancelled = cancelled};
    struct sm_pass pass = {
        .memory = &memory, .env = env, .previous = snapshot, .fabric = fabric_copy(snapshot)};

    *forecast = (struct sm_forecast){.fabric = pass.fabric,
                                     .application_pkey = env->family->application_pkey};
    if (env->family->has_management_keys)
        forecast->management_pkey = FABRIC_PKEY_DEFAULT;
    pass.undoes_partitions = env->config.undoes_partitions;
    rediscover(&pass);
    sm_admit_again(&pass);
    if (sm_assign_lids(&pass) == SM_DONE)
        foresee_routes(&pass, forecast);
    sm_report_unused(&env->config, env->family, &pass.problems);
    forecast->m_keys_changed = sm_count_m_key_changes(&pass);
    foresee_keys(&pass);
    foresee_misfits(&pass);
    foresee_settings(&pass);
    forecast->problems = pass.problems;

    route_tables_free(&pass.plan);
    route_port_cdg_free(&pass.transition.waits);
    route_keep_cache(&memory.route_cache, NULL);
    sm_hints_free(&pass.hints);
    sm_lid_cache_destroy(memory.leases);
    free(pass.lids);
    free(pass.nodes);
    free(pass.ports);
}
