/* sm/election.h - answers SMInfo, asks the other SMs, and owns this SM's role.
 * It is a machine of its own, so that no sweep or routing can delay an answer to another SM.
 * Apart from its machine, these are safe from any thread. */
#ifndef FM_SM_ELECTION_H
#define FM_SM_ELECTION_H

#include "sm/env.h"
#include "sm/role.h"

struct sm_standing {
    enum ib_sm_state state;
    uint64_t term;                  /* grows with each change of state, and each handover to us */
    uint64_t surveyed;              /* the number of the last survey that was acted on */
    struct fabric_name silent_peer; /* one that did not answer that survey, or empty */
    bool has_other;
    struct sm_peer other; /* another master, or the SM that is expected to become it */
};

struct sm_election;

/* Rings 'changed' whenever the standing does. */
struct sm_election *sm_election_create(const struct sm_env *env, struct cs_bell *changed);
void sm_election_destroy(struct sm_election *election);
struct cs_machine sm_election_machine(struct sm_election *election);

struct sm_standing sm_election_standing(struct sm_election *election);
/* Gives the model this SM and those that answered the last survey. */
void sm_election_list_managers(struct sm_election *election, struct fabric *fabric);

/* Says which port this SM is on. */
void sm_election_identify(struct sm_election *election, uint64_t guid);
/* Goes back to discovering, since contact with the fabric was lost. */
void sm_election_restart(struct sm_election *election);
/* Takes over 'survey', asks its peers and acts on their answers. Returns its number. */
uint64_t sm_election_survey(struct sm_election *election, struct sm_survey *survey);

#endif
