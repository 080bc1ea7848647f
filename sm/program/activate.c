/* Changes of port state. A Set that is refused for its state may lose its other fields too, so only
 * timers go with one, and are written again if it fails. The state asked for travels as the call's
 * 'block'. */
#include "sm/program/program.h"

#include "sm/plan/ports.h"

#include <string.h>

/* Where an armed port tells its neighbour so, activating is refused until the word has arrived. */
#define FIRST_PAUSE (5 * CS_MS)

enum {
    MOST_ACTIVATIONS = 7
};

static bool has_state_attribute(const struct sm_sweep *sweep)
{
    return sweep->env->family->write_state != NULL;
}

/* The state of both stages is the number of tries to activate. */
static bool will_try_again(const struct sm_sweep *sweep)
{
    return has_state_attribute(sweep) && *(unsigned *)sweep->state < MOST_ACTIVATIONS;
}

static void fill(struct sm_sweep *sweep, struct sm_call call, uint8_t *data)
{
    struct fabric_port_settings wanted;
    struct ib_port_change change = {0};

    if (call.block == FABRIC_ARMED && fabric_port(sweep->fabric, call.port)->wanted.timers_wait)
        change = sm_port_change(sweep->plan, call.port, &wanted);
    change.state = (enum fabric_port_state)call.block;
    sm_fill_port(sweep, call.port, &change, data);
}

static bool on_second_look(struct sm_sweep *sweep, struct sm_call call, const uint8_t *data)
{
    enum fabric_port_state wanted = (enum fabric_port_state)call.block;

    if (!sm_take_port(sweep, call, data))
        return false;
    if (wanted == FABRIC_ARMED && fabric_port(sweep->fabric, call.port)->wanted.timers_wait)
        sm_ask(sweep, &sm_set_port_info, call.port, 0);

    enum fabric_port_state state = fabric_port(sweep->fabric, call.port)->info.state;
    if (state < wanted && !sm_has_moved(sweep) && !(state == FABRIC_ARMED && will_try_again(sweep)))
        fabric_findings_add(&sweep->findings, FABRIC_FAULT, FINDING_PORT_STATE_REFUSED,
                            "%s did not take Set(%s) to %s, and stays in %s",
                            fabric_port_name(sweep->fabric, call.port).text,
                            ib_attribute_name(has_state_attribute(sweep) ? IB_ATTR_PORT_STATE
                                                                         : UMAD_SM_ATTR_PORT_INFO),
                            fabric_state_name(wanted), fabric_state_name(state));
    return true;
}

static void give_up(struct sm_sweep *sweep, struct sm_call call, uint16_t status)
{
    if (has_state_attribute(sweep))
        sm_hold_port(sweep->plan, call.port);
    sm_report(sweep, call, status);
}

static const struct sm_op look_again = {
    SM_GET(PORT_INFO),
    .answered = on_second_look,
    .failed = give_up,
};

/* A refusal is normal: traffic activates an Armed port, and a resend repeats a Set that worked. */
static void on_refusal(struct sm_sweep *sweep, struct sm_call call, uint16_t status)
{
    (void)status;
    sm_ask(sweep, &look_again, call.port, call.block);
}

/* Some drivers answer with status 0 whatever became of the order. */
static bool on_raised(struct sm_sweep *sweep, struct sm_call call, const uint8_t *data)
{
    if (!sm_take_port(sweep, call, data))
        return false;
    if (fabric_port(sweep->fabric, call.port)->info.state < (enum fabric_port_state)call.block)
        call.op->failed(sweep, call, UMAD_STATUS_SUCCESS);
    return true;
}

static const struct sm_op raise_state = {
    SM_SET(PORT_INFO),
    .fill = fill,
    .answered = on_raised,
    .failed = on_refusal,
};

static void fill_state(struct sm_sweep *sweep, struct sm_call call, uint8_t *data)
{
    sweep->env->family->write_state(data, (enum fabric_port_state)call.block);
}

static bool take_state(struct sm_sweep *sweep, struct sm_call call, const uint8_t *data)
{
    uint8_t image[IB_MAD_MAX];

    memcpy(image, fabric_port_image(sweep->fabric, call.port), sweep->env->family->image_size);
    sweep->env->family->read_state(data, image);
    return on_raised(sweep, call, image);
}

