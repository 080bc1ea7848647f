/* From settings back to XML. */
#include "config/document.h"
#include "config/settings.h"
#include "cs/alloc.h"

#include <stdlib.h>
#include <string.h>

/* The reader takes off spaces, and one pair of quotes. */
static void write_patterns(const struct config_writer *writer, const char *name,
                           const struct cs_names *patterns)
{
    for (size_t i = 0; i < patterns->count; i++) {
        const char *text = patterns->items[i];
        bool needs_quotes = strchr(" \"'", text[0]) || text[strlen(text) - 1] == ' ';
        char *quoted = cs_format(needs_quotes ? "\"%s\"" : "%s", text);

        config_writer_put(writer, name, quoted);
        free(quoted);
    }
}

static void write_item(const struct config_writer *writer, enum policy_item_kind kind,
                       const struct policy_item *item)
{
    const struct config_item_form *form = &config_item_forms[kind];

    config_writer_open(writer, form->element);
    config_writer_put(writer, form->fields[0].name, item->name);
    for (size_t i = 1; i < form->field_count; i++) {
        const struct config_setting *field = &form->fields[i];

        if (field->kind == CONFIG_PATTERNS) {
            write_patterns(writer, field->name, (const void *)((const char *)item + field->offset));
        } else if (!config_field_is_default(item, kind, field)) {
            char *value = config_print_setting(item, field);

            config_writer_put(writer, field->name, value);
            free(value);
        }
    }
    config_writer_close(writer);
}

static struct config_writer start_with(const struct policy *policy)
{
    struct config_writer writer = config_writer_start(false);

    config_writer_open(&writer, "Config");
    for (enum policy_item_kind kind = 0; kind < POLICY_ITEM_KINDS; kind++) {
        config_writer_open(&writer, config_item_forms[kind].section);
        for (size_t i = 0; i < policy_item_count(policy, kind); i++) {
            if (!policy_item_at(policy, kind, i)->is_built_in)
                write_item(&writer, kind, policy_item_at(policy, kind, i));
        }
        config_writer_close(&writer);
    }
    return writer;
}

char *config_write_policy(const struct policy *policy)
{
    struct config_writer writer = start_with(policy);

    return config_writer_finish(&writer);
}

char *config_write(const struct config *config)
{
    struct config_writer writer = start_with(config->policy);

    for (size_t i = 0; i < CONFIG_SETTING_COUNT; i++) {
        const struct config_setting *setting = &config_settings[i];
        char *value = config_print_setting(config, setting);

        if (strcmp(value, setting->default_value) != 0) {
            if (*setting->section)
                config_writer_open(&writer, setting->section);
            config_writer_put(&writer, setting->name, value);
            if (*setting->section)
                config_writer_close(&writer);
        }
        free(value);
    }
    return config_writer_finish(&writer);
}
