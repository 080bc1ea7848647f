#include "sm/plan/vl_tables.h"

#include "cs/text.h"
#include "policy/policy.h"
#include "route/lanes.h"
#include "sm/plan/ports.h"

#include <math.h>
#include <string.h>

static size_t class_count(const struct sm_plan *plan)
{
    return policy_class_count(plan->env->config.policy);
}

static unsigned vls_at(const struct sm_plan *plan, fabric_port_id port)
{
    return sm_qos_usable_vls(&fabric_port(plan->fabric, port)->info, sm_link_vls(plan, port));
}

void sm_plan_lanes(struct sm_plan *plan)
{
    const struct fabric *fabric = plan->fabric;
    unsigned wanted = (unsigned)plan->env->config.lanes;
    unsigned lanes = wanted;
    fabric_port_id narrowest = FABRIC_NONE;
    struct fabric_changes nodes = {0};

    if (wanted > 1)
        sm_choose_nodes(plan, plan->lanes.count == wanted, &nodes);
    FABRIC_EACH_CHANGED_PORT(port, fabric, &nodes) {
        if (!fabric_is_trunk(fabric, port))
            continue;

        unsigned vls = fabric_port(fabric, port)->info.maps_sls ? vls_at(plan, port) : 1;
        unsigned each = CS_MAX(vls / (unsigned)class_count(plan), 1);
        if (each < lanes) {
            lanes = each;
            narrowest = port;
        }
    }
    fabric_changes_free(&nodes);
    if (lanes < wanted)
        fabric_findings_add(
            plan->findings, FABRIC_NOTICE, FINDING_TOO_FEW_VLS,
            "routes get %u lane%s, not %u: that is all that %s has for each service class", lanes,
            cs_plural(lanes), wanted, fabric_port_name(fabric, narrowest).text);
    if (lanes != plan->lanes.count)
        fabric_changes_add_all(plan->changes, fabric);
    plan->lanes.count = lanes;
    plan->lanes.scs.sls = policy_sls_in_use(plan->env->config.policy);
    plan->lanes.pending = plan->lanes.failed = false;
}

bool sm_manages_sl2vl(const struct sm_plan *plan)
{
    /* An SL2VL table that nobody wrote may send any SL but 0 to a VL that the link lacks. */
    bool needs_maps = !plan->env->family->has_scs && plan->lanes.scs.sls != 1;

    return plan->env->config.lanes > 1 || class_count(plan) > 1 || needs_maps ||
           plan->lanes.left_over;
}

/* Where an SL's VL is fixed, no VL may be left without a turn. */
bool sm_manages_vl_tables(const struct sm_plan *plan)
{
    return sm_manages_sl2vl(plan) || plan->env->family->has_scs;
}

static bool gives_output(const struct fabric *fabric, fabric_port_id port)
{
    return fabric_port(fabric, port)->number
               ? fabric_peer(fabric, port) != FABRIC_NONE
               : fabric_node_of(fabric, port)->switch_info.enhanced_port0;
}

static struct sm_qos qos_at(const struct sm_plan *plan, fabric_port_id port)
{
    struct sm_qos qos = sm_link_qos(plan, port);

    qos.vls = vls_at(plan, port);
    return qos;
}

static void add(const struct sm_plan *plan, struct sm_block_changes *changes,
                struct fabric_block_id id, const void *wanted, struct sm_block_change change)
{
    if (fabric_block_holds(plan->fabric, id, wanted))
        return;
    change.id = id;
    memcpy(&change.wanted, wanted, fabric_block_size(id.kind));
    *CS_APPEND(changes->items, changes->count, changes->room) = change;
}

/* ---- VLArb ---- */

/* Each VL's part of the weights in the two blocks of a table. */
static void weigh(const struct fabric_vl_arb *const blocks[2], double parts[FABRIC_SLS])
{
    double sum = 0;

    for (unsigned i = 0; i < 2 * FABRIC_VL_ARB_BLOCK; i++) {
        const struct fabric_vl_arb *block = blocks[i / FABRIC_VL_ARB_BLOCK];
        unsigned weight = block ? block->entries[i % FABRIC_VL_ARB_BLOCK].weight : 0;

        if (weight)
            parts[block->entries[i % FABRIC_VL_ARB_BLOCK].vl % FABRIC_SLS] += weight;
        sum += weight;
    }
    for (unsigned vl = 0; sum > 0 && vl < FABRIC_SLS; vl++)
        parts[vl] /= sum;
}

