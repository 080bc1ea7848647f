/* route/unseen/cdg.h - admits waits one by one, beside switches whose tables are not known.
 *
 * The tables in force are taken to hold no credit loop through those switches. A wait then closes
 * none if it closes no ring in sight, and gives what comes out of them no new way back in. */
#ifndef FM_ROUTE_UNSEEN_CDG_H
#define FM_ROUTE_UNSEEN_CDG_H

#include "route/verify/port_cdg.h"

struct route_unseen_cdg;

struct route_unseen_cdg *route_unseen_cdg_create(const struct fabric *fabric, unsigned lanes);
/* Accepts NULL. */
void route_unseen_cdg_destroy(struct route_unseen_cdg *cdg);
/* Starts again with the waits of 'tables', which it goes on reading, and with those of the
 * multicast tables in force if asked. Returns whether they form no ring in sight. */
bool route_unseen_cdg_begin(struct route_unseen_cdg *cdg, struct fabric_lft *const *tables,
                            bool with_groups);

/* These are for what has just been put into the tables: one switch's entry, whose route beyond is
 * admitted; or a link of a group's tree. */
void route_unseen_cdg_try_entry(struct route_unseen_cdg *cdg, fabric_node_id node, fabric_lid lid);
void route_unseen_cdg_try_link(struct route_unseen_cdg *cdg, struct fabric_table *const *mfts,
                               uint32_t group, fabric_port_id port);
/* Admits all that was tried since the last call or, if any of it does not fit, none. */
bool route_unseen_cdg_settle(struct route_unseen_cdg *cdg);

#endif
