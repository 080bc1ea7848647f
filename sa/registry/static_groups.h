/* sa/registry/static_groups.h - the multicast groups that exist without members: each partition's
 * IPoIB broadcast group, and those that the config lists. */
#ifndef FM_SA_REGISTRY_STATIC_GROUPS_H
#define FM_SA_REGISTRY_STATIC_GROUPS_H

#include "sa/registry/registry.h"

/* The group's record as the config wants it, without an MLID. False if the partition that ports
 * know by 'pkey' is to have none; the record then has only its MGID and P_Key. */
bool sa_describe_broadcast(const struct sa_view *view, uint16_t pkey, uint8_t *record);
/* Creates those that are missing. The registry has a view. */
void sa_add_static_groups(struct sa_registry *registry);
/* Gives the groups what the new config says where the old one said something else. They keep their
 * MLIDs and members. One whose partition has lost IPoIB now ends with its last member. */
void sa_revise_groups(struct sa_registry *registry, const struct sa_view *before,
                      const struct sa_view *after);
/* The part of that for the listed groups. */
void sa_revise_listed_groups(struct sa_registry *registry, const struct sa_view *before,
                             const struct sa_view *after);
/* Revises a stored record, given its partition's stored broadcast group or NULL. */
void sa_revise_stored_group(const struct sa_view *view, const uint8_t *old_broadcast,
                            uint8_t *record);

/* Whether a reload changes what the members of the partition's groups were told when they joined.
 * They learn of it only if they are asked to reregister. 'pkey' is as the config has it. */
bool sa_members_must_rejoin(const struct config *before, const struct config *after, uint16_t pkey);

#endif
