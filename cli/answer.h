/* cli/answer.h - picks the members of an answer out for printing. */
#ifndef FM_CLI_ANSWER_H
#define FM_CLI_ANSWER_H

#include "cli/common/output.h"

#include <jansson.h>

/* The format of the word that starts a line. */
#define LABEL "%-12s"

/* The text of one member, for use within a statement. */
#define TEXT(object, key) cli_cell(json_object_get(object, key)).text

/* A string as it is: unlike a cell, neither cut short nor made safe to print. The answer's maker
 * has seen to the latter. */
static inline const char *cli_string_or(const json_t *object, const char *key,
                                        const char *otherwise)
{
    const char *text = json_string_value(json_object_get(object, key));

    return text ? text : otherwise;
}

static inline const char *cli_string(const json_t *object, const char *key)
{
    return cli_string_or(object, key, "");
}

#endif