/* opa-fm arms by PortInfo alone, so only that is sure to work on a switch. */
static void on_state_refusal(struct sm_sweep *sweep, struct sm_call call, uint16_t status)
{
    if (call.block == FABRIC_ARMED && fabric_on_switch(sweep->fabric, call.port) &&
        status != SM_NO_REPLY && !fabric_port(sweep->fabric, call.port)->dropped)
        sm_ask(sweep, &raise_state, call.port, call.block);
    else
        on_refusal(sweep, call, status);
}

static const struct sm_op raise_state_alone = {
    .method = UMAD_METHOD_SET,
    .attribute = IB_ATTR_PORT_STATE,
    .fill = fill_state,
    .answered = take_state,
    .failed = on_state_refusal,
};

static const struct sm_op begin_configuring = {
    SM_GET(PORT_INFO),
    .answered = sm_take_port,
    .failed = give_up,
};

static bool can_rise(const struct fabric *fabric, fabric_port_id id)
{
    return fabric_port(fabric, id)->number ? fabric_peer(fabric, id) != FABRIC_NONE
                                           : fabric_node_of(fabric, id)->switch_info.enhanced_port0;
}

void sm_begin_configuring(struct sm_sweep *sweep)
{
    if (!has_state_attribute(sweep))
        return;
    FABRIC_EACH_CHANGED_PORT(id, sweep->fabric, sweep->changes) {
        const struct fabric_port *port = fabric_port(sweep->fabric, id);

        if (port->info.state == FABRIC_INIT && port->read &&
            (can_rise(sweep->fabric, id) || !port->number))
            sm_ask(sweep, &begin_configuring, id, IB_BEGIN_CONFIGURING);
    }
}

static bool is_ready(const struct sm_sweep *sweep, fabric_port_id id)
{
    const struct fabric_port *port = fabric_port(sweep->fabric, id);
    const struct fabric_node *node = fabric_node(sweep->fabric, port->node);

    return port->read && port->confirmed.settings && !port->wanted.held && !port->wanted.barred &&
           !port->wanted.to_retrain &&
           !(fabric_is_switch(node) && (node->silent || node->wanted.held));
}

static bool may_rise(const struct sm_sweep *sweep, fabric_port_id id, enum fabric_port_state from)
{
    const struct fabric_port *port = fabric_port(sweep->fabric, id);

    if (port->info.state != from || !is_ready(sweep, id) || !can_rise(sweep->fabric, id))
        return false;
    return !port->number || (is_ready(sweep, port->peer) &&
                             fabric_port(sweep->fabric, port->peer)->info.state >= from);
}

static enum sm_step raise_all(struct sm_sweep *sweep, enum fabric_port_state from,
                              enum fabric_port_state to)
{
    const struct sm_op *op = has_state_attribute(sweep) ? &raise_state_alone : &raise_state;

    FABRIC_EACH_CHANGED_PORT(port, sweep->fabric, sweep->changes) {
        if (may_rise(sweep, port, from))
            sm_ask(sweep, op, port, to);
    }
    return SM_DONE;
}

static enum sm_step arm(struct sm_sweep *sweep)
{
    return raise_all(sweep, FABRIC_INIT, FABRIC_ARMED);
}

static bool any_stays_armed(const struct sm_sweep *sweep)
{
    FABRIC_EACH_CHANGED_PORT(port, sweep->fabric, sweep->changes) {
        if (may_rise(sweep, port, FABRIC_ARMED))
            return true;
    }
    return false;
}

static enum sm_step activate(struct sm_sweep *sweep)
{
    unsigned *tries = sweep->state;

    if (has_state_attribute(sweep) && !sweep->wake_at) {
        if ((*tries && sm_has_moved(sweep)) || !any_stays_armed(sweep))
            return SM_DONE;
        sweep->wake_at = sweep->now + (FIRST_PAUSE << *tries);
    }
    if (sweep->now < sweep->wake_at)
        return SM_WAITING;
    sweep->wake_at = 0;
    ++*tries;
    raise_all(sweep, FABRIC_ARMED, FABRIC_ACTIVE);
    return will_try_again(sweep) ? SM_AGAIN : SM_DONE;
}

