#include "config/document.h"

#include "config/config.h"
#include "cs/alloc.h"
#include "cs/file.h"
#include "cs/text.h"

#include <libxml/SAX2.h>
#include <libxml/parser.h>
#include <stdlib.h>
#include <string.h>

#if LIBXML_VERSION >= 21200
typedef const xmlError reported_error;
#else
typedef xmlError reported_error;
#endif

struct loading {
    const char *path;
    struct cs_error *error;
    bool failed;
};

/* XML allows nothing before its declaration, but people leave blank lines there. Moving them behind
 * it keeps the line numbers. */
static void bring_declaration_to_front(char *bytes)
{
    size_t space = strspn(bytes, CONFIG_WHITE_SPACE);
    const char *end = strstr(bytes, "?>");

    if (!space || !end || strncmp(bytes + space, "<?xml", strlen("<?xml")) != 0)
        return;

    size_t length = (size_t)(end - bytes) + strlen("?>") - space;
    char *blank = cs_copy(bytes, space, 1);
    memmove(bytes, bytes + space, length);
    memcpy(bytes + length, blank, space);
    free(blank);
}

static void on_error(void *context, reported_error *reported)
{
    struct loading *loading = ((xmlParserCtxt *)context)->_private;

    /* What follows the first error is mostly its echo. */
    if (loading->failed || reported->level < XML_ERR_ERROR)
        return;

    char *message = cs_strdup(reported->message ? reported->message : "not XML");
    message[strcspn(message, "\n")] = '\0';

    /* The library's advice is for programmers. */
    char *advice = strstr(message, "use XML_PARSE_HUGE");
    if (advice)
        *advice = '\0';
    if (reported->line)
        cs_fail(loading->error, "%s:%d: not well-formed XML: %s", loading->path, reported->line,
                cs_text_trim(message));
    else
        cs_fail(loading->error, "%s: not well-formed XML: %s", loading->path,
                cs_text_trim(message));
    loading->failed = true;
    free(message);
}

static void on_doctype(void *context, const xmlChar *name, const xmlChar *public_id,
                       const xmlChar *system_id)
{
    xmlParserCtxt *parser = context;
    struct loading *loading = parser->_private;

    (void)name, (void)public_id, (void)system_id;
    cs_fail(loading->error, "%s:%d: <!DOCTYPE> and entities are not allowed", loading->path,
            xmlSAX2GetLineNumber(parser));
    loading->failed = true;
    xmlStopParser(parser);
}

/* The tree takes some hundred bytes for each, so they are counted before it is built. */
static bool has_too_much_markup(const char *bytes)
{
    size_t count = 0;

    for (const char *at = bytes; (at = strpbrk(at, "<=")); at++) {
        char next = at[1 + strspn(at + 1, CONFIG_WHITE_SPACE)];

        count += *at == '<' ? next != '/' : next == '"' || next == '\'';
    }
    return count > CONFIG_MOST_MARKUP;
}

static bool is_worth_parsing(const char *bytes, const char *path, struct cs_error *error)
{
    if (!bytes[strspn(bytes, CONFIG_WHITE_SPACE)])
        return cs_fail(error, "%s: the file is empty; the shortest valid one is <Config/>", path);
    if (has_too_much_markup(bytes))
        return cs_fail(error,
                       "%s: a file may have at most %d elements, attributes and comments; one "
                       "element can hold a whole list",
                       path, CONFIG_MOST_MARKUP);
    return true;
}

xmlDoc *config_parse_document(const char *content, size_t size, const char *path,
                              struct cs_error *error)
{
    struct loading loading = {.path = path, .error = error};
    char *bytes = cs_file_decode(content, size, path, error);

    if (!bytes)
        return NULL;
    if (!is_worth_parsing(bytes, path, error)) {
        free(bytes);
        return NULL;
    }
    bring_declaration_to_front(bytes);

    xmlParserCtxt *parser = xmlNewParserCtxt();
    if (!parser)
        abort();
    parser->_private = &loading;
    parser->sax->serror = on_error;
    parser->sax->internalSubset = on_doctype;
    /* Errors of encoding would otherwise go to stderr. Each thread has its own handler. */
    xmlSetStructuredErrorFunc(parser, on_error);

    /* An editor that saves in another encoding leaves the declaration as it was. */
    int encoding = xmlCheckUTF8(BAD_CAST bytes) ? XML_PARSE_IGNORE_ENC : 0;
    xmlDoc *document = xmlCtxtReadMemory(parser, bytes, (int)strlen(bytes), NULL, NULL,
                                         XML_PARSE_NONET | XML_PARSE_BIG_LINES | encoding);
    xmlSetStructuredErrorFunc(NULL, NULL);
    xmlFreeParserCtxt(parser);
    free(bytes);
    if (document && !loading.failed)
        return document;
    if (!loading.failed)
        cs_fail(error, "%s: not well-formed XML", path);
    xmlFreeDoc(document);
    return NULL;
}

/* Writing into memory fails only when that runs out. */
static void require(int written)
{
    if (written < 0)
        abort();
}

struct config_writer config_writer_start(bool indents)
{
    xmlOutputBuffer *out = xmlAllocOutputBuffer(NULL);
    struct config_writer writer = {xmlNewTextWriter(out), out};

    require(xmlTextWriterSetIndent(writer.xml, indents));
    require(xmlTextWriterSetIndentString(writer.xml, BAD_CAST "  "));
    return writer;
}

void config_writer_open(const struct config_writer *writer, const char *name)
{
    require(xmlTextWriterStartElement(writer->xml, BAD_CAST name));
}

void config_writer_close(const struct config_writer *writer)
{
    require(xmlTextWriterEndElement(writer->xml));
}

/* xmlTextWriterWriteString() would turn each quote into &quot;, which is hard to read and would
 * change the digests of stored policies. The empty write ends the start tag. */
void config_writer_put(const struct config_writer *writer, const char *name, const char *text)
{
    config_writer_open(writer, name);
    require(xmlTextWriterWriteRaw(writer->xml, BAD_CAST ""));
    require(xmlOutputBufferWriteEscape(writer->out, BAD_CAST text, NULL));
    config_writer_close(writer);
}

char *config_writer_finish(const struct config_writer *writer)
{
    config_writer_close(writer);

    char *text = cs_strdup((const char *)xmlOutputBufferGetContent(writer->out));
    xmlFreeTextWriter(writer->xml);
    return text;
}
