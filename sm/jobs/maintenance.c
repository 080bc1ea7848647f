/* The job that disables, enables and bounces ports. It follows a sweep that has moved the routes
 * off their links, and comes last since it breaks the directed routes over them. */
#include "sm/jobs/jobs.h"

#include "fabric/walk.h"
#include "sm/admission/admission.h"

#define ORDER_RETRY (50 * CS_MS)
#define REST CS_SECOND

enum {
    MOST_SWEEPS = 8, /* for one order */
};

/* Travels as the call's 'block'. */
enum action {
    DISABLE,
    ENABLE,
    BOUNCE,
    RETRAIN,
};

static void fill(struct sm_sweep *sweep, struct sm_call call, uint8_t *data)
{
    static const struct ib_port_change changes[] = {
        [DISABLE] = {.physical = IB_PHYSICAL_DISABLED},
        [ENABLE] = {.physical = IB_PHYSICAL_POLLING},
        [BOUNCE] = {.physical = IB_PHYSICAL_POLLING},
        [RETRAIN] = {.state = FABRIC_DOWN},
    };

    sm_fill_port(sweep, call.port, &changes[call.block], data);
}

/* No switch flags a port that was down already, so the next sweep is told to look. */
static void note_sent(struct sm_sweep *sweep, fabric_port_id port)
{
    sm_doubt_node(sweep, port);
    sm_sweep_again(sweep, SM_FABRIC_MOVED);
    SM_EACH_ORDER(order, sweep->parts.admission->orders) {
        if (order->state == SM_ORDER_ACCEPTED &&
            fabric_find_place(sweep->fabric, &order->near) == port) {
            order->sent = true;
            order->epoch = fabric_port(sweep->fabric, port)->epoch;
        }
    }
}

static bool answered(struct sm_sweep *sweep, struct sm_call call, const uint8_t *data)
{
    (void)data;
    note_sent(sweep, call.port);
    return true;
}

/* The reply may well be lost with the link. The next sweep sees whether the Set was. */
static void failed(struct sm_sweep *sweep, struct sm_call call, uint16_t status)
{
    if (status == SM_NO_REPLY)
        note_sent(sweep, call.port);
    else
        sm_report(sweep, call, status);
}

static const struct sm_op set_physical_state = {
    SM_SET(PORT_INFO), .most_sends = 1,      .least_wait_ms = 100,
    .fill = fill,      .answered = answered, .failed = failed,
};

static void act(struct sm_sweep *sweep, fabric_port_id port, enum action action)
{
    if (fabric_port(sweep->fabric, port)->read)
        sm_ask(sweep, &set_physical_state, port, action);
}

/* No fm activates a disabled port. If one was Active when this SM took over, it was enabled under
 * another master, and the stored hold is out of date. Returns whether it was. */
static bool lift_if_outdated(struct sm_sweep *sweep, const struct fabric_concern *concern,
                             fabric_port_id port)
{
    struct sm_holds *holds = &sweep->parts.admission->holds;
    struct sm_hold *hold = sm_holds_find(holds, FABRIC_DISABLED, &concern->near);

    if (!hold || !hold->was_stored || !fabric_port(sweep->fabric, port)->inherited)
        return false;
    sm_holds_lift(holds, sweep->fabric, hold, "it was enabled under another master", sweep->now);
    sm_sweep_again(sweep, SM_SWEEP_AGAIN);
    return true;
}

static void enforce(struct sm_sweep *sweep, const struct fabric_concern *concern)
{
    fabric_port_id id = fabric_find_place(sweep->fabric, &concern->near);

    if (id == FABRIC_NONE || !concern->near.number || fabric_is_own_link(sweep->fabric, id))
        return;

    const struct fabric_port *port = fabric_port(sweep->fabric, id);
    if (concern->kind == FABRIC_DISABLED && lift_if_outdated(sweep, concern, id))
        return;
    if (concern->kind == FABRIC_DISABLED && !port->info.disabled)
        act(sweep, id, DISABLE);
    /* Another master let it in, or it changed its GUID with its link up. */
    else if (fabric_port(sweep->fabric, id)->wanted.turned_away && port->info.state > FABRIC_INIT)
        act(sweep, id, BOUNCE);
}

