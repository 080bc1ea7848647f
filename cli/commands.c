#include "cli/commands.h"

#include "cli/change.h"
#include "cli/check.h"
#include "cli/common/client.h"
#include "cli/handlers/events.h"
#include "cli/handlers/export.h"
#include "cli/handlers/health.h"
#include "cli/handlers/import.h"
#include "cli/handlers/maintenance.h"
#include "cli/handlers/resolve.h"
#include "cli/handlers/route.h"
#include "cli/handlers/service.h"
#include "cli/handlers/status.h"
#include "cli/help.h"
#include "cli/progress.h"
#include "cli/show_managers.h"
#include "cli/synopsis.h"
#include "cs/alloc.h"
#include "daemon/protocol/records.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sysexits.h>

/* As monitoring plugins have them. */
enum exit_status {
    ALL_IS_WELL = 0,
    SOMETHING_IS_WRONG = 1,
    NOT_MANAGING = 2,
};

static bool says(const json_t *answer, const char *key, const char *word)
{
    const char *text = json_string_value(json_object_get(answer, key));

    return text && strcmp(text, word) == 0;
}

static enum exit_status judge_status(const json_t *answer)
{
    if (says(answer, "health", "healthy"))
        return ALL_IS_WELL;
    return says(answer, "health", "degraded") ? SOMETHING_IS_WRONG : NOT_MANAGING;
}

static enum exit_status judge_sweep(const json_t *answer)
{
    const json_t *problem;
    size_t i;

    json_array_foreach(json_object_get(answer, "problems"), i, problem) {
        if (says(problem, "severity", "fault"))
            return SOMETHING_IS_WRONG;
    }
    return ALL_IS_WELL;
}

static json_t *rebalance(const struct cli_options *options, char *const *arguments,
                         struct cs_error *error)
{
    char *request = cli_has(options, CLI_DRY_RUN) ? "rebalance-dry-run" : "rebalance";

    (void)arguments;
    return cli_ask(options->run_dir, &request, 1, CLI_LONG_PATIENCE_SECONDS, error);
}

#define OPTION(name) (1U << CLI_##name)
#define ORDER 1, 1, cli_show_order, .patience = CLI_LONG_PATIENCE_SECONDS
#define OF_SA_CLIENTS (OPTION(SA) | OPTION(PORT) | OPTION(TIMEOUT))
#define OF_SERVICES \
    (OPTION(PORT) | OPTION(TIMEOUT) | OPTION(ID) | OPTION(PKEY) | OPTION(KEY) | OPTION(KEY_FILE))

