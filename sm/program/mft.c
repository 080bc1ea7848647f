/* Writes the multicast tables so that no packet can circle at any moment: first every entry that
 * leads off a group's tree is removed, everywhere, and only then is any link added. */
#include "sm/sweep/stages.h"

#include "cs/alloc.h"
#include "sm/plan/routing.h"
#include "sm/smp/blocks.h"

#include <stdlib.h>
#include <string.h>

/* One position of one block of one switch. */
struct place {
    fabric_node_id node;
    uint32_t block;
    unsigned position;
};

static const struct fabric_mft_block empty;

static struct sm_block block_at(const struct sm_pass *pass, struct place place)
{
    return (struct sm_block){FABRIC_MFT, pass->fabric->nodes[place.node].first_port,
                             place.block * IB_MFT_POSITIONS + place.position};
}

static uint32_t blocks_held(const struct fabric_node *node)
{
    return (CS_MIN(node->switch_info.mft_capacity, FABRIC_MLIDS) + FABRIC_MFT_BLOCK - 1) /
           FABRIC_MFT_BLOCK;
}

static bool carries_traffic(const struct fabric *fabric, const struct fabric_node *node)
{
    FABRIC_EACH_PORT_OF(port, node) {
        if (fabric->ports[port].info.state >= FABRIC_ARMED)
            return true;
    }
    return false;
}

static bool is_empty(const struct fabric_mft_block *block)
{
    return !block || memcmp(block, &empty, sizeof(empty)) == 0;
}

/* Returns whether any switch has an entry in the block, or has yet to say. */
static bool scan_block(struct sm_pass *pass, uint32_t block, bool *asked)
{
    bool is_takeover = pass->memory->groups.term != pass->term;
    bool is_used = false;

    FABRIC_EACH_NODE(id, pass->fabric) {
        const struct fabric_node *node = &pass->fabric->nodes[id];

        if (block >= blocks_held(node) || !(is_takeover || pass->nodes[id].mft_unknown) ||
            !carries_traffic(pass->fabric, node))
            continue;
        for (struct place place = {id, block, 0}; place.position < fabric_mft_positions(node);
             place.position++) {
            *asked |= sm_block_read(pass, block_at(pass, place));
            is_used |= !is_empty(sm_block_known(pass, block_at(pass, place)));
        }
    }
    return is_used;
}

/* Whole tables are too long to read. MLIDs are given out from the bottom, so an earlier SM's end
 * with the first block that is empty everywhere. Any other block is read before it is used. */
enum sm_step sm_read_groups(struct sm_pass *pass)
{
    struct sm_groups *groups = &pass->memory->groups;
    bool asked = false;

    while (scan_block(pass, pass->mft_blocks_scanned, &asked) && !asked)
        pass->mft_blocks_scanned++;
    if (asked)
        return SM_AGAIN;
    if (groups->term != pass->term)
        sm_groups_inherit(groups, pass->fabric, pass->now);
    groups->term = pass->term;
    return SM_DONE;
}

static fabric_port_id port_at(const struct sm_pass *pass, struct place place, unsigned bit)
{
    return fabric_port_at(pass->fabric, place.node, place.position * FABRIC_MFT_POSITION + bit);
}

/* Whether what leaves by the port may come to a switch. */
static bool may_pass_on(const struct fabric *fabric, fabric_port_id port)
{
    return port != FABRIC_NONE && fabric->ports[port].number &&
           fabric->ports[port].info.state != FABRIC_DOWN &&
           fabric_host_on(fabric, port) == FABRIC_NONE;
}

static uint16_t onward_ports(const struct sm_pass *pass, struct place place)
{
    uint16_t mask = 0;

    for (unsigned bit = 0; bit < FABRIC_MFT_POSITION; bit++)
        mask |= (uint16_t)(may_pass_on(pass->fabric, port_at(pass, place, bit)) << bit);
    return mask;
}

static bool leaves_tree(struct sm_pass *pass, struct place place, unsigned entry, uint16_t mask)
{
    for (; mask; mask &= mask - 1) {
        fabric_port_id port = port_at(pass, place, (unsigned)__builtin_ctz(mask));

        if (may_pass_on(pass->fabric, port) &&
            !route_multicast_on_tree(pass->multicast, place.block * FABRIC_MFT_BLOCK + entry, port))
            return true;
    }
    return false;
}

/* Whether the switch cannot be written, and may send the group's packets off their tree. */
static bool is_barred(struct sm_pass *pass, fabric_node_id id, uint32_t block, unsigned entry)
{
    const struct fabric_node *node = &pass->fabric->nodes[id];
    struct place place = {id, block, 0};

    if (sm_block_is_reachable(pass, block_at(pass, place)))
        return false;
    for (; place.position < fabric_mft_positions(node); place.position++) {
        const struct fabric_mft_block *held = sm_block_known(pass, block_at(pass, place));

        if (!held || leaves_tree(pass, place, entry, held->masks[entry]))
            return true;
    }
    return false;
}

