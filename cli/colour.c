#include "cli/colour.h"

#include "cs/alloc.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define RED "\033[1;31m"
#define GREEN "\033[32m"
#define YELLOW "\033[33m"
#define PLAIN "\033[0m"

static const struct {
    const char *word;
    const char *colour;
} colours[] = {
    {"healthy", GREEN},  {"active", GREEN}, {"starting", YELLOW}, {"notice", YELLOW},
    {"warning", YELLOW}, {"init", YELLOW},  {"armed", YELLOW},    {"degraded", RED},
    {"down", RED},       {"fault", RED},    {"error", RED},
};

bool cli_is_terminal(int descriptor)
{
    const char *kind = getenv("TERM");

    return kind && strcmp(kind, "dumb") != 0 && isatty(descriptor);
}

static bool wants_colour(void)
{
    const char *refusal = getenv("NO_COLOR");

    return !(refusal && *refusal) && cli_is_terminal(STDOUT_FILENO);
}

struct cli_colour cli_colour_of(const char *word)
{
    for (size_t i = 0; i < CS_COUNT(colours); i++) {
        if (strcasecmp(word, colours[i].word) == 0 && wants_colour())
            return (struct cli_colour){colours[i].colour, PLAIN};
    }
    return (struct cli_colour){"", ""};
}
