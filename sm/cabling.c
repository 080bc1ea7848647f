/* Turns what the probes saw into links, and names what cannot be true. */
#include "sm/stages.h"

#include "sm/impostors.h"

/* Two nodes with one GUID look like a port with two neighbours. So does a cable that was moved in
 * mid-sweep, but the next sweep no longer sees that. */
static void settle_claim(struct sm_pass *pass, fabric_port_id port)
{
    const struct sm_port_work *near = &pass->ports[port];
    const struct sm_port_work *far = &pass->ports[near->claim];
    bool on_switch = fabric_on_switch(pass->fabric, near->claim);
    bool far_end_is_unknown = !far->read || far->probe_failed;

    if (on_switch && far->claim == port && near->claim != port)
        fabric_link(pass->fabric, port, near->claim);
    else if (near->trusted && far->read &&
             pass->fabric->ports[near->claim].info.state < FABRIC_ACTIVE)
        pass->sweep_again = true; /* it broke between the looks at its two ends */
    else if (!near->assumed && !(on_switch && far_end_is_unknown))
        sm_report_duplicate(pass, port, near->claim);
}

static void note_live_ports(struct sm_pass *pass)
{
    FABRIC_EACH_PORT(id, pass->fabric) {
        const struct fabric_port *port = &pass->fabric->ports[id];

        if (port->number && port->info.state == FABRIC_ACTIVE) {
            pass->ports[id].found_active = true;
            pass->ports[fabric_end_port_of(pass->fabric, id)].found_active = true;
        }
    }
}

enum sm_step sm_settle_links(struct sm_pass *pass)
{
    FABRIC_EACH_PORT(port, pass->fabric) {
        if (pass->ports[port].claim != FABRIC_NONE && pass->fabric->ports[port].peer == FABRIC_NONE)
            settle_claim(pass, port);
    }
    sm_report_spoofing(pass);
    note_live_ports(pass);
    pass->discovered = true;
    return SM_DONE;
}
