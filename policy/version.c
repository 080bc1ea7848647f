#include "policy/version.h"

#include "cs/random.h"

#include <string.h>

/* Two parts of a split subnet that are given the same change arrive at the same id. */
static uint64_t id_of(uint64_t parent, uint64_t digest)
{
    return cs_mix(parent + digest) | 1;
}

void policy_version_advance(struct policy_version *version, uint64_t digest)
{
    memmove(version->lineage + 1, version->lineage, (POLICY_LINEAGE - 1) * sizeof(uint64_t));
    version->lineage[0] = id_of(version->lineage[1], digest);
}

bool policy_version_includes(const struct policy_version *version,
                             const struct policy_version *other)
{
    for (size_t i = 0; i < POLICY_LINEAGE; i++) {
        if (version->lineage[i] == policy_version_id(other))
            return true;
    }
    return !policy_version_id(other);
}

bool policy_version_once_had(const struct policy_version *version, uint64_t digest)
{
    for (size_t i = 1; i + 1 < POLICY_LINEAGE; i++) {
        if (version->lineage[i] == id_of(version->lineage[i + 1], digest))
            return true;
    }
    return false;
}