static void weigh_known(const struct sm_plan *plan, fabric_port_id port, uint32_t first,
                        double parts[FABRIC_SLS])
{
    const struct fabric_vl_arb *blocks[] = {
        fabric_block(plan->fabric, (struct fabric_block_id){FABRIC_VL_ARB, port, first}),
        fabric_block(plan->fabric, (struct fabric_block_id){FABRIC_VL_ARB, port, first + 1}),
    };

    weigh(blocks, parts);
}

static bool is_live_hfi(const struct sm_plan *plan, fabric_port_id port)
{
    return plan->env->family->has_scs && !fabric_on_switch(plan->fabric, port) &&
           fabric_port(plan->fabric, port)->found_active;
}

/* An HFI stops all its data to take a new table, and restarts its link if that takes long. So it
 * keeps one that gives every VL a turn, and each class its share to within a percent. */
static bool is_better_left(const struct sm_plan *plan, fabric_port_id port,
                           const struct fabric_vl_arb *wanted)
{
    double low[FABRIC_SLS] = {0}, high[FABRIC_SLS] = {0}, due[FABRIC_SLS] = {0};

    weigh_known(plan, port, 0, low);
    weigh_known(plan, port, FABRIC_VL_ARB_BLOCKS / 2, high);
    weigh((const struct fabric_vl_arb *[]){&wanted[0], &wanted[1]}, due);
    for (unsigned vl = 0; vl < FABRIC_SLS; vl++) {
        if (due[vl] > 0 && low[vl] + high[vl] <= 0)
            return false;
        if (class_count(plan) > 1 && (high[vl] > 0 || fabs(low[vl] - due[vl]) > 0.009))
            return false;
    }
    return true;
}

static void plan_vl_arb(const struct sm_plan *plan, fabric_port_id port, uint32_t number,
                        struct sm_block_changes *changes)
{
    const struct fabric_port_info *info = &fabric_port(plan->fabric, port)->info;
    bool is_low = number < FABRIC_VL_ARB_BLOCKS / 2;
    unsigned capacity = is_low ? info->low_vl_arb_capacity : info->high_vl_arb_capacity;
    struct fabric_vl_arb wanted[FABRIC_VL_ARB_BLOCKS] = {0};

    if (!gives_output(plan->fabric, port) || info->vl_capacity == 1 || !info->low_vl_arb_capacity ||
        number % 2 * FABRIC_VL_ARB_BLOCK >= capacity)
        return;
    if (is_low || is_live_hfi(plan, port))
        sm_qos_vl_arb(qos_at(plan, port), info->low_vl_arb_capacity,
                      plan->env->family->greatest_weight, wanted);
    if (!is_live_hfi(plan, port) || !is_better_left(plan, port, wanted))
        add(plan, changes, (struct fabric_block_id){FABRIC_VL_ARB, port, number}, &wanted[number],
            (struct sm_block_change){.is_live = fabric_port(plan->fabric, port)->found_active});
}

/* ---- SL2VL ---- */

static void plan_sl2vl(const struct sm_plan *plan, fabric_port_id out,
                       struct sm_block_changes *changes)
{
    const struct fabric *fabric = plan->fabric;
    const struct fabric_node *node = fabric_node_of(fabric, out);
    unsigned lanes = plan->lanes.count;
    bool is_live = fabric_port(fabric, out)->found_active;
    bool has_scs = plan->env->family->has_scs;

    /* SCs are rewritten only on the way from one cable to another. */
    if (has_scs && fabric_is_end_port(fabric, out))
        return;

    struct fabric_sl2vl from_host = sm_qos_sl2vl(qos_at(plan, out), 0, false);
    struct fabric_sl2vl from_trunk[ROUTE_MOST_LANES];
    bool is_uniform = lanes == 1 || (!has_scs && !fabric_is_trunk(fabric, out));

    if (!fabric_is_switch(node)) {
        add(plan, changes, (struct fabric_block_id){FABRIC_SL2VL, out, 0}, &from_host,
            (struct sm_block_change){.is_live = is_live});
        return;
    }
    for (unsigned lane = 0; lane < lanes; lane++)
        from_trunk[lane] = sm_qos_sl2vl(qos_at(plan, out), lane, true);
    FABRIC_EACH_SLOT_OF(in, node) {
        const struct fabric_port *input = fabric_port(fabric, in);

        if (input->number ? input->peer == FABRIC_NONE : has_scs)
            continue;
        add(plan, changes, (struct fabric_block_id){FABRIC_SL2VL, out, input->number},
            fabric_is_trunk(fabric, in) ? &from_trunk[route_lane(fabric, lanes, in, out)]
                                        : &from_host,
            (struct sm_block_change){.is_live = is_live && input->found_active,
                                     .for_all_inputs =
                                         is_uniform && node->switch_info.maps_all_inputs});
    }
}

