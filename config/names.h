/* config/names.h - lists of names, and the memory that a config's lists live in. */
#ifndef FM_CONFIG_NAMES_H
#define FM_CONFIG_NAMES_H

#include "config/config.h"

enum {
    CONFIG_MOST_NAMES = 1 << 16,
    CONFIG_LONGEST_NAME = 127,
};

/* Zeroed room that lasts until config_release(). */
void *config_alloc(struct config *config, size_t count, size_t size);
const char *config_keep_text(struct config *config, const char *text, size_t length);
/* 'object' is destroyed with that room. */
void config_keep(struct config *config, void *object, void (*destroy)(void *object));

/* Names are separated by white space or commas; one that holds either stands in quotes. */
bool config_parse_names(struct config *config, const char *text, struct config_names *names,
                        struct cs_error *error);
/* Takes out the spaces on both sides of each 'sign', in place, so that "1 - 3" is one word. */
char *config_close_up(char *text, char sign);
/* Sorts the words and drops repeats. Returns how many are left. */
size_t config_sort_words(const char **words, size_t count);
/* The list as it could be written in the file, for the caller to free. */
char *config_print_names(const struct config_names *names);

#endif
