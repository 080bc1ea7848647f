/* Writes the SL-to-VL maps and the VL arbitration of every port with a link.
 *
 * Routes on one lane are free of credit loops whatever the maps say. So with one lane and
 * only SL 0 these tables, which grow with the square of a switch's ports, are left alone,
 * unless an earlier SM has left SL 0 on other lanes. */
#include "sm/sweep/stages.h"

#include "cs/alloc.h"
#include "cs/text.h"
#include "policy/policy.h"
#include "route/lanes.h"
#include "sm/plan/qos.h"
#include "sm/program/ports.h"
#include "sm/smp/blocks.h"

#include <math.h>

enum action {
    READ,
    WRITE_NEW, /* only what no traffic uses yet */
    WRITE,
    CHECK,
};

static size_t class_count(const struct sm_pass *pass)
{
    return policy_class_count(pass->env->config.policy);
}

static unsigned vls_at(const struct sm_pass *pass, fabric_port_id port)
{
    return sm_qos_usable_vls(&pass->fabric->ports[port].info, sm_link_vls(pass, port));
}

unsigned sm_choose_lanes(struct sm_pass *pass)
{
    const struct fabric *fabric = pass->fabric;
    unsigned wanted = (unsigned)pass->env->config.lanes;
    unsigned lanes = wanted;
    fabric_port_id narrowest = FABRIC_NONE;

    for (fabric_port_id port = 0; lanes > 1 && port < fabric->port_count; port++) {
        if (!fabric_is_trunk(fabric, port))
            continue;

        unsigned vls = fabric->ports[port].info.maps_sls ? vls_at(pass, port) : 1;
        unsigned each = CS_MAX(vls / (unsigned)class_count(pass), 1);
        if (each < lanes) {
            lanes = each;
            narrowest = port;
        }
    }
    if (lanes < wanted)
        fabric_findings_add(
            &pass->problems, FABRIC_NOTICE, FINDING_TOO_FEW_VLS,
            "routes get %u lane%s, not %u: that is all that %s has for each service class", lanes,
            cs_plural(lanes), wanted, fabric_port_name(fabric, narrowest).text);
    return lanes;
}

static bool takes_input(const struct fabric *fabric, fabric_port_id port)
{
    return fabric->ports[port].peer != FABRIC_NONE || !fabric->ports[port].number;
}

static bool gives_output(const struct fabric *fabric, fabric_port_id port)
{
    return fabric->ports[port].number ? fabric->ports[port].peer != FABRIC_NONE
                                      : fabric_node_of(fabric, port)->switch_info.enhanced_port0;
}

static struct sm_qos qos_at(const struct sm_pass *pass, fabric_port_id port)
{
    struct sm_qos qos = sm_link_qos(pass, port);

    qos.vls = vls_at(pass, port);
    return qos;
}

/* Returns whether the block is right. What no traffic uses is not worth reading. */
static bool act(struct sm_pass *pass, enum action action, struct sm_block block, bool is_live,
                const void *wanted)
{
    if (action == READ && is_live)
        sm_block_read(pass, block);
    else if (action == WRITE || (action == WRITE_NEW && !is_live))
        sm_block_write(pass, block, wanted);
    return sm_block_holds(pass, block, wanted);
}

/* Each VL's part of the weights in the two blocks of a table. */
static void weigh(const struct fabric_arbitration *const blocks[2], double parts[FABRIC_SLS])
{
    double sum = 0;

    for (unsigned i = 0; i < 2 * FABRIC_ARBITRATION_BLOCK; i++) {
        const struct fabric_arbitration *block = blocks[i / FABRIC_ARBITRATION_BLOCK];
        unsigned weight = block ? block->entries[i % FABRIC_ARBITRATION_BLOCK].weight : 0;

        if (weight)
            parts[block->entries[i % FABRIC_ARBITRATION_BLOCK].vl % FABRIC_SLS] += weight;
        sum += weight;
    }
    for (unsigned vl = 0; sum > 0 && vl < FABRIC_SLS; vl++)
        parts[vl] /= sum;
}

static void weigh_known(const struct sm_pass *pass, fabric_port_id port, uint32_t first,
                        double parts[FABRIC_SLS])
{
    const struct fabric_arbitration *blocks[] = {
        sm_block_known(pass, (struct sm_block){FABRIC_ARBITRATION, port, first}),
        sm_block_known(pass, (struct sm_block){FABRIC_ARBITRATION, port, first + 1}),
    };

    weigh(blocks, parts);
}

