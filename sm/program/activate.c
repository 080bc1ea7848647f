/* Changes of port state. A Set that is refused for its state may lose its other fields too, so only
 * timers go with one, and are written again if it fails. The state asked for travels as the call's
 * 'block'. */
#include "sm/sweep/stages.h"

#include "fabric/walk.h"
#include "sm/program/ports.h"

#include <string.h>

/* Where an armed port tells its neighbour so, activating is refused until the word has arrived. */
#define FIRST_PAUSE (5 * CS_MS)

enum {
    MOST_ACTIVATIONS = 7
};

static bool has_state_attribute(const struct sm_pass *pass)
{
    return pass->env->family->write_state != NULL;
}

static bool will_try_again(const struct sm_pass *pass)
{
    return has_state_attribute(pass) && pass->activations < MOST_ACTIVATIONS;
}

static void fill(struct sm_pass *pass, struct sm_call call, uint8_t *data)
{
    struct fabric_port_settings wanted;
    struct ib_port_change change = {0};

    if (call.block == FABRIC_ARMED && pass->ports[call.port].timers_wait)
        change = sm_port_change(pass, call.port, &wanted);
    change.state = (enum fabric_port_state)call.block;
    sm_pass_fill_port(pass, call.port, &change, data);
}

static bool on_second_look(struct sm_pass *pass, struct sm_call call, const uint8_t *data)
{
    enum fabric_port_state wanted = (enum fabric_port_state)call.block;

    if (!sm_pass_take_port(pass, call, data))
        return false;
    if (wanted == FABRIC_ARMED && pass->ports[call.port].timers_wait)
        sm_port_write(pass, call.port);

    enum fabric_port_state state = pass->fabric->ports[call.port].info.state;
    if (state < wanted && !pass->fabric_moved && !(state == FABRIC_ARMED && will_try_again(pass)))
        fabric_findings_add(&pass->problems, FABRIC_FAULT, FINDING_PORT_STATE_REFUSED,
                            "%s did not take Set(%s) to %s, and stays in %s",
                            fabric_port_name(pass->fabric, call.port).text,
                            ib_attribute_name(has_state_attribute(pass) ? IB_ATTR_PORT_STATE
                                                                        : UMAD_SM_ATTR_PORT_INFO),
                            fabric_state_name(wanted), fabric_state_name(state));
    return true;
}

static void give_up(struct sm_pass *pass, struct sm_call call, uint16_t status)
{
    pass->ports[call.port].held |= has_state_attribute(pass);
    sm_pass_report(pass, call, status);
}

static const struct sm_op look_again = {
    .method = UMAD_METHOD_GET,
    .attribute = UMAD_SM_ATTR_PORT_INFO,
    .answered = on_second_look,
    .failed = give_up,
};

/* A refusal is normal: traffic activates an Armed port, and a resend repeats a Set that worked. */
static void on_refusal(struct sm_pass *pass, struct sm_call call, uint16_t status)
{
    (void)status;
    sm_pass_ask(pass, &look_again, call.port, call.block);
}

/* Some drivers answer with status 0 whatever became of the order. */
static bool on_raised(struct sm_pass *pass, struct sm_call call, const uint8_t *data)
{
    if (!sm_pass_take_port(pass, call, data))
        return false;
    if (pass->fabric->ports[call.port].info.state < (enum fabric_port_state)call.block)
        call.op->failed(pass, call, UMAD_STATUS_SUCCESS);
    return true;
}

static const struct sm_op raise_state = {
    .method = UMAD_METHOD_SET,
    .attribute = UMAD_SM_ATTR_PORT_INFO,
    .fill = fill,
    .answered = on_raised,
    .failed = on_refusal,
};

static void fill_state(struct sm_pass *pass, struct sm_call call, uint8_t *data)
{
    pass->env->family->write_state(data, (enum fabric_port_state)call.block);
}

static bool take_state(struct sm_pass *pass, struct sm_call call, const uint8_t *data)
{
    uint8_t image[IB_MAD_MAX];

    memcpy(image, fabric_port_image(pass->fabric, call.port), pass->env->family->image_size);
    pass->env->family->read_state(data, image);
    return on_raised(pass, call, image);
}

/* opa-fm arms by PortInfo alone, so only that is sure to work on a switch. */
static void on_state_refusal(struct sm_pass *pass, struct sm_call call, uint16_t status)
{
    if (call.block == FABRIC_ARMED && fabric_on_switch(pass->fabric, call.port) &&
        status != SM_NO_REPLY && !pass->ports[call.port].dropped)
        sm_pass_ask(pass, &raise_state, call.port, call.block);
    else
        on_refusal(pass, call, status);
}

static const struct sm_op raise_state_alone = {
    .method = UMAD_METHOD_SET,
    .attribute = IB_ATTR_PORT_STATE,
    .fill = fill_state,
    .answered = take_state,
    .failed = on_state_refusal,
};

static const struct sm_op begin_configuring = {
    .method = UMAD_METHOD_GET,
    .attribute = UMAD_SM_ATTR_PORT_INFO,
    .answered = sm_pass_take_port,
    .failed = give_up,
};

