#include "sim/judge/verdict.h"

#include "sim/judge/hosts.h"
#include "sim/judge/ledger.h"
#include "sim/judge/survey.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum sim_drop sim_judge_flow(struct sim *sim, const struct sim_flow *flow, fabric_port_id from,
                             fabric_port_id to, struct sim_trail *trail)
{
    enum sim_drop drop = sim_forward(sim, flow, from, trail);

    return !drop && sim_end_port(sim, trail->end) != to ? SIM_DROP_WRONG_PORT : drop;
}

uint64_t sim_judge_likeness(struct sim *sim, const struct sim_flow *flow, fabric_port_id from)
{
    fabric_port_id peer = sim_peer(sim, from);
    struct sim_hop hop = {.out = from};

    if (sim_forward_cross(sim, flow, from, &hop) || !sim_on_switch(sim, peer))
        return cs_mix(~(uint64_t)from);

    const struct fabric_port *in = fabric_port(sim->fabric, peer);
    uint64_t hash = cs_mix((uint64_t)in->node << 32 | (uint32_t)flow->dlid << 16 | flow->pkey);
    hash = cs_mix(hash + flow->sl);
    hash = cs_mix(hash + sim->family->mtu(sim, hop));
    FABRIC_EACH_PORT_OF(out, fabric_node_of(sim->fabric, peer)) {
        struct sim_hop next = {.out = out, .channel = hop.channel};

        if (sim_peer(sim, out) != FABRIC_NONE)
            sim->family->take_lane(sim, flow, peer, &next);
        hash = cs_mix(hash + (next.channel << 8 | next.vl));
    }
    return hash;
}

static void count_ports(const struct sim_trial *trial)
{
    const struct sim *sim = trial->sim;
    struct sim_verdict *verdict = trial->verdict;

    FABRIC_EACH_PORT(port, sim->fabric) {
        bool on_switch = sim_on_switch(sim, port);

        if (trial->scope.subnet_of[port] != FABRIC_NONE)
            *(on_switch ? &verdict->switches : &verdict->hosts) += 1;
        else if (on_switch ? !sim_is_external(sim, port) : sim_peer(sim, port) != FABRIC_NONE)
            verdict->left_out++;
    }
}

static void judge_credit(struct sim_trial *trial)
{
    struct sim_hop hop;
    size_t length = sim_credit_find_loop(trial->credit, &hop);

    if (length)
        SIM_PROBLEM(trial, SIM_PROBLEM_CREDIT_LOOP, hop.out,
                    "VL %u is one of %zu links that wait for each other in a circle", hop.vl,
                    length);
}

static void summarize(struct sim_verdict *verdict, const char *name,
                      const struct sim_finding *finding)
{
    if (verdict->sound && verdict->clean)
        snprintf(verdict->summary, sizeof(verdict->summary), "%s (%" PRIu64 "): %s", name,
                 finding->count, finding->first);
}

static void conclude(struct sim_verdict *verdict)
{
    verdict->sound = verdict->clean = true;
    snprintf(verdict->summary, sizeof(verdict->summary), "sound");
    if (verdict->left_out)
        snprintf(verdict->summary, sizeof(verdict->summary),
                 "sound, but with %u of %u switches and host ports left out", verdict->left_out,
                 verdict->left_out + verdict->switches + verdict->hosts);
    for (enum sim_problem problem = 0; problem < SIM_PROBLEM_COUNT; problem++) {
        if (verdict->problems[problem].count) {
            summarize(verdict, sim_problem_name(problem), &verdict->problems[problem]);
            verdict->sound = false;
        }
    }
    for (enum sim_rule rule = 0; rule < SIM_RULE_COUNT; rule++) {
        if (verdict->rules[rule].count) {
            summarize(verdict, sim_rule_name(rule), &verdict->rules[rule]);
            verdict->clean = false;
        }
    }
}

void sim_judge(struct sim *sim, unsigned flags, struct sim_verdict *verdict)
{
    struct sim_trial trial = {sim, flags, sim_scope_find(sim), sim_credit_create(sim), verdict};

    *verdict = (struct sim_verdict){.sls = sim->ledger->sls};
    memcpy(verdict->rules, sim->rules, sizeof(verdict->rules));
    verdict->problems[SIM_PROBLEM_SA_FAILED] = sim_survey_failures(sim);
    count_ports(&trial);
    if (!trial.scope.count)
        SIM_PROBLEM(&trial, SIM_PROBLEM_BAD_SM_LID, 0,
                    "every node is mute or has a duplicate GUID, so none can be managed");
    for (size_t i = 0; i < trial.scope.count; i++) {
        verdict->managers += trial.scope.subnets[i].managers;
        sim_judge_ports(&trial, &trial.scope.subnets[i]);
        sim_judge_routes(&trial, &trial.scope.subnets[i]);
    }
    sim_judge_paths(&trial);
    sim_judge_groups(&trial);
    sim_judge_hosts(&trial);
    judge_credit(&trial);
    conclude(verdict);
    sim_credit_free(trial.credit);
    sim_scope_free(&trial.scope);
}

const struct sim_finding *sim_rule_finding(const struct sim *sim, enum sim_rule rule)
{
    return &sim->rules[rule];
}

void sim_forgive(struct sim *sim)
{
    memset(sim->rules, 0, sizeof(sim->rules));
    sim_ledger_forget_paths(sim->ledger);
}
