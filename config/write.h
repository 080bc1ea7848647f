/* config/write.h - from settings back to XML that config_parse() reads. The same settings give the
 * same text, however their file was written. The caller frees it. */
#ifndef FM_CONFIG_WRITE_H
#define FM_CONFIG_WRITE_H

#include "config/config.h"

char *config_write(const struct config *config);

/* Only groups, partitions, classes, rules and multicast groups. */
char *config_write_policy(const struct config *config);

/* The same for a policy without partitions, but all are limited members of the default one. */
char *config_write_closed_policy(const struct config *config);

#endif