void sm_plan_vl_tables(const struct sm_plan *plan, const struct fabric_node *node,
                       struct sm_block_changes *changes)
{
    changes->count = 0;
    for (uint32_t number = 0; number < FABRIC_VL_ARB_BLOCKS; number++) {
        FABRIC_EACH_SLOT_OF(port, node)
            plan_vl_arb(plan, port, number, changes);
    }
    if (!sm_manages_sl2vl(plan))
        return;
    FABRIC_EACH_SLOT_OF(port, node) {
        if (gives_output(plan->fabric, port) && fabric_port(plan->fabric, port)->info.maps_sls)
            plan_sl2vl(plan, port, changes);
    }
}

/* It does not matter which class's VLs an SL gets. But on one lane, only a table that is right
 * shows that routes do not rely on the VLs. */
bool sm_changes_lanes(const struct sm_plan *plan, const struct sm_block_change *change)
{
    const struct fabric *fabric = plan->fabric;
    const struct fabric_sl2vl *held = fabric_block(fabric, change->id);
    unsigned lanes = plan->lanes.count > 1 ? plan->lanes.count : FABRIC_SLS;
    fabric_port_id out = change->id.port;
    fabric_port_id in = fabric_node_of(fabric, out)->first_port + change->id.number;

    if (change->id.kind != FABRIC_SL2VL || !change->is_live || !held || in == out ||
        !fabric_is_trunk(fabric, out) || !fabric_is_trunk(fabric, in))
        return false;
    for (unsigned sl = 0; sl < FABRIC_SLS; sl++) {
        if (held->vls[sl] % lanes != change->wanted.sl2vl.vls[sl] % lanes)
            return true;
    }
    return false;
}

/* The first class that has no VL of its own at the port, or the number of classes. */
static size_t first_left_out(const struct sm_plan *plan, fabric_port_id port)
{
    struct sm_qos qos = qos_at(plan, port);
    unsigned taken = 0;
    size_t class = 0;

    if (!fabric_port(plan->fabric, port)->info.maps_sls)
        return 1;
    for (; class < class_count(plan) && !(taken >> sm_qos_vl(qos, class, 0) & 1); class ++)
        taken |= 1U << sm_qos_vl(qos, class, 0);
    return class;
}

void sm_report_narrow_links(struct sm_plan *plan)
{
    const struct fabric *fabric = plan->fabric;
    fabric_port_id narrowest = FABRIC_NONE;
    size_t least = class_count(plan);
    unsigned count = 0;
    struct fabric_changes nodes = {0};

    if (class_count(plan) > 1)
        sm_choose_nodes(plan, !plan->lanes.has_narrow_links, &nodes);
    FABRIC_EACH_CHANGED_PORT(port, fabric, &nodes) {
        if (fabric_peer(fabric, port) == FABRIC_NONE)
            continue;

        size_t class = first_left_out(plan, port);
        count += class < class_count(plan);
        if (class < least) {
            least = class;
            narrowest = port;
        }
    }
    fabric_changes_free(&nodes);
    plan->lanes.has_narrow_links = count > 0;
    if (count)
        fabric_findings_add(
            plan->findings, FABRIC_NOTICE, FINDING_CLASS_WITHOUT_VL,
            "service class \"%s\" has no VL of its own, and so no share, at %s, which "
            "has %u; classes are left out on %u port%s",
            policy_class_at(plan->env->config.policy, least)->name,
            fabric_port_name(fabric, narrowest).text,
            fabric_port(fabric, narrowest)->info.maps_sls ? vls_at(plan, narrowest) : 1, count,
            cs_plural(count));
}

/* ---- Channel maps and buffers ---- */

/* A live port has working ones already, perhaps from another SM. They are only ever added to. */
static void plan_channel(const struct sm_plan *plan, struct fabric_block_id id,
                         struct sm_block_changes *changes)
{
    const struct fabric_port *port = fabric_port(plan->fabric, id.port);
    const void *known = fabric_block(plan->fabric, id);
    union fabric_block wanted;

