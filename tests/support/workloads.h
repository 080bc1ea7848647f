/* tests/support/workloads.h - a scheduler's jobs, and what their rings get from the simulated
 * switches' tables. */
#ifndef FM_TESTS_SUPPORT_WORKLOADS_H
#define FM_TESTS_SUPPORT_WORKLOADS_H

#include "tests/support/rig.h"

enum {
    MOST_TEST_SERVERS = 64
};

/* Of servers with one adapter. The ports are the simulator's. */
struct test_job {
    unsigned id;
    unsigned count;
    fabric_port_id ports[MOST_TEST_SERVERS];
};

/* Up to 'count' computers in random order, other than those of 'others'. */
struct test_job rig_scatter_job(const struct rig *rig, struct cs_random *random, unsigned count,
                                const struct test_job *others, size_t other_count);
/* Returns the ticket. */
uint64_t rig_order_job(struct manager *manager, const struct test_job *job, bool removes);
struct sm_workload_order rig_await_job(struct manager *manager, uint64_t ticket);
/* Both in one. It fails the test unless the routes are then in place. */
struct sm_workload_order rig_change_job(struct manager *manager, const struct test_job *job,
                                        bool removes);

/* The switches' ports by which a packet leaves, up to FABRIC_NONE. It must arrive. */
struct test_route {
    fabric_port_id exits[FABRIC_MAX_HOPS + 2];
};

struct test_route rig_route(struct rig *rig, fabric_port_id from, fabric_port_id to);
/* The most flows on any link, while all their rings run. */
unsigned rig_most_ring_flows(struct rig *rig, const struct test_job *jobs, size_t count);

#endif
