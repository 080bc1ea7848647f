/* Gives ports the tables that their family needs before a link carries any data.
 *
 * A live port has working ones already, perhaps from another SM. They are read, for the SA, and
 * changed only if the config has classes or lanes that may need more of them. */
#include "sm/stages.h"

#include "sm/blocks.h"

#include <string.h>

enum action {
    BEGIN, /* write what is not live, and read the rest */
    AMEND, /* write what was read, and see that the first writes took */
};

static void act(struct sm_pass *pass, enum action action, struct sm_block block)
{
    const struct fabric_port *port = &pass->fabric->ports[block.port];
    struct sm_port_work *work = &pass->ports[block.port];
    bool is_live = work->found_active || (port->number && port->info.state > FABRIC_INIT);
    const void *known = sm_block_known(pass, block);
    union fabric_block wanted;

    if (known)
        memcpy(&wanted, known, sm_block_size(block.kind));
    else
        memset(&wanted, 0, sizeof(wanted));

    enum ib_block_plan plan = pass->env->family->plan_channel(
        pass->fabric, (struct ib_channel_block){block.kind, block.port, block.number, is_live},
        &wanted);
    if (plan == IB_NO_SUCH_BLOCK)
        return;

    bool is_new = plan == IB_BLOCK_PLANNED && !is_live;
    if (action == BEGIN && is_new)
        sm_block_write(pass, block, &wanted);
    else if (action == BEGIN)
        sm_block_read(pass, block);
    else if (is_new)
        work->held |= !sm_block_holds(pass, block, &wanted);
    else if (plan == IB_BLOCK_PLANNED && known && sm_manages_lanes(pass))
        sm_block_write(pass, block, &wanted);
}

/* A block at a time for all of the node's ports, since neighbouring ports can share a request. */
static void visit_ports(struct sm_pass *pass, enum action action, const struct fabric_node *node,
                        enum fabric_table_kind kind, uint32_t number)
{
    for (fabric_port_id port = node->first_port; port <= node->first_port + node->info.port_count;
         port++) {
        bool has_link = pass->fabric->ports[port].peer != FABRIC_NONE &&
                        pass->fabric->ports[port].info.state > FABRIC_DOWN;

        if (pass->ports[port].read && (has_link || port == node->first_port))
            act(pass, action, (struct sm_block){kind, port, number});
    }
}

bool sm_has_channels(struct sm_pass *pass)
{
    return pass->env->family->plan_channel != NULL;
}

enum sm_step sm_set_channels(struct sm_pass *pass)
{
    enum action action = pass->round == 0 ? BEGIN : AMEND;

    FABRIC_EACH_NODE(id, pass->fabric) {
        const struct fabric_node *node = &pass->fabric->nodes[id];

        if (node->lanes == pass->lanes)
            continue;
        for (uint32_t number = 0; number < FABRIC_CHANNEL_MAPS; number++)
            visit_ports(pass, action, node, FABRIC_CHANNELS, number);
        visit_ports(pass, action, node, FABRIC_BUFFERS, 0);
    }
    return action == BEGIN ? SM_AGAIN : SM_DONE;
}
