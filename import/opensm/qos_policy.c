/* From qos-policy.conf to groups and path rules. */
#include "cs/alloc.h"
#include "cs/text.h"
#include "ib/codes.h"
#include "import/opensm/opensm.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define RANGE "%" PRIu64 "-%" PRIu64

enum block_kind {
    PORT_GROUP,
    LEVEL,
    MATCH_RULE,
    ULPS,
};

/* A line "key: value". Both lie in the file's text. */
struct entry {
    char *key;
    char *value;
    struct import_place place;
};

struct block {
    enum block_kind kind;
    struct import_place place;
    struct entry *entries;
    size_t count;
    size_t capacity;
    const char *name;         /* NULL if it has none */
    const char *group;        /* what a port group has become */
    struct import_item terms; /* and what a level has */
};

struct reader {
    struct opensm *opensm;
    struct import_lines *lines;
    struct block *blocks;
    size_t count;
    size_t capacity;
    struct import_item *fallback; /* the terms of the default level, or NULL */
    struct import_item simple_fallback;
};

/* ---- Taking the file apart into blocks ---- */

#define END "end-"
#define SETUP "qos-setup"

enum {
    MOST_BLOCKS = 4096,
    MOST_ENTRIES = 1 << 16,
    LARGEST_CODE = 63, /* of an MTU, a rate or a timer */
};

