#include "config/write.h"

#include "config/settings.h"
#include "cs/alloc.h"
#include "policy/rules.h"

#include <libxml/tree.h>
#include <stdlib.h>
#include <string.h>

static xmlNode *add(xmlNode *parent, const char *name, const char *text)
{
    xmlNode *node = xmlNewTextChild(parent, NULL, BAD_CAST name, BAD_CAST text);

    if (!node)
        abort();
    return node;
}

/* The reader takes off spaces, and one pair of quotes. */
static void add_line(xmlNode *parent, const char *name, const char *text)
{
    bool needs_quotes = strchr(" \"'", text[0]) || text[strlen(text) - 1] == ' ';
    char *quoted = cs_format(needs_quotes ? "\"%s\"" : "%s", text);

    add(parent, name, quoted);
    free(quoted);
}

static void add_value(xmlNode *parent, const void *holder, const struct config_setting *setting)
{
    char *value = config_print_setting(holder, setting);

    if (!setting->default_value || strcmp(value, setting->default_value) != 0)
        add(*setting->section ? add(parent, setting->section, NULL) : parent, setting->name, value);
    free(value);
}

static void add_item(xmlNode *section, enum config_item_kind kind, const struct config_item *item)
{
    const struct config_item_form *form = &config_item_forms[kind];
    xmlNode *element = add(section, form->element, NULL);

    add(element, form->fields[0].setting.name, item->name);
    for (const struct config_field *field = form->fields + 1;
         field < form->fields + form->field_count; field++) {
        const struct config_names *lines =
            (const void *)((const char *)item + field->setting.offset);

        if (field->shape != CONFIG_LINES && field->shape != CONFIG_OPTION) {
            add_value(element, item, &field->setting);
            continue;
        }
        for (size_t i = 0; i < lines->count; i++)
            add_line(element, field->setting.name, lines->items[i]);
    }
}

static xmlNode *describe_policy(const struct config *config, bool closes)
{
    xmlNode *root = xmlNewNode(NULL, BAD_CAST "Config");

    for (enum config_item_kind kind = 0; kind < CONFIG_ITEM_KINDS; kind++) {
        const struct config_items *list = &config_policy_of(config)->lists[kind];
        xmlNode *section = add(root, config_item_forms[kind].section, NULL);

        for (size_t i = 0; i < list->count; i++) {
            struct config_item item = list->items[i];

            if (closes && kind == CONFIG_PARTITION) {
                item.partition.limited = item.partition.full;
                item.partition.full = (struct config_names){0};
            } else if (!item.line) {
                continue;
            }
            add_item(section, kind, &item);
        }
    }
    return root;
}

static char *finish(xmlNode *root)
{
    xmlBuffer *buffer = xmlBufferCreate();

    xmlBufferSetAllocationScheme(buffer, XML_BUFFER_ALLOC_DOUBLEIT);
    if (xmlNodeDump(buffer, NULL, root, 0, 0) < 0)
        abort();

    char *text = cs_strdup((const char *)xmlBufferContent(buffer));
    xmlBufferFree(buffer);
    xmlFreeNode(root);
    return text;
}

char *config_write(const struct config *config)
{
    xmlNode *root = describe_policy(config, false);

    for (size_t i = 0; i < CONFIG_SETTING_COUNT; i++)
        add_value(root, config, &config_settings[i]);
    return finish(root);
}

char *config_write_policy(const struct config *config)
{
    return finish(describe_policy(config, false));
}

char *config_write_closed_policy(const struct config *config)
{
    return finish(describe_policy(config, true));
}
