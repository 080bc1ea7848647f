/* policy/policy.h - groups of ports, partitions and service classes, and what they mean for a
 * given port, path or multicast group. A policy never changes once it is built (policy/draft.h), so
 * any thread may ask it. */
#ifndef FM_POLICY_POLICY_H
#define FM_POLICY_POLICY_H

#include "cs/text.h"
#include "fabric/fabric.h"

#include <stdbool.h>
#include <stdint.h>

enum {
    POLICY_MOST_GROUPS = 4096,
    POLICY_MOST_PARTITIONS = 4096,
    POLICY_MOST_PATH_RULES = 4096,
    POLICY_MOST_MULTICAST_GROUPS = 4096,
    POLICY_MOST_FLOW_LABEL = 0xfffff,
    POLICY_MOST_QOS_CLASS = 0xfff,
    POLICY_SLS = 16,
    POLICY_WHOLE_SHARE = 100,
};

/* A number that was not given. */
#define POLICY_UNSET UINT64_MAX

/* A port is in a group if it matches any of the first six lists, and neither of the last two keeps
 * it out. GUIDs are in hexadecimal after 0x, and all else is in lower case. */
struct policy_group {
    const char *name;
    struct cs_names guids;        /* of ports or nodes */
    struct cs_names descriptions; /* shell patterns */
    struct cs_names types;
    struct cs_names included;
    struct cs_names port_guids; /* and ranges of them */
    struct cs_names system_guids;
    struct cs_names port_numbers;
    struct cs_names excepted;
};

struct policy_partition {
    const char *name;
    uint64_t pkey; /* without the membership bit */
    struct cs_names full;
    struct cs_names limited;
    struct cs_names both;
    struct cs_names index_zero;
    uint64_t enforce;
    uint64_t sl; /* if no class claims it */

    /* Its IPoIB broadcast group. */
    uint64_t ipoib;
    uint64_t mtu;
    uint64_t rate; /* Mb/s */
    uint64_t qkey;
};

struct policy_class {
    const char *name;
    uint64_t sl;
    uint64_t share; /* percent, as written; 0 for a part of the rest */
    struct cs_names partitions;
    struct cs_names service_ids;
    struct cs_names mgids;
    struct cs_names other_sls;
};

/* Groups that exist from the start, with or without members. */
struct policy_multicast_group {
    const char *name;
    uint64_t pkey;
    struct cs_names mgids; /* in the form of inet_ntop() */
    uint64_t mtu;
    uint64_t rate; /* Mb/s */
    uint64_t qkey;
    uint64_t given_sl; /* or POLICY_UNSET */
    uint64_t sl;       /* that, or else the SL of its class or partition */
    uint64_t traffic_class;
    uint64_t flow_label;
};

struct policy;

/* What a subnet has without any groups, partitions or classes of its own. It needs no release. */
const struct policy *policy_built_in(void);
/* Takes another reference, and returns 'policy'. */
const struct policy *policy_share(const struct policy *policy);
void policy_release(const struct policy *policy);

/* There is always the default partition, which is last, and a class with SL 0, which is first. */
size_t policy_group_count(const struct policy *policy);
const struct policy_group *policy_group_at(const struct policy *policy, size_t index);
size_t policy_partition_count(const struct policy *policy);
const struct policy_partition *policy_partition_at(const struct policy *policy, size_t index);
size_t policy_class_count(const struct policy *policy);
const struct policy_class *policy_class_at(const struct policy *policy, size_t index);
size_t policy_multicast_group_count(const struct policy *policy);
const struct policy_multicast_group *policy_multicast_group_at(const struct policy *policy,
                                                               size_t index);

/* Whether any partition was given. If not, what an earlier SM set up is not to be undone. */
bool policy_has_partitions(const struct policy *policy);
/* Whether the default partition lets every host talk to every other. */
bool policy_is_open(const struct policy *policy);

/* Whether it gives any port another key than that of an open default partition. */
bool policy_has_tenants(const struct policy *policy);
bool policy_goes_by_description(const struct policy *policy);

/* The membership bit does not count. NULL if there is no such partition. */
const struct policy_partition *policy_find_partition(const struct policy *policy, uint16_t pkey);

struct policy_port_keys {
    size_t count;
    /* With their membership bits, most needed first. The first is wanted at index 0. The default
     * partition's is always there, as the first or second. A partition may be there twice: full,
     * then limited. */
    uint16_t keys[2 * (POLICY_MOST_PARTITIONS + 1)];
    bool index_zero_chosen; /* the policy asks for keys[0] at index 0, whatever is there now */
    bool enforce;           /* the switch port that faces it is to filter by these keys */
};

/* What an end port should hold. The fabric's local port is a full member of the default. */
void policy_port_keys(const struct policy *policy, const struct fabric *fabric, fabric_port_id port,
                      struct policy_port_keys *keys);
