/* A link that is not Active drops traffic, so it is used only to join switches that live links do
 * not. Of avoided links the fewest are used, which leaves a drained switch at a dead end. */
#include "sm/links.h"

#include "cs/alloc.h"

#include <stdlib.h>

/* In the order in which they are called on. */
enum standing {
    SOUND,
    SICK_IN_USE, /* it was the way last time, and routes should not move for nothing */
    SICK,
    DRAINED_IN_USE,
    DRAINED,
    NEW,
    NEW_AND_AVOIDED,
    HOPELESS,
    STANDINGS,
};

static enum standing standing_of(const struct sm_pass *pass, fabric_port_id id)
{
    const struct fabric *fabric = pass->fabric;
    const struct fabric_port *port = &fabric->ports[id];

    if (fabric_link_state(fabric, id) != FABRIC_ACTIVE) {
        if (port->barred || pass->nodes[port->node].held ||
            pass->nodes[fabric_neighbour(fabric, id)].held)
            return HOPELESS;
        return port->avoided ? NEW_AND_AVOIDED : NEW;
    }
    if (!port->avoided)
        return SOUND;

    const struct fabric_port *before = sm_pass_port_before(pass, id);
    bool was_in_use = before && !before->unrouted;

    if (fabric_has_concern(port, FABRIC_DRAINED) || fabric_has_concern(port, FABRIC_DISABLED) ||
        pass->ports[id].to_bounce || pass->ports[port->peer].to_bounce)
        return was_in_use ? DRAINED_IN_USE : DRAINED;
    return was_in_use ? SICK_IN_USE : SICK;
}

static fabric_node_id group_of(fabric_node_id *leaders, fabric_node_id node)
{
    while (leaders[node] != node)
        node = leaders[node] = leaders[leaders[node]];
    return node;
}

struct chooser {
    struct fabric *fabric;
    fabric_node_id *leaders;
    fabric_port_id *first; /* for each standing, a list of links by one of their ends */
    fabric_port_id *next;
    bool changed;
};

static void join(struct chooser *chooser, fabric_port_id port)
{
    fabric_node_id far = group_of(chooser->leaders, fabric_neighbour(chooser->fabric, port));

    chooser->leaders[group_of(chooser->leaders, chooser->fabric->ports[port].node)] = far;
}

static void decide(struct chooser *chooser, enum standing standing, bool fewest)
{
    struct fabric *fabric = chooser->fabric;
    fabric_port_id port;

    for (port = chooser->first[standing]; port != FABRIC_NONE; port = chooser->next[port]) {
        bool needless = group_of(chooser->leaders, fabric->ports[port].node) ==
                        group_of(chooser->leaders, fabric_neighbour(fabric, port));
        bool unrouted = standing == HOPELESS || (standing != SOUND && needless);

        chooser->changed |= unrouted != fabric->ports[port].unrouted;
        fabric->ports[port].unrouted = fabric->ports[fabric->ports[port].peer].unrouted = unrouted;
        if (fewest && !unrouted)
            join(chooser, port);
    }
    for (port = chooser->first[standing]; !fewest && port != FABRIC_NONE;
         port = chooser->next[port])
        join(chooser, port);
}

bool sm_choose_links(struct sm_pass *pass, enum sm_new_links new_links)
{
    struct fabric *fabric = pass->fabric;
    fabric_port_id first[STANDINGS];
    struct chooser chooser = {
        .fabric = fabric,
        .leaders = cs_alloc(fabric->node_count, sizeof(fabric_node_id)),
        .first = first,
        .next = cs_alloc(fabric->port_count, sizeof(fabric_port_id)),
    };

    FABRIC_EACH_NODE(id, fabric)
        chooser.leaders[id] = id;
    for (enum standing standing = 0; standing < STANDINGS; standing++)
        first[standing] = FABRIC_NONE;
    for (fabric_port_id port = fabric->port_count; port-- > 0;) {
        if (!fabric_is_trunk(fabric, port) || fabric->ports[port].peer < port)
            continue;

        enum standing standing = standing_of(pass, port);
        chooser.next[port] = first[standing];
        first[standing] = port;
    }
    for (enum standing standing = 0; standing < STANDINGS; standing++)
        decide(&chooser, standing, standing != NEW || new_links == SM_FEWEST);
    free(chooser.leaders);
    free(chooser.next);
    return chooser.changed;
}

bool sm_links_were_given_back(const struct sm_pass *pass)
{
    if (!pass->previous || !pass->previous->concern_count)
        return false;
    FABRIC_EACH_PORT(port, pass->fabric) {
        const struct fabric_port *before = sm_pass_port_before(pass, port);

        if (before && before->avoided && before->unrouted && fabric_is_trunk(pass->fabric, port) &&
            standing_of(pass, port) == SOUND)
            return true;
    }
    return false;
}
