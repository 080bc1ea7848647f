/* The last look: did any link change unnoticed, and is every link Active? */
#include "sm/discover/discover.h"

#include "sm/tally.h"

/* Both ends of a link report it, and the sweep starts at the first trap. The second then needs no
 * sweep of its own. */
static enum sm_step reread_stale_ports(struct sm_sweep *sweep)
{
    FABRIC_EACH_CHANGED_NODE(id, sweep->changes) {
        const struct fabric_node *node = fabric_node(sweep->fabric, id);
        fabric_lid lid = fabric_lid_of(sweep->fabric, node->first_port);
        bool has_trapped = node->confirmed.cleared_state_change &&
                           sm_suspects_call_late(sweep->parts.suspects, lid);

        FABRIC_EACH_PORT_OF(port, node) {
            if (has_trapped)
                fabric_edit_port(sweep->fabric, port)->stale = true;
            if (fabric_port(sweep->fabric, port)->stale && fabric_port(sweep->fabric, port)->read)
                sm_ask(sweep, &sm_reread_port, port, 0);
        }
    }
    return SM_DONE;
}

static enum sm_step report_inactive_ports(struct sm_sweep *sweep)
{
    const struct fabric *fabric = sweep->fabric;
    struct sm_tally inactive = {0};

    FABRIC_EACH_CHANGED_PORT(id, fabric, sweep->changes) {
        const struct fabric_port *port = fabric_port(fabric, id);

        if (port->peer != FABRIC_NONE && port->info.state != FABRIC_ACTIVE && !port->wanted.barred)
            sm_tally_add(&inactive, fabric, id);
    }
    if (inactive.count && !sm_has_moved(sweep))
        fabric_findings_add(&sweep->findings, FABRIC_FAULT, FINDING_PORTS_NOT_ACTIVE,
                            "not Active: %u cabled port%s, such as %s",
                            SM_TALLIED(fabric, inactive));
    return SM_DONE;
}

const struct sm_stage sm_confirm = {"confirm",
                                    .steps = {reread_stale_ports, report_inactive_ports}};
