/* config/settings.h - the tables of all that fm.xml can hold. Reading, writing, the hash and
 * etc/fm.xsd all go by them. */
#ifndef FM_CONFIG_SETTINGS_H
#define FM_CONFIG_SETTINGS_H

#include "config/config.h"
#include "policy/draft.h"

/* ---- The kinds of value that a setting can have, to and from text ---- */

enum config_kind {
    CONFIG_NUMBER,
    CONFIG_DURATION,
    CONFIG_TIMER,    /* a duration, rounded to the nearest that hardware has */
    CONFIG_LIFETIME, /* a timer that may be "infinite" */
    CONFIG_MTU,
    CONFIG_VLS,
    CONFIG_PREFIX,
    CONFIG_LOG_LEVEL, /* this and the next three are one of a few words */
    CONFIG_MISMATCH,
    CONFIG_M_KEY,
    CONFIG_SPOOFING,
    CONFIG_HEX, /* a number that is printed in hexadecimal */
    CONFIG_PKEY,
    CONFIG_FLAG,
    CONFIG_RATE,  /* in Mb/s */
    CONFIG_SHARE, /* in percent; 0 for "rest" */
    CONFIG_PORT,  /* this and the next two are held as text */
    CONFIG_ADDRESS,
    CONFIG_LABEL,
    CONFIG_FILE, /* this and the rest are not for the functions below */

    /* Lists, which config/lists.c reads. Their order does not count, unless they say so. */
    CONFIG_NAMES, /* in any letter case */
    CONFIG_NODES, /* by name or GUID */
    CONFIG_NODES_IN_ORDER,
    CONFIG_NODE_TYPES,
    CONFIG_PATTERNS, /* each element holds one, spaces and all */
    CONFIG_GUIDS,
    CONFIG_MANAGERS,
    CONFIG_FIXED_LIDS,
    CONFIG_MGIDS,
    CONFIG_MGID_PREFIXES,
    CONFIG_GUID_RANGES,
    CONFIG_ID_RANGES,
    CONFIG_NUMBER_RANGES,
    CONFIG_PKEY_RANGES,
    CONFIG_PKEY_RANGES_IN_ORDER,
};

/* Hardware takes any larger exponent as "never". */
enum {
    CONFIG_INFINITE_LIFETIME = 20
};

static inline bool config_is_list(enum config_kind kind)
{
    return kind >= CONFIG_NAMES;
}

/* The words that a value of this kind may be, up to a NULL. NULL if it is no such choice. */
const char *const *config_choices(enum config_kind kind);

/* 'value' points at the setting's field. 'text' has no white space at its ends. The message says
 * what is wrong and what would be right, but not where. */
bool config_parse_value(enum config_kind kind, struct cs_range range, const char *text, void *value,
                        struct cs_error *error);
/* False if a list holds a word such as 8001 or 0010, as tools show P_Keys in hexadecimal. */
bool config_pkeys_have_clear_base(const char *text, struct cs_error *error);
void config_print_value(enum config_kind kind, const void *value, char text[CONFIG_TEXT_SIZE]);

/* ---- The tables ---- */

#define CONFIG_NO_FILE "none"

struct config_setting {
    const char *section; /* "" directly under <Config>, and in an item */
    const char *name;
    enum config_kind kind;
    size_t offset; /* in struct config, or in struct policy_item */
    /* In an item: NULL if it must be given, or "" for what policy_blank_item() has. */
    const char *default_value;
    struct cs_range range;
};

enum {
    CONFIG_SETTING_COUNT = 46,
    CONFIG_MOST_FIELDS = 16,
};

extern const struct config_setting config_settings[CONFIG_SETTING_COUNT];

/* The elements of <Group>, <Partition> and their like. */
struct config_item_form {
    const char *section;
    const char *element;
    const struct config_setting *fields; /* the first is Name */
    size_t field_count;
    size_t most;
};

extern const struct config_item_form config_item_forms[POLICY_ITEM_KINDS];

/* On failure the setting keeps its value. */
bool config_apply(struct config *config, const struct config_setting *setting, const char *text,
                  struct cs_error *error);

/* As it could be written in the file, for the caller to free. 'holder' is the struct that the
 * setting's offset lies in. */
char *config_print_setting(const void *holder, const struct config_setting *setting);
bool config_field_is_default(const struct policy_item *item, enum policy_item_kind kind,
                             const struct config_setting *field);

/* Has 'object' destroyed once the config and all its shares are released. Returns it. */
void *config_keep(struct config *config, void *object, void (*destroy)(void *object));

/* ---- Lists. Each is kept in one spelling, so that managers with the same settings agree, however
 * their files are written. ---- */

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

/* One word of Subnet/FixedLids: GUID=LID. */
bool config_parse_fixed_lid(const char *word, uint64_t *guid, uint64_t *lid,
                            struct cs_error *error);
/* Checks the words of the setting, and indexes them for config_fixed_lid() and its like. */
bool config_load_fixed_lids(struct config *config, struct cs_error *error);

#endif
