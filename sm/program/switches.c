/* Writes SwitchInfo: the top of the table and the packet lifetime. The same Set clears the flag
 * by which a switch says that one of its ports changed, and ends Omni-Path's adaptive routing. */
#include "sm/sweep/stages.h"

#include "cs/alloc.h"
#include "sm/plan/unused.h"

static struct fabric_switch_info wanted_for(const struct sm_pass *pass,
                                            const struct fabric_node *node)
{
    struct fabric_switch_info wanted = node->switch_info;

    wanted.lft_top = CS_MIN(pass->top, CS_MAX(wanted.lft_capacity, 1) - 1);
    wanted.lifetime = (uint8_t)pass->env->config.switch_lifetime;
    wanted.reroutes_itself = wanted.rerouting_paused = false;
    return wanted;
}

static void fill(struct sm_pass *pass, struct sm_call call, uint8_t *data)
{
    const struct fabric_node *node = fabric_node_of(pass->fabric, call.port);
    struct fabric_switch_info wanted = wanted_for(pass, node);

    sm_pass_fill_switch(pass, node, &wanted, data);
}

static void fill_pause(struct sm_pass *pass, struct sm_call call, uint8_t *data)
{
    const struct fabric_node *node = fabric_node_of(pass->fabric, call.port);
    struct fabric_switch_info wanted = node->switch_info;

    wanted.rerouting_paused = true;
    wanted.port_state_changed = false;
    sm_pass_fill_switch(pass, node, &wanted, data);
}

static void failed(struct sm_pass *pass, struct sm_call call, uint16_t status)
{
    pass->nodes[pass->fabric->ports[call.port].node].held = true;
    sm_pass_report(pass, call, status);
}

static const struct sm_op set_switch = {
    .method = UMAD_METHOD_SET,
    .attribute = UMAD_SM_ATTR_SWITCH_INFO,
    .fill = fill,
    .answered = sm_pass_take_switch,
    .failed = failed,
};

static const struct sm_op pause_switch = {
    .method = UMAD_METHOD_SET,
    .attribute = UMAD_SM_ATTR_SWITCH_INFO,
    .fill = fill_pause,
    .answered = sm_pass_take_switch,
    .failed = failed,
};

static bool is_rerouting(const struct sm_pass *pass, fabric_node_id id)
{
    const struct fabric_switch_info *info = &pass->fabric->nodes[id].switch_info;

    return pass->nodes[id].read && info->reroutes_itself && !info->rerouting_paused;
}

bool sm_has_routing_to_pause(struct sm_pass *pass)
{
    FABRIC_EACH_NODE(id, pass->fabric) {
        if (is_rerouting(pass, id))
            return pass->term != 0;
    }
    return false;
}

/* A table that goes on changing after it was read would not be the one that is checked. */
enum sm_step sm_pause_adaptive_routing(struct sm_pass *pass)
{
    FABRIC_EACH_NODE(id, pass->fabric) {
        if (is_rerouting(pass, id))
            sm_pass_ask(pass, &pause_switch, pass->fabric->nodes[id].first_port, 0);
    }
    return SM_DONE;
}

enum sm_step sm_set_switches(struct sm_pass *pass)
{
    sm_report_unused(&pass->env->config, pass->env->family, &pass->problems);
    FABRIC_EACH_NODE(id, pass->fabric) {
        const struct fabric_node *node = &pass->fabric->nodes[id];
        const struct fabric_switch_info *found = &node->switch_info;
        struct fabric_switch_info wanted = wanted_for(pass, node);

        if (!pass->nodes[id].read)
            continue;
        if (found->port_state_changed || found->lft_top != wanted.lft_top ||
            found->lifetime != wanted.lifetime || found->reroutes_itself ||
            found->has_odd_address_masks)
            sm_pass_ask(pass, &set_switch, node->first_port, 0);
        pass->nodes[id].flag_cleared = found->port_state_changed;
        /* Clearing also erases any change since the ports were read, so they are read again. */
        FABRIC_EACH_PORT_OF(port, node)
            pass->ports[port].stale = found->port_state_changed;
    }
    return SM_DONE;
}
