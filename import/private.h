/* import/private.h - what the readers of other managers' files share. Only for import/. */
#ifndef FM_IMPORT_PRIVATE_H
#define FM_IMPORT_PRIVATE_H

#include "config/settings.h"
#include "cs/map.h"
#include "import/import.h"

#include <stddef.h>
#include <stdint.h>

/* ---- text.c: lines, words and numbers ---- */

#define IMPORT_SPACES " \t"

struct import_place {
    const char *file;
    long line;
};

/* A file's text, which reading cuts up. 'place' is that of the line last read. */
struct import_lines {
    char *rest;
    struct import_place place;
};

/* The next line that has more than a comment, without that and without spaces at its ends. */
char *import_next_line(struct import_lines *lines);
/* Cuts off what comes before any of 'separators', trimmed; NULL once 'rest' is used up. */
char *import_cut(char **rest, const char *separators);
/* Takes off a pair of double quotes. */
char *import_unquote(char *text);

/* As OpenSM reads numbers: a leading 0 means octal. */
bool import_parse_number(const char *text, uint64_t *number);
/* A number, or a GUID as the diagnostics print it. Never 0. */
bool import_parse_guid(const char *text, uint64_t *guid);

/* Whether a line is like a title or a shell's prompt, and unlike a setting. */
bool import_is_prose(const char *line);

/* Returns false, with the message "FILE:LINE: ...". */
bool import_refuse(struct cs_error *error, struct import_place place, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* ---- draft.c: the config that an import puts together, and its notes ---- */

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

/* ---- patterns.c: patterns for a <Description> ---- */

/* The pattern that matches just this text, for the caller to free. */
char *import_literal_pattern(const char *text);

/* For opa-fm's wildcards: '*', '?' for one character or none, and ranges such as [06-10]. False,
 * and nothing is added, if that takes too many patterns, or too long ones. */
bool import_put_wildcards(struct import_item *group, const char *text);

/* ---- options.c: named settings. Each that the site has changed is either taken by whoever carries
 * it over, or noted with a reason in the end. ---- */

#define IMPORT_NO_VALUE "(null)"

/* Options that share a reason for being dropped. 'defaults' has words such as "lmc=0"; where
 * versions differ, "console=off|local". A name that ends in '*' is a prefix. Without "=", every
 * value counts as changed, and "=*" makes none count. A NULL reason means that all are taken. */
struct import_option_set {
    const char *reason;
    const char *defaults;
};

struct import_option {
    char *name;
    char *value;
    struct import_place place;
    const struct import_option_set *set; /* NULL if it is unknown */
    bool changed;
    bool taken;
};

/* Start from {.draft, .sets}, and perhaps a second table; the last set of each is zeroed. */
struct import_options {
    struct import_draft *draft;
    const struct import_option_set *sets;
    const struct import_option_set *more_sets;
    struct import_option *items;
    size_t count;
    size_t capacity;
};

void import_options_release(struct import_options *options);
bool import_is_option(const struct import_option_set *sets, const char *name);

/* Letter case does not count in names. Of several with one name, the last counts. */
bool import_add_option(struct import_options *options, const char *name, const char *value,
                       struct import_place place, struct cs_error *error);
/* From now on, the options that have one of these values count as unchanged too. */
void import_add_defaults(struct import_options *options, const struct import_option_set *sets);
/* Whether or not it has its default. NULL if it is not there. */
struct import_option *import_find_option(const struct import_options *options, const char *name);
/* NULL unless the site has changed it. */
struct import_option *import_take(struct import_options *options, const char *name);
/* The same, and NULL after a note unless it is a number up to 'most'. */
struct import_option *import_take_number(struct import_options *options, const char *name,
                                         uint64_t most, uint64_t *number);

void import_note_option(const struct import_options *options, enum import_verdict verdict,
                        const struct import_option *option, const char *format, ...)
    __attribute__((format(printf, 4, 5)));
/* Sets fm's setting at 'path', or notes why fm does not take the value. */
void import_carry(struct import_options *options, const struct import_option *option,
                  const char *path, const char *format, ...) __attribute__((format(printf, 4, 5)));

/* A number that means the same to fm, once 'unit' is put after it. The last is zeroed. */
struct import_equivalent {
    const char *name;
    const char *path;
    const char *unit;
};
void import_carry_equivalents(struct import_options *options,
                              const struct import_equivalent *equivalents);

/* The names of the options for the M_Key's protection and lease, and for the three keys; NULL
 * for what the manager lacks. */
struct import_key_names {
    const char *sm_key;
    const char *sa_key;
    const char *m_key;
    const char *protection;
    const char *lease;
    uint64_t usual_protection;
};
/* Says what to put into the key file, and never shows a key. */
void import_carry_keys(struct import_options *options, const struct import_key_names *names);

void import_note_the_rest(struct import_options *options);

/* ---- multicast.c: the groups that another manager creates by itself ---- */

enum {
    IMPORT_MGID_SIZE = 16,
    IMPORT_MGID_SCOPE_AT = 1,
    IMPORT_MGID_PKEY_AT = 4,
    IMPORT_IPOIB_QKEY = 0xb1b,
};

struct import_mgid {
    uint8_t bytes[IMPORT_MGID_SIZE];
};

/* Each has a value that fm takes. */
struct import_group_params {
    uint64_t pkey;
    uint64_t mtu;
    uint64_t rate; /* Mb/s */
    uint64_t qkey;
    uint64_t sl;
    uint64_t traffic_class;
    uint64_t flow_label;
};

/* A zeroed struct has none. */
struct import_multicast {
    struct import_multicast_group *groups;
    size_t count;
    size_t capacity;
    struct cs_map by_mgid;
};

struct import_mgid import_broadcast_mgid(uint64_t pkey);

/* Those of the group, or NULL. */
const struct import_group_params *import_find_multicast(const struct import_multicast *multicast,
                                                        const struct import_mgid *mgid);
/* The first to name an MGID counts. False if that one had other parameters. */
bool import_add_multicast(struct import_multicast *multicast, const struct import_mgid *mgid,
                          const struct import_group_params *params);

/* Describes the partition's broadcast group in it, as far as a partition with 'sl' can. */
void import_put_broadcast(struct import_multicast *multicast, struct import_item *partition,
                          uint64_t pkey, uint64_t sl);
/* Adds the partition's other groups to the draft. Returns whether there are any. */
bool import_add_static_groups(struct import_draft *draft, const struct import_multicast *multicast,
                              uint64_t pkey, const char *name);
void import_multicast_release(struct import_multicast *multicast);

#endif