/* The ports of 'mask' that lead to a barred switch. */
static uint16_t barred_ports(struct sm_pass *pass, struct place place, unsigned entry,
                             uint16_t mask)
{
    uint16_t barred = 0;

    for (; mask; mask &= mask - 1) {
        unsigned bit = (unsigned)__builtin_ctz(mask);
        fabric_port_id port = port_at(pass, place, bit);

        if (port != FABRIC_NONE && fabric_is_trunk(pass->fabric, port) &&
            !pass->fabric->ports[port].unseen &&
            is_barred(pass, fabric_neighbour(pass->fabric, port), place.block, entry))
            barred |= 1U << bit;
    }
    return barred;
}

enum phase {
    READ,
    PRUNE,
    COMPLETE,
};

struct walk {
    struct sm_pass *pass;
    enum phase phase;
    bool any_unreachable;
    bool is_live; /* the switch in hand carries traffic */
};

static bool prune(const struct walk *walk, struct place place, const struct fabric_mft_block *held,
                  const struct fabric_mft_block *wanted)
{
    struct sm_pass *pass = walk->pass;
    uint16_t onward = onward_ports(pass, place);
    struct fabric_mft_block pruned;
    bool is_needed = false;

    for (unsigned entry = 0; entry < FABRIC_MFT_BLOCK; entry++) {
        uint16_t unwanted = held->masks[entry] & ~wanted->masks[entry];

        pruned.masks[entry] = wanted->masks[entry] & (held->masks[entry] | ~onward);
        is_needed |= leaves_tree(pass, place, entry, unwanted) ||
                     (walk->any_unreachable && barred_ports(pass, place, entry, unwanted));
    }
    return is_needed && sm_block_write(pass, block_at(pass, place), &pruned);
}

/* Returns whether it sent anything. 'planned' is NULL where no group's packets come. */
static bool visit_place(const struct walk *walk, struct place place,
                        const struct fabric_mft_block *planned)
{
    struct sm_block block = block_at(walk->pass, place);
    const struct fabric_mft_block *held = sm_block_known(walk->pass, block);
    struct fabric_mft_block wanted = planned ? *planned : empty;

    if (!planned && is_empty(held))
        return false;
    if (walk->phase == READ)
        return walk->is_live && sm_block_read(walk->pass, block);
    for (unsigned entry = 0; walk->any_unreachable && entry < FABRIC_MFT_BLOCK; entry++)
        wanted.masks[entry] &= ~barred_ports(walk->pass, place, entry, wanted.masks[entry]);
    if (sm_block_holds(walk->pass, block, &wanted))
        return false;
    if (walk->phase == PRUNE)
        return walk->is_live && held && prune(walk, place, held, &wanted);
    return sm_block_write(walk->pass, block, &wanted);
}

static bool visit_switch(struct walk *walk, fabric_node_id id)
{
    const struct fabric_node *node = &walk->pass->fabric->nodes[id];
    const struct fabric_table *planned = *route_multicast_table(walk->pass->multicast, id);
    unsigned positions = fabric_mft_positions(node);
    uint32_t length =
        CS_MAX(fabric_table_length(planned), fabric_table_length(node->tables[FABRIC_MFT]));
    bool sent = false;

    walk->is_live = carries_traffic(walk->pass->fabric, node);
    for (uint32_t index = 0; index < CS_MIN(length, blocks_held(node) * positions); index++)
        sent |= visit_place(walk, (struct place){id, index / positions, index % positions},
                            fabric_table_get(planned, index));
    return sent;
}

static bool is_frozen(const struct sm_pass *pass, fabric_node_id id)
{
    return fabric_is_switch(&pass->fabric->nodes[id]) &&
           !sm_block_is_reachable(pass, block_at(pass, (struct place){.node = id}));
}

/* Does the first phase, up to 'last', that has work left. False if none has. */
static bool advance(struct sm_pass *pass, enum phase last)
{
    struct walk walk = {.pass = pass};
    bool sent = false;

    FABRIC_EACH_NODE(id, pass->fabric)
        walk.any_unreachable |= is_frozen(pass, id);
    for (; walk.phase <= last && !sent; walk.phase++) {
        FABRIC_EACH_NODE(id, pass->fabric)
            sent |= fabric_is_switch(&pass->fabric->nodes[id]) && visit_switch(&walk, id);
    }
    return sent;
}

/* The top travels as the call's 'block'. The flag is written as 0, which leaves it alone. */
static void fill_top(struct sm_pass *pass, struct sm_call call, uint8_t *data)
{
    const struct fabric_node *node = fabric_node_of(pass->fabric, call.port);
    struct fabric_switch_info wanted = node->switch_info;

    wanted.mft_top = call.block;
    wanted.port_state_changed = false;
    sm_pass_fill_switch(pass, node, &wanted, data);
}

