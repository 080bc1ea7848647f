/* policy/policy.h - groups of ports, partitions and service classes, and what they mean for a
 * given port, path or multicast group. The functions are pure. */
#ifndef FM_POLICY_POLICY_H
#define FM_POLICY_POLICY_H

#include "config/ranges.h"
#include "fabric/fabric.h"

enum {
    CONFIG_MOST_GROUPS = 4096,
    CONFIG_MOST_PARTITIONS = 4096,
    CONFIG_MOST_PATH_RULES = 4096,
    CONFIG_MOST_MULTICAST_GROUPS = 4096,
    CONFIG_SLS = 16,
    CONFIG_WHOLE_SHARE = 100,
};

/* A port is in a group if any one of the first six takes it, and the last two let it in. */
struct config_group {
    const char *name;
    struct config_names guids; /* of ports or nodes; sorted, in the form of FABRIC_GUID */
    struct config_names descriptions;
    struct config_names types;
    struct config_names included;
    struct config_names port_guids; /* and ranges of them */
    struct config_names system_guids;
    struct config_names port_numbers;
    struct config_names excepted;
};

struct config_partition {
    const char *name;
    uint64_t pkey; /* without the membership bit */
    struct config_names full;
    struct config_names limited;
    struct config_names both;
    struct config_names index_zero;
    uint64_t enforce;
    uint64_t sl; /* if no class takes it */

    /* Its IPoIB broadcast group. */
    uint64_t ipoib;
    uint64_t mtu;
    uint64_t rate; /* Mb/s */
    uint64_t qkey;
};

struct config_class {
    const char *name;
    uint64_t sl;
    uint64_t share; /* percent, as written; 0 for a part of the rest */
    struct config_names partitions;
    struct config_names service_ids;
    struct config_names mgids;
    struct config_names other_sls;
};

/* Groups that exist from the start, with or without members. */
struct config_multicast_group {
    const char *name;
    uint64_t pkey;
    struct config_names mgids; /* in the form of inet_ntop() */
    uint64_t mtu;
    uint64_t rate; /* Mb/s */
    uint64_t qkey;
    struct config_names given_sl; /* one word or none */
    uint64_t sl;                  /* that, or else what the classes and its partition say */
    uint64_t traffic_class;
    uint64_t flow_label;
};

/* There is always the default partition, which is last, and a class with SL 0, which is first. */
size_t config_group_count(const struct config *config);
const struct config_group *config_group_at(const struct config *config, size_t index);
size_t config_partition_count(const struct config *config);
const struct config_partition *config_partition_at(const struct config *config, size_t index);
size_t config_class_count(const struct config *config);
const struct config_class *config_class_at(const struct config *config, size_t index);
size_t config_multicast_group_count(const struct config *config);
const struct config_multicast_group *config_multicast_group_at(const struct config *config,
                                                               size_t index);

/* Whether the file names any partition. If not, what an earlier SM set up is not to be undone. */
bool config_has_partitions(const struct config *config);
/* Whether the default partition lets every host talk to every other. */
bool config_is_open(const struct config *config);

/* Whether it gives any port another key than that of an open default partition. */
bool config_has_tenants(const struct config *config);
bool config_goes_by_description(const struct config *config);

/* The settings of one config with the policy of another. The caller releases it. */
struct config config_with_policy(const struct config *settings, const struct config *holder);

/* The membership bit does not count. NULL if there is no such partition. */
const struct config_partition *config_find_partition(const struct config *config, uint16_t pkey);

struct config_port_keys {
    size_t count;
    /* With their membership bits, most needed first. The first is wanted at index 0. The default
     * partition's is always there, as the first or second. A partition may be there twice: full,
     * then limited. */
    uint16_t keys[2 * (CONFIG_MOST_PARTITIONS + 1)];
    bool index_zero_chosen; /* the file asks for keys[0] at index 0, whatever is there now */
    bool enforce;           /* the switch port that faces it is to filter by these keys */
};

/* What an end port should hold. The fabric's local port is a full member of the default. */
void config_port_keys(const struct config *config, const struct fabric *fabric, fabric_port_id port,
                      struct config_port_keys *keys);
/* Sets inside[g] for each of the config_group_count() groups. */
void config_port_groups(const struct config *config, const struct fabric *fabric,
                        fabric_port_id port, bool *inside);

/* Class i has the VLs from i x Lanes on. An SL that no class names belongs to class 0. */
size_t config_class_of_sl(const struct config *config, unsigned sl);
/* In percent, once the rest is divided. A class with 0 must still get the least weight. */
double config_class_share(const struct config *config, size_t index);

enum config_rule {
    CONFIG_BY_DEFAULT,
    CONFIG_BY_PARTITION,
    CONFIG_BY_SERVICE_ID,
    CONFIG_BY_MGID,
    CONFIG_BY_PATH_RULE,
};

struct config_choice {
    size_t class_index;
    uint8_t sl;
    enum config_rule rule;
};

/* 'service_id' may be NULL. A service id or MGID counts for more than the partition. */
struct config_choice config_class_of_path(const struct config *config, uint16_t pkey,
                                          const uint64_t *service_id);
struct config_choice config_class_of_group(const struct config *config, uint16_t pkey,
                                           const uint8_t mgid[16]);

/* What a query for a path gives; NULL for what it leaves open. */
struct config_path_query {
    fabric_port_id from;
    fabric_port_id to;
    const uint64_t *pkey;
    const uint64_t *service_id;
    const uint64_t *qos_class;
};

/* What a rule says of the paths that it takes. Each number is CONFIG_UNSET if it says nothing. */
#define CONFIG_UNSET UINT64_MAX
struct config_path_terms {
    const char *rule;
    uint64_t sl;
    uint64_t max_mtu;
    uint64_t max_rate;          /* Mb/s */
    uint64_t lifetime;          /* a timer */
    struct config_ranges pkeys; /* the path must be in one of these, if there are any */
};

#define CONFIG_NO_TERMS                                   \
    ((struct config_path_terms){.sl = CONFIG_UNSET,       \
                                .max_mtu = CONFIG_UNSET,  \
                                .max_rate = CONFIG_UNSET, \
                                .lifetime = CONFIG_UNSET})

/* Those of the first rule that takes the query, or NULL. */
const struct config_path_terms *config_path_terms(const struct config *config,
                                                  const struct fabric *fabric,
                                                  const struct config_path_query *query);
/* A bit for SL 0, and for each that a class, partition, group or rule names. */
uint16_t config_sls_in_use(const struct config *config);
/* For terms that give an SL, which counts for more than the classes' own claims. */
struct config_choice config_class_of_terms(const struct config *config,
                                           const struct config_path_terms *terms);
/* The first partition among the terms' that suits, or 0. */
uint16_t config_first_pkey(const struct config *config, const struct config_path_terms *terms,
                           bool (*suits)(void *context, uint16_t pkey), void *context);

#endif
