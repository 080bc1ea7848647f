/* cli/handlers/import.h - `fmctl import`, which needs no daemon. */
#ifndef FM_CLI_HANDLERS_IMPORT_H
#define FM_CLI_HANDLERS_IMPORT_H

#include "cli/commands.h"

cli_action cli_import;
/* The XML goes to stdout, and the notes to stderr. */
void cli_show_import(json_t *answer);

#endif
