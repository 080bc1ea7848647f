/* Completes a finding's advice with the commands that the master would obey. */
#include "cs/alloc.h"
#include "health/judge.h"

#include <stdlib.h>
#include <string.h>

static bool is_reliable(const struct fabric *fabric, fabric_port_id port)
{
    return fabric_is_trunk(fabric, port) && fabric_link_state(fabric, port) == FABRIC_ACTIVE &&
           !fabric_has_concern(fabric_port(fabric, port), FABRIC_DRAINED) &&
           !fabric_has_concern(fabric_port(fabric, port), FABRIC_DISABLED) &&
           !fabric_node(fabric, fabric_neighbour(fabric, port))->silent;
}

static bool has_way_around(const struct fabric *fabric, fabric_port_id link)
{
    if (!fabric_is_trunk(fabric, link))
        return false;

    fabric_node_id goal = fabric_neighbour(fabric, link);
    bool *reached = cs_alloc(fabric->node_count, sizeof(*reached));
    fabric_node_id *queue = cs_alloc(fabric->node_count, sizeof(*queue));
    size_t queued = 0;

    reached[queue[queued++] = fabric_port(fabric, link)->node] = true;
    for (size_t next = 0; next < queued && !reached[goal]; next++) {
        FABRIC_EACH_PORT_OF(port, fabric_node(fabric, queue[next])) {
            if (port != link && is_reliable(fabric, port) &&
                !reached[fabric_neighbour(fabric, port)])
                reached[queue[queued++] = fabric_neighbour(fabric, port)] = true;
        }
    }

    bool found = reached[goal];
    free(queue);
    free(reached);
    return found;
}

static unsigned possible_remedies(const struct fabric *fabric, const struct fabric_finding *finding)
{
    fabric_port_id port =
        fabric && finding->remedies ? fabric_find_place(fabric, &finding->ends[0]) : FABRIC_NONE;
    fabric_port_id peer = port == FABRIC_NONE ? FABRIC_NONE : fabric_peer(fabric, port);

    if (peer == FABRIC_NONE)
        return port == FABRIC_NONE ? 0 : FINDING_TRY_DISABLE;

    const struct fabric_node *near = fabric_node_of(fabric, port);
    const struct fabric_node *far = fabric_node_of(fabric, peer);
    bool is_trunk = fabric_is_trunk(fabric, port);
    bool can_drain = has_way_around(fabric, port);
    bool can_drop = !near->silent && !far->silent &&
                    !(is_trunk && (fabric_may_route_itself(near) || fabric_may_route_itself(far)));
    bool is_own = port == fabric->local_port || peer == fabric->local_port;

    return (can_drain ? FINDING_TRY_DRAIN : 0) | (can_drop ? FINDING_TRY_BOUNCE : 0) |
           (can_drop && !is_own && (can_drain || !is_trunk) ? FINDING_TRY_DISABLE : 0);
}

static bool names_a_command(const char *advice)
{
    static const char *const commands[] = {"`fmctl drain", "`fmctl undrain", "`fmctl port",
                                           "`fmctl release", "`fmctl rebalance"};

    for (size_t i = 0; i < CS_COUNT(commands); i++) {
        if (strstr(advice, commands[i]))
            return true;
    }
    return false;
}

char *health_advise(const struct fabric *fabric, const struct fabric_finding *finding,
                    bool is_master)
{
    unsigned remedies = finding->remedies & possible_remedies(fabric, finding);

    return cs_format(
        "%s%s%s%s%s", finding->advice,
        remedies & FINDING_TRY_BOUNCE ? " `fmctl port bounce` trains the link again." : "",
        remedies & FINDING_TRY_DRAIN ? " `fmctl drain` keeps routes off it meanwhile." : "",
        remedies & FINDING_TRY_DISABLE ? " `fmctl port disable` cuts the node off." : "",
        !is_master && (remedies || names_a_command(finding->advice))
            ? " Only the master takes such commands."
            : "");
}
