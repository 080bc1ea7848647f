/* Other managers' ways to name nodes, as patterns for a <Description>. */
#include "import/private.h"

#include "cs/alloc.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"

enum {
    MOST_PATTERNS = 1024,
    MOST_DIGITS = 9,
    LONGEST_ESCAPE = 3,
};

static void escape(char letter, char text[LONGEST_ESCAPE + 1])
{
    if (letter == '\\')
        snprintf(text, LONGEST_ESCAPE + 1, "\\\\");
    else if (strchr("*?[", letter))
        snprintf(text, LONGEST_ESCAPE + 1, "[%c]", letter);
    else
        snprintf(text, LONGEST_ESCAPE + 1, "%c", letter);
}

char *import_literal_pattern(const char *text)
{
    char *pattern = cs_alloc(strlen(text) * LONGEST_ESCAPE + 1, 1);

    for (char *end = pattern; *text; end += strlen(end))
        escape(*text++, end);
    return pattern;
}

struct expansion {
    struct import_item patterns;
    unsigned count;
};

struct numbers {
    unsigned long first;
    unsigned long last;
    int width; /* with leading zeros; 0 for none */
    const char *rest;
};

static bool expand(struct expansion *expansion, const char *done, const char *rest);

static bool go_on(struct expansion *expansion, const char *done, const char *piece,
                  const char *rest)
{
    char longer[CONFIG_LONGEST_NAME + 1];

    return snprintf(longer, sizeof(longer), "%s%s", done, piece) < (int)sizeof(longer) &&
           expand(expansion, longer, rest);
}

static bool parse_numbers(const char *text, struct numbers *numbers)
{
    size_t first = *text == '[' ? strspn(text + 1, DIGITS) : 0;
    const char *dash = text + 1 + first;
    size_t second = first && *dash == '-' ? strspn(dash + 1, DIGITS) : 0;

    if (!second || dash[1 + second] != ']' || CS_MAX(first, second) > MOST_DIGITS)
        return false;
    *numbers = (struct numbers){strtoul(text + 1, NULL, 10), strtoul(dash + 1, NULL, 10),
                                text[1] == '0' && first > 1 ? (int)first : 0, dash + second + 2};
    return true;
}

/* A pattern for the longest run from 'first' that one can cover, such as 1[2-7][0-9]. Returns the
 * number after that run. */
static unsigned long cover(const struct numbers *numbers, unsigned long first, char *piece,
                           size_t size)
{
    unsigned long step = 1;
    int free_digits = 0;

    while ((first || free_digits + 1 < numbers->width) && first % (step * 10) == 0 &&
           first + step * 10 - 1 <= numbers->last) {
        step *= 10;
        free_digits++;
    }

    unsigned long digit = first / step % 10;
    unsigned long steps = CS_MIN(10 - digit, (numbers->last - first + 1) / step);
    size_t length = (size_t)snprintf(piece, size, "%0*lu", CS_MAX(numbers->width - free_digits, 1),
                                     first / step);
    if (steps > 1)
        length += (size_t)snprintf(piece + length - 1, size - length, "[%lu-%lu]", digit,
                                   digit + steps - 1) -
                  1;
    while (free_digits-- > 0)
        length += (size_t)snprintf(piece + length, size - length, "[0-9]");
    return first + steps * step;
}

static bool expand(struct expansion *expansion, const char *done, const char *rest)
{
    char piece[CONFIG_TEXT_SIZE] = "";
    struct numbers numbers;

    if (!*rest)
        return ++expansion->count <= MOST_PATTERNS &&
               (!*done || import_put(&expansion->patterns, "Description", "%s", done));
    if (*rest == '?')
        return go_on(expansion, done, "?", rest + 1) && expand(expansion, done, rest + 1);
    if (*rest == '*')
        return go_on(expansion, done, "*", rest + 1);
    if (!parse_numbers(rest, &numbers)) {
        escape(*rest, piece);
        return go_on(expansion, done, piece, rest + 1);
    }
    for (unsigned long next = numbers.first; next <= numbers.last;) {
        next = cover(&numbers, next, piece, sizeof(piece));
        if (!go_on(expansion, done, piece, numbers.rest))
            return false;
    }
    return numbers.first <= numbers.last;
}

bool import_put_wildcards(struct import_item *group, const char *text)
{
    struct expansion expansion = {.patterns.kind = POLICY_GROUP};
    bool good = strlen(text) <= CONFIG_LONGEST_NAME && expand(&expansion, "", text);

    if (good)
        import_copy_field(group, &expansion.patterns, "Description");
    import_item_release(&expansion.patterns);
    return good;
}
