#include "sm/forecast.h"

#include "cs/alloc.h"
#include "sm/hints.h"
#include "sm/keys.h"
#include "sm/pkeys.h"
#include "sm/ports.h"
#include "sm/reload.h"
#include "sm/stages.h"

#include <stdlib.h>
#include <string.h>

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

static void foresee_routes(struct sm_pass *pass, struct sm_forecast *forecast)
{
    sm_route(pass);
    if (*pass->memory->cancelled || sm_verify(pass) == SM_STOP)
        return;
    forecast->is_routed = true;
    forecast->routes_moved = pass->routes_moved;
    forecast->blocks_written = count_blocks(pass);
    memcpy(forecast->routing, pass->routing, sizeof(forecast->routing));
}

/* Returns the first key that finds no room, or 0. */
static uint16_t foresee_keys_of(struct sm_pass *pass, fabric_port_id port)
{
    size_t size = pass->fabric->ports[port].pkey_count;
    struct config_port_keys keys;
    uint16_t table[SM_MOST_PKEYS];

    config_port_keys(&pass->env->config, pass->fabric, port, &keys);

    uint16_t left_out = sm_keys_arrange(&keys, fabric_pkeys(pass->fabric, port), table, size);
    memcpy(fabric_pkeys(pass->fabric, port), table, size * sizeof(*table));
    return left_out;
}

static void foresee_keys(struct sm_pass *pass)
{
    const struct config *config = &pass->env->config;

    if (!config_has_partitions(config)) {
        if (!sm_is_unpartitioned(pass->fabric))
            sm_problems_add(
                &pass->problems, SM_NOTICE,
                "the file names no partition, so live ports keep the keys that they "
                "have; name the default partition, with <Full>all</Full>, to merge them");
        return;
    }
    FABRIC_EACH_PORT(port, pass->fabric) {
        if (!fabric_is_end_port(pass->fabric, port) || !pass->fabric->ports[port].pkeys_known)
            continue;

        uint16_t left_out = foresee_keys_of(pass, port);
        if (left_out && !fabric_on_switch(pass->fabric, port))
            sm_problems_add(&pass->problems, SM_FAULT,
                            "the P_Key table of %s has no room for the partition \"%s\"",
                            fabric_port_name(pass->fabric, port).text,
                            config_find_partition(config, left_out)->name);
    }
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
    struct sm_memory memory = {.env = env, .leases = sm_leases_create(), .cancelled = cancelled};
    struct sm_pass pass = {
        .memory = &memory, .env = env, .previous = snapshot, .fabric = fabric_copy(snapshot)};

    *forecast = (struct sm_forecast){.fabric = pass.fabric};
    rediscover(&pass);
    if (sm_assign_lids(&pass) == SM_DONE)
        foresee_routes(&pass, forecast);
    foresee_keys(&pass);
    foresee_settings(&pass);
    forecast->problems = pass.problems;

    route_tables_free(&pass.plan);
    route_keep_notes(&memory.route_notes, NULL);
    sm_hints_free(&pass.hints);
    sm_leases_destroy(memory.leases);
    free(pass.lids);
    free(pass.nodes);
    free(pass.ports);
}
