/* route/unseen/unseen.h - routing beside unseen switches: those that forward but do not answer, so
 * that their tables are not known. */
#ifndef FM_ROUTE_UNSEEN_UNSEEN_H
#define FM_ROUTE_UNSEEN_UNSEEN_H

#include "route/unicast.h"

/* The far end of the port's link, or FABRIC_NONE if that is unseen. */
static inline fabric_port_id route_end_in_sight(const struct fabric *fabric, fabric_port_id port)
{
    return fabric_port(fabric, port)->unseen ? FABRIC_NONE : fabric_peer(fabric, port);
}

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

/* ---- cdg.c ---- */

/* A CDG that admits dependencies one by one, beside unseen switches.
 *
 * The tables in force are assumed to hold no credit loop through those switches. A dependency is
 * then safe if it closes no cycle in sight, and opens no new path from an unseen switch into
 * one. */

struct route_unseen_cdg;

struct route_unseen_cdg *route_unseen_cdg_create(const struct fabric *fabric, unsigned lanes);
/* Accepts NULL. */
void route_unseen_cdg_destroy(struct route_unseen_cdg *cdg);
/* Starts again with the dependencies of 'tables', which it goes on reading, and if asked those of
 * the MFTs in force, unless they close a cycle. Returns whether those of 'tables' form no cycle in
 * sight. */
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
