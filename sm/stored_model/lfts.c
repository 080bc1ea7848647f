#include "sm/stored_model/records.h"

#include "cs/alloc.h"

#include <stdlib.h>
#include <string.h>

enum {
    SWITCHES = 64, /* in a group */
    BLOCKS = (FABRIC_MAX_UNICAST_LID + 1) / FABRIC_LFT_BLOCK,
    MOST_GROUPS = FABRIC_MAX_UNICAST_LID / SWITCHES + 1,

    GROUP_KEY_SIZE = 2,
    GROUP_NUMBER = IB_BYTES(0, GROUP_KEY_SIZE),
    BLOCK_BITS = 16, /* of a frame's name, below the group's number */
};

struct sm_switch_group {
    uint64_t guids[SWITCHES]; /* 0 for a free place */
    bool has_changed, has_changed_block[BLOCKS];
};

static uint32_t blocks_of(const struct fabric_lft *lft)
{
    return lft ? CS_MIN(lft->block_count, BLOCKS) : 0;
}

/* NULL for each switch that is not there, or has none. */
static void find_lfts(const struct sm_switch_group *group, const struct fabric *fabric,
                      struct fabric_lft *lfts[SWITCHES])
{
    for (size_t i = 0; i < SWITCHES; i++) {
        fabric_node_id id = fabric_find_node(fabric, group->guids[i]);

        lfts[i] = id == FABRIC_NONE ? NULL : fabric_node(fabric, id)->lft;
    }
}

static void load_group(void *context, struct store_bytes key, struct store_bytes value)
{
    struct sm_stored_lfts *lfts = context;
    size_t number = key.size == GROUP_KEY_SIZE ? ib_get(key.data, GROUP_NUMBER) : MOST_GROUPS;

    if (number >= MOST_GROUPS)
        return;
    lfts->count = number + 1;
    lfts->groups = cs_grow(lfts->groups, &lfts->room, lfts->count, sizeof(*lfts->groups));
    store_read_numbers(value, lfts->groups[number].guids, sizeof(lfts->groups[number].guids));
}

static uint64_t *guid_at(const struct sm_stored_lfts *lfts, size_t place)
{
    return &lfts->groups[place / SWITCHES].guids[place % SWITCHES];
}

void sm_stored_lfts_free(struct sm_stored_lfts *lfts)
{
    free(lfts->groups);
    cs_map_clear(&lfts->places);
    *lfts = (struct sm_stored_lfts){0};
}

/* ---- Writing ---- */

void sm_stored_lfts_begin(struct sm_stored_lfts *lfts, struct store *store,
                          const struct fabric *fabric)
{
    sm_stored_lfts_free(lfts);
    store_each(store, STORE_LFTS, load_group, lfts);
    for (uint32_t place = 0; place < lfts->count * SWITCHES; place++) {
        uint64_t *guid = guid_at(lfts, place);

        if (fabric_find_node(fabric, *guid) != FABRIC_NONE &&
            cs_map_get(&lfts->places, *guid) == CS_MAP_NONE)
            cs_map_put(&lfts->places, *guid, place);
        else
            *guid = 0;
    }
}

static uint32_t give_place(struct sm_stored_lfts *lfts, uint64_t guid)
{
    while (lfts->first_free < lfts->count * SWITCHES && *guid_at(lfts, lfts->first_free))
        lfts->first_free++;
    lfts->count = CS_MAX(lfts->count, lfts->first_free / SWITCHES + 1);
    lfts->groups = cs_grow(lfts->groups, &lfts->room, lfts->count, sizeof(*lfts->groups));
    *guid_at(lfts, lfts->first_free) = guid;
    cs_map_put(&lfts->places, guid, (uint32_t)lfts->first_free);
    return (uint32_t)lfts->first_free;
}

void sm_stored_lfts_change(struct sm_stored_lfts *lfts, const struct fabric_node *node,
                           const struct fabric_lft *before)
{
    uint32_t place = cs_map_get(&lfts->places, node->info.guid);

    if (place == CS_MAP_NONE) {
        place = give_place(lfts, node->info.guid);
        before = NULL;
    }

    struct sm_switch_group *group = &lfts->groups[place / SWITCHES];
    group->has_changed = true;
    for (uint32_t block = 0; block < blocks_of(node->lft); block++) {
        size_t at = (size_t)block * FABRIC_LFT_BLOCK;

        group->has_changed_block[block] |=
            block >= blocks_of(before) ||
            memcmp(before->exits + at, node->lft->exits + at, FABRIC_LFT_BLOCK) != 0;
    }
}

