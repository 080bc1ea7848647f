/* Disables, enables and bounces ports, and tells whoever gave an order how it went. */
#include "sm/admission/maintenance.h"

#include "fabric/traffic.h"
#include "sm/discover/inherited.h"
#include "sm/sweep/stages.h"

enum {
    MOST_SWEEPS = 8, /* for one order */
};

/* Travels as the call's 'block'. */
enum action {
    DISABLE,
    ENABLE,
    BOUNCE,
};

static void fill(struct sm_pass *pass, struct sm_call call, uint8_t *data)
{
    static const struct ib_port_change changes[] = {
        [DISABLE] = {.physical = IB_PHYSICAL_DISABLED},
        [ENABLE] = {.physical = IB_PHYSICAL_POLLING},
        [BOUNCE] = {.physical = IB_PHYSICAL_POLLING},
    };

    sm_pass_fill_port(pass, call.port, &changes[call.block], data);
}

/* No switch flags a port that was down already, so the next sweep is told to look. */
static void note_sent(struct sm_pass *pass, fabric_port_id port)
{
    fabric_node_of(pass->fabric, port)->doubtful = true;
    pass->fabric_moved = true;
    SM_EACH_ORDER(order, pass->memory->guard->orders)
    {
        if (order->state == SM_ORDER_ACCEPTED &&
            fabric_find_place(pass->fabric, &order->near) == port) {
            order->sent = true;
            order->epoch = pass->fabric->ports[port].epoch;
        }
    }
}

static bool answered(struct sm_pass *pass, struct sm_call call, const uint8_t *data)
{
    (void)data;
    note_sent(pass, call.port);
    return true;
}

/* The reply may well be lost with the link. The next sweep sees whether the Set was. */
static void failed(struct sm_pass *pass, struct sm_call call, uint16_t status)
{
    if (status == SM_NO_REPLY)
        note_sent(pass, call.port);
    else
        sm_pass_report(pass, call, status);
}

static const struct sm_op set_physical_state = {
    .method = UMAD_METHOD_SET,
    .attribute = UMAD_SM_ATTR_PORT_INFO,
    .send_once = true,
    .least_wait_ms = 100,
    .fill = fill,
    .answered = answered,
    .failed = failed,
};

static void act(struct sm_pass *pass, fabric_port_id port, enum action action)
{
    if (pass->ports[port].read)
        sm_pass_ask(pass, &set_physical_state, port, action);
}

bool sm_is_own_link(const struct fabric *fabric, fabric_port_id port)
{
    return port == fabric->local_port || fabric->ports[port].peer == fabric->local_port;
}

/* No fm activates a disabled port. If one was Active when this SM took over, it was enabled under
 * another master, and the stored hold is out of date. Returns whether it was. */
static bool lift_if_outdated(struct sm_pass *pass, const struct fabric_concern *concern,
                             fabric_port_id port)
{
    struct sm_holds *holds = &pass->memory->guard->holds;
    struct sm_hold *hold = sm_holds_find(holds, FABRIC_DISABLED, &concern->near);

    if (!hold || !hold->was_stored || !pass->fabric->ports[port].inherited)
        return false;
    sm_holds_lift(holds, pass->fabric, hold, "it was enabled under another master", pass->now);
    pass->sweep_again = true;
    return true;
}

static void enforce(struct sm_pass *pass, const struct fabric_concern *concern)
{
    fabric_port_id id = fabric_find_place(pass->fabric, &concern->near);

    if (id == FABRIC_NONE || !concern->near.number || sm_is_own_link(pass->fabric, id))
        return;

    const struct fabric_port *port = &pass->fabric->ports[id];
    if (concern->kind == FABRIC_DISABLED && lift_if_outdated(pass, concern, id))
        return;
    if (concern->kind == FABRIC_DISABLED && !port->info.disabled)
        act(pass, id, DISABLE);
    /* Another master let it in, or it changed its GUID with its link up. */
    else if (pass->ports[id].turned_away && port->info.state > FABRIC_INIT)
        act(pass, id, BOUNCE);
}

