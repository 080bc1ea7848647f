#include "cli/commands.h"

#include "cli/check.h"
#include "cli/client.h"
#include "cli/route.h"
#include "cli/show.h"
#include "cs/alloc.h"
#include "cs/text.h"
#include "daemon/socket.h"

#include <stdio.h>
#include <string.h>
#include <sysexits.h>

/* As monitoring plugins have them. */
enum exit_status {
    ALL_IS_WELL = 0,
    SOMETHING_IS_WRONG = 1,
    NOT_MANAGING = 2,
};

enum {
    PATIENCE_SECONDS = 30,
    SWEEP_PATIENCE_SECONDS = 900,
    REAL_DIGITS = 9,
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

static const struct command {
    const char *name;
    const char *arguments;
    const char *help;
    size_t least_arguments;
    size_t most_arguments;
    void (*show)(json_t *answer);
    const char *good_if;                             /* a key that must be true, or NULL */
    enum exit_status (*judge)(const json_t *answer); /* NULL if that is all */
    json_t *(*offline)(const struct cli_options *options,
                       const char *argument); /* NULL if the daemon answers */
    unsigned patience;                        /* in seconds; 0 for the usual */
} commands[] = {
    {"status", "", "the role, the fabric's size and what is wrong", 0, 0, cli_show_status,
     .judge = judge_status},
    {"nodes", "[NODE]", "switches and hosts, with their LIDs", 0, 1, .show = cli_show_nodes},
    {"links", "[NODE]", "cables, with state, speed and MTU", 0, 1, .show = cli_show_links},
    {"lft", "SWITCH", "a switch's forwarding table", 1, 1, .show = cli_show_lft},
    {"path", "FROM TO", "the route between two nodes", 2, 2, cli_show_path, .good_if = "delivered"},
    {"counters", "", "the daemon's own event counters", 0, 0, .show = cli_show_counters},
    {"sweep", "", "sweep now, and show what each stage cost", 0, 0, cli_show_sweep,
     .judge = judge_sweep, .patience = SWEEP_PATIENCE_SECONDS},
    {"check", "[FILE]", "check a config file; needs no daemon", 0, 1, cli_show_check,
     .good_if = "valid", .offline = cli_check},
    {"route", "FABRIC", "route an ibnetdiscover file, and judge the result; needs no daemon", 1, 1,
     cli_show_route, .good_if = "sound", .offline = cli_route},
};

void cli_print_help(void)
{
    puts("Usage: fmctl [--run-dir DIR] [--json] COMMAND [ARGUMENT]...\n");
    for (size_t i = 0; i < CS_COUNT(commands); i++)
        printf("  %-9s%-9s %s\n", commands[i].name, commands[i].arguments, commands[i].help);
    puts("\nA node is named by its description or that description's first word, by a GUID or by\n"
         "a LID. NAME:2 means a host's second port.\n\n"
         "  --run-dir DIR   where the daemon's socket is (default " DAEMON_DEFAULT_RUN_DIR ")\n"
         "  --json          print JSON, for scripts\n"
         "  --without WHAT  for route: take out a SWITCH or a link, SWITCH:PORT; may be repeated\n"
         "  --help, --version\n\n"
         "Exit status: 0 all is well; 1 something is wrong; 2 fm is not running, or (for status)\n"
         "is not managing the fabric yet; 64 a mistake in the command line.");
}

static void print_json(const json_t *answer)
{
    json_dumpf(answer, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(REAL_DIGITS));
    putchar('\n');
}

static int fail(const struct cli_options *options, const char *message, int status)
{
    json_t *answer = json_pack("{ss}", "error", message);

    if (options->json)
        print_json(answer);
    fprintf(stderr, "fmctl: %s\n", message);
    json_decref(answer);
    return status;
}

static const struct command *find_command(const char *name, size_t arguments,
                                          struct cs_error *error)
{
    struct cs_nearest nearest = {.typed = name};

    for (size_t i = 0; i < CS_COUNT(commands); i++) {
        const struct command *command = &commands[i];

        cs_nearest_offer(&nearest, command->name);
        if (strcmp(name, command->name) != 0)
            continue;
        if (arguments >= command->least_arguments && arguments <= command->most_arguments)
            return command;
        cs_fail(error, "usage: fmctl %s %s%s", command->name, command->arguments,
                arguments > command->most_arguments && command->most_arguments
                    ? " (put a name that has spaces in quotes)"
                    : "");
        return NULL;
    }
    if (cs_nearest_is_close(&nearest))
        cs_fail(error, "there is no command \"%s\"; the nearest is \"%s\"", name, nearest.best);
    else
        cs_fail(error, "there is no command \"%s\"; fmctl --help lists them", name);
    return NULL;
}

static int present(const struct cli_options *options, const struct command *command, json_t *answer)
{
    const char *refusal = json_string_value(json_object_get(answer, "error"));

    if (refusal)
        return fail(options, refusal, SOMETHING_IS_WRONG);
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
    const struct command *command = find_command(words[0], count - 1, &error);
    json_t *answer;

    if (!command)
        return fail(options, error.message, EX_USAGE);
    if (options->without_count && command->offline != cli_route)
        return fail(options, "--without belongs to the command route", EX_USAGE);
    if (command->offline)
        answer = command->offline(options, words[1]);
    else
        answer = cli_ask(options->run_dir, words, count,
                         command->patience ? command->patience : PATIENCE_SECONDS, &error);
    if (!answer)
        return fail(options, error.message, NOT_MANAGING);

    int status = present(options, command, answer);
    json_decref(answer);
    return status;
}
