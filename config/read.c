/* From the XML tree to the settings. */
#include "config/reader.h"
#include "cs/alloc.h"
#include "cs/file.h"
#include "cs/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ROOT "Config"
#define SCHEMA_NAMESPACE "http://www.w3.org/2001/XMLSchema-instance"

enum {
    LONGEST_QUOTE = 40
};

void config_complain(const struct config_critic *critic, long line, const char *format, ...)
{
    struct cs_error cause;
    va_list args;

    if (critic->errors->count == CONFIG_MOST_ERRORS)
        return;
    va_start(args, format);
    vsnprintf(cause.message, sizeof(cause.message), format, args);
    va_end(args);
    cs_fail(&critic->errors->items[critic->errors->count++], "%s:%ld: %s", critic->path, line,
            cause.message);
}

bool config_is_called(const xmlNode *node, const char *name)
{
    return strcasecmp(config_name_of(node), name) == 0;
}

static const char *container_name(const char *section)
{
    return *section ? section : ROOT;
}

void config_refuse_attributes(struct config_reader *reader, const xmlNode *node)
{
    for (const xmlAttr *attribute = node->properties; attribute; attribute = attribute->next) {
        if (!attribute->ns || !xmlStrEqual(attribute->ns->href, BAD_CAST SCHEMA_NAMESPACE))
            config_complain(&reader->critic, xmlGetLineNo(node),
                            "<%s> takes no attribute \"%s\"; values go between the tags",
                            config_name_of(node), (const char *)attribute->name);
    }
}

char *config_text_of(struct config_reader *reader, xmlNode *node, const char *name,
                     long *set_on_line)
{
    const xmlNode *inner = xmlFirstElementChild(node);
    long earlier = set_on_line ? *set_on_line : 0;

    config_refuse_attributes(reader, node);
    if (earlier) {
        config_complain(&reader->critic, xmlGetLineNo(node), "<%s> was already set on line %ld",
                        name, earlier);
        return NULL;
    }
    if (set_on_line)
        *set_on_line = xmlGetLineNo(node);
    if (inner) {
        config_complain(&reader->critic, xmlGetLineNo(inner), "<%s> holds a value, not <%s>", name,
                        config_name_of(inner));
        return NULL;
    }

    xmlChar *content = xmlNodeGetContent(node);
    char *text = cs_strdup(content ? (const char *)content : "");
    xmlFree(content);
    return cs_text_mend_quotes(cs_text_mend_spaces(text));
}

static void read_setting(struct config_reader *reader, xmlNode *node, size_t index)
{
    const struct config_setting *setting = &config_settings[index];
    char *text = config_text_of(reader, node, setting->name, &reader->set_on_line[index]);
    struct cs_error error;

    if (text && !config_apply(&reader->config, setting, text, &error))
        config_complain(&reader->critic, xmlGetLineNo(node), "<%s>: %s", setting->name,
                        error.message);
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

static void complain_unknown(struct config_reader *reader, const xmlNode *node, const char *section)
{
    struct cs_nearest nearest = {.typed = config_name_of(node)};
    const char *home = section;

    for (size_t i = 0; i < CONFIG_SETTING_COUNT; i++)
        offer(&nearest, config_settings[i].section, config_settings[i].name, &home);
    for (size_t i = 0; i < CONFIG_ITEM_KINDS; i++)
        offer(&nearest, config_item_forms[i].section, config_item_forms[i].element, &home);
    if (config_is_called(node, nearest.best))
        config_complain(&reader->critic, xmlGetLineNo(node),
                        "<%s> belongs directly in <%s>, not in <%s>", nearest.best,
                        container_name(home), container_name(section));
    else
        config_complain(&reader->critic, xmlGetLineNo(node),
                        "unknown element <%s>; the nearest valid name is <%s>, in <%s>",
                        config_name_of(node), nearest.best, container_name(home));
}

static void complain_of_text(struct config_reader *reader, const xmlNode *node)
{
    const char *text = (const char *)node->content;
    long line = xmlGetLineNo(node);

    /* The parser notes where text ends, not where it begins. */
    text += strspn(text, CONFIG_WHITE_SPACE);
    for (const char *rest = text; *rest; rest++)
        line -= *rest == '\n' && line > 1;
    config_complain(
        &reader->critic, line, "stray text \"%.*s\" in <%s>; a comment is written <!-- so -->",
        (int)CS_MIN(strcspn(text, "\n"), LONGEST_QUOTE), text, config_name_of(node->parent));
}

xmlNode *config_next_element(struct config_reader *reader, xmlNode *node)
{
    for (; node && reader->critic.errors->count < CONFIG_MOST_ERRORS; node = node->next) {
        bool is_text = node->type == XML_TEXT_NODE || node->type == XML_CDATA_SECTION_NODE;

        if (node->type == XML_ELEMENT_NODE)
            return node;
        if (is_text && !xmlIsBlankNode(node))
            complain_of_text(reader, node);
    }
    return NULL;
}

static void read_container(struct config_reader *reader, xmlNode *container, const char *section);

static void read_element(struct config_reader *reader, xmlNode *node, const char *section)
{
    for (size_t i = 0; i < CONFIG_SETTING_COUNT; i++) {
        const struct config_setting *setting = &config_settings[i];

        if (strcmp(setting->section, section) == 0 && config_is_called(node, setting->name)) {
            read_setting(reader, node, i);
            return;
        }
        if (!*section && config_is_called(node, setting->section)) {
            read_container(reader, node, setting->section);
            return;
        }
    }
    for (enum config_item_kind kind = 0; !*section && kind < CONFIG_ITEM_KINDS; kind++) {
        if (config_is_called(node, config_item_forms[kind].section)) {
            config_read_items(reader, node, kind);
            return;
        }
    }
    complain_unknown(reader, node, section);
}

static void read_container(struct config_reader *reader, xmlNode *container, const char *section)
{
    config_refuse_attributes(reader, container);
    for (xmlNode *node = container->children; (node = config_next_element(reader, node));
         node = node->next)
        read_element(reader, node, section);
}

/* Only a file whose parts are right is checked as a whole, so that one mistake gives one error. */
static void check_whole(struct config_reader *reader)
{
    const struct config_items *classes = &reader->read[CONFIG_CLASS];
    struct cs_error error;

    if (!reader->critic.errors->count)
        config_compile(&reader->config, reader->read, &reader->critic);
    if (!reader->critic.errors->count && classes->count && !config_check(&reader->config, &error))
        config_complain(&reader->critic, classes->items[classes->count - 1].line, "%s",
                        error.message);
}

bool config_parse(const char *content, size_t size, const char *path, struct config *config,
                  struct config_errors *errors)
{
    struct config_reader reader = {.critic = {path, errors}, .config = config_defaults()};
    xmlDoc *document = config_parse_document(content, size, path, &errors->items[0]);

    errors->count = document ? 0 : 1;
    if (!document)
        return false;

    xmlNode *root = xmlDocGetRootElement(document);
    if (config_is_called(root, ROOT))
        read_container(&reader, root, "");
    else
        config_complain(&reader.critic, xmlGetLineNo(root),
                        "the outermost element must be <" ROOT ">, not <%s>", config_name_of(root));
    xmlFreeDoc(document);
    reader.config.is_from_file = true;
    check_whole(&reader);
    config_load_files(&reader);
    for (size_t kind = 0; kind < CONFIG_ITEM_KINDS; kind++)
        free(reader.read[kind].items);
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
