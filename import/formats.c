#include "import/formats.h"

#include "cs/alloc.h"
#include "cs/text.h"
#include "import/opensm.h"
#include "import/opensm_policy.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_LINES_JUDGED = 1000
};

/* For a line that begins with a GUID. A key has sixteen digits, however small it is. */
static enum import_format judge_rest(char *rest)
{
    uint64_t number;

    if (!rest)
        return IMPORT_GUIDS;
    rest = cs_text_trim(rest);
    if (*rest == '"')
        return IMPORT_NAME_MAP;

    const char *second = import_cut(&rest, IMPORT_SPACES ",;");
    if (!import_parse_number(second, &number))
        return IMPORT_GUIDS;
    if (strlen(second) <= strlen("0x0001"))
        return IMPORT_LIDS;
    return rest ? IMPORT_GUIDS : IMPORT_M_KEYS;
}

static bool is_like_an_option(const char *name)
{
    return isalpha((unsigned char)*name) && strchr(name, '_') &&
           !name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_")];
}

static enum import_format judge_line(char *line)
{
    const char *colon = strchr(line, ':');
    const char *equals = strchr(line, '=');
    bool defines = colon && (strchr(colon, ';') || (equals && equals < colon) ||
                             strcasestr(colon, "ALL") || strcasestr(colon, "=full"));
    bool has_commas = strchr(line, ',') != NULL;
    uint64_t guid;

    if (strncasecmp(line, "SwitchName=", strlen("SwitchName=")) == 0)
        return IMPORT_SLURM;
    if (defines || (equals && strchr(line, ';')))
        return IMPORT_PARTITIONS;

    char *first = import_unquote(import_cut(&line, IMPORT_SPACES "=,;"));
    if (equals && opensm_is_service_setting(first))
        return IMPORT_SERVICE;
    if (strlen(first) == strlen("xp_link") && strcmp(first + strlen("xp"), "_link") == 0)
        return IMPORT_TORUS;
    if (import_is_option(opensm_families, first) || (line && !equals && is_like_an_option(first)))
        return IMPORT_OPTIONS;
    if (first[0] && strchr("HSRhsr", first[0]) && first[1] == '-' &&
        cs_parse_guid(first + 2, &guid))
        return IMPORT_NAME_MAP;
    if (!equals && import_parse_guid(first, &guid) && (guid > UINT16_MAX || *first == '0')) {
        enum import_format format = judge_rest(line);

        return format == IMPORT_M_KEYS && has_commas ? IMPORT_GUIDS : format;
    }
    return colon && strncasecmp(first, "0x", 2) == 0 && line && strchr(line, ':')
               ? IMPORT_NEIGHBOURS
               : IMPORT_NO_FORMAT;
}

enum import_format import_recognise(const char *text)
{
    char *copy = cs_strdup(text);
    struct import_lines lines = {.rest = copy};
    unsigned votes[IMPORT_NO_FORMAT + 1] = {0};
    unsigned count = 0;
    enum import_format best = IMPORT_OPTIONS;

    if (text[strspn(text, IMPORT_SPACES "\n")] == '<')
        votes[IMPORT_XML]++;
    for (char *line;
         !votes[IMPORT_XML] && count < MOST_LINES_JUDGED && (line = import_next_line(&lines));
         count++)
        votes[opensm_is_policy_section(line) ? IMPORT_POLICY : judge_line(line)]++;
    free(copy);
    /* These have lines that look like others' too. */
    if (votes[IMPORT_POLICY] || votes[IMPORT_TORUS])
        return votes[IMPORT_POLICY] ? IMPORT_POLICY : IMPORT_TORUS;
    votes[IMPORT_PARTITIONS] *=
        votes[IMPORT_OPTIONS] > votes[IMPORT_PARTITIONS] ? 1 : MOST_LINES_JUDGED;
    for (enum import_format format = 0; format < IMPORT_NO_FORMAT; format++) {
        if (votes[format] > votes[best])
            best = format;
    }
    if (!votes[best])
        return count ? IMPORT_NO_FORMAT : IMPORT_EMPTY;
    return best;
}
