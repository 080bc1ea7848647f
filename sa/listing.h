/* sa/listing.h - a copy of the SA's registries, for another thread to show. */
#ifndef FM_SA_LISTING_H
#define FM_SA_LISTING_H

#include "cs/clock.h"
#include "sa/exchange.h"
#include "sa/wire/wire.h"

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

#endif
