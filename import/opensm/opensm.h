/* import/opensm/opensm.h - what the readers of OpenSM's files share. A reader fails only where
 * OpenSM would not use the file either. */
#ifndef FM_IMPORT_OPENSM_OPENSM_H
#define FM_IMPORT_OPENSM_OPENSM_H

#include "import/private.h"

enum import_who {
    IMPORT_ALL,
    IMPORT_HOSTS,
    IMPORT_SWITCHES,
    IMPORT_ROUTERS,
    IMPORT_SM,
    IMPORT_ONE_PORT,
};

struct import_mention {
    enum import_who who;
    uint64_t guid;
    uint32_t value;
};

/* A zeroed struct has none; free 'items' in the end. */
struct import_mentions {
    struct import_mention *items;
    size_t count;
    size_t capacity;
};

#define OPENSM_MISSPELT \
    "it is read as meant, but OpenSM knows only \"%s\": the fabric may differ now"

#define OPENSM_NEEDS_QOS                                                                       \
    "OpenSM uses it only with QoS; if it runs with -Q, put \"qos TRUE\" into opensm.conf and " \
    "import again"

#define OPENSM_NO_CONGESTION_CONTROL "fm has no congestion control"
#define OPENSM_NO_OTHER_KEYS "fm keeps no keys for other classes of management"
#define OPENSM_LEAVES_LINKS "fm leaves the speed and width of links as they are set"
#define OPENSM_NO_SA_CHOICE "fm's SA has no such choice"
#define OPENSM_OWN_STATE "fm keeps its own state, in its state directory"

/* In the order in which they win in fm. */
enum opensm_membership {
    OPENSM_BOTH,
    OPENSM_FULL,
    OPENSM_LIMITED,
    OPENSM_MEMBERSHIPS,
};

struct opensm_partition {
    char *name;
    uint64_t pkey;
    uint64_t sl;
    struct import_place place;
    struct import_mentions members;
    struct import_words groups[OPENSM_MEMBERSHIPS];
    struct import_words index_zero;
    bool claims_index_zero;
    bool gives_up_index_zero; /* for some port, by a later mention without the flag */
};

struct opensm {
    struct import_draft *draft;
    struct cs_error *error;
    struct import_options options;

    bool qos;
    bool qos_is_assumed;
    bool allows_both_keys;
    bool enforces;
    bool has_policy;   /* one that gives every path an SL */
    uint16_t used_sls; /* a bit for each */

    struct opensm_partition *partitions; /* the first is the default */
    size_t partition_count;
    size_t partition_capacity;
    struct cs_map partitions_by_pkey;
    struct import_mentions index_zero; /* only import/opensm/partitions.c knows the values */
    struct import_multicast multicast;

    struct import_words roots;
    struct import_words host_order;
    struct import_words lids;
    struct cs_map guids_with_lids;
    struct cs_map lids_in_use;
};

extern const struct import_option_set opensm_option_sets[];
extern const struct import_option_set opensm_nvidia_option_sets[];

typedef bool opensm_reader(struct opensm *opensm, struct import_lines *lines);
opensm_reader opensm_read_options, opensm_read_service, opensm_read_partitions, opensm_read_policy,
    opensm_read_lids, opensm_read_roots, opensm_read_host_order, opensm_read_name_map;

bool opensm_is_policy_section(const char *line);
bool opensm_is_service_setting(const char *name);

/* Each once, in this order, between the readers. See import/import.c. */
void opensm_carry_options(struct opensm *opensm);
void opensm_carry_partitions(struct opensm *opensm);
void opensm_carry_choice_of_partition(struct opensm *opensm);
void opensm_carry_sl2vl(struct opensm *opensm);
void opensm_carry_lists(struct opensm *opensm);

/* For opensm_carry_options(): after the keys, whose lease counts even if it is NVIDIA's default. */
void opensm_carry_nvidia_options(struct import_options *options);
/* What that SM leaves in the hardware, and must be dealt with before a takeover. */
void opensm_note_inherited_state(const struct import_options *options);

/* NULL if there is none. */
struct opensm_partition *opensm_find_partition(const struct opensm *opensm, uint64_t pkey);
/* Sets NodeNameMap; in a comment unless fm can read the file now. */
void opensm_name_the_map(struct opensm *opensm, const char *path, struct import_place place);

#endif
