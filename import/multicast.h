/* import/multicast.h - the multicast groups that another manager creates by itself. */
#ifndef FM_IMPORT_MULTICAST_H
#define FM_IMPORT_MULTICAST_H

#include "import/draft.h"

enum {
    IMPORT_MGID_SIZE = 16,
    IMPORT_MGID_SCOPE_AT = 1,
    IMPORT_MGID_PKEY_AT = 4,
    IMPORT_IPOIB_QKEY = 0xb1b,
};

struct import_mgid {
    uint8_t bytes[IMPORT_MGID_SIZE];
};

/* Each has a value that fm takes. */
struct import_group_params {
    uint64_t pkey;
    uint64_t mtu;
    uint64_t rate; /* Mb/s */
    uint64_t qkey;
    uint64_t sl;
    uint64_t traffic_class;
    uint64_t flow_label;
};

/* A zeroed struct has none. */
struct import_multicast {
    struct import_multicast_group *groups;
    size_t count;
    size_t capacity;
    struct cs_map by_mgid;
};

struct import_mgid import_broadcast_mgid(uint64_t pkey);
bool import_is_ip_mgid(const struct import_mgid *mgid);

/* Those of the group, or NULL. */
const struct import_group_params *import_find_multicast(const struct import_multicast *multicast,
                                                        const struct import_mgid *mgid);
/* The first to name an MGID counts. False if that one had other parameters. */
bool import_add_multicast(struct import_multicast *multicast, const struct import_mgid *mgid,
                          const struct import_group_params *params);

/* Describes the partition's broadcast group in it, as far as a partition with 'sl' can. */
void import_put_broadcast(struct import_multicast *multicast, struct import_item *partition,
                          uint64_t pkey, uint64_t sl);
/* Adds the partition's other groups to the draft. Returns whether there are any. */
bool import_add_static_groups(struct import_draft *draft, const struct import_multicast *multicast,
                              uint64_t pkey, const char *name);
void import_multicast_release(struct import_multicast *multicast);

#endif
