/* cli/colour.h - colour for the words that tell good from bad, on a terminal only. */
#ifndef FM_CLI_COLOUR_H
#define FM_CLI_COLOUR_H

#include <stdbool.h>

/* What to print before and after a word; both are empty where it is to stay plain. */
struct cli_colour {
    const char *on;
    const char *off;
};

/* For a state or a severity, such as "Active" or "fault", on its way to stdout. */
struct cli_colour cli_colour_of(const char *word);

/* Whether a person is watching there, on a terminal that knows escape sequences. */
bool cli_is_terminal(int descriptor);

#endif