static fabric_port_id find_switch_port(const struct fabric *fabric, const struct fabric_place *end)
{
    fabric_port_id id = fabric_find_place(fabric, end);

    return id != FABRIC_NONE && fabric_on_switch(fabric, id) ? id : FABRIC_NONE;
}

/* No switch flags a port that another tool has disabled, so only reading it tells. */
static bool may_be_off(const struct sm_pass *pass, const struct fabric_place *end)
{
    fabric_port_id id = find_switch_port(pass->fabric, end);

    if (id == FABRIC_NONE)
        return false;
    return pass->fabric->ports[id].info.disabled ||
           pass->nodes[pass->fabric->ports[id].node].trusted;
}

static bool link_may_be_off(const struct sm_pass *pass, const struct sm_order *order)
{
    return may_be_off(pass, &order->near) || may_be_off(pass, &order->far);
}

static void enable(struct sm_pass *pass, struct sm_order *order, const struct fabric_place *end)
{
    fabric_port_id id = find_switch_port(pass->fabric, end);

    if (id == FABRIC_NONE)
        return;

    const struct fabric_port *port = &pass->fabric->ports[id];
    /* So that the next sweep reads both ends. */
    fabric_node_of(pass->fabric, id)->doubtful = true;
    if (port->info.disabled && !fabric_has_concern(port, FABRIC_DISABLED)) {
        order->changed = true;
        act(pass, id, ENABLE);
    }
}

bool sm_has_maintenance(struct sm_pass *pass)
{
    return pass->fabric->concern_count || sm_orders_next(pass->memory->guard->orders, NULL);
}

/* Late in the sweep: routes have left these links, and directed routes over them will break. */
enum sm_step sm_maintain(struct sm_pass *pass)
{
    /* Whoever is told that an order is done relies on its outlasting a crash. */
    if (sm_orders_next(pass->memory->guard->orders, NULL) &&
        !sm_guard_has_saved(pass, STORE_BIT(STORE_HOLD)))
        return SM_WAITING;
    for (size_t i = 0; i < pass->fabric->concern_count; i++)
        enforce(pass, &pass->fabric->concerns[i]);
    SM_EACH_ORDER(order, pass->memory->guard->orders)
    {
        fabric_port_id port = fabric_find_place(pass->fabric, &order->near);

        if (order->state != SM_ORDER_ACCEPTED || port == FABRIC_NONE)
            continue;
        if (order->kind == SM_BOUNCE && pass->ports[port].to_bounce)
            act(pass, port, BOUNCE);
        if (order->kind == SM_ENABLE && link_may_be_off(pass, order)) {
            enable(pass, order, &order->near);
            enable(pass, order, &order->far);
        }
    }
    return SM_DONE;
}

bool sm_drop_counts(const struct fabric *fabric, fabric_port_id id)
{
    const struct fabric_port *port = &fabric->ports[id];
    bool is_sick =
        fabric_has_concern(port, FABRIC_FLAPPING) || fabric_has_concern(port, FABRIC_TRAP_STORM);

    if (!port->number || (port->avoided && !is_sick))
        return false;
    return fabric_on_switch(fabric, id) || port->peer == FABRIC_NONE ||
           !fabric_on_switch(fabric, port->peer);
}

/* For a sweep that ran to its end. */
static bool is_carried_out(const struct sm_pass *pass, const struct sm_order *order)
{
    fabric_port_id port = fabric_find_place(pass->fabric, &order->near);

    if (order->kind == SM_END_ADAPTIVE_ROUTING)
        return !sm_has_adaptive_routing(pass->fabric);
    if (port == FABRIC_NONE)
        return order->kind != SM_BOUNCE || order->sent;
    switch (order->kind) {
    case SM_DRAIN:
        return !fabric_carries_hosts(pass->fabric, port);
    case SM_DISABLE:
        return pass->fabric->ports[port].info.disabled;
    case SM_ENABLE:
        return pass->ports[port].read && !link_may_be_off(pass, order);
    case SM_BOUNCE:
        return order->sent && !pass->ports[port].to_bounce;
    default:
        return true;
    }
}

