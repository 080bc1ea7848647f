/* What a policy says of a partition, a path or a multicast group; and its versions. */
#include "policy/private.h"

#include "cs/alloc.h"
#include "cs/random.h"

#include <arpa/inet.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MGID_BITS = 128,
    MULTICAST_BYTE = 0xff,
};

/* An MGID of IPoIB, as RFC 4391 lays it out. */
enum {
    SIGNATURE_AT = 2,
    PKEY_PART = 2, /* of its eight */
    IPV4_SIGNATURE = 0x401b,
    IPV6_SIGNATURE = 0x601b,
};

size_t policy_item_count(const struct policy *policy, enum policy_item_kind kind)
{
    return policy->lists[kind].count;
}

const struct policy_item *policy_item_at(const struct policy *policy, enum policy_item_kind kind,
                                         size_t index)
{
    return &policy->lists[kind].items[index].item;
}

size_t policy_group_count(const struct policy *policy)
{
    return policy_item_count(policy, POLICY_GROUP);
}

const struct policy_group *policy_group_at(const struct policy *policy, size_t index)
{
    return &policy_item_at(policy, POLICY_GROUP, index)->group;
}

size_t policy_partition_count(const struct policy *policy)
{
    return policy_item_count(policy, POLICY_PARTITION);
}

const struct policy_partition *policy_partition_at(const struct policy *policy, size_t index)
{
    return &policy_item_at(policy, POLICY_PARTITION, index)->partition;
}

size_t policy_class_count(const struct policy *policy)
{
    return policy_item_count(policy, POLICY_CLASS);
}

const struct policy_class *policy_class_at(const struct policy *policy, size_t index)
{
    return &policy_item_at(policy, POLICY_CLASS, index)->class;
}

size_t policy_multicast_group_count(const struct policy *policy)
{
    return policy_item_count(policy, POLICY_MULTICAST_GROUP);
}

const struct policy_multicast_group *policy_multicast_group_at(const struct policy *policy,
                                                               size_t index)
{
    return &policy_item_at(policy, POLICY_MULTICAST_GROUP, index)->multicast;
}

bool policy_has_partitions(const struct policy *policy)
{
    return policy->has_partitions;
}

static int compare_pkey(const void *pkey, const void *entry)
{
    return (*(const uint16_t *)pkey & FABRIC_PKEY_BASE) -
           (int)((const struct policy_entry *)entry)->item.partition.pkey;
}

static const struct policy_entry *find_partition(const struct policy *policy, uint16_t pkey)
{
    const struct policy_entries *list = &policy->lists[POLICY_PARTITION];

    return bsearch(&pkey, list->items, list->count, sizeof(*list->items), compare_pkey);
}

const struct policy_partition *policy_find_partition(const struct policy *policy, uint16_t pkey)
{
    const struct policy_entry *entry = find_partition(policy, pkey);

    return entry ? &entry->item.partition : NULL;
}

static bool names_all_hosts(const struct cs_names *groups)
{
    for (size_t i = 0; i < groups->count; i++) {
        if (strcmp(groups->items[i], "all") == 0 || strcmp(groups->items[i], "hosts") == 0)
            return true;
    }
    return false;
}

bool policy_is_open(const struct policy *policy)
{
    const struct policy_partition *usual = policy_find_partition(policy, FABRIC_PKEY_DEFAULT);

    return names_all_hosts(&usual->full) || names_all_hosts(&usual->both);
}

bool policy_has_tenants(const struct policy *policy)
{
    return policy_partition_count(policy) > 1 || !policy_is_open(policy);
}

bool policy_goes_by_description(const struct policy *policy)
{
    for (size_t i = 0; i < policy_group_count(policy); i++) {
        if (policy_group_at(policy, i)->descriptions.count)
            return true;
    }
    return false;
}

size_t policy_class_of_sl(const struct policy *policy, unsigned sl)
{
    return sl < POLICY_SLS ? policy->class_of_sl[sl] : 0;
}