static bool is_live_hfi(const struct sm_pass *pass, fabric_port_id port)
{
    return pass->env->family->relabels && !fabric_on_switch(pass->fabric, port) &&
           pass->ports[port].found_active;
}

/* An HFI stops all its data to take a new table, and restarts its link if that takes long. So it
 * keeps one that gives every VL a turn, and each class its share to within a percent. */
static bool is_better_left(const struct sm_pass *pass, fabric_port_id port,
                           const struct fabric_arbitration *wanted)
{
    double low[FABRIC_SLS] = {0}, high[FABRIC_SLS] = {0}, due[FABRIC_SLS] = {0};

    weigh_known(pass, port, 0, low);
    weigh_known(pass, port, FABRIC_ARBITRATION_BLOCKS / 2, high);
    weigh((const struct fabric_arbitration *[]){&wanted[0], &wanted[1]}, due);
    for (unsigned vl = 0; vl < FABRIC_SLS; vl++) {
        if (due[vl] > 0 && low[vl] + high[vl] <= 0)
            return false;
        if (class_count(pass) > 1 && (high[vl] > 0 || fabs(low[vl] - due[vl]) > 0.009))
            return false;
    }
    return true;
}

/* A table at a time for all of the node's ports, since neighbouring ports can share a request. */
static bool visit_arbitration(struct sm_pass *pass, enum action action,
                              const struct fabric_node *node, uint32_t number)
{
    bool is_low = number < FABRIC_ARBITRATION_BLOCKS / 2;
    bool right = true;

    for (fabric_port_id port = node->first_port; port <= node->first_port + node->info.port_count;
         port++) {
        const struct fabric_port_info *info = &pass->fabric->ports[port].info;
        unsigned capacity =
            is_low ? info->low_arbitration_capacity : info->high_arbitration_capacity;
        struct fabric_arbitration wanted[FABRIC_ARBITRATION_BLOCKS] = {0};

        if (!gives_output(pass->fabric, port) || info->vl_capacity == 1 ||
            !info->low_arbitration_capacity || number % 2 * FABRIC_ARBITRATION_BLOCK >= capacity)
            continue;
        if (action != READ && (is_low || is_live_hfi(pass, port))) {
            sm_qos_arbitration(qos_at(pass, port), info->low_arbitration_capacity,
                               pass->env->family->greatest_weight, wanted);
            if (is_live_hfi(pass, port) && is_better_left(pass, port, wanted))
                continue;
        }
        right &= act(pass, action, (struct sm_block){FABRIC_ARBITRATION, port, number},
                     pass->ports[port].found_active, &wanted[number]);
    }
    return right;
}

/* The order of lanes is what keeps routes on several from looping. */
static void keep_routes_off(struct sm_pass *pass, fabric_port_id in, fabric_port_id out)
{
    if (pass->lanes == 1 || !fabric_is_trunk(pass->fabric, out))
        return;
    if (!pass->ports[out].found_active)
        pass->ports[out].held = true;
    else if (!pass->ports[in].found_active)
        pass->ports[in].held = true;
    else
        pass->lanes_failed = true;
}

static bool visit_maps(struct sm_pass *pass, enum action action, fabric_port_id out)
{
    const struct fabric *fabric = pass->fabric;
    const struct fabric_node *node = fabric_node_of(fabric, out);
    struct fabric_lane_map maps[ROUTE_MOST_LANES];
    bool is_live = pass->ports[out].found_active;
    bool relabels = pass->env->family->relabels;
    bool is_uniform = pass->lanes == 1 || (!relabels && !fabric_is_trunk(fabric, out));
    struct fabric_lane_map from_host = sm_qos_lane_map(qos_at(pass, out), 0, false);
    bool right = true;

    /* Labels are rewritten only on the way from one cable to another. */
    if (relabels && fabric_is_end_port(fabric, out))
        return true;
    if (!fabric_is_switch(node))
        return act(pass, action, (struct sm_block){FABRIC_LANE_MAPS, out, 0}, is_live, &from_host);
    for (unsigned lane = 0; lane < pass->lanes; lane++)
        maps[lane] = sm_qos_lane_map(qos_at(pass, out), lane, true);

    bool at_once = is_uniform && node->switch_info.maps_all_inputs &&
                   (action == WRITE || (action == WRITE_NEW && !is_live));
    for (unsigned number = relabels ? 1 : 0; number <= node->info.port_count; number++) {
        fabric_port_id in = node->first_port + number;
        struct sm_block block = {FABRIC_LANE_MAPS, out, number};
        const struct fabric_lane_map *wanted = fabric_is_trunk(fabric, in)
                                                   ? &maps[route_lane(fabric, pass->lanes, in, out)]
                                                   : &from_host;

        if (!takes_input(fabric, in) || act(pass, at_once ? CHECK : action, block,
                                            is_live && pass->ports[in].found_active, wanted))
            continue;
        right = false;
        if (action == CHECK)
            keep_routes_off(pass, in, out);
    }
    if (at_once && !right)
        sm_block_write(pass, (struct sm_block){FABRIC_LANE_MAPS, out, IB_ALL_INPUTS}, &maps[0]);
    return right;
}