const struct sm_stage sm_arm = {"arm", .steps = {arm}, sizeof(unsigned)};
const struct sm_stage sm_activate = {"activate", .steps = {activate}, sizeof(unsigned)};

/* ---- A node that restarts while its links wait to be armed shows that by no port's state, but has
 * lost what the sweep has written, and is a full member of the default partition. So after a slow
 * sweep, a sample of each thing is read again. ---- */

#define SHORTEST_RESET (3 * CS_SECOND) /* of an adapter, by its driver */

enum {
    MOST_ROUNDS = 3,
    KEY_BYTES = 2,
};

struct recheck {
    unsigned rounds;
    uint64_t resends; /* when the last one began */
};

static void hold(struct sm_sweep *sweep, fabric_port_id port)
{
    sm_hold_port(sweep->plan, port);
    sm_hold_node(sweep->plan, fabric_port(sweep->fabric, port)->node);
}

static void judge(struct sm_sweep *sweep, struct sm_call call, bool was_reset)
{
    if (!was_reset)
        return;
    hold(sweep, call.port);
    sm_doubt_node(sweep, call.port);
    sm_sweep_again(sweep, SM_FABRIC_MOVED);
}

static bool on_port(struct sm_sweep *sweep, struct sm_call call, const uint8_t *data)
{
    fabric_lid written = fabric_lid_of(sweep->fabric, call.port);
    bool is_sound = sm_take_port(sweep, call, data);

    judge(sweep, call, fabric_lid_of(sweep->fabric, call.port) != written);
    return is_sound;
}

static bool on_switch(struct sm_sweep *sweep, struct sm_call call, const uint8_t *data)
{
    struct fabric_switch_info info;

    sweep->env->family->read_switch(data, &info);
    judge(sweep, call,
          info.lft_top != fabric_node_of(sweep->fabric, call.port)->switch_info.lft_top);
    return true;
}

static bool on_keys(struct sm_sweep *sweep, struct sm_call call, const uint8_t *data)
{
    const uint16_t *written = fabric_pkeys(sweep->fabric, call.port);

    for (unsigned i = 0; i < fabric_pkey_count(sweep->fabric, call.port) && i < IB_PKEY_BLOCK;
         i++) {
        uint16_t key = ib_get(data, IB_BYTES(i * KEY_BYTES, KEY_BYTES));

        judge(sweep, call, key != written[i] && (key | written[i]) & FABRIC_PKEY_BASE);
    }
    return true;
}

static void no_sample(struct sm_sweep *sweep, struct sm_call call, uint16_t status)
{
    hold(sweep, call.port);
    sm_report(sweep, call, status);
}

static const struct sm_op get_port = {SM_GET(PORT_INFO), .answered = on_port, .failed = no_sample};
static const struct sm_op get_switch = {SM_GET(SWITCH_INFO), .answered = on_switch,
                                        .failed = no_sample};
static const struct sm_op get_keys = {SM_GET(PKEY_TABLE), .answered = on_keys, .failed = no_sample};

static bool may_have_missed_a_reset(const struct sm_sweep *sweep)
{
    return sweep->resends || sweep->now >= sweep->began_at + SHORTEST_RESET;
}

static enum sm_step read_samples(struct sm_sweep *sweep)
{
    struct recheck *recheck = sweep->state;
    fabric_port_id asked = FABRIC_NONE;

    if (recheck->rounds && (sweep->resends == recheck->resends || recheck->rounds == MOST_ROUNDS))
        return SM_DONE;
    recheck->rounds++;
    recheck->resends = sweep->resends;
    FABRIC_EACH_CHANGED_PORT(port, sweep->fabric, sweep->changes) {
        fabric_port_id end = fabric_end_port_of(sweep->fabric, port);

        if (end == asked || !may_rise(sweep, port, FABRIC_INIT))
            continue;
        asked = end;
        sm_ask(sweep, &get_port, end, 0);
        if (fabric_on_switch(sweep->fabric, end))
            sm_ask(sweep, &get_switch, end, 0);
        else if (fabric_pkeys(sweep->fabric, end))
            sm_ask(sweep, &get_keys, end, 0);
    }
    return SM_AGAIN;
}

const struct sm_stage sm_recheck = {"recheck", may_have_missed_a_reset, .steps = {read_samples},
                                    sizeof(struct recheck)};
