#include "import/opensm/qos_policy.h"

#include "cs/alloc.h"
#include "cs/text.h"

#include <stdlib.h>
#include <string.h>

#define END "end-"
#define SETUP "qos-setup"

enum {
    MOST_BLOCKS = 4096,
    MOST_ENTRIES = 1 << 16,
};

static const struct form {
    const char *section;
    const char *block; /* NULL if the section holds the entries itself */
    const char *keys[9];
} forms[] = {
    [OPENSM_PORT_GROUP] = {"port-groups",
                           "port-group",
                           {"name", "use", "port-guid", "port-name", "partition", "pkey",
                            "node-type"}},
    [OPENSM_LEVEL] = {"qos-levels",
                      "qos-level",
                      {"name", "use", "sl", "mtu-limit", "rate-limit", "packet-life", "path-bits",
                       "pkey"}},
    [OPENSM_MATCH_RULE] = {"qos-match-rules",
                           "qos-match-rule",
                           {"use", "qos-level-name", "source", "destination", "service-id", "pkey",
                            "qos-class"}},
    [OPENSM_ULPS] = {"qos-ulps", NULL, {NULL}},
};

struct parser {
    struct import_draft *draft;
    struct import_lines *lines;
    struct opensm_policy *policy;
    struct cs_error *error;
};

static bool ends(const char *line, const char *name)
{
    return strncasecmp(line, END, strlen(END)) == 0 && strcasecmp(line + strlen(END), name) == 0;
}

static const struct form *find_section(const char *line)
{
    for (size_t i = 0; i < CS_COUNT(forms); i++) {
        if (strcasecmp(line, forms[i].section) == 0)
            return &forms[i];
    }
    return NULL;
}

bool opensm_is_policy_section(const char *line)
{
    return find_section(line) || strcasecmp(line, SETUP) == 0;
}

/* A list goes on in the next line after a comma. */
static char *next_entry(struct import_lines *lines)
{
    char *line = import_next_line(lines);
    char *end = line ? line + strlen(line) : NULL;

    for (const char *more; end && end[-1] == ',' && strncasecmp(line, "use", strlen("use")) != 0 &&
                           (more = import_next_line(lines));) {
        size_t length = strlen(more);

        end = (char *)memmove(end, more, length + 1) + length;
    }
    return line;
}

static bool check_key(const struct parser *parser, const struct form *form, const char *key)
{
    struct cs_nearest nearest = {.typed = key};

    for (const char *const *known = form->keys; *known; known++) {
        if (strcasecmp(key, *known) == 0)
            return true;
        cs_nearest_offer(&nearest, *known);
    }
    return !form->block || import_refuse(parser->error, parser->lines->place,
                                         "\"%.60s\" is no keyword of a %s; the nearest is %s", key,
                                         form->block, nearest.best);
}

static bool parse_block(const struct parser *parser, const struct form *form)
{
    struct opensm_policy *policy = parser->policy;
    const char *name = form->block ? form->block : form->section;

    if (policy->count == MOST_BLOCKS)
        return import_refuse(parser->error, parser->lines->place,
                             "there are more than %d groups, levels and rules", MOST_BLOCKS);
    policy->blocks =
        cs_grow(policy->blocks, &policy->capacity, policy->count + 1, sizeof(*policy->blocks));

    struct opensm_block *block = &policy->blocks[policy->count++];
    *block = (struct opensm_block){.kind = (enum opensm_block_kind)(form - forms),
                                   .place = parser->lines->place,
                                   .terms.kind = POLICY_PATH_RULE};
    block->entries = cs_grow(NULL, &block->capacity, 1, sizeof(*block->entries));
    for (char *value; (value = next_entry(parser->lines));) {
        if (ends(value, name))
            return true;
        if (block->count == MOST_ENTRIES)
            return import_refuse(parser->error, block->place, "this %s has more than %d lines",
                                 name, MOST_ENTRIES);

        char *key = import_cut(&value, ":");
        if (!value)
            return import_refuse(parser->error, parser->lines->place,
                                 "expected \"keyword: value\" or " END "%s", name);
        if (!check_key(parser, form, key))
            return false;
        value = cs_text_trim(value);
        if (strcasecmp(key, "name") == 0 && form->block) {
            block->name = import_unquote(value);
            continue;
        }
        block->entries =
            cs_grow(block->entries, &block->capacity, block->count + 1, sizeof(*block->entries));
        block->entries[block->count++] = (struct opensm_entry){key, value, parser->lines->place};
    }
    return import_refuse(parser->error, block->place, "this %s has no " END "%s", name, name);
}

static bool parse_section(const struct parser *parser, const struct form *form)
{
    struct import_place start = parser->lines->place;

    if (!form->block)
        return parse_block(parser, form);
    for (const char *line; (line = import_next_line(parser->lines));) {
        if (ends(line, form->section))
            return true;
        if (strcasecmp(line, form->block) != 0)
            return import_refuse(parser->error, parser->lines->place, "expected %s or " END "%s",
                                 form->block, form->section);
        if (!parse_block(parser, form))
            return false;
    }
    return import_refuse(parser->error, start, "this %s has no " END "%s", form->section,
                         form->section);
}

static bool skip_setup(const struct parser *parser)
{
    struct import_place start = parser->lines->place;
    bool is_empty = true;

    for (const char *line; (line = import_next_line(parser->lines)); is_empty = false) {
        if (!ends(line, SETUP))
            continue;
        if (!is_empty)
            import_note(parser->draft, IMPORT_DROPPED, start, SETUP,
                        "OpenSM ignores it too, and takes its tables from opensm.conf");
        return true;
    }
    return import_refuse(parser->error, start, "this " SETUP " has no " END SETUP);
}

bool opensm_parse_policy(struct import_draft *draft, struct import_lines *lines,
                         struct opensm_policy *policy, struct cs_error *error)
{
    const struct parser parser = {draft, lines, policy, error};
    bool good = true;

    for (const char *line; good && (line = import_next_line(lines));) {
        if (find_section(line))
            good = parse_section(&parser, find_section(line));
        else if (strcasecmp(line, SETUP) == 0)
            good = skip_setup(&parser);
        else if (import_is_prose(line))
            import_note_stray_line(draft, lines->place);
        else
            good = import_refuse(error, lines->place,
                                 "this line is outside every section, such as qos-ulps");
    }
    return good;
}

void opensm_policy_release(struct opensm_policy *policy)
{
    for (size_t i = 0; i < policy->count; i++) {
        free(policy->blocks[i].entries);
        import_item_release(&policy->blocks[i].terms);
    }
    free(policy->blocks);
}
