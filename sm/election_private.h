/* sm/election_private.h - the election's state, which its three parts share: surveys and the
 * machine (election.c), other SMs' calls (calls.c), and a standby's watch (watch.c). */
#ifndef FM_SM_ELECTION_PRIVATE_H
#define FM_SM_ELECTION_PRIVATE_H

#include "sm/election.h"
#include "sm/requester.h"

#include <pthread.h>

enum {
    MOST_WAITING = 256,
    WATCHED = INT32_MAX, /* as a request's subject; others are indexes into the survey */
    JUST_ASK = 0,        /* as a request's index; others are commands */
};

/* What other threads have asked for since the last turn. */
struct orders {
    uint64_t guid;
    bool restart;
    struct sm_survey *survey;
};

struct watch {
    cs_time next_poll;
    cs_time next_reminder;
    bool polling;
    unsigned silent_polls;
    unsigned idle_polls; /* answered, but not as master */
    const char *verdict; /* why the watched SM is no longer to be relied on */
};

struct sm_election {
    const struct sm_env *env;
    struct cs_bell *bell;
    struct cs_bell *changed;
    struct cs_queue *calls;
    struct sm_requester *requester;
    struct cs_log_limit log_limit;
    cs_counter *refused_calls;
    cs_time now;

    struct ib_sm_info self;
    struct sm_standing standing;
    struct sm_survey *survey;
    struct watch watch;
    fabric_lid own_lid;
    struct cs_map silent_peers; /* by GUID, in the last survey */
    uint64_t owes_acknowledgement_to;
    uint64_t passed_over;
    cs_time passed_over_until;

    pthread_mutex_t lock; /* guards the rest */
    struct orders orders;
    uint64_t surveys_ordered;
    struct sm_standing published;
    struct fabric_manager *roster; /* as of the last survey */
    size_t roster_count;
};

#define SAY(election, ...)                                                                     \
    cs_log_limited((election)->env->log, &(election)->log_limit, (election)->now, CS_LOG_INFO, \
                   __VA_ARGS__)

void sm_election_enter(struct sm_election *election, enum ib_sm_state state);
void sm_election_publish(struct sm_election *election);
void sm_election_ask(struct sm_election *election, uint32_t subject, uint32_t command);

void sm_calls_listen(struct sm_election *election);
void sm_calls_answer(struct sm_election *election);

struct watch sm_watch_begin(cs_time now);
void sm_watch_answered(struct sm_election *election);
void sm_watch_failed(struct sm_election *election, uint16_t status);
/* Returns when it is next due. */
cs_time sm_watch_run(struct sm_election *election);

#endif
