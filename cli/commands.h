/* cli/commands.h - fmctl's commands: one table gives the parser, the help and the exit codes. */
#ifndef FM_CLI_COMMANDS_H
#define FM_CLI_COMMANDS_H

#include "cli/common/options.h"

#include <jansson.h>

/* 'arguments' end with NULL. Returns NULL if whoever was asked cannot be reached; an answer may
 * still hold an "error". */
typedef json_t *cli_action(const struct cli_options *options, char *const *arguments,
                           struct cs_error *error);

/* Prints the message, also as JSON if that is asked for, and returns 'status'. */
int cli_fail(const struct cli_options *options, const char *message, int status);
/* 'words' are the command and its arguments, and end with NULL. Returns the exit status. */
int cli_run(const struct cli_options *options, char *const *words, size_t count);

#endif
