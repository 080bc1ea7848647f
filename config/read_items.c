/* From the XML tree to groups, partitions and their like. */
#include "config/names.h"
#include "config/reader.h"
#include "cs/alloc.h"
#include "cs/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_FIELDS = 16
};

/* What has been read of one field. */
struct gathered {
    long line;
    const char **words;
    size_t count;
    size_t capacity;
};

static bool add_word(struct config *config, const struct config_field *field, const char *text,
                     struct gathered *gathered, struct cs_error *error)
{
    char word[CONFIG_LONGEST_NAME + 1];

    if (!*text || strlen(text) > CONFIG_LONGEST_NAME || strchr(text, '\n'))
        return cs_fail(error, "write one line of 1 to %d bytes", CONFIG_LONGEST_NAME);
    if (gathered->count == CONFIG_MOST_NAMES)
        return cs_fail(error, "a list may have at most %d names", CONFIG_MOST_NAMES);
    snprintf(word, sizeof(word), "%s", text);
    if (!field->normalise(field, word, sizeof(word), error))
        return false;
    gathered->words = (const char **)cs_grow((void *)gathered->words, &gathered->capacity,
                                             gathered->count + 1, sizeof(char *));
    gathered->words[gathered->count++] = config_keep_text(config, word, strlen(word));
    return true;
}

static bool add_words(struct config *config, const struct config_field *field, const char *text,
                      struct gathered *gathered, struct cs_error *error)
{
    struct config scratch = {0};
    struct config_names names = {.count = 1, .items = &text};
    bool is_one_word = field->shape == CONFIG_LINES || field->shape == CONFIG_OPTION;
    bool good = is_one_word || config_parse_names(&scratch, text, &names, error);

    for (size_t i = 0; good && i < names.count; i++)
        good = add_word(config, field, names.items[i], gathered, error);
    config_release(&scratch);
    return good;
}

/* A set is sorted and has no repeats, so that it can be searched, and hashes alike however written.
 */
static struct config_names keep_words(struct config *config, const struct config_field *field,
                                      struct gathered *gathered)
{
    const char **words = (const char **)config_alloc(config, gathered->count, sizeof(char *));
    size_t count = gathered->count;

    for (size_t i = 0; i < count; i++)
        words[i] = gathered->words[i];
    if (field->shape != CONFIG_SEQUENCE)
        count = config_sort_words(words, count);
    free((void *)gathered->words);
    return (struct config_names){count, words};
}

static void read_field(struct config_reader *reader, xmlNode *node,
                       const struct config_field *field, struct config_item *item,
                       struct gathered *gathered)
{
    const struct config_setting *setting = &field->setting;
    bool is_list = setting->kind == CONFIG_NAMES;
    bool may_repeat = is_list && field->shape != CONFIG_OPTION;
    char *raw = config_text_of(reader, node, setting->name, may_repeat ? NULL : &gathered->line);
    char label[CONFIG_TEXT_SIZE];
    void *value = setting->kind == CONFIG_LABEL ? label : (char *)item + setting->offset;
    struct cs_error error;

    if (!raw)
        return;

    const char *text = cs_text_trim(field->has_ranges ? config_close_up(raw, '-') : raw);
    bool has_pkeys = field->has_pkeys || setting->kind == CONFIG_PKEY;
    bool good = (!has_pkeys || config_pkeys_have_clear_base(text, &error)) &&
                (is_list ? add_words(&reader->config, field, text, gathered, &error)
                         : config_parse_value(setting->kind, setting->range, text, value, &error));
    if (!good)
        config_complain(&reader->critic, xmlGetLineNo(node), "<%s>: %s", setting->name,
                        error.message);
    else if (setting->kind == CONFIG_LABEL)
        item->name = config_keep_text(&reader->config, label, strlen(label));
    free(raw);
}

/* Complains, and returns the number of fields, if there is no such field. */
static size_t find_field(struct config_reader *reader, const struct config_item_form *form,
                         const xmlNode *node)
{
    struct cs_nearest nearest = {.typed = config_name_of(node)};

    for (size_t i = 0; i < form->field_count; i++) {
        if (config_is_called(node, form->fields[i].setting.name))
            return i;
        cs_nearest_offer(&nearest, form->fields[i].setting.name);
    }
    config_complain(&reader->critic, xmlGetLineNo(node),
                    "unknown element <%s>; the nearest valid name is <%s>, in <%s>",
                    config_name_of(node), nearest.best, form->element);
    return form->field_count;
}

static struct config_item read_item(struct config_reader *reader, xmlNode *element,
                                    enum config_item_kind kind)
{
    const struct config_item_form *form = &config_item_forms[kind];
    struct config_item item = config_blank_item(kind);
    struct gathered gathered[MOST_FIELDS] = {{0}};

    item.line = xmlGetLineNo(element);
    config_refuse_attributes(reader, element);
    for (xmlNode *node = element->children; (node = config_next_element(reader, node));
         node = node->next) {
        size_t index = find_field(reader, form, node);

        if (index < form->field_count)
            read_field(reader, node, &form->fields[index], &item, &gathered[index]);
    }
    for (size_t i = 0; i < form->field_count; i++) {
        const struct config_setting *setting = &form->fields[i].setting;

        if (setting->kind == CONFIG_NAMES)
            *(struct config_names *)((char *)&item + setting->offset) =
                keep_words(&reader->config, &form->fields[i], &gathered[i]);
        else if (!setting->default_value && !gathered[i].line)
            config_complain(&reader->critic, item.line, "this <%s> needs a <%s>", form->element,
                            setting->name);
    }
    return item;
}

void config_read_items(struct config_reader *reader, xmlNode *section, enum config_item_kind kind)
{
    const struct config_item_form *form = &config_item_forms[kind];
    struct config_items *list = &reader->read[kind];

    config_refuse_attributes(reader, section);
    for (xmlNode *node = section->children; (node = config_next_element(reader, node));
         node = node->next) {
        if (!config_is_called(node, form->element)) {
            config_complain(&reader->critic, xmlGetLineNo(node), "<%s> holds only <%s>, not <%s>",
                            form->section, form->element, config_name_of(node));
        } else if (list->count == form->most) {
            config_complain(&reader->critic, xmlGetLineNo(node), "there may be at most %zu of <%s>",
                            form->most, form->element);
            return;
        } else {
            list->items = cs_grow(list->items, &reader->capacities[kind], list->count + 1,
                                  sizeof(*list->items));
            list->items[list->count] = read_item(reader, node, kind);
            list->items[list->count].place = list->count;
            list->count++;
        }
    }
}
