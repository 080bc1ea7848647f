/* config/reader.h - what the readers of settings and of the policy's sections share. */
#ifndef FM_CONFIG_READER_H
#define FM_CONFIG_READER_H

#include "config/document.h"
#include "policy/rules.h"

struct config_reader {
    struct config_critic critic;
    struct config config;
    long set_on_line[CONFIG_SETTING_COUNT];
    struct config_items read[CONFIG_ITEM_KINDS];
    size_t capacities[CONFIG_ITEM_KINDS];
};

static inline const char *config_name_of(const xmlNode *node)
{
    return (const char *)node->name;
}

bool config_is_called(const xmlNode *node, const char *name);
/* The first element from 'node' on, or NULL. Complains of text on the way. */
xmlNode *config_next_element(struct config_reader *reader, xmlNode *node);
void config_refuse_attributes(struct config_reader *reader, const xmlNode *node);
/* The text of an element that holds a value, for the caller to free; NULL after a complaint.
 * 'set_on_line' is NULL for an element that may be repeated. */
char *config_text_of(struct config_reader *reader, xmlNode *node, const char *name,
                     long *set_on_line);

/* Reads <Groups>, <Partitions> or <QoS>. */
void config_read_items(struct config_reader *reader, xmlNode *section, enum config_item_kind kind);

/* Reads the files that the settings name. */
void config_load_files(struct config_reader *reader);

#endif
