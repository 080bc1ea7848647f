/* config/lids.h - Subnet/FixedLids: the LIDs that are set aside for certain ports. */
#ifndef FM_CONFIG_LIDS_H
#define FM_CONFIG_LIDS_H

#include "config/config.h"
#include "fabric/fabric.h"

/* One word of the setting: GUID=LID. */
bool config_parse_fixed_lid(const char *word, uint64_t *guid, uint64_t *lid,
                            struct cs_error *error);
/* Checks the words of the setting, and indexes them for the two functions below. */
bool config_load_fixed_lids(struct config *config, struct cs_error *error);

/* The first LID that is set aside for a port, or 0. */
fabric_lid config_fixed_lid(const struct config *config, uint64_t port_guid);
/* The GUID of the port whose first LID this is, or 0. */
uint64_t config_fixed_lid_holder(const struct config *config, fabric_lid lid);

#endif
