/* Turns what the probes saw into links, and names what cannot be true. */
#include "sm/sweep/stages.h"

#include "sm/discover/duplicate_guid.h"

/* A link that comes or goes between the looks at its two ends leads to a port that reads Down, and
 * so does the link of a switch's twin. A second look at both ends tells them apart. */
static void look_again(struct sm_pass *pass, fabric_port_id port)
{
    fabric_port_id far = pass->ports[port].claim;

    if (pass->ports[port].assumed || pass->ports[port].trusted ||
        !fabric_on_switch(pass->fabric, far) || !pass->ports[far].read ||
        pass->fabric->ports[far].info.state > FABRIC_DOWN)
        return;
    sm_pass_ask(pass, &sm_reread_port, port, 0);
    sm_pass_ask(pass, &sm_reread_port, far, 0);
}

static bool has_come_or_gone(const struct sm_pass *pass, fabric_port_id port)
{
    const struct sm_port_work *near = &pass->ports[port];
    const struct sm_port_work *far = &pass->ports[near->claim];
    const struct fabric_port *far_port = &pass->fabric->ports[near->claim];
    bool has_come = far->read && !far->probed && far_port->number &&
                    far_port->info.state > FABRIC_DOWN &&
                    fabric_on_switch(pass->fabric, near->claim);

    return has_come || pass->fabric->ports[port].info.state <= FABRIC_DOWN ||
           (near->trusted && far->read && far_port->info.state < FABRIC_ACTIVE);
}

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
    else if (has_come_or_gone(pass, port))
        pass->sweep_again = true;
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
        if (pass->ports[port].claim == FABRIC_NONE || pass->fabric->ports[port].peer != FABRIC_NONE)
            continue;
        if (pass->round == 0)
            look_again(pass, port);
        else
            settle_claim(pass, port);
    }
    if (pass->round == 0)
        return SM_AGAIN;
    sm_report_spoofing(pass);
    note_live_ports(pass);
    pass->discovered = true;
    return SM_DONE;
}
