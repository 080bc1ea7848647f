/* From the XML tree to the settings, the policy and the files that they name. */
#include "config/document.h"
#include "config/settings.h"
#include "cs/alloc.h"
#include "cs/text.h"
#include "fabric/format/dump.h"

#include <libgen.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define ROOT "Config"
#define SCHEMA_NAMESPACE "http://www.w3.org/2001/XMLSchema-instance"

enum {
    LONGEST_QUOTE = 40
};

struct reader {
    const char *path;
    struct config_errors *errors;
    struct config config;
    long set_on_line[CONFIG_SETTING_COUNT];
    struct policy_draft *draft;
    size_t item_counts[POLICY_ITEM_KINDS];
    long last_class_line;
};

static void report(void *self, long line, const char *message)
{
    const struct reader *reader = self;

    if (reader->errors->count < CONFIG_MOST_ERRORS)
        cs_fail(&reader->errors->items[reader->errors->count++], "%s:%ld: %s", reader->path, line,
                message);
}

__attribute__((format(printf, 3, 4))) static void complain(struct reader *reader, long line,
                                                           const char *format, ...)
{
    struct cs_error cause;
    va_list args;

    va_start(args, format);
    vsnprintf(cause.message, sizeof(cause.message), format, args);
    va_end(args);
    report(reader, line, cause.message);
}

static const char *name_of(const xmlNode *node)
{
    return (const char *)node->name;
}

static bool is_called(const xmlNode *node, const char *name)
{
    return strcasecmp(name_of(node), name) == 0;
}

static void refuse_attributes(struct reader *reader, const xmlNode *node)
{
    for (const xmlAttr *attribute = node->properties; attribute; attribute = attribute->next) {
        if (!attribute->ns || !xmlStrEqual(attribute->ns->href, BAD_CAST SCHEMA_NAMESPACE))
            complain(reader, xmlGetLineNo(node),
                     "<%s> takes no attribute \"%s\"; values go between the tags", name_of(node),
                     (const char *)attribute->name);
    }
}

/* The text of an element that holds a value, for the caller to free; NULL after a complaint.
 * 'set_on_line' is NULL for an element that may be repeated. */
static char *text_of(struct reader *reader, xmlNode *node, const char *name, long *set_on_line)
{
    const xmlNode *inner = xmlFirstElementChild(node);
    long earlier = set_on_line ? *set_on_line : 0;

    refuse_attributes(reader, node);
    if (earlier) {
        complain(reader, xmlGetLineNo(node), "<%s> was already set on line %ld", name, earlier);
        return NULL;
    }
    if (set_on_line)
        *set_on_line = xmlGetLineNo(node);
    if (inner) {
        complain(reader, xmlGetLineNo(inner), "<%s> holds a value, not <%s>", name, name_of(inner));
        return NULL;
    }

    xmlChar *content = xmlNodeGetContent(node);
    char *text = cs_strdup(content ? (const char *)content : "");
    xmlFree(content);
    return text;
}

static void read_setting(struct reader *reader, xmlNode *node, size_t index)
{
    const struct config_setting *setting = &config_settings[index];
    char *text = text_of(reader, node, setting->name, &reader->set_on_line[index]);
    struct cs_error error;

    if (text && !config_apply(&reader->config, setting, text, &error))
        complain(reader, xmlGetLineNo(node), "<%s>: %s", setting->name, error.message);
    free(text);
}

static void offer(struct cs_nearest *nearest, const char *section, const char *name,
                  const char **home)
{
    if (*section)
        cs_nearest_offer(nearest, section);
    cs_nearest_offer(nearest, name);
    if (nearest->best == name)
        *home = section;
    else if (nearest->best == section)
        *home = "";
}

