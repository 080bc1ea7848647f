/* route/balance/move.h - moves a destination's working routes to other links, at the cost of the
 * entries that change. The old, the new and the mixed routes' dependencies all get admitted. */
#ifndef FM_ROUTE_BALANCE_MOVE_H
#define FM_ROUTE_BALANCE_MOVE_H

#include "route/core/router.h"

struct route_mover {
    struct route_router *router;
    uint8_t *const *tables; /* to move to; one for each switch. NULL for route_mover_aim_by(). */
    const bool *is_spared;  /* for each LID: it is not to move. May be NULL. */
    uint64_t routes_moved;  /* from switches with hosts, that have got there */

    /* For each LID of this LFT block, a row of the switches whose tables differ from those. */
    uint32_t block;
    uint32_t *differing;
    uint32_t differing_counts[FABRIC_LFT_BLOCK];

    const struct route_dest *dest;
    uint32_t *links;   /* for each switch: its new link, or ROUTE_NONE if it keeps its own */
    uint32_t *depths;  /* likewise: the length of its new route */
    uint32_t *changed; /* those with a new link */
    uint32_t changed_count;

    /* Scratch space. */
    uint32_t *ahead;
    struct route_upstream *upstream;
};

/* The router's entries that differ from the tables must deliver, as they do after a repair. A LID
 * that is moved by other means meanwhile must not be aimed at any more. */
struct route_mover route_mover_create(struct route_router *router, uint8_t *const *tables);
void route_mover_free(struct route_mover *mover);

/* The entries of a block, as bits, in which a switch differs from its table. */
uint64_t route_mover_compare(const struct route_mover *mover, uint32_t at, uint32_t block);

/* Reads the destination's new links from the tables. A switch that has no entry there keeps its
 * link. Returns whether any link would change. */
bool route_mover_aim(struct route_mover *mover, const struct route_dest *dest);
/* The same for one switch. */
bool route_mover_aim_at(struct route_mover *mover, const struct route_dest *dest, uint32_t at);

/* A switch, and the port by which it is to forward a LID. */
struct route_hop {
    uint32_t at;
    uint8_t exit;
};

/* The same without tables. No switch may be there twice. */
bool route_mover_aim_by(struct route_mover *mover, const struct route_dest *dest,
                        const struct route_hop *hops, size_t count);

/* These follow any of those. */
bool route_mover_concerns_hosts(const struct route_mover *mover);
/* Whether all switches further along that one's new route follow the tables already. */
bool route_mover_is_ready(const struct route_mover *mover, uint32_t at);
/* Admits the dependencies. A switch keeps its link if the new route would not deliver, or would
 * close a cycle. Returns whether none has to. */
bool route_mover_admit(struct route_mover *mover);
/* Changes the entries, which must have been admitted, and the loads. Shifts must not be counted.
 * Returns whether there were any. */
bool route_move(struct route_mover *mover);
/* The same in the lasting router, which counts the LID and mends a multicast tree that follows it.
 */
bool route_move_in_cache(struct route_mover *mover, struct route_cache *cache);

#endif
