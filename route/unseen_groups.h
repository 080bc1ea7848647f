/* route/unseen_groups.h - multicast beside switches whose tables are not known, or cannot be
 * changed. No other tree would fit theirs, so each group keeps the one in force, and new members
 * are joined to that. */
#ifndef FM_ROUTE_UNSEEN_GROUPS_H
#define FM_ROUTE_UNSEEN_GROUPS_H

#include "route/multicast.h"

struct route_unseen_groups;

/* Puts the trees in force into 'mfts', as far as they fit beside the unicast tables 'lfts'. It
 * copies 'is_frozen', which says for each node whether its multicast table cannot be written. */
struct route_unseen_groups *route_unseen_groups_create(const struct fabric *fabric, unsigned lanes,
                                                       struct fabric_lft *const *lfts,
                                                       const bool *is_frozen,
                                                       struct fabric_table **mfts);
/* Accepts NULL. */
void route_unseen_groups_destroy(struct route_unseen_groups *groups);
/* Joins these switches to the group's tree, each if there is a safe way. */
void route_unseen_groups_join(struct route_unseen_groups *groups, uint32_t group,
                              const fabric_node_id *switches, size_t count);

#endif
