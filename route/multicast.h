/* route/multicast.h - plans the MFTs: for each MLID, a spanning tree pruned to its members. */
#ifndef FM_ROUTE_MULTICAST_H
#define FM_ROUTE_MULTICAST_H

#include "fabric/blocks.h"
#include "route/job.h"

struct route_member {
    fabric_port_id port; /* an end port, or a switch's port that leads to one which is unseen */
    bool receives;       /* otherwise it only sends */
};

struct route_multicast;

/* Uses the job's fabric, lanes and trees. The trees are read from 'lfts' or, where that or its
 * entry is NULL, from the switches' present LFTs; any cycle in them is cut. 'is_frozen' is NULL
 * unless there are unseen switches, and then route/unseen/mfts.c plans instead. */
struct route_multicast *route_multicast_create(const struct route_job *job,
                                               struct fabric_lft *const *lfts,
                                               const bool *is_frozen);
void route_multicast_destroy(struct route_multicast *multicast);

/* 'group' is the MLID less FABRIC_FIRST_MLID. Once for each; a port may be listed twice. */
void route_multicast_add(struct route_multicast *multicast, uint32_t group,
                         const struct route_member *members, size_t count);

/* The switch's wanted MFT, which the caller may change. It has every position of the first block,
 * and of each block with a group whose packets come to the switch. */
struct fabric_table **route_multicast_table(struct route_multicast *multicast, fabric_node_id node);
/* Whether the port's cable belongs to the group's whole tree, before pruning. */
bool route_multicast_on_tree(struct route_multicast *multicast, uint32_t group,
                             fabric_port_id port);

#endif
