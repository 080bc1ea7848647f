/* From the XML tree to the settings. */
#include "config/document.h"
#include "config/settings.h"
#include "cs/alloc.h"
#include "cs/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define ROOT "Config"
#define SCHEMA_NAMESPACE "http://www.w3.org/2001/XMLSchema-instance"

enum {
    LONGEST_QUOTE = 40
};

struct reader {
    const char *path;
    struct config config;
    struct config_errors *errors;
    long set_on_line[CONFIG_SETTING_COUNT];
};

__attribute__((format(printf, 3, 4))) static void complain(struct reader *reader, long line,
                                                           const char *format, ...)
{
    struct cs_error cause;
    va_list args;

    if (reader->errors->count == CONFIG_MOST_ERRORS)
        return;
    va_start(args, format);
    vsnprintf(cause.message, sizeof(cause.message), format, args);
    va_end(args);
    cs_fail(&reader->errors->items[reader->errors->count++], "%s:%ld: %s", reader->path, line,
            cause.message);
}

static const char *name_of(const xmlNode *node)
{
    return (const char *)node->name;
}

static bool is_called(const xmlNode *node, const char *name)
{
    return strcasecmp(name_of(node), name) == 0;
}

static const char *container_name(const char *section)
{
    return *section ? section : ROOT;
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

static void read_setting(struct reader *reader, xmlNode *node, size_t index)
{
    const struct config_setting *setting = &config_settings[index];
    const xmlNode *inner = xmlFirstElementChild(node);
    struct cs_error error;

    if (inner) {
        complain(reader, xmlGetLineNo(inner), "<%s> holds a value, not <%s>", setting->name,
                 name_of(inner));
        return;
    }
    if (reader->set_on_line[index]) {
        complain(reader, xmlGetLineNo(node), "<%s> was already set on line %ld", setting->name,
                 reader->set_on_line[index]);
        return;
    }
    reader->set_on_line[index] = xmlGetLineNo(node);

    xmlChar *text = xmlNodeGetContent(node);
    if (!config_apply(&reader->config, setting, text ? (const char *)text : "", &error))
        complain(reader, xmlGetLineNo(node), "<%s>: %s", setting->name, error.message);
    xmlFree(text);
}

static void complain_unknown(struct reader *reader, const xmlNode *node, const char *section)
{
    struct cs_nearest nearest = {.typed = name_of(node)};
    const char *home = section;

    for (size_t i = 0; i < CONFIG_SETTING_COUNT; i++) {
        const struct config_setting *setting = &config_settings[i];

        if (*setting->section)
            cs_nearest_offer(&nearest, setting->section);
        cs_nearest_offer(&nearest, setting->name);
        if (nearest.best == setting->name)
            home = setting->section;
        else if (nearest.best == setting->section)
            home = "";
    }
    if (is_called(node, nearest.best))
        complain(reader, xmlGetLineNo(node), "<%s> belongs directly in <%s>, not in <%s>",
                 nearest.best, container_name(home), container_name(section));
    else
        complain(reader, xmlGetLineNo(node),
                 "unknown element <%s>; the nearest valid name is <%s>, in <%s>", name_of(node),
                 nearest.best, container_name(home));
}

static void complain_of_text(struct reader *reader, const xmlNode *node, const char *section)
{
    const char *text = (const char *)node->content;
    long line = xmlGetLineNo(node);

    /* The parser notes where text ends, not where it begins. */
    text += strspn(text, CONFIG_WHITE_SPACE);
    for (const char *rest = text; *rest; rest++)
        line -= *rest == '\n' && line > 1;
    complain(reader, line, "stray text \"%.*s\" in <%s>; a comment is written <!-- so -->",
             (int)CS_MIN(strcspn(text, "\n"), LONGEST_QUOTE), text, container_name(section));
}

static void read_container(struct reader *reader, xmlNode *container, const char *section);

static void read_element(struct reader *reader, xmlNode *node, const char *section)
{
    for (size_t i = 0; i < CONFIG_SETTING_COUNT; i++) {
        const struct config_setting *setting = &config_settings[i];

        if (strcmp(setting->section, section) == 0 && is_called(node, setting->name)) {
            refuse_attributes(reader, node);
            read_setting(reader, node, i);
            return;
        }
        if (!*section && is_called(node, setting->section)) {
            read_container(reader, node, setting->section);
            return;
        }
    }
    complain_unknown(reader, node, section);
}

static void read_container(struct reader *reader, xmlNode *container, const char *section)
{
    refuse_attributes(reader, container);
    for (xmlNode *node = container->children; node; node = node->next) {
        bool is_text = node->type == XML_TEXT_NODE || node->type == XML_CDATA_SECTION_NODE;

        if (reader->errors->count == CONFIG_MOST_ERRORS)
            return;
        if (node->type == XML_ELEMENT_NODE)
            read_element(reader, node, section);
        else if (is_text && !xmlIsBlankNode(node))
            complain_of_text(reader, node, section);
    }
}

bool config_read(const char *path, struct config *config, struct config_errors *errors)
{
    struct reader reader = {.path = path, .config = config_defaults(), .errors = errors};
    xmlDoc *document = config_load_document(path, &errors->items[0]);

    errors->count = document ? 0 : 1;
    if (!document)
        return false;

    xmlNode *root = xmlDocGetRootElement(document);
    if (is_called(root, ROOT))
        read_container(&reader, root, "");
    else
        complain(&reader, xmlGetLineNo(root), "the outermost element must be <" ROOT ">, not <%s>",
                 name_of(root));
    xmlFreeDoc(document);
    if (errors->count)
        config_release(&reader.config);
    else
        *config = reader.config;
    return !errors->count;
}
