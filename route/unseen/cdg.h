/* route/unseen/cdg.h - a CDG that admits dependencies one by one, beside unseen switches.
 *
 * The tables in force are assumed to hold no credit loop through those switches. A dependency is
 * then safe if it closes no cycle in sight, and opens no new path from an unseen switch into
 * one. */
#ifndef FM_ROUTE_UNSEEN_CDG_H
#define FM_ROUTE_UNSEEN_CDG_H

#include "route/verify/port_cdg.h"

struct route_unseen_cdg;

struct route_unseen_cdg *route_unseen_cdg_create(const struct fabric *fabric, unsigned lanes);
/* Accepts NULL. */
void route_unseen_cdg_destroy(struct route_unseen_cdg *cdg);
/* Starts again with the dependencies of 'tables', which it goes on reading, and if asked those of
 * the MFTs in force. Returns whether those of 'tables' form no cycle in sight. */
bool route_unseen_cdg_begin(struct route_unseen_cdg *cdg, struct fabric_lft *const *tables,
                            bool with_groups);

/* Each tries what has just been put into the tables: an LFT entry whose route beyond is admitted,
 * or a link of a group's tree. */
void route_unseen_cdg_try_entry(struct route_unseen_cdg *cdg, fabric_node_id node, fabric_lid lid);
void route_unseen_cdg_try_link(struct route_unseen_cdg *cdg, struct fabric_table *const *mfts,
                               uint32_t group, fabric_port_id port);
/* Admits all that was tried since the last call or, if any of it does not fit, none. */
bool route_unseen_cdg_settle(struct route_unseen_cdg *cdg);

#endif
