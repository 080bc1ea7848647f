/* cli/client.h - puts one question to the daemon. */
#ifndef FM_CLI_CLIENT_H
#define FM_CLI_CLIENT_H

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

struct cli_request {
    char *const *words;
    size_t count;
    const char *file; /* bytes that follow the words */
    size_t file_size;
};

json_t *cli_send(const char *run_dir, const struct cli_request *request, unsigned seconds,
                 struct cs_error *error);

#endif
