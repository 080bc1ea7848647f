/* policy/multicast.h - how the listed multicast groups fit the partitions and classes. */
#ifndef FM_POLICY_MULTICAST_H
#define FM_POLICY_MULTICAST_H

#include "policy/rules.h"

/* Checks them and settles their SLs, once the rest of the policy is compiled. */
void config_link_multicast_groups(const struct config *config, const struct config_critic *critic);

/* The P_Key, without its membership bit, that an MGID of IPoIB holds. 0 for any other MGID. */
uint16_t config_ipoib_pkey(const char *mgid);

#endif