static void complain_unknown(struct reader *reader, const xmlNode *node, const char *section)
{
    struct cs_nearest nearest = {.typed = name_of(node)};
    const char *home = section;

    for (size_t i = 0; i < CONFIG_SETTING_COUNT; i++)
        offer(&nearest, config_settings[i].section, config_settings[i].name, &home);
    for (size_t i = 0; i < POLICY_ITEM_KINDS; i++)
        offer(&nearest, config_item_forms[i].section, config_item_forms[i].element, &home);
    if (is_called(node, nearest.best))
        complain(reader, xmlGetLineNo(node), "<%s> belongs directly in <%s>, not in <%s>",
                 nearest.best, *home ? home : ROOT, *section ? section : ROOT);
    else
        complain(reader, xmlGetLineNo(node),
                 "unknown element <%s>; the nearest valid name is <%s>, in <%s>", name_of(node),
                 nearest.best, *home ? home : ROOT);
}

static void complain_of_text(struct reader *reader, const xmlNode *node)
{
    const char *text = (const char *)node->content;
    long line = xmlGetLineNo(node);

    /* The parser notes where text ends, not where it begins. */
    text += strspn(text, CONFIG_WHITE_SPACE);
    for (const char *rest = text; *rest; rest++)
        line -= *rest == '\n' && line > 1;
    complain(reader, line, "stray text \"%.*s\" in <%s>; a comment is written <!-- so -->",
             (int)CS_MIN(strcspn(text, "\n"), LONGEST_QUOTE), text, name_of(node->parent));
}

/* The first element from 'node' on, or NULL. Complains of text on the way. */
static xmlNode *next_element(struct reader *reader, xmlNode *node)
{
    for (; node && reader->errors->count < CONFIG_MOST_ERRORS; node = node->next) {
        if (node->type == XML_ELEMENT_NODE)
            return node;
        if (node->type == XML_TEXT_NODE && !xmlIsBlankNode(node))
            complain_of_text(reader, node);
    }
    return NULL;
}

/* What has been read of one field of an item. */
struct field {
    long line;
    struct config_words words;
    char label[CONFIG_TEXT_SIZE];
};

static void read_field(struct reader *reader, xmlNode *node, const struct config_setting *setting,
                       struct policy_item *item, struct field *field)
{
    bool is_list = config_is_list(setting->kind);
    char *raw = text_of(reader, node, setting->name, is_list ? NULL : &field->line);
    void *value = setting->kind == CONFIG_LABEL ? field->label : (char *)item + setting->offset;
    struct cs_error error;

    if (!raw)
        return;

    char *text = cs_text_trim(raw);
    bool good =
        is_list ? config_words_read(&field->words, setting, text, &error)
                : (setting->kind != CONFIG_PKEY || config_pkeys_have_clear_base(text, &error)) &&
                      config_parse_value(setting->kind, setting->range, text, value, &error);
    if (!good)
        complain(reader, xmlGetLineNo(node), "<%s>: %s", setting->name, error.message);
    free(raw);
}

/* Complains, and returns the number of fields, if there is no such field. */
static size_t find_field(struct reader *reader, const struct config_item_form *form,
                         const xmlNode *node)
{
    struct cs_nearest nearest = {.typed = name_of(node)};

    for (size_t i = 0; i < form->field_count; i++) {
        if (is_called(node, form->fields[i].name))
            return i;
    }
    for (size_t i = 0; i < form->field_count; i++)
        cs_nearest_offer(&nearest, form->fields[i].name);
    complain(reader, xmlGetLineNo(node),
             "unknown element <%s>; the nearest valid name is <%s>, in <%s>", name_of(node),
             nearest.best, form->element);
    return form->field_count;
}

