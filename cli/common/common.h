/* cli/common/common.h - what fmctl's handlers share: the options, asking the daemon, and printing.
 */
#ifndef FM_CLI_COMMON_COMMON_H
#define FM_CLI_COMMON_COMMON_H

#include "cs/clock.h"
#include "cs/error.h"

#include <jansson.h>
#include <stddef.h>
#include <time.h>

/* ---- options.c. Most options belong to certain commands only. ---- */

enum cli_option {
    CLI_WITHOUT,
    CLI_LANES,
    CLI_CONFIG,
    CLI_DRY_RUN,
    CLI_AFRESH,
    CLI_CONFIRM_WITHIN,
    CLI_CLEAR,
    CLI_FOLLOW,
    CLI_SINCE,
    CLI_SA,
    CLI_PORT,
    CLI_TIMEOUT,
    CLI_ID,
    CLI_PKEY,
    CLI_KEY,
    CLI_KEY_FILE,
    CLI_LEASE,
    CLI_EVERY,
    CLI_NODE_NAME_MAP,
    CLI_INSTANCE,
    /* Any command takes the rest. */
    CLI_RUN_DIR,
    CLI_JSON,
    CLI_HELP,
    CLI_VERSION,
    CLI_OPTIONS,
};

struct cli_option_text {
    const char *name;
    const char *value; /* "" if it takes none */
    const char *help;
};

extern const struct cli_option_text cli_option_texts[CLI_OPTIONS];

enum {
    CLI_KEY_SIZE = 16
};

struct cli_options {
    /* The text of each, the last time that it was given; "" if it takes none, and NULL if it was
     * not. CLI_RUN_DIR always has one. */
    const char *given[CLI_OPTIONS];
    uint64_t since_ms; /* since 1970 */

    cs_time confirm_within; /* 0 if not given */

    /* For `route`. */
    const char **without;
    size_t without_count;
    unsigned lanes; /* 0 if not given */

    /* For clients of the SA. */
    cs_time timeout;
    uint64_t id;
    uint16_t pkey; /* 0 if not given, like the next two */
    uint32_t lease;
    cs_time every;
    uint8_t key[CLI_KEY_SIZE];
};

static inline bool cli_has(const struct cli_options *options, enum cli_option option)
{
    return options->given[option] != NULL;
}

/* Reads on after a mistake, so that CLI_JSON is known. Leaves 'optind' at the first word. 'without'
 * must have room for 'argc' names. */
bool cli_read_options(int argc, char **argv, const char **without, struct cli_options *options,
                      struct cs_error *error);

/* A time ago ("90s", "2h", "3d"), a time of day, or a date with or without one. It is local unless
 * it ends in Z or an offset. The result is in milliseconds since 1970. */
bool cli_parse_since(const char *text, time_t now, uint64_t *since_ms, struct cs_error *error);

/* ---- client.c: one request to the daemon ---- */

enum {
    CLI_PATIENCE_SECONDS = 30,
    CLI_LONG_PATIENCE_SECONDS = 900, /* for what waits for a sweep */
};

/* One use of a command. */
struct cli_call {
    const struct cli_options *options;
    char *const *arguments; /* they end with NULL */
    unsigned patience;      /* how many seconds to wait for the daemon */
    struct cs_error *error;
};

/* 'words' are the request and its arguments, and end with NULL. NULL if the daemon gave no answer
 * in time; an answer may still hold the daemon's "error". */
json_t *cli_ask(const struct cli_call *call, char *const *words);

/* The daemon may be unable to see a user's file, so it gets the bytes. */
struct cli_file {
    const char *name;
    const char *content;
    size_t size;
};

/* The same, for a command whose argument is a file. */
json_t *cli_ask_about(const struct cli_call *call, const char *command, struct cli_file file);

/* ---- output.c: reading an answer, and printing it as cells, tables and colour ---- */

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
