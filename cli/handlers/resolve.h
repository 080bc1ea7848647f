/* cli/handlers/resolve.h - `fmctl resolve`: names to LIDs and paths, by the daemon or by the SA. */
#ifndef FM_CLI_HANDLERS_RESOLVE_H
#define FM_CLI_HANDLERS_RESOLVE_H

#include "cli/commands.h"

/* The name "-" stands for the lines of the standard input. */
cli_action cli_resolve;

#endif
