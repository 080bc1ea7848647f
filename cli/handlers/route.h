/* cli/handlers/route.h - `fmctl route`: routes a saved fabric as the daemon would, without one. */
#ifndef FM_CLI_HANDLERS_ROUTE_H
#define FM_CLI_HANDLERS_ROUTE_H

#include "cli/commands.h"

#include <jansson.h>

/* The answer has "error" if the file cannot be read or a name is wrong. */
json_t *cli_route(const struct cli_options *options, const char *path);

#endif
