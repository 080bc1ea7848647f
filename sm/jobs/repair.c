#include "sm/jobs/repair.h"

#include "sm/discover/traps.h"
#include "sm/jobs/jobs.h"

enum {
    MANY_SWITCHES = 8,
    SMPS_BETWEEN_LOOKS = 64,
    /* Hosts that keep booting must not keep new switches from being routed. */
    MOST_FALSE_ALARMS = 3,
};

void sm_repair_free(struct sm_repair *repair)
{
    sm_lookout_destroy(repair->lookout);
    sm_plan_mark_free(repair->mark);
    fabric_changes_free(&repair->put_aside);
    fabric_changes_free(&repair->suspects);
}

bool sm_can_repair_alone(const struct sm_parts *parts)
{
    const struct sm_repair *repair = parts->repair;

    return (parts->model->is_in_force || repair->routes_are_in_force) &&
           !(sm_config_digest_compare(&repair->digest, &repair->digest_in_force) &
             SM_ROUTING_SECTIONS);
}

/* ---- The long sweep ---- */

static bool adds_many_switches(const struct sm_sweep *sweep)
{
    unsigned count = 0;

    FABRIC_EACH_CHANGED_NODE(id, sweep->changes) {
        if (fabric_is_switch(fabric_node(sweep->fabric, id)) &&
            !fabric_node_before(sweep->previous, sweep->fabric, id) && ++count == MANY_SWITCHES)
            return true;
    }
    return false;
}

static void accuse(const struct sm_sweep *sweep, fabric_port_id port)
{
    fabric_lid lid = fabric_lid_of(sweep->previous, fabric_end_port_of(sweep->previous, port));

    if (!sm_suspects_tell_of_links(sweep->parts.suspects, lid))
        sm_suspects_add(sweep->parts.suspects, lid, true);
}

/* Returns whether the sweep has found any. The repair needs their traps again. */
static bool find_lost_trunks(const struct sm_sweep *sweep, bool accuses)
{
    bool any = false;

    FABRIC_EACH_CHANGED_PORT(id, sweep->fabric, sweep->changes) {
        const struct fabric_port *before = sm_port_before(sweep, id);

        if (!before || !before->on_switch || !before->faces_switch ||
            before->info.state != FABRIC_ACTIVE ||
            fabric_port(sweep->fabric, id)->info.state == FABRIC_ACTIVE)
            continue;
        any = true;
        if (accuses)
            accuse(sweep, id);
    }
    return any;
}

/* One that a trap has started is a repair itself, unless the fabric grows. */
static bool is_long(const struct sm_sweep *sweep)
{
    return sweep->in_charge && sm_can_repair_alone(&sweep->parts) &&
           (!sweep->cause.hurried || sweep->cause.thorough || sweep->parts.repair->is_growing);
}

/* Until this is known, the sweep takes the traps up itself, and may have found a loss. */
static void look_for_growth(const struct sm_sweep *sweep)
{
    struct sm_repair *repair = sweep->parts.repair;
    uint64_t sent = cs_dispatch_totals(sm_requester_dispatch(sweep->parts.requester)).sends;

    if (repair->is_growing || sweep->progress != SM_BEGUN || !sweep->in_charge ||
        sent < repair->looked_after + SMPS_BETWEEN_LOOKS)
        return;
    repair->looked_after = sent;
    repair->is_growing = adds_many_switches(sweep);
    if (repair->is_growing)
        repair->mark = sm_plan_mark(sweep->plan);
    if (!repair->is_growing || !is_long(sweep))
        return;
    repair->has_found_loss = find_lost_trunks(sweep, false);
    sm_lookout_ask(repair->lookout);
}

void sm_repair_note_start(const struct sm_sweep *sweep)
{
    struct sm_repair *repair = sweep->parts.repair;

    repair->is_due = repair->is_growing = repair->has_found_loss = false;
    repair->false_alarms = 0;
    repair->top = sweep->plan->top;
    /* The model has got new ids. */
    repair->routes_are_in_force &= sweep->fabric->port_count == repair->port_count;
    repair->routes_are_in_force |= sweep->parts.model->is_in_force;
}

void sm_repair_note_trap(const struct sm_sweep *sweep)
{
    if (is_long(sweep))
        sm_lookout_ask(sweep->parts.repair->lookout);
}

bool sm_gives_way_to_repair(struct sm_sweep *sweep)
{
    struct sm_repair *repair = sweep->parts.repair;
    const struct sm_plan *plan = sweep->plan;

    look_for_growth(sweep);
    if (!repair->has_found_loss && !sm_lookout_sees_loss(repair->lookout))
        return false;
    if (sweep->progress == SM_READ_BACK && repair->false_alarms &&
        plan->routes.state == SM_NO_ROUTES && !sweep->written.lft_blocks) {
        sweep->progress = SM_BEGUN;
        sm_plan_take_back(sweep->plan, repair->mark);
    }
    repair->is_due = sweep->progress != SM_READ_BACK ||
                     (plan->routes.state == SM_ROUTES_VERIFIED && !plan->routing.is_midway &&
                      !plan->routes.tables.lids_changed && plan->top == repair->top);
    if (repair->is_due && repair->is_growing && sweep->progress != SM_READ_BACK) {
        sm_lookout_call_sound_switches(repair->lookout);
        find_lost_trunks(sweep, true);
    }
    return repair->is_due;
}

