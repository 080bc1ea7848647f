/* config/value.h - the kinds of value that a setting can have, to and from text. */
#ifndef FM_CONFIG_VALUE_H
#define FM_CONFIG_VALUE_H

#include "config/config.h"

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

#endif