static void announce(const struct sm_pass *pass, struct sm_order *order)
{
    static const char *const verbs[SM_ORDER_KINDS][2] = {
        [SM_DRAIN] = {"was drained already", "is drained: no route between hosts uses it"},
        [SM_UNDRAIN] = {"has no drain of its own", "is no longer drained"},
        [SM_DISABLE] = {"was disabled already", "is disabled"},
        [SM_ENABLE] = {"was not disabled", "is enabled"},
        [SM_BOUNCE] = {"", "was bounced"},
        [SM_RELEASE] = {"was not held for flapping, traps or its GUID", "is released"},
        [SM_END_ADAPTIVE_ROUTING] = {"was not seen to be on in any switch", "is off"},
    };
    struct fabric_concern link = {.near = order->near, .far = order->far};

    if (order->kind == SM_ENABLE && fabric_find_place(pass->fabric, &order->near) == FABRIC_NONE) {
        order->state = SM_ORDER_FAILED;
        cs_fail(
            &order->said,
            "%s is no longer held, but is out of reach; enable it again when its switch is back",
            fabric_place_name(pass->fabric, &order->near).text);
        return;
    }
    order->state = SM_ORDER_DONE;
    cs_fail(&order->said, "%s %s",
            order->kind == SM_END_ADAPTIVE_ROUTING
                ? "adaptive routing"
                : fabric_concern_subject(pass->fabric, &link).text,
            verbs[order->kind][order->changed]);
    if (order->kind == SM_END_ADAPTIVE_ROUTING && pass->has_blind_spot)
        cs_fail(&order->said, "%s, but a node does not answer; repeat this when it does",
                order->said.message);
    if (order->obstacle)
        cs_fail(&order->said, "%s, but %s will keep it in Init", order->said.message,
                order->obstacle);
    if (order->sent && order->kind != SM_DISABLE)
        cs_log(pass->env->log, CS_LOG_INFO, "%s on request", order->said.message);
}

static const char *first_fault(const struct fabric_findings *problems, const char *otherwise)
{
    for (unsigned i = 0; i < problems->listed; i++) {
        if (problems->items[i].severity == FABRIC_FAULT)
            return problems->items[i].text;
    }
    return otherwise;
}

static void give_up(const struct sm_pass *pass, struct sm_order *order)
{
    const char *cause =
        order->kind == SM_DRAIN ? "hosts have no other way" : "the port does not obey";
    bool is_held = order->kind == SM_DRAIN || order->kind == SM_DISABLE;

    if (order->state == SM_ORDER_PLACED && pass->role.state != IB_SM_MASTER)
        cs_fail(&order->said, "nothing was done: this SM is not master");
    else if (order->state == SM_ORDER_PLACED)
        cs_fail(&order->said, "nothing was done: %s",
                first_fault(&pass->problems, "the fabric keeps changing"));
    else if (order->kind == SM_ENABLE)
        cs_fail(&order->said, "the port is not held, but may be off; enable it again: %s",
                first_fault(&pass->problems, cause));
    else
        cs_fail(&order->said, "%s: %s",
                is_held ? "the order stands, but is not in force" : "failed",
                first_fault(&pass->problems, cause));
    order->state = SM_ORDER_FAILED;
}

bool sm_settle_orders(struct sm_pass *pass, bool completed)
{
    struct sm_orders *orders = pass->memory->guard->orders;
    bool is_master = pass->role.state == IB_SM_MASTER;

    SM_EACH_ORDER(order, orders)
    {
        bool cut_us_off = order->kind == SM_BOUNCE && order->sent && pass->port_is_down;
        bool was_tried = completed && order->state == SM_ORDER_ACCEPTED;

        if (cut_us_off || (was_tried && is_carried_out(pass, order)))
            announce(pass, order);
        else if (++order->sweeps == MOST_SWEEPS || !is_master ||
                 (was_tried && order->kind == SM_END_ADAPTIVE_ROUTING))
            give_up(pass, order);
    }
    sm_orders_return(orders);
    return sm_orders_next(orders, NULL) != NULL;
}
