/* cli/commands.h - fmctl's commands: one table gives the parser, the help and the exit codes. */
#ifndef FM_CLI_COMMANDS_H
#define FM_CLI_COMMANDS_H

#include <stdbool.h>
#include <stddef.h>

struct cli_options {
    const char *run_dir;
    bool json;
    const char **without; /* for `route` */
    size_t without_count;
};

void cli_print_help(void);
/* 'words' are the command and its arguments, and end with NULL. Returns the exit status. */
int cli_run(const struct cli_options *options, char *const *words, size_t count);

#endif
