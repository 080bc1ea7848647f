/* health/db.h - what is known of each end port's PMA (performance management agent), and of the
 * ports that it speaks for. The poller writes; any thread may read. */
#ifndef FM_HEALTH_DB_H
#define FM_HEALTH_DB_H

#include "health/tally.h"
#include "store/store.h"

struct health_agent {
    unsigned abilities; /* see ib/family.h; 0 until its ClassPortInfo is read */
    bool has_answered;
    uint8_t misses;         /* sessions in a row in which it answered nothing */
    uint8_t rounds_to_skip; /* one that has never answered is asked ever less often */
    uint32_t epoch;         /* of its port at the last session */
};

struct health_db;

/* The counts of ports with errors go to the store too. 'calendar' is as in struct sm_env. */
struct health_db *health_db_create(struct store *store, cs_time calendar);
void health_db_destroy(struct health_db *db);

/* Each gives a zeroed struct for a port that it does not know. An agent is named by any of its
 * ports. */
struct health_agent health_get_agent(struct health_db *db, const struct fabric *fabric,
                                     fabric_port_id port);
struct health_tally health_get_tally(struct health_db *db, const struct fabric *fabric,
                                     fabric_port_id port);
/* False if the port has not been read. */
bool health_get_counts(struct health_db *db, const struct fabric *fabric, fabric_port_id port,
                       struct health_counts *counts);
/* Whether the agent used to answer, and has stopped. */
bool health_has_fallen_silent(struct health_db *db, const struct fabric *fabric,
                              fabric_port_id port);

void health_put_agent(struct health_db *db, const struct fabric *fabric, fabric_port_id port,
                      const struct health_agent *agent);
void health_put_tally(struct health_db *db, const struct fabric *fabric, fabric_port_id port,
                      const struct health_tally *tally);
/* Forgets the agents that 'fabric' does not have. */
void health_db_prune(struct health_db *db, const struct fabric *fabric);
void health_db_forget_recent(struct health_db *db);

/* For a new master: takes the counts that the last one has stored. */
void health_db_recall(struct health_db *db, const struct fabric *fabric, cs_time now);

#endif
