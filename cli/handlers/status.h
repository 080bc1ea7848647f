/* cli/handlers/status.h - each command's answer as a person reads it. */
#ifndef FM_CLI_HANDLERS_STATUS_H
#define FM_CLI_HANDLERS_STATUS_H

#include <jansson.h>

void cli_show_status(json_t *answer);
void cli_show_sweep(json_t *answer);
void cli_show_counters(json_t *answer);
void cli_show_nodes(json_t *answer);
void cli_show_links(json_t *answer);
void cli_show_lft(json_t *answer);
void cli_show_path(json_t *answer);
void cli_show_check(json_t *answer);
void cli_show_route(json_t *answer);
void cli_show_rebalance(json_t *answer);
void cli_show_groups(json_t *answer);
void cli_show_partitions(json_t *answer);
void cli_show_qos(json_t *answer);
void cli_show_services(json_t *answer);
void cli_show_resolve(json_t *answer);

/* The lines for an answer's "problems". */
void cli_show_problems(const json_t *answer);
/* Its two parts, for answers that begin with what an earlier SM has left. */
void cli_show_inherited_problems(const json_t *answer);
void cli_show_other_problems(const json_t *answer);

#endif
