/* From qos-policy.conf to groups and path rules. */
#include "import/opensm/qos_policy.h"
#include "cs/alloc.h"
#include "cs/text.h"
#include "ib/codes.h"
#include "import/opensm/opensm.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define OPENSM_RANGE "%" PRIu64 "-%" PRIu64

struct opensm_translator {
    struct opensm *opensm;
    struct opensm_policy policy;
    struct cs_error *error;
    struct import_item *fallback; /* the terms of the default level, or NULL */
    struct import_item simple_fallback;
};

static bool entry_is(const struct opensm_entry *entry, const char *key)
{
    return strcasecmp(entry->key, key) == 0;
}

static bool refuse_value(const struct opensm_translator *translator,
                         const struct opensm_entry *entry, const char *word)
{
    return import_refuse(translator->error, entry->place, "\"%.60s\" is not a value for %.60s",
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
static bool put_ranges(const struct opensm_translator *translator, const struct opensm_entry *entry,
                       char *list, struct import_item *item, const char *field, uint64_t base)
{
    for (char *word; (word = import_cut(&list, ","));) {
        struct cs_range range;

        if (!parse_range(word, strstr(field, "PKey") != NULL, &range) ||
            (base && range.most > UINT16_MAX) ||
            !import_put(item, field, OPENSM_RANGE, base + range.least, base + range.most))
            return refuse_value(translator, entry, word);
    }
    return true;
}

static void add_rule(const struct opensm_translator *translator, struct import_item *rule,
                     const char *name)
{
    translator->opensm->used_sls |= 1U << strtoul(import_item_words(rule, "SL"), NULL, 0);
    import_add(translator->opensm->draft, rule, name);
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

static bool put_ports(const struct opensm_translator *translator, const struct opensm_entry *entry,
                      struct import_item *group, struct import_item *by_port)
{
    char *list = entry->value;

    if (entry_is(entry, "port-guid"))
        return put_ranges(translator, entry, list, group, "PortGuid", 0);
    for (char *word; !entry_is(entry, "use") && (word = cut_word(&list));) {
        struct cs_range keys = {0};
        bool is_split = *word != '"' && strpbrk(word, IMPORT_SPACES);
        bool good = true;

        word = import_unquote(word);
        if (entry_is(entry, "port-name") && is_split)
            import_note(
                translator->opensm->draft, IMPORT_DROPPED, entry->place, word,
                "OpenSM finds no port by a name with a space, unless it is in double quotes");
        else if (entry_is(entry, "node-type"))
            good = include_type(group, word);
        else if (entry_is(entry, "port-name"))
            good = put_port_name(by_port, word);
        else if ((good = entry_is(entry, "partition") || parse_range(word, true, &keys)))
            include_partitions(translator, entry, word, keys, group);
        if (!good)
            return refuse_value(translator, entry, word);
    }
    return true;
}

static bool carry_port_group(const struct opensm_translator *translator, struct opensm_block *block)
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

static bool put_ulp(const struct opensm_translator *translator, const struct opensm_entry *entry,
                    const struct ulp *ulp, char *list, struct import_item *rule)
{
    struct import_item group = {.kind = POLICY_GROUP};

    if (!*ulp->criterion)
        return import_put(rule, ulp->field, OPENSM_RANGE, ulp->usual.least, ulp->usual.most);
    if (ulp->field)
        return put_ranges(translator, entry, list, rule, ulp->field, ulp->base);

    bool good = put_ranges(translator, entry, list, &group, "PortGuid", 0);
    const char *name = import_add(translator->opensm->draft, &group, "ports");
    if (strstr(ulp->criterion, "source"))
        import_put(rule, "From", "%s", name);
    if (strstr(ulp->criterion, "target"))
        import_put(rule, "To", "%s", name);
    if (strstr(ulp->criterion, "source-target"))
        import_note(translator->opensm->draft, IMPORT_CHANGED, entry->place, ulp->criterion,
                    "both ends must be among these ports, as in OpenSM, whose manual says either");
    return good;
}

static bool put_ulp_sl(const struct opensm_translator *translator, const struct opensm_entry *entry,
                       struct import_item *rule)
{
    uint64_t sl;

    return (import_parse_number(entry->value, &sl) && import_put(rule, "SL", "%" PRIu64, sl)) ||
           import_refuse(translator->error, entry->place, "\"%.60s\" is not an SL from 0 to 15",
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

static bool carry_ulp(const struct opensm_translator *translator, const struct opensm_entry *entry)
{
    struct ulp_key key = split_key(entry->key);
    char nothing[] = "";

    for (const struct ulp *ulp = ulps; ulp < ulps + CS_COUNT(ulps); ulp++) {
        struct import_item rule = {.kind = POLICY_PATH_RULE};

        if (strcasecmp(key.name, ulp->name) != 0 || strcasecmp(key.criterion, ulp->criterion) != 0)
            continue;

        bool good = put_ulp_sl(translator, entry, &rule) &&
                    put_ulp(translator, entry, ulp, key.list ? key.list : nothing, &rule);
        add_rule(translator, &rule, strcmp(ulp->name, "any") == 0 ? ulp->criterion : ulp->name);
        return good;
    }
    return import_refuse(translator->error, entry->place,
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

static bool is_stale(const struct opensm *opensm, const struct opensm_entry *entry)
{
    char *copy = cs_strdup(entry->key);
    struct ulp_key key = split_key(copy);
    bool stale = strcasecmp(key.name, "ipoib") == 0 && !are_partitions(opensm, key.list);

    free(copy);
    return stale;
}

/* The first rule for ipoib with a P_Key that no partition has, or NULL. */
static const struct opensm_entry *find_stale_ulp(const struct opensm_translator *translator)
{
    for (size_t i = 0; i < translator->policy.count; i++) {
        const struct opensm_block *block = &translator->policy.blocks[i];

        for (size_t at = 0; block->kind == OPENSM_ULPS && at < block->count; at++) {
            if (is_stale(translator->opensm, &block->entries[at]))
                return &block->entries[at];
        }
    }
    return NULL;
}

enum {
    LARGEST_CODE = 63,
};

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

static bool put_term(const struct opensm_translator *translator, const struct opensm_entry *entry,
                     const struct term *term, struct import_item *terms)
{
    char text[CONFIG_TEXT_SIZE];
    uint64_t number;

    if (*import_item_words(terms, term->field))
        return import_refuse(translator->error, entry->place, "this qos-level has %s twice",
                             term->key);
    if (!import_parse_number(entry->value, &number) || number > LARGEST_CODE)
        return refuse_value(translator, entry, entry->value);
    if (term->kind == CONFIG_RATE)
        number = ib_rate_mbps((unsigned)number);
    config_print_value(term->kind, &number, text);
    if (import_put(terms, term->field, "%s", text))
        return true;
    if (entry_is(entry, "sl"))
        return refuse_value(translator, entry, entry->value);
    import_note(translator->opensm->draft, IMPORT_DROPPED, entry->place, entry->key,
                "%s is not a code that it can have", entry->value);
    return true;
}

static bool read_level(struct opensm_translator *translator, struct opensm_block *block)
{
    bool good = true;

    for (const struct opensm_entry *entry = block->entries;
         good && entry < block->entries + block->count; entry++) {
        if (entry_is(entry, "pkey"))
            good = put_ranges(translator, entry, entry->value, &block->terms, "UsePKey", 0);
        else if (entry_is(entry, "path-bits"))
            import_note(translator->opensm->draft, IMPORT_DROPPED, entry->place, entry->key,
                        "OpenSM ignores it too");
        for (size_t i = 0; i < CS_COUNT(known_terms); i++) {
            if (entry_is(entry, known_terms[i].key))
                good = put_term(translator, entry, &known_terms[i], &block->terms);
        }
    }
    if (good && !*import_item_words(&block->terms, "SL"))
        return import_refuse(translator->error, block->place, "this qos-level needs an sl");
    /* Sites also define levels for the SLs that their programs choose by themselves. */
    translator->opensm->used_sls |= 1U << strtoul(import_item_words(&block->terms, "SL"), NULL, 0);
    return good;
}

static struct opensm_block *find_block(const struct opensm_policy *policy,
                                       enum opensm_block_kind kind, const char *name)
{
    for (size_t i = 0; i < policy->count; i++) {
        if (policy->blocks[i].kind == kind && policy->blocks[i].name &&
            strcasecmp(policy->blocks[i].name, name) == 0)
            return &policy->blocks[i];
    }
    return NULL;
}

static bool put_groups(const struct opensm_translator *translator, const struct opensm_entry *entry,
                       struct import_item *rule, const char *field)
{
    char *list = entry->value;

    for (char *name; (name = import_cut(&list, ","));) {
        const struct opensm_block *block =
            find_block(&translator->policy, OPENSM_PORT_GROUP, name = import_unquote(name));

        if (!block)
            return import_refuse(translator->error, entry->place,
                                 "there is no port-group \"%.60s\"", name);
        import_put(rule, field, "%s", block->group);
    }
    return true;
}

static const struct opensm_block *find_level(const struct opensm_translator *translator,
                                             const struct opensm_block *rule)
{
    for (const struct opensm_entry *entry = rule->entries; entry < rule->entries + rule->count;
         entry++) {
        if (!entry_is(entry, "qos-level-name"))
            continue;

        const char *name = import_unquote(entry->value);
        const struct opensm_block *level = find_block(&translator->policy, OPENSM_LEVEL, name);
        if (!level)
            import_refuse(translator->error, entry->place, "there is no qos-level \"%.60s\"", name);
        return level;
    }
    import_refuse(translator->error, rule->place, "this qos-match-rule needs a qos-level-name");
    return NULL;
}

static bool carry_match_rule(const struct opensm_translator *translator,
                             const struct opensm_block *block)
{
    const struct opensm_block *level = find_level(translator, block);
    bool good = true;

    if (!level)
        return false;

    struct import_item rule = import_item_copy(&level->terms);
    for (const struct opensm_entry *entry = block->entries;
         good && entry < block->entries + block->count; entry++) {
        if (entry_is(entry, "source") || entry_is(entry, "destination"))
            good = put_groups(translator, entry, &rule, entry_is(entry, "source") ? "From" : "To");
        else if (entry_is(entry, "service-id"))
            good = put_ranges(translator, entry, entry->value, &rule, "ServiceId", 0);
        else if (entry_is(entry, "pkey"))
            good = put_ranges(translator, entry, entry->value, &rule, "PKey", 0);
        else if (entry_is(entry, "qos-class"))
            good = put_ranges(translator, entry, entry->value, &rule, "QosClass", 0);
    }
    add_rule(translator, &rule, level->name);
    return good;
}

static bool carry_block(struct opensm_translator *translator, struct opensm_block *block)
{
    if (block->kind < OPENSM_MATCH_RULE && !block->name)
        return import_refuse(translator->error, block->place, "this needs a name");
    if (block->kind == OPENSM_PORT_GROUP)
        return carry_port_group(translator, block);
    if (block->kind == OPENSM_LEVEL)
        return read_level(translator, block);
    if (block->kind == OPENSM_MATCH_RULE)
        return carry_match_rule(translator, block);
    for (size_t i = 0; i < block->count; i++) {
        if (!entry_is(&block->entries[i], "default") && !carry_ulp(translator, &block->entries[i]))
            return false;
    }
    return true;
}

static bool find_fallback(struct opensm_translator *translator)
{
    struct opensm_block *level = find_block(&translator->policy, OPENSM_LEVEL, "default");

    for (size_t i = 0; i < translator->policy.count; i++) {
        const struct opensm_block *block = &translator->policy.blocks[i];

        for (size_t at = 0; block->kind == OPENSM_ULPS && at < block->count; at++) {
            if (!entry_is(&block->entries[at], "default"))
                continue;
            import_item_release(&translator->simple_fallback);
            if (!put_ulp_sl(translator, &block->entries[at], &translator->simple_fallback))
                return false;
            translator->fallback = &translator->simple_fallback;
            if (level)
                import_note(translator->opensm->draft, IMPORT_DROPPED, block->entries[at].place,
                            "default", "the qos-level of that name overrides it");
        }
    }
    if (level)
        translator->fallback = &level->terms;
    return true;
}

static void carry_fallback(const struct opensm_translator *translator)
{
    const struct opensm *opensm = translator->opensm;
    bool needed = !import_item_has_only(translator->fallback, "SL") ||
                  strcmp(import_item_words(translator->fallback, "SL"), "0\n") != 0;

    for (size_t i = 0; i < opensm->partition_count; i++)
        needed |= opensm->partitions[i].sl != 0;
    if (needed)
        add_rule(translator, translator->fallback, "default");
}

/* Says why, if OpenSM does not use the policy. */
static bool is_ignored(const struct opensm_translator *translator, struct import_place place)
{
    const struct opensm *opensm = translator->opensm;
    const struct opensm_entry *stale = find_stale_ulp(translator);
    const char *reason = NULL;

    if (!opensm->qos) {
        reason = OPENSM_NEEDS_QOS;
    } else if (!translator->fallback) {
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

static bool translate(struct opensm_translator *translator, struct import_place file)
{
    if (!find_fallback(translator))
        return false;
    if (is_ignored(translator, file))
        return true;
    for (enum opensm_block_kind kind = 0; kind <= OPENSM_ULPS; kind++) {
        for (size_t i = 0; i < translator->policy.count; i++) {
            if (translator->policy.blocks[i].kind == kind &&
                !carry_block(translator, &translator->policy.blocks[i]))
                return false;
        }
    }
    carry_fallback(translator);
    translator->opensm->has_policy = true;
    return true;
}

bool opensm_read_policy(struct opensm *opensm, struct import_lines *lines, struct cs_error *error)
{
    struct opensm_translator translator = {
        .opensm = opensm, .error = error, .simple_fallback.kind = POLICY_PATH_RULE};
    struct import_place file = lines->place;
    bool good = opensm_parse_policy(opensm->draft, lines, &translator.policy, error) &&
                translate(&translator, file);

    import_item_release(&translator.simple_fallback);
    opensm_policy_release(&translator.policy);
    return good;
}
