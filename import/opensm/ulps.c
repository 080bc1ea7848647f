/* The short rules of qos-policy.conf, in its section qos-ulps. */
#include "import/opensm/translator.h"

#include "cs/alloc.h"
#include "cs/text.h"

#include <stdlib.h>
#include <string.h>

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
        return opensm_put_ranges(translator, entry, list, rule, ulp->field, ulp->base);

    bool good = opensm_put_ranges(translator, entry, list, &group, "PortGuid", 0);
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

bool opensm_put_ulp_sl(const struct opensm_translator *translator, const struct opensm_entry *entry,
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

bool opensm_carry_ulp(const struct opensm_translator *translator, const struct opensm_entry *entry)
{
    struct ulp_key key = split_key(entry->key);
    char nothing[] = "";

    for (const struct ulp *ulp = ulps; ulp < ulps + CS_COUNT(ulps); ulp++) {
        struct import_item rule = {.kind = POLICY_PATH_RULE};

        if (strcasecmp(key.name, ulp->name) != 0 || strcasecmp(key.criterion, ulp->criterion) != 0)
            continue;

        bool good = opensm_put_ulp_sl(translator, entry, &rule) &&
                    put_ulp(translator, entry, ulp, key.list ? key.list : nothing, &rule);
        opensm_add_rule(translator, &rule,
                        strcmp(ulp->name, "any") == 0 ? ulp->criterion : ulp->name);
        return good;
    }
    return import_refuse(translator->error, entry->place,
                         "this is no rule of qos-ulps, such as \"ipoib, pkey 0x0001 : 2\"");
}

/* False if a key in the list is that of no partition with members. */
static bool are_partitions(const struct opensm *opensm, char *list)
{
    struct cs_range keys;

    for (char *word; (word = import_cut(&list, ",")) && opensm_parse_range(word, true, &keys);) {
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

const struct opensm_entry *opensm_find_stale_ulp(const struct opensm_translator *translator)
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
