#include "sm/admission/guard.h"

#include "cs/alloc.h"
#include "sm/admission/maintenance.h"

#include <stdlib.h>

#define ORDER_RETRY (50 * CS_MS)
#define REST CS_SECOND
#define STORE_POLL (5 * CS_MS)
#define STORE_PATIENCE (2 * CS_SECOND)

struct sm_guard *sm_guard_create(const struct sm_env *env, struct cs_wakeup *wakeup)
{
    struct sm_guard *guard = cs_alloc(1, sizeof(*guard));

    guard->holds = (struct sm_holds){.env = env, .due = CS_NEVER};
    guard->flap = sm_flap_create(&guard->holds);
    guard->orders = sm_orders_create(wakeup);
    guard->storm_sweep = CS_NEVER;
    return guard;
}

void sm_guard_destroy(struct sm_guard *guard)
{
    sm_orders_destroy(guard->orders);
    sm_flap_destroy(guard->flap);
    sm_holds_free(&guard->holds);
    free(guard);
}

cs_time sm_guard_due(struct sm_guard *guard, bool is_master, const char **reason)
{
    if (sm_orders_are_waiting(guard->orders)) {
        *reason = "maintenance";
        return guard->not_before;
    }
    if (!is_master)
        return CS_NEVER;
    *reason = guard->storm_sweep < guard->holds.due ? "a storm of traps" : "a hold began or ended";
    return CS_MAX(cs_earlier(guard->storm_sweep, guard->holds.due), guard->not_before);
}

void sm_guard_begin(struct sm_pass *pass)
{
    struct sm_guard *guard = pass->memory->guard;

    pass->in_charge = pass->role.state == IB_SM_MASTER && pass->role.term == pass->memory->term;
    guard->storm_sweep = CS_NEVER;
    sm_orders_take(guard->orders);
    sm_holds_refresh(&guard->holds, pass->now);
    sm_m_keys_begin(pass);
}

static void note_late_drops(struct sm_pass *pass, cs_time now)
{
    FABRIC_EACH_PORT(port, pass->fabric) {
        if (pass->ports[port].dropped && sm_drop_counts(pass->fabric, port))
            sm_flap_note_drop(pass->memory->guard->flap, pass->fabric, port, now);
    }
}

void sm_guard_conclude(struct sm_pass *pass, bool interrupted, bool completed, cs_time now)
{
    struct sm_guard *guard = pass->memory->guard;

    if (pass->recalled && pass->term)
        note_late_drops(pass, now);
    if (interrupted)
        return;
    sm_m_keys_conclude(pass, completed);

    bool orders_are_left = sm_settle_orders(pass, completed);
    if (!pass->discovered)
        guard->not_before = now + REST;
    else
        guard->not_before = orders_are_left ? now + ORDER_RETRY : now;
}

bool sm_guard_has_saved(struct sm_pass *pass, unsigned kinds)
{
    struct sm_guard *guard = pass->memory->guard;
    struct store *store = pass->env->store;

    for (enum store_kind kind = 0; kind < STORE_KINDS; kind++) {
        if (!(kinds & STORE_BIT(kind)) || guard->versions[kind] == store_version(store, kind))
            continue;
        guard->versions[kind] = store_version(store, kind);
        guard->mark = store_mark(store);
        guard->patience_ends = pass->now + STORE_PATIENCE;
    }

    bool waits =
        pass->now < guard->patience_ends && store_durability(store, guard->mark) == STORE_SAVING;
    pass->wake_at = waits ? pass->now + STORE_POLL : 0;
    return !waits;
}
