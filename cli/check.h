/* cli/check.h - `fmctl check`: reads a config file as the daemon would, without one. */
#ifndef FM_CLI_CHECK_H
#define FM_CLI_CHECK_H

#include "cli/commands.h"

#include <jansson.h>

/* NULL stands for the default file. */
json_t *cli_check(const struct cli_options *options, const char *path);

#endif
