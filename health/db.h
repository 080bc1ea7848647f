/* health/db.h - what is known of the ports' counters. */
#ifndef FM_HEALTH_DB_H
#define FM_HEALTH_DB_H

#include "cs/clock.h"
#include "fabric/attributes.h"
#include "fabric/changes.h"
#include "store/store.h"

/* tally.c: turns the readings of one port's counters into totals, rates and recent counts. Pure. */

/* What is known of a port's counters. */
struct health_counts {
    cs_time read_at;
    uint32_t epoch;   /* of the port, in the model of that time */
    unsigned offered; /* a FABRIC_COUNTER_BIT for each counter that the port has */
    /* What it held when it was first read, and all that it has counted since. They never fall. */
    uint64_t totals[FABRIC_COUNTERS];
    /* In the last 30 to 60 minutes. A link's first drops in that time begin the other counts
     * afresh. Drops between two readings count as one, as a host's restart may cause several. */
    uint32_t recent[FABRIC_COUNTERS];

    /* Between the last two readings. */
    bool has_rates;
    bool saturated; /* a counter stood at its top, so the true figures are higher */
    float sent_bytes_per_second;
    float received_bytes_per_second;
    float waiting; /* an estimate of the share of the time, from 0 to 1 */

    uint8_t congested_readings; /* in a row */
    uint8_t link_quality;       /* 1 (bad) to 5 (excellent); 0 if the port does not say */
};

/* Starts zeroed. */
struct health_tally {
    struct health_counts counts;

    /* Private. */
    uint64_t last[FABRIC_COUNTERS];
    uint32_t newer[FABRIC_COUNTERS]; /* the part of 'recent' that stays when the half hour ends */
    cs_time half_began;
    unsigned wide;
    bool has_reading;
};

/* Returns whether a counter had gone back: someone else cleared it, or the node restarted. */
bool health_tally_take(struct health_tally *tally, const struct fabric_reading *reading,
                       const struct fabric_port *port, cs_time now);
/* The port has cleared these counters since its last reading. */
void health_tally_cleared(struct health_tally *tally, unsigned counters);
void health_tally_forget_recent(struct health_tally *tally);

/* What outlasts a master. Stored as it is, with times by the calendar. */
struct health_history {
    uint64_t read_at, half_began, offered, wide, link_quality;
    struct {
        uint64_t total, last, recent, newer;
    } counters[FABRIC_COUNTERS];
};

/* False if the port has lately counted no error, so that there is nothing to keep. */
bool health_tally_to_history(const struct health_tally *tally, cs_time calendar,
                             struct health_history *history);
/* False if it is too old to say anything. */
bool health_tally_from_history(const struct health_history *history, const struct fabric_port *port,
                               cs_time calendar, cs_time now, struct health_tally *tally);

/* Whether the link has stayed up since a model gave its port that epoch, as far as is known. */
static inline bool health_same_epoch(const struct fabric_port *port, uint32_t epoch)
{
    return !port->epoch || port->epoch == epoch;
}

/* Whether the counts still say something about the port's link. */
bool health_is_current(const struct health_counts *counts, const struct fabric_port *port,
                       cs_time now);
/* Whether the counter has lately counted more than a sound link may. */
bool health_is_excessive(const struct health_counts *counts, enum fabric_counter counter);
/* Whether the counts tell of a bad cable or port. */
bool health_has_errors(const struct health_counts *counts);
/* Whether the link has lately gone down too often, whether or not it has since. */
bool health_keeps_dropping(const struct health_counts *counts, cs_time now);
bool health_is_congested(const struct health_counts *counts);

/* False if none of these is so, and it has lately counted no error at all. */
bool health_is_remarkable(const struct health_counts *counts);

/* Those errors in words: "300 symbol errors, 12 link recoveries". */
struct health_words {
    char text[200];
};
struct health_words health_describe_errors(const struct health_counts *counts);

/* db.c: what is known of each end port's PMA (performance management agent), and of the ports that
 * it speaks for. The poller writes; any thread may read. */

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
/* The nodes that have remarkable counts, or whose agent has missed a session. For the caller to
 * free. */
struct fabric_changes health_find_remarkable(struct health_db *db, const struct fabric *fabric);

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
