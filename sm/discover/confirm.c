/* The last look: did any link change unnoticed, and is every link Active? */
#include "sm/sweep/stages.h"

#include "cs/text.h"
#include "sm/tally.h"

static void audit(struct sm_pass *pass)
{
    const struct fabric *fabric = pass->fabric;
    struct sm_tally inactive = {0};

    FABRIC_EACH_PORT(id, fabric) {
        const struct fabric_port *port = &fabric->ports[id];

        if (port->peer != FABRIC_NONE && port->info.state != FABRIC_ACTIVE && !port->barred)
            sm_tally_add(&inactive, fabric, id);
    }
    if (inactive.count && !pass->fabric_moved)
        fabric_findings_add(&pass->problems, FABRIC_FAULT, FINDING_PORTS_NOT_ACTIVE,
                            "not Active: %u cabled port%s, such as %s", inactive.count,
                            cs_plural(inactive.count),
                            fabric_port_name(fabric, inactive.example).text);
}

/* Both ends of a link report it, and the sweep starts at the first trap. The second then needs no
 * sweep of its own. */
static void settle_late_traps(struct sm_pass *pass)
{
    FABRIC_EACH_NODE(id, pass->fabric) {
        const struct fabric_node *node = &pass->fabric->nodes[id];

        if (!pass->nodes[id].flag_cleared ||
            !sm_suspects_call_late(&pass->memory->suspects,
                                   pass->fabric->ports[node->first_port].info.settings.lid))
            continue;
        FABRIC_EACH_PORT_OF(port, node)
            pass->ports[port].stale = true;
    }
}

enum sm_step sm_confirm(struct sm_pass *pass)
{
    if (pass->round > 0) {
        audit(pass);
        return SM_DONE;
    }
    settle_late_traps(pass);
    FABRIC_EACH_PORT(port, pass->fabric) {
        if (pass->ports[port].stale && pass->ports[port].read)
            sm_pass_ask(pass, &sm_reread_port, port, 0);
    }
    return SM_AGAIN;
}
