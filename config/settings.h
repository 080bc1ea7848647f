/* config/settings.h - the table of all settings, for the reader of the file. */
#ifndef FM_CONFIG_SETTINGS_H
#define FM_CONFIG_SETTINGS_H

#include "config/value.h"

struct config_setting {
    const char *section; /* "" directly under <Config> */
    const char *name;
    enum config_kind kind;
    size_t offset;
    const char *default_value;
    struct config_range range;
};

enum {
    CONFIG_SETTING_COUNT = 46
};

extern const struct config_setting config_settings[CONFIG_SETTING_COUNT];

/* On failure the setting keeps its value. */
bool config_apply(struct config *config, const struct config_setting *setting, const char *text,
                  struct cs_error *error);

/* As it could be written in the file, for the caller to free. 'holder' is the struct that the
 * setting's offset lies in. */
char *config_print_setting(const void *holder, const struct config_setting *setting);

#endif
