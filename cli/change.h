/* cli/change.h - fmctl plan, reload and confirm. */
#ifndef FM_CLI_CHANGE_H
#define FM_CLI_CHANGE_H

#include "cli/commands.h"

cli_action cli_plan, cli_reload;

void cli_show_plan(json_t *answer);
void cli_show_reload(json_t *answer);
void cli_show_confirm(json_t *answer);

#endif