    if (!port->read ||
        (port->number && (port->peer == FABRIC_NONE || port->info.state <= FABRIC_DOWN)))
        return;
    memset(&wanted, 0, sizeof(wanted));
    if (known)
        memcpy(&wanted, known, fabric_block_size(id.kind));

    struct sm_qos qos = sm_link_qos(plan, id.port);
    struct ib_channel_block which = {
        .kind = id.kind,
        .port = id.port,
        .number = id.number,
        .is_live = port->found_active || (port->number && port->info.state > FABRIC_INIT),
        .vls = qos.vls,
        .scs = sm_qos_scs(qos),
        .sls = plan->lanes.scs.sls,
        .sc_of_sl = plan->lanes.scs.of_sl,
    };
    enum ib_block_plan use = plan->env->family->plan_channel(plan->fabric, which, &wanted);

    if (use != IB_NO_SUCH_BLOCK)
        add(plan, changes, id, &wanted,
            (struct sm_block_change){.is_live = which.is_live && use != IB_BLOCK_IS_IDLE,
                                     .is_fixed = use == IB_BLOCK_IS_FIXED,
                                     .admits_traffic =
                                         which.is_live && use == IB_BLOCK_ADMITS_TRAFFIC});
}

void sm_plan_channels(const struct sm_plan *plan, const struct fabric_node *node,
                      struct sm_block_changes *changes)
{
    changes->count = 0;
    for (uint32_t number = 0; number < FABRIC_CHANNEL_MAPS; number++) {
        FABRIC_EACH_SLOT_OF(port, node)
            plan_channel(plan, (struct fabric_block_id){FABRIC_CHANNELS, port, number}, changes);
    }
    FABRIC_EACH_SLOT_OF(port, node)
        plan_channel(plan, (struct fabric_block_id){FABRIC_BUFFERS, port, 0}, changes);
}

static void count_scs(const struct sm_plan *plan, fabric_port_id host, struct sm_scs *scs,
                      struct sm_sc_counts *counts)
{
    for (unsigned sl = 0; sl < FABRIC_SLS; sl++) {
        int sc = plan->env->family->sc_of_sl(plan->fabric, host, sl);

        if (sc < 0)
            continue;
        scs->on_hosts |= UINT32_C(1) << sc;
        if (sc < FABRIC_SLS)
            counts->hosts[sl][sc]++;
    }
}

static bool has_changed_live_host(const struct sm_plan *plan)
{
    FABRIC_EACH_CHANGED_PORT(port, plan->fabric, plan->changes) {
        if (sm_is_live_host(plan->fabric, port))
            return true;
    }
    return false;
}

static void choose_scs(struct sm_plan *plan)
{
    struct fabric *fabric = plan->fabric;
    struct sm_scs scs = {.sls = plan->lanes.scs.sls};
    struct sm_sc_counts counts = {0};

    FABRIC_EACH_END_PORT(port, fabric) {
        if (fabric_port(fabric, port)->found_active && !fabric_on_switch(fabric, port))
            count_scs(plan, port, &scs, &counts);
    }
    plan->lanes.hosts_differ = sm_scs_choose(&scs, &counts);
    if (plan->lanes.hosts_differ)
        fabric_findings_add(
            plan->findings, FABRIC_NOTICE, FINDING_SL2SC_DIFFERS,
            "some hosts map an SL to another SC than most do, so their traffic gets "
            "the wrong share until their links restart");

    bool is_new = memcmp(scs.of_sl, plan->lanes.scs.of_sl, FABRIC_SLS) != 0;
    if (is_new || scs.on_hosts != plan->lanes.scs.on_hosts)
        fabric_changes_add_all(plan->changes, fabric);
    plan->lanes.scs = scs;
    for (fabric_node_id id = 0; is_new && id < fabric->node_count; id++)
        fabric_edit_node(fabric, id)->confirmed.lanes = 0;
}

void sm_plan_scs(struct sm_plan *plan)
{
    const struct fabric *fabric = plan->fabric;

    if (!plan->is_narrow || plan->lanes.hosts_differ || has_changed_live_host(plan))
        choose_scs(plan);
    /* Maps that lead to a second VL would drop packets at the next link that comes up without it.
     */
    FABRIC_EACH_CHANGED_PORT(port, fabric, plan->changes) {
        plan->lanes.left_over |= fabric_port(fabric, port)->found_active &&
                                 fabric_is_trunk(fabric, port) &&
                                 fabric_port(fabric, port)->info.open_vls > 1;
    }
}
