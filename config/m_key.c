#include "config/m_key.h"

#include "cs/alloc.h"

#include <endian.h>
#include <openssl/hmac.h>
#include <stdlib.h>
#include <string.h>

struct config_m_keys config_m_keys_wanted(const struct config *config)
{
    struct config_m_keys keys = {0};

    if (config->m_key == CONFIG_M_KEY_SHARED)
        keys.shared = config->secrets.m_key;
    if (config->m_key == CONFIG_M_KEY_PER_PORT)
        keys.secret = config->secrets.m_key_secret;
    return keys;
}

size_t config_m_keys_given(const struct config *config,
                           struct config_m_keys given[CONFIG_MOST_M_KEYS])
{
    const struct config_secrets *secrets = &config->secrets;
    const struct config_m_keys all[] = {
        {.shared = secrets->m_key},
        {.secret = secrets->m_key_secret},
        {.shared = secrets->old_m_key},
        {.secret = secrets->old_m_key_secret},
    };
    size_t count = 0;

    for (size_t i = 0; i < CS_COUNT(all); i++) {
        if (config_m_keys_are_set(&all[i]))
            given[count++] = all[i];
    }
    return count;
}

bool config_m_keys_equal(const struct config_m_keys *a, const struct config_m_keys *b)
{
    return a->shared == b->shared && memcmp(&a->secret, &b->secret, sizeof(a->secret)) == 0;
}

bool config_m_keys_are_set(const struct config_m_keys *keys)
{
    return keys->shared || config_secret_is_set(&keys->secret);
}

/* Ports keep these keys, so the derivation can never change. */
uint64_t config_m_key_for(const struct config_m_keys *keys, uint64_t port_guid)
{
    uint64_t guid = htobe64(port_guid);
    uint8_t digest[EVP_MAX_MD_SIZE];
    uint64_t key;

    if (!config_secret_is_set(&keys->secret))
        return keys->shared;
    if (!HMAC(EVP_sha256(), keys->secret.bytes, CONFIG_SECRET_SIZE, (const uint8_t *)&guid,
              sizeof(guid), digest, NULL))
        abort(); /* out of memory */
    memcpy(&key, digest, sizeof(key));
    return key ? be64toh(key) : 1;
}

uint64_t config_m_key_of(const struct config *config, uint64_t port_guid)
{
    struct config_m_keys keys = config_m_keys_wanted(config);

    return config_m_key_for(&keys, port_guid);
}
