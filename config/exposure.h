/* config/exposure.h - whether the keys fit the settings, and what the two leave open. */
#ifndef FM_CONFIG_EXPOSURE_H
#define FM_CONFIG_EXPOSURE_H

#include "config/config.h"

/* Reads config->secrets, and fails if they lack what the settings ask for. */
bool config_load_keys(struct config *config, struct cs_error *error);

/* Visits a sentence for each way in which a host or a stranger could harm the fabric. */
void config_each_exposure(const struct config *config,
                          void (*visit)(void *context, const char *exposure), void *context);
/* For config_each_warning(). */
void config_warn_of_keys(const struct config *config,
                         void (*visit)(void *context, const char *warning), void *context);

#endif
