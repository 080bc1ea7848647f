/* The draft as XML, laid out as a person would write it. */
#include "import/draft.h"

#include "config/document.h"
#include "cs/alloc.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    WIDTH = 100,
    INDENT = 2,
    ITEM_DEPTH = 3, /* of the elements in <Config><Groups><Group> */
};

struct printer {
    struct config_writer writer;
    char section[CONFIG_TEXT_SIZE]; /* that is open; "" for none */
};

/* 'words' has single spaces between them. A long list is broken into lines. */
static void print_list(const struct printer *printer, int depth, const char *name,
                       const char *words)
{
    size_t room = (size_t)(WIDTH - INDENT * (depth + 1));
    char *lines = NULL;
    size_t size;

    if (strnlen(words, room) + 2 * strlen(name) + strlen("<></>") <= room) {
        config_writer_put(&printer->writer, name, words);
        return;
    }

    FILE *out = open_memstream(&lines, &size);
    if (!out)
        abort();
    while (*words) {
        size_t length = strcspn(words, " ");

        while (words[length] && length + 1 + strcspn(words + length + 1, " ") <= room)
            length += 1 + strcspn(words + length + 1, " ");
        fprintf(out, "\n%*s%.*s", INDENT * (depth + 1), "", (int)length, words);
        words += length + (words[length] != '\0');
    }
    fprintf(out, "\n%*s", INDENT * depth, "");
    if (fclose(out))
        abort();
    config_writer_put(&printer->writer, name, lines);
    free(lines);
}

static void enter_section(struct printer *printer, const char *name, size_t length)
{
    if (strlen(printer->section) == length && strncmp(printer->section, name, length) == 0)
        return;
    if (*printer->section)
        config_writer_close(&printer->writer);
    snprintf(printer->section, sizeof(printer->section), "%.*s", (int)length, name);
    if (length)
        config_writer_open(&printer->writer, printer->section);
}

static void print_setting(void *context, const char *path, const char *value, bool is_default)
{
    struct printer *printer = context;
    const char *slash = strchr(path, '/');
    const char *name = slash ? slash + 1 : path;

    if (is_default)
        return;
    enter_section(printer, path, slash ? (size_t)(slash - path) : 0);
    /* A file's name must stay on one line. */
    if (strpbrk(value, "/\""))
        config_writer_put(&printer->writer, name, value);
    else
        print_list(printer, slash ? 2 : 1, name, value);
}

static struct printer start_with(const struct config *settings)
{
    struct printer printer = {.writer = config_writer_start(true)};

    config_writer_open(&printer.writer, "Config");
    config_each(settings, print_setting, &printer);
    enter_section(&printer, "", 0);
    return printer;
}

static void print_field(const struct printer *printer, const struct config_setting *field,
                        const char *words)
{
    char *copy = cs_strdup(words);
    char *line = copy;

    for (char *end = copy; (end = strchr(end, '\n')); line = ++end) {
        *end = '\0';
        if (field->kind == CONFIG_PATTERNS)
            config_writer_put(&printer->writer, field->name, line);
        *end = end[1] ? ' ' : '\0';
    }
    if (field->kind != CONFIG_PATTERNS)
        print_list(printer, ITEM_DEPTH, field->name, copy);
    free(copy);
}

static void print_item(struct printer *printer, const struct import_item *item)
{
    const struct config_item_form *form = &config_item_forms[item->kind];

    enter_section(printer, form->section, strlen(form->section));
    config_writer_open(&printer->writer, form->element);
    for (size_t i = 0; i < form->field_count; i++) {
        if (item->fields[i].length)
            print_field(printer, &form->fields[i], item->fields[i].text);
    }
    config_writer_close(&printer->writer);
}

/* The comment holds the inside of a <Config> of their own. XML forbids "--" in a comment. */
static void print_pending(const struct printer *printer, const struct config *pending)
{
    struct printer apart = start_with(pending);
    char *xml = config_writer_finish(&apart.writer);
    char *end = strstr(xml, "</Config>");
    char *rest = strchr(xml, '\n');

    if (end) {
        *end = '\0';
        xmlTextWriterStartComment(printer->writer.xml);
        xmlTextWriterWriteRaw(
            printer->writer.xml,
            BAD_CAST " Take these out of the comment once the files that they name are there.");
        for (char *dashes; (dashes = strstr(rest, "--")); rest = dashes + 2)
            xmlTextWriterWriteFormatRaw(printer->writer.xml, "%.*s-&#45;", (int)(dashes - rest),
                                        rest);
        xmlTextWriterWriteFormatRaw(printer->writer.xml, "%s%*s", rest, INDENT, "");
        xmlTextWriterEndComment(printer->writer.xml);
    }
    free(xml);
}

char *import_draft_print(const struct import_draft *draft)
{
    struct printer printer = start_with(&draft->settings);

    print_pending(&printer, &draft->pending);
    for (enum policy_item_kind kind = 0; kind < POLICY_ITEM_KINDS; kind++) {
        for (size_t i = 0; i < draft->item_count; i++) {
            if (draft->items[i].kind == kind)
                print_item(&printer, &draft->items[i]);
        }
    }
    enter_section(&printer, "", 0);
    return config_writer_finish(&printer.writer);
}
