/* sa/sa.h - subnet administration: answers hosts' queries from the latest snapshot. */
#ifndef FM_SA_SA_H
#define FM_SA_SA_H

#include "config/config.h"
#include "cs/clock.h"
#include "fabric/fabric.h"
#include "mai/mai.h"
#include "sa/exchange.h"
#include "sa/wire/wire.h"

/* listing.c: a copy of the SA's registries, for another thread to show. */

struct sa_listed_member {
    uint64_t guid; /* may be an alias */
    uint64_t port_guid;
    uint8_t join_state;
};

struct sa_listed_group {
    uint8_t record[SA_MEMBER_SIZE];
    size_t member_count;
    struct sa_listed_member *members;
};

struct sa_listed_service {
    uint8_t record[SA_SERVICE_SIZE]; /* without its key */
    bool has_key;
    uint64_t port_guid;
    cs_time expires;
};

struct sa_alias {
    uint64_t port_guid;
    uint64_t guid;
    uint8_t index; /* in the port's GUID table; never 0 */
};

enum sa_listing_part {
    SA_LIST_GROUPS = 1 << 0,
    SA_LIST_SERVICES = 1 << 1,
    SA_LIST_ALIASES = 1 << 2,
    SA_LIST_TROUBLES = 1 << 3,
};

struct sa_listing {
    bool serving;
    size_t group_count;
    struct sa_listed_group *groups;
    size_t service_count;
    struct sa_listed_service *services;
    size_t alias_count;
    struct sa_alias *aliases;

    size_t slow_ports; /* that were refused a broadcast group for their MTU or rate */
    uint64_t slow_port_guid;
    size_t ports_without_mlid; /* that were refused a group for lack of an MLID */
    uint64_t port_without_mlid_guid;
    cs_time lacked_mlid_at;
    char *partition_without_mlid; /* for its broadcast group; may be NULL */
};

struct sa_registry;

struct sa_listing sa_listing_of(const struct sa_registry *registry, unsigned parts);
void sa_listing_free(struct sa_listing *listing);

/* sa.c: the machine. */

struct sa;
struct store;

/* While 'snapshots' is empty, queries go unanswered: hosts retry after silence, but take any
 * status as final. With no 'store', registrations are kept in memory only. */
struct sa *sa_create(const struct config *config, struct mai *mai,
                     struct fabric_snapshot_slot *snapshots, struct store *store,
                     struct cs_counters *counters);
void sa_destroy(struct sa *sa);
/* Safe from any thread; it takes effect before the next request is served. Registrations stay, also
 * those past a lowered limit. See sa_revise_groups() for what becomes of the groups. */
void sa_reconfigure(struct sa *sa, const struct config *config);
struct cs_machine sa_machine(struct sa *sa);
/* It lives as long as the SA. */
struct sa_exchange *sa_exchange_of(struct sa *sa);
/* Safe from any thread. 'parts' are bits of enum sa_listing_part. */
struct sa_listing sa_list(struct sa *sa, unsigned parts);

#endif