static void visit_node(struct sm_pass *pass, enum action action, struct fabric_node *node)
{
    bool right = true;

    for (uint32_t number = 0; number < FABRIC_ARBITRATION_BLOCKS; number++)
        right &= visit_arbitration(pass, action, node, number);
    for (unsigned number = 0; sm_manages_lanes(pass) && number <= node->info.port_count; number++) {
        fabric_port_id port = node->first_port + number;

        if (gives_output(pass->fabric, port) && pass->fabric->ports[port].info.maps_sls)
            right &= visit_maps(pass, action, port);
    }
    if (action == CHECK && right)
        node->lanes = (uint8_t)pass->lanes;
}

static void visit(struct sm_pass *pass, enum action action)
{
    FABRIC_EACH_NODE(id, pass->fabric) {
        struct fabric_node *node = &pass->fabric->nodes[id];

        if (node->lanes == pass->lanes || fabric_is_opaque(node))
            continue;
        node->lanes = 0;
        visit_node(pass, action, node);
    }
    if (pass->lanes_failed)
        fabric_findings_add(
            &pass->problems, FABRIC_FAULT, FINDING_SL2VL_UNWRITTEN,
            "routes use one lane, until every switch's SL2VL tables can be written");
}

/* Whether every SL has the lane that it is to have, whichever class's VLs those are. On one lane,
 * only a map that is right shows that routes do not rely on the VLs. */
static bool keeps_lanes(const struct sm_pass *pass, const struct fabric_lane_map *held,
                        const struct fabric_lane_map *wanted)
{
    unsigned lanes = pass->lanes > 1 ? pass->lanes : FABRIC_SLS;

    for (unsigned sl = 0; sl < FABRIC_SLS; sl++) {
        if (held->vls[sl] % lanes != wanted->vls[sl] % lanes)
            return false;
    }
    return true;
}

/* Whether traffic between switches is to change its lanes. */
static bool lanes_are_to_change(const struct sm_pass *pass)
{
    const struct fabric *fabric = pass->fabric;

    FABRIC_EACH_PORT(out, fabric) {
        const struct fabric_node *node = fabric_node_of(fabric, out);

        if (node->lanes == pass->lanes || !fabric_is_trunk(fabric, out) ||
            !pass->ports[out].found_active)
            continue;
        FABRIC_EACH_PORT_OF(in, node) {
            const struct fabric_lane_map *held =
                fabric_lane_map(fabric, fabric->ports[in].number, out);

            if (!held || in == out || !pass->ports[in].found_active || !fabric_is_trunk(fabric, in))
                continue;

            struct fabric_lane_map wanted =
                sm_qos_lane_map(qos_at(pass, out), route_lane(fabric, pass->lanes, in, out), true);
            if (!keeps_lanes(pass, held, &wanted))
                return true;
        }
    }
    return false;
}

/* The first class that has no VL of its own at the port, or the number of classes. */
static size_t first_left_out(const struct sm_pass *pass, fabric_port_id port)
{
    struct sm_qos qos = qos_at(pass, port);
    unsigned taken = 0;
    size_t class = 0;

    if (!pass->fabric->ports[port].info.maps_sls)
        return 1;
    for (; class < class_count(pass) && !(taken >> sm_qos_vl(qos, class, 0) & 1); class ++)
        taken |= 1U << sm_qos_vl(qos, class, 0);
    return class;
}

