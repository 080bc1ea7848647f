/* The values that are lists: their words, and the one spelling of each. */
#include "config/settings.h"

#include "cs/alloc.h"
#include "fabric/names.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SEPARATORS " \t\r\n,"

enum {
    WORD_SIZE = CONFIG_LONGEST_NAME + 1,
    GUID_DIGITS = 16,
    PKEY_DIGITS = 4,
};

/* What each of the functions to_...() checks and rewrites. */
struct word {
    char *text;    /* has room for WORD_SIZE */
    uint64_t most; /* for numbers */
    struct cs_error *error;
};

static bool to_lower_case(const struct word *word)
{
    for (char *at = word->text; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return true;
}

/* Whether the text starts like "[01-16]" or "[1-16,20]", as lists of hosts are often written. */
static bool is_number_range(const char *text)
{
    const char *digits = "0123456789";
    const char *first = text + 1;
    const char *dash = first + strspn(first, digits);

    if (*text != '[' || dash == first || *dash != '-')
        return false;

    const char *end = dash + 1 + strspn(dash + 1, digits);
    return *end == ',' || (*end == ']' && end - first > (ptrdiff_t)strlen("0-9"));
}

/* The same for "[01,02]" or "[7,10-12]". "[1,3]" happens to mean what it seems to. */
static bool is_number_list(const char *text)
{
    const char *end = text + 1 + strspn(text + 1, "0123456789,-");

    if (*text != '[' || *end != ']' || !memchr(text, ',', (size_t)(end - text)))
        return false;
    for (; text < end; text++) {
        if (isdigit((unsigned char)text[0]) && isdigit((unsigned char)text[1]))
            return true;
    }
    return false;
}

static bool to_pattern(const struct word *word)
{
    const char *bare = cs_text_unquote(word->text);

    memmove(word->text, bare, strlen(bare) + 1);
    if (!*word->text)
        return cs_fail(word->error, "the pattern is empty");
    for (const char *at = word->text; *at; at++) {
        if (is_number_range(at) || is_number_list(at))
            return cs_fail(word->error,
                           "in \"%s\", brackets match one character and not a range of numbers; "
                           "for 01 to 16, give one pattern with 0[1-9] and one with 1[0-6]",
                           word->text);
    }
    return to_lower_case(word);
}

static bool to_guid(const struct word *word)
{
    uint64_t guid;

    if (!cs_read_guid(word->text, CS_GUID_FM, &guid, word->error))
        return false;
    snprintf(word->text, WORD_SIZE, FABRIC_GUID, guid);
    return true;
}

static bool to_fixed_lid(const struct word *word)
{
    uint64_t guid;
    uint64_t lid;

    if (!config_parse_fixed_lid(word->text, &guid, &lid, word->error))
        return false;
    snprintf(word->text, WORD_SIZE, FABRIC_GUID "=%" PRIu64, guid, lid);
    return true;
}

/* A name keeps its case, which tells two nodes apart if nothing else does. */
static bool to_node(const struct word *word)
{
    uint64_t guid;

    if (cs_parse_guid(word->text, &guid) && guid > FABRIC_MAX_UNICAST_LID &&
        strpbrk(word->text, "xX:"))
        snprintf(word->text, WORD_SIZE, FABRIC_GUID, guid);
    return true;
}

static bool to_manager(const struct word *word)
{
    uint64_t guid;

    if (!cs_parse_guid(word->text, &guid) && !cs_parse_number(word->text, &guid))
        return cs_fail(word->error, "\"%.64s\" is not a port GUID; a name could be forged",
                       word->text);
    return to_guid(word);
}

static bool to_node_type(const struct word *word)
{
    if (strcasecmp(word->text, "ca") == 0 || strcasecmp(word->text, "hca") == 0)
        snprintf(word->text, WORD_SIZE, "%s", fabric_type_name(FABRIC_HOST));
    for (unsigned type = FABRIC_HOST; type <= FABRIC_ROUTER; type++) {
        if (strcasecmp(word->text, fabric_type_name(type)) == 0)
            return to_lower_case(word);
    }
    return cs_fail(word->error, "\"%s\" is not host, switch or router", word->text);
}

static void print_range(struct cs_range range, int digits, const struct word *word)
{
    if (range.least == range.most)
        snprintf(word->text, WORD_SIZE, "0x%0*" PRIx64, digits, range.least);
    else
        snprintf(word->text, WORD_SIZE, "0x%0*" PRIx64 "-0x%0*" PRIx64, digits, range.least, digits,
                 range.most);
}

static bool to_id_range(const struct word *word)
{
    struct cs_range range;

    if (!cs_parse_range(word->text, &range))
        return cs_fail(word->error, "\"%s\" is not a service id or a range, such as 0x1000-0x10ff",
                       word->text);
    print_range(range, 1, word);
    return true;
}

static bool to_guid_range(const struct word *word)
{
    char first[CONFIG_TEXT_SIZE];
    const char *dash = strchr(word->text, '-');
    struct cs_range range;

    if (!dash)
        return to_guid(word);
    snprintf(first, sizeof(first), "%.*s", (int)(dash - word->text), word->text);

    bool has_two_ends = *first && dash[1] && !strchr(dash + 1, '-');
    bool starts_at_0 = cs_parse_number(first, &range.least) && !range.least;
    if (has_two_ends &&
        ((!starts_at_0 && !cs_read_guid(first, CS_GUID_FM, &range.least, word->error)) ||
         !cs_read_guid(dash + 1, CS_GUID_FM, &range.most, word->error)))
        return false;
    if (!has_two_ends || range.least > range.most)
        return cs_fail(word->error, "\"%s\" is not a range of GUIDs, such as 0x1000-0x10ff",
                       word->text);
    print_range(range, GUID_DIGITS, word);
    return true;
}

static bool to_pkey_range(const struct word *word)
{
    struct cs_range range;

    if (!cs_parse_range(word->text, &range) || range.most > UINT16_MAX ||
        (range.least ^ range.most) & FABRIC_PKEY_FULL)
        return cs_fail(word->error, "\"%s\" is not a P_Key or a range, such as 0x0010-0x001f",
                       word->text);
    range.least &= FABRIC_PKEY_BASE;
    range.most &= FABRIC_PKEY_BASE;
    print_range(range, PKEY_DIGITS, word);
    return true;
}

static bool to_number_range(const struct word *word)
{
    struct cs_range range;

    if (!cs_parse_range(word->text, &range) || range.most > word->most)
        return cs_fail(word->error,
                       "\"%s\" is not a number from 0 to %" PRIu64 ", or a range of them",
                       word->text, word->most);
    if (range.least == range.most)
        snprintf(word->text, WORD_SIZE, "%" PRIu64, range.least);
    else
        snprintf(word->text, WORD_SIZE, "%" PRIu64 "-%" PRIu64, range.least, range.most);
    return true;
}

static bool to_mgid(const struct word *word)
{
    struct policy_mgid_prefix prefix;

    if (!policy_parse_mgid_prefix(word->text, &prefix) ||
        prefix.length != CHAR_BIT * sizeof(prefix.bytes))
        return cs_fail(word->error, "\"%s\" is not an MGID, such as ff12:401b:ffff::1", word->text);
    inet_ntop(AF_INET6, prefix.bytes, word->text, WORD_SIZE);
    return true;
}

static bool to_mgid_prefix(const struct word *word)
{
    struct policy_mgid_prefix prefix;
    char address[INET6_ADDRSTRLEN];

    if (!policy_parse_mgid_prefix(word->text, &prefix))
        return cs_fail(word->error, "\"%s\" is not an MGID or a prefix, such as ff12:601b::/32",
                       word->text);
    snprintf(word->text, WORD_SIZE, "%s/%u",
             inet_ntop(AF_INET6, prefix.bytes, address, sizeof(address)), prefix.length);
    return true;
}

static const struct list_form {
    bool (*normalise)(const struct word *word);
    char sign; /* joins two halves of a word, and may have spaces around it */
    bool keeps_order;
    bool has_pkeys;
} forms[] = {
    [CONFIG_NAMES] = {.normalise = to_lower_case},
    [CONFIG_NODES] = {.normalise = to_node},
    [CONFIG_NODES_IN_ORDER] = {to_node, .keeps_order = true},
    [CONFIG_NODE_TYPES] = {.normalise = to_node_type},
    [CONFIG_PATTERNS] = {.normalise = to_pattern},
    [CONFIG_GUIDS] = {.normalise = to_guid},
    [CONFIG_MANAGERS] = {.normalise = to_manager},
    [CONFIG_FIXED_LIDS] = {to_fixed_lid, .sign = '='},
    [CONFIG_MGIDS] = {.normalise = to_mgid},
    [CONFIG_MGID_PREFIXES] = {.normalise = to_mgid_prefix},
    [CONFIG_GUID_RANGES] = {to_guid_range, .sign = '-'},
    [CONFIG_ID_RANGES] = {to_id_range, .sign = '-'},
    [CONFIG_NUMBER_RANGES] = {to_number_range, .sign = '-'},
    [CONFIG_PKEY_RANGES] = {to_pkey_range, .sign = '-', .has_pkeys = true},
    [CONFIG_PKEY_RANGES_IN_ORDER] = {to_pkey_range, .sign = '-', .has_pkeys = true,
                                     .keeps_order = true},
};

bool config_normalise_word(const struct config_setting *setting, char text[WORD_SIZE],
                           struct cs_error *error)
{
    return forms[setting->kind].normalise(&(struct word){text, setting->range.most, error});
}

static bool add_word(struct config_words *words, const struct config_setting *setting,
                     const char *start, size_t length, struct cs_error *error)
{
    char text[WORD_SIZE];

    if (words->count == CONFIG_MOST_NAMES)
        return cs_fail(error, "a list may have at most %d names", CONFIG_MOST_NAMES);
    cs_text_clean(text, sizeof(text), start, length);
    if (!config_normalise_word(setting, text, error))
        return false;
    *CS_APPEND(words->items, words->count, words->capacity) = cs_strdup(text);
    return true;
}

static bool add_words(struct config_words *words, const struct config_setting *setting,
                      const char *text, struct cs_error *error)
{
    if (!text[strspn(text, SEPARATORS)])
        return cs_fail(error, "the list is empty");
    while (*(text += strspn(text, SEPARATORS))) {
        bool quoted = *text == '"' || *text == '\'';
        const char ends[] = {*text, '\n', '\0'};
        const char *start = text + quoted;
        size_t length = strcspn(start, quoted ? ends : SEPARATORS);
        int shown = (int)CS_MIN(length, CONFIG_TEXT_SIZE);

        if (quoted && start[length] != *text)
            return cs_fail(error, "the quote before \"%.*s\" is not closed", shown, start);
        if (!length || length > CONFIG_LONGEST_NAME)
            return cs_fail(error, "\"%.*s\" is not a name of 1 to %d bytes", shown, start,
                           CONFIG_LONGEST_NAME);
        if (!add_word(words, setting, start, length, error))
            return false;
        text = start + length + quoted;
    }
    return true;
}

/* Takes out the spaces on both sides of each 'sign', so that "1 - 3" is one word. */
static void close_up(char *text, char sign)
{
    char *to = text;

    for (const char *from = text; *from;) {
        *to++ = *from++;
        if (to[-1] != sign)
            continue;
        for (to--; to > text && isblank((unsigned char)to[-1]);)
            to--;
        *to++ = sign;
        from += strspn(from, " \t");
    }
    *to = '\0';
}

bool config_words_read(struct config_words *words, const struct config_setting *setting, char *text,
                       struct cs_error *error)
{
    const struct list_form *form = &forms[setting->kind];

    if (form->sign)
        close_up(text, form->sign);
    if (form->has_pkeys && !config_pkeys_have_clear_base(text, error))
        return false;
    if (setting->kind != CONFIG_PATTERNS)
        return add_words(words, setting, text, error);
    if (!*text || strlen(text) > CONFIG_LONGEST_NAME || strchr(text, '\n'))
        return cs_fail(error, "write one line of 1 to %d bytes", CONFIG_LONGEST_NAME);
    return add_word(words, setting, text, strlen(text), error);
}

static int by_text(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

struct cs_names config_words_sort(struct config_words *words, const struct config_setting *setting)
{
    if (words->count && !forms[setting->kind].keeps_order) {
        size_t kept = 1;

        qsort((void *)words->items, words->count, sizeof(char *), by_text);
        for (size_t i = 1; i < words->count; i++) {
            if (strcmp(words->items[kept - 1], words->items[i]) != 0)
                words->items[kept++] = words->items[i];
            else
                free(words->items[i]);
        }
        words->count = kept;
    }
    return (struct cs_names){words->count, (const char *const *)words->items};
}

void config_words_free(struct config_words *words)
{
    for (size_t i = 0; i < words->count; i++)
        free(words->items[i]);
    free((void *)words->items);
}

char *config_print_names(const struct cs_names *names)
{
    char *text = NULL;
    size_t size;
    FILE *out = cs_stream_open(&text, &size);

    for (size_t i = 0; i < names->count; i++) {
        const char *name = names->items[i];
        const char *quote = strchr(name, '"') ? "'" : "\"";

        if (!strpbrk(name, SEPARATORS) && *name != '"' && *name != '\'')
            quote = "";
        fprintf(out, "%s%s%s%s", i ? " " : "", quote, name, quote);
    }
    cs_stream_close(out);
    return text;
}
