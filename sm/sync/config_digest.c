/* Digests of the settings that all SMs of a subnet ought to agree on. Pure. */
#include "sm/sync/wire.h"

#include "cs/alloc.h"
#include "ib/wire.h"

#include <openssl/sha.h>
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

/* Defaults are left out, so that a version with a new setting still agrees with the one before. */
static void add_setting(void *streams, const char *path, const char *value, bool is_default)
{
    for (size_t i = 0; i < CS_COUNT(local_settings); i++)
        is_default |= strcmp(path, local_settings[i]) == 0;
    for (size_t i = 0; !is_default && i < KEYS; i++) {
        size_t length = strlen(sections[i]);

        if (strncmp(path, sections[i], length) == 0 && path[length] == '/')
            fprintf(((FILE **)streams)[i], "%s%c%s%c", path, 0, value, 0);
    }
}

/* Only under a secret that never crosses the fabric: a bare digest would let keys be guessed. */
static void add_keys(FILE *stream, const struct config_secrets *secrets)
{
    const uint64_t keys[] = {secrets->sm_key, secrets->sa_key, secrets->m_key};

    if (!config_secret_is_set(&secrets->peer_secret))
        return;
    fwrite(&secrets->peer_secret, sizeof(secrets->peer_secret), 1, stream);
    fwrite(&secrets->m_key_secret, sizeof(secrets->m_key_secret), 1, stream);
    for (size_t i = 0; i < CS_COUNT(keys); i++) {
        uint8_t bytes[sizeof(keys[i])] = {0};

        ib_put(bytes, IB_BYTES(0, sizeof(bytes)), keys[i]);
        fwrite(bytes, sizeof(bytes), 1, stream);
    }
}

struct sm_config_digest sm_config_digest_of(const struct config *config)
{
    FILE *streams[SM_SECTIONS];
    char *texts[SM_SECTIONS];
    size_t sizes[SM_SECTIONS];
    struct sm_config_digest digest;

    for (size_t i = 0; i < SM_SECTIONS; i++)
        streams[i] = cs_stream_open(&texts[i], &sizes[i]);
    config_each_of(config, (struct config_choice){.skips_defaults = true}, add_setting,
                   (void *)streams);
    add_keys(streams[KEYS], &config->secrets);
    for (size_t i = 0; i < SM_SECTIONS; i++) {
        unsigned char whole[SHA256_DIGEST_LENGTH];

        cs_stream_close(streams[i]);
        SHA256((const unsigned char *)texts[i], sizes[i], whole);
        memcpy(digest.digests[i], whole, SM_DIGEST_SIZE);
        free(texts[i]);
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
