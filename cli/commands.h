/* cli/commands.h - fmctl's table of commands, and what reads it: running one, and the help. The
 * man page and the completion are made from what the help prints. */
#ifndef FM_CLI_COMMANDS_H
#define FM_CLI_COMMANDS_H

#include "cli/handlers/handlers.h"

enum cli_topic {
    CLI_TOPIC_ANSWERS,
    CLI_TOPIC_LISTINGS,
    CLI_TOPIC_CHANGES,
    CLI_TOPIC_MAINTENANCE,
    CLI_TOPIC_JOBS,
    CLI_TOPIC_SERVICES,
    CLI_TOPIC_FILES,
    CLI_TOPICS,
};

enum {
    CLI_MOST_EXAMPLES = 3
};

/* fmctl's half of a row of daemon/protocol/commands.def. */
struct cli_command {
    const char *name;
    const char *arguments;
    const char *help;
    struct {
        const char *arguments; /* NULL past the last */
        const char *purpose;
    } examples[CLI_MOST_EXAMPLES];
    cli_show *show;
    cli_action *act;     /* without one, the command's words go to the daemon */
    const char *good_if; /* a key that must be true for the exit status 0, or NULL */
    cli_judge *judge;    /* gives the exit status otherwise; NULL for 0 */
    unsigned patience;   /* in seconds; 0 for the usual, and then no progress is shown */
    unsigned options;    /* a bit for each enum cli_option that belongs to it */
    enum cli_topic topic;
    bool offline; /* progress is shown without asking the daemon */
};

/* The last has no name. */
extern const struct cli_command cli_commands[];

/* Prints the message, also as JSON if that is asked for, and returns 'status'. */
int cli_fail(const struct cli_options *options, const char *message, int status);
/* 'words' are the command and its arguments, and end with NULL. Returns the exit status. */
int cli_run(const struct cli_options *options, char *const *words, size_t count);

/* Describes the commands that begin with 'words', which end with NULL; all of fmctl if there are
 * none. Returns the exit status. */
int cli_help(char *const *words);

/* Says what 'words', which are no command, may have meant. */
void cli_explain_unknown(char *const *words, struct cs_error *error);

/* Follows getopt's complaint about an option among 'words' with the likely remedy. */
void cli_help_with_options(char *const *words);

/* A line on the terminal that shows that long work is going on. */
struct cli_progress;

/* It appears after a second, if the command may take long and stderr is a terminal. It names the
 * stage that the daemon is at, if that is asked. Nothing else may print until it is stopped. */
struct cli_progress *cli_progress_start(const struct cli_command *command,
                                        const struct cli_options *options);
/* Wipes the line. Accepts NULL. */
void cli_progress_stop(struct cli_progress *progress);

#endif
