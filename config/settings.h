/* config/settings.h - the tables of all that fm.xml can hold. Reading, writing, the hash and
 * etc/fm.xsd all go by them. */
#ifndef FM_CONFIG_SETTINGS_H
#define FM_CONFIG_SETTINGS_H

#include "config/value.h"
#include "policy/draft.h"

#define CONFIG_NO_FILE "none"

struct config_setting {
    const char *section; /* "" directly under <Config>, and in an item */
    const char *name;
    enum config_kind kind;
    size_t offset; /* in struct config, or in struct policy_item */
    /* In an item: NULL if it must be given, or "" for what policy_blank_item() has. */
    const char *default_value;
    struct cs_range range;
};

enum {
    CONFIG_SETTING_COUNT = 46,
    CONFIG_MOST_FIELDS = 16,
};

extern const struct config_setting config_settings[CONFIG_SETTING_COUNT];

/* The elements of <Group>, <Partition> and their like. */
struct config_item_form {
    const char *section;
    const char *element;
    const struct config_setting *fields; /* the first is Name */
    size_t field_count;
    size_t most;
};

extern const struct config_item_form config_item_forms[POLICY_ITEM_KINDS];

/* On failure the setting keeps its value. */
bool config_apply(struct config *config, const struct config_setting *setting, const char *text,
                  struct cs_error *error);

/* As it could be written in the file, for the caller to free. 'holder' is the struct that the
 * setting's offset lies in. */
char *config_print_setting(const void *holder, const struct config_setting *setting);
bool config_field_is_default(const struct policy_item *item, enum policy_item_kind kind,
                             const struct config_setting *field);

/* Has 'object' destroyed once the config and all its shares are released. Returns it. */
void *config_keep(struct config *config, void *object, void (*destroy)(void *object));

#endif
