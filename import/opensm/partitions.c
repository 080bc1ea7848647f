/* From what partitions.conf says to fm's groups and partitions. */
#include "import/opensm/opensm.h"

#include "cs/alloc.h"

#include <byteswap.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* From the flag indx0 of partitions.conf to IndexZero. In OpenSM a port's first key is that of its
 * last mention with the flag, unless that partition mentions it again without. */

enum {
    FIRST,
    NOT_FIRST,
};

void opensm_track_index_zero(struct opensm *opensm, struct opensm_partition *partition,
                             struct import_mention mention, bool has_flag)
{
    if (!has_flag && !partition->claims_index_zero)
        return;
    partition->claims_index_zero = true;
    partition->gives_up_index_zero |= !has_flag;
    mention.value = 2 * (uint32_t)(partition - opensm->partitions) + (has_flag ? FIRST : NOT_FIRST);
    import_mention(&opensm->index_zero, mention);
}

/* Of several partitions that claim a port's first key, fm takes the one with the least P_Key. */
static bool wins_anyway(const struct opensm_partition *rival,
                        const struct opensm_partition *partition)
{
    return rival->pkey < partition->pkey && !rival->gives_up_index_zero;
}

/* Those that say whether this partition's key comes first, from its first claim on. */
static struct import_mentions select_mentions(const struct opensm *opensm,
                                              const struct opensm_partition *partition)
{
    struct import_mentions selected = {0};
    struct cs_map claimed = {0};
    bool claims_by_keyword = false;

    for (size_t i = 0; i < opensm->index_zero.count; i++) {
        struct import_mention mention = opensm->index_zero.items[i];
        const struct opensm_partition *owner = &opensm->partitions[mention.value / 2];
        bool has_flag = mention.value % 2 == FIRST;
        bool is_keyword = mention.who != IMPORT_ONE_PORT;

        if (owner != partition && (!selected.count || !has_flag || wins_anyway(owner, partition)))
            continue;
        mention.value = owner == partition && has_flag ? FIRST : NOT_FIRST;
        if (mention.value == FIRST && is_keyword)
            claims_by_keyword = true;
        else if (mention.value == FIRST)
            cs_map_put(&claimed, mention.guid, 0);
        if (is_keyword || claims_by_keyword || cs_map_get(&claimed, mention.guid) != CS_MAP_NONE)
            import_mention(&selected, mention);
    }
    cs_map_clear(&claimed);
    return selected;
}

static void group_index_zero(const struct opensm *opensm, struct opensm_partition *partition)
{
    static const char *const names[] = {[FIRST] = "first", [NOT_FIRST] = "not-first"};
    const struct import_grouper grouper = {partition->name, names, &partition->index_zero,
                                           .last_wanted = FIRST, .reuses = true};

    if (!partition->claims_index_zero)
        return;

    struct import_mentions mentions = select_mentions(opensm, partition);
    import_group_mentions(opensm->draft, &mentions, &grouper);
    free(mentions.items);
}

static const char *const fields[] = {
    [OPENSM_BOTH] = "Both", [OPENSM_FULL] = "Full", [OPENSM_LIMITED] = "Limited"};

struct opensm_partition *opensm_find_partition(const struct opensm *opensm, uint64_t pkey)
{
    uint32_t index = cs_map_get(&opensm->partitions_by_pkey, pkey);

    return index == CS_MAP_NONE ? NULL : &opensm->partitions[index];
}

struct opensm_partition *opensm_find_named_partition(const struct opensm *opensm, const char *name)
{
    for (size_t i = 0; i < opensm->partition_count; i++) {
        if (strcmp(opensm->partitions[i].name, name) == 0)
            return &opensm->partitions[i];
    }
    return NULL;
}

static bool limits_the_sm(const struct import_mentions *members)
{
    for (size_t i = members->count; i-- > 0;) {
        if (members->items[i].who == IMPORT_ALL || members->items[i].who == IMPORT_SM)
            return members->items[i].value == OPENSM_LIMITED;
    }
    return false;
}

