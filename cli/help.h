/* cli/help.h - fmctl's help. The man page and the completion are made from what it prints. */
#ifndef FM_CLI_HELP_H
#define FM_CLI_HELP_H

#include "cs/error.h"

/* Describes the commands that begin with 'words', which end with NULL; all of fmctl if there are
 * none. Returns the exit status. */
int cli_help(char *const *words);

/* Says what 'words', which are no command, may have meant. */
void cli_explain_unknown(char *const *words, struct cs_error *error);

/* Follows getopt's complaint about an option among 'words' with the likely remedy. */
void cli_help_with_options(char *const *words);

#endif
