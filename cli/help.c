#include "cli/commands.h"

#include "cs/alloc.h"
#include "cs/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sysexits.h>

enum {
    HELP_COLUMN = 34,
    GAP = 2, /* scripts split a row there */
};

static const char *const topics[CLI_TOPICS] = {
    [CLI_TOPIC_ANSWERS] = "Commands that answer questions",
    [CLI_TOPIC_LISTINGS] = "Commands that list things",
    [CLI_TOPIC_CHANGES] = "Commands for making changes",
    [CLI_TOPIC_MAINTENANCE] = "Commands for work on cables and switches",
    [CLI_TOPIC_JOBS] = "Commands for a scheduler",
    [CLI_TOPIC_SERVICES] = "Commands for services",
    [CLI_TOPIC_FILES] = "Commands for files",
};

static const char closing[] =
    "\nExamples:\n"
    "  fmctl status\n"
    "      Is all well?\n"
    "  fmctl health\n"
    "      What needs a person, and what should be done?\n"
    "  fmctl explain node17 node240\n"
    "      Does the one reach the other, and if not, why?\n"
    "  fmctl export --help\n"
    "      Each command has its own help, with its options and examples.\n"
    "\nNames:\n"
    "  A node is named by its description or that description's first word, by a GUID or by a\n"
    "  LID. NAME:2 means its second port, and the link there.\n"
    "\nExit status:\n"
    "  0   All is well.\n"
    "  1   Something is wrong with what was asked about, or the request was refused.\n"
    "  2   fm or the SA cannot be reached, or (for status) fm is not managing the fabric yet.\n"
    "  64  A mistake in the command line.\n"
    "  74  The output could not be written.\n";

static void print_row(const char *prefix, const char *name, const char *arguments, const char *help)
{
    int width = printf("  %s%s%s%s", prefix, name, *arguments ? " " : "", arguments);

    printf("%*s%s\n", CS_MAX(HELP_COLUMN - width, GAP), "", help);
}

/* Those of the set, and those that any command takes. */
static void print_options(uint64_t own)
{
    puts("\nOptions:");
    for (enum cli_option option = 0; option < CLI_OPTIONS; option++) {
        const struct cli_option_text *text = &cli_option_texts[option];

        if (option >= CLI_RUN_DIR || (own >> option & 1))
            print_row("--", text->name, text->value, text->help);
    }
}

static void print_overview(void)
{
    puts("Usage: fmctl [--run-dir DIR] [--json] COMMAND [ARGUMENT]...");
    for (enum cli_topic topic = 0; topic < CLI_TOPICS; topic++) {
        printf("\n%s:\n", topics[topic]);
        for (const struct cli_command *command = cli_commands; command->name; command++) {
            if (command->topic == topic)
                print_row("", command->name, command->arguments, command->help);
        }
    }
    print_options(0);
    fputs(closing, stdout);
}

static void print_command(const struct cli_command *command)
{
    printf("Usage: fmctl %s%s%s\n  %s\n", command->name, *command->arguments ? " " : "",
           command->arguments, command->help);
    print_options(command->options);
    for (size_t i = 0; i < CLI_MOST_EXAMPLES && command->examples[i].arguments; i++) {
        const char *arguments = command->examples[i].arguments;

        printf("%s  fmctl %s%s%s\n      %s\n", i ? "" : "\nExamples:\n", command->name,
               *arguments ? " " : "", arguments, command->examples[i].purpose);
    }
}

/* What follows 'word' in a command's name: its second word, or "". NULL if it begins otherwise. */
static const char *after(const char *name, const char *word)
{
    size_t length = strcspn(name, " ");

    if (strlen(word) != length || strncmp(word, name, length) != 0)
        return NULL;
    return name[length] ? name + length + 1 : "";
}

/* Lists the second words that can follow 'word'. False if there are none. */
static bool explain_family(const char *word, struct cs_error *error)
{
    char choices[sizeof(error->message)] = "";

    for (const struct cli_command *command = cli_commands; command->name; command++) {
        const char *second = after(command->name, word);
        size_t used = strlen(choices);

        if (second)
            snprintf(choices + used, sizeof(choices) - used, "%s%s", used ? "|" : "", second);
    }
    cs_fail(error, "usage: fmctl %s %s; fmctl %s --help says more", word, choices, word);
    return choices[0] != '\0';
}

void cli_explain_unknown(char *const *words, struct cs_error *error)
{
    struct cs_nearest nearest = {.typed = words[0]};
    const char *meant = NULL;

    if (explain_family(words[0], error))
        return;
    for (const struct cli_command *command = cli_commands; command->name; command++) {
        char *first = cs_format("%.*s", (int)strcspn(command->name, " "), command->name);

        cs_nearest_offer(&nearest, first);
        if (nearest.best == first) {
            meant = command->name;
            nearest.best = meant; /* it must outlive 'first' */
        }
        free(first);
    }
    if (meant && cs_nearest_is_close(&nearest))
        cs_fail(error, "there is no command \"%s\"; the nearest is \"%.*s\"", words[0],
                (int)strcspn(meant, " "), meant);
    else
        cs_fail(error, "there is no command \"%s\"; fmctl --help lists them", words[0]);
}

int cli_help(char *const *words)
{
    struct cs_error error;
    bool found = false;

    if (!words[0]) {
        print_overview();
        return EXIT_SUCCESS;
    }
    for (const struct cli_command *command = cli_commands; command->name; command++) {
        const char *second = after(command->name, words[0]);

        if (!second || (*second && words[1] && strcmp(words[1], second) != 0))
            continue;
        if (found)
            putchar('\n');
        print_command(command);
        found = true;
    }
    if (found)
        return EXIT_SUCCESS;
    cli_explain_unknown(words, &error);
    fprintf(stderr, "fmctl: %s\n", error.message);
    return EX_USAGE;
}

static void suggest_option(const char *word)
{
    char *typed = cs_format("%.*s", (int)strcspn(word, "="), word);
    struct cs_nearest nearest = {.typed = typed};
    bool is_known = false;

    for (enum cli_option option = 0; option < CLI_OPTIONS; option++) {
        const char *name = cli_option_texts[option].name;

        is_known |= strncmp(name, typed, strlen(typed)) == 0;
        cs_nearest_offer(&nearest, name);
    }
    if (!is_known && cs_nearest_is_close(&nearest))
        fprintf(stderr, "Did you mean --%s?\n", nearest.best);
    free(typed);
}

void cli_help_with_options(char *const *words)
{
    for (; *words; words++) {
        if (strncmp(*words, "--", 2) == 0)
            suggest_option(*words + 2);
    }
    fputs("Try 'fmctl --help'.\n", stderr);
}