void sm_stored_lfts_remove(struct sm_stored_lfts *lfts, uint64_t guid)
{
    uint32_t place = cs_map_get(&lfts->places, guid);

    if (place == CS_MAP_NONE)
        return;
    cs_map_remove(&lfts->places, guid);
    *guid_at(lfts, place) = 0;
    lfts->groups[place / SWITCHES].has_changed = true;
    lfts->first_free = CS_MIN(lfts->first_free, place);
}

static void put_block(struct sm_frames *frames, struct fabric_lft *const lfts[SWITCHES],
                      size_t number, uint32_t block)
{
    uint8_t exits[SWITCHES][FABRIC_LFT_BLOCK];

    memset(exits, FABRIC_NO_EXIT, sizeof(exits));
    for (size_t i = 0; i < SWITCHES; i++) {
        if (block < blocks_of(lfts[i]))
            memcpy(exits[i], lfts[i]->exits + (size_t)block * FABRIC_LFT_BLOCK, FABRIC_LFT_BLOCK);
    }
    sm_frame_put(frames, STORE_LFTS, number << BLOCK_BITS | block, STORE_BYTES(exits));
}

bool sm_stored_lfts_put(struct sm_stored_lfts *lfts, struct sm_frames *frames,
                        const struct fabric *fabric, size_t most)
{
    for (size_t number = 0; number < lfts->count; number++) {
        struct sm_switch_group *group = &lfts->groups[number];
        struct fabric_lft *tables[SWITCHES];
        uint8_t key[GROUP_KEY_SIZE] = {0};

        if (!group->has_changed)
            continue;
        find_lfts(group, fabric, tables);
        for (uint32_t block = 0; block < BLOCKS; block++) {
            if (frames->work >= most)
                return true;
            if (group->has_changed_block[block])
                put_block(frames, tables, number, block);
            group->has_changed_block[block] = false;
        }
        ib_put(key, GROUP_NUMBER, number);
        store_put_numbers(frames->store, STORE_LFTS, STORE_BYTES(key), group->guids,
                          sizeof(group->guids));
        group->has_changed = false;
    }
    return false;
}

/* ---- Reading ---- */

struct reader {
    const struct fabric *fabric;
    struct sm_stored_lfts stored;
    uint64_t number; /* of the group that 'lfts' is for */
    struct fabric_lft *lfts[SWITCHES];
};

static bool read_block(void *context, uint64_t name, struct store_bytes value)
{
    struct reader *reader = context;
    uint64_t number = name >> BLOCK_BITS;
    size_t block = name % (1 << BLOCK_BITS);

    if (number >= reader->stored.count || value.size < (size_t)SWITCHES * FABRIC_LFT_BLOCK)
        return false;
    if (number != reader->number)
        find_lfts(&reader->stored.groups[number], reader->fabric, reader->lfts);
    reader->number = number;
    for (size_t i = 0; i < SWITCHES; i++) {
        if (block >= blocks_of(reader->lfts[i]))
            continue;
        memcpy(reader->lfts[i]->exits + block * FABRIC_LFT_BLOCK,
               (const uint8_t *)value.data + i * FABRIC_LFT_BLOCK, FABRIC_LFT_BLOCK);
        reader->lfts[i]->confirmed[block] = true;
    }
    return true;
}

/* A path through a block that has not come would look broken. */
static bool has_every_block(const struct fabric *fabric)
{
    FABRIC_EACH_NODE(id, fabric) {
        const struct fabric_lft *lft = fabric_node(fabric, id)->lft;

        if (lft && memchr(lft->confirmed, false, blocks_of(lft)))
            return false;
    }
    return true;
}

bool sm_stored_lfts_read(struct store *store, struct fabric *fabric)
{
    struct reader reader = {fabric, .number = UINT64_MAX};

    store_each(store, STORE_LFTS, load_group, &reader.stored);

    bool is_sound = sm_frames_each(store, STORE_LFTS, read_block, &reader);
    sm_stored_lfts_free(&reader.stored);
    return is_sound && has_every_block(fabric);
}
