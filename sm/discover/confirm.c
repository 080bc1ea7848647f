/* The last look: did any link change unnoticed, and is every link Active? */
#include "sm/discover/discover.h"

#include "sm/tally.h"

/* If its PortStateChange is clear, the trap is about a change from before it was cleared. Unless
 * the survey has counted on that trap, the change is yet to be found. */
static bool on_switch(struct sm_sweep *sweep, struct sm_call call, const uint8_t *data)
{
    fabric_lid lid = fabric_lid_of(sweep->fabric, call.port);
    bool is_owed = sm_suspects_owe_trap(sweep->parts.suspects, lid);
    struct fabric_switch_info info;

    sweep->env->family->read_switch(data, &info);
    if (info.port_state_changed ||
        sm_suspects_call_links(sweep->parts.suspects, lid, false) <= is_owed)
        return true;
    fabric_changes_add(sweep->changes, fabric_port(sweep->fabric, call.port)->node);
    FABRIC_EACH_PORT_OF(port, fabric_node_of(sweep->fabric, call.port))
        sm_ask(sweep, &sm_reread_port, port, 0);
    return true;
}

static const struct sm_op get_switch = {SM_GET(SWITCH_INFO), .most_sends = 1, .answered = on_switch,
                                        .failed = sm_ignore};

static bool was_surveyed(const struct sm_sweep *sweep, const struct fabric_node *node)
{
    return sweep->is_narrow && sm_paths_found_change(&sweep->parts.model->paths, node->first_port);
}

/* Both ends of a link report it, and the sweep starts at the first trap. The second then needs no
 * sweep of its own. */
static void settle_late_trap(void *context, fabric_lid lid)
{
    struct sm_sweep *sweep = context;
    fabric_port_id port0 = fabric_find_lid(sweep->fabric, lid);

    if (port0 == FABRIC_NONE || !fabric_is_answering_switch(fabric_node_of(sweep->fabric, port0)))
        return;

    const struct fabric_node *node = fabric_node_of(sweep->fabric, port0);
    if (was_surveyed(sweep, node) ||
        (sweep->is_narrow && sm_suspects_owe_trap(sweep->parts.suspects, lid))) {
        sm_ask(sweep, &get_switch, port0, 0);
    } else if (node->confirmed.cleared_state_change) {
        sm_suspects_call_links(sweep->parts.suspects, lid, false);
        FABRIC_EACH_PORT_OF(port, node)
            fabric_edit_port(sweep->fabric, port)->stale = true;
    }
}

static void leave_to_light_sweep(struct sm_sweep *sweep, fabric_port_id port)
{
    fabric_edit_port(sweep->fabric, port)->stale = false;
    fabric_changes_add(&sweep->parts.model->paths.unwatched, port);
}

static enum sm_step reread_stale_ports(struct sm_sweep *sweep)
{
    sm_suspects_each_of_links(sweep->parts.suspects, settle_late_trap, sweep);
    FABRIC_EACH_CHANGED_NODE(id, sweep->changes) {
        const struct fabric_node *node = fabric_node(sweep->fabric, id);

        FABRIC_EACH_PORT_OF(port, node) {
            if (!fabric_port(sweep->fabric, port)->stale || !fabric_port(sweep->fabric, port)->read)
                continue;
            if (was_surveyed(sweep, node))
                leave_to_light_sweep(sweep, port);
            else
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
