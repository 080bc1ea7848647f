/* config/lists.h - the values that are lists. Each is kept in one spelling, so that managers with
 * the same settings agree, however their files are written. */
#ifndef FM_CONFIG_LISTS_H
#define FM_CONFIG_LISTS_H

#include "config/settings.h"

enum {
    CONFIG_MOST_NAMES = 1 << 16,
    CONFIG_LONGEST_NAME = 127,
};

/* A list that is being read, maybe from several elements. A zeroed struct is empty. */
struct config_words {
    char **items;
    size_t count, capacity;
};

/* Adds the words of 'text', which it may change. They are separated by white space or commas; one
 * that holds either stands in quotes. */
bool config_words_read(struct config_words *words, const struct config_setting *setting, char *text,
                       struct cs_error *error);
/* Sorts them and drops repeats, unless their order counts. The result borrows them. */
struct cs_names config_words_sort(struct config_words *words, const struct config_setting *setting);
void config_words_free(struct config_words *words);

/* Checks one word, and rewrites it in its one spelling. */
bool config_normalise_word(const struct config_setting *setting, char text[CONFIG_LONGEST_NAME + 1],
                           struct cs_error *error);

/* The list as it could be written in the file, for the caller to free. */
char *config_print_names(const struct cs_names *names);

#endif
