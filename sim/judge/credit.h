/* sim/judge/credit.h - which lane of which link waits for which, and whether any waits for itself.
 */
#ifndef FM_SIM_JUDGE_CREDIT_H
#define FM_SIM_JUDGE_CREDIT_H

#include "sim/model/forward.h"

struct sim_credit;

struct sim_credit *sim_credit_create(const struct sim *sim);
void sim_credit_free(struct sim_credit *credit);

/* A packet that has crossed 'held' needs 'wanted' next. Returns whether that is new. */
bool sim_credit_depend(struct sim_credit *credit, struct sim_hop held, struct sim_hop wanted);
void sim_credit_add_trail(struct sim_credit *credit, const struct sim_trail *trail);
/* The number of links in some loop, with one of them in 'on_loop'; 0 if there is no loop. */
size_t sim_credit_find_loop(const struct sim_credit *credit, struct sim_hop *on_loop);

#endif
