/* Judges unicast: all pairs on SL 0, as MPI uses them, and each path as the SA gave it. */
#include "cs/alloc.h"
#include "sim/judge/ledger.h"
#include "sim/judge/verdict.h"
#include "sim/model/link.h"
#include "sim/model/tables.h"

#include <stdlib.h>

enum {
    ENOUGH_FAILURES = 100000 /* a fabric with no routes at all is not worth walking to the end */
};

/* Hosts on one switch whose packets are all treated alike, so that one can stand for the rest. */
struct senders {
    fabric_port_id first, second;
    uint32_t count;
};

static size_t group_senders(struct sim *sim, const struct sim_subnet *subnet,
                            struct senders *groups)
{
    struct cs_map by_likeness = {0};
    size_t count = 0;

    for (size_t i = 0; i < subnet->count; i++) {
        fabric_port_id port = subnet->ports[i];

        if (sim_on_switch(sim, port))
            continue;

        uint64_t key = sim_judge_likeness(sim, &(struct sim_flow){0}, port);
        uint32_t group = cs_map_get(&by_likeness, key);
        if (group == CS_MAP_NONE) {
            cs_map_put(&by_likeness, key, (uint32_t)count);
            groups[count++] = (struct senders){port, FABRIC_NONE, 1};
        } else {
            groups[group].second = port;
            groups[group].count++;
        }
    }
    cs_map_clear(&by_likeness);
    return count;
}

static void judge_pair(struct sim_trial *trial, fabric_port_id from, fabric_port_id to,
                       uint32_t pairs)
{
    struct sim *sim = trial->sim;
    struct sim_finding *unreachable = &trial->verdict->problems[SIM_PROBLEM_UNREACHABLE];
    struct sim_trail trail;

    for (unsigned offset = 0; offset < sim_lid_count(sim, to); offset++) {
        struct sim_flow flow = {.dlid = (uint16_t)(sim_lid(sim, to) + offset)};
        enum sim_drop drop = sim_judge_flow(sim, &flow, from, to, &trail);

        if (drop) {
            sim_note(sim, unreachable, from, "its packets for LID %u of %s are dropped (%s) at %s",
                     flow.dlid, fabric_port_name(sim->fabric, to).text, sim_drop_name(drop),
                     fabric_port_name(sim->fabric, trail.end).text);
            unreachable->count += pairs - 1;
            return;
        }

        /* Where the SA spreads pairs over SLs, only its answers say which lanes are used. */
        if (sim->ledger->sls <= 1)
            sim_credit_add_trail(trial->credit, &trail);
    }
}

static void judge_from_hosts(struct sim_trial *trial, const struct senders *groups, size_t count,
                             fabric_port_id to)
{
    for (const struct senders *group = groups; group < groups + count; group++) {
        fabric_port_id from = group->first == to ? group->second : group->first;

        if (from != FABRIC_NONE)
            judge_pair(trial, from, to, group->count);
    }
}

static void judge_from_switches(struct sim_trial *trial, const struct sim_subnet *subnet,
                                fabric_port_id to)
{
    for (size_t i = 0; i < subnet->count; i++) {
        if (sim_on_switch(trial->sim, subnet->ports[i]))
            judge_pair(trial, subnet->ports[i], to, 1);
    }
}

/* Its groups are not simulated, so no route through such a switch can be vouched for. */
static void judge_adaptive_routing(struct sim_trial *trial, fabric_port_id port0)
{
    const struct sim_adaptive *adaptive = &sim_node_of(trial->sim, port0)->adaptive;

    if (adaptive->modes && (adaptive->is_outdated || adaptive->manager != trial->sim->last_setter))
        SIM_PROBLEM(trial, SIM_PROBLEM_ADAPTIVE_ROUTING, port0,
                    "it goes on routing by what an earlier subnet manager left");
}

