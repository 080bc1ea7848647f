/* From lists of ports in which the last mention of a port counts, to groups in which the lowest
 * value does. */
#include "import/opensm/opensm.h"

#include "cs/alloc.h"
#include "fabric/names.h"

#include <stdlib.h>
#include <string.h>

static const char *const keywords[] = {
    [IMPORT_ALL] = "all",         [IMPORT_HOSTS] = "hosts",      [IMPORT_SWITCHES] = "switches",
    [IMPORT_ROUTERS] = "routers", [IMPORT_SM] = POLICY_SM_GROUP,
};

/* A mention that no later one makes void. Each keyword has an era of its own, and so have the GUIDs
 * between two keywords. */
struct survivor {
    struct import_mention mention;
    size_t age; /* 0 for the last mention */
    unsigned era;
    const char *group; /* in the first of those that form a group */
};

void import_mention(struct import_mentions *mentions, struct import_mention mention)
{
    *CS_APPEND(mentions->items, mentions->count, mentions->capacity) = mention;
}

/* Latest first. */
static size_t find_survivors(const struct import_mentions *mentions, struct survivor *survivors)
{
    struct cs_map guids = {0};
    bool said[IMPORT_ONE_PORT] = {false};
    size_t count = 0;
    unsigned era = 0;

    for (size_t age = 0; age < mentions->count && !said[IMPORT_ALL]; age++) {
        const struct import_mention *mention = &mentions->items[mentions->count - 1 - age];

        if (mention->who != IMPORT_ONE_PORT && !said[mention->who]) {
            said[mention->who] = true;
            survivors[count++] = (struct survivor){*mention, age, era + 1, NULL};
            era += 2;
        } else if (mention->who == IMPORT_ONE_PORT &&
                   cs_map_get(&guids, mention->guid) == CS_MAP_NONE) {
            cs_map_put(&guids, mention->guid, 0);
            survivors[count++] = (struct survivor){*mention, age, era, NULL};
        }
    }
    cs_map_clear(&guids);
    /* What follows ALL with the same value adds nothing. */
    while (said[IMPORT_ALL] && count > 1 &&
           survivors[count - 2].mention.value == survivors[count - 1].mention.value) {
        survivors[count - 2] = survivors[count - 1];
        count--;
    }
    return count;
}

static int by_era_and_value(const void *left, const void *right)
{
    const struct survivor *a = left;
    const struct survivor *b = right;

    if (a->era != b->era)
        return a->era < b->era ? -1 : 1;
    if (a->mention.value != b->mention.value)
        return a->mention.value < b->mention.value ? -1 : 1;
    return (a->age < b->age) - (a->age > b->age);
}

static bool may_overlap(enum import_who a, enum import_who b)
{
    bool a_is_type = a >= IMPORT_HOSTS && a <= IMPORT_ROUTERS;
    bool b_is_type = b >= IMPORT_HOSTS && b <= IMPORT_ROUTERS;

    return a != b && !(a_is_type && b_is_type);
}

static bool overrides(const struct survivor *later, const struct survivor *earlier)
{
    return later->mention.value > earlier->mention.value &&
           may_overlap(later->mention.who, earlier->mention.who);
}

/* How many survivors from 'first' on form one group. */
static size_t count_alike(const struct survivor *first, const struct survivor *end)
{
    const struct survivor *next = first;

    while (next < end && next->era == first->era && next->mention.value == first->mention.value)
        next++;
    return (size_t)(next - first);
}

static bool is_needed(const struct import_grouper *grouper, const struct survivor *first,
                      const struct survivor *end)
{
    for (const struct survivor *earlier = first; earlier < end; earlier++) {
        if (earlier->mention.value <= grouper->last_wanted &&
            (earlier == first || overrides(first, earlier)))
            return true;
    }
    return false;
}

static void put_ports(struct import_item *group, const struct survivor *survivors, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (survivors[i].mention.who == IMPORT_ONE_PORT)
            import_put(group, "PortGuid", FABRIC_GUID, survivors[i].mention.guid);
        else
            import_put(group, "Include", "%s", keywords[survivors[i].mention.who]);
    }
}

void import_group_mentions(struct import_draft *draft, const struct import_mentions *mentions,
                           const struct import_grouper *grouper)
{
    struct survivor *survivors = cs_alloc(mentions->count + 1, sizeof(*survivors));
    size_t count = find_survivors(mentions, survivors);
    size_t groups = 0;

    qsort(survivors, count, sizeof(*survivors), by_era_and_value);
    for (size_t at = 0, alike; at < count; at += alike) {
        struct survivor first = survivors[at];
        uint32_t value = first.mention.value;
        struct import_item group = {.kind = POLICY_GROUP};

        alike = count_alike(survivors + at, survivors + count);
        if (!is_needed(grouper, survivors + at, survivors + count))
            continue;
        put_ports(&group, survivors + at, alike);
        for (size_t later = 0; later < groups; later++) {
            if (overrides(&survivors[later], &first))
                import_put(&group, "Except", "%s", survivors[later].group);
        }

        char *name = cs_format("%s-%s", grouper->partition, grouper->value_names[value]);
        first.group = (grouper->reuses ? import_reuse_group : import_add)(draft, &group, name);
        free(name);
        bool is_implied = grouper->implies_full_sm && value == OPENSM_FULL &&
                          strcmp(first.group, POLICY_SM_GROUP) == 0;
        if (value <= grouper->last_wanted && !is_implied)
            import_add_word(&grouper->groups[value], first.group);
        survivors[groups++] = first;
    }
    free(survivors);
}
