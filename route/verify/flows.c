#include "route/verify/flows.h"

#include <stdlib.h>
#include <string.h>

#include "cs/alloc.h"
#include "fabric/walk.h"
#include "route/verify/waits.h"

struct route_flows route_flows_create(const struct route_job *job)
{
    const struct fabric *fabric = job->fabric;
    struct route_flows flows = {
        .through = cs_alloc(fabric->node_count, sizeof(uint32_t)),
        .job = job,
        .hosts = cs_alloc(job->top + 1U, sizeof(fabric_port_id)),
        .leaves = cs_alloc(fabric->node_count, sizeof(fabric_node_id)),
    };

    for (fabric_lid lid = 0; lid <= job->top; lid++)
        flows.hosts[lid] = FABRIC_NONE;
    FABRIC_EACH_NODE(node, fabric) {
        bool has_hosts = false;

        FABRIC_EACH_PORT_OF(port, &fabric->nodes[node]) {
            fabric_port_id host = fabric_host_on(fabric, port);

            for (uint32_t i = 0; host != FABRIC_NONE && i < job->lids[host].count; i++)
                flows.hosts[job->lids[host].first + i] = host;
            has_hosts |= host != FABRIC_NONE || fabric->ports[port].unseen;
        }
        if (has_hosts && fabric_is_switch(&fabric->nodes[node]))
            flows.leaves[flows.leaf_count++] = node;
    }
    return flows;
}

void route_flows_free(struct route_flows *flows)
{
    free(flows->through);
    free(flows->hosts);
    free(flows->leaves);
}

/* Lists the switches on the route, and returns how many; 0 unless it leads to a host. */
static size_t follow(const struct route_flows *flows, struct fabric_lft *const *tables,
                     fabric_node_id at, fabric_lid lid, fabric_node_id *way)
{
    const struct fabric *fabric = flows->job->fabric;
    fabric_port_id exit = FABRIC_NONE;
    size_t length = 0;

    for (; at != FABRIC_NONE; at = route_live_switch_beyond(fabric, exit)) {
        const struct fabric_lft *table = tables && tables[at] ? tables[at] : fabric->nodes[at].lft;

        if (length == FABRIC_MAX_TRACE)
            return 0;
        way[length++] = at;
        exit = fabric_port_at(fabric, at, fabric_lft_exit(table, lid));
    }
    if (exit == FABRIC_NONE || lid > flows->job->top)
        return 0;

    const struct fabric_port *last = &fabric->ports[exit];
    bool arrives = last->peer != FABRIC_NONE && last->peer == flows->hosts[lid];
    return arrives || last->unseen ? length : 0;
}

uint64_t route_flows_follow(struct route_flows *flows, struct fabric_lft *const *tables,
                            fabric_lid lid, const bool *marks)
{
    fabric_node_id way[FABRIC_MAX_TRACE];
    uint64_t marked = 0;

    memset(flows->through, 0, flows->job->fabric->node_count * sizeof(*flows->through));
    for (size_t leaf = 0; leaf < flows->leaf_count; leaf++) {
        size_t length = follow(flows, tables, flows->leaves[leaf], lid, way);
        bool is_marked = false;

        for (size_t i = 0; i < length; i++) {
            flows->through[way[i]]++;
            is_marked |= marks && marks[way[i]];
        }
        marked += is_marked;
    }
    return marked;
}
