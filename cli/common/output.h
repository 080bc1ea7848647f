/* cli/common/output.h - what fmctl's handlers share to read an answer and print it: cells, tables
 * and colour. */
#ifndef FM_CLI_COMMON_OUTPUT_H
#define FM_CLI_COMMON_OUTPUT_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

struct cli_column {
    const char *heading;
    const char *key;
    bool is_number; /* aligned to the right */
};

struct cli_cell {
    char text[160];
};

/* A value as text; "-" for null. */
struct cli_cell cli_cell(const json_t *value);

/* 'columns' ends with an empty one. */
void cli_print_table(const struct cli_column *columns, const json_t *rows);

/* Prints an object's members as the rows of a table with the keys "name" and "value". */
void cli_print_members(const struct cli_column *columns, json_t *object);

/* Colour is for the words that tell good from bad, on a terminal only.
 * What to print before and after a word; both are empty where it is to stay plain. */
struct cli_colour {
    const char *on;
    const char *off;
};

/* For a state or a severity, such as "Active" or "fault", on its way to stdout. */
struct cli_colour cli_colour_of(const char *word);

/* Whether that is a terminal that knows escape sequences. */
bool cli_is_terminal(int descriptor);

/* The format of the word that starts a line. */
#define LABEL "%-12s"

/* The text of one member, for use within a statement. */
#define TEXT(object, key) cli_cell(json_object_get(object, key)).text

/* A string as it is: unlike a cell, neither cut short nor made safe to print. The answer's maker
 * has seen to the latter. */
static inline const char *cli_string_or(const json_t *object, const char *key,
                                        const char *otherwise)
{
    const char *text = json_string_value(json_object_get(object, key));

    return text ? text : otherwise;
}

static inline const char *cli_string(const json_t *object, const char *key)
{
    return cli_string_or(object, key, "");
}

/* Whether the member is there, and is neither null nor false. */
bool cli_is_set(const json_t *object, const char *key);

static inline bool cli_is_true(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

/* 0 if there is no such member. */
static inline uint64_t cli_number(const json_t *object, const char *key)
{
    return (uint64_t)json_integer_value(json_object_get(object, key));
}

static inline double cli_real(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

/* An answer that fmctl makes itself, to fail with the status 1. */
static inline json_t *cli_refusal(const char *message)
{
    return json_pack("{ss}", "error", message);
}

#endif
