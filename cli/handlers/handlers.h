/* cli/handlers/handlers.h - fmctl's handlers of the commands in daemon/protocol/commands.def. */
#ifndef FM_CLI_HANDLERS_HANDLERS_H
#define FM_CLI_HANDLERS_HANDLERS_H

#include "cli/common/common.h"

/* As monitoring plugins have them. */
enum cli_exit_status {
    CLI_EXIT_OK = 0,
    CLI_EXIT_PROBLEM = 1,
    CLI_EXIT_NOT_MANAGING = 2,
};

/* Gets a command's answer. Returns NULL if whoever was asked cannot be reached; an answer may still
 * hold an "error". */
typedef json_t *cli_action(const struct cli_call *call);
/* Prints an answer as text. */
typedef void cli_show(json_t *answer);
typedef enum cli_exit_status cli_judge(const json_t *answer);

cli_action cli_cabling, cli_check, cli_events, cli_explain, cli_export_graphviz,
    cli_export_ibnetdiscover, cli_export_slurm, cli_health, cli_import, cli_job_add, cli_plan,
    cli_rebalance, cli_reload, cli_resolve, cli_route, cli_service_delete, cli_service_keepalive,
    cli_service_list, cli_service_register;

cli_show cli_show_cabling, cli_show_check, cli_show_confirm, cli_show_counters, cli_show_events,
    cli_show_explanation, cli_show_export, cli_show_groups, cli_show_handover, cli_show_health,
    cli_show_holds, cli_show_import, cli_show_job_added, cli_show_job_removed, cli_show_jobs,
    cli_show_lft, cli_show_links, cli_show_nodes, cli_show_order, cli_show_partitions,
    cli_show_path, cli_show_plan, cli_show_qos, cli_show_rebalance, cli_show_reload,
    cli_show_resolve, cli_show_route, cli_show_services, cli_show_sms, cli_show_status,
    cli_show_sweep, cli_show_sweeps;

cli_judge cli_judge_status, cli_judge_sweep;

/* The lines for an answer's "problems". */
void cli_show_problems(const json_t *answer);
/* Its two parts, for answers that begin with what an earlier SM has left. */
void cli_show_inherited_problems(const json_t *answer);
void cli_show_other_problems(const json_t *answer);
/* The counts of switches and hosts. Leaves the line open. */
void cli_show_census(const json_t *answer);
void cli_show_warnings(const json_t *answer);

#endif
