/* Writes the alias GUIDs that the SA has granted into their ports, and clears those given up. */
#include "sm/program/program.h"

#include "cs/alloc.h"

_Static_assert(FABRIC_ALIAS_BLOCKS <= 32, "a port's blocks are the bits of a map's value");

/* They are kept inverted, so that a port that the map lacks has none. */
static uint32_t aliased_blocks(const struct sm_groups *groups, uint64_t guid)
{
    return ~cs_map_get(&groups->aliased, guid);
}

static void set_aliased_blocks(struct sm_groups *groups, uint64_t guid, uint32_t blocks)
{
    if (blocks)
        cs_map_put(&groups->aliased, guid, ~blocks);
    else
        cs_map_remove(&groups->aliased, guid);
}

/* Returns whether the block has any. */
static bool find_grants(const struct fabric_table *granted, unsigned capacity, uint32_t number,
                        struct fabric_aliases *block)
{
    const uint64_t *guids = fabric_table_get(granted, 0);
    size_t count = CS_MIN(fabric_table_block_size(granted) / sizeof(*guids), capacity);
    bool any = false;

    for (size_t i = 0, index = number * FABRIC_ALIAS_BLOCK; i < FABRIC_ALIAS_BLOCK; i++, index++) {
        block->guids[i] = index < count ? guids[index] : 0;
        any |= block->guids[i] != 0;
    }
    return any;
}

/* Returns whether it held what it should. */
static bool write_port(struct sm_sweep *sweep, fabric_port_id id)
{
    struct sm_groups *groups = sweep->parts.groups;
    const struct fabric_port *port = fabric_port(sweep->fabric, id);
    const struct fabric_table *granted = sm_registered_by(groups, sweep->fabric, id).aliases;
    uint32_t before = aliased_blocks(groups, port->guid), after = 0;
    bool is_right = true;

    if ((!granted && !before) || fabric_find_port(sweep->fabric, port->guid) != id)
        return true;
    for (uint32_t number = 0; number < FABRIC_ALIAS_BLOCKS; number++) {
        struct fabric_block_id block = {FABRIC_ALIASES, id, number};
        struct fabric_aliases wanted;
        bool has_any = find_grants(granted, port->info.guid_capacity, number, &wanted);

        if (!has_any && !(before >> number & 1))
            continue;
        if (number == 0)
            wanted.guids[0] = port->guid;

        bool holds = fabric_block_holds(sweep->fabric, block, &wanted);
        after |= (uint32_t)(has_any || !holds) << number;
        is_right &= holds;
        sm_block_write(sweep, block, &wanted);
    }
    set_aliased_blocks(groups, port->guid, after);
    return is_right;
}

static void find_due(struct sm_groups *groups, const struct fabric *fabric)
{
    const struct sm_seen *seen = &groups->seen_by_aliases;

    if (!fabric_follows(seen->fabric, fabric)) {
        fabric_changes_free(&groups->aliases_due);
        fabric_changes_add_all(&groups->aliases_due, fabric);
        return;
    }
    sm_groups_compare(groups, seen, fabric, &groups->aliases_due);
    FABRIC_EACH_DIFFERING_NODE(id, seen->fabric, fabric) {
        if (id >= seen->fabric->node_count ||
            fabric_node(seen->fabric, id)->tables[FABRIC_ALIASES] !=
                fabric_node(fabric, id)->tables[FABRIC_ALIASES])
            fabric_changes_add(&groups->aliases_due, id);
    }
}

static enum sm_step write_aliases(struct sm_sweep *sweep)
{
    struct sm_groups *groups = sweep->parts.groups;

    sm_groups_update(groups, sweep->env->exchange, sweep->now);
    if (!groups->aliased.count && !(groups->latest && groups->latest->ports_with_aliases)) {
        sm_seen_free(&groups->seen_by_aliases);
        return SM_DONE;
    }
    find_due(groups, sweep->fabric);
    sm_groups_see(groups, &groups->seen_by_aliases, sweep->fabric);
    FABRIC_EACH_CHANGED_NODE(id, &groups->aliases_due) {
        bool is_right = true;

        FABRIC_EACH_SLOT_OF(port, fabric_node(sweep->fabric, id))
            is_right &= write_port(sweep, port);
        if (is_right)
            fabric_changes_remove(&groups->aliases_due, id);
    }
    return SM_DONE;
}

const struct sm_stage sm_write_aliases = {"aliases", .steps = {write_aliases}};
