/* cli/common/options.h - fmctl's options. Most belong to certain commands only. */
#ifndef FM_CLI_COMMON_OPTIONS_H
#define FM_CLI_COMMON_OPTIONS_H

#include "cs/clock.h"
#include "cs/error.h"

#include <stddef.h>
#include <time.h>

enum cli_option {
    CLI_WITHOUT,
    CLI_LANES,
    CLI_CONFIG,
    CLI_DRY_RUN,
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

#endif
