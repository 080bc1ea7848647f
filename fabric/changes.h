/* fabric/changes.h - a set of nodes at which something has changed. Discovery returns one, and the
 * later phases of a sweep walk it in place of the whole model. Starts zeroed. */
#ifndef FM_FABRIC_CHANGES_H
#define FM_FABRIC_CHANGES_H

#include "fabric/fabric.h"

struct fabric_changes {
    uint64_t *bits;
    size_t words;
};

void fabric_changes_add(struct fabric_changes *changes, fabric_node_id node);
void fabric_changes_add_all(struct fabric_changes *changes, const struct fabric *fabric);
/* Adds the nodes at the other ends of their cables, so that each of their links is in it whole. */
void fabric_changes_add_neighbours(struct fabric_changes *changes, const struct fabric *fabric);
void fabric_changes_remove(struct fabric_changes *changes, fabric_node_id node);
void fabric_changes_free(struct fabric_changes *changes);

/* The first of them from 'node' on, or FABRIC_NONE. */
fabric_node_id fabric_changes_next(const struct fabric_changes *changes, fabric_node_id node);

static inline fabric_port_id fabric_changes_next_port(const struct fabric_changes *changes,
                                                      const struct fabric *fabric,
                                                      fabric_port_id port)
{
    if (port >= fabric->port_count)
        return FABRIC_NONE;
    if (fabric_port(fabric, port)->number)
        return port;

    fabric_node_id node = fabric_changes_next(changes, fabric_port(fabric, port)->node);
    return node < fabric->node_count ? fabric_node(fabric, node)->first_port : FABRIC_NONE;
}

/* Nodes that have left are among these. */
#define FABRIC_EACH_CHANGED_NODE(id, changes)                                      \
    for (fabric_node_id id = fabric_changes_next(changes, 0); (id) != FABRIC_NONE; \
         (id) = fabric_changes_next(changes, (id) + 1))
#define FABRIC_EACH_CHANGED_PORT(id, fabric, changes)                                           \
    for (fabric_port_id id = fabric_changes_next_port(changes, fabric, 0); (id) != FABRIC_NONE; \
         (id) = fabric_changes_next_port(changes, fabric, (id) + 1))

/* The node as an earlier snapshot of the same model has it. NULL if it lacks it, or is NULL. */
const struct fabric_node *fabric_node_before(const struct fabric *before,
                                             const struct fabric *fabric, fabric_node_id node);
const struct fabric_port *fabric_port_before(const struct fabric *before,
                                             const struct fabric *fabric, fabric_port_id port);
/* Whether 'other', any model of the same fabric, too has the link at 'port', which has a cable. */
bool fabric_has_same_link(const struct fabric *fabric, fabric_port_id port,
                          const struct fabric *other);

#endif
