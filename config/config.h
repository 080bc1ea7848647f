/* config/config.h - the effective settings: defaults, then the XML file, then the command line. */
#ifndef FM_CONFIG_CONFIG_H
#define FM_CONFIG_CONFIG_H

#include "cs/clock.h"
#include "cs/error.h"

#include <stddef.h>

enum {
    CONFIG_MOST_LANES = 8 /* as many as the router can use */
};

#define CONFIG_DEFAULT_FILE "/etc/fm/fm.xml"

enum {
    CONFIG_TEXT_SIZE = 64,
    CONFIG_HASH_SIZE = 64 + 1,
};

/* Names or GUIDs, as they were written. */
struct config_names {
    size_t count;
    const char *const *items;
};

/* A copy of this struct borrows the original's lists, until config_release() of the original.
 * All numbers have one type, so that one table (config/settings.c) can read, print and hash them.
 * Timers hold the exponent n of 4.096 us x 2^n, as the hardware does. */
struct config {
    char port[CONFIG_TEXT_SIZE];
    uint64_t priority;
    uint64_t log_level;
    cs_time sweep_interval;

    uint64_t prefix;
    uint64_t lmc;
    uint64_t subnet_timeout;

    uint64_t max_mtu;
    uint64_t max_vls;
    uint64_t switch_lifetime;
    uint64_t hoq_life;
    uint64_t host_hoq_life;
    uint64_t vl_stall_count;

    uint64_t lanes;
    struct config_names roots;
    struct config_names host_order;
    uint64_t rebalance_rate;

    cs_time min_resp_timeout;
    cs_time resp_timeout;
    uint64_t max_attempts;
    uint64_t max_parallel;
    uint64_t max_per_node;

    uint64_t max_groups;
    uint64_t max_services;
    uint64_t max_subscriptions;
    uint64_t max_reply_mib;

    const struct config_policy *policy; /* see config/policy.h */
    struct config_memory *memory;       /* private */
};

struct config config_defaults(void);
/* Frees the lists, and leaves the defaults. */
void config_release(struct config *config);

/* Sets one value, named by its place in the file, such as "Subnet/Lmc". */
bool config_set(struct config *config, const char *path, const char *value, struct cs_error *error);

/* Whether the settings fit together. config_read() checks that; call it after config_set(). */
bool config_check(const struct config *config, struct cs_error *error);

/* What is wrong with a file: each line begins with "FILE:LINE: ". */
enum {
    CONFIG_MOST_ERRORS = 20
};
struct config_errors {
    size_t count;
    struct cs_error items[CONFIG_MOST_ERRORS];
};

/* Reads a file over the defaults. On failure 'config' is left as it was. */
bool config_read(const char *path, struct config *config, struct config_errors *errors);

/* Visits every setting, with its value as it could be written in the file. Those of the file's
 * groups, partitions and classes have paths such as "Partitions/storage/PKey". */
typedef void config_visitor(void *context, const char *path, const char *value, bool is_default);
void config_each(const struct config *config, config_visitor *visit, void *context);

/* Visits a sentence for each setting that is valid but has no effect, or is unwise. */
void config_each_warning(const struct config *config,
                         void (*visit)(void *context, const char *warning), void *context);

/* SHA-256, in hexadecimal, of the settings that differ from their defaults. */
void config_hash(const struct config *config, char hash[CONFIG_HASH_SIZE]);

#endif
