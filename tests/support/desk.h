/* tests/support/desk.h - a fabric model that is routed without an SM or a simulator. */
#ifndef FM_TESTS_SUPPORT_DESK_H
#define FM_TESTS_SUPPORT_DESK_H

#include "cs/random.h"
#include "route/unicast.h"
#include "route/verify/check.h"

struct desk {
    struct fabric *fabric;
    struct route_lids *lids;
    struct route_job job;
    struct route_tables plan;
    bool keeps_cache; /* then the test must not write into the tables */
    struct route_cache *cache;
    struct route_verdict verdict;

    /* Over the steps of desk_drift(). */
    unsigned overlaps;
    uint32_t most_lids_changed;
};

/* Takes the fabric, and gives its end ports LIDs. */
struct desk desk_create(struct fabric *fabric, uint8_t lmc);
void desk_destroy(struct desk *desk);

bool desk_check(struct desk *desk);
/* Fails the test unless the plan passes the check. */
void desk_plan(struct desk *desk, enum route_mode mode);
/* Plans, and gives the tables to the switches. */
void desk_route(struct desk *desk, enum route_mode mode);
/* Until nothing moves. Returns the steps that moved something. */
unsigned desk_drift(struct desk *desk);

/* The plan's entry at one switch for the first LID of a port. */
uint8_t *desk_entry(struct desk *desk, const char *at, const char *to, unsigned port);
void desk_assert_all_delivered(const struct desk *desk);
/* Any link between two switches, or FABRIC_NONE. */
fabric_port_id desk_any_trunk(const struct desk *desk, struct cs_random *random);

/* Connected, with parallel links, loopback cables, and switches with no host. */
struct fabric *tangle(struct cs_random *random);

#endif
