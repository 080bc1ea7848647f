/* cli/common/client.h - sends one request to the daemon. */
#ifndef FM_CLI_COMMON_CLIENT_H
#define FM_CLI_COMMON_CLIENT_H

#include "cs/error.h"

#include <jansson.h>

enum {
    CLI_PATIENCE_SECONDS = 30,
    CLI_LONG_PATIENCE_SECONDS = 900, /* for what waits for a sweep */
};

/* 'words' are the command and its arguments. NULL if the daemon gave no answer within 'seconds';
 * an answer may still hold the daemon's "error". */
json_t *cli_ask(const char *run_dir, char *const *words, size_t count, unsigned seconds,
                struct cs_error *error);

/* The daemon may be unable to see a user's file, so it gets the bytes. */
struct cli_file {
    const char *name;
    const char *content;
    size_t size;
};

/* The same, for a command whose argument is a file. */
json_t *cli_ask_about(const char *run_dir, const char *command, struct cli_file file,
                      unsigned seconds, struct cs_error *error);

#endif
