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
    CONFIG_NAMES, /* see config/names.h; this and the next are not for the two functions below */
    CONFIG_FILE,
};

/* Hardware takes any larger exponent as "never". */
enum {
    CONFIG_INFINITE_LIFETIME = 20
};

struct config_range {
    uint64_t least;
    uint64_t most;
};

/* 'value' points at the setting's field. 'text' has no white space at its ends. The message says
 * what is wrong and what would be right, but not where. */
bool config_parse_value(enum config_kind kind, struct config_range range, const char *text,
                        void *value, struct cs_error *error);
/* A GUID other than 0, also in decimal. Digits that could be in either base are refused. */
bool config_parse_guid(const char *text, uint64_t *guid, struct cs_error *error);
/* False if a list holds a word such as 8001 or 0010, as tools show P_Keys in hexadecimal. */
bool config_pkeys_have_clear_base(const char *text, struct cs_error *error);
void config_print_value(enum config_kind kind, const void *value, char text[CONFIG_TEXT_SIZE]);

#endif
