/* cli/handlers/health.h - `fmctl health`, `explain` and `sweeps`. */
#ifndef FM_CLI_HANDLERS_HEALTH_H
#define FM_CLI_HANDLERS_HEALTH_H

#include "cli/commands.h"

cli_action cli_health, cli_explain;

void cli_show_health(json_t *answer);
void cli_show_explanation(json_t *answer);
void cli_show_sweeps(json_t *answer);

#endif