static fabric_port_id find_switch_port(const struct fabric *fabric, const struct fabric_place *end)
{
    fabric_port_id id = fabric_find_place(fabric, end);

    return id != FABRIC_NONE && fabric_on_switch(fabric, id) ? id : FABRIC_NONE;
}

/* No switch flags a port that another tool has disabled, so only reading it tells. */
static bool may_be_off(const struct sm_sweep *sweep, const struct fabric_place *end)
{
    fabric_port_id id = find_switch_port(sweep->fabric, end);

    if (id == FABRIC_NONE)
        return false;
    return fabric_port(sweep->fabric, id)->info.disabled ||
           fabric_was_trusted(sweep->fabric, fabric_node_of(sweep->fabric, id));
}

static bool link_may_be_off(const struct sm_sweep *sweep, const struct sm_order *order)
{
    return may_be_off(sweep, &order->near) || may_be_off(sweep, &order->far);
}

static void enable(struct sm_sweep *sweep, struct sm_order *order, const struct fabric_place *end)
{
    fabric_port_id id = find_switch_port(sweep->fabric, end);

    if (id == FABRIC_NONE)
        return;

    const struct fabric_port *port = fabric_port(sweep->fabric, id);
    /* So that the next sweep reads both ends. */
    sm_doubt_node(sweep, id);
    if (port->info.disabled && !fabric_has_concern(port, FABRIC_DISABLED)) {
        order->changed = true;
        act(sweep, id, ENABLE);
    }
}

static enum sm_step carry_out_orders(struct sm_sweep *sweep)
{
    /* Whoever is told that an order is done relies on its outlasting a crash. */
    if (sm_orders_next(sweep->parts.admission->orders, NULL) &&
        !sm_has_saved(sweep, STORE_BIT(STORE_HOLD)))
        return SM_WAITING;
    for (size_t i = 0; i < sweep->fabric->concern_count; i++)
        enforce(sweep, &sweep->fabric->concerns[i]);
    SM_EACH_ORDER(order, sweep->parts.admission->orders) {
        fabric_port_id port = fabric_find_place(sweep->fabric, &order->near);

        if (order->state != SM_ORDER_ACCEPTED || port == FABRIC_NONE)
            continue;
        if (order->kind == SM_BOUNCE && fabric_port(sweep->fabric, port)->wanted.to_bounce)
            act(sweep, port, BOUNCE);
        if (order->kind == SM_ENABLE && link_may_be_off(sweep, order)) {
            enable(sweep, order, &order->near);
            enable(sweep, order, &order->far);
        }
    }
    return SM_DONE;
}

static bool is_nearer_end(const struct fabric *fabric, fabric_port_id port)
{
    fabric_port_id peer = fabric_peer(fabric, port);
    struct fabric_route near = {0};
    struct fabric_route far = {0};

    fabric_route_to(fabric, port, &near);
    fabric_route_to(fabric, peer, &far);
    return near.hops != far.hops ? near.hops < far.hops : port < peer;
}

static enum sm_step retrain_links(struct sm_sweep *sweep)
{
    FABRIC_EACH_CHANGED_PORT(port, sweep->fabric, sweep->changes) {
        if (!fabric_port(sweep->fabric, port)->wanted.to_retrain ||
            !is_nearer_end(sweep->fabric, port))
            continue;
        fabric_findings_add(&sweep->findings, FABRIC_NOTICE, FINDING_LINK_RESTARTED,
                            "restarting the link at %s: its ends disagree on the MTU or the VLs",
                            fabric_port_name(sweep->fabric, port).text);
        act(sweep, port, RETRAIN);
    }
    return SM_DONE;
}

static const struct sm_stage maintain = {"maintain", .steps = {carry_out_orders, retrain_links}};

const struct sm_job sm_maintenance = {SM_AMENDS_MODEL, {SM_PHASE(&maintain)}};

bool sm_has_maintenance(const struct sm_sweep *sweep)
{
    FABRIC_EACH_CHANGED_PORT(port, sweep->fabric, sweep->changes) {
        if (fabric_port(sweep->fabric, port)->wanted.to_retrain)
            return true;
    }
    return sweep->fabric->concern_count || sm_orders_next(sweep->parts.admission->orders, NULL);
}

/* ---- Telling whoever gave an order how it went ---- */

