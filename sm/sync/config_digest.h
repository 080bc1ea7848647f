/* sm/sync/config_digest.h - digests of the settings that all SMs of a subnet ought to agree on.
 * Pure. */
#ifndef FM_SM_SYNC_CONFIG_DIGEST_H
#define FM_SM_SYNC_CONFIG_DIGEST_H

#include "config/config.h"

#include <stdint.h>

enum {
    SM_SECTIONS = 12,
    SM_DIGEST_SIZE = 8,
    SM_POLICY_SECTIONS = 0x1f0, /* a bit for each, from Groups to MulticastGroups */
};

/* It crosses the fabric as it is. */
struct sm_config_digest {
    uint8_t digests[SM_SECTIONS][SM_DIGEST_SIZE];
};

struct sm_section_names {
    char text[160];
};

struct sm_config_digest sm_config_digest_of(const struct config *config);
/* A bit for each section that differs. */
unsigned sm_config_digest_compare(const struct sm_config_digest *a,
                                  const struct sm_config_digest *b);
const char *sm_section_name(unsigned section);
/* Such as "Subnet, QoS". */
struct sm_section_names sm_section_names(unsigned differing);

/* One digest of the sections that make up the policy. */
uint64_t sm_config_digest_policy(const struct sm_config_digest *digest);

#endif
