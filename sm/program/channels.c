/* Gives ports the tables that their family needs before a link carries any data.
 *
 * A live port has working ones already, perhaps from another SM. They are read, for the SA, and
 * only ever added to. */
#include "sm/sweep/stages.h"

#include "sm/program/ports.h"
#include "sm/smp/blocks.h"

#include <string.h>

enum action {
    READ, /* what live ports hold */
    WRITE,
    CHECK,
    ADMIT, /* let live ports use what is now ready */
};

static void check(struct sm_pass *pass, struct sm_block block, bool is_live, const void *wanted)
{
    bool is_wrong = !sm_block_holds(pass, block, wanted);

    if (!is_live) {
        pass->ports[block.port].held |= is_wrong;
        return;
    }

    /* Routes on a lane that carries nothing would drop what works now. */
    bool lacks_lanes =
        sm_link_vls_to_open(pass, block.port) || (is_wrong && sm_block_known(pass, block));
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

    struct sm_qos qos = sm_link_qos(pass, block.port);
    struct ib_channel_block which = {
        .kind = block.kind,
        .port = block.port,
        .number = block.number,
        .is_live = is_live,
        .vls = qos.vls,
        .labels = sm_qos_labels(qos),
        .sls = pass->labels.sls,
        .label_of_sl = pass->labels.of_sl,
    };
    enum ib_block_plan plan = pass->env->family->plan_channel(pass->fabric, which, &wanted);
    if (plan == IB_NO_SUCH_BLOCK)
        return;
    is_live &= plan != IB_BLOCK_IS_IDLE;
    if (action == READ && (is_live || plan == IB_BLOCK_IS_FIXED))
        sm_block_read(pass, block);
    if (plan == IB_BLOCK_IS_FIXED)
        return;
    if (action == CHECK)
        check(pass, block, is_live, &wanted);
    if (action == CHECK || (is_live && !known))
        return;

    bool admits = is_live && plan == IB_BLOCK_ADMITS_TRAFFIC;
    pass->ports[block.port].admits |= admits && !sm_block_holds(pass, block, &wanted);
    if (action == (admits ? ADMIT : WRITE))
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

static void visit(struct sm_pass *pass, enum action action)
{
    FABRIC_EACH_NODE(id, pass->fabric) {
        const struct fabric_node *node = &pass->fabric->nodes[id];

        if (node->lanes == pass->lanes)
            continue;
        for (uint32_t number = 0; number < FABRIC_CHANNEL_MAPS; number++)
            visit_ports(pass, action, node, FABRIC_CHANNELS, number);
        visit_ports(pass, action, node, FABRIC_BUFFERS, 0);
    }
}

static void count_labels(struct sm_pass *pass, fabric_port_id host, struct sm_label_counts *counts)
{
    for (unsigned sl = 0; sl < FABRIC_SLS; sl++) {
        int label = pass->env->family->label_of_sl(pass->fabric, host, sl);

        if (label < 0)
            continue;
        pass->labels.on_hosts |= UINT32_C(1) << label;
        if (label < FABRIC_SLS)
            counts->hosts[sl][label]++;
    }
}

static void choose_labels(struct sm_pass *pass)
{
    struct sm_label_counts counts = {0};
    uint8_t *before = pass->memory->label_of_sl;

    FABRIC_EACH_PORT(port, pass->fabric) {
        if (pass->ports[port].found_active && !fabric_on_switch(pass->fabric, port))
            count_labels(pass, port, &counts);
    }
    if (sm_labels_choose(&pass->labels, &counts))
        fabric_findings_add(
            &pass->problems, FABRIC_NOTICE, FINDING_SL2SC_DIFFERS,
            "some hosts map an SL to another SC than most do, so their traffic gets "
            "the wrong share until their links restart");
    if (memcmp(before, pass->labels.of_sl, FABRIC_SLS) == 0)
        return;
    memcpy(before, pass->labels.of_sl, FABRIC_SLS);
    FABRIC_EACH_NODE(id, pass->fabric)
        pass->fabric->nodes[id].lanes = 0;
}

/* Maps that lead to a second VL would drop packets at the next link that comes up without it. */
static void note_left_over_lanes(struct sm_pass *pass)
{
    FABRIC_EACH_PORT(port, pass->fabric) {
        pass->memory->lanes_left_over |= pass->ports[port].found_active &&
                                         fabric_is_trunk(pass->fabric, port) &&
                                         pass->fabric->ports[port].info.open_vls > 1;
    }
}

enum sm_step sm_read_channels(struct sm_pass *pass)
{
    if (pass->round == 0) {
        visit(pass, READ);
        return SM_AGAIN;
    }
    choose_labels(pass);
    note_left_over_lanes(pass);
    return SM_DONE;
}

enum sm_step sm_set_channels(struct sm_pass *pass)
{
    enum action action = pass->round ? CHECK : WRITE;

    visit(pass, action);
    if (pass->lanes_failed)
        pass->lanes = 1;
    return action == CHECK ? SM_DONE : SM_AGAIN;
}

enum sm_step sm_admit_sls(struct sm_pass *pass)
{
    FABRIC_EACH_PORT(port, pass->fabric) {
        if (!pass->ports[port].admits)
            continue;
        /* Unfinished until a later sweep finds the map right. */
        fabric_node_of(pass->fabric, port)->lanes = 0;
        for (uint32_t number = 0; !sm_link_vls_to_open(pass, port) && number < FABRIC_CHANNEL_MAPS;
             number++)
            act(pass, ADMIT, (struct sm_block){FABRIC_CHANNELS, port, number});
    }
    return SM_DONE;
}
