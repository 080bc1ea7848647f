/* config/config.h - the effective settings: defaults, then the XML file, then the command line. */
#ifndef FM_CONFIG_CONFIG_H
#define FM_CONFIG_CONFIG_H

#include "cs/clock.h"
#include "cs/error.h"
#include "cs/text.h"
#include "fabric/attributes.h"

#include <stddef.h>
#include <stdint.h>

/* ---- The keys, in a file of their own; see docs/operate/security.md ----
 * They are never printed, logged or hashed, and no error quotes the file. */

/* The name of the systemd credential that is read if no key file is set. */
#define CONFIG_KEY_CREDENTIAL "fm.keys"
#define CONFIG_CREDENTIAL_STORE "/etc/credstore"

enum {
    CONFIG_PUBLIC_KEY = 1, /* OpenSM's default SM_Key and SA_Key */
    CONFIG_SECRET_SIZE = 32,
};

/* The SHA-256 of a passphrase, or all zero if there is none. */
struct config_secret {
    uint8_t bytes[CONFIG_SECRET_SIZE];
};

/* A plain value. Each member has the name of its line in the file. */
struct config_secrets {
    uint64_t sm_key;
    uint64_t sa_key;
    uint64_t m_key;                    /* for all ports; 0 if there is none */
    uint64_t old_m_key;                /* tried on ports, never given to them */
    struct config_secret m_key_secret; /* from which each port's own key is derived */
    struct config_secret old_m_key_secret;
    struct config_secret peer_secret; /* see config_peer_key() */
};

struct config_secrets config_secrets_defaults(void);

/* Where systemd has put the credential or, outside a unit, where systemd would take it from. For
 * the caller to free. */
char *config_credential_path(void);

/* Reads 'key_file' or, if that is empty, the systemd credential; with neither, gives the defaults.
 * On failure 'secrets' is left as it was. */
bool config_secrets_read(const char *key_file, struct config_secrets *secrets,
                         struct cs_error *error);

bool config_secret_is_set(const struct config_secret *secret);

/* What fm's instances authenticate each other with: 'peer_secret', or else a digest of the SM_Key.
 * Anyone can compute the default one. */
struct config_secret config_peer_key(const struct config_secrets *secrets);
bool config_peer_key_is_public(const struct config_secrets *secrets);

struct config;

/* Reads config->secrets, and fails if they lack what the settings ask for. */
bool config_load_keys(struct config *config, struct cs_error *error);

/* One generation of M_Keys. At most one member is set; with neither, ports have no key. */
struct config_m_keys {
    uint64_t shared;
    struct config_secret secret;
};

enum {
    CONFIG_MOST_M_KEYS = 4
};

struct config_m_keys config_m_keys_wanted(const struct config *config);
/* All that the key file has, whether or not they are wanted. Returns how many. */
size_t config_m_keys_given(const struct config *config,
                           struct config_m_keys given[CONFIG_MOST_M_KEYS]);
bool config_m_keys_equal(const struct config_m_keys *a, const struct config_m_keys *b);
bool config_m_keys_are_set(const struct config_m_keys *keys);

uint64_t config_m_key_for(const struct config_m_keys *keys, uint64_t port_guid);

/* ---- The settings ---- */

enum {
    CONFIG_MOST_LANES = 8 /* as many as the router can use */
};

#define CONFIG_DEFAULT_FILE "/etc/fm/fm.xml"

enum {
    CONFIG_TEXT_SIZE = 64,
    CONFIG_HASH_SIZE = 64 + 1,
};

enum config_mismatch {
    CONFIG_TAKE_OVER,
    CONFIG_STAND_BY,
};

enum config_m_key {
    CONFIG_M_KEY_OFF,
    CONFIG_M_KEY_SHARED,
    CONFIG_M_KEY_PER_PORT,
};

enum config_spoofing {
    CONFIG_QUARANTINE,
    CONFIG_REPORT,
};

struct cs_mailbox;
struct fabric;

struct fabric_name_map;
struct policy;

/* A plain copy of this struct borrows the original's lists; config_share() makes one that lasts.
 * All numbers have one type, so that one table (config/settings.c) can read, print and hash them.
 * Timers hold the exponent n of 4.096 us x 2^n, as the hardware does. */
struct config {
    char port[CONFIG_TEXT_SIZE];
    uint64_t priority;
    uint64_t log_level;
    cs_time sweep_interval;
    const char *node_name_map; /* a path or NULL, like the other files */

    uint64_t prefix;
    uint64_t lmc;
    uint64_t subnet_timeout;
    struct cs_names fixed_lids; /* GUID=LID; see config_fixed_lid() */

    uint64_t max_mtu;
    uint64_t max_vls;
    uint64_t switch_lifetime;
    uint64_t hoq_life;
    uint64_t host_hoq_life;
    uint64_t vl_stall_count;
    uint64_t flap_limit;
    cs_time flap_window;

    uint64_t lanes;
    struct cs_names roots;
    struct cs_names host_order;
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

    cs_time failover_timeout;
    uint64_t elevated_priority;
    uint64_t on_mismatch; /* enum config_mismatch */

