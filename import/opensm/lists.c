/* The files that have a GUID on each line: guid2lid, lists of roots or hosts, and name maps. */
#include "import/opensm/opensm.h"

#include "fabric/name_map.h"
#include "fabric/names.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#define SEPARATORS IMPORT_SPACES ",;"

static char *next_word(char **rest)
{
    char *word;

    while ((word = import_cut(rest, SEPARATORS)) && !*word)
        continue;
    return word ? import_unquote(word) : "";
}

static bool read_lid(struct opensm *opensm, char *line, struct import_place place)
{
    const char *name = next_word(&line);
    uint64_t guid;
    uint64_t lid;
    char pair[CONFIG_TEXT_SIZE];

    if (!import_parse_guid(name, &guid)) {
        import_note_stray_line(opensm->draft, place);
        return true;
    }
    if (!import_parse_number(next_word(&line), &lid))
        return import_refuse(opensm->error, place, "a LID must follow the GUID");
    if (!lid || lid > FABRIC_MAX_UNICAST_LID) {
        import_note(opensm->draft, IMPORT_DROPPED, place, name, "it has no unicast LID");
    } else if (cs_map_get(&opensm->guids_with_lids, guid) != CS_MAP_NONE ||
               cs_map_get(&opensm->lids_in_use, lid) != CS_MAP_NONE) {
        if (cs_map_get(&opensm->guids_with_lids, guid) != lid)
            import_note(opensm->draft, IMPORT_DROPPED, place, name,
                        "an earlier line has this port or LID");
    } else {
        cs_map_put(&opensm->guids_with_lids, guid, (uint32_t)lid);
        cs_map_put(&opensm->lids_in_use, lid, 0);
        snprintf(pair, sizeof(pair), FABRIC_GUID "=%" PRIu64, guid, lid);
        import_add_word(&opensm->lids, pair);
    }
    return true;
}

bool opensm_read_lids(struct opensm *opensm, struct import_lines *lines)
{
    for (char *line; (line = import_next_line(lines));) {
        if (!read_lid(opensm, line, lines->place))
            return false;
    }
    return true;
}

/* Whatever follows a line's GUIDs is a remark. */
static void read_guids(struct opensm *opensm, struct import_lines *lines,
                       struct import_words *guids)
{
    for (char *line; (line = import_next_line(lines));) {
        const char *word = next_word(&line);
        char text[CONFIG_TEXT_SIZE];
        uint64_t guid;

        if (!import_parse_guid(word, &guid)) {
            import_note(opensm->draft, IMPORT_DROPPED, lines->place, word, "it is not a GUID");
            continue;
        }
        do {
            snprintf(text, sizeof(text), FABRIC_GUID, guid);
            import_add_word(guids, text);
        } while (import_parse_guid(next_word(&line), &guid) && guid > UINT32_MAX);
    }
}

bool opensm_read_roots(struct opensm *opensm, struct import_lines *lines)
{
    read_guids(opensm, lines, &opensm->roots);
    return true;
}

bool opensm_read_host_order(struct opensm *opensm, struct import_lines *lines)
{
    read_guids(opensm, lines, &opensm->host_order);
    return true;
}

void opensm_name_the_map(struct opensm *opensm, const char *path, struct import_place place)
{
    struct import_draft *draft = opensm->draft;
    struct fabric_name_map *map = NULL;
    struct cs_error error;
    struct stat status;
    char *whole = realpath(path, NULL);

    cs_fail(&error, "%s is not a file on this host", path);
    if (whole && stat(whole, &status) == 0 && S_ISREG(status.st_mode))
        map = fabric_name_map_load(whole, &error);
    if (!map)
        import_note(draft, IMPORT_TO_DO, place, "the node-name-map",
                    "take <NodeNameMap> out of its comment once this is mended: %s", error.message);
    config_set(&draft->pending, "NodeNameMap", map ? "none" : path, &error);
    config_set(&draft->settings, "NodeNameMap", map ? whole : "none", &error);
    fabric_name_map_release(map);
    free(whole);
}

bool opensm_read_name_map(struct opensm *opensm, struct import_lines *lines)
{
    opensm_name_the_map(opensm, lines->place.file, lines->place);
    return true;
}

static void carry_list(struct import_draft *draft, const char *path,
                       const struct import_words *words)
{
    struct cs_error error;

    if (words->length && !config_set(&draft->settings, path, words->text, &error))
        import_note(draft, IMPORT_DROPPED, (struct import_place){"", 0}, path, "%s", error.message);
}

void opensm_carry_lists(struct opensm *opensm)
{
    carry_list(opensm->draft, "Subnet/FixedLids", &opensm->lids);
    carry_list(opensm->draft, "Routing/Roots", &opensm->roots);
    carry_list(opensm->draft, "Routing/HostOrder", &opensm->host_order);
}
