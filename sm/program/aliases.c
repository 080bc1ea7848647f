/* Writes the alias GUIDs that the SA has granted into their ports, and clears those given up. */
#include "sm/program/program.h"

#include "cs/alloc.h"

#include <stdlib.h>
#include <string.h>

static void remember(struct sm_alias_blocks *blocks, struct sm_alias_block block)
{
    *CS_APPEND(blocks->items, blocks->count, blocks->room) = block;
}

/* 'tables' has one for each node, laid out as the model's. */
static struct fabric_aliases *plan_block(struct fabric_table **tables,
                                         const struct fabric_port *port, uint32_t number)
{
    return fabric_table_edit(&tables[port->node], port->number * FABRIC_ALIAS_BLOCKS + number,
                             sizeof(struct fabric_aliases));
}

/* Plans every block in 'aliased' as empty, and leaves there only those of absent ports. */
static void plan_clearing(struct fabric_table **tables, const struct fabric *fabric,
                          struct sm_alias_blocks *aliased)
{
    size_t absent = 0;

    for (size_t i = 0; i < aliased->count; i++) {
        struct sm_alias_block block = aliased->items[i];
        fabric_port_id id = fabric_find_port(fabric, block.port_guid);

        if (id == FABRIC_NONE)
            aliased->items[absent++] = block;
        else
            plan_block(tables, fabric_port(fabric, id), block.number);
    }
    aliased->count = absent;
}

static void plan_grants(struct fabric_table **tables, const struct fabric *fabric,
                        const struct sa_updates *updates)
{
    for (size_t i = 0; updates && i < updates->alias_count; i++) {
        const struct sa_alias *alias = &updates->aliases[i];
        fabric_port_id id = fabric_find_port(fabric, alias->port_guid);

        if (id == FABRIC_NONE || alias->index >= fabric_port(fabric, id)->info.guid_capacity)
            continue;

        struct fabric_aliases *block =
            plan_block(tables, fabric_port(fabric, id), alias->index / FABRIC_ALIAS_BLOCK);
        block->guids[alias->index % FABRIC_ALIAS_BLOCK] = alias->guid;
    }
}

static void write_node(struct sm_sweep *sweep, fabric_node_id id,
                       const struct fabric_table *planned)
{
    static const struct fabric_aliases none;

    for (uint32_t index = 0; index < fabric_table_length(planned); index++) {
        const struct fabric_aliases *granted = fabric_table_get(planned, index);

        if (!granted)
            continue;

        fabric_port_id port = fabric_port_at(sweep->fabric, id, index / FABRIC_ALIAS_BLOCKS);
        uint64_t guid = fabric_port(sweep->fabric, port)->guid;
        struct fabric_block_id block = {FABRIC_ALIASES, port, index % FABRIC_ALIAS_BLOCKS};
        struct fabric_aliases wanted = *granted;

        if (block.number == 0)
            wanted.guids[0] = guid;
        if (memcmp(granted, &none, sizeof(none)) != 0 ||
            !fabric_block_holds(sweep->fabric, block, &wanted))
            remember(&sweep->parts.groups->aliased, (struct sm_alias_block){guid, block.number});
        sm_block_write(sweep, block, &wanted);
    }
}

static enum sm_step write_aliases(struct sm_sweep *sweep)
{
    struct sa_updates *updates = sa_exchange_updates(sweep->env->exchange);
    struct fabric_table **tables =
        cs_alloc(sweep->fabric->node_count, sizeof(struct fabric_table *));

    plan_clearing(tables, sweep->fabric, &sweep->parts.groups->aliased);
    plan_grants(tables, sweep->fabric, updates);
    FABRIC_EACH_NODE(id, sweep->fabric) {
        write_node(sweep, id, tables[id]);
        fabric_table_release(tables[id]);
    }
    free(tables);
    sa_updates_release(updates);
    return SM_DONE;
}

const struct sm_stage sm_write_aliases = {"aliases", .steps = {write_aliases}};
