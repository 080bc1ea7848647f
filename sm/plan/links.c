/* A link that is not Active drops traffic, so it is used only to join switches that live links do
 * not. Of avoided links the fewest are used, which leaves a drained switch at a dead end. */
#include "sm/plan/links.h"

#include "cs/alloc.h"

#include <stdlib.h>

/* In the order in which they are called on. */
enum standing {
    SOUND,
    SICK,
    DRAINED,
    NEW,
    NEW_AND_AVOIDED,
    HOPELESS,
    STANDINGS,
};

/* Among avoided links of one standing. */
enum {
    NOT_AT_LEAF = 1, /* hung from above, a drained switch would give a tree another level */
    NOT_IN_USE = 2,  /* routes should not move for nothing */
    PREFERENCES = 4,
};

static enum standing standing_of(const struct sm_pass *pass, fabric_port_id id)
{
    const struct fabric *fabric = pass->fabric;
    const struct fabric_port *port = &fabric->ports[id];

    if (fabric_is_opaque(&fabric->nodes[port->node]) ||
        fabric_is_opaque(fabric_node_of(fabric, port->peer)))
        return HOPELESS;
    if (fabric_link_state(fabric, id) != FABRIC_ACTIVE) {
        if (port->barred || pass->nodes[port->node].held ||
            pass->nodes[fabric_neighbour(fabric, id)].held)
            return HOPELESS;
        return port->avoided ? NEW_AND_AVOIDED : NEW;
    }
    if (!port->avoided)
        return SOUND;
    if (fabric_has_concern(port, FABRIC_DRAINED) || fabric_has_concern(port, FABRIC_DISABLED) ||
        pass->ports[id].to_bounce || pass->ports[port->peer].to_bounce)
        return DRAINED;
    return SICK;
}

bool sm_has_hosts(const struct fabric *fabric, fabric_port_id on_switch)
{
    FABRIC_EACH_PORT_OF(port, fabric_node_of(fabric, on_switch)) {
        if (fabric_host_on(fabric, port) != FABRIC_NONE)
            return true;
    }
    return false;
}

/* The tables say so even to a master that has just taken over. */
static bool leads_to_neighbour(const struct fabric *fabric, fabric_port_id port)
{
    fabric_port_id far = fabric_end_port_of(fabric, fabric->ports[port].peer);
    const struct fabric_lft *lft = fabric_node_of(fabric, port)->lft;

    return fabric_lft_exit(lft, fabric->ports[far].info.settings.lid) == fabric->ports[port].number;
}

static unsigned rank_of(const struct sm_pass *pass, fabric_port_id port)
{
    const struct fabric *fabric = pass->fabric;
    fabric_port_id peer = fabric->ports[port].peer;
    unsigned rank = standing_of(pass, port) * PREFERENCES;

    if (!fabric->ports[port].avoided)
        return rank;
    if (!sm_has_hosts(fabric, port) && !sm_has_hosts(fabric, peer))
        rank += NOT_AT_LEAF;
    if (!leads_to_neighbour(fabric, port) && !leads_to_neighbour(fabric, peer))
        rank += NOT_IN_USE;
    return rank;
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
    fabric_port_id *first; /* for each rank, a list of links by one of their ends */
    fabric_port_id *next;
    bool changed;
};

static void join(struct chooser *chooser, fabric_port_id port)
{
    fabric_node_id far = group_of(chooser->leaders, fabric_neighbour(chooser->fabric, port));

    chooser->leaders[group_of(chooser->leaders, chooser->fabric->ports[port].node)] = far;
}

static void decide(struct chooser *chooser, unsigned rank, enum sm_new_links new_links)
{
    enum standing standing = rank / PREFERENCES;
    bool fewest = standing != NEW || new_links == SM_FEWEST;
    struct fabric *fabric = chooser->fabric;
    fabric_port_id port;

    for (port = chooser->first[rank]; port != FABRIC_NONE; port = chooser->next[port]) {
        bool needless = group_of(chooser->leaders, fabric->ports[port].node) ==
                        group_of(chooser->leaders, fabric_neighbour(fabric, port));
        bool unrouted = standing == HOPELESS || (standing != SOUND && needless);

        chooser->changed |= unrouted != fabric->ports[port].unrouted;
        fabric->ports[port].unrouted = fabric->ports[fabric->ports[port].peer].unrouted = unrouted;
        if (fewest && !unrouted)
            join(chooser, port);
    }
    for (port = chooser->first[rank]; !fewest && port != FABRIC_NONE; port = chooser->next[port])
        join(chooser, port);
}

bool sm_choose_links(struct sm_pass *pass, enum sm_new_links new_links)
{
    struct fabric *fabric = pass->fabric;
    fabric_port_id first[STANDINGS * PREFERENCES];
    struct chooser chooser = {
        .fabric = fabric,
        .leaders = cs_alloc(fabric->node_count, sizeof(fabric_node_id)),
        .first = first,
        .next = cs_alloc(fabric->port_count, sizeof(fabric_port_id)),
    };

    FABRIC_EACH_NODE(id, fabric)
        chooser.leaders[id] = id;
    for (unsigned rank = 0; rank < CS_COUNT(first); rank++)
        first[rank] = FABRIC_NONE;
    for (fabric_port_id port = fabric->port_count; port-- > 0;) {
        if (!fabric_is_trunk(fabric, port) || fabric->ports[port].peer < port)
            continue;

        unsigned rank = rank_of(pass, port);
        chooser.next[port] = first[rank];
        first[rank] = port;
    }
    for (unsigned rank = 0; rank < CS_COUNT(first); rank++)
        decide(&chooser, rank, new_links);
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