    const char *key_file;
    uint64_t m_key; /* enum config_m_key */
    uint64_t m_key_protection;
    cs_time m_key_lease;
    struct cs_names allowed_managers; /* port GUIDs; none allows any */
    uint64_t check_sources;
    uint64_t spoofed_guids; /* enum config_spoofing */

    const char *cabling_file;
    uint64_t enforce_cabling;

    cs_time health_interval; /* 0 for no polling */
    uint64_t health_rate;

    char http_listen[CONFIG_TEXT_SIZE]; /* ADDRESS:PORT or [ADDRESS]:PORT, in digits; "" for off */
    struct cs_names http_names;

    /* What the files hold; see config/read.c. */
    struct config_secrets secrets;
    const struct fabric *cabling_plan; /* may be NULL */
    const struct config_lids *lid_index;

    bool is_from_file;
    /* No setting: the partitions of the policy before are to go, and not to be kept apart. */
    bool undoes_partitions;
    struct fabric_name_map *name_map; /* may be NULL */

    const struct policy *policy;  /* never NULL; see policy/policy.h */
    struct config_memory *memory; /* private */
};

struct config config_defaults(void);
/* A copy that keeps the lists alive until it is released too, on any thread. */
struct config config_share(const struct config *config);
/* Lets go of the lists, and leaves the defaults. */
void config_release(struct config *config);

/* A copy of the settings with another policy, to which it takes a reference. The caller releases
 * it. */
struct config config_with_policy(const struct config *settings, const struct policy *policy);

/* Hands a config to a machine on another thread: the mail's 'object' is a shared copy, which the
 * machine frees with the second function. Returns the ticket. */
uint64_t config_post(struct cs_mailbox *mailbox, unsigned kind, const struct config *config);
void config_free_posted(void *config);

/* Sets one value, named by its place in the file, such as "Subnet/Lmc". */
bool config_set(struct config *config, const char *path, const char *value, struct cs_error *error);

/* Whether the settings fit together. config_read() checks that; call it after config_set(). */
bool config_check(const struct config *config, struct cs_error *error);

/* The first LID that Subnet/FixedLids sets aside for a port, or 0. */
fabric_lid config_fixed_lid(const struct config *config, uint64_t port_guid);
/* The GUID of the port whose first LID this is, or 0. */
uint64_t config_fixed_lid_holder(const struct config *config, fabric_lid lid);

/* What is wrong with a file: each line begins with "FILE:LINE: ". */
enum {
    CONFIG_MOST_ERRORS = 20,
    CONFIG_LARGEST_FILE = 16 << 20,
    CONFIG_MOST_MARKUP = 250000, /* elements, attributes and comments */
};
struct config_errors {
    size_t count;
    struct cs_error items[CONFIG_MOST_ERRORS];
};

/* False for a pipe. Other faults are left for whoever opens the file. */
bool config_can_reread(const char *path, struct cs_error *error);

/* Reads a file over the defaults. On failure 'config' is left as it was. */
bool config_read(const char *path, struct config *config, struct config_errors *errors);
/* The same for what the file at 'path' is said to hold. */
bool config_parse(const char *content, size_t size, const char *path, struct config *config,
                  struct config_errors *errors);

/* Visits every setting, with its value as it could be written in the file. Those of the file's
 * groups, partitions and classes have paths such as "Partitions/storage/PKey". */
typedef void config_visitor(void *context, const char *path, const char *value, bool is_default);
void config_each(const struct config *config, config_visitor *visit, void *context);

/* The same for fewer, which is far quicker with thousands of partitions. */
struct config_choice {
    bool skips_defaults;
    const struct policy
        *unlike; /* the items that this has just the same are skipped; may be NULL */
};
void config_each_of(const struct config *config, struct config_choice choice, config_visitor *visit,
                    void *context);

/* Visits a sentence for each setting that is valid but has no effect, or is unwise. */
typedef void config_remarker(void *context, const char *sentence);
void config_each_warning(const struct config *config, config_remarker *visit, void *context);

/* The same for each way in which a host or a stranger could harm the fabric. */
void config_each_exposure(const struct config *config, config_remarker *visit, void *context);

/* SHA-256, in hexadecimal, of the settings that differ from their defaults. */
void config_hash(const struct config *config, char hash[CONFIG_HASH_SIZE]);

/* Back to XML that config_parse() reads, for the caller to free. The same settings give the same
 * text, however their file was written. */
char *config_write(const struct config *config);

/* Managers store and compare digests of this text, so it must not change by a byte. */
char *config_write_policy(const struct policy *policy);

/* ---- How two configs differ, setting by setting ---- */

struct config_change {
    char *path;   /* as config_each() gives it */
    char *before; /* NULL if the group, partition or class is new */
    char *after;  /* NULL if it is gone */
};

/* In order of path. A change in the key file comes last, as "keys", without its values. */
struct config_diff {
    size_t count;
    struct config_change *changes;
};

struct config_diff config_compare(const struct config *before, const struct config *after);
void config_diff_free(struct config_diff *diff);
/* Whether a setting whose path starts so has changed. */
bool config_diff_touches(const struct config_diff *diff, const char *start);

bool config_needs_restart(const char *path);

#endif
