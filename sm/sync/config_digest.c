#include "sm/sync/config_digest.h"

#include "cs/alloc.h"
#include "ib/wire.h"

#include <openssl/evp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The order is part of the wire format. */
static const char *const sections[SM_SECTIONS] = {
    "Subnet", "Links",     "Routing",         "SA",       "Groups",  "Partitions",
    "QoS",    "PathRules", "MulticastGroups", "Security", "Cabling", "keys",
};

enum {
    KEYS = SM_SECTIONS - 1,
};

/* A file may lie elsewhere on each host. */
static const char *const local_settings[] = {"Security/KeyFile", "Cabling/Plan"};

static void add_bytes(EVP_MD_CTX *digest, const void *bytes, size_t size)
{
    if (!EVP_DigestUpdate(digest, bytes, size))
        abort();
}

/* Defaults are left out, so that a version with a new setting still agrees with the one before. */
static void add_setting(void *digests, const char *path, const char *value, bool is_default)
{
    for (size_t i = 0; i < CS_COUNT(local_settings); i++)
        is_default |= strcmp(path, local_settings[i]) == 0;
    for (size_t i = 0; !is_default && i < KEYS; i++) {
        size_t length = strlen(sections[i]);

        if (strncmp(path, sections[i], length) == 0 && path[length] == '/') {
            add_bytes(((EVP_MD_CTX **)digests)[i], path, strlen(path) + 1);
            add_bytes(((EVP_MD_CTX **)digests)[i], value, strlen(value) + 1);
        }
    }
}

/* Only under a secret that never crosses the fabric: a bare digest would let keys be guessed. */
static void add_keys(EVP_MD_CTX *digest, const struct config_secrets *secrets)
{
    const uint64_t keys[] = {secrets->sm_key, secrets->sa_key, secrets->m_key};

    if (!config_secret_is_set(&secrets->peer_secret))
        return;
    add_bytes(digest, &secrets->peer_secret, sizeof(secrets->peer_secret));
    add_bytes(digest, &secrets->m_key_secret, sizeof(secrets->m_key_secret));
    for (size_t i = 0; i < CS_COUNT(keys); i++) {
        uint8_t bytes[sizeof(keys[i])] = {0};

        ib_put(bytes, IB_BYTES(0, sizeof(bytes)), keys[i]);
        add_bytes(digest, bytes, sizeof(bytes));
    }
}

struct sm_config_digest sm_config_digest_of(const struct config *config)
{
    EVP_MD_CTX *digests[SM_SECTIONS];
    struct sm_config_digest digest;

    for (size_t i = 0; i < SM_SECTIONS; i++) {
        digests[i] = EVP_MD_CTX_new();
        if (!digests[i] || !EVP_DigestInit_ex(digests[i], EVP_sha256(), NULL))
            abort();
    }
    config_each(config, add_setting, (void *)digests);
    add_keys(digests[KEYS], &config->secrets);
    for (size_t i = 0; i < SM_SECTIONS; i++) {
        unsigned char whole[EVP_MAX_MD_SIZE];

        if (!EVP_DigestFinal_ex(digests[i], whole, NULL))
            abort();
        memcpy(digest.digests[i], whole, SM_DIGEST_SIZE);
        EVP_MD_CTX_free(digests[i]);
    }
    return digest;
}

unsigned sm_config_digest_compare(const struct sm_config_digest *a,
                                  const struct sm_config_digest *b)
{
    unsigned differing = 0;

    for (unsigned i = 0; i < SM_SECTIONS; i++) {
        if (memcmp(a->digests[i], b->digests[i], SM_DIGEST_SIZE) != 0)
            differing |= 1U << i;
    }
    return differing;
}

uint64_t sm_config_digest_policy(const struct sm_config_digest *digest)
{
    uint64_t sum = 0;

    for (unsigned i = 0; i < SM_SECTIONS; i++) {
        if (SM_POLICY_SECTIONS >> i & 1)
            sum += ib_get(digest->digests[i], IB_BYTES(0, SM_DIGEST_SIZE));
    }
    return sum;
}

const char *sm_section_name(unsigned section)
{
    return sections[section];
}

struct sm_section_names sm_section_names(unsigned differing)
{
    struct sm_section_names names = {0};

    for (unsigned i = 0; i < SM_SECTIONS; i++) {
        size_t used = strlen(names.text);

        if (differing >> i & 1)
            snprintf(names.text + used, sizeof(names.text) - used, "%s%s", used ? ", " : "",
                     sections[i]);
    }
    return names;
}