/* One destination at a time: its routes converge, so their ports stay in the cache. */
void sim_judge_routes(struct sim_trial *trial, const struct sim_subnet *subnet)
{
    struct senders *groups = cs_alloc(subnet->count, sizeof(*groups));
    size_t count = group_senders(trial->sim, subnet, groups);
    bool switch_lids = trial->flags & SIM_JUDGE_SWITCH_LIDS;
    const struct sim_finding *unreachable = &trial->verdict->problems[SIM_PROBLEM_UNREACHABLE];

    for (size_t i = 0; i < subnet->count && unreachable->count < ENOUGH_FAILURES; i++) {
        fabric_port_id to = subnet->ports[i];
        bool to_host = !sim_on_switch(trial->sim, to);

        if (!to_host)
            judge_adaptive_routing(trial, to);
        if (to_host || switch_lids)
            judge_from_hosts(trial, groups, count, to);
        if (to_host && switch_lids)
            judge_from_switches(trial, subnet, to);
    }
    free(groups);
}

/* The Mb/s that an SA rate code stands for; 0 if none. */
static uint32_t rate_of_code(uint64_t code)
{
    static const uint32_t mbps[] = {
        [2] = 2500,    [3] = 10000,   [4] = 30000,   [5] = 5000,    [6] = 20000,    [7] = 40000,
        [8] = 60000,   [9] = 80000,   [10] = 120000, [11] = 14000,  [12] = 56000,   [13] = 112000,
        [14] = 168000, [15] = 25000,  [16] = 100000, [17] = 200000, [18] = 300000,  [19] = 28000,
        [20] = 50000,  [21] = 400000, [22] = 600000, [23] = 800000, [24] = 1200000,
    };

    return code < CS_COUNT(mbps) ? mbps[code] : 0;
}

/* What is wrong with the path's MTU or rate, or NULL. */
static const char *overstated(const struct sim *sim, const struct sim_path *path,
                              const struct sim_trail *trail)
{
    if (!path->mtu || !rate_of_code(path->rate))
        return "it has no valid MTU or rate";
    for (unsigned i = 0; i < trail->length; i++) {
        uint32_t rate = sim_link_rate(sim, trail->hops[i].out);

        if (path->mtu > sim->family->mtu(sim, trail->hops[i]))
            return "its MTU is above that of a link on the way";
        if (rate && rate_of_code(path->rate) > rate)
            return "its rate is above that of a link on the way";
    }
    return NULL;
}

static void judge_fresh_path(struct sim_trial *trial, const struct sim_path *path)
{
    struct sim *sim = trial->sim;
    struct sim_flow flow = {
        .dlid = path->dlid, .sl = path->sl, .pkey = sim_pkey_held(sim, path->from, path->pkey)};
    struct sim_trail trail;
    enum sim_drop drop = sim_judge_flow(sim, &flow, path->from, path->to, &trail);
    const char *fault = drop ? sim_drop_name(drop) : overstated(sim, path, &trail);

    if (!flow.pkey)
        fault = "the source does not hold its P_Key";
    if (!sim_owns_lid(sim, path->from, path->slid))
        fault = "its SLID is not the source's";
    if (fault)
        SIM_PROBLEM(trial, SIM_PROBLEM_WRONG_PATH, path->from,
                    "the path to %s (LID %u, SL %u, P_Key 0x%04x) does not work: %s",
                    fabric_port_name(sim->fabric, path->to).text, path->dlid, path->sl, path->pkey,
                    fault);
    trial->verdict->paths_checked++;
}

/* A connection uses its SL in both directions, and keeps it whatever the SA says later. */
static void add_connection(struct sim_trial *trial, const struct sim_path *path, uint8_t sl)
{
    struct sim_flow out = {.dlid = path->dlid, .sl = sl};
    struct sim_flow back = {.dlid = path->slid, .sl = sl};
    struct sim_trail trail;

    if (!sim_judge_flow(trial->sim, &out, path->from, path->to, &trail))
        sim_credit_add_trail(trial->credit, &trail);
    if (!sim_judge_flow(trial->sim, &back, path->to, path->from, &trail))
        sim_credit_add_trail(trial->credit, &trail);
}

void sim_judge_paths(struct sim_trial *trial)
{
    const struct sim_ledger *ledger = trial->sim->ledger;

    for (size_t i = 0; i < ledger->path_count; i++) {
        const struct sim_path *path = &ledger->paths[i];

        if (!sim_scope_joins(trial->sim, &trial->scope, path->from, path->to))
            continue;
        if (path->era == ledger->era && path->from != path->to)
            judge_fresh_path(trial, path);
        for (unsigned sl = 0; sl < SIM_SLS; sl++) {
            if (path->sls >> sl & 1)
                add_connection(trial, path, (uint8_t)sl);
        }
    }
}
