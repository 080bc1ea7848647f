/* config/lists.h - the settings that are lists. Each is kept in one spelling, so that managers with
 * the same settings agree, however their files are written. */
#ifndef FM_CONFIG_LISTS_H
#define FM_CONFIG_LISTS_H

#include "config/settings.h"

bool config_parse_list(struct config *config, const struct config_setting *setting,
                       const char *text, struct config_names *names, struct cs_error *error);

#endif
