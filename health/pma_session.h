/* health/pma_session.h - the queries that read the counters of all the ports of one PMA, one at a
 * time. It sends nothing itself. Not locked. */
#ifndef FM_HEALTH_PMA_SESSION_H
#define FM_HEALTH_PMA_SESSION_H

#include "cs/counters.h"
#include "cs/log.h"
#include "health/db.h"
#include "ib/family.h"

/* What all sessions share. */
struct health_round {
    struct fabric *fabric; /* the latest snapshot, which may change between any two queries */
    const struct ib_pma *pma;
    struct health_db *db;
    bool may_clear;
    cs_time now;
    unsigned ports_read;

    const struct cs_log *log;
    struct cs_log_limit log_limit;
    cs_counter *cleared, *outside_resets;
};

struct health_pma_session {
    uint64_t guid; /* of the end port; 0 once the session is over */
    struct ib_pma_query query;

    /* Private. */
    struct health_agent agent;
    struct fabric_reading reading;
    bool answered_any;
    bool answered_last;
};

/* Leaves the session over if there is nothing to ask. */
void health_pma_session_begin(struct health_pma_session *session, struct health_round *round,
                              uint64_t guid);
/* Where the query must go. 0, which ends the session, if the agent is no longer within reach. */
fabric_lid health_pma_session_lid(struct health_pma_session *session, struct health_round *round);
/* Goes on to the next query, or ends. 'reply' is NULL if none will come. */
void health_pma_session_go_on(struct health_pma_session *session, struct health_round *round,
                              const struct ib_mad *reply);

#endif
