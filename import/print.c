/* The draft as XML, laid out as a person would write it. */
#include "import/draft.h"

#include "cs/alloc.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    WIDTH = 100,
    INDENT = 2,
};

struct printer {
    FILE *out;
    int depth;
    bool in_comment;
    char section[CONFIG_TEXT_SIZE]; /* that is open; "" for none */
};

static void print_text(const struct printer *printer, const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if (text[i] == '&')
            fputs("&amp;", printer->out);
        else if (text[i] == '<')
            fputs("&lt;", printer->out);
        else if (text[i] == '>')
            fputs("&gt;", printer->out);
        else if (text[i] == '-' && printer->in_comment && i && text[i - 1] == '-')
            fputs("&#45;", printer->out);
        else
            fputc(text[i], printer->out);
    }
}

static void open_element(struct printer *printer, const char *name)
{
    fprintf(printer->out, "%*s<%s>\n", INDENT * printer->depth++, "", name);
}

static void close_element(struct printer *printer, const char *name)
{
    fprintf(printer->out, "%*s</%s>\n", INDENT * --printer->depth, "", name);
}

static void print_value(const struct printer *printer, const char *name, const char *text,
                        size_t length)
{
    fprintf(printer->out, "%*s<%s>", INDENT * printer->depth, "", name);
    print_text(printer, text, length);
    fprintf(printer->out, "</%s>\n", name);
}

/* 'words' has single spaces between them. */
static void print_list(struct printer *printer, const char *name, const char *words)
{
    size_t room = (size_t)(WIDTH - INDENT * (printer->depth + 1));

    if (strnlen(words, room) + 2 * strlen(name) + strlen("<></>") <= room) {
        print_value(printer, name, words, strlen(words));
        return;
    }
    open_element(printer, name);
    while (*words) {
        size_t length = strcspn(words, " ");

        while (words[length] && length + 1 + strcspn(words + length + 1, " ") <= room)
            length += 1 + strcspn(words + length + 1, " ");
        fprintf(printer->out, "%*s", INDENT * printer->depth, "");
        print_text(printer, words, length);
        fputc('\n', printer->out);
        words += length + (words[length] != '\0');
    }
    close_element(printer, name);
}

static void enter_section(struct printer *printer, const char *name, size_t length)
{
    if (strlen(printer->section) == length && strncmp(printer->section, name, length) == 0)
        return;
    if (*printer->section)
        close_element(printer, printer->section);
    snprintf(printer->section, sizeof(printer->section), "%.*s", (int)length, name);
    if (length)
        open_element(printer, printer->section);
}

static void print_setting(void *context, const char *path, const char *value, bool is_default)
{
    const char *slash = strchr(path, '/');
    const char *name = slash ? slash + 1 : path;

    if (is_default)
        return;
    enter_section(context, path, slash ? (size_t)(slash - path) : 0);
    /* A file's name must stay on one line. */
    if (strpbrk(value, "/\""))
        print_value(context, name, value, strlen(value));
    else
        print_list(context, name, value);
}

static void count_setting(void *count, const char *path, const char *value, bool is_default)
{
    (void)path, (void)value;
    *(size_t *)count += !is_default;
}

static size_t count_settings(const struct config *config)
{
    size_t count = 0;

    config_each(config, count_setting, &count);
    return count;
}

static void print_field(struct printer *printer, const struct config_field *field,
                        const char *words)
{
    char *copy = cs_strdup(words);
    char *line = copy;

    for (char *end = copy; (end = strchr(end, '\n')); line = ++end) {
        if (field->shape == CONFIG_LINES)
            print_value(printer, field->setting.name, line, (size_t)(end - line));
        *end = end[1] ? ' ' : '\0';
    }
    if (field->shape != CONFIG_LINES)
        print_list(printer, field->setting.name, copy);
    free(copy);
}

static void print_item(struct printer *printer, const struct import_item *item)
{
    const struct config_item_form *form = &config_item_forms[item->kind];

    enter_section(printer, form->section, strlen(form->section));
    open_element(printer, form->element);
    for (size_t i = 0; i < form->field_count; i++) {
        if (item->fields[i].length)
            print_field(printer, &form->fields[i], item->fields[i].text);
    }
    close_element(printer, form->element);
}

static void print_pending(struct printer *printer, const struct config *pending)
{
    fputs("  <!-- Take these out of the comment once the files that they name are there.\n",
          printer->out);
    printer->in_comment = true;
    config_each(pending, print_setting, printer);
    enter_section(printer, "", 0);
    printer->in_comment = false;
    fputs("  -->\n", printer->out);
}

char *import_draft_print(const struct import_draft *draft)
{
    char *xml = NULL;
    size_t size;
    bool has_pending = count_settings(&draft->pending) > 0;

    if (!has_pending && !draft->item_count && !count_settings(&draft->settings))
        return cs_strdup("<Config/>\n");

    struct printer printer = {.out = open_memstream(&xml, &size)};
    if (!printer.out)
        abort();
    open_element(&printer, "Config");
    config_each(&draft->settings, print_setting, &printer);
    enter_section(&printer, "", 0);
    if (has_pending)
        print_pending(&printer, &draft->pending);
    for (enum policy_item_kind kind = 0; kind < POLICY_ITEM_KINDS; kind++) {
        for (size_t i = 0; i < draft->item_count; i++) {
            if (draft->items[i].kind == kind)
                print_item(&printer, &draft->items[i]);
        }
    }
    enter_section(&printer, "", 0);
    close_element(&printer, "Config");
    if (fclose(printer.out))
        abort();
    return xml;
}
