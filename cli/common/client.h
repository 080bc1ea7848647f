/* cli/common/client.h - sends one request to the daemon. */
#ifndef FM_CLI_COMMON_CLIENT_H
#define FM_CLI_COMMON_CLIENT_H

#include "cli/common/options.h"

#include <jansson.h>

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

#endif