void sm_repair_note_end(const struct sm_sweep *sweep)
{
    struct sm_repair *repair = sweep->parts.repair;
    /* A discovery in which links came up is dropped too, and has written nothing. */
    bool has_left_all = !sm_keeps_model(sweep) && (sweep->end == SM_INTERRUPTED ||
                                                   (repair->is_growing && sm_has_moved(sweep)));

    sm_plan_mark_free(repair->mark);
    repair->mark = NULL;
    if (sweep->end == SM_COMPLETED)
        repair->digest_in_force = repair->digest;
    if (!has_left_all)
        repair->routes_are_in_force = repair->is_due;
    repair->port_count = sweep->fabric ? sweep->fabric->port_count : 0;
}

/* False if a trap has cancelled it. New switches need a fresh router, so the lasting one is put
 * aside for the repair that may follow. */
static bool route_new_switches(struct sm_sweep *sweep)
{
    struct sm_plan *plan = sweep->plan;
    const atomic_bool *cancelled = plan->cancelled;
    struct route_cache *lasting = plan->routing.cache;

    plan->routing.cache = NULL;
    plan->cancelled = sweep->parts.balance->disturbed;
    sm_plan_routes(plan);

    bool was_disturbed = *plan->cancelled && !*cancelled;
    plan->cancelled = cancelled;
    plan->routing.cache = lasting;
    if (was_disturbed)
        sm_drop_routes(plan);
    else
        route_keep_cache(&plan->routing.cache, NULL);
    return !was_disturbed;
}

enum sm_step sm_route_unless_disturbed(struct sm_sweep *sweep)
{
    struct sm_repair *repair = sweep->parts.repair;
    bool can_wait = repair->false_alarms < MOST_FALSE_ALARMS && !sweep->cause.repairs_only &&
                    repair->is_growing && is_long(sweep);

    sweep->wake_at = 0;
    if (can_wait && repair->false_alarms && sm_lookout_is_asking(repair->lookout))
        return SM_WAITING;
    if (!can_wait) {
        sm_plan_routes(sweep->plan);
    } else if (!route_new_switches(sweep)) {
        repair->false_alarms++;
        sweep->wake_at = sweep->now;
        return SM_WAITING;
    }
    repair->false_alarms = 0;
    return SM_DONE;
}

/* ---- The repair ---- */

/* Whether a narrow sweep must find the node among the changes. */
static bool has_unsettled_link(const struct fabric *fabric, fabric_node_id id)
{
    const struct fabric_node *node = fabric_node(fabric, id);

    if (node->doubtful || node->silent || node->lft_stuck || fabric_is_away(node))
        return true;
    FABRIC_EACH_PORT_OF(at, node) {
        const struct fabric_port *port = fabric_port(fabric, at);

        if (port->peer == FABRIC_NONE ? port->info.state > FABRIC_DOWN
                                      : port->info.state != FABRIC_ACTIVE || port->wanted.unrouted)
            return true;
    }
    return false;
}

static void put_called_suspects_aside(struct sm_repair *repair, struct sm_suspects *suspects)
{
    for (size_t i = 0; i < suspects->count; i++) {
        if (suspects->by_lid[suspects->listed[i]].is_called)
            fabric_changes_add(&repair->suspects, suspects->listed[i]);
    }
    sm_suspects_dismiss(suspects);
}

/* Those that a growing sweep has taken up have new links, and there may be hundreds. Of the rest,
 * only known switches can tell of a loss. */
static void put_suspects_aside(const struct sm_parts *parts)
{
    struct fabric_changes nodes = {0};

    put_called_suspects_aside(parts->repair, parts->suspects);
    sm_suspects_call(parts->suspects, parts->model->fabric, true, &nodes);
    put_called_suspects_aside(parts->repair, parts->suspects);
    fabric_changes_free(&nodes);
}

void sm_repair_begin(const struct sm_parts *parts)
{
    struct sm_repair *repair = parts->repair;
    struct sm_model *model = parts->model;

    repair->is_due = false;
    if (repair->is_growing)
        put_suspects_aside(parts);
    /* Links that kept coming up are for the long sweep too. */
    repair->put_surprise_aside = repair->is_growing && model->paths.is_surprised;
    model->paths.is_surprised &= !repair->is_growing;
    repair->put_aside = model->changes;
    repair->put_all_aside = model->is_all_changed;
    repair->port_count = model->fabric->port_count;
    model->changes = (struct fabric_changes){0};
    model->is_all_changed = false;
    FABRIC_EACH_CHANGED_NODE(id, &repair->put_aside) {
        if (has_unsettled_link(model->fabric, id))
            fabric_changes_add(&model->changes, id);
    }
}

void sm_repair_conclude(const struct sm_sweep *sweep)
{
    struct sm_repair *repair = sweep->parts.repair;
    struct sm_model *model = sweep->parts.model;
    bool has_new_ids = model->fabric->port_count < repair->port_count;

    if (!has_new_ids)
        fabric_changes_add_set(&model->changes, &repair->put_aside);
    fabric_changes_free(&repair->put_aside);
    FABRIC_EACH_CHANGED_NODE(lid, &repair->suspects)
        sm_suspects_add(sweep->parts.suspects, lid, false);
    fabric_changes_free(&repair->suspects);
    repair->is_growing = false;
    model->paths.is_surprised |= repair->put_surprise_aside;
    model->is_all_changed |= repair->put_all_aside || has_new_ids;
    model->is_in_force = false;
    repair->routes_are_in_force = sweep->end == SM_COMPLETED && !sweep->again;
    repair->port_count = model->fabric->port_count;
}
