/* policy/version.h - names a version of a subnet's policy by its history, so that two managers can
 * tell whose is later, or that they have diverged. A digest stands for a policy's content. */
#ifndef FM_POLICY_VERSION_H
#define FM_POLICY_VERSION_H

#include <stdbool.h>
#include <stdint.h>

enum {
    POLICY_LINEAGE = 32
};

/* All zero before the first. Stored as it is. */
struct policy_version {
    uint64_t lineage[POLICY_LINEAGE]; /* its own id, its parent's, and so on */
};

static inline uint64_t policy_version_id(const struct policy_version *version)
{
    return version->lineage[0];
}

/* Makes it its own successor, with that content. */
void policy_version_advance(struct policy_version *version, uint64_t digest);
/* Whether it is 'other', or descends from it. Each descends from the zero version. */
bool policy_version_includes(const struct policy_version *version,
                             const struct policy_version *other);
/* Whether an earlier version had that content. */
bool policy_version_once_had(const struct policy_version *version, uint64_t digest);

#endif