/* For a sweep that ran to its end. */
static bool is_carried_out(const struct sm_sweep *sweep, const struct sm_order *order)
{
    fabric_port_id port = fabric_find_place(sweep->fabric, &order->near);

    if (order->kind == SM_END_ADAPTIVE_ROUTING)
        return !fabric_has_adaptive_routing(sweep->fabric);
    if (port == FABRIC_NONE)
        return order->kind != SM_BOUNCE || order->sent;
    switch (order->kind) {
    case SM_DRAIN:
        return !fabric_carries_hosts(sweep->fabric, port);
    case SM_DISABLE:
        return fabric_port(sweep->fabric, port)->info.disabled;
    case SM_ENABLE:
        return fabric_port(sweep->fabric, port)->read && !link_may_be_off(sweep, order);
    case SM_BOUNCE:
        return order->sent && !fabric_port(sweep->fabric, port)->wanted.to_bounce;
    default:
        return true;
    }
}

static void announce(const struct sm_sweep *sweep, struct sm_order *order)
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

    if (order->kind == SM_ENABLE && fabric_find_place(sweep->fabric, &order->near) == FABRIC_NONE) {
        order->state = SM_ORDER_FAILED;
        cs_fail(
            &order->said,
            "%s is no longer held, but is out of reach; enable it again when its switch is back",
            fabric_place_name(sweep->fabric, &order->near).text);
        return;
    }
    order->state = SM_ORDER_DONE;
    cs_fail(&order->said, "%s %s",
            order->kind == SM_END_ADAPTIVE_ROUTING
                ? "adaptive routing"
                : fabric_concern_subject(sweep->fabric, &link).text,
            verbs[order->kind][order->changed]);
    if (order->kind == SM_END_ADAPTIVE_ROUTING && sweep->parts.model->has_blind_spot)
        cs_fail(&order->said, "%s, but a node does not answer; repeat this when it does",
                order->said.message);
    if (order->obstacle)
        cs_fail(&order->said, "%s, but %s will keep it in Init", order->said.message,
                order->obstacle);
    if (order->sent && order->kind != SM_DISABLE)
        cs_log(sweep->env->log, CS_LOG_INFO, "%s on request", order->said.message);
}

static const char *first_fault(const struct fabric_findings *problems, const char *otherwise)
{
    for (unsigned i = 0; i < problems->listed; i++) {
        if (problems->items[i].severity == FABRIC_FAULT)
            return problems->items[i].text;
    }
    return otherwise;
}

static void give_up(const struct sm_sweep *sweep, struct sm_order *order)
{
    const char *cause =
        order->kind == SM_DRAIN ? "hosts have no other way" : "the port does not obey";
    bool is_held = order->kind == SM_DRAIN || order->kind == SM_DISABLE;

    if (order->state == SM_ORDER_PLACED && sweep->role.state != IB_SM_MASTER)
        cs_fail(&order->said, "nothing was done: this SM is not master");
    else if (order->state == SM_ORDER_PLACED)
        cs_fail(&order->said, "nothing was done: %s",
                first_fault(&sweep->findings, "the fabric keeps changing"));
    else if (order->kind == SM_ENABLE)
        cs_fail(&order->said, "the port is not held, but may be off; enable it again: %s",
                first_fault(&sweep->findings, cause));
    else
        cs_fail(&order->said, "%s: %s",
                is_held ? "the order stands, but is not in force" : "failed",
                first_fault(&sweep->findings, cause));
    order->state = SM_ORDER_FAILED;
}

void sm_settle_orders(struct sm_sweep *sweep)
{
    struct sm_admission *admission = sweep->parts.admission;
    struct sm_orders *orders = admission->orders;
    bool is_master = sweep->role.state == IB_SM_MASTER;

    SM_EACH_ORDER(order, orders) {
        bool cut_us_off = order->kind == SM_BOUNCE && order->sent && sweep->port_is_down;
        bool was_tried = sweep->end == SM_COMPLETED && order->state == SM_ORDER_ACCEPTED;

        if (cut_us_off || (was_tried && is_carried_out(sweep, order)))
            announce(sweep, order);
        else if (++order->sweeps == MOST_SWEEPS || !is_master ||
                 (was_tried && order->kind == SM_END_ADAPTIVE_ROUTING))
            give_up(sweep, order);
    }
    sm_orders_return(orders);
    admission->not_before = sweep->now + (sweep->progress == SM_BEGUN    ? REST
                                          : sm_orders_next(orders, NULL) ? ORDER_RETRY
                                                                         : 0);
}
