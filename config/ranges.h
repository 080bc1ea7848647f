/* config/ranges.h - lists of numbers and ranges, such as "7-9 11". */
#ifndef FM_CONFIG_RANGES_H
#define FM_CONFIG_RANGES_H

#include "config/value.h"

struct config_ranges {
    size_t count;
    struct config_range *items;
};

/* A number, or two with a dash between them. */
bool config_parse_range(const char *text, struct config_range *range);

/* Of words that config_parse_range() takes, in their order. */
struct config_ranges config_list_ranges(struct config *config, const struct config_names *words);
/* The same, sorted and joined for config_ranges_hold(). */
struct config_ranges config_index_ranges(struct config *config, const struct config_names *words);
bool config_ranges_hold(const struct config_ranges *ranges, uint64_t number);

#endif
