/* sa/registry/quota.h - keeps one partition or port from taking the MLIDs that the others may need.
 */
#ifndef FM_SA_REGISTRY_QUOTA_H
#define FM_SA_REGISTRY_QUOTA_H

#include "sa/registry/groups.h"

/* Half of the MLIDs are set aside for the partitions, in equal parts. The rest go to whoever asks
 * first, until the asker has four times as many as are left. Returns whether it may take another,
 * and adds the work done to 'cost'. */
bool sa_may_take_mlid(const struct sa_groups *groups, const struct sa_view *view, uint16_t pkey,
                      const struct sa_client *asker, uint64_t *cost);

#endif
