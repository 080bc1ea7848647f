#include "cs/request/backlog.h"

#include "cs/alloc.h"

#include <stdlib.h>

/* Entries and lanes are linked by index, and index 0 of each is unused: zeroed lists are empty. */
enum {
    END = 0,
    UNKNOWN_LANE = 1,
    FIRST_NODE_LANE = 2,
};

struct entry {
    struct cs_request request;
    uint32_t next;
};

struct lane {
    struct cs_target target;
    uint32_t first;
    uint32_t last;
    uint32_t next_in_turn;
    unsigned taken;
    bool has_turn;
};

struct cs_backlog {
    unsigned per_target;
    struct entry *entries;
    size_t entry_capacity;
    uint32_t entries_made;
    uint32_t free_entry;
    struct lane *lanes;
    size_t lane_capacity;
    uint32_t first_turn;
    uint32_t last_turn;
    size_t waiting;
};

struct cs_backlog *cs_backlog_create(unsigned per_target)
{
    struct cs_backlog *backlog = cs_alloc(1, sizeof(*backlog));

    backlog->per_target = per_target;
    return backlog;
}

void cs_backlog_clear(struct cs_backlog *backlog)
{
    free(backlog->entries);
    free(backlog->lanes);
    *backlog = (struct cs_backlog){.per_target = backlog->per_target};
}

void cs_backlog_destroy(struct cs_backlog *backlog)
{
    cs_backlog_clear(backlog);
    free(backlog);
}

static uint32_t lane_of(uint32_t target)
{
    return target == CS_NO_TARGET ? UNKNOWN_LANE : FIRST_NODE_LANE + target;
}

static void offer_turn(struct cs_backlog *backlog, uint32_t id)
{
    struct lane *lane = &backlog->lanes[id];
    bool has_room = id == UNKNOWN_LANE || lane->taken < backlog->per_target;

    if (lane->has_turn || lane->first == END || !has_room)
        return;
    lane->has_turn = true;
    lane->next_in_turn = END;
    if (backlog->first_turn == END)
        backlog->first_turn = id;
    else
        backlog->lanes[backlog->last_turn].next_in_turn = id;
    backlog->last_turn = id;
}

static uint32_t new_entry(struct cs_backlog *backlog)
{
    uint32_t id = backlog->free_entry;

    if (id != END) {
        backlog->free_entry = backlog->entries[id].next;
        return id;
    }
    id = ++backlog->entries_made;
    backlog->entries =
        cs_grow(backlog->entries, &backlog->entry_capacity, id + 1, sizeof(*backlog->entries));
    return id;
}

void cs_backlog_add(struct cs_backlog *backlog, const struct cs_request *request)
{
    uint32_t lane_id = lane_of(request->target);
    uint32_t entry = new_entry(backlog);

    backlog->lanes =
        cs_grow(backlog->lanes, &backlog->lane_capacity, lane_id + 1, sizeof(*backlog->lanes));

    struct lane *lane = &backlog->lanes[lane_id];
    backlog->entries[entry] = (struct entry){.request = *request, .next = END};
    if (lane->first == END)
        lane->first = entry;
    else
        backlog->entries[lane->last].next = entry;
    lane->last = entry;
    backlog->waiting++;
    offer_turn(backlog, lane_id);
}

bool cs_backlog_take(struct cs_backlog *backlog, struct cs_request *request)
{
    uint32_t lane_id = backlog->first_turn;

    if (lane_id == END)
        return false;

    struct lane *lane = &backlog->lanes[lane_id];
    uint32_t entry = lane->first;

    *request = backlog->entries[entry].request;
    lane->first = backlog->entries[entry].next;
    backlog->entries[entry].next = backlog->free_entry;
    backlog->free_entry = entry;
    backlog->waiting--;

    backlog->first_turn = lane->next_in_turn;
    lane->has_turn = false;
    lane->taken++;
    offer_turn(backlog, lane_id);
    return true;
}

void cs_backlog_finish(struct cs_backlog *backlog, uint32_t target)
{
    backlog->lanes[lane_of(target)].taken--;
    offer_turn(backlog, lane_of(target));
}

size_t cs_backlog_waiting(const struct cs_backlog *backlog)
{
    return backlog->waiting;
}

struct cs_target *cs_backlog_target(struct cs_backlog *backlog, uint32_t target)
{
    return &backlog->lanes[lane_of(target)].target;
}
