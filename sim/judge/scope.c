#include "sim/judge/scope.h"

#include "cs/alloc.h"
#include "sim/model/forward.h"
#include "sim/model/link.h"

#include <stdlib.h>

/* For each port: whether it is an end port that no subnet manager could set up. */
static bool *find_excused(const struct sim *sim)
{
    const struct fabric *fabric = sim->fabric;
    bool *excused = cs_alloc(fabric->port_count, sizeof(*excused));
    struct cs_map nodes = {0};
    struct cs_map ports = {0};
    struct cs_map twins = {0};

    FABRIC_EACH_PORT(port, fabric) {
        const struct fabric_port *model = fabric_port(fabric, port);
        uint64_t node_guid = fabric_node(fabric, model->node)->info.guid;

        if (model->peer == FABRIC_NONE)
            continue;

        uint64_t port_guid = fabric_port(fabric, sim_end_port(sim, port))->guid;
        uint32_t same_node = cs_map_get(&nodes, node_guid);
        uint32_t same_port = cs_map_get(&ports, port_guid);
        if (same_node != CS_MAP_NONE && same_node != model->node)
            cs_map_put(&twins, node_guid, 1);
        if (same_port != CS_MAP_NONE && same_port != sim_end_port(sim, port))
            excused[same_port] = excused[sim_end_port(sim, port)] = true;
        cs_map_put(&nodes, node_guid, model->node);
        cs_map_put(&ports, port_guid, sim_end_port(sim, port));
    }
    FABRIC_EACH_PORT(port, fabric) {
        excused[port] |= sim_node_of(sim, port)->mute ||
                         cs_map_get(&twins, fabric_node_of(fabric, port)->info.guid) != CS_MAP_NONE;
    }
    cs_map_clear(&nodes);
    cs_map_clear(&ports);
    cs_map_clear(&twins);
    return excused;
}

/* Lists in 'ports' the end ports that 'start' is joined to, and marks them in 'skip'. */
static struct sim_subnet explore(const struct sim *sim, fabric_port_id start, bool *skip,
                                 fabric_port_id *ports)
{
    struct sim_subnet subnet = {.ports = ports, .count = 1};

    ports[0] = start;
    skip[start] = true;
    for (size_t i = 0; i < subnet.count; i++) {
        subnet.managers += sim_is_capable(sim, ports[i], IB_CAP_IS_SM);
        FABRIC_EACH_PORT_OF(port, fabric_node_of(sim->fabric, ports[i])) {
            if (sim_end_port(sim, port) != ports[i] || !sim_link_enabled(sim, port))
                continue;

            fabric_port_id next = sim_end_port(sim, sim_peer(sim, port));
            if (!skip[next])
                ports[subnet.count++] = next;
            skip[next] = true;
        }
    }
    return subnet;
}

struct sim_scope sim_scope_find(const struct sim *sim)
{
    const struct fabric *fabric = sim->fabric;
    struct sim_scope scope = {
        .subnets = cs_alloc(fabric->port_count, sizeof(*scope.subnets)),
        .subnet_of = cs_alloc(fabric->port_count, sizeof(*scope.subnet_of)),
        .ports = cs_alloc(fabric->port_count, sizeof(*scope.ports)),
    };
    struct sim_subnet largest = {0};
    bool *skip = find_excused(sim);
    size_t listed = 0;

    FABRIC_EACH_PORT(port, fabric) {
        scope.subnet_of[port] = FABRIC_NONE;
        if (skip[port] || sim_on_switch(sim, port) != (fabric_port(fabric, port)->number == 0))
            continue;

        struct sim_subnet subnet = explore(sim, port, skip, scope.ports + listed);
        listed += subnet.count;
        if (subnet.managers && subnet.count > 1)
            scope.subnets[scope.count++] = subnet;
        if (subnet.count > largest.count)
            largest = subnet;
    }
    if (!scope.count && largest.count)
        scope.subnets[scope.count++] = largest;
    for (uint32_t index = 0; index < scope.count; index++) {
        for (size_t i = 0; i < scope.subnets[index].count; i++)
            scope.subnet_of[scope.subnets[index].ports[i]] = index;
    }
    free(skip);
    return scope;
}

void sim_scope_free(struct sim_scope *scope)
{
    free(scope->subnets);
    free(scope->subnet_of);
    free(scope->ports);
    *scope = (struct sim_scope){0};
}

bool sim_scope_joins(const struct sim *sim, const struct sim_scope *scope, fabric_port_id a,
                     fabric_port_id b)
{
    uint32_t subnet = scope->subnet_of[sim_end_port(sim, a)];

    return subnet != FABRIC_NONE && subnet == scope->subnet_of[sim_end_port(sim, b)];
}