/* Puts the indexes of the port's groups into 'inside', which has room for all. Returns how many. */
size_t policy_port_groups(const struct policy *policy, const struct fabric *fabric,
                          fabric_port_id port, uint32_t *inside);

/* change.c: which ports get other keys by one policy than by another. Only the groups that the
 * difference rests on are tried against each port. Both policies must outlast it. */
struct policy_change;

struct policy_change *policy_compare(const struct policy *before, const struct policy *after);
void policy_change_free(struct policy_change *change);
/* False if there is surely no such port. */
bool policy_change_may_matter(const struct policy_change *change);
bool policy_change_concerns(struct policy_change *change, const struct fabric *fabric,
                            fabric_port_id port);
/* Whether, of the ports asked about so far, one gains a key that one loses. Until both are written,
 * they can talk, though neither policy may allow it. */
bool policy_change_hands_key_over(const struct policy_change *change);

/* Class i has the VLs from i x Lanes on. An SL that no class names belongs to class 0. */
size_t policy_class_of_sl(const struct policy *policy, unsigned sl);
/* In percent, once the rest is divided. A class with 0 must still get the least weight. */
double policy_class_share(const struct policy *policy, size_t index);

enum policy_rule {
    POLICY_BY_DEFAULT,
    POLICY_BY_PARTITION,
    POLICY_BY_SERVICE_ID,
    POLICY_BY_MGID,
    POLICY_BY_PATH_RULE,
};

struct policy_choice {
    size_t class_index;
    uint8_t sl;
    enum policy_rule rule;
};

/* 'service_id' may be NULL. A service id or MGID has precedence over the partition. */
struct policy_choice policy_class_of_path(const struct policy *policy, uint16_t pkey,
                                          const uint64_t *service_id);
struct policy_choice policy_class_of_group(const struct policy *policy, uint16_t pkey,
                                           const uint8_t mgid[16]);

/* What a query for a path gives; NULL for what it leaves open. */
struct policy_path_query {
    fabric_port_id from;
    fabric_port_id to;
    const uint64_t *pkey;
    const uint64_t *service_id;
    const uint64_t *qos_class;
};

struct policy_ranges {
    size_t count;
    struct cs_range *items;
};

/* What a rule says of the paths that it matches. Each number is POLICY_UNSET if it says nothing. */
struct policy_path_terms {
    const char *rule;
    uint64_t sl;
    uint64_t max_mtu;
    uint64_t max_rate;          /* Mb/s */
    uint64_t lifetime;          /* a timer */
    struct policy_ranges pkeys; /* the path must be in one of these, if there are any */
};

#define POLICY_NO_TERMS                                   \
    ((struct policy_path_terms){.sl = POLICY_UNSET,       \
                                .max_mtu = POLICY_UNSET,  \
                                .max_rate = POLICY_UNSET, \
                                .lifetime = POLICY_UNSET})

/* Those of the first rule that matches the query, or NULL. */
const struct policy_path_terms *policy_path_terms(const struct policy *policy,
                                                  const struct fabric *fabric,
                                                  const struct policy_path_query *query);
/* A bit for SL 0, and for each that a class, partition, group or rule names. */
uint16_t policy_sls_in_use(const struct policy *policy);
/* For terms that give an SL, which has precedence over the classes' own claims. */
struct policy_choice policy_class_of_terms(const struct policy *policy,
                                           const struct policy_path_terms *terms);
/* The first partition among the terms' that suits, or 0. */
uint16_t policy_first_pkey(const struct policy *policy, const struct policy_path_terms *terms,
                           bool (*suits)(void *context, uint16_t pkey), void *context);

bool policy_is_ipoib_mgid(const uint8_t mgid[16]);
/* The P_Key, without its membership bit, that an MGID of IPoIB holds. 0 for any other MGID. */
uint16_t policy_ipoib_pkey(const char *mgid);

/* ---- Versions ----
 * A version is named by its history, so that two managers can tell whose is later, or that they
 * have diverged. A digest stands for a policy's content. */

enum {
    POLICY_LINEAGE = 32
};

/* All zero before the first. Stored as it is. */
struct policy_version {
    uint64_t lineage[POLICY_LINEAGE]; /* its own id, its parent's, and so on */
};

static inline uint64_t policy_version_id(const struct policy_version *version)
{
    return version->lineage[0];
}

/* Makes it its own successor, with that content. */
void policy_version_advance(struct policy_version *version, uint64_t digest);
/* Whether it is 'other', or descends from it. Each descends from the zero version. */
bool policy_version_includes(const struct policy_version *version,
                             const struct policy_version *other);
/* Whether an earlier version had that content. */
bool policy_version_once_had(const struct policy_version *version, uint64_t digest);

#endif
