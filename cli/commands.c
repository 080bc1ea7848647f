#include "cli/commands.h"

#include "cli/common/common.h"
#include "daemon/protocol/records.h"
#include "daemon/protocol/socket.h"

#include <stdio.h>
#include <sysexits.h>

#define EXAMPLES(...) .examples = {__VA_ARGS__},
#define FMCTL(...) .show = __VA_ARGS__
#define FM(...)
#define REQUEST(...)
#define COMMAND(words, synopsis, heading, summary, ...) \
    {.name = (words),                                   \
     .arguments = (synopsis),                           \
     .topic = CLI_TOPIC_##heading,                      \
     .help = (summary),                                 \
     __VA_ARGS__},

const struct cli_command cli_commands[] = {
#include "daemon/protocol/commands.def"
    {0},
};

static void print_json(const json_t *answer)
{
    json_dumpf(answer, stdout, JSON_INDENT(2) | DAEMON_JSON_PRECISION);
    putchar('\n');
}

int cli_fail(const struct cli_options *options, const char *message, int status)
{
    json_t *answer = cli_refusal(message);

    if (cli_has(options, CLI_JSON))
        print_json(answer);
    fprintf(stderr, "fmctl: %s\n", message);
    json_decref(answer);
    return status;
}

static bool check_usage(const struct cli_options *options, const struct cli_command *command,
                        size_t arguments, struct cs_error *error)
{
    struct daemon_usage usage = daemon_usage_of(command->arguments);

    if (!daemon_usage_allows(usage, arguments, 0))
        return cs_fail(
            error, "usage: fmctl %s %s%s", command->name, command->arguments,
            arguments > usage.most && usage.most ? " (put a name that has spaces in quotes)" : "");
    for (enum cli_option option = 0; option < CLI_RUN_DIR; option++) {
        const struct cli_command *owner = cli_commands;

        if (!cli_has(options, option) || (command->options >> option & 1))
            continue;
        while (!(owner->options >> option & 1))
            owner++;
        return cs_fail(error, "--%s belongs to the command %s, not to %s",
                       cli_option_texts[option].name, owner->name, command->name);
    }
    if (options->every && options->lease && options->every >= options->lease * CS_SECOND)
        return cs_fail(error, "--every must be shorter than --lease");
    return true;
}

static int present(const struct cli_options *options, const struct cli_command *command,
                   json_t *answer)
{
    const char *refusal = json_string_value(json_object_get(answer, "error"));

    if (refusal)
        return cli_fail(options, refusal, CLI_EXIT_PROBLEM);
    if (cli_has(options, CLI_JSON))
        print_json(answer);
    else
        command->show(answer);
    if (command->good_if && !cli_is_true(answer, command->good_if))
        return CLI_EXIT_PROBLEM;
    return (int)(command->judge ? command->judge(answer) : CLI_EXIT_OK);
}

int cli_run(const struct cli_options *options, char *const *words, size_t count)
{
    struct cs_error error;
    const struct cli_command *command = cli_commands;
    size_t named = 0;

    while (command->name && !(named = daemon_match_name(command->name, words[0], words[1])))
        command++;
    if (!named)
        cli_explain_unknown(words, &error);
    if (!named || !check_usage(options, command, count - named, &error))
        return cli_fail(options, error.message, EX_USAGE);

    struct cli_call call = {options, words + named,
                            command->patience ? command->patience : CLI_PATIENCE_SECONDS, &error};
    struct cli_progress *progress = cli_progress_start(command, options);
    json_t *answer = command->act ? command->act(&call) : cli_ask(&call, words);
    cli_progress_stop(progress);
    if (!answer)
        return cli_fail(options, error.message, CLI_EXIT_NOT_MANAGING);

    int status = present(options, command, answer);
    json_decref(answer);
    return status;
}
