/* Looks for changes that no trap announced. Writes nothing, not even to the model. */
#include "sm/sweep/stages.h"

#include "cs/alloc.h"

#include <string.h>

static void failed(struct sm_pass *pass, struct sm_call call, uint16_t status)
{
    (void)call, (void)status;
    pass->fabric_moved = true;
}

static bool on_local_port(struct sm_pass *pass, struct sm_call call, const uint8_t *data)
{
    const struct fabric_port_info *known = &pass->fabric->ports[pass->fabric->local_port].info;
    struct fabric_port_info info;

    (void)call;
    if (!pass->env->family->read_port(data, NULL, &info))
        return false;
    /* Traffic may activate an Armed port; that is no news. */
    bool same_state =
        info.state == known->state || (known->state == FABRIC_ARMED && info.state == FABRIC_ACTIVE);
    pass->fabric_moved |= !same_state || info.settings.lid != known->settings.lid ||
                          info.settings.sm_lid != known->settings.sm_lid;
    return true;
}

static bool on_switch(struct sm_pass *pass, struct sm_call call, const uint8_t *data)
{
    struct fabric_switch_info info;

    pass->env->family->read_switch(data, &info);
    pass->fabric_moved |=
        info.port_state_changed ||
        info.lft_top != fabric_node_of(pass->fabric, call.port)->switch_info.lft_top;
    return true;
}

static const struct sm_op get_local_port = {
    .method = UMAD_METHOD_GET,
    .attribute = UMAD_SM_ATTR_PORT_INFO,
    .answered = on_local_port,
    .failed = failed,
};
static const struct sm_op get_switch = {
    .method = UMAD_METHOD_GET,
    .attribute = UMAD_SM_ATTR_SWITCH_INFO,
    .answered = on_switch,
    .failed = failed,
};

/* No event tells of a link that comes up to Init, so the local port is polled. */
enum sm_step sm_check_local_port(struct sm_pass *pass)
{
    sm_pass_ask(pass, &get_local_port, FABRIC_NONE, 0);
    return SM_DONE;
}

enum sm_step sm_check_switches(struct sm_pass *pass)
{
    FABRIC_EACH_NODE(id, pass->fabric) {
        if (fabric_is_switch(&pass->fabric->nodes[id]))
            sm_pass_ask(pass, &get_switch, pass->fabric->nodes[id].first_port, 0);
    }
    return SM_DONE;
}

static void suspect(struct sm_pass *pass, fabric_port_id port)
{
    sm_suspects_add(&pass->memory->suspects, pass->fabric->ports[port].info.settings.lid, false);
    pass->fabric_moved = true;
}

static bool on_description(struct sm_pass *pass, struct sm_call call, const uint8_t *data)
{
    struct fabric_node now;

    fabric_describe(&now, (const char *)data, FABRIC_DESCRIPTION_SIZE);
    if (strcmp(now.description, fabric_node_of(pass->fabric, call.port)->description) != 0)
        suspect(pass, call.port);
    return true;
}

static bool on_host_port(struct sm_pass *pass, struct sm_call call, const uint8_t *data)
{
    struct fabric_port_info info;

    if (!pass->env->family->read_port(data, NULL, &info))
        return false;
    if (info.capabilities != pass->fabric->ports[call.port].info.capabilities)
        suspect(pass, call.port);
    return true;
}

/* The poller of port counters tells of a host that hangs. */
static const struct sm_op host_checks[] = {
    {UMAD_METHOD_GET, UMAD_SM_ATTR_NODE_DESC, .send_once = true, .answered = on_description,
     .failed = sm_pass_ignore},
    {UMAD_METHOD_GET, UMAD_SM_ATTR_PORT_INFO, .send_once = true, .answered = on_host_port,
     .failed = sm_pass_ignore},
};

/* A host may drop a trap while its link is not Active, and for a second after another, which is
 * when it boots and names itself. So each that a sweep has read is asked once more. */
enum sm_step sm_check_hosts(struct sm_pass *pass)
{
    const struct fabric *fabric = pass->fabric;

    if (pass->round > 0)
        pass->memory->hosts_checked_at = pass->memory->epoch;
    if (pass->round > 0 || pass->fabric_moved)
        return SM_DONE;
    FABRIC_EACH_PORT(port, fabric) {
        const struct fabric_node *node = fabric_node_of(fabric, port);

        if (fabric_is_switch(node) || fabric->ports[port].info.state != FABRIC_ACTIVE ||
            node->silent || node->read_after < pass->memory->hosts_checked_at)
            continue;
        for (size_t i = 0; i < CS_COUNT(host_checks); i++)
            sm_pass_ask(pass, &host_checks[i], port, 0);
    }
    return SM_AGAIN;
}
