#include "tests/support/workloads.h"

#include <stdio.h>

static bool is_in(fabric_port_id port, const struct test_job *jobs, size_t count)
{
    for (const struct test_job *job = jobs; count && job < jobs + count; job++) {
        for (unsigned i = 0; i < job->count; i++) {
            if (job->ports[i] == port)
                return true;
        }
    }
    return false;
}

struct test_job rig_scatter_job(const struct rig *rig, struct cs_random *random, unsigned count,
                                const struct test_job *others, size_t other_count)
{
    struct test_job job = {.id = (unsigned)cs_random_next(random)};
    fabric_port_id *idle = cs_alloc(rig->fabric->port_count, sizeof(*idle));
    size_t left = 0;

    FABRIC_EACH_END_PORT(port, rig->fabric) {
        if (fabric_role_of(fabric_node_of(rig->fabric, port)) == FABRIC_COMPUTER &&
            !is_in(port, others, other_count))
            idle[left++] = port;
    }
    while (left && job.count < count) {
        size_t chosen = cs_random_below(random, left);

        job.ports[job.count++] = idle[chosen];
        idle[chosen] = idle[--left];
    }
    free(idle);
    return job;
}

uint64_t rig_order_job(struct manager *manager, const struct test_job *job, bool removes)
{
    struct sm_workload_order order = {.removes = removes};
    struct sm_workload *workload = &order.workload;

    snprintf(workload->id, sizeof(workload->id), "%u", job->id);
    if (!removes) {
        workload->hosts = cs_strdup("some");
        workload->servers = job->count;
        workload->rails = 1;
        workload->guids = cs_alloc(job->count, sizeof(uint64_t));
        for (unsigned i = 0; i < job->count; i++)
            workload->guids[i] = fabric_port(manager->rig->fabric, job->ports[i])->guid;
    }

    uint64_t ticket = sm_order_workload(manager->sm, &order);
    assert_true(ticket);
    return ticket;
}

struct sm_workload_order rig_await_job(struct manager *manager, uint64_t ticket)
{
    cs_time limit = sim_now(manager->rig->sim) + 60 * CS_SECOND;
    struct sm_workload_order outcome;

    while (!sm_workload_outcome(manager->sm, ticket, &outcome)) {
        assert_true(sim_now(manager->rig->sim) < limit);
        rig_run(manager->rig, CS_MS);
    }
    return outcome;
}

struct sm_workload_order rig_change_job(struct manager *manager, const struct test_job *job,
                                        bool removes)
{
    struct sm_workload_order outcome = rig_await_job(manager, rig_order_job(manager, job, removes));

    if (outcome.refusal || outcome.obstacle)
        fail_msg("seed %" PRIu64 ": %s", manager->rig->seed,
                 outcome.refusal ? outcome.refusal : outcome.obstacle);
    return outcome;
}

struct test_route rig_route(struct rig *rig, fabric_port_id from, fabric_port_id to)
{
    const struct fabric *fabric = rig->fabric;
    uint64_t lid = ib_get(sim_port_info(rig->sim, to), IB_PORT_LID);
    struct test_route route;
    unsigned hops = 0;

    memset(&route, 0xff, sizeof(route));
    for (fabric_port_id in = fabric_peer(fabric, from); in != to;) {
        assert_true(in != FABRIC_NONE && hops <= FABRIC_MAX_HOPS && fabric_on_switch(fabric, in));

        fabric_node_id node = fabric_port(fabric, in)->node;
        route.exits[hops] = fabric_port_at(fabric, node, sim_lft(rig->sim, node)[lid]);
        assert_int_not_equal(route.exits[hops], FABRIC_NONE);
        in = fabric_peer(fabric, route.exits[hops++]);
    }
    return route;
}

unsigned rig_most_ring_flows(struct rig *rig, const struct test_job *jobs, size_t count)
{
    unsigned *flows = cs_alloc(rig->fabric->port_count, sizeof(*flows));
    unsigned most = 0;

    for (const struct test_job *job = jobs; job < jobs + count; job++) {
        for (unsigned i = 0; i < job->count; i++) {
            struct test_route route =
                rig_route(rig, job->ports[i], job->ports[(i + 1) % job->count]);

            for (const fabric_port_id *exit = route.exits; *exit != FABRIC_NONE; exit++) {
                flows[*exit]++;
                most = CS_MAX(most, flows[*exit]);
            }
        }
    }
    free(flows);
    return most;
}
