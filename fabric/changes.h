/* fabric/changes.h - a set of nodes at which something has changed. Discovery returns one, and the
 * later phases of a sweep walk it in place of the whole model. Starts zeroed. */
#ifndef FM_FABRIC_CHANGES_H
#define FM_FABRIC_CHANGES_H

#include "fabric/fabric.h"

enum {
    FABRIC_CHANGES_WORD = 64
};

struct fabric_changes {
    uint64_t *bits;
    size_t words;
};

void fabric_changes_add(struct fabric_changes *changes, fabric_node_id node);
/* The port's node, and the one at the other end of its cable if there is one. */
void fabric_changes_add_link(struct fabric_changes *changes, const struct fabric *fabric,
                             fabric_port_id port);
void fabric_changes_add_all(struct fabric_changes *changes, const struct fabric *fabric);
void fabric_changes_add_set(struct fabric_changes *changes, const struct fabric_changes *more);
/* Adds the nodes at the other ends of their cables, so that each of their links is in it whole. */
void fabric_changes_add_neighbours(struct fabric_changes *changes, const struct fabric *fabric);
void fabric_changes_remove(struct fabric_changes *changes, fabric_node_id node);
void fabric_changes_free(struct fabric_changes *changes);

static inline bool fabric_changes_have(const struct fabric_changes *changes, fabric_node_id node)
{
    return node / FABRIC_CHANGES_WORD < changes->words &&
           changes->bits[node / FABRIC_CHANGES_WORD] >> node % FABRIC_CHANGES_WORD & 1;
}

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

/* Whether two snapshots can be compared by the macros below. 'before' may be NULL. */
static inline bool fabric_follows(const struct fabric *before, const struct fabric *after)
{
    return before && before->local_port == after->local_port &&
           before->node_count <= after->node_count && before->port_count <= after->port_count &&
           before->endpoint_count <= after->endpoint_count;
}

/* What differs between them, with the ids that only 'after' has, which may be the model itself. A
 * table that was written counts, since it was copied for that. */
#define FABRIC_EACH_DIFFERING_NODE(id, before, after) \
    FABRIC_EACH_DIFFERENCE(id, &(before)->nodes, &(after)->nodes)
#define FABRIC_EACH_DIFFERING_PORT(id, before, after) \
    FABRIC_EACH_DIFFERENCE(id, &(before)->ports, &(after)->ports)
#define FABRIC_EACH_DIFFERING_ENDPOINT(id, before, after) \
    FABRIC_EACH_DIFFERENCE(id, &(before)->endpoints, &(after)->endpoints)

/* The node as an earlier snapshot of the same model has it. NULL if it lacks it, or is NULL. */
const struct fabric_node *fabric_node_before(const struct fabric *before,
                                             const struct fabric *fabric, fabric_node_id node);
const struct fabric_port *fabric_port_before(const struct fabric *before,
                                             const struct fabric *fabric, fabric_port_id port);
/* Whether 'other', any model of the same fabric, too has the link at 'port', which has a cable. */
bool fabric_has_same_link(const struct fabric *fabric, fabric_port_id port,
                          const struct fabric *other);

#endif
