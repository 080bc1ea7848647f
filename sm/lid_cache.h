/* sm/lid_cache.h - which LIDs each port GUID last had, so that a port that returns gets them
 * back. */
#ifndef FM_SM_LID_CACHE_H
#define FM_SM_LID_CACHE_H

#include "route/job.h"
#include "store/store.h"

struct sm_lid_cache;

struct sm_lid_cache *sm_lid_cache_create(void);
void sm_lid_cache_destroy(struct sm_lid_cache *leases);

/* At the first call in each term, takes the store's leases, since another master may have changed
 * them; from then on, each change is put there. 'store' may be NULL. */
void sm_lid_cache_follow(struct sm_lid_cache *leases, struct store *store, uint64_t term);
/* Ends the port's earlier lease, and any that overlaps the new one. */
void sm_lid_cache_grant(struct sm_lid_cache *leases, uint64_t guid, struct fabric_lids lids);
/* The first LID of the port's lease, or 0. */
fabric_lid sm_lid_cache_find(const struct sm_lid_cache *leases, uint64_t guid);
/* The GUID that the LID is leased to, or 0. */
uint64_t sm_lid_cache_holder(const struct sm_lid_cache *leases, fabric_lid lid);
/* Asks the store, so it serves before the first term too. 'store' may be NULL. */
bool sm_lid_cache_is_stored(struct store *store, uint64_t guid);

/* A switch's lease also says whether an fm has written its whole LFT since another SM had it. */
void sm_lid_cache_note_table(struct sm_lid_cache *leases, uint64_t guid, bool written);
bool sm_lid_cache_table_written(const struct sm_lid_cache *leases, uint64_t guid);

/* Stores a lease of no LID, which only names the port. */
void sm_lid_cache_name(struct store *store, uint64_t guid);

#endif