static void read_item(struct reader *reader, xmlNode *element, enum policy_item_kind kind)
{
    const struct config_item_form *form = &config_item_forms[kind];
    struct policy_item item = policy_blank_item(kind);
    struct field fields[CONFIG_MOST_FIELDS] = {{0}};
    char name[CONFIG_TEXT_SIZE];

    item.line = xmlGetLineNo(element);
    refuse_attributes(reader, element);
    for (xmlNode *node = element->children; (node = next_element(reader, node));
         node = node->next) {
        size_t index = find_field(reader, form, node);

        if (index < form->field_count)
            read_field(reader, node, &form->fields[index], &item, &fields[index]);
    }
    for (size_t i = 0; i < form->field_count; i++) {
        const struct config_setting *setting = &form->fields[i];

        if (config_is_list(setting->kind))
            *(struct cs_names *)((char *)&item + setting->offset) =
                policy_draft_keep(reader->draft, config_words_sort(&fields[i].words, setting));
        else if (!setting->default_value && !fields[i].line)
            complain(reader, item.line, "this <%s> needs a <%s>", form->element, setting->name);
        config_words_free(&fields[i].words);
    }
    cs_text_clean(name, sizeof(name), fields[0].label, sizeof(name));
    item.name = name;
    policy_draft_add(reader->draft, kind, item);
    if (kind == POLICY_CLASS)
        reader->last_class_line = item.line;
}

static void read_items(struct reader *reader, xmlNode *section, enum policy_item_kind kind)
{
    const struct config_item_form *form = &config_item_forms[kind];

    refuse_attributes(reader, section);
    for (xmlNode *node = section->children; (node = next_element(reader, node));
         node = node->next) {
        if (!is_called(node, form->element)) {
            complain(reader, xmlGetLineNo(node), "<%s> holds only <%s>, not <%s>", form->section,
                     form->element, name_of(node));
        } else if (reader->item_counts[kind] == form->most) {
            complain(reader, xmlGetLineNo(node), "there may be at most %zu of <%s>", form->most,
                     form->element);
            return;
        } else {
            read_item(reader, node, kind);
            reader->item_counts[kind]++;
        }
    }
}

static void read_container(struct reader *reader, xmlNode *container, const char *section);

static void read_element(struct reader *reader, xmlNode *node, const char *section)
{
    for (size_t i = 0; i < CONFIG_SETTING_COUNT; i++) {
        const struct config_setting *setting = &config_settings[i];

        if (strcmp(setting->section, section) == 0 && is_called(node, setting->name)) {
            read_setting(reader, node, i);
            return;
        }
        if (!*section && is_called(node, setting->section)) {
            read_container(reader, node, setting->section);
            return;
        }
    }
    for (enum policy_item_kind kind = 0; !*section && kind < POLICY_ITEM_KINDS; kind++) {
        if (is_called(node, config_item_forms[kind].section)) {
            read_items(reader, node, kind);
            return;
        }
    }
    complain_unknown(reader, node, section);
}

static void read_container(struct reader *reader, xmlNode *container, const char *section)
{
    refuse_attributes(reader, container);
    for (xmlNode *node = container->children; (node = next_element(reader, node));
         node = node->next)
        read_element(reader, node, section);
}

/* Only a file whose parts are right is checked as a whole, so that one mistake gives one error. */
static void finish_policy(struct reader *reader)
{
    struct cs_error error;

    if (reader->errors->count) {
        policy_draft_discard(reader->draft);
        return;
    }

    const struct policy *policy = policy_draft_finish(reader->draft, report, reader);
    if (!policy)
        return;

    struct config settings = reader->config;
    reader->config = config_with_policy(&settings, policy);
    config_release(&settings);
    policy_release(policy);
    if (!config_check(&reader->config, &error))
        report(reader, reader->last_class_line, error.message);
}

bool config_can_reread(const char *path, struct cs_error *error)
{
    struct stat status;

    return stat(path, &status) != 0 || !S_ISFIFO(status.st_mode) ||
           cs_fail(error, "%s: is a pipe, which a reload would wait on; save it to a file", path);
}

static void release_fabric(void *fabric)
{
    fabric_release(fabric);
}

static bool load_cabling_plan(struct config *config, struct cs_error *error)
{
    if (!config->cabling_file)
        return !config->enforce_cabling || cs_fail(error, "<Enforce> needs a <Plan>");
    if (!config_can_reread(config->cabling_file, error))
        return false;

    struct fabric *plan = fabric_dump_load(config->cabling_file, error);
    if (plan)
        config_keep(config, plan, release_fabric);
    config->cabling_plan = plan;
    return plan != NULL;
}

