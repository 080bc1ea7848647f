/* cli/synopsis.h - what the tables of commands and options tell the help about their rows. */
#ifndef FM_CLI_SYNOPSIS_H
#define FM_CLI_SYNOPSIS_H

#include "cli/common/options.h"

#include <stdint.h>

struct cli_synopsis {
    const char *name; /* NULL past the end of the table */
    const char *arguments;
    const char *help;
    uint64_t options; /* of a command: a bit for each enum cli_option that belongs to it */
};

struct cli_synopsis cli_command_synopsis(size_t index);
struct cli_synopsis cli_option_synopsis(enum cli_option option);

#endif
