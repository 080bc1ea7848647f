/* import/opensm/translator.h - what the parts that translate qos-policy.conf share. */
#ifndef FM_IMPORT_OPENSM_TRANSLATOR_H
#define FM_IMPORT_OPENSM_TRANSLATOR_H

#include "import/opensm/opensm.h"
#include "import/opensm/qos_policy.h"

#include <inttypes.h>

#define OPENSM_RANGE "%" PRIu64 "-%" PRIu64

struct opensm_translator {
    struct opensm *opensm;
    struct opensm_policy policy;
    struct cs_error *error;
    struct import_item *fallback; /* the terms of the default level, or NULL */
    struct import_item simple_fallback;
};

bool opensm_entry_is(const struct opensm_entry *entry, const char *key);
bool opensm_refuse_value(const struct opensm_translator *translator,
                         const struct opensm_entry *entry, const char *word);
bool opensm_parse_range(char *word, bool is_pkey, struct cs_range *range);
/* With 'base', the numbers are ports of that range of service ids. */
bool opensm_put_ranges(const struct opensm_translator *translator, const struct opensm_entry *entry,
                       char *list, struct import_item *item, const char *field, uint64_t base);
void opensm_add_rule(const struct opensm_translator *translator, struct import_item *rule,
                     const char *name);

bool opensm_carry_port_group(const struct opensm_translator *translator,
                             struct opensm_block *block);

bool opensm_carry_ulp(const struct opensm_translator *translator, const struct opensm_entry *entry);
bool opensm_put_ulp_sl(const struct opensm_translator *translator, const struct opensm_entry *entry,
                       struct import_item *rule);
/* The first rule for ipoib with a P_Key that no partition has, or NULL. */
const struct opensm_entry *opensm_find_stale_ulp(const struct opensm_translator *translator);

#endif
