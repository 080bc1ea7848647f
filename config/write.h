/* config/write.h - from settings back to XML that config_parse() reads. The same settings give the
 * same text, however their file was written. The caller frees it. */
#ifndef FM_CONFIG_WRITE_H
#define FM_CONFIG_WRITE_H

#include "config/config.h"

char *config_write(const struct config *config);

/* Managers store and compare digests of this text, so it must not change by a byte. */
char *config_write_policy(const struct policy *policy);

#endif
