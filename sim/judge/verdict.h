/* sim/judge/verdict.h - the parts of one judgement. */
#ifndef FM_SIM_JUDGE_VERDICT_H
#define FM_SIM_JUDGE_VERDICT_H

#include "sim/judge/credit.h"
#include "sim/judge/scope.h"

struct sim_trial {
    struct sim *sim;
    unsigned flags;
    struct sim_scope scope;
    struct sim_credit *credit;
    struct sim_verdict *verdict;
};

#define SIM_PROBLEM(trial, problem, ...) \
    sim_note((trial)->sim, &(trial)->verdict->problems[problem], __VA_ARGS__)

/* Links, LIDs, P_Keys, and the way to and from the subnet manager. */
void sim_judge_ports(struct sim_trial *trial, const struct sim_subnet *subnet);
/* These three also add to the credit graph. */
void sim_judge_routes(struct sim_trial *trial, const struct sim_subnet *subnet);
void sim_judge_paths(struct sim_trial *trial);
void sim_judge_groups(struct sim_trial *trial);

/* Sends an imagined packet. Another port that has the same LID is the wrong one. */
enum sim_drop sim_judge_flow(struct sim *sim, const struct sim_flow *flow, fabric_port_id from,
                             fabric_port_id to, struct sim_trail *trail);
/* Equal for the end ports whose packets of this flow one switch takes in and treats alike. */
uint64_t sim_judge_likeness(struct sim *sim, const struct sim_flow *flow, fabric_port_id from);

#endif
