/* cli/maintenance.h - fmctl's side of the commands of docs/operate/maintenance.md. */
#ifndef FM_CLI_MAINTENANCE_H
#define FM_CLI_MAINTENANCE_H

#include "cli/commands.h"

cli_action cli_cabling;

void cli_show_order(json_t *answer);
void cli_show_holds(json_t *answer);
void cli_show_cabling(json_t *answer);

#endif
