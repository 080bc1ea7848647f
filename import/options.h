/* import/options.h - another manager's named settings. Each that the site has changed is either
 * taken by whoever carries it over, or noted with a reason in the end. */
#ifndef FM_IMPORT_OPTIONS_H
#define FM_IMPORT_OPTIONS_H

#include "import/draft.h"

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

#endif
