#include "sim/model/adaptive.h"

#include "cs/alloc.h"
#include "sim/model/forward.h"

#include <string.h>

void sim_adaptive_freeze(struct sim *sim, fabric_node_id node)
{
    struct sim_table *routes = &sim->nodes[node].adaptive.routes;
    size_t top = ib_get(sim->nodes[node].switch_info, IB_SWITCH_LFT_TOP);
    size_t count = CS_MIN(top, FABRIC_MAX_UNICAST_LID) + 1;

    if (routes->bytes)
        return;
    sim_table_at(routes, 0, count);
    memset(routes->bytes, FABRIC_NO_EXIT, routes->size);
    for (unsigned lid = 0; lid < count; lid++)
        routes->bytes[lid] = sim_lft_entry(sim, node, lid);
}

/* Put off until it matters, so that the setting counts whenever it is made. */
static void spoil_lft(struct sim *sim, fabric_node_id node)
{
    struct sim_node *state = &sim->nodes[node];

    if (!state->adaptive.routes.bytes || !sim->options.ar_hides_lft || state->adaptive.lft_spoilt)
        return;
    sim_table_wipe(&state->lft);
    state->stale_tables = state->adaptive.lft_spoilt = true;
}

void sim_adaptive_end(struct sim *sim, fabric_node_id node, unsigned modes)
{
    struct sim_adaptive *adaptive = &sim->nodes[node].adaptive;

    adaptive->modes &= ~modes;
    if (adaptive->modes)
        return;
    spoil_lft(sim, node);
    sim_table_wipe(&adaptive->routes);
    *adaptive = (struct sim_adaptive){0};
}

bool sim_adaptive_admits_write(struct sim *sim, fabric_node_id node)
{
    struct sim_adaptive *adaptive = &sim->nodes[node].adaptive;

    if (!adaptive->routes.bytes)
        return true;
    spoil_lft(sim, node);
    adaptive->is_outdated = true;
    if (sim->options.lft_set_ends_ar)
        sim_adaptive_end(sim, node, ~(unsigned)SIM_PRIVATE_LFTS);
    return !adaptive->modes || !sim->options.ar_drops_lft_sets;
}

uint8_t sim_adaptive_shown_exit(const struct sim *sim, fabric_node_id node, unsigned lid)
{
    if (sim->nodes[node].adaptive.routes.bytes && sim->options.ar_hides_lft)
        return sim_junk_exit(sim, node, lid);
    return sim_lft_entry(sim, node, lid);
}

/* From the switch behind that port to a host's LID; 0 if there is no such way. */
static unsigned hops_beyond(struct sim *sim, fabric_port_id port, uint16_t lid)
{
    struct sim_flow flow = {.dlid = lid, .management = true};
    struct sim_trail trail;

    if (port == FABRIC_NONE || !fabric_is_trunk(sim->fabric, port) ||
        sim_state(sim, port) != FABRIC_ACTIVE ||
        sim_forward(sim, &flow, sim_end_port(sim, sim_peer(sim, port)), &trail) ||
        sim_on_switch(sim, trail.end))
        return 0;
    return trail.length;
}

void sim_adaptive_move_route(struct sim *sim, fabric_node_id node, unsigned block)
{
    for (unsigned i = 0; i < FABRIC_LFT_BLOCK; i++) {
        uint16_t lid = (uint16_t)(block * FABRIC_LFT_BLOCK + i);
        fabric_port_id present = fabric_port_at(sim->fabric, node, sim_lft_entry(sim, node, lid));
        unsigned hops = hops_beyond(sim, present, lid);

        FABRIC_EACH_PORT_OF(port, fabric_node(sim->fabric, node)) {
            if (hops && port != present && hops_beyond(sim, port, lid) == hops) {
                sim_lft_block(sim, node, block)[i] = fabric_port(sim->fabric, port)->number;
                return;
            }
        }
    }
}

/* As if the manager that turned it on had gone back to static routes. */
static void turn_off(struct sim *sim, fabric_node_id node)
{
    struct sim_adaptive *adaptive = &sim->nodes[node].adaptive;

    for (unsigned lid = 0; lid < CS_MIN(adaptive->routes.size, FABRIC_MAX_UNICAST_LID + 1); lid++)
        sim_lft_block(sim, node, lid / FABRIC_LFT_BLOCK)[lid % FABRIC_LFT_BLOCK] =
            adaptive->routes.bytes[lid];
    sim_table_wipe(&adaptive->routes);
    *adaptive = (struct sim_adaptive){0};
}

bool sim_leave_adaptive(struct sim *sim, fabric_node_id node, unsigned modes)
{
    struct sim_adaptive *adaptive = &sim->nodes[node].adaptive;

    if (!fabric_is_switch(fabric_node(sim->fabric, node)) ||
        !sim->family->leave_adaptive(sim, node, modes))
        return false;
    if (!modes)
        turn_off(sim, node);
    adaptive->modes |= modes;
    adaptive->manager = sim->last_setter;
    return true;
}

unsigned sim_adaptive_modes(const struct sim *sim, fabric_node_id node)
{
    return sim->nodes[node].adaptive.modes;
}
