/* config/m_key.h - the M_Key that each port is to have. */
#ifndef FM_CONFIG_M_KEY_H
#define FM_CONFIG_M_KEY_H

#include "config/config.h"
#include "config/secrets.h"

/* One generation of keys. At most one member is set; with neither, ports have no key. */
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
/* The wanted one. */
uint64_t config_m_key_of(const struct config *config, uint64_t port_guid);

#endif
