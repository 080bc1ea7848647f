/* Judges what each port has been given, and whether it and the subnet manager reach each other. */
#include "cs/alloc.h"
#include "sim/judge/verdict.h"
#include "sim/model/link.h"
#include "sim/model/tables.h"

#include <stdlib.h>

static void judge_state(struct sim_trial *trial, fabric_port_id port)
{
    enum fabric_port_state state = sim_state(trial->sim, port);

    if (state != FABRIC_ACTIVE)
        SIM_PROBLEM(trial, SIM_PROBLEM_INACTIVE_PORT, port, "its state is %s",
                    fabric_state_name(state));
}

static void judge_links(struct sim_trial *trial, fabric_port_id end_port)
{
    const struct sim *sim = trial->sim;

    if (sim_on_switch(sim, end_port) && !sim_is_base_port0(sim, end_port))
        judge_state(trial, end_port);
    FABRIC_EACH_PORT_OF(port, fabric_node_of(sim->fabric, end_port)) {
        if (sim_end_port(sim, port) != end_port || !sim_link_enabled(sim, port) ||
            !sim_scope_joins(sim, &trial->scope, port, sim_peer(sim, port)))
            continue;
        judge_state(trial, port);
        if (port < sim_peer(sim, port) && !sim->family->ends_agree(sim, port))
            SIM_PROBLEM(trial, SIM_PROBLEM_LINK_MISMATCH, port,
                        "its MTU or lanes differ from those of %s",
                        fabric_port_name(sim->fabric, sim_peer(sim, port)).text);
    }
}

static void judge_lids(struct sim_trial *trial, const struct sim_subnet *subnet)
{
    const struct sim *sim = trial->sim;
    const fabric_port_id **owners = cs_alloc(FABRIC_MAX_UNICAST_LID + 1, sizeof(*owners));

    for (const fabric_port_id *port = subnet->ports; port < subnet->ports + subnet->count; port++) {
        unsigned lid = sim_lid(sim, *port);
        unsigned count = sim_lid_count(sim, *port);

        if (!sim_is_unicast(lid) || lid % count) {
            SIM_PROBLEM(trial, SIM_PROBLEM_BAD_LID, *port,
                        "0x%04x cannot begin a range of %u unicast LIDs", lid, count);
            continue;
        }
        for (unsigned i = lid; i < lid + count; i++) {
            if (owners[i])
                SIM_PROBLEM(trial, SIM_PROBLEM_BAD_LID, *port, "LID %u is also that of %s", i,
                            fabric_port_name(sim->fabric, *owners[i]).text);
            owners[i] = port;
        }
    }
    free(owners);
}

static void judge_pkeys(struct sim_trial *trial, fabric_port_id port)
{
    struct sim *sim = trial->sim;
    fabric_port_id peer = sim_peer(sim, port);

    if (!sim_pkey_held(sim, port, FABRIC_PKEY_DEFAULT))
        SIM_PROBLEM(trial, SIM_PROBLEM_PKEYS, port, "it lacks the default P_Key");
    if (peer == FABRIC_NONE ||
        !(sim_get(sim, peer, IB_PORT_ENFORCE_IN) || sim_get(sim, peer, IB_PORT_ENFORCE_OUT)))
        return;

    uint16_t missing = sim_pkey_missing_at_switch(sim, port);
    if (missing)
        SIM_PROBLEM(trial, SIM_PROBLEM_PKEYS, port, "its switch filters out its P_Key 0x%04x",
                    missing);
}

static void judge_one_way(struct sim_trial *trial, struct sim_flow flow, fabric_port_id from,
                          fabric_port_id to)
{
    struct sim *sim = trial->sim;
    struct sim_trail trail;

    flow.dlid = sim_lid(sim, to);
    flow.pkey = sim_pkey_held(sim, from, FABRIC_PKEY_DEFAULT);

    enum sim_drop drop = sim_judge_flow(sim, &flow, from, to, &trail);
    if (drop)
        SIM_PROBLEM(trial, SIM_PROBLEM_CUT_OFF_FROM_SM, from,
                    "its %s for %s are dropped (%s) at %s", flow.management ? "SMPs" : "SA packets",
                    fabric_port_name(sim->fabric, to).text, sim_drop_name(drop),
                    fabric_port_name(sim->fabric, trail.end).text);
    else if (!flow.management)
        sim_credit_add_trail(trial->credit, &trail);
}

/* Switches need the way for traps, and hosts for the SA. */
static void judge_way_to_sm(struct sim_trial *trial, fabric_port_id port, fabric_port_id sm)
{
    const struct sim *sim = trial->sim;
    struct sim_flow flow = {.management = sim_on_switch(sim, port),
                            .sl = (uint8_t)sim_get(sim, port, IB_PORT_SM_SL)};

    if (!sim_owns_lid(sim, sm, (uint16_t)sim_get(sim, port, IB_PORT_SM_LID)))
        SIM_PROBLEM(trial, SIM_PROBLEM_BAD_SM_LID, port, "it names LID %u as its SM's, not %u",
                    (unsigned)sim_get(sim, port, IB_PORT_SM_LID), sim_lid(sim, sm));
    if (sim_get(sim, port, IB_PORT_PREFIX) != sim_get(sim, sm, IB_PORT_PREFIX))
        SIM_PROBLEM(trial, SIM_PROBLEM_BAD_LID, port, "its subnet prefix is not the SM's");
    judge_one_way(trial, flow, port, sm);
    judge_one_way(trial, flow, sm, port);
}

/* The port that names itself as the subnet manager. One that still runs comes first. */
static fabric_port_id find_master(const struct sim *sim, const struct sim_subnet *subnet)
{
    for (size_t i = 0; i < subnet->count; i++) {
        fabric_port_id port = subnet->ports[i];

        if (sim_owns_lid(sim, port, (uint16_t)sim_get(sim, port, IB_PORT_SM_LID)) &&
            (!subnet->managers || sim_is_capable(sim, port, IB_CAP_IS_SM)))
            return port;
    }
    return FABRIC_NONE;
}

void sim_judge_ports(struct sim_trial *trial, const struct sim_subnet *subnet)
{
    fabric_port_id sm = find_master(trial->sim, subnet);

    judge_lids(trial, subnet);
    if (sm == FABRIC_NONE)
        SIM_PROBLEM(trial, SIM_PROBLEM_BAD_SM_LID, subnet->ports[0],
                    "no subnet manager is master of its subnet");
    for (size_t i = 0; i < subnet->count; i++) {
        judge_links(trial, subnet->ports[i]);
        judge_pkeys(trial, subnet->ports[i]);
        if (sm != FABRIC_NONE)
            judge_way_to_sm(trial, subnet->ports[i], sm);
    }
}
