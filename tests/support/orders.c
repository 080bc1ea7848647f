#include "tests/support/orders.h"

struct sm_order rig_order(struct manager *manager, enum sm_order_kind kind, const char *name)
{
    struct sm_orders *orders = sm_orders_of(manager->sm);
    uint64_t ticket = sm_orders_place(orders, kind, name);
    cs_time limit = sim_now(manager->rig->sim) + 120 * CS_SECOND;
    struct sm_order outcome;

    assert_true(ticket);
    while (!sm_orders_outcome(orders, ticket, &outcome)) {
        assert_true(sim_now(manager->rig->sim) < limit);
        rig_run(manager->rig, CS_MS);
    }
    return outcome;
}

void rig_obey(struct manager *manager, enum sm_order_kind kind, const char *name)
{
    struct sm_order outcome = rig_order(manager, kind, name);

    if (outcome.state != SM_ORDER_DONE)
        fail_msg("seed %" PRIu64 ": %s: %s", manager->rig->seed, name, outcome.said.message);
}

unsigned rig_hosts_routed_by(struct rig *rig, fabric_port_id exit)
{
    const struct fabric *fabric = rig->fabric;
    const uint8_t *exits = sim_lft(rig->sim, fabric_port(fabric, exit)->node);
    unsigned count = 0;

    FABRIC_EACH_PORT(host, fabric) {
        if (!fabric_on_switch(fabric, host) && fabric_peer(fabric, host) != FABRIC_NONE)
            count += exits[ib_get(sim_port_info(rig->sim, host), IB_PORT_LID)] ==
                     fabric_port(fabric, exit)->number;
    }
    return count;
}

unsigned rig_link_use(struct rig *rig, const char *node, unsigned number)
{
    fabric_port_id port = rig_port(rig, node, number);

    return rig_hosts_routed_by(rig, port) +
           rig_hosts_routed_by(rig, fabric_peer(rig->fabric, port));
}

bool rig_is_concerned(struct manager *manager, const char *node, unsigned number,
                      enum fabric_concern_kind kind)
{
    const struct rig *rig = manager->rig;
    const struct fabric *seen = rig_report(manager)->fabric;
    fabric_port_id port = fabric_counterpart(rig->fabric, rig_port(rig, node, number), seen);

    return port != FABRIC_NONE && fabric_has_concern(fabric_port(seen, port), kind);
}