static bool has_mft_top_beyond(const struct sm_pass *pass, const struct fabric_node *node,
                               fabric_lid top)
{
    /* Only InfiniBand takes 0 for no limit. */
    return node->switch_info.mft_top ? node->switch_info.mft_top >= top
                                     : pass->env->family == &ib_infiniband;
}

/* Some switches announce the field and refuse it. That matters only if their own is too low. */
static void on_top_failure(struct sm_pass *pass, struct sm_call call, uint16_t status)
{
    struct fabric_node *node = fabric_node_of(pass->fabric, call.port);

    node->refuses_mft_top = status != SM_NO_REPLY && has_mft_top_beyond(pass, node, call.block);
    if (!node->refuses_mft_top)
        sm_pass_report(pass, call, status);
}

static const struct sm_op set_top = {
    .method = UMAD_METHOD_SET,
    .attribute = UMAD_SM_ATTR_SWITCH_INFO,
    .fill = fill_top,
    .answered = sm_pass_take_switch,
    .failed = on_top_failure,
};

/* At the end of a block, so that most new groups do not change it. */
static void write_top(struct sm_pass *pass, fabric_node_id id)
{
    const struct fabric_node *node = &pass->fabric->nodes[id];
    const struct fabric_table *planned = *route_multicast_table(pass->multicast, id);
    uint32_t index = fabric_table_length(planned) - 1;

    while (!fabric_table_get(planned, index))
        index--;

    uint32_t groups = (index / fabric_mft_positions(node) + 1) * FABRIC_MFT_BLOCK;
    fabric_lid top = FABRIC_FIRST_MLID +
                     CS_MIN(groups, CS_MIN(node->switch_info.mft_capacity, FABRIC_MLIDS)) - 1;
    if (top != node->switch_info.mft_top &&
        !(node->refuses_mft_top && has_mft_top_beyond(pass, node, top)))
        sm_pass_ask(pass, &set_top, node->first_port, top);
}

static void plan(struct sm_pass *pass, struct fabric_lft *const *lfts, bool keeps_trees)
{
    struct route_job job = {
        .fabric = pass->fabric, .lanes = pass->memory->lanes, .trees = pass->memory->trees};
    bool *frozen = keeps_trees ? cs_alloc(pass->fabric->node_count, sizeof(bool)) : NULL;

    for (fabric_node_id id = 0; frozen && id < pass->fabric->node_count; id++)
        frozen[id] = is_frozen(pass, id);
    sa_updates_release(pass->updates);
    route_multicast_destroy(pass->multicast);
    pass->updates = sa_exchange_updates(pass->env->exchange);
    pass->updates_at = pass->now;
    pass->multicast = route_multicast_create(&job, lfts, frozen);
    sm_groups_plan(&pass->memory->groups, pass->updates, pass->fabric, pass->now, pass->multicast);
    free(frozen);
}

/* Whether the switch is known to send some group's packets off the planned tree. */
static bool strays(struct sm_pass *pass, fabric_node_id id)
{
    const struct fabric_node *node = &pass->fabric->nodes[id];
    unsigned positions = fabric_mft_positions(node);

    for (uint32_t index = 0; index < fabric_table_length(node->tables[FABRIC_MFT]); index++) {
        struct place place = {id, index / positions, index % positions};
        const struct fabric_mft_block *held = sm_block_known(pass, block_at(pass, place));

        for (unsigned entry = 0; held && entry < FABRIC_MFT_BLOCK; entry++) {
            if (leaves_tree(pass, place, entry, held->masks[entry]))
                return true;
        }
    }
    return false;
}

/* The plan changes when a switch turns out to be stuck with another tree. */
static bool plan_and_advance(struct sm_pass *pass, struct fabric_lft *const *lfts, bool is_first,
                             enum phase last)
{
    if (is_first)
        plan(pass, lfts, pass->fabric->has_unseen_switches);
    FABRIC_EACH_NODE(id, pass->fabric) {
        if (is_frozen(pass, id) && !fabric_is_opaque(&pass->fabric->nodes[id]) &&
            strays(pass, id)) {
            plan(pass, lfts, true);
            break;
        }
    }
    return advance(pass, last);
}

bool sm_prune_groups(struct sm_pass *pass, struct fabric_lft *const *lfts, bool is_first)
{
    return plan_and_advance(pass, lfts, is_first, PRUNE);
}

enum sm_step sm_write_groups(struct sm_pass *pass)
{
    /* The trees were not checked beside the tables that a failed write has left. */
    if (pass->memory->tables_unproved)
        return SM_DONE;
    if (plan_and_advance(pass, NULL, pass->round == 0, COMPLETE))
        return SM_AGAIN;
    FABRIC_EACH_NODE(id, pass->fabric) {
        const struct fabric_node *node = &pass->fabric->nodes[id];

        if (fabric_is_switch(node) && pass->fabric->ports[node->first_port].info.has_mft_top &&
            sm_block_is_reachable(pass, block_at(pass, (struct place){.node = id})))
            write_top(pass, id);
    }
    return SM_DONE;
}
