/* sim/judge/scope.h - which ports a subnet manager can be held to account for. */
#ifndef FM_SIM_JUDGE_SCOPE_H
#define FM_SIM_JUDGE_SCOPE_H

#include "sim/model/model.h"

/* End ports that cables and switches join. */
struct sim_subnet {
    const fabric_port_id *ports;
    size_t count;
    uint32_t managers;
};

struct sim_scope {
    struct sim_subnet *subnets; /* only those to be judged */
    size_t count;
    uint32_t *subnet_of; /* for each end port: an index into 'subnets', or FABRIC_NONE */
    fabric_port_id *ports;
};

struct sim_scope sim_scope_find(const struct sim *sim);
void sim_scope_free(struct sim_scope *scope);
/* Whether both ports' nodes are judged, in the same subnet. */
bool sim_scope_joins(const struct sim *sim, const struct sim_scope *scope, fabric_port_id a,
                     fabric_port_id b);

#endif