static void release_name_map(void *map)
{
    fabric_name_map_release(map);
}

static bool load_name_map(struct config *config, struct cs_error *error)
{
    if (!config->node_name_map)
        return true;
    if (!config_can_reread(config->node_name_map, error))
        return false;
    config->name_map = fabric_name_map_load(config->node_name_map, error);
    if (config->name_map)
        config_keep(config, config->name_map, release_name_map);
    return config->name_map != NULL;
}

/* Is called for every setting, whether or not the file has it. */
static bool load(struct config *config, const struct config_setting *setting,
                 struct cs_error *error)
{
    switch (setting->offset) {
    case offsetof(struct config, fixed_lids):
        return config_load_fixed_lids(config, error);
    case offsetof(struct config, key_file):
        return config_load_keys(config, error);
    case offsetof(struct config, cabling_file):
        return load_cabling_plan(config, error);
    case offsetof(struct config, node_name_map):
        return load_name_map(config, error);
    default:
        return true;
    }
}

/* The daemon's working directory means nothing to the file's author. */
static void anchor(struct config *config, const char *config_file, const char **path)
{
    if (!*path || **path == '/')
        return;

    char *copy = cs_strdup(config_file);
    char *folder = realpath(dirname(copy), NULL);
    char *whole = cs_format("%s/%s", folder ? folder : ".", *path);

    *path = config_keep(config, cs_text_clean_copy(whole, SIZE_MAX), free);
    free(whole);
    free(folder);
    free(copy);
}

/* That of the setting itself, or else of the first one in its section that is there. */
static long line_of(const struct reader *reader, size_t index)
{
    const char *section = config_settings[index].section;
    long line = reader->set_on_line[index];

    for (size_t i = 0; !line && i < CONFIG_SETTING_COUNT; i++) {
        if (strcmp(config_settings[i].section, section) == 0)
            line = reader->set_on_line[i];
    }
    return line ? line : 1;
}

/* The files that the settings name are read with them, so that a bad one refuses the config. */
static void load_files(struct reader *reader)
{
    struct cs_error error;

    if (reader->errors->count)
        return;
    for (size_t i = 0; i < CONFIG_SETTING_COUNT; i++) {
        if (config_settings[i].kind == CONFIG_FILE)
            anchor(&reader->config, reader->path,
                   (const char **)((char *)&reader->config + config_settings[i].offset));
        if (!load(&reader->config, &config_settings[i], &error))
            report(reader, line_of(reader, i), error.message);
    }
}

bool config_parse(const char *content, size_t size, const char *path, struct config *config,
                  struct config_errors *errors)
{
    struct reader reader = {.path = path, .errors = errors, .config = config_defaults()};
    xmlDoc *document = config_parse_document(content, size, path, &errors->items[0]);

    errors->count = document ? 0 : 1;
    if (!document)
        return false;

    xmlNode *root = xmlDocGetRootElement(document);
    reader.draft = policy_draft_start(policy_built_in());
    if (is_called(root, ROOT))
        read_container(&reader, root, "");
    else
        complain(&reader, xmlGetLineNo(root), "the outermost element must be <" ROOT ">, not <%s>",
                 name_of(root));
    xmlFreeDoc(document);
    reader.config.is_from_file = true;
    finish_policy(&reader);
    load_files(&reader);
    if (errors->count)
        config_release(&reader.config);
    else
        *config = reader.config;
    return !errors->count;
}

bool config_read(const char *path, struct config *config, struct config_errors *errors)
{
    size_t size;
    char *content = cs_file_read(path, CONFIG_LARGEST_FILE, &size, &errors->items[0]);

    errors->count = 1;

    bool valid = content && config_parse(content, size, path, config, errors);
    free(content);
    return valid;
}
