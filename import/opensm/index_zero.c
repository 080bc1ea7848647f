/* From the flag indx0 of partitions.conf to IndexZero. In OpenSM a port's first key is that of its
 * last mention with the flag, unless that partition mentions it again without. */
#include "import/opensm/opensm.h"

#include "cs/alloc.h"

#include <stdlib.h>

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

static char *name_group(void *context, uint32_t value)
{
    const struct opensm_partition *partition = context;

    return cs_format("%s-%s", partition->name, value == FIRST ? "first" : "not-first");
}

static void take_group(void *context, uint32_t value, const char *group)
{
    struct opensm_partition *partition = context;

    (void)value;
    import_add_word(&partition->index_zero, group);
}

void opensm_group_index_zero(const struct opensm *opensm, struct opensm_partition *partition)
{
    const struct import_grouper grouper = {.name = name_group,
                                           .take = take_group,
                                           .context = partition,
                                           .last_wanted = FIRST,
                                           .reuses = true};

    if (!partition->claims_index_zero)
        return;

    struct import_mentions mentions = select_mentions(opensm, partition);
    import_group_mentions(opensm->draft, &mentions, &grouper);
    free(mentions.items);
}
