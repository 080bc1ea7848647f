/* sa/registry/broadcast.h - the IPoIB broadcast group of each partition, kept in step with the
 * config. */
#ifndef FM_SA_REGISTRY_BROADCAST_H
#define FM_SA_REGISTRY_BROADCAST_H

#include "sa/registry/registry.h"

/* Gives any group that the config describes exactly this MTU and rate, and the subnet's lifetime.
 */
void sa_put_group_limits(const struct config *config, uint64_t mtu, uint64_t mbps, uint8_t *record);

/* The group's record as the config wants it, without an MLID. False if the partition that ports
 * know by 'pkey' is to have none; the record then has only its MGID and P_Key. */
bool sa_describe_broadcast(const struct sa_view *view, uint16_t pkey, uint8_t *record);
/* Creates those that are missing. The registry has a view. */
void sa_add_broadcast_groups(struct sa_registry *registry);
/* Gives the groups what the new config says where the old one said something else. They keep their
 * MLIDs and members. One whose partition has lost IPoIB now ends with its last member. */
void sa_revise_groups(struct sa_registry *registry, const struct sa_view *before,
                      const struct sa_view *after);
/* The same for a record from the store, given its partition's broadcast group from there or NULL.
 */
void sa_revise_stored_group(const struct sa_view *view, const uint8_t *old_broadcast,
                            uint8_t *record);

/* Whether a reload changes what the members of the partition's groups were told when they joined.
 * They learn of it only if they are asked to reregister. 'pkey' is as the config has it. */
bool sa_members_must_rejoin(const struct config *before, const struct config *after, uint16_t pkey);

#endif
