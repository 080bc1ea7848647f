/* route/multicast.h - plans the MFTs: for each MLID, a spanning tree pruned to its members.
 *
 * A plan lasts. A member or a link that comes or goes costs the way from there to the tree's root,
 * and the result does not depend on their order. */
#ifndef FM_ROUTE_MULTICAST_H
#define FM_ROUTE_MULTICAST_H

#include "fabric/blocks.h"
#include "fabric/changes.h"
#include "route/job.h"

struct route_multicast;

/* Uses the job's fabric, lanes and trees. The trees are read from 'lfts' or, where that or its
 * entry is NULL, from the switches' present LFTs; any cycle in them is cut. 'is_frozen' is NULL
 * unless there are unseen switches, and then route/unseen/mfts.c plans instead. Each switch whose
 * wanted MFT is made or changed, now or later, is added to 'changed'. */
struct route_multicast *route_multicast_create(const struct route_job *job,
                                               struct fabric_lft *const *lfts,
                                               const bool *is_frozen,
                                               struct fabric_changes *changed);
/* Accepts NULL. The fabric may be gone. */
void route_multicast_destroy(struct route_multicast *multicast);

/* Replaces the groups of whoever is behind a switch's port, or at its port 0. Shares 'memberships',
 * which is NULL or has one block of struct fabric_join. */
void route_multicast_put(struct route_multicast *multicast, fabric_port_id port,
                         struct fabric_table *memberships);
/* Once, when a new plan has all its members. */
void route_multicast_complete(struct route_multicast *multicast);

/* For a plan without 'lfts' and 'is_frozen', and a fabric that still has the same switches. Follows
 * the LFTs and the links of those in 'switches'. False if it is of no more use. */
bool route_multicast_follow(struct route_multicast *multicast, const struct route_job *job,
                            const struct fabric_changes *switches);

/* The switch's wanted MFT. It has every position of the first block, and of each block with a group
 * whose packets come to the switch. */
const struct fabric_table *route_multicast_table(const struct route_multicast *multicast,
                                                 fabric_node_id node);
/* Whether the port's cable belongs to the group's whole tree, before pruning. */
bool route_multicast_on_tree(struct route_multicast *multicast, uint32_t group,
                             fabric_port_id port);

#endif