/* Whether it has just what fm gives the default partition when the file leaves that out. */
static bool is_built_in(const struct import_item *item, bool has_others)
{
    if (has_others)
        return import_item_has_only(item, NULL);
    return import_item_has_only(item, "Full") &&
           strcmp(import_item_words(item, "Full"), "all\n") == 0;
}

static void carry_partition(struct opensm *opensm, struct opensm_partition *partition,
                            bool has_others)
{
    struct import_item item = {.kind = POLICY_PARTITION};
    bool is_default = partition->pkey == FABRIC_PKEY_DEFAULT;

    for (size_t i = 0; i < OPENSM_MEMBERSHIPS; i++)
        import_put_all(&item, fields[i], &partition->groups[i]);
    import_put_all(&item, "IndexZero", &partition->index_zero);
    import_put(&item, "SL", "%" PRIu64, partition->sl);
    import_put_broadcast(&opensm->multicast, &item, partition->pkey, partition->sl);
    import_add_static_groups(opensm->draft, &opensm->multicast, partition->pkey, partition->name);
    opensm->used_sls |= 1U << partition->sl;
    if (is_default && is_built_in(&item, has_others) && (opensm->enforces || !has_others)) {
        import_item_release(&item);
        return;
    }
    import_put(&item, "PKey", "%" PRIu64, partition->pkey);
    if (!is_default) {
        import_add(opensm->draft, &item, partition->name);
        return;
    }
    /* Every port is in this one. */
    import_put(&item, "Enforce", "%d", opensm->enforces);
    import_add_default(opensm->draft, &item);
}

void opensm_carry_partitions(struct opensm *opensm)
{
    bool has_others = false;

    for (size_t i = 0; i < opensm->partition_count; i++) {
        struct opensm_partition *partition = &opensm->partitions[i];
        /* Every port is a limited member of the default partition unasked. */
        const struct import_grouper grouper = {partition->name, fields, partition->groups,
                                               .last_wanted = i == 0 ? OPENSM_FULL : OPENSM_LIMITED,
                                               .implies_full_sm =
                                                   partition->pkey == FABRIC_PKEY_DEFAULT};

        import_group_mentions(opensm->draft, &partition->members, &grouper);
        has_others |= i > 0 && partition->members.count > 0;
    }
    for (size_t i = 0; i < opensm->partition_count; i++) {
        struct opensm_partition *partition = &opensm->partitions[i];

        group_index_zero(opensm, partition);
        if (i == 0 && limits_the_sm(&partition->members))
            import_note(opensm->draft, IMPORT_CHANGED, partition->place, partition->name,
                        "the SM's port is a full member, so that hosts can reach the SA");
        if (i == 0 || partition->members.count)
            carry_partition(opensm, partition, has_others);
        else
            import_note(opensm->draft, IMPORT_DROPPED, partition->place, partition->name,
                        "it has no members, so OpenSM drops it too");
    }
}

/* OpenSM sorts keys by their bytes on the wire, as a little-endian host reads them. */
static int as_opensm_sorts(const void *a, const void *b)
{
    return bswap_16(*(const uint16_t *)a) - bswap_16(*(const uint16_t *)b);
}

/* Where a query names no P_Key, OpenSM takes the least that both ends share, and fm the first in
 * the source's table. That matters if the partition decides the SL. */
void opensm_carry_choice_of_partition(struct opensm *opensm)
{
    struct import_item rule = {.kind = POLICY_PATH_RULE};
    uint16_t *keys = cs_alloc(opensm->partition_count + 1, sizeof(*keys));
    size_t count = 0;
    bool sls_differ = false;

    for (size_t i = 0; i < opensm->partition_count; i++) {
        if (i > 0 && !opensm->partitions[i].members.count)
            continue;
        keys[count++] = (uint16_t)opensm->partitions[i].pkey;
        sls_differ |= opensm->partitions[i].sl != opensm->partitions[0].sl;
    }
    qsort(keys, count, sizeof(*keys), as_opensm_sorts);
    if (sls_differ && !opensm->has_policy) {
        for (size_t i = 0; i < count; i++)
            import_put(&rule, "UsePKey", "%u", keys[i]);
        import_add(opensm->draft, &rule, "order-of-partitions");
    }
    free(keys);
}