double policy_class_share(const struct policy *policy, size_t index)
{
    uint64_t given = 0;
    unsigned takers = 0;

    for (size_t i = 0; i < policy_class_count(policy); i++) {
        given += policy_class_at(policy, i)->share;
        takers += !policy_class_at(policy, i)->share;
    }

    double share = (double)policy_class_at(policy, index)->share;
    if (!takers)
        return share * POLICY_WHOLE_SHARE / (double)given;
    return share > 0 ? share : (double)(POLICY_WHOLE_SHARE - given) / takers;
}

static struct policy_choice choose(const struct policy *policy, size_t index, enum policy_rule rule)
{
    return (struct policy_choice){index, (uint8_t)policy_class_at(policy, index)->sl, rule};
}

static int compare_number(const void *key, const void *item)
{
    const struct cs_range *range = item;
    uint64_t number = *(const uint64_t *)key;

    return (number > range->most) - (number < range->least);
}

bool policy_ranges_hold(const struct policy_ranges *ranges, uint64_t number)
{
    return ranges->count &&
           bsearch(&number, ranges->items, ranges->count, sizeof(*ranges->items), compare_number);
}

struct policy_choice policy_class_of_path(const struct policy *policy, uint16_t pkey,
                                          const uint64_t *service_id)
{
    const struct policy_entry *entry = find_partition(policy, pkey);
    uint8_t sl = entry ? (uint8_t)entry->item.partition.sl : 0;
    const struct policy_id_range *range =
        service_id ? bsearch(service_id, policy->ranges, policy->range_count, sizeof(*range),
                             compare_number)
                   : NULL;

    if (range)
        return choose(policy, range->class_index, POLICY_BY_SERVICE_ID);
    if (entry && entry->partition.has_class)
        return choose(policy, entry->partition.class_index, POLICY_BY_PARTITION);
    if (sl)
        return (struct policy_choice){policy_class_of_sl(policy, sl), sl, POLICY_BY_PARTITION};
    return choose(policy, 0, POLICY_BY_DEFAULT);
}

static uint8_t prefix_mask(const struct policy_mgid_prefix *prefix, unsigned byte)
{
    unsigned bits = prefix->length - CS_MIN(prefix->length, byte * CHAR_BIT);

    return (uint8_t)(0xff00U >> CS_MIN(bits, CHAR_BIT));
}

bool policy_parse_mgid_prefix(const char *text, struct policy_mgid_prefix *prefix)
{
    char address[INET6_ADDRSTRLEN + 1];
    size_t length = strcspn(text, "/");
    uint64_t bits = MGID_BITS;

    snprintf(address, sizeof(address), "%.*s", (int)length, text);
    if (inet_pton(AF_INET6, address, prefix->bytes) != 1 || prefix->bytes[0] != MULTICAST_BYTE ||
        (text[length] && !cs_parse_number(text + length + 1, &bits)) || bits < CHAR_BIT ||
        bits > MGID_BITS)
        return false;
    prefix->length = (unsigned)bits;
    for (unsigned byte = 0; byte < sizeof(prefix->bytes); byte++)
        prefix->bytes[byte] &= prefix_mask(prefix, byte);
    return true;
}

static bool covers(const struct policy_mgid_prefix *prefix, const uint8_t mgid[16])
{
    for (unsigned byte = 0; byte < sizeof(prefix->bytes); byte++) {
        if ((mgid[byte] & prefix_mask(prefix, byte)) != prefix->bytes[byte])
            return false;
    }
    return true;
}

struct policy_choice policy_class_of_group(const struct policy *policy, uint16_t pkey,
                                           const uint8_t mgid[16])
{
    for (size_t i = 0; i < policy->prefix_count; i++) {
        if (covers(&policy->prefixes[i].mgid, mgid))
            return choose(policy, policy->prefixes[i].class_index, POLICY_BY_MGID);
    }
    return policy_class_of_path(policy, pkey, NULL);
}

bool policy_is_ipoib_mgid(const uint8_t mgid[16])
{
    int signature = mgid[SIGNATURE_AT] << CHAR_BIT | mgid[SIGNATURE_AT + 1];

    return signature == IPV4_SIGNATURE || signature == IPV6_SIGNATURE;
}