static const struct command {
    const char *name; /* one word or two */
    const char *arguments;
    const char *help;
    size_t least_arguments;
    size_t most_arguments;
    void (*show)(json_t *answer);
    const char *good_if;                             /* a key that must be true, or NULL */
    enum exit_status (*judge)(const json_t *answer); /* NULL if that is all */
    /* If it has neither of the next two, its words go to the daemon. */
    json_t *(*offline)(const struct cli_options *options, const char *argument);
    cli_action *act;
    unsigned patience; /* in seconds; 0 for the usual, and then no progress is shown */
    unsigned options;  /* that belong to it */
    bool takes_pair;   /* two arguments or none */
} commands[] = {
    {"status", "", "the role, the fabric's size and what is wrong", 0, 0, cli_show_status,
     .judge = judge_status},
    {"health", "", "what needs a person, the gravest first, and what to do", 0, 0, cli_show_health,
     .good_if = "healthy", .act = cli_health, .options = OPTION(CLEAR)},
    {"explain", "NODE [OTHER]", "why a node is not Active; or whether it reaches another", 1, 2,
     cli_show_explanation, .good_if = "works", .act = cli_explain, .options = OPTION(PKEY)},
    {"events", "", "what has changed, in words", 0, 0, cli_show_events, .act = cli_events,
     .options = OPTION(FOLLOW) | OPTION(SINCE)},
    {"sweeps", "", "the last sweeps, with the reason and cost of each", 0, 0,
     .show = cli_show_sweeps},
    {"nodes", "[NODE]", "switches and hosts, with their LIDs", 0, 1, .show = cli_show_nodes},
    {"links", "[NODE]", "cables, with state, speed and MTU", 0, 1, .show = cli_show_links},
    {"lft", "SWITCH", "a switch's forwarding table", 1, 1, .show = cli_show_lft},
    {"path", "FROM TO", "the route between two nodes", 2, 2, cli_show_path, .good_if = "delivered"},
    {"resolve", "NAME...", "the LID and path of hosts, GUIDs, GIDs or services", 1, SIZE_MAX,
     cli_show_resolve, .good_if = "resolved", .act = cli_resolve, .options = OF_SA_CLIENTS},
    {"groups", "[GROUP]", "multicast groups and groups of ports; or one's members", 0, 1,
     .show = cli_show_groups},
    {"partitions", "[PARTITION]", "partitions as the ports hold them; or one's members", 0, 1,
     .show = cli_show_partitions},
    {"qos", "[FROM TO]", "service classes; and the SL, VL and share between two hosts", 0, 2,
     .show = cli_show_qos, .takes_pair = true},
    {"service list", "", "the registered services", 0, 0, cli_show_services,
     .act = cli_service_list, .options = OF_SA_CLIENTS},
    {"service register", "NAME", "register a service of this host with the SA", 1, 1,
     cli_show_services, .act = cli_service_register, .options = OF_SERVICES | OPTION(LEASE)},
    {"service keepalive", "NAME", "renew its lease", 1, 1, cli_show_services,
     .act = cli_service_keepalive, .options = OF_SERVICES | OPTION(LEASE) | OPTION(EVERY)},
    {"service delete", "NAME", "withdraw it", 1, 1, cli_show_services, .act = cli_service_delete,
     .options = OF_SERVICES},
    {"sms", "", "the subnet's managers, and how ready each standby is", 0, 0, cli_show_sms,
     .patience = CLI_LONG_PATIENCE_SECONDS},
    {"handover", "[NODE]", "make a standby master: the one on NODE, or the best", 0, 1,
     cli_show_handover, .patience = CLI_LONG_PATIENCE_SECONDS},
    {"counters", "", "the daemon's own event counters", 0, 0, .show = cli_show_counters},
    {"sweep", "", "sweep now, and show what each stage cost", 0, 0, cli_show_sweep,
     .judge = judge_sweep, .patience = CLI_LONG_PATIENCE_SECONDS},
    {"rebalance", "", "move the routes back to balance now", 0, 0, cli_show_rebalance,
     .act = rebalance, .patience = CLI_LONG_PATIENCE_SECONDS, .options = OPTION(DRY_RUN)},
    {"check", "[FILE]", "check a config file; needs no daemon", 0, 1, cli_show_check,
     .good_if = "valid", .offline = cli_check},
    {"import", "FILE...", "turn OpenSM's or opa-fm's files into an fm.xml; needs no daemon", 1,
     SIZE_MAX, cli_show_import, .act = cli_import, .options = OPTION(INSTANCE)},
    {"plan", "[FILE]", "show what a config would change; writes nothing", 0, 1, cli_show_plan,
     .good_if = "reloadable", .act = cli_plan, .patience = CLI_LONG_PATIENCE_SECONDS},
    {"reload", "", "apply the config file, whole or not at all", 0, 0, cli_show_reload,
     .good_if = "applied", .act = cli_reload, .patience = CLI_LONG_PATIENCE_SECONDS,
     .options = OPTION(CONFIRM_WITHIN)},
    {"confirm", "", "keep a reload that would be rolled back", 0, 0, .show = cli_show_confirm},
    {"drain", "LINK|SWITCH", "move the routes off it, unless hosts would be cut off", ORDER},
    {"undrain", "LINK|SWITCH", "let routes use it again", ORDER},
    {"port disable", "LINK", "move the routes off it, and keep it down", ORDER},
    {"port enable", "LINK", "let it come up again", ORDER},
    {"port bounce", "LINK", "move the routes off it, and have it train again", ORDER},
    {"release", "LINK|NODE", "end a hold for flapping, traps or a spoofed GUID", ORDER},
    {"adaptive-routing off", "", "end what an earlier SM left on, by a vendor's Set", 0, 0,
     cli_show_order, .patience = CLI_LONG_PATIENCE_SECONDS},
    {"holds", "", "what is held out, and why", 0, 0, .show = cli_show_holds},
    {"cabling", "[FABRIC]", "compare the cables with the plan, or with a dump", 0, 1,
     cli_show_cabling, .good_if = "matches", .act = cli_cabling},
    {"route", "FABRIC", "route an ibnetdiscover file, and judge the result; needs no daemon", 1, 1,
     cli_show_route, .good_if = "sound", .offline = cli_route,
     .options = OPTION(WITHOUT) | OPTION(LANES) | OPTION(CONFIG)},
    {"export ibnetdiscover", "[FABRIC]", "the live fabric, or a dump, as ibnetdiscover prints it",
     0, 1, cli_show_export, .act = cli_export_ibnetdiscover, .options = OPTION(NODE_NAME_MAP)},
    {"export graphviz", "[FABRIC]", "the live fabric, or a dump, for Graphviz", 0, 1,
     cli_show_export, .act = cli_export_graphviz, .options = OPTION(NODE_NAME_MAP)},
    {"export slurm", "[FABRIC]", "the live fabric, or a dump, as Slurm's topology.conf", 0, 1,
     cli_show_export, .act = cli_export_slurm, .options = OPTION(NODE_NAME_MAP)},
};

