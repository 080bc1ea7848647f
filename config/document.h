/* config/document.h - turns a file into an XML tree, safely. */
#ifndef FM_CONFIG_DOCUMENT_H
#define FM_CONFIG_DOCUMENT_H

#include "cs/error.h"

#include <libxml/tree.h>

#define CONFIG_WHITE_SPACE " \t\r\n"

enum {
    CONFIG_LARGEST_FILE = 16 << 20
};

/* Opens nothing but 'path': a document type, and so any entity, is refused. NULL on failure. */
xmlDoc *config_load_document(const char *path, struct cs_error *error);

#endif
