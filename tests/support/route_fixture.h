/* tests/support/route_fixture.h - a fabric model that is routed without an SM or a simulator. */
#ifndef FM_TESTS_SUPPORT_ROUTE_FIXTURE_H
#define FM_TESTS_SUPPORT_ROUTE_FIXTURE_H

#include "cs/random.h"
#include "route/balance/goal.h"
#include "route/verify/check.h"

/* In place of a mode: the next step towards balance, or a repair if there is none. */
#define ROUTE_DRIFT ((enum route_mode)(ROUTE_REPAIR + 1))

struct route_fixture {
    struct fabric *fabric;
    struct fabric_lids *lids;
    struct route_job job;
    struct route_tables plan;
    bool keeps_cache; /* then the test must not write into the tables */
    struct route_cache *cache;
    struct route_verdict verdict;

    struct route_goal goal;
    struct route_aim aim; /* lasts until the routes are at rest, as in the SM */
    uint32_t step_limit;  /* 0 for none */

    /* Over the steps of route_fixture_drift_and_assert(). */
    unsigned overlaps;
    uint32_t most_lids_changed;
};

/* Takes the fabric, and gives its end ports LIDs. */
struct route_fixture route_fixture_create(struct fabric *fabric, uint8_t lmc);
void route_fixture_destroy(struct route_fixture *fixture);

bool route_fixture_check(struct route_fixture *fixture);
/* Fails the test unless the plan passes the check. */
void route_fixture_plan_and_assert(struct route_fixture *fixture, enum route_mode mode);
/* Plans, and gives the tables to the switches. */
void route_fixture_route_and_assert(struct route_fixture *fixture, enum route_mode mode);
/* Until nothing moves. Returns the steps that moved something. */
unsigned route_fixture_drift_and_assert(struct route_fixture *fixture);

/* The plan's entry at one switch for the first LID of a port. */
uint8_t *route_fixture_entry(struct route_fixture *fixture, const char *at, const char *to,
                             unsigned port);
void route_fixture_assert_all_delivered(const struct route_fixture *fixture);
/* Any link between two switches, or FABRIC_NONE. */
fabric_port_id route_fixture_any_trunk(const struct route_fixture *fixture,
                                       struct cs_random *random);

/* Connected, with parallel links, loopback cables, and switches with no host. */
struct fabric *tangle(struct cs_random *random);

#endif
