/* cli/handlers/export.h - the fabric for other programs, from the daemon or from a dump. */
#ifndef FM_CLI_HANDLERS_EXPORT_H
#define FM_CLI_HANDLERS_EXPORT_H

#include "cli/commands.h"

cli_action cli_export_ibnetdiscover, cli_export_graphviz, cli_export_slurm;
void cli_show_export(json_t *answer);

#endif
