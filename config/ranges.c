#include "config/ranges.h"

#include "config/names.h"
#include "cs/alloc.h"
#include "cs/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool config_parse_range(const char *text, struct config_range *range)
{
    char first[CONFIG_LONGEST_NAME + 1];
    size_t length = strcspn(text, "-");

    snprintf(first, sizeof(first), "%.*s", (int)length, text);
    return cs_parse_number(first, &range->least) &&
           cs_parse_number(text[length] ? text + length + 1 : first, &range->most) &&
           range->least <= range->most;
}

struct config_ranges config_list_ranges(struct config *config, const struct config_names *words)
{
    struct config_ranges ranges = {words->count, NULL};

    if (words->count)
        ranges.items = config_alloc(config, words->count, sizeof(*ranges.items));
    for (size_t i = 0; i < words->count; i++)
        config_parse_range(words->items[i], &ranges.items[i]);
    return ranges;
}

static int by_least(const void *left, const void *right)
{
    const struct config_range *a = left;
    const struct config_range *b = right;

    return (a->least > b->least) - (a->least < b->least);
}

struct config_ranges config_index_ranges(struct config *config, const struct config_names *words)
{
    struct config_ranges ranges = config_list_ranges(config, words);
    struct config_range *last = ranges.items;

    if (!ranges.count)
        return ranges;
    qsort(ranges.items, ranges.count, sizeof(*ranges.items), by_least);
    for (size_t i = 1; i < ranges.count; i++) {
        if (ranges.items[i].least > last->most)
            *++last = ranges.items[i];
        else
            last->most = CS_MAX(last->most, ranges.items[i].most);
    }
    ranges.count = (size_t)(last - ranges.items) + 1;
    return ranges;
}

static int compare_number(const void *key, const void *item)
{
    const struct config_range *range = item;
    uint64_t number = *(const uint64_t *)key;

    return (number > range->most) - (number < range->least);
}

bool config_ranges_hold(const struct config_ranges *ranges, uint64_t number)
{
    return ranges->count &&
           bsearch(&number, ranges->items, ranges->count, sizeof(*ranges->items), compare_number);
}
