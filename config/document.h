/* config/document.h - XML to and from text. */
#ifndef FM_CONFIG_DOCUMENT_H
#define FM_CONFIG_DOCUMENT_H

#include "cs/error.h"

#include <libxml/xmlwriter.h>

#define CONFIG_WHITE_SPACE " \t\r\n"

/* Opens nothing: a document type, and so any entity, is refused. 'path' is for messages. NULL on
 * failure. */
xmlDoc *config_parse_document(const char *content, size_t size, const char *path,
                              struct cs_error *error);

/* Writes a document into memory. */
struct config_writer {
    xmlTextWriter *xml;
    xmlOutputBuffer *out;
};

/* Without 'indents', the document has no white space between its elements. */
struct config_writer config_writer_start(bool indents);
void config_writer_open(const struct config_writer *writer, const char *name);
void config_writer_close(const struct config_writer *writer);
/* An element that holds a text. */
void config_writer_put(const struct config_writer *writer, const char *name, const char *text);
/* Closes the outermost element. Returns the document, for the caller to free. */
char *config_writer_finish(const struct config_writer *writer);

#endif
