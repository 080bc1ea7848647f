/* A node that restarts while its links wait to be armed shows that by no port's state, but has lost
 * what the sweep has written, and is a full member of the default partition. So after a slow sweep,
 * a sample of each thing is read again. */
#include "ib/wire.h"
#include "sm/program/ports.h"
#include "sm/sweep/stages.h"

#define SHORTEST_RESET (3 * CS_SECOND) /* of an adapter, by its driver */

enum {
    MOST_ROUNDS = 3,
    KEY_BYTES = 2,
};

static void judge(struct sm_pass *pass, struct sm_call call, bool was_reset)
{
    fabric_node_id node = pass->fabric->ports[call.port].node;

    if (!was_reset)
        return;
    pass->ports[call.port].held = pass->nodes[node].held = true;
    pass->fabric_moved = pass->fabric->nodes[node].doubtful = true;
}

static bool on_port(struct sm_pass *pass, struct sm_call call, const uint8_t *data)
{
    const struct fabric_port_settings *settings = &pass->fabric->ports[call.port].info.settings;
    fabric_lid written = settings->lid;
    bool is_sound = sm_pass_take_port(pass, call, data);

    judge(pass, call, settings->lid != written);
    return is_sound;
}

static bool on_switch(struct sm_pass *pass, struct sm_call call, const uint8_t *data)
{
    struct fabric_switch_info info;

    pass->env->family->read_switch(data, &info);
    judge(pass, call, info.lft_top != fabric_node_of(pass->fabric, call.port)->switch_info.lft_top);
    return true;
}

static bool on_keys(struct sm_pass *pass, struct sm_call call, const uint8_t *data)
{
    const uint16_t *written = fabric_pkeys(pass->fabric, call.port);

    for (unsigned i = 0; i < pass->fabric->ports[call.port].pkey_count && i < IB_PKEY_BLOCK; i++) {
        uint16_t key = ib_get(data, IB_BYTES(i * KEY_BYTES, KEY_BYTES));

        judge(pass, call, key != written[i] && (key | written[i]) & FABRIC_PKEY_BASE);
    }
    return true;
}

static void failed(struct sm_pass *pass, struct sm_call call, uint16_t status)
{
    pass->ports[call.port].held = pass->nodes[pass->fabric->ports[call.port].node].held = true;
    sm_pass_report(pass, call, status);
}

#define GET(name) .method = UMAD_METHOD_GET, .attribute = UMAD_SM_ATTR_##name, .failed = failed
static const struct sm_op get_port = {GET(PORT_INFO), .answered = on_port};
static const struct sm_op get_switch = {GET(SWITCH_INFO), .answered = on_switch};
static const struct sm_op get_keys = {GET(PKEY_TABLE), .answered = on_keys};

bool sm_may_have_missed_a_reset(struct sm_pass *pass)
{
    return pass->resends || pass->now >= pass->began_at + SHORTEST_RESET;
}

enum sm_step sm_recheck(struct sm_pass *pass)
{
    fabric_port_id asked = FABRIC_NONE;

    if (pass->round && (pass->resends == pass->rechecked_resends || pass->round == MOST_ROUNDS))
        return SM_DONE;
    pass->rechecked_resends = pass->resends;
    FABRIC_EACH_PORT(port, pass->fabric) {
        fabric_port_id end = fabric_end_port_of(pass->fabric, port);

        if (end == asked || !sm_is_to_be_armed(pass, port))
            continue;
        asked = end;
        sm_pass_ask(pass, &get_port, end, 0);
        if (fabric_on_switch(pass->fabric, end))
            sm_pass_ask(pass, &get_switch, end, 0);
        else if (pass->fabric->ports[end].pkeys_known)
            sm_pass_ask(pass, &get_keys, end, 0);
    }
    return SM_AGAIN;
}
