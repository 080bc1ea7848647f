/* health/lost_links.h - the links that were there and are gone, kept for a day. They form a fabric
 * of their own, so that a node which has vanished can still be looked up. Reads no clock; not
 * locked.
 */
#ifndef FM_HEALTH_LOST_LINKS_H
#define FM_HEALTH_LOST_LINKS_H

#include "cs/clock.h"
#include "fabric/fabric.h"
#include "store/store.h"

/* Starts zeroed. */
struct health_lost_links {
    struct fabric *links; /* NULL if there are none */
    cs_time *lost_at;     /* for each of its ports */

    /* Private. */
    struct fabric *compared;
    size_t capacity;
    cs_time next_expiry;
    bool was_recalled;
};

/* Compares 'fabric' with the one that it was last given, and shares it. False if there was
 * nothing to do. */
bool health_lost_links_update(struct health_lost_links *lost_links, struct fabric *fabric,
                              cs_time now);
/* For a master. 'calendar' is as in struct sm_env. Recalling replaces the links by the stored
 * ones. */
void health_lost_links_save(const struct health_lost_links *lost_links, struct store *store,
                            cs_time calendar);
void health_lost_links_recall(struct health_lost_links *lost_links, struct store *store,
                              cs_time calendar, cs_time now);

/* Takes the fabric as it is for right. */
void health_lost_links_forget(struct health_lost_links *lost_links);
void health_lost_links_free(struct health_lost_links *lost_links);

#endif
