/* Writes the alias GUIDs that the SA has granted into their ports, and clears those given up. */
#include "sm/stages.h"

#include "cs/alloc.h"
#include "sm/blocks.h"

#include <stdlib.h>

/* Returns a table for each node, laid out as the model's. */
static struct fabric_table **plan_aliases(const struct fabric *fabric,
                                          const struct sa_wishes *wishes)
{
    struct fabric_table **tables = cs_alloc(fabric->node_count, sizeof(struct fabric_table *));

    for (size_t i = 0; wishes && i < wishes->alias_count; i++) {
        const struct sa_alias *alias = &wishes->aliases[i];
        fabric_port_id id = fabric_find_port(fabric, alias->port_guid);

        if (id == FABRIC_NONE || alias->index >= fabric->ports[id].info.guid_capacity)
            continue;

        const struct fabric_port *port = &fabric->ports[id];
        uint32_t index = port->number * FABRIC_ALIAS_BLOCKS + alias->index / FABRIC_ALIAS_BLOCK;
        struct fabric_aliases *block =
            fabric_table_edit(&tables[port->node], index, sizeof(*block));

        block->guids[alias->index % FABRIC_ALIAS_BLOCK] = alias->guid;
    }
    return tables;
}

static void write_node(struct sm_pass *pass, fabric_node_id id, const struct fabric_table *planned)
{
    const struct fabric *fabric = pass->fabric;
    uint32_t length = CS_MAX(fabric_table_length(planned),
                             fabric_table_length(fabric->nodes[id].tables[FABRIC_ALIASES]));

    for (uint32_t index = 0; index < length; index++) {
        fabric_port_id port = fabric_port_at(fabric, id, index / FABRIC_ALIAS_BLOCKS);
        struct sm_block block = {FABRIC_ALIASES, port, index % FABRIC_ALIAS_BLOCKS};
        const struct fabric_aliases *granted = fabric_table_get(planned, index);

        if (port == FABRIC_NONE || !fabric_is_end_port(fabric, port) ||
            (!granted && !sm_block_known(pass, block)))
            continue;

        struct fabric_aliases wanted = granted ? *granted : (struct fabric_aliases){0};
        if (block.number == 0)
            wanted.guids[0] = fabric->ports[port].guid;
        sm_block_write(pass, block, &wanted);
    }
}

enum sm_step sm_write_aliases(struct sm_pass *pass)
{
    if (pass->round > 0) {
        sm_groups_served(&pass->memory->groups, pass->wishes, pass->wished_at);
        pass->wishes = NULL;
        return SM_DONE;
    }

    struct fabric_table **tables = plan_aliases(pass->fabric, pass->wishes);
    FABRIC_EACH_NODE(id, pass->fabric) {
        write_node(pass, id, tables[id]);
        fabric_table_release(tables[id]);
    }
    free(tables);
    return SM_AGAIN;
}
