#include "config/document.h"

#include "config/config.h"
#include "cs/alloc.h"

#include <ctype.h>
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
    int non_ascii_line; /* of the first such value, or 0 */
};

static void on_error(void *context, reported_error *reported)
{
    struct loading *loading = ((xmlParserCtxt *)context)->_private;

    /* What follows the first error is mostly its echo. */
    if (loading->failed || reported->level < XML_ERR_ERROR)
        return;

    bool is_nul = reported->code == XML_ERR_INVALID_CHAR && !reported->int1;
    char *message =
        cs_strdup(is_nul ? "it holds a NUL byte; is it UTF-16 without a byte-order mark?"
                  : reported->message ? reported->message
                                      : "not XML");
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

/* Comments may hold anything, so only text is searched. */
static void on_text(void *context, const xmlChar *text, int length)
{
    struct loading *loading = ((xmlParserCtxt *)context)->_private;
    const char *cause;
    const char *at = cs_text_find_lookalike((const char *)text, (size_t)length, false, &cause);

    if (at && !loading->failed) {
        int line = xmlSAX2GetLineNumber(context);

        /* The parser is at the text's end. */
        for (; at < (const char *)text + length; at++)
            line -= *at == '\n';
        cs_fail(loading->error, "%s:%d: the line holds %s", loading->path, line, cause);
        loading->failed = true;
    }
    for (int i = 0; i < length && !loading->non_ascii_line; i++)
        loading->non_ascii_line = isascii(text[i]) ? 0 : xmlSAX2GetLineNumber(context);
    xmlSAX2Characters(context, text, length);
}

/* Counts the zero half of a letter in UTF-16 too. */
static bool is_blank(char byte)
{
    return strchr(CONFIG_WHITE_SPACE, byte) != NULL;
}

/* The tree takes some hundred bytes for each piece of markup, so they are counted before it is
 * built. */
static bool is_worth_parsing(const char *bytes, size_t size, const char *path,
                             struct cs_error *error)
{
    size_t markup = 0;
    char last = '\0';

    for (const char *at = bytes; at < bytes + size; at++) {
        if (is_blank(*at))
            continue;
        markup += last == '<' ? *at != '/' : last == '=' && (*at == '"' || *at == '\'');
        last = *at;
    }
    if (!last)
        return cs_fail(error, "%s: the file is empty; the shortest valid one is <Config/>", path);
    return markup <= CONFIG_MOST_MARKUP ||
           cs_fail(error,
                   "%s: a file may have at most %d elements, attributes and comments; one "
                   "element can hold a whole list",
                   path, CONFIG_MOST_MARKUP);
}

xmlDoc *config_parse_document(const char *content, size_t size, const char *path,
                              struct cs_error *error)
{
    struct loading loading = {.path = path, .error = error};

    if (!is_worth_parsing(content, size, path, error))
        return NULL;

    xmlParserCtxt *parser = xmlNewParserCtxt();
    if (!parser)
        abort();
    parser->_private = &loading;
    parser->sax->serror = on_error;
    parser->sax->internalSubset = on_doctype;
    parser->sax->characters = parser->sax->ignorableWhitespace = on_text;
    /* Errors of encoding would otherwise go to stderr. Each thread has its own handler. */
    xmlSetStructuredErrorFunc(parser, on_error);

    xmlDoc *document = xmlCtxtReadMemory(parser, content, (int)size, NULL, NULL,
                                         XML_PARSE_NONET | XML_PARSE_BIG_LINES | XML_PARSE_NOCDATA);
    xmlSetStructuredErrorFunc(NULL, NULL);
    xmlFreeParserCtxt(parser);
    /* An editor that saves as UTF-8 leaves an older declaration as it was, and any bytes are valid
     * Latin-1. */
    if (document && !loading.failed && loading.non_ascii_line && document->encoding &&
        xmlStrncasecmp(document->encoding, BAD_CAST "UTF", 3) != 0)
        loading.failed = !cs_fail(error,
                                  "%s:%d: a value goes beyond ASCII, and the file declares %s; "
                                  "save and declare it as UTF-8",
                                  path, loading.non_ascii_line, (const char *)document->encoding);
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
