/* From qos-policy.conf to path rules: its levels, its match rules, and the whole. */
#include "import/opensm/translator.h"

#include "cs/alloc.h"
#include "ib/codes.h"

#include <stdlib.h>
#include <string.h>

enum {
    LARGEST_CODE = 63,
};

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
        return opensm_refuse_value(translator, entry, entry->value);
    if (term->kind == CONFIG_RATE)
        number = ib_rate_mbps((unsigned)number);
    config_print_value(term->kind, &number, text);
    if (import_put(terms, term->field, "%s", text))
        return true;
    if (opensm_entry_is(entry, "sl"))
        return opensm_refuse_value(translator, entry, entry->value);
    import_note(translator->opensm->draft, IMPORT_DROPPED, entry->place, entry->key,
                "%s is not a code that it can have", entry->value);
    return true;
}

static bool read_level(struct opensm_translator *translator, struct opensm_block *block)
{
    bool good = true;

    for (const struct opensm_entry *entry = block->entries;
         good && entry < block->entries + block->count; entry++) {
        if (opensm_entry_is(entry, "pkey"))
            good = opensm_put_ranges(translator, entry, entry->value, &block->terms, "UsePKey", 0);
        else if (opensm_entry_is(entry, "path-bits"))
            import_note(translator->opensm->draft, IMPORT_DROPPED, entry->place, entry->key,
                        "OpenSM ignores it too");
        for (size_t i = 0; i < CS_COUNT(known_terms); i++) {
            if (opensm_entry_is(entry, known_terms[i].key))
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
        if (!opensm_entry_is(entry, "qos-level-name"))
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
        if (opensm_entry_is(entry, "source") || opensm_entry_is(entry, "destination"))
            good = put_groups(translator, entry, &rule,
                              opensm_entry_is(entry, "source") ? "From" : "To");
        else if (opensm_entry_is(entry, "service-id"))
            good = opensm_put_ranges(translator, entry, entry->value, &rule, "ServiceId", 0);
        else if (opensm_entry_is(entry, "pkey"))
            good = opensm_put_ranges(translator, entry, entry->value, &rule, "PKey", 0);
        else if (opensm_entry_is(entry, "qos-class"))
            good = opensm_put_ranges(translator, entry, entry->value, &rule, "QosClass", 0);
    }
    opensm_add_rule(translator, &rule, level->name);
    return good;
}

static bool carry_block(struct opensm_translator *translator, struct opensm_block *block)
{
    if (block->kind < OPENSM_MATCH_RULE && !block->name)
        return import_refuse(translator->error, block->place, "this needs a name");
    if (block->kind == OPENSM_PORT_GROUP)
        return opensm_carry_port_group(translator, block);
    if (block->kind == OPENSM_LEVEL)
        return read_level(translator, block);
    if (block->kind == OPENSM_MATCH_RULE)
        return carry_match_rule(translator, block);
    for (size_t i = 0; i < block->count; i++) {
        if (!opensm_entry_is(&block->entries[i], "default") &&
            !opensm_carry_ulp(translator, &block->entries[i]))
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
            if (!opensm_entry_is(&block->entries[at], "default"))
                continue;
            import_item_release(&translator->simple_fallback);
            if (!opensm_put_ulp_sl(translator, &block->entries[at], &translator->simple_fallback))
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
        opensm_add_rule(translator, translator->fallback, "default");
}

/* Says why, if OpenSM does not use the policy. */
static bool is_ignored(const struct opensm_translator *translator, struct import_place place)
{
    const struct opensm *opensm = translator->opensm;
    const struct opensm_entry *stale = opensm_find_stale_ulp(translator);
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
