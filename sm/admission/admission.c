#include "sm/admission/admission.h"

#include "cs/alloc.h"

#include <stdlib.h>

#define STORE_POLL (5 * CS_MS)
#define STORE_PATIENCE (2 * CS_SECOND)

struct sm_admission *sm_admission_create(const struct sm_env *env, struct cs_wakeup *wakeup)
{
    struct sm_admission *admission = cs_alloc(1, sizeof(*admission));

    admission->holds = (struct sm_holds){.env = env, .due = CS_NEVER};
    admission->flap = sm_flap_create(&admission->holds);
    admission->orders = sm_orders_create(wakeup);
    admission->storm_sweep = CS_NEVER;
    return admission;
}

void sm_admission_destroy(struct sm_admission *admission)
{
    sm_orders_destroy(admission->orders);
    sm_flap_destroy(admission->flap);
    sm_holds_free(&admission->holds);
    free(admission);
}

cs_time sm_admission_due(struct sm_admission *admission, bool is_master, const char **reason)
{
    if (sm_orders_are_waiting(admission->orders)) {
        *reason = "maintenance";
        return admission->not_before;
    }
    if (!is_master)
        return CS_NEVER;
    *reason = admission->storm_sweep < admission->holds.due ? "a storm of traps"
                                                            : "a hold began or ended";
    return CS_MAX(cs_earlier(admission->storm_sweep, admission->holds.due), admission->not_before);
}

void sm_admission_begin(struct sm_sweep *sweep)
{
    struct sm_admission *admission = sweep->parts.admission;

    admission->storm_sweep = CS_NEVER;
    sm_orders_take(admission->orders);
    sm_holds_refresh(&admission->holds, sweep->now);
    sm_forget_concerns(sweep->fabric);
}

/* A link under a person's hands does not count, and a switch counts for its hosts. */
static void note_drop(struct sm_sweep *sweep, const struct fabric *fabric, fabric_port_id id)
{
    const struct fabric_port *port = fabric_port(fabric, id);
    bool is_flapping =
        fabric_has_concern(port, FABRIC_FLAPPING) || fabric_has_concern(port, FABRIC_TRAP_STORM);

    if (port->number && (!port->wanted.avoided || is_flapping) &&
        (fabric_on_switch(fabric, id) || fabric_switch_port_of(fabric, id) == FABRIC_NONE))
        sm_flap_note_drop(sweep->parts.admission->flap, fabric, id, sweep->now);
}

static void note_drops(struct sm_sweep *sweep)
{
    FABRIC_EACH_CHANGED_PORT(id, sweep->fabric, sweep->changes) {
        const struct fabric_port *port = fabric_port(sweep->fabric, id);
        const struct fabric_port *before = sm_port_before(sweep, id);

        if (before && port->read && port->info.state < before->info.state)
            note_drop(sweep, sweep->previous, id);
    }
}

void sm_note_late_drops(struct sm_sweep *sweep)
{
    FABRIC_EACH_CHANGED_PORT(port, sweep->fabric, sweep->changes) {
        if (fabric_port(sweep->fabric, port)->dropped)
            note_drop(sweep, sweep->fabric, port);
    }
}

/* A bounce is sent again only if the link has stayed up, so that the Set must have been lost. */
static void mark_bounces(struct sm_sweep *sweep)
{
    SM_EACH_ORDER(order, sweep->parts.admission->orders) {
        fabric_port_id id = fabric_find_place(sweep->fabric, &order->near);

        if (order->kind != SM_BOUNCE || order->state != SM_ORDER_ACCEPTED || id == FABRIC_NONE)
            continue;

        struct fabric_port *port = fabric_mark_port(sweep->fabric, id);
        if (order->sent && !(port->found_active && port->epoch == order->epoch))
            continue;
        port->wanted.to_bounce = port->wanted.avoided = true;
        if (port->peer != FABRIC_NONE)
            fabric_mark_port(sweep->fabric, port->peer)->wanted.avoided = true;
    }
}

static enum sm_step admit(struct sm_sweep *sweep)
{
    if (sweep->in_charge) {
        note_drops(sweep);
        sm_judge_orders(sweep);
        mark_bounces(sweep);
    }
    sm_holds_apply(&sweep->parts.admission->holds, sweep->fabric, sweep->in_charge, sweep->now);
    sm_plan_links(sweep->plan);
    return SM_DONE;
}

const struct sm_stage sm_admit = {"admit", .steps = {admit}};

bool sm_ends_adaptive_routing(const struct sm_sweep *sweep)
{
    SM_EACH_ORDER(order, sweep->parts.admission->orders) {
        if (order->kind == SM_END_ADAPTIVE_ROUTING && order->state == SM_ORDER_ACCEPTED)
            return sweep->in_charge && sweep->progress >= SM_DISCOVERED;
    }
    return false;
}

bool sm_has_saved(struct sm_sweep *sweep, unsigned kinds)
{
    struct sm_admission *admission = sweep->parts.admission;
    struct store *store = sweep->env->store;

    for (enum store_kind kind = 0; kind < STORE_KINDS; kind++) {
        if (!(kinds & STORE_BIT(kind)) || admission->versions[kind] == store_version(store, kind))
            continue;
        admission->versions[kind] = store_version(store, kind);
        admission->mark = store_mark(store);
        admission->patience_ends = sweep->now + STORE_PATIENCE;
    }

    bool waits = sweep->now < admission->patience_ends &&
                 store_durability(store, admission->mark) == STORE_SAVING;
    sweep->wake_at = waits ? sweep->now + STORE_POLL : 0;
    return !waits;
}
