/* route/balance/goal.h - better routes for a live fabric, which are found once and reached in
 * steps.
 *
 * Finding them takes long, but needs only a snapshot, so any thread can do it. A step takes about
 * as long as a repair, and keeps the lasting router up to date. */
#ifndef FM_ROUTE_BALANCE_GOAL_H
#define FM_ROUTE_BALANCE_GOAL_H

#include "route/balance/drift.h"
#include "route/balance/tiles.h"

struct route_goal {
    /* The LFTs to reach. Unless the moves are inseparable, the cache and the trees are those of the
     * LFTs that the search began with, and the first step hands them on. */
    struct route_tables tables;
    struct route_moves moves;
    uint32_t taken; /* of those moves */
    uint32_t switch_count;
    fabric_lid top;
    const bool *is_spared; /* for each LID: the steps are to leave it alone. May be NULL. */

    bool is_sorted;
    uint32_t tiled; /* the moves after those taken that are under way */
    struct route_tiles tiles;
};

/* The job's cache is not used. There are no moves if the routes are balanced, or it was cancelled.
 */
struct route_goal route_goal_find(const struct route_job *job, struct route_aim *aim);
/* The same, but there are moves until the routes are the aim itself. */
struct route_goal route_goal_find_afresh(const struct route_job *job, struct route_aim *aim);
/* Compares the routes in force with the aim. If the job is cancelled, neither is of any use. */
struct route_shortfall route_review(const struct route_job *job, struct route_aim *aim);
void route_goal_free(struct route_goal *goal);

static inline bool route_goal_has_moves(const struct route_goal *goal)
{
    return goal->taken < goal->moves.count;
}

/* Has the steps go by tiles, and not by gain. That takes fewer writes and far less CPU time. A LID
 * then moves in several steps, and counts as changed in the first. */
void route_goal_sort(struct route_goal *goal);

/* Plans the next moves: of at most 'limit' LIDs, or all if they are inseparable. The fabric may
 * have changed since the search, unless they are; a move that no longer fits is left out. On
 * failure there is no plan, and the goal has no moves left. */
bool route_goal_step(struct route_goal *goal, const struct route_job *job, uint32_t limit,
                     struct route_tables *plan);

#endif