uint16_t policy_ipoib_pkey(const char *mgid)
{
    struct in6_addr address = IN6ADDR_ANY_INIT;

    inet_pton(AF_INET6, mgid, &address);
    if (!policy_is_ipoib_mgid(address.s6_addr))
        return 0;
    return ntohs(address.s6_addr16[PKEY_PART]) & FABRIC_PKEY_BASE;
}

/* The groups of a path's end, which are worked out only if a rule asks. */
struct end {
    fabric_port_id port;
    bool known;
    struct policy_set inside;
};

static bool admits_number(const struct policy_ranges *ranges, const uint64_t *number)
{
    return !ranges->count || (number && policy_ranges_hold(ranges, *number));
}

static bool admits_end(const struct policy *policy, const struct fabric *fabric,
                       const struct policy_indexes *groups, struct end *end)
{
    if (!groups->count)
        return true;
    if (!end->known)
        policy_find_groups(policy, policy->groups_of_rules, fabric, end->port, &end->inside);
    end->known = true;
    return policy_in_any(groups, &end->inside);
}

const struct policy_path_terms *policy_path_terms(const struct policy *policy,
                                                  const struct fabric *fabric,
                                                  const struct policy_path_query *query)
{
    const struct policy_entries *rules = &policy->lists[POLICY_PATH_RULE];
    uint64_t base = query->pkey ? *query->pkey & FABRIC_PKEY_BASE : 0;
    struct end from;
    struct end to;

    from.port = query->from;
    to.port = query->to;
    from.known = to.known = false;
    for (size_t i = 0; i < rules->count; i++) {
        const struct policy_entry *entry = &rules->items[i];

        if (admits_number(&entry->rule.service_ids, query->service_id) &&
            admits_number(&entry->rule.qos_classes, query->qos_class) &&
            admits_number(&entry->rule.pkeys, query->pkey ? &base : NULL) &&
            admits_end(policy, fabric, &entry->rule.from, &from) &&
            admits_end(policy, fabric, &entry->rule.to, &to))
            return &entry->item.rule.terms;
    }
    return NULL;
}

uint16_t policy_sls_in_use(const struct policy *policy)
{
    return policy->named_sls | 1;
}

struct policy_choice policy_class_of_terms(const struct policy *policy,
                                           const struct policy_path_terms *terms)
{
    return (struct policy_choice){policy_class_of_sl(policy, (unsigned)terms->sl),
                                  (uint8_t)terms->sl, POLICY_BY_PATH_RULE};
}

uint16_t policy_first_pkey(const struct policy *policy, const struct policy_path_terms *terms,
                           bool (*suits)(void *context, uint16_t pkey), void *context)
{
    for (size_t i = 0; i < terms->pkeys.count; i++) {
        const struct cs_range *range = &terms->pkeys.items[i];

        for (size_t at = 0; at < policy_partition_count(policy); at++) {
            uint64_t pkey = policy_partition_at(policy, at)->pkey;

            if (pkey >= range->least && pkey <= range->most && suits(context, (uint16_t)pkey))
                return (uint16_t)pkey;
        }
    }
    return 0;
}

/* ---- Versions ---- */

/* Two parts of a split subnet that are given the same change arrive at the same id. */
static uint64_t id_of(uint64_t parent, uint64_t digest)
{
    return cs_mix(parent + digest) | 1;
}

void policy_version_advance(struct policy_version *version, uint64_t digest)
{
    memmove(version->lineage + 1, version->lineage, (POLICY_LINEAGE - 1) * sizeof(uint64_t));
    version->lineage[0] = id_of(version->lineage[1], digest);
}

bool policy_version_includes(const struct policy_version *version,
                             const struct policy_version *other)
{
    for (size_t i = 0; i < POLICY_LINEAGE; i++) {
        if (version->lineage[i] == policy_version_id(other))
            return true;
    }
    return !policy_version_id(other);
}

bool policy_version_once_had(const struct policy_version *version, uint64_t digest)
{
    for (size_t i = 1; i + 1 < POLICY_LINEAGE; i++) {
        if (version->lineage[i] == id_of(version->lineage[i + 1], digest))
            return true;
    }
    return false;
}
