/* config/document.h - turns a file into an XML tree, safely. */
#ifndef FM_CONFIG_DOCUMENT_H
#define FM_CONFIG_DOCUMENT_H

#include "cs/error.h"

#include <libxml/tree.h>

#define CONFIG_WHITE_SPACE " \t\r\n"

/* Opens nothing: a document type, and so any entity, is refused. 'path' is for messages. NULL on
 * failure. */
xmlDoc *config_parse_document(const char *content, size_t size, const char *path,
                              struct cs_error *error);

#endif
