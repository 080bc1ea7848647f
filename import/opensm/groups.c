/* The port groups of qos-policy.conf. */
#include "import/opensm/translator.h"

#include "cs/alloc.h"
#include "cs/text.h"
#include "import/patterns.h"

#include <stdlib.h>
#include <string.h>

static void include_partition(const struct opensm_partition *partition, struct import_item *group)
{
    if (partition->pkey == FABRIC_PKEY_DEFAULT)
        import_put(group, "Include", "all");
    for (size_t i = 0; i < OPENSM_MEMBERSHIPS; i++)
        import_put_all(group, "Include", &partition->groups[i]);
}

/* Without partitions.conf, there is still the default partition. */
static void include_partitions(const struct opensm_translator *translator,
                               const struct opensm_entry *entry, const char *name,
                               struct cs_range keys, struct import_item *group)
{
    const struct opensm *opensm = translator->opensm;
    const struct opensm_partition usual = {.name = "Default", .pkey = FABRIC_PKEY_DEFAULT};
    bool found = false;

    for (size_t i = 0; i < CS_MAX(opensm->partition_count, 1); i++) {
        const struct opensm_partition *partition =
            opensm->partition_count ? &opensm->partitions[i] : &usual;

        if (opensm_entry_is(entry, "pkey")
                ? partition->pkey >= keys.least && partition->pkey <= keys.most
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

static bool put_ports(const struct opensm_translator *translator, const struct opensm_entry *entry,
                      struct import_item *group, struct import_item *by_port)
{
    char *list = entry->value;

    if (opensm_entry_is(entry, "port-guid"))
        return opensm_put_ranges(translator, entry, list, group, "PortGuid", 0);
    for (char *word; !opensm_entry_is(entry, "use") && (word = cut_word(&list));) {
        struct cs_range keys = {0};
        bool is_split = *word != '"' && strpbrk(word, IMPORT_SPACES);
        bool good = true;

        word = import_unquote(word);
        if (opensm_entry_is(entry, "port-name") && is_split)
            import_note(
                translator->opensm->draft, IMPORT_DROPPED, entry->place, word,
                "OpenSM finds no port by a name with a space, unless it is in double quotes");
        else if (opensm_entry_is(entry, "node-type"))
            good = include_type(group, word);
        else if (opensm_entry_is(entry, "port-name"))
            good = put_port_name(by_port, word);
        else if ((good =
                      opensm_entry_is(entry, "partition") || opensm_parse_range(word, true, &keys)))
            include_partitions(translator, entry, word, keys, group);
        if (!good)
            return opensm_refuse_value(translator, entry, word);
    }
    return true;
}

bool opensm_carry_port_group(const struct opensm_translator *translator, struct opensm_block *block)
{
    struct import_draft *draft = translator->opensm->draft;
    struct import_item group = {.kind = POLICY_GROUP};
    struct import_item *by_port = cs_alloc(UINT8_MAX + 1, sizeof(*by_port));
    bool good = true;

    for (size_t i = 0; good && i < block->count; i++)
        good = put_ports(translator, &block->entries[i], &group, by_port);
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
