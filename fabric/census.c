#include "fabric/census.h"

struct fabric_census fabric_census(const struct fabric *fabric)
{
    struct fabric_census census = {0};

    if (!fabric)
        return census;
    FABRIC_EACH_PORT(id, fabric) {
        const struct fabric_port *port = fabric_port(fabric, id);
        enum fabric_node_type type = fabric_node(fabric, port->node)->info.type;

        if (fabric_is_end_port(fabric, id)) {
            census.switches += type == FABRIC_SWITCH;
            census.hosts += type == FABRIC_HOST;
            census.routers += type == FABRIC_ROUTER;
        }
        if (port->peer != FABRIC_NONE && id < port->peer) {
            census.links++;
            census.active_links += fabric_link_state(fabric, id) == FABRIC_ACTIVE;
        }
    }
    return census;
}