static const struct form {
    const char *section;
    const char *block; /* NULL if the section holds the entries itself */
    const char *keys[9];
} forms[] = {
    [PORT_GROUP] = {"port-groups",
                    "port-group",
                    {"name", "use", "port-guid", "port-name", "partition", "pkey", "node-type"}},
    [LEVEL] = {"qos-levels",
               "qos-level",
               {"name", "use", "sl", "mtu-limit", "rate-limit", "packet-life", "path-bits",
                "pkey"}},
    [MATCH_RULE] = {"qos-match-rules",
                    "qos-match-rule",
                    {"use", "qos-level-name", "source", "destination", "service-id", "pkey",
                     "qos-class"}},
    [ULPS] = {"qos-ulps", NULL, {NULL}},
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

static bool check_key(const struct reader *reader, const struct form *form, const char *key)
{
    struct cs_nearest nearest = {.typed = key};

    for (const char *const *known = form->keys; *known; known++) {
        if (strcasecmp(key, *known) == 0)
            return true;
        cs_nearest_offer(&nearest, *known);
    }
    return !form->block || import_refuse(reader->opensm->error, reader->lines->place,
                                         "\"%.60s\" is no keyword of a %s; the nearest is %s", key,
                                         form->block, nearest.best);
}

static bool parse_block(struct reader *reader, const struct form *form)
{
    const char *name = form->block ? form->block : form->section;

    if (reader->count == MOST_BLOCKS)
        return import_refuse(reader->opensm->error, reader->lines->place,
                             "there are more than %d groups, levels and rules", MOST_BLOCKS);
    struct block *block = CS_APPEND(reader->blocks, reader->count, reader->capacity);
    *block = (struct block){.kind = (enum block_kind)(form - forms),
                            .place = reader->lines->place,
                            .terms.kind = POLICY_PATH_RULE};
    block->entries = cs_grow(NULL, &block->capacity, 1, sizeof(*block->entries));
    for (char *value; (value = next_entry(reader->lines));) {
        if (ends(value, name))
            return true;
        if (block->count == MOST_ENTRIES)
            return import_refuse(reader->opensm->error, block->place,
                                 "this %s has more than %d lines", name, MOST_ENTRIES);

        char *key = import_cut(&value, ":");
        if (!value)
            return import_refuse(reader->opensm->error, reader->lines->place,
                                 "expected \"keyword: value\" or " END "%s", name);
        if (!check_key(reader, form, key))
            return false;
        value = cs_text_trim(value);
        if (strcasecmp(key, "name") == 0 && form->block) {
            block->name = import_unquote(value);
            continue;
        }
        *CS_APPEND(block->entries, block->count, block->capacity) =
            (struct entry){key, value, reader->lines->place};
    }
    return import_refuse(reader->opensm->error, block->place, "this %s has no " END "%s", name,
                         name);
}

static bool parse_section(struct reader *reader, const struct form *form)
{
    struct import_place start = reader->lines->place;

    if (!form->block)
        return parse_block(reader, form);
    for (const char *line; (line = import_next_line(reader->lines));) {
        if (ends(line, form->section))
            return true;
        if (strcasecmp(line, form->block) != 0)
            return import_refuse(reader->opensm->error, reader->lines->place,
                                 "expected %s or " END "%s", form->block, form->section);
        if (!parse_block(reader, form))
            return false;
    }
    return import_refuse(reader->opensm->error, start, "this %s has no " END "%s", form->section,
                         form->section);
}

static bool skip_setup(const struct reader *reader)
{
    struct import_place start = reader->lines->place;
    bool is_empty = true;

    for (const char *line; (line = import_next_line(reader->lines)); is_empty = false) {
        if (!ends(line, SETUP))
            continue;
        if (!is_empty)
            import_note(reader->opensm->draft, IMPORT_DROPPED, start, SETUP,
                        "OpenSM ignores it too, and takes its tables from opensm.conf");
        return true;
    }
    return import_refuse(reader->opensm->error, start, "this " SETUP " has no " END SETUP);
}

/* Each entry then has a key that belongs in its block. */
static bool parse_policy(struct reader *reader)
{
    bool good = true;

    for (const char *line; good && (line = import_next_line(reader->lines));) {
        if (find_section(line))
            good = parse_section(reader, find_section(line));
        else if (strcasecmp(line, SETUP) == 0)
            good = skip_setup(reader);
        else if (import_is_prose(line))
            import_note_stray_line(reader->opensm->draft, reader->lines->place);
        else
            good = import_refuse(reader->opensm->error, reader->lines->place,
                                 "this line is outside every section, such as qos-ulps");
    }
    return good;
}

/* ---- Understanding them ---- */

static bool entry_is(const struct entry *entry, const char *key)
{
    return strcasecmp(entry->key, key) == 0;
}

static bool refuse_value(const struct reader *reader, const struct entry *entry, const char *word)
{
    return import_refuse(reader->opensm->error, entry->place, "\"%.60s\" is not a value for %.60s",
                         word, entry->key);
}

static bool parse_range(char *word, bool is_pkey, struct cs_range *range)
{
    char *copy = cs_strdup(word);
    char *second = copy;
    const char *first = import_cut(&second, "-");
    uint64_t a;
    uint64_t b;
    bool good = import_parse_number(first, &a) &&
                import_parse_number(second ? cs_text_trim(second) : first, &b);

    free(copy);
    if (good && is_pkey) {
        a &= FABRIC_PKEY_BASE;
        b &= FABRIC_PKEY_BASE;
    }
    if (good)
        *range = (struct cs_range){CS_MIN(a, b), CS_MAX(a, b)};
    return good;
}

/* With 'base', the numbers are ports of that range of service ids. */
static bool put_ranges(const struct reader *reader, const struct entry *entry, char *list,
                       struct import_item *item, const char *field, uint64_t base)
{
    for (char *word; (word = import_cut(&list, ","));) {
        struct cs_range range;

        if (!parse_range(word, strstr(field, "PKey") != NULL, &range) ||
            (base && range.most > UINT16_MAX) ||
            !import_put(item, field, RANGE, base + range.least, base + range.most))
            return refuse_value(reader, entry, word);
    }
    return true;
}

static void add_rule(const struct reader *reader, struct import_item *rule, const char *name)
{
    reader->opensm->used_sls |= 1U << strtoul(import_item_words(rule, "SL"), NULL, 0);
    import_add(reader->opensm->draft, rule, name);
}

/* The port groups of qos-policy.conf. */

static void include_partition(const struct opensm_partition *partition, struct import_item *group)
{
    if (partition->pkey == FABRIC_PKEY_DEFAULT)
        import_put(group, "Include", "all");
    for (size_t i = 0; i < OPENSM_MEMBERSHIPS; i++)
        import_put_all(group, "Include", &partition->groups[i]);
}

/* Without partitions.conf, there is still the default partition. */
static void include_partitions(const struct reader *reader, const struct entry *entry,
                               const char *name, struct cs_range keys, struct import_item *group)
{
    const struct opensm *opensm = reader->opensm;
    const struct opensm_partition usual = {.name = "Default", .pkey = FABRIC_PKEY_DEFAULT};
    bool found = false;

    for (size_t i = 0; i < CS_MAX(opensm->partition_count, 1); i++) {
        const struct opensm_partition *partition =
            opensm->partition_count ? &opensm->partitions[i] : &usual;

        if (entry_is(entry, "pkey") ? partition->pkey >= keys.least && partition->pkey <= keys.most
                                    : strcmp(partition->name, name) == 0) {
            include_partition(partition, group);
            found = true;
        }
    }
    if (!found)
        import_note(opensm->draft, IMPORT_DROPPED, entry->place, name,
                    "partitions.conf, if given, has no such partition");
}

static bool include_type(struct import_item *group, const char *type)
{
    static const char *const types[][2] = {{"ca", "hosts"},
                                           {"switch", "switches"},
                                           {"router", "routers"},
                                           {"self", POLICY_SM_GROUP},
                                           {"all", "all"}};

    for (size_t i = 0; i < CS_COUNT(types); i++) {
        if (strcasecmp(type, types[i][0]) == 0)
            return import_put(group, "Include", "%s", types[i][1]);
    }
    return false;
}

/* A name is "description/P1". 'by_port' has a group for each port number. */
static bool put_port_name(struct import_item *by_port, char *name)
{
    char *slash = strrchr(name, '/');
    uint64_t number;

    if (!slash || (slash[1] != 'P' && slash[1] != 'p') || !cs_parse_number(slash + 2, &number) ||
        !number || number > UINT8_MAX)
        return false;
    *slash = '\0';

    char *pattern = import_literal_pattern(name);
    bool good = import_put(&by_port[number], "Description", "%s", pattern);
    free(pattern);
    return good;
}

/* As import_cut() at a comma, but not at one in double quotes. */
static char *cut_word(char **list)
{
    char *word = *list ? *list + strspn(*list, IMPORT_SPACES) : NULL;
    char *quote = word && *word == '"' ? strchr(word + 1, '"') : NULL;

    if (!quote)
        return import_cut(list, ",");
    *list = quote;
    strsep(list, ",");
    return cs_text_trim(word);
}

static bool put_ports(const struct reader *reader, const struct entry *entry,
                      struct import_item *group, struct import_item *by_port)
{
    char *list = entry->value;

    if (entry_is(entry, "port-guid"))
        return put_ranges(reader, entry, list, group, "PortGuid", 0);
    for (char *word; !entry_is(entry, "use") && (word = cut_word(&list));) {
        struct cs_range keys = {0};
        bool is_split = *word != '"' && strpbrk(word, IMPORT_SPACES);
        bool good = true;

        word = import_unquote(word);
        if (entry_is(entry, "port-name") && is_split)
            import_note(
                reader->opensm->draft, IMPORT_DROPPED, entry->place, word,
                "OpenSM finds no port by a name with a space, unless it is in double quotes");
        else if (entry_is(entry, "node-type"))
            good = include_type(group, word);
        else if (entry_is(entry, "port-name"))
            good = put_port_name(by_port, word);
        else if ((good = entry_is(entry, "partition") || parse_range(word, true, &keys)))
            include_partitions(reader, entry, word, keys, group);
        if (!good)
            return refuse_value(reader, entry, word);
    }
    return true;
}

static bool carry_port_group(const struct reader *reader, struct block *block)
{
    struct import_draft *draft = reader->opensm->draft;
    struct import_item group = {.kind = POLICY_GROUP};
    struct import_item *by_port = cs_alloc(UINT8_MAX + 1, sizeof(*by_port));
    bool good = true;

    for (size_t i = 0; good && i < block->count; i++)
        good = put_ports(reader, &block->entries[i], &group, by_port);
    for (unsigned number = 0; number <= UINT8_MAX; number++) {
        if (import_item_has_only(&by_port[number], NULL))
            continue;

        char *name = cs_format("%s-port%u", block->name, number);
        /* Any port of a switch stands for its port 0. */
        import_put(&by_port[number], "PortNumber", "0");
        import_put(&by_port[number], "PortNumber", "%u", number);
        import_put(&group, "Include", "%s", import_add(draft, &by_port[number], name));
        free(name);
    }
    free(by_port);
    block->group = import_add(draft, &group, block->name);
    return good;
}

/* The short rules of qos-policy.conf, in its section qos-ulps. */

enum {
    SDP_IDS = 0x10000,
    RDMA_CM_IDS = 0x1060000,
    RDS_PORT = 0x48ca,
    ISER_PORT = 0x0cbc,
};

static const struct ulp {
    const char *name;
    const char *criterion;
    const char *field; /* NULL for the groups of the ends */
    uint64_t base;
    struct cs_range usual; /* where there is no criterion */
} ulps[] = {
    {"sdp", "", "ServiceId", 0, {SDP_IDS, SDP_IDS + UINT16_MAX}},
    {"rds", "", "ServiceId", 0, {RDMA_CM_IDS + RDS_PORT, RDMA_CM_IDS + RDS_PORT}},
    {"iser", "", "ServiceId", 0, {RDMA_CM_IDS + ISER_PORT, RDMA_CM_IDS + ISER_PORT}},
    {"ipoib", "", "PKey", 0, {FABRIC_PKEY_DEFAULT, FABRIC_PKEY_DEFAULT}},
    {"sdp", "port-num", "ServiceId", .base = SDP_IDS},
    {"rds", "port-num", "ServiceId", .base = RDMA_CM_IDS},
    {"iser", "port-num", "ServiceId", .base = RDMA_CM_IDS},
    {"ipoib", "pkey", .field = "PKey"},
    {"any", "pkey", .field = "PKey"},
    {"any", "service-id", .field = "ServiceId"},
    {"srp", .criterion = "target-port-guid"},
    {"any", .criterion = "target-port-guid"},
    {"any", .criterion = "source-port-guid"},
    {"any", .criterion = "source-target-port-guid"},
};

static bool put_ulp(const struct reader *reader, const struct entry *entry, const struct ulp *ulp,
                    char *list, struct import_item *rule)
{
    struct import_item group = {.kind = POLICY_GROUP};

    if (!*ulp->criterion)
        return import_put(rule, ulp->field, RANGE, ulp->usual.least, ulp->usual.most);
    if (ulp->field)
        return put_ranges(reader, entry, list, rule, ulp->field, ulp->base);

    bool good = put_ranges(reader, entry, list, &group, "PortGuid", 0);
    const char *name = import_add(reader->opensm->draft, &group, "ports");
    if (strstr(ulp->criterion, "source"))
        import_put(rule, "From", "%s", name);
    if (strstr(ulp->criterion, "target"))
        import_put(rule, "To", "%s", name);
    if (strstr(ulp->criterion, "source-target"))
        import_note(reader->opensm->draft, IMPORT_CHANGED, entry->place, ulp->criterion,
                    "both ends must be among these ports, as in OpenSM, whose manual says either");
    return good;
}

static bool put_ulp_sl(const struct reader *reader, const struct entry *entry,
                       struct import_item *rule)
{
    uint64_t sl;

    return (import_parse_number(entry->value, &sl) && import_put(rule, "SL", "%" PRIu64, sl)) ||
           import_refuse(reader->opensm->error, entry->place, "\"%.60s\" is not an SL from 0 to 15",
                         entry->value);
}

/* Such as "sdp, port-num 10-20, 30". */
struct ulp_key {
    const char *name;
    const char *criterion; /* "" if it has none */
    char *list;            /* NULL likewise */
};

static struct ulp_key split_key(char *text)
{
    struct ulp_key key = {.name = import_cut(&text, ","), .criterion = ""};

    if (text) {
        key.list = cs_text_trim(text);
        key.criterion = import_cut(&key.list, IMPORT_SPACES);
    }
    return key;
}

static bool carry_ulp(const struct reader *reader, const struct entry *entry)
{
    struct ulp_key key = split_key(entry->key);
    char nothing[] = "";

    for (const struct ulp *ulp = ulps; ulp < ulps + CS_COUNT(ulps); ulp++) {
        struct import_item rule = {.kind = POLICY_PATH_RULE};

        if (strcasecmp(key.name, ulp->name) != 0 || strcasecmp(key.criterion, ulp->criterion) != 0)
            continue;

        bool good = put_ulp_sl(reader, entry, &rule) &&
                    put_ulp(reader, entry, ulp, key.list ? key.list : nothing, &rule);
        add_rule(reader, &rule, strcmp(ulp->name, "any") == 0 ? ulp->criterion : ulp->name);
        return good;
    }
    return import_refuse(reader->opensm->error, entry->place,
                         "this is no rule of qos-ulps, such as \"ipoib, pkey 0x0001 : 2\"");
}

/* False if a key in the list is that of no partition with members. */
static bool are_partitions(const struct opensm *opensm, char *list)
{
    struct cs_range keys;

    for (char *word; (word = import_cut(&list, ",")) && parse_range(word, true, &keys);) {
        for (uint64_t pkey = keys.least; pkey <= keys.most; pkey++) {
            const struct opensm_partition *partition = opensm_find_partition(opensm, pkey);

            if (pkey != FABRIC_PKEY_DEFAULT && (!partition || !partition->members.count))
                return false;
        }
    }
    return true;
}

static bool is_stale(const struct opensm *opensm, const struct entry *entry)
{
    char *copy = cs_strdup(entry->key);
    struct ulp_key key = split_key(copy);
    bool stale = strcasecmp(key.name, "ipoib") == 0 && !are_partitions(opensm, key.list);

    free(copy);
    return stale;
}

/* The first rule for ipoib with a P_Key that no partition has, or NULL. */
static const struct entry *find_stale_ulp(const struct reader *reader)
{
    for (size_t i = 0; i < reader->count; i++) {
        const struct block *block = &reader->blocks[i];

        for (size_t at = 0; block->kind == ULPS && at < block->count; at++) {
            if (is_stale(reader->opensm, &block->entries[at]))
                return &block->entries[at];
        }
    }
    return NULL;
}

/* Its levels, its match rules, and the whole. */

static const struct term {
    const char *key;
    const char *field;
    enum config_kind kind;
} known_terms[] = {
    {"sl", "SL", CONFIG_NUMBER},
    {"mtu-limit", "MaxMtu", CONFIG_NUMBER},
    {"rate-limit", "MaxRate", CONFIG_RATE},
    {"packet-life", "PacketLife", CONFIG_TIMER},
};

static bool put_term(const struct reader *reader, const struct entry *entry,
                     const struct term *term, struct import_item *terms)
{
    char text[CONFIG_TEXT_SIZE];
    uint64_t number;

    if (*import_item_words(terms, term->field))
        return import_refuse(reader->opensm->error, entry->place, "this qos-level has %s twice",
                             term->key);
    if (!import_parse_number(entry->value, &number) || number > LARGEST_CODE)
        return refuse_value(reader, entry, entry->value);
    if (term->kind == CONFIG_RATE)
        number = ib_rate_mbps((unsigned)number);
    config_print_value(term->kind, &number, text);
    if (import_put(terms, term->field, "%s", text))
        return true;
    if (entry_is(entry, "sl"))
        return refuse_value(reader, entry, entry->value);
    import_note(reader->opensm->draft, IMPORT_DROPPED, entry->place, entry->key,
                "%s is not a code that it can have", entry->value);
    return true;
}

static bool read_level(struct reader *reader, struct block *block)
{
    bool good = true;

    for (const struct entry *entry = block->entries; good && entry < block->entries + block->count;
         entry++) {
        if (entry_is(entry, "pkey"))
            good = put_ranges(reader, entry, entry->value, &block->terms, "UsePKey", 0);
        else if (entry_is(entry, "path-bits"))
            import_note(reader->opensm->draft, IMPORT_DROPPED, entry->place, entry->key,
                        "OpenSM ignores it too");
        for (size_t i = 0; i < CS_COUNT(known_terms); i++) {
            if (entry_is(entry, known_terms[i].key))
                good = put_term(reader, entry, &known_terms[i], &block->terms);
        }
    }
    if (good && !*import_item_words(&block->terms, "SL"))
        return import_refuse(reader->opensm->error, block->place, "this qos-level needs an sl");
    /* Sites also define levels for the SLs that their programs choose by themselves. */
    reader->opensm->used_sls |= 1U << strtoul(import_item_words(&block->terms, "SL"), NULL, 0);
    return good;
}

static struct block *find_block(const struct reader *reader, enum block_kind kind, const char *name)
{
    for (size_t i = 0; i < reader->count; i++) {
        if (reader->blocks[i].kind == kind && reader->blocks[i].name &&
            strcasecmp(reader->blocks[i].name, name) == 0)
            return &reader->blocks[i];
    }
    return NULL;
}

static bool put_groups(const struct reader *reader, const struct entry *entry,
                       struct import_item *rule, const char *field)
{
    char *list = entry->value;

    for (char *name; (name = import_cut(&list, ","));) {
        const struct block *block = find_block(reader, PORT_GROUP, name = import_unquote(name));

        if (!block)
            return import_refuse(reader->opensm->error, entry->place,
                                 "there is no port-group \"%.60s\"", name);
        import_put(rule, field, "%s", block->group);
    }
    return true;
}

static const struct block *find_level(const struct reader *reader, const struct block *rule)
{
    for (const struct entry *entry = rule->entries; entry < rule->entries + rule->count; entry++) {
        if (!entry_is(entry, "qos-level-name"))
            continue;

        const char *name = import_unquote(entry->value);
        const struct block *level = find_block(reader, LEVEL, name);
        if (!level)
            import_refuse(reader->opensm->error, entry->place, "there is no qos-level \"%.60s\"",
                          name);
        return level;
    }
    import_refuse(reader->opensm->error, rule->place, "this qos-match-rule needs a qos-level-name");
    return NULL;
}

static bool carry_match_rule(const struct reader *reader, const struct block *block)
{
    const struct block *level = find_level(reader, block);
    bool good = true;

    if (!level)
        return false;

    struct import_item rule = import_item_copy(&level->terms);
    for (const struct entry *entry = block->entries; good && entry < block->entries + block->count;
         entry++) {
        if (entry_is(entry, "source") || entry_is(entry, "destination"))
            good = put_groups(reader, entry, &rule, entry_is(entry, "source") ? "From" : "To");
        else if (entry_is(entry, "service-id"))
            good = put_ranges(reader, entry, entry->value, &rule, "ServiceId", 0);
        else if (entry_is(entry, "pkey"))
            good = put_ranges(reader, entry, entry->value, &rule, "PKey", 0);
        else if (entry_is(entry, "qos-class"))
            good = put_ranges(reader, entry, entry->value, &rule, "QosClass", 0);
    }
    add_rule(reader, &rule, level->name);
    return good;
}

static bool carry_block(struct reader *reader, struct block *block)
{
    if (block->kind < MATCH_RULE && !block->name)
        return import_refuse(reader->opensm->error, block->place, "this needs a name");
    if (block->kind == PORT_GROUP)
        return carry_port_group(reader, block);
    if (block->kind == LEVEL)
        return read_level(reader, block);
    if (block->kind == MATCH_RULE)
        return carry_match_rule(reader, block);
    for (size_t i = 0; i < block->count; i++) {
        if (!entry_is(&block->entries[i], "default") && !carry_ulp(reader, &block->entries[i]))
            return false;
    }
    return true;
}

static bool find_fallback(struct reader *reader)
{
    struct block *level = find_block(reader, LEVEL, "default");

    for (size_t i = 0; i < reader->count; i++) {
        const struct block *block = &reader->blocks[i];

        for (size_t at = 0; block->kind == ULPS && at < block->count; at++) {
            if (!entry_is(&block->entries[at], "default"))
                continue;
            import_item_release(&reader->simple_fallback);
            if (!put_ulp_sl(reader, &block->entries[at], &reader->simple_fallback))
                return false;
            reader->fallback = &reader->simple_fallback;
            if (level)
                import_note(reader->opensm->draft, IMPORT_DROPPED, block->entries[at].place,
                            "default", "the qos-level of that name overrides it");
        }
    }
    if (level)
        reader->fallback = &level->terms;
    return true;
}

static void carry_fallback(const struct reader *reader)
{
    const struct opensm *opensm = reader->opensm;
    bool needed = !import_item_has_only(reader->fallback, "SL") ||
                  strcmp(import_item_words(reader->fallback, "SL"), "0\n") != 0;

    for (size_t i = 0; i < opensm->partition_count; i++)
        needed |= opensm->partitions[i].sl != 0;
    if (needed)
        add_rule(reader, reader->fallback, "default");
}

/* Says why, if OpenSM does not use the policy. */
static bool is_ignored(const struct reader *reader, struct import_place place)
{
    const struct opensm *opensm = reader->opensm;
    const struct entry *stale = find_stale_ulp(reader);
    const char *reason = NULL;

    if (!opensm->qos) {
        reason = OPENSM_NEEDS_QOS;
    } else if (!reader->fallback) {
        reason = "it has no default level, so OpenSM ignores it too; to use it, add \"default : "
                 "0\" to qos-ulps";
    } else if (stale && opensm->partition_count) {
        reason = "this rule names a P_Key that no partition has, so OpenSM ignores the policy too";
        place = stale->place;
    } else if (stale) {
        import_note(opensm->draft, IMPORT_TO_DO, stale->place, stale->key,
                    "give partitions.conf too: without this partition, OpenSM ignores the policy");
    }
    if (reason)
        import_note(opensm->draft, IMPORT_DROPPED, place, "the whole policy", "%s", reason);
    return reason != NULL;
}

static bool translate(struct reader *reader, struct import_place file)
{
    if (!find_fallback(reader))
        return false;
    if (is_ignored(reader, file))
        return true;
    for (enum block_kind kind = 0; kind <= ULPS; kind++) {
        for (size_t i = 0; i < reader->count; i++) {
            if (reader->blocks[i].kind == kind && !carry_block(reader, &reader->blocks[i]))
                return false;
        }
    }
    carry_fallback(reader);
    reader->opensm->has_policy = true;
    return true;
}

bool opensm_read_policy(struct opensm *opensm, struct import_lines *lines)
{
    struct reader reader = {opensm, lines, .simple_fallback.kind = POLICY_PATH_RULE};
    struct import_place file = lines->place;
    bool good = parse_policy(&reader) && translate(&reader, file);

    import_item_release(&reader.simple_fallback);
    for (size_t i = 0; i < reader.count; i++) {
        free(reader.blocks[i].entries);
        import_item_release(&reader.blocks[i].terms);
    }
    free(reader.blocks);
    return good;
}