static bool can_rise(const struct fabric *fabric, fabric_port_id id)
{
    return fabric->ports[id].number ? fabric->ports[id].peer != FABRIC_NONE
                                    : fabric_node_of(fabric, id)->switch_info.enhanced_port0;
}

void sm_ports_begin(struct sm_pass *pass)
{
    for (fabric_port_id id = 0; has_state_attribute(pass) && id < pass->fabric->port_count; id++) {
        if (pass->fabric->ports[id].info.state == FABRIC_INIT && pass->ports[id].read &&
            (can_rise(pass->fabric, id) || !pass->fabric->ports[id].number))
            sm_pass_ask(pass, &begin_configuring, id, IB_BEGIN_CONFIGURING);
    }
}

static bool is_ready(const struct sm_pass *pass, fabric_port_id id)
{
    const struct fabric_port *port = &pass->fabric->ports[id];
    const struct sm_port_work *work = &pass->ports[id];
    bool tables_are_sound = !fabric_on_switch(pass->fabric, id) ||
                            (pass->nodes[port->node].read && !pass->nodes[port->node].held);

    return work->read && port->configured && !work->held && !work->needs_bounce && tables_are_sound;
}

static bool may_rise(const struct sm_pass *pass, fabric_port_id id, enum fabric_port_state from)
{
    const struct fabric_port *port = &pass->fabric->ports[id];

    if (port->info.state != from || !is_ready(pass, id) || !can_rise(pass->fabric, id))
        return false;
    return !port->number ||
           (is_ready(pass, port->peer) && pass->fabric->ports[port->peer].info.state >= from);
}

static enum sm_step raise_all(struct sm_pass *pass, enum fabric_port_state from,
                              enum fabric_port_state to)
{
    const struct sm_op *op = has_state_attribute(pass) ? &raise_state_alone : &raise_state;

    FABRIC_EACH_PORT(port, pass->fabric) {
        if (may_rise(pass, port, from))
            sm_pass_ask(pass, op, port, to);
    }
    return SM_DONE;
}

bool sm_is_to_be_armed(const struct sm_pass *pass, fabric_port_id port)
{
    return may_rise(pass, port, FABRIC_INIT);
}

enum sm_step sm_arm(struct sm_pass *pass)
{
    return raise_all(pass, FABRIC_INIT, FABRIC_ARMED);
}

static bool any_stays_armed(const struct sm_pass *pass)
{
    FABRIC_EACH_PORT(port, pass->fabric) {
        if (may_rise(pass, port, FABRIC_ARMED))
            return true;
    }
    return false;
}

enum sm_step sm_activate(struct sm_pass *pass)
{
    if (has_state_attribute(pass) && !pass->wake_at) {
        if ((pass->activations && pass->fabric_moved) || !any_stays_armed(pass))
            return SM_DONE;
        pass->wake_at = pass->now + (FIRST_PAUSE << pass->activations);
    }
    if (pass->now < pass->wake_at)
        return SM_WAITING;
    pass->wake_at = 0;
    pass->activations++;
    raise_all(pass, FABRIC_ARMED, FABRIC_ACTIVE);
    return will_try_again(pass) ? SM_AGAIN : SM_DONE;
}

static bool on_bounced(struct sm_pass *pass, struct sm_call call, const uint8_t *data)
{
    (void)call, (void)data;
    pass->fabric_moved = true;
    return true;
}

/* The reply may well be lost with the link. */
static void on_bounce_failure(struct sm_pass *pass, struct sm_call call, uint16_t status)
{
    if (status == SM_NO_REPLY)
        pass->fabric_moved = true;
    else
        sm_pass_report(pass, call, status);
}

static const struct sm_op take_down = {
    .method = UMAD_METHOD_SET,
    .attribute = UMAD_SM_ATTR_PORT_INFO,
    .send_once = true,
    .fill = fill,
    .answered = on_bounced,
    .failed = on_bounce_failure,
};

static bool is_nearer_end(const struct fabric *fabric, fabric_port_id port)
{
    fabric_port_id peer = fabric->ports[port].peer;
    struct fabric_route near = {0};
    struct fabric_route far = {0};

    fabric_route_to(fabric, port, &near);
    fabric_route_to(fabric, peer, &far);
    return near.hops != far.hops ? near.hops < far.hops : port < peer;
}

/* Last in the sweep, because it breaks the directed routes that run over these links. */
enum sm_step sm_bounce(struct sm_pass *pass)
{
    FABRIC_EACH_PORT(port, pass->fabric) {
        if (!pass->ports[port].needs_bounce || !is_nearer_end(pass->fabric, port))
            continue;
        fabric_findings_add(&pass->problems, FABRIC_NOTICE, FINDING_LINK_RESTARTED,
                            "restarting the link at %s: its ends disagree on the MTU or the lanes",
                            fabric_port_name(pass->fabric, port).text);
        sm_pass_ask(pass, &take_down, port, FABRIC_DOWN);
    }
    return SM_DONE;
}
