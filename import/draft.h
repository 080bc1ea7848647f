/* import/draft.h - the config that an import puts together, and its notes. */
#ifndef FM_IMPORT_DRAFT_H
#define FM_IMPORT_DRAFT_H

#include "config/lists.h"
#include "cs/map.h"
#include "import/import.h"
#include "import/text.h"

#define IMPORT_KEY_FILE "/etc/fm/fm.keys"

enum {
    IMPORT_MOST_NOTES = 1 << 16, /* with this many, the import fails */
};

/* Each word ends with a newline. A zeroed struct has none; free 'text' in the end. */
struct import_words {
    char *text;
    size_t length;
    size_t capacity;
};

void import_add_word(struct import_words *words, const char *word);

/* A group, partition or the like. Start from {.kind = ...}. */
struct import_item {
    enum policy_item_kind kind;
    struct import_words fields[CONFIG_MOST_FIELDS]; /* in the order of its form */
};

struct import_draft {
    struct config settings;
    struct config pending; /* settings that are valid only once some file exists */
    struct import_item *items;
    size_t item_count;
    size_t item_capacity;
    struct import_note *notes;
    size_t note_count;
    size_t note_capacity;
    struct cs_map names;
    struct cs_map groups_by_content;
};

struct import_draft import_draft_start(void);
void import_draft_release(struct import_draft *draft);
/* For the caller to free. */
char *import_draft_print(const struct import_draft *draft);

void import_note(struct import_draft *draft, enum import_verdict verdict, struct import_place place,
                 const char *setting, const char *format, ...)
    __attribute__((format(printf, 5, 6)));
/* For a line that is no part of the file's format. It is not quoted, as it may hold anything. */
void import_note_stray_line(struct import_draft *draft, struct import_place place);

/* Adds to a list, or gives a single value; a default is left out. False, and nothing is added, if
 * fm does not take the value. */
bool import_put(struct import_item *item, const char *field, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void import_put_all(struct import_item *item, const char *field, const struct import_words *words);
void import_copy_field(struct import_item *to, const struct import_item *from, const char *field);
/* Whether it has nothing but defaults, apart from 'field', which may be NULL. */
bool import_item_has_only(const struct import_item *item, const char *field);
const char *import_item_words(const struct import_item *item, const char *field);
struct import_item import_item_copy(const struct import_item *item);
void import_item_release(struct import_item *item);

/* Takes the item, and names it as nearly 'wish' as can be. Returns the name, which lasts as long as
 * the draft. For a group, that may be the name of one that is built in. */
const char *import_add(struct import_draft *draft, struct import_item *item, const char *wish);
/* The same, unless the draft has an equal group already. */
const char *import_reuse_group(struct import_draft *draft, struct import_item *group,
                               const char *wish);
/* The same for the default partition, or the class with SL 0. */
void import_add_default(struct import_draft *draft, struct import_item *item);

#endif
