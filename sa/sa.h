/* sa/sa.h - subnet administration: answers hosts' queries from the latest snapshot. */
#ifndef FM_SA_SA_H
#define FM_SA_SA_H

#include "config/config.h"
#include "fabric/snapshot_slot.h"
#include "mai/mai.h"
#include "sa/listing.h"

struct sa;
struct store;

/* While 'snapshots' is empty, queries go unanswered: hosts retry after silence, but take any
 * status as final. */
struct sa *sa_create(const struct config *config, struct mai *mai,
                     struct fabric_snapshot_slot *snapshots, struct cs_counters *counters);
void sa_destroy(struct sa *sa);
/* Safe from any thread; it takes effect before the next request is served. Registrations stay, also
 * those past a lowered limit. See sa/registry/static_groups.h for what becomes of the groups. */
void sa_reconfigure(struct sa *sa, const struct config *config);
struct cs_machine sa_machine(struct sa *sa);
/* Call it before the machine runs. Without it, registrations are kept in memory only. */
void sa_use_store(struct sa *sa, struct store *store);
/* It lives as long as the SA. */
struct sa_exchange *sa_exchange_of(struct sa *sa);
/* Safe from any thread. 'parts' are bits of enum sa_listing_part. */
struct sa_listing sa_list(struct sa *sa, unsigned parts);

#endif