static void report_narrow_links(struct sm_pass *pass)
{
    const struct fabric *fabric = pass->fabric;
    fabric_port_id narrowest = FABRIC_NONE;
    size_t least = class_count(pass);
    unsigned count = 0;

    FABRIC_EACH_PORT(port, fabric) {
        if (fabric->ports[port].peer == FABRIC_NONE)
            continue;

        size_t class = first_left_out(pass, port);
        count += class < class_count(pass);
        if (class < least) {
            least = class;
            narrowest = port;
        }
    }
    if (count)
        fabric_findings_add(
            &pass->problems, FABRIC_NOTICE, FINDING_CLASS_WITHOUT_VL,
            "service class \"%s\" has no VL of its own, and so no share, at %s, which "
            "has %u; classes are left out on %u port%s",
            policy_class_at(pass->env->config.policy, least)->name,
            fabric_port_name(fabric, narrowest).text,
            fabric->ports[narrowest].info.maps_sls ? vls_at(pass, narrowest) : 1, count,
            cs_plural(count));
}

bool sm_manages_lanes(struct sm_pass *pass)
{
    /* A map that nobody wrote may send any SL but 0 to a VL that the link lacks. */
    bool needs_maps = !pass->env->family->relabels && pass->labels.sls != 1;

    return pass->env->config.lanes > 1 || class_count(pass) > 1 || needs_maps ||
           pass->memory->lanes_left_over;
}

/* Where an SL's VL is fixed, no VL may be left without a turn. */
bool sm_needs_arbitration(struct sm_pass *pass)
{
    return sm_manages_lanes(pass) || pass->env->family->relabels;
}

bool sm_may_inherit_lanes(struct sm_pass *pass)
{
    return pass->term != pass->memory->term && !sm_manages_lanes(pass);
}

/* One map between two live links to other switches. False if the switch has none. */
static bool choose_sample(const struct sm_pass *pass, const struct fabric_node *node,
                          struct sm_block *sample)
{
    *sample = (struct sm_block){.kind = FABRIC_LANE_MAPS};
    FABRIC_EACH_PORT_OF(port, node) {
        const struct fabric_port *at = &pass->fabric->ports[port];

        if (!at->info.maps_sls || !pass->ports[port].found_active ||
            !fabric_is_trunk(pass->fabric, port))
            continue;
        sample->port = port;
        if (sample->number)
            return true;
        sample->number = at->number;
    }
    return false;
}

/* Maps that send SL 0 to a higher VL would drop its packets at a link that comes up with fewer. */
enum sm_step sm_sample_lanes(struct sm_pass *pass)
{
    FABRIC_EACH_NODE(id, pass->fabric) {
        struct sm_block sample;

        if (!choose_sample(pass, &pass->fabric->nodes[id], &sample) || sm_block_read(pass, sample))
            continue;

        const struct fabric_lane_map *map = sm_block_known(pass, sample);
        pass->memory->lanes_left_over |= map && map->vls[0];
    }
    return pass->round == 0 ? SM_AGAIN : SM_DONE;
}

/* Routes that are safe on one lane are safe under any mixture of maps. So live links change their
 * lanes only once such routes are in force. */
enum sm_step sm_set_lanes(struct sm_pass *pass)
{
    if (pass->round == 0) {
        if (class_count(pass) > 1)
            report_narrow_links(pass);
        visit(pass, READ);
        return SM_AGAIN;
    }
    if (pass->round == 1) {
        pass->lanes_pending = pass->lanes_deferred = sm_manages_lanes(pass) &&
                                                     (pass->lanes > 1 || pass->plan.lids_changed) &&
                                                     lanes_are_to_change(pass);
        visit(pass, pass->lanes_deferred ? WRITE_NEW : WRITE);
        return SM_AGAIN;
    }
    if (!pass->lanes_deferred)
        visit(pass, CHECK);
    return SM_DONE;
}

enum sm_step sm_set_late_lanes(struct sm_pass *pass)
{
    /* Old routes may remain, which rely on the old lanes. */
    if (pass->memory->tables_unproved) {
        pass->sweep_again = true;
        return SM_STOP;
    }
    if (pass->round == 0) {
        visit(pass, WRITE);
        return SM_AGAIN;
    }
    visit(pass, CHECK);
    pass->lanes_pending = false;
    sm_pass_serve(pass);
    return SM_DONE;
}
