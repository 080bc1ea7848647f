#include "fabric/format/dump_line.h"

#include "cs/alloc.h"
#include "cs/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    DECIMAL = 10,
    HEX = 16,
    GUID_DIGITS = 16,
    LARGEST_LMC = 7,
    WIDEST_LINK = 12,
};

#define HEX_DIGITS "0123456789abcdefABCDEF"

static void skip_space(char **at)
{
    while (isspace((unsigned char)**at))
        (*at)++;
}

/* A pager or a shell leaves these at the start of a line in a terminal capture. */
static void skip_terminal_codes(char **at)
{
    while (strncmp(*at, "\x1b[", 2) == 0) {
        *at += 2 + strspn(*at + 2, "0123456789;?");
        *at += isalpha((unsigned char)**at) != 0;
    }
}

/* Each take function skips white space, and moves past the thing only if it is there. */
static bool take(char **at, const char *word)
{
    skip_space(at);
    if (strncasecmp(*at, word, strlen(word)) != 0)
        return false;
    *at += strlen(word);
    return true;
}

static bool take_number(char **at, int base, uint64_t *number)
{
    skip_space(at);
    if (!(base == HEX ? isxdigit((unsigned char)**at) : isdigit((unsigned char)**at)))
        return false;
    errno = 0;
    *number = strtoull(*at, at, base);
    return errno == 0;
}

/* Hexadecimal, with or without 0x, or in groups with colons. */
static bool take_guid(char **at, uint64_t *guid)
{
    char word[2 * GUID_DIGITS];

    skip_space(at);

    size_t length = strspn(*at, HEX_DIGITS ":");
    if (!memchr(*at, ':', length))
        return take_number(at, HEX, guid);
    snprintf(word, sizeof(word), "%.*s", (int)length, *at);
    *at += length;
    return cs_parse_guid(word, guid);
}

static bool take_id(char **at, const char **id)
{
    char *end = take(at, "\"") ? strchr(*at, '"') : NULL;

    if (!end || end == *at)
        return false;
    *end = '\0';
    *id = *at;
    *at = end + 1;
    return true;
}

/* `[7]`, then perhaps a chassis's `[ext 3]` and a `(port GUID)`. */
static bool take_port(char **at, uint64_t *number, uint64_t *guid)
{
    uint64_t label;

    if (!take(at, "[") || !take_number(at, DECIMAL, number) || !take(at, "]"))
        return false;
    for (;;) {
        if (take(at, "[ext")) {
            if (!take_number(at, DECIMAL, &label) || !take(at, "]"))
                return false;
        } else if (!take(at, "(")) {
            return true;
        } else if (!take_guid(at, guid) || !take(at, ")")) {
            return false;
        }
    }
}

static const char *parse_lid(char *at, struct dump_line *line)
{
    if (!take(&at, "lid"))
        return NULL;

    int base = take(&at, "0x") ? HEX : DECIMAL;
    if (!take_number(&at, base, &line->lid) || line->lid > UINT16_MAX)
        return "the LID is not a number from 0 to 65535";
    line->has_lmc = take(&at, "lmc");
    if (line->has_lmc && (!take_number(&at, DECIMAL, &line->lmc) || line->lmc > LARGEST_LMC))
        return "the LMC is not a number from 0 to 7";
    return NULL;
}

/* Finds a word such as `4xEDR`, or `4x EDR`. A speed newer than this code stays unknown. */
static void parse_link(char *text, struct dump_line *line)
{
    char *rest;

    for (char *word = strtok_r(text, " \t", &rest); word; word = strtok_r(NULL, " \t", &rest)) {
        uint64_t width;

        if (!take_number(&word, DECIMAL, &width) || !take(&word, "x") || width > WIDEST_LINK)
            continue;
        line->width = (uint8_t)width;
        if (!*word)
            word = strtok_r(NULL, " \t", &rest);
        if (!word)
            return;
        for (enum fabric_speed speed = FABRIC_SDR; speed < FABRIC_SPEED_COUNT; speed++) {
            if (strcasecmp(word, fabric_speed_name(speed)) == 0)
                line->speed = speed;
        }
    }
}

static const char *parse_cable(char *at, struct dump_line *line)
{
    line->kind = DUMP_CABLE;
    if (!take_port(&at, &line->port, &line->port_guid) || !take_id(&at, &line->id) ||
        !take_port(&at, &line->far_port, &line->far_port_guid))
        return "a cable should read like [1] \"S-0002c90300001230\"[7], with straight quotes";
    if (take(&at, "\""))
        return "a cable has two far ends";
    at = strchr(at, '#');
    if (!at)
        return NULL;

    /* A description may hold anything, quotes too, but nothing after it does. */
    const char *fault = parse_lid(++at, line);
    line->has_details = line->lid || at[strspn(at, " \t")] == '"';
    parse_link(strchr(at, '"') ? strrchr(at, '"') + 1 : at, line);
    return fault;
}

static const char *parse_node(char *at, struct dump_line *line)
{
    line->kind = DUMP_NODE;
    if (!take_number(&at, DECIMAL, &line->port_count) || !take_id(&at, &line->id))
        return "a node should read like Switch 36 \"S-0002c90300001230\", with straight quotes";
    if (line->port_count < 1 || line->port_count > FABRIC_MAX_PORTS)
        return "a node has from 1 to 254 ports";
    if (!take(&at, "#"))
        return NULL;
    if (take(&at, "\"")) {
        char *end = strrchr(at, '"');

        if (!end)
            return "the description has no closing quote";
        *end = '\0';
        line->description = at;
        at = end + 1;
    }
    line->enhanced_port0 = take(&at, "enhanced");
    if ((line->enhanced_port0 || take(&at, "base")) && take(&at, "port") && take(&at, "0"))
        return parse_lid(at, line);
    return NULL;
}

