/* Gives ports the tables that their family needs before a link carries any data.
 *
 * A live port has working ones already, perhaps from another SM. They are read, for the SA, and
 * changed only if the config uses other SLs or lanes than the first. */
#include "sm/stages.h"

#include "sm/blocks.h"
#include "sm/qos.h"

#include <string.h>

/* One for each round. */
enum action {
    BEGIN, /* write what is not live, and read the rest */
    AMEND, /* write what was read */
    CHECK,
};

static void check(struct sm_pass *pass, struct sm_block block, bool is_live, const void *wanted)
{
    bool is_wrong = !sm_block_holds(pass, block, wanted);

    if (!is_live) {
        pass->ports[block.port].held |= is_wrong;
        return;
    }

    /* Routes on a lane that carries nothing would drop what works now. */
    bool lacks_lanes = pass->fabric->ports[block.port].info.has_unsized_vls ||
                       (is_wrong && sm_block_known(pass, block));
    pass->lanes_failed |=
        lacks_lanes && pass->lanes > 1 && fabric_is_trunk(pass->fabric, block.port);
}

static void act(struct sm_pass *pass, enum action action, struct sm_block block)
{
    const struct fabric_port *port = &pass->fabric->ports[block.port];
    bool is_live =
        pass->ports[block.port].found_active || (port->number && port->info.state > FABRIC_INIT);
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

    if (action == BEGIN && (is_live || plan == IB_BLOCK_IS_FIXED))
        sm_block_read(pass, block);
    if (plan == IB_BLOCK_IS_FIXED)
        return;
    if (action == CHECK)
        check(pass, block, is_live, &wanted);
    else if (is_live ? action == AMEND && known && sm_qos_is_used(&pass->env->config)
                     : action == BEGIN)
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
    enum action action = (enum action)pass->round;

    FABRIC_EACH_NODE(id, pass->fabric) {
        const struct fabric_node *node = &pass->fabric->nodes[id];

        if (node->lanes == pass->lanes)
            continue;
        for (uint32_t number = 0; number < FABRIC_CHANNEL_MAPS; number++)
            visit_ports(pass, action, node, FABRIC_CHANNELS, number);
        visit_ports(pass, action, node, FABRIC_BUFFERS, 0);
    }
    if (pass->lanes_failed)
        pass->lanes = 1;
    return action == CHECK ? SM_DONE : SM_AGAIN;
}
