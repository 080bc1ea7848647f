/* sa/registry/static_groups.h - the multicast groups that the config lists, which exist without
 * members. */
#ifndef FM_SA_REGISTRY_STATIC_GROUPS_H
#define FM_SA_REGISTRY_STATIC_GROUPS_H

#include "sa/registry/registry.h"

/* Creates those that are missing. The registry has a view. */
void sa_add_standing_groups(struct sa_registry *registry);
/* Gives the groups that the new config lists its values. One that only the old config lists now
 * ends with its last member. */
void sa_revise_standing_groups(struct sa_registry *registry, const struct sa_view *before,
                               const struct sa_view *after);

#endif
