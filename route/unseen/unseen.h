/* route/unseen/unseen.h - routing beside unseen switches: those that forward but do not answer, so
 * that their tables are not known. */
#ifndef FM_ROUTE_UNSEEN_UNSEEN_H
#define FM_ROUTE_UNSEEN_UNSEEN_H

#include "route/unicast.h"

/* ---- lfts.c ---- */

/* 'plan' is the router's, which leaves the unseen switches out. Returns false, and leaves it as it
 * is, if the routes in force cannot all be kept. */
bool route_unseen_keep_all(const struct route_job *job, struct route_tables *plan);
/* Adds to 'plan' the routes to the LIDs that lie beyond those switches. */
void route_unseen_keep_beyond(const struct route_job *job, struct route_tables *plan);

/* ---- mfts.c ---- */

struct route_unseen_groups;

/* Puts the trees in force into 'mfts', as far as they fit beside 'lfts'. It copies 'is_frozen',
 * which says for each node whether its MFT cannot be written. */
struct route_unseen_groups *route_unseen_groups_create(const struct fabric *fabric, unsigned lanes,
                                                       struct fabric_lft *const *lfts,
                                                       const bool *is_frozen,
                                                       struct fabric_table **mfts);
/* Accepts NULL. */
void route_unseen_groups_destroy(struct route_unseen_groups *groups);
/* Grafts each of these switches onto the group's tree, if there is a safe path. */
void route_unseen_groups_join(struct route_unseen_groups *groups, uint32_t group,
                              const fabric_node_id *switches, size_t count);

#endif
