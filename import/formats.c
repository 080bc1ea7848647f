#include "import/formats.h"

#include "cs/alloc.h"
#include "cs/text.h"
#include "import/opensm/opensm.h"
#include "import/opensm/qos_policy.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_LINES_READ = 1000
};

/* The kinds of line that tell a format. A file is of the first kind that it has a line of, since
 * the formats of the earlier kinds also have lines that look like later ones. */
enum sign {
    POLICY_SECTION,
    TORUS_LINK,
    KNOWN_OPTION,
    PARTITION,
    SLURM_SWITCH,
    SERVICE_VARIABLE,
    NEIGHBOUR,
    GUID_AND_LID,
    GUID_ALONE,
    GUID_AND_NAME,
    GUID_AND_REMARK,
    GUID_AND_KEY,
    OTHER_OPTION,
    NO_SIGN,
};

static const enum import_format formats[] = {
    [POLICY_SECTION] = IMPORT_POLICY, [TORUS_LINK] = IMPORT_TORUS,
    [KNOWN_OPTION] = IMPORT_OPTIONS,  [PARTITION] = IMPORT_PARTITIONS,
    [SLURM_SWITCH] = IMPORT_SLURM,    [SERVICE_VARIABLE] = IMPORT_SERVICE,
    [NEIGHBOUR] = IMPORT_NEIGHBOURS,  [GUID_AND_LID] = IMPORT_LIDS,
    [GUID_ALONE] = IMPORT_GUIDS,      [GUID_AND_NAME] = IMPORT_NAME_MAP,
    [GUID_AND_REMARK] = IMPORT_GUIDS, [GUID_AND_KEY] = IMPORT_M_KEYS,
    [OTHER_OPTION] = IMPORT_OPTIONS,  [NO_SIGN] = IMPORT_NO_FORMAT,
};

/* For what follows a line's first GUID. A key has sixteen digits, however small it is. */
static enum sign sign_after_guid(char *rest, bool has_commas)
{
    uint64_t number;

    if (!rest)
        return GUID_ALONE;
    rest = cs_text_trim(rest);
    if (*rest == '"')
        return GUID_AND_NAME;

    const char *second = import_cut(&rest, IMPORT_SPACES ",;");
    if (!import_parse_number(second, &number))
        return GUID_AND_REMARK;
    if (strlen(second) <= strlen("0x0001"))
        return GUID_AND_LID;
    return rest || has_commas ? GUID_AND_REMARK : GUID_AND_KEY;
}

static bool is_like_an_option(const char *name)
{
    return isalpha((unsigned char)*name) && strchr(name, '_') &&
           !name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_")];
}

static bool defines_partition(const char *line)
{
    const char *colon = strchr(line, ':');
    const char *equals = strchr(line, '=');

    return (equals && (strchr(line, ';') || (colon && equals < colon))) ||
           (colon &&
            (strchr(colon, ';') || strcasestr(colon, "ALL") || strcasestr(colon, "=full")));
}

static enum sign sign_of(char *line)
{
    bool has_equals = strchr(line, '=') != NULL;
    bool has_commas = strchr(line, ',') != NULL;
    bool is_partition = defines_partition(line);
    const char *second = line + strcspn(line, IMPORT_SPACES "=,;");
    uint64_t guid;

    if (opensm_is_policy_section(line))
        return POLICY_SECTION;
    second += strspn(second, IMPORT_SPACES);

    bool has_value = !strchr("=,;:", *second);
    char *first = import_unquote(import_cut(&line, IMPORT_SPACES "=,;"));
    bool is_option = import_is_option(opensm_families, first);

    if (strlen(first) == strlen("xp_link") && strcmp(first + strlen("xp"), "_link") == 0)
        return TORUS_LINK;
    /* A word such as "guid" may also head a list. */
    if (is_option && has_value && strchr(first, '_'))
        return KNOWN_OPTION;
    if (strcasecmp(first, "SwitchName") == 0)
        return SLURM_SWITCH;
    if (is_partition)
        return PARTITION;
    if (has_equals && opensm_is_service_setting(first))
        return SERVICE_VARIABLE;
    if (*first && strchr("HSRhsr", *first) && first[1] == '-' && cs_parse_guid(first + 2, &guid))
        return GUID_AND_NAME;
    if (!has_equals && import_parse_guid(first, &guid) && (guid > UINT16_MAX || *first == '0'))
        return sign_after_guid(line, has_commas);
    if (strncasecmp(first, "0x", 2) == 0 && strchr(first, ':') && line && strchr(line, ':'))
        return NEIGHBOUR;
    return is_option || (line && !has_equals && is_like_an_option(first)) ? OTHER_OPTION : NO_SIGN;
}

enum import_format import_recognise(const char *text)
{
    if (text[strspn(text, IMPORT_SPACES "\n")] == '<')
        return IMPORT_XML;

    char *copy = cs_strdup(text);
    struct import_lines lines = {.rest = copy};
    enum sign first = NO_SIGN;
    unsigned count = 0;

    for (char *line; count < MOST_LINES_READ && (line = import_next_line(&lines)); count++) {
        enum sign sign = sign_of(line);

        first = CS_MIN(first, sign);
    }
    free(copy);
    return count ? formats[first] : IMPORT_EMPTY;
}
