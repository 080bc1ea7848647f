/* Cells, tables and colour. */
#include "cli/common/common.h"

#include "cs/alloc.h"
#include "cs/text.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <wchar.h>

#define RED "\033[1;31m"
#define GREEN "\033[32m"
#define YELLOW "\033[33m"
#define PLAIN "\033[0m"

static const struct {
    const char *word;
    const char *colour;
} colours[] = {
    {"healthy", GREEN},  {"active", GREEN}, {"starting", YELLOW}, {"notice", YELLOW},
    {"warning", YELLOW}, {"init", YELLOW},  {"armed", YELLOW},    {"degraded", RED},
    {"down", RED},       {"fault", RED},    {"error", RED},
};

bool cli_is_terminal(int descriptor)
{
    const char *kind = getenv("TERM");

    return kind && strcmp(kind, "dumb") != 0 && isatty(descriptor);
}

static bool wants_colour(void)
{
    const char *refusal = getenv("NO_COLOR");

    return !(refusal && *refusal) && cli_is_terminal(STDOUT_FILENO);
}

struct cli_colour cli_colour_of(const char *word)
{
    for (size_t i = 0; *word && i < CS_COUNT(colours); i++) {
        if (strcasecmp(word, colours[i].word) == 0 && wants_colour())
            return (struct cli_colour){colours[i].colour, PLAIN};
    }
    return (struct cli_colour){"", ""};
}

static struct cli_cell list_cell(const json_t *list)
{
    static const char more[] = "...";
    struct cli_cell cell = {""};
    size_t used = 0;
    const json_t *item;
    size_t i;

    json_array_foreach(list, i, item) {
        struct cli_cell part = cli_cell(item);
        bool fits = used + strlen(part.text) + 2 + sizeof(more) <= sizeof(cell.text);

        used += (size_t)snprintf(cell.text + used, sizeof(cell.text) - used, "%s%s", i ? " " : "",
                                 fits ? part.text : more);
        if (!fits)
            break;
    }
    return cell;
}

struct cli_cell cli_cell(const json_t *value)
{
    struct cli_cell cell = {"-"};
    size_t size = sizeof(cell.text);

    if (json_is_string(value))
        cs_text_clean(cell.text, size, json_string_value(value), json_string_length(value));
    else if (json_is_integer(value))
        snprintf(cell.text, size, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    else if (json_is_real(value))
        snprintf(cell.text, size, "%.9g", json_real_value(value));
    else if (json_is_boolean(value))
        snprintf(cell.text, size, "%s", json_is_true(value) ? "yes" : "no");
    else if (json_array_size(value))
        cell = list_cell(value);
    return cell;
}

/* In terminal columns; in bytes where the locale does not know the characters. */
static int width_of(const char *text)
{
    const char *plain = text;

    while (*plain && isascii(*plain))
        plain++;
    if (!*plain)
        return (int)(plain - text);

    wchar_t wide[sizeof(struct cli_cell)];
    size_t count = mbstowcs(wide, text, CS_COUNT(wide));
    int width = count == (size_t)-1 ? -1 : wcswidth(wide, count);

    return width < 0 ? (int)strlen(text) : width;
}

static struct cli_cell cell_at(const struct cli_column *column, const json_t *rows, size_t line)
{
    struct cli_cell heading;

    if (line > 0)
        return cli_cell(json_object_get(json_array_get(rows, line - 1), column->key));
    snprintf(heading.text, sizeof(heading.text), "%s", column->heading);
    return heading;
}

/* A node that is named "down" must not look like one that is. */
static bool holds_verdicts(const struct cli_column *column)
{
    return strcmp(column->key, "state") == 0 || strcmp(column->key, "severity") == 0 ||
           strcmp(column->key, "level") == 0;
}

static void print_cell(const struct cli_column *column, const char *text, int width)
{
    int padding = width - width_of(text);
    bool is_last = !column[1].key;
    struct cli_colour colour = cli_colour_of(holds_verdicts(column) ? text : "");

    if (column->is_number)
        printf("%*s%s", padding, "", text);
    else
        printf("%s%s%s%*s", colour.on, text, colour.off, is_last ? 0 : padding, "");
    fputs(is_last ? "\n" : "  ", stdout);
}

void cli_print_table(const struct cli_column *columns, const json_t *rows)
{
    size_t lines = json_array_size(rows) + 1;
    size_t count = 0;

    while (columns[count].key)
        count++;

    int *widths = cs_alloc(count, sizeof(*widths));
    for (size_t line = 0; line < lines; line++) {
        for (size_t i = 0; i < count; i++) {
            int width = width_of(cell_at(&columns[i], rows, line).text);

            widths[i] = CS_MAX(widths[i], width);
        }
    }
    for (size_t line = 0; line < lines; line++) {
        for (size_t i = 0; i < count; i++)
            print_cell(&columns[i], cell_at(&columns[i], rows, line).text, widths[i]);
    }
    free(widths);
}

bool cli_is_set(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);

    return value && !json_is_null(value) && !json_is_false(value);
}

void cli_print_members(const struct cli_column *columns, json_t *object)
{
    json_t *rows = json_array();
    const char *name;
    json_t *value;

    json_object_foreach(object, name, value)
        json_array_append_new(rows, json_pack("{ss sO}", "name", name, "value", value));
    cli_print_table(columns, rows);
    json_decref(rows);
}
