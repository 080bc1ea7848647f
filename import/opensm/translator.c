#include "import/opensm/translator.h"

#include "cs/alloc.h"
#include "cs/text.h"

#include <stdlib.h>
#include <string.h>

bool opensm_entry_is(const struct opensm_entry *entry, const char *key)
{
    return strcasecmp(entry->key, key) == 0;
}

bool opensm_refuse_value(const struct opensm_translator *translator,
                         const struct opensm_entry *entry, const char *word)
{
    return import_refuse(translator->error, entry->place, "\"%.60s\" is not a value for %.60s",
                         word, entry->key);
}

bool opensm_parse_range(char *word, bool is_pkey, struct cs_range *range)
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

bool opensm_put_ranges(const struct opensm_translator *translator, const struct opensm_entry *entry,
                       char *list, struct import_item *item, const char *field, uint64_t base)
{
    for (char *word; (word = import_cut(&list, ","));) {
        struct cs_range range;

        if (!opensm_parse_range(word, strstr(field, "PKey") != NULL, &range) ||
            (base && range.most > UINT16_MAX) ||
            !import_put(item, field, OPENSM_RANGE, base + range.least, base + range.most))
            return opensm_refuse_value(translator, entry, word);
    }
    return true;
}

void opensm_add_rule(const struct opensm_translator *translator, struct import_item *rule,
                     const char *name)
{
    translator->opensm->used_sls |= 1U << strtoul(import_item_words(rule, "SL"), NULL, 0);
    import_add(translator->opensm->draft, rule, name);
}
