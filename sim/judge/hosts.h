/* sim/judge/hosts.h - Linux hosts that bring up IPoIB whenever their port tells them to. */
#ifndef FM_SIM_JUDGE_HOSTS_H
#define FM_SIM_JUDGE_HOSTS_H

#include "sim/judge/verdict.h"

/* Right after sim_start_hosts(): they begin one after the other within that time, or later while
 * many are still joining. */
void sim_stagger_hosts(struct sim *sim, cs_time time);
/* Finds the hosts that are still without their groups. */
void sim_judge_hosts(struct sim_trial *trial);
void sim_hosts_free(struct sim *sim);

#endif
