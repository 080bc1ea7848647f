/* config/secrets.h - the keys, in a file of their own; see docs/operate/security.md.
 * They are never printed, logged or hashed, and no error quotes the file. */
#ifndef FM_CONFIG_SECRETS_H
#define FM_CONFIG_SECRETS_H

#include "cs/error.h"

#include <stddef.h>
#include <stdint.h>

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

#endif
