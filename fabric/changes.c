#include "fabric/changes.h"

#include "cs/alloc.h"

#include <stdlib.h>

enum {
    WORD = FABRIC_CHANGES_WORD
};

static uint64_t bit_of(fabric_node_id node)
{
    return UINT64_C(1) << node % WORD;
}

void fabric_changes_add(struct fabric_changes *changes, fabric_node_id node)
{
    changes->bits = cs_grow(changes->bits, &changes->words, node / WORD + 1, sizeof(uint64_t));
    changes->bits[node / WORD] |= bit_of(node);
}

void fabric_changes_add_link(struct fabric_changes *changes, const struct fabric *fabric,
                             fabric_port_id port)
{
    fabric_changes_add(changes, fabric_port(fabric, port)->node);
    if (fabric_peer(fabric, port) != FABRIC_NONE)
        fabric_changes_add(changes, fabric_neighbour(fabric, port));
}

void fabric_changes_add_all(struct fabric_changes *changes, const struct fabric *fabric)
{
    FABRIC_EACH_NODE(id, fabric)
        fabric_changes_add(changes, id);
}

void fabric_changes_add_set(struct fabric_changes *changes, const struct fabric_changes *more)
{
    changes->bits = cs_grow(changes->bits, &changes->words, more->words, sizeof(uint64_t));
    for (size_t i = 0; i < more->words; i++)
        changes->bits[i] |= more->bits[i];
}

void fabric_changes_add_neighbours(struct fabric_changes *changes, const struct fabric *fabric)
{
    struct fabric_changes first = {cs_copy(changes->bits, changes->words, sizeof(uint64_t)),
                                   changes->words};

    FABRIC_EACH_CHANGED_PORT(port, fabric, &first) {
        if (fabric_peer(fabric, port) != FABRIC_NONE)
            fabric_changes_add(changes, fabric_neighbour(fabric, port));
    }
    fabric_changes_free(&first);
}

void fabric_changes_remove(struct fabric_changes *changes, fabric_node_id node)
{
    if (node / WORD < changes->words)
        changes->bits[node / WORD] &= ~bit_of(node);
}

void fabric_changes_free(struct fabric_changes *changes)
{
    free(changes->bits);
    *changes = (struct fabric_changes){0};
}

fabric_node_id fabric_changes_next(const struct fabric_changes *changes, fabric_node_id node)
{
    for (; node / WORD < changes->words; node += WORD - node % WORD) {
        uint64_t later = changes->bits[node / WORD] >> node % WORD;

        if (later)
            return node + (unsigned)__builtin_ctzll(later);
    }
    return FABRIC_NONE;
}

const struct fabric_node *fabric_node_before(const struct fabric *before,
                                             const struct fabric *fabric, fabric_node_id node)
{
    if (!before || node >= before->node_count ||
        fabric_node(before, node)->info.type != fabric_node(fabric, node)->info.type)
        return NULL;
    return fabric_node(before, node);
}

const struct fabric_port *fabric_port_before(const struct fabric *before,
                                             const struct fabric *fabric, fabric_port_id port)
{
    return fabric_node_before(before, fabric, fabric_port(fabric, port)->node)
               ? fabric_port(before, port)
               : NULL;
}

bool fabric_has_same_link(const struct fabric *fabric, fabric_port_id port,
                          const struct fabric *other)
{
    fabric_port_id near = fabric_counterpart(fabric, port, other);
    fabric_port_id far = fabric_counterpart(fabric, fabric_peer(fabric, port), other);

    return near != FABRIC_NONE && far != FABRIC_NONE && fabric_peer(other, near) == far;
}
