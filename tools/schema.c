/* Prints etc/fm.xsd, from the tables in config/settings.c. Run by `make schema`. */
#include "config/settings.h"
#include "cs/alloc.h"

#include <libxml/xmlwriter.h>
#include <stdio.h>
#include <string.h>

#define HEX "0[xX][0-9a-fA-F]+"
#define TIME "([0-9]+\\.?[0-9]*|\\.[0-9]+) ?(us|\u00b5s|ms|s|sec|m|min|h)"

/* A kind that has none is any text. The kinds that are a choice of words need no pattern. */
static const struct type {
    const char *name;
    const char *pattern;
} types[CONFIG_FILE] = {
    [CONFIG_NUMBER] = {"number", "[0-9]+|" HEX},
    [CONFIG_VLS] = {"number", NULL},
    [CONFIG_HEX] = {"number", NULL},
    [CONFIG_PKEY] = {"number", NULL},
    [CONFIG_DURATION] = {"duration", "0|" TIME},
    [CONFIG_TIMER] = {"duration", NULL},
    [CONFIG_LIFETIME] = {"lifetime", "infinite|" TIME},
    [CONFIG_MTU] = {"mtu",
                    "[1-5]|" HEX
                    "|(256|512|1024|2048|4096|8192|10240) ?(B|bytes)?|([1248]|10) ?(K|KB|KiB)"},
    [CONFIG_PREFIX] = {"prefix", "0[xX][0-9a-fA-F]{15,16}|[0-9a-fA-F:]+(/64)?"},
    [CONFIG_LOG_LEVEL] = {"logLevel", NULL},
    [CONFIG_MISMATCH] = {"mismatch", NULL},
    [CONFIG_M_KEY] = {"mKey", NULL},
    [CONFIG_SPOOFING] = {"spoofing", NULL},
    [CONFIG_FLAG] = {"flag", "true|false|yes|no|on|off|1|0"},
    [CONFIG_RATE] = {"rate", "[0-9]+(\\.[0-9]+)? ?(Gb/s|Gb/sec|Gbit/s|Gbps|G)?"},
    [CONFIG_SHARE] = {"share", "rest|[0-9]+ ?%?"},
    [CONFIG_PORT] = {"port", "[0-9a-zA-Z_.\\-]+(:[0-9]+)?|[0-9a-fA-F:]+"},
};

static void set(xmlTextWriter *xml, const char *attribute, const char *value)
{
    xmlTextWriterWriteAttribute(xml, BAD_CAST attribute, BAD_CAST value);
}

/* 'attribute' may be NULL. */
static void start(xmlTextWriter *xml, const char *element, const char *attribute, const char *value)
{
    xmlTextWriterStartElement(xml, BAD_CAST element);
    if (attribute)
        set(xml, attribute, value);
}

static void end(xmlTextWriter *xml, int levels)
{
    while (levels--)
        xmlTextWriterEndElement(xml);
}

/* Opens three levels. 'most' is how often the element may come, or NULL for once. */
static void start_container(xmlTextWriter *xml, const char *name, const char *most,
                            const char *model)
{
    start(xml, "xs:element", "name", name);
    if (strcmp(name, "Config") != 0)
        set(xml, "minOccurs", "0");
    if (most)
        set(xml, "maxOccurs", most);
    start(xml, "xs:complexType", NULL, NULL);
    start(xml, model, most ? "maxOccurs" : NULL, most);
}

static void write_setting(xmlTextWriter *xml, const struct config_setting *setting,
                          bool is_optional)
{
    const char *type = setting->kind < CS_COUNT(types) ? types[setting->kind].name : NULL;

    start(xml, "xs:element", "name", setting->name);
    set(xml, "type", type ? type : "xs:string");
    if (is_optional)
        set(xml, "minOccurs", "0");
    end(xml, 1);
}

static void write_section(xmlTextWriter *xml, const char *section)
{
    if (*section)
        start_container(xml, section, NULL, "xs:all");
    for (size_t i = 0; i < CONFIG_SETTING_COUNT; i++) {
        if (strcmp(config_settings[i].section, section) == 0)
            write_setting(xml, &config_settings[i], true);
    }
    end(xml, *section ? 3 : 0);
}

static void write_config(xmlTextWriter *xml)
{
    start_container(xml, "Config", NULL, "xs:all");
    for (size_t i = 0; i < CONFIG_SETTING_COUNT; i++) {
        if (!i || strcmp(config_settings[i].section, config_settings[i - 1].section) != 0)
            write_section(xml, config_settings[i].section);
    }
    for (size_t kind = 0; kind < POLICY_ITEM_KINDS; kind++) {
        const struct config_item_form *form = &config_item_forms[kind];

        start_container(xml, form->section, NULL, "xs:sequence");
        start_container(xml, form->element, "unbounded", "xs:choice");
        for (size_t i = 0; i < form->field_count; i++)
            write_setting(xml, &form->fields[i], false);
        end(xml, 6);
    }
    end(xml, 3);
}

static void write_type(xmlTextWriter *xml, enum config_kind kind)
{
    const char *const *choices = config_choices(kind);

    if (!choices && !types[kind].pattern)
        return;
    start(xml, "xs:simpleType", "name", types[kind].name);
    start(xml, "xs:restriction", "base", "xs:token");
    if (!choices) {
        start(xml, "xs:pattern", "value", types[kind].pattern);
        end(xml, 1);
    }
    for (; choices && *choices; choices++) {
        start(xml, "xs:enumeration", "value", *choices);
        end(xml, 1);
    }
    end(xml, 2);
}

int main(void)
{
    xmlTextWriter *xml = xmlNewTextWriter(xmlOutputBufferCreateFile(stdout, NULL));

    xmlTextWriterSetIndent(xml, 1);
    xmlTextWriterSetIndentString(xml, BAD_CAST "  ");
    xmlTextWriterStartDocument(xml, NULL, "UTF-8", NULL);
    xmlTextWriterWriteComment(
        xml, BAD_CAST
        " The shape of fm.xml, for editors. \"fmctl check\" has the last word: it also checks "
        "ranges,\n"
        "     and it accepts any letter case and repeated sections. Written by \"make schema\". ");
    start(xml, "xs:schema", "xmlns:xs", "http://www.w3.org/2001/XMLSchema");
    write_config(xml);
    for (enum config_kind kind = 0; kind < CS_COUNT(types); kind++)
        write_type(xml, kind);

    bool is_written = xmlTextWriterEndDocument(xml) >= 0;
    xmlFreeTextWriter(xml);
    return is_written && !ferror(stdout) ? 0 : 1;
}