struct cli_synopsis cli_command_synopsis(size_t index)
{
    if (index >= CS_COUNT(commands))
        return (struct cli_synopsis){0};

    const struct command *command = &commands[index];
    return (struct cli_synopsis){command->name, command->arguments, command->help,
                                 command->options};
}

static void print_json(const json_t *answer)
{
    json_dumpf(answer, stdout, JSON_INDENT(2) | DAEMON_JSON_PRECISION);
    putchar('\n');
}

int cli_fail(const struct cli_options *options, const char *message, int status)
{
    json_t *answer = json_pack("{ss}", "error", message);

    if (options->json)
        print_json(answer);
    fprintf(stderr, "fmctl: %s\n", message);
    json_decref(answer);
    return status;
}

static size_t words_in(const struct command *command)
{
    return strchr(command->name, ' ') ? 2 : 1;
}

static const struct command *find_command(char *const *words, struct cs_error *error)
{
    char *both = cs_format("%s %s", words[0], words[1] ? words[1] : "");
    const struct command *found = NULL;

    for (size_t i = 0; i < CS_COUNT(commands); i++) {
        if (strcmp(words_in(&commands[i]) == 1 ? words[0] : both, commands[i].name) == 0)
            found = &commands[i];
    }
    free(both);
    if (!found)
        cli_explain_unknown(words, error);
    return found;
}

static bool check_usage(const struct cli_options *options, const struct command *command,
                        size_t arguments, struct cs_error *error)
{
    bool is_half_a_pair = command->takes_pair && arguments == 1;

    if (arguments < command->least_arguments || arguments > command->most_arguments ||
        is_half_a_pair)
        return cs_fail(error, "usage: fmctl %s %s%s", command->name, command->arguments,
                       arguments > command->most_arguments && command->most_arguments
                           ? " (put a name that has spaces in quotes)"
                           : "");
    for (enum cli_option option = 0; option < CLI_RUN_DIR; option++) {
        const struct command *owner = commands;

        if (!cli_has(options, option) || (command->options >> option & 1))
            continue;
        while (!(owner->options >> option & 1))
            owner++;
        return cs_fail(error, "--%s belongs to the command %s, not to %s", cli_option_name(option),
                       owner->name, command->name);
    }
    if (options->every && options->lease && options->every >= options->lease * CS_SECOND)
        return cs_fail(error, "--every must be shorter than --lease");
    return true;
}

static int present(const struct cli_options *options, const struct command *command, json_t *answer)
{
    const char *refusal = json_string_value(json_object_get(answer, "error"));

    if (refusal)
        return cli_fail(options, refusal, SOMETHING_IS_WRONG);
    if (options->json)
        print_json(answer);
    else
        command->show(answer);
    if (command->good_if && !json_is_true(json_object_get(answer, command->good_if)))
        return SOMETHING_IS_WRONG;
    return (int)(command->judge ? command->judge(answer) : ALL_IS_WELL);
}

int cli_run(const struct cli_options *options, char *const *words, size_t count)
{
    struct cs_error error;
    const struct command *command = find_command(words, &error);
    json_t *answer;

    if (!command || !check_usage(options, command, count - words_in(command), &error))
        return cli_fail(options, error.message, EX_USAGE);

    struct cli_progress *progress = NULL;
    if (command->patience || command->offline)
        progress = cli_progress_start(command->name, command->offline ? NULL : options->run_dir);
    if (command->offline)
        answer = command->offline(options, words[1]);
    else if (command->act)
        answer = command->act(options, words + words_in(command), &error);
    else
        answer = cli_ask(options->run_dir, words, count,
                         command->patience ? command->patience : CLI_PATIENCE_SECONDS, &error);
    cli_progress_stop(progress);
    if (!answer)
        return cli_fail(options, error.message, NOT_MANAGING);

    int status = present(options, command, answer);
    json_decref(answer);
    return status;
}