static bool take_node_type(char **at, enum fabric_node_type *type)
{
    static const struct {
        const char *word;
        enum fabric_node_type type;
    } words[] = {{"Switch", FABRIC_SWITCH},
                 {"Ca", FABRIC_HOST},
                 {"Hca", FABRIC_HOST},
                 {"Rt", FABRIC_ROUTER}};

    for (size_t i = 0; i < CS_COUNT(words); i++) {
        char *after = *at;

        if (!take(&after, words[i].word))
            continue;

        /* Prose may begin with the same word, but does not go on to a quote or an id. */
        char *next = after + strspn(after, " \t-0123456789");
        if (*next != '"' && !(next > after && (*next == '\'' || (unsigned char)*next > 0x7f)) &&
            !(isalpha((unsigned char)*next) && next[1] == '-' && isxdigit((unsigned char)next[2])))
            return false;
        *type = words[i].type;
        *at = after;
        return true;
    }
    return false;
}

static const char *parse_assignment(char *text, struct dump_line *line)
{
    static const struct {
        const char *name;
        enum dump_line_kind kind;
    } names[] = {{"vendid", DUMP_VENDOR},          {"devid", DUMP_DEVICE},
                 {"sysimgguid", DUMP_SYSTEM_GUID}, {"switchguid", DUMP_NODE_GUID},
                 {"caguid", DUMP_NODE_GUID},       {"hcaguid", DUMP_NODE_GUID},
                 {"rtguid", DUMP_NODE_GUID}};

    for (size_t i = 0; i < CS_COUNT(names); i++) {
        char *at = text;

        if (!take(&at, names[i].name) || !take(&at, "="))
            continue;
        line->kind = names[i].kind;
        if (!take_guid(&at, &line->value) || isalnum((unsigned char)*at) ||
            (take(&at, "(") && !take_guid(&at, &line->port_guid)))
            return "the value is not a hexadecimal number of up to 16 digits";
    }
    return NULL;
}

/* Whether it goes on as `S-0002c90300001230[7]` does, with other quotes or none. */
static bool names_far_port(char *at)
{
    uint64_t number;

    skip_space(&at);
    at += strcspn(at, " \t[");
    return take(&at, "[") && take_number(&at, DECIMAL, &number) && take(&at, "]") && *at != ':';
}

/* A prompt or a time stamp may begin with a bracket too. */
static bool looks_like_cable(char *at)
{
    bool has_quote = strchr(at, '"');
    uint64_t number;

    if (!take(&at, "[") || !take_number(&at, DECIMAL, &number))
        return false;
    if (!take(&at, "]"))
        return !*at || take(&at, "\"");
    if (*at == '+' || *at == '-') /* a shell's report on a job */
        return false;
    return has_quote || !*at || take(&at, "(") || names_far_port(at);
}

/* Whether it ends as a cable's line does, in a word such as `4xEDR`. */
static bool ends_in_link(char *text)
{
    char *space = strrchr(text, ' ');
    struct dump_line link = {0};

    parse_link(space ? space : text, &link);
    return link.speed != 0;
}

static bool ends_in_lmc(const char *text)
{
    size_t length = strlen(text);
    size_t tail = strlen("lmc 0");

    return length >= tail && strncmp(text + length - tail, "lmc ", tail - 1) == 0 &&
           isdigit((unsigned char)text[length - 1]);
}

/* As infiniband-diags write to stderr. Only a description, which is in quotes, may hold the like.
 */
static bool has_complaint(const char *text)
{
    const char *end = strrchr(text, '"') ? strrchr(text, '"') : text;
    const char *source = strstr(end, ".c:");

    if (source && isdigit((unsigned char)source[3]) &&
        source[3 + strspn(source + 3, "0123456789")] == ';')
        return true;
    return strstr(end, "ibwarn: [") || strstr(end, "ibpanic: [") || strstr(end, "iberror: ");
}

static const char *parse_any(char *text, struct dump_line *line)
{
    *line = (struct dump_line){0};
    skip_terminal_codes(&text);
    if (take(&text, "#")) {
        if (take(&text, "Initiated") && take(&text, "from") && take(&text, "node") &&
            take_guid(&text, &line->value) && take(&text, "port") &&
            take_guid(&text, &line->port_guid))
            line->kind = DUMP_ORIGIN;
        return NULL;
    }
    if (looks_like_cable(text))
        return parse_cable(text, line);
    if (take_node_type(&text, &line->type))
        return parse_node(text, line);

    const char *fault = parse_assignment(text, line);
    if (line->kind == DUMP_OTHER && ends_in_lmc(text))
        line->kind = DUMP_NODE_TAIL;
    if (line->kind == DUMP_OTHER && ends_in_link(text))
        line->kind = DUMP_CABLE_TAIL;
    return fault;
}

const char *dump_line_parse(char *text, struct dump_line *line)
{
    bool is_broken = has_complaint(text);
    bool may_be_cable = *text == '[';
    const char *fault = parse_any(text, line);

    if (is_broken && (may_be_cable || (line->kind != DUMP_OTHER && line->kind < DUMP_CABLE_TAIL)))
        return "an error message stands in the middle of this line; save the dump without 2>&1";
    return fault;
}

uint64_t dump_id_guid(const char *id)
{
    uint64_t guid;
    bool has_guid = isalpha((unsigned char)id[0]) && id[1] == '-' &&
                    strlen(id + 2) == GUID_DIGITS && strspn(id + 2, HEX_DIGITS) == GUID_DIGITS &&
                    cs_parse_guid(id + 2, &guid);

    return has_guid ? guid : 0;
}
