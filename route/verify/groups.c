/* Keeps the dependencies of the MFTs in force, for the proof of a transition. Those that go are not
 * taken out: too many can only send that proof the long way round. */
#include "route/verify/state.h"

#include "fabric/blocks.h"

#include <string.h>

const struct route_port_cdg *route_groups_deps(struct route_checker *checker)
{
    if (!checker->groups.exits) {
        checker->groups = route_check_empty_cdg(checker);
        ROUTE_EACH_CHECKED_SWITCH(id, checker)
            route_port_cdg_add_mft(&checker->groups, id);
    }
    return &checker->groups;
}

void route_groups_forget(struct route_checker *checker)
{
    route_port_cdg_free(&checker->groups);
    checker->groups.exits = NULL;
}

static void add(void *context, struct route_port_dep dep)
{
    route_port_cdg_add(context, dep);
}

static void add_deps_of(struct route_checker *checker, uint32_t group, fabric_port_id port)
{
    route_visit_mft_deps(&checker->groups, NULL, group, port, add, &checker->groups);
}

/* The switch now copies the group's packets to 'port'. */
static void add_branch(struct route_checker *checker, uint32_t group, fabric_port_id port)
{
    fabric_node_id next = checker->hops[port].next;

    add_deps_of(checker, group, port);
    if (next == FABRIC_NONE || checker->cdg.lanes == 1)
        return;
    ROUTE_EACH_HOP_OF(onward, &checker->nodes[next])
        add_deps_of(checker, group, onward);
}

/* The ports of one position to which the switch may copy the group's packets. */
static unsigned mask_of(const struct fabric_node *node, fabric_lid top, uint32_t group,
                        unsigned position)
{
    const struct fabric_mft_block *block =
        fabric_mft_bound(node, fabric_mft_index(node, group / FABRIC_MFT_BLOCK, position));

    return block && (!top || FABRIC_FIRST_MLID + group <= top)
               ? block->masks[group % FABRIC_MFT_BLOCK]
               : 0;
}

static fabric_lid top_of(const struct fabric *fabric, const struct fabric_node *node)
{
    return fabric_port(fabric, node->first_port)->info.has_mft_top ? node->switch_info.mft_top : 0;
}

static void follow_group(struct route_checker *checker, fabric_node_id id,
                         const struct fabric *before, uint32_t group)
{
    const struct fabric_node *node = fabric_node(checker->job.fabric, id);
    const struct fabric_node *was = before ? fabric_node(before, id) : NULL;
    bool has_gained = false;

    for (unsigned position = 0; position < fabric_mft_positions(node); position++) {
        unsigned gains = mask_of(node, top_of(checker->job.fabric, node), group, position);

        if (gains && was)
            gains &= ~mask_of(was, top_of(before, was), group, position);
        for (; gains; gains &= gains - 1) {
            fabric_port_id port =
                route_port_of(&checker->nodes[id],
                              position * FABRIC_MFT_POSITION + (unsigned)__builtin_ctz(gains));

            if (port == FABRIC_NONE || !fabric_port(checker->job.fabric, port)->number ||
                (!checker->hops[port].joins_switches && checker->hops[port].next == FABRIC_NONE))
                continue;
            add_branch(checker, group, port);
            has_gained = true;
        }
    }
    if (!has_gained)
        return;
    ROUTE_EACH_HOP_OF(in, &checker->nodes[id])
        add_deps_of(checker, group,
                    checker->hops[in].next == FABRIC_NONE ? in : route_far_end_of(checker, in));
}

static bool has_same_block(const struct fabric_node *node, const struct fabric_node *was,
                           uint32_t block)
{
    for (unsigned position = 0; position < fabric_mft_positions(node); position++) {
        uint32_t index = fabric_mft_index(node, block, position);
        const struct fabric_mft_block *now = fabric_mft_bound(node, index);
        const struct fabric_mft_block *then = was ? fabric_mft_bound(was, index) : NULL;

        if (now && (!then || memcmp(now, then, sizeof(*now)) != 0))
            return false;
    }
    return true;
}

void route_groups_follow(struct route_checker *checker, fabric_node_id id,
                         const struct fabric *before)
{
    const struct fabric_node *node = fabric_node(checker->job.fabric, id);
    const struct fabric_node *was = before ? fabric_node(before, id) : NULL;

    if (!checker->groups.exits)
        return;
    if (was && top_of(before, was) != top_of(checker->job.fabric, node))
        was = NULL;
    if (was && was->tables[FABRIC_MFT] == node->tables[FABRIC_MFT] &&
        was->tables[FABRIC_MFT_BOUNDS] == node->tables[FABRIC_MFT_BOUNDS])
        return;
    for (uint32_t first = 0; first < fabric_mft_end(node); first += FABRIC_MFT_BLOCK) {
        if (has_same_block(node, was, first / FABRIC_MFT_BLOCK))
            continue;
        for (uint32_t group = first; group < first + FABRIC_MFT_BLOCK; group++)
            follow_group(checker, id, before, group);
    }
}
