#include "sm/discover/trust.h"

void sm_trust_begin(struct sm_pass *pass)
{
    struct sm_memory *memory = pass->memory;
    bool same_term = pass->role.state == IB_SM_MASTER && pass->role.term == memory->term;

    pass->suspects = sm_suspects_call(&memory->suspects, pass->previous);
    pass->incremental = same_term && pass->suspects && !pass->thorough;
}

static bool is_settled(const struct fabric *fabric, fabric_port_id port)
{
    return fabric->ports[port].peer != FABRIC_NONE &&
           fabric_link_state(fabric, port) == FABRIC_ACTIVE;
}

bool sm_trust_link(const struct sm_pass *pass, fabric_port_id port)
{
    const struct fabric *previous = pass->previous;
    const struct fabric_port *before = pass->incremental ? sm_pass_port_before(pass, port) : NULL;

    if (!before || !pass->ports[port].read ||
        pass->fabric->ports[port].info.state != FABRIC_ACTIVE ||
        !is_settled(previous, (fabric_port_id)(before - previous->ports)))
        return false;

    const struct fabric_node *far = fabric_node_of(previous, before->peer);
    /* Between two hosts there is no flag to tell of a change. */
    bool has_witness = fabric_is_switch(far) || fabric_on_switch(pass->fabric, port);

    return has_witness && !far->silent;
}

bool sm_trust_node(const struct sm_pass *pass, fabric_node_id node)
{
    fabric_node_id before = pass->nodes[node].before;

    return !pass->previous->nodes[before].doubtful && !pass->suspects[before];
}

bool sm_trust_switch(const struct sm_pass *pass, fabric_node_id node)
{
    const struct fabric_switch_info *info = &pass->fabric->nodes[node].switch_info;

    return pass->nodes[node].trusted && !info->port_state_changed &&
           info->lft_top == sm_pass_node_before(pass, node)->switch_info.lft_top;
}

bool sm_trust_port(struct sm_pass *pass, fabric_port_id port)
{
    const struct fabric_port *before = sm_pass_port_before(pass, port);

    /* The flag says nothing of the steps from Init to Active. */
    if (before->number && before->info.state != FABRIC_DOWN &&
        !is_settled(pass->previous, (fabric_port_id)(before - pass->previous->ports)))
        return false;
    pass->fabric->ports[port].info = before->info;
    pass->ports[port].read = true;
    return true;
}

void sm_trust_end(struct sm_pass *pass)
{
    FABRIC_EACH_PORT(port, pass->fabric) {
        if (pass->ports[port].stale || pass->ports[port].needs_bounce)
            fabric_node_of(pass->fabric, port)->doubtful = true;
    }
    sm_suspects_dismiss(&pass->memory->suspects);
}
