/* The values that are not lists, to and from text. */
#include "config/settings.h"

#include "cs/alloc.h"
#include "cs/text.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <endian.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TIMER_UNIT_US 4.096
#define LOOPBACK "127.0.0.1"
#define DIGITS "0123456789"

enum {
    LEAST_MTU = 256,
    MOST_MTU_CODE = 5,
    /* Only Omni-Path goes beyond 4096, and its last step is no doubling. */
    MOST_DOUBLED_MTU = 8192,
    MOST_MTU = 10240,
    MOST_VLS = 15,
    MBPS_IN_GBPS = 1000,
    MOST_WORDS = 4,
    PKEY_DIGITS = 4,
};

struct unit {
    const char *name;
    uint64_t factor;
};

/* Largest first; of equal ones, the first is printed. */
static const struct unit time_units[] = {
    {"h", 3600 * CS_SECOND},
    {"min", 60 * CS_SECOND},
    {"m", 60 * CS_SECOND},
    {"s", CS_SECOND},
    {"sec", CS_SECOND},
    {"ms", CS_MS},
    {"us", 1},
    {"\xc2\xb5s", 1},
    {NULL, 0},
};
static const struct unit size_units[] = {
    {"KiB", 1024}, {"KB", 1024}, {"K", 1024}, {"B", 1}, {"bytes", 1}, {NULL, 0},
};
static const struct unit rate_units[] = {
    {"Gb/s", MBPS_IN_GBPS},
    {"Gb/sec", MBPS_IN_GBPS}, /* as ibstatus prints it */
    {"Gbit/s", MBPS_IN_GBPS},
    {"Gbps", MBPS_IN_GBPS},
    {"G", MBPS_IN_GBPS},
    {"", MBPS_IN_GBPS},
    {NULL, 0},
};
static const struct unit share_units[] = {{"%", 1}, {"", 1}, {NULL, 0}};

/* In the order of their enums. */
static const struct choice {
    const char *words[MOST_WORDS + 1];
    const char *listed;
} choices[] = {
    [CONFIG_LOG_LEVEL] = {{"error", "warning", "info", "debug"}, "error, warning, info or debug"},
    [CONFIG_MISMATCH] = {{"take-over", "stand-by"}, "take-over or stand-by"},
    [CONFIG_M_KEY] = {{"off", "shared", "per-port"}, "off, shared or per-port"},
    [CONFIG_SPOOFING] = {{"quarantine", "report"}, "quarantine or report"},
};

const char *const *config_choices(enum config_kind kind)
{
    return kind < CS_COUNT(choices) && choices[kind].listed ? choices[kind].words : NULL;
}

/* A decimal number, perhaps with a fraction, followed by one of 'units'. */
static bool parse_quantity(const char *text, const struct unit *units, double *quantity)
{
    const char *rest = text + strspn(text, DIGITS);

    if (*rest == '.')
        rest += 1 + strspn(rest + 1, DIGITS);
    if (!strpbrk(text, DIGITS) || rest == text)
        return false;
    rest += strspn(rest, " \t");
    for (const struct unit *unit = units; unit->name; unit++) {
        if (strcasecmp(rest, unit->name) == 0) {
            *quantity = strtod(text, NULL) * (double)unit->factor;
            return true;
        }
    }
    return false;
}

static void print_duration(uint64_t microseconds, char text[CONFIG_TEXT_SIZE])
{
    const struct unit *unit = time_units;

    while (microseconds % unit->factor)
        unit++;
    if (microseconds)
        snprintf(text, CONFIG_TEXT_SIZE, "%" PRIu64 "%s", microseconds / unit->factor, unit->name);
    else
        snprintf(text, CONFIG_TEXT_SIZE, "0");
}

static void print_timer(uint64_t exponent, char text[CONFIG_TEXT_SIZE])
{
    double microseconds = ldexp(TIMER_UNIT_US, (int)exponent);

    if (microseconds >= (double)CS_SECOND)
        snprintf(text, CONFIG_TEXT_SIZE, "%.2fs", microseconds / (double)CS_SECOND);
    else
        snprintf(text, CONFIG_TEXT_SIZE, "%.3gms", microseconds / (double)CS_MS);
}

static bool fail_range(enum config_kind kind, struct cs_range range, const char *text,
                       struct cs_error *error)
{
    char least[CONFIG_TEXT_SIZE];
    char most[CONFIG_TEXT_SIZE];

    config_print_value(kind, &range.least, least);
    config_print_value(kind, &range.most, most);
    return cs_fail(error, "%.64s is out of range; it must be from %s to %s", text, least, most);
}

static bool parse_time(const char *text, double *microseconds, struct cs_error *error)
{
    uint64_t number;

    if (parse_quantity(text, time_units, microseconds))
        return true;
    *microseconds = 0;
    if (!cs_parse_number(text, &number))
        return cs_fail(error, "\"%.64s\" is not a duration, such as 250ms, 1.5s or 2min", text);
    return !number || cs_fail(error, "%.64s needs a unit: us, ms, s, min or h", text);
}

static bool parse_timer(enum config_kind kind, const char *text, uint64_t *value,
                        struct cs_error *error)
{
    double microseconds;

    *value = CONFIG_INFINITE_LIFETIME;
    if (kind == CONFIG_LIFETIME && strcasecmp(text, "infinite") == 0)
        return true;
    if (!parse_time(text, &microseconds, error))
        return false;
    *value = (uint64_t)fmin(round(log2(fmax(microseconds / TIMER_UNIT_US, 1))), INT32_MAX);
    /* A long time must not turn into "never" unnoticed. */
    if (kind == CONFIG_LIFETIME && *value >= CONFIG_INFINITE_LIFETIME)
        return cs_fail(error, "%.64s is too long; write at most 2.15s, or \"infinite\"", text);
    return true;
}

static bool parse_mtu(const char *text, uint64_t *value, struct cs_error *error)
{
    uint64_t number;
    double bytes = 0;

    if (!cs_parse_number(text, &number))
        parse_quantity(text, size_units, &bytes);
    else if (number >= 1 && number <= MOST_MTU_CODE)
        bytes = ldexp(LEAST_MTU, (int)number - 1);
    else
        bytes = (double)number;
    for (*value = LEAST_MTU; *value <= MOST_DOUBLED_MTU; *value *= 2) {
        if (bytes == (double)*value)
            return true;
    }
    *value = MOST_MTU;
    return bytes == MOST_MTU ||
           cs_fail(error,
                   "\"%.64s\" is not an MTU; write 256, 512, 1024, 2048 or 4096, or for Omni-Path "
                   "8192 or 10240",
                   text);
}

static bool parse_vls(const char *text, uint64_t *value, struct cs_error *error)
{
    if (cs_parse_number(text, value) && *value >= 1 && *value <= MOST_VLS &&
        (*value == MOST_VLS || (*value & (*value - 1)) == 0))
        return true;
    return cs_fail(error, "\"%.64s\" is not a number of virtual lanes; write 1, 2, 4, 8 or 15",
                   text);
}

static bool parse_ipv6_prefix(const char *text, uint64_t *value)
{
    char address[CONFIG_TEXT_SIZE];
    size_t length = strcspn(text, "/");
    uint64_t halves[2];

    if (text[length] && strcmp(text + length, "/64") != 0)
        return false;
    snprintf(address, sizeof(address), "%.*s", (int)length, text);
    if (inet_pton(AF_INET6, address, halves) != 1 || halves[1])
        return false;
    *value = be64toh(halves[0]);
    return true;
}

static bool parse_prefix(const char *text, uint64_t *value, struct cs_error *error)
{
    bool parsed = parse_ipv6_prefix(text, value) || cs_parse_guid(text, value) ||
                  cs_parse_number(text, value);
    uint64_t first_byte = parsed ? *value >> 56 : 0;

    /* 0xff is multicast; 0 is most likely a prefix with its zeros left out, such as 0xfe80. */
    if (first_byte == 0 || first_byte == 0xff)
        return cs_fail(
            error,
            "\"%.64s\" is not a 64-bit unicast prefix, such as 0xfe80000000000000 or fe80::", text);
    return true;
}

static bool parse_choice(const struct choice *choice, const char *text, uint64_t *value,
                         struct cs_error *error)
{
    struct cs_nearest nearest = {.typed = text};

    for (*value = 0; choice->words[*value]; (*value)++) {
        if (strcasecmp(text, choice->words[*value]) == 0)
            return true;
        cs_nearest_offer(&nearest, choice->words[*value]);
    }
    return cs_fail(error, "\"%.64s\" is not %s; did you mean %s?", text, choice->listed,
                   nearest.best);
}

static bool parse_port(const char *text, char value[CONFIG_TEXT_SIZE], struct cs_error *error)
{
    static const char name_letters[] = "abcdefghijklmnopqrstuvwxyz" DIGITS "_-.";
    char device[CONFIG_TEXT_SIZE] = "";
    size_t length = strcspn(text, ":");
    uint64_t number = 0;

    if (cs_parse_guid(text, &number) || cs_parse_number(text, &number)) {
        snprintf(value, CONFIG_TEXT_SIZE, "0x%016" PRIx64, number);
        return number > UINT16_MAX ||
               cs_fail(error,
                       "%.64s is not a port GUID; a port number goes after its device, as in "
                       "mlx5_0:1",
                       text);
    }
    for (size_t i = 0; i < length && i < sizeof(device) / 2; i++)
        device[i] = (char)tolower((unsigned char)text[i]);

    bool good_number =
        !text[length] || (cs_parse_number(text + length + 1, &number) && number <= UINT8_MAX);
    if (!length || strspn(device, name_letters) != length || !good_number)
        return cs_fail(error, "\"%.64s\" is not a port, such as mlx5_0, mlx5_0:1 or a port GUID",
                       text);
    if (strcmp(device, "auto") == 0 && !text[length])
        value[0] = '\0';
    else if (text[length])
        snprintf(value, CONFIG_TEXT_SIZE, "%.32s:%u", device, (unsigned)number);
    else
        snprintf(value, CONFIG_TEXT_SIZE, "%s", device);
    return true;
}

static bool print_address(int family, const char *host, uint64_t port, char value[CONFIG_TEXT_SIZE])
{
    struct in6_addr address;
    char digits[INET6_ADDRSTRLEN];

    if (inet_pton(family, host, &address) != 1 ||
        !inet_ntop(family, &address, digits, sizeof(digits)))
        return false;
    snprintf(value, CONFIG_TEXT_SIZE, family == AF_INET6 ? "[%s]:%u" : "%s:%u", digits,
             (unsigned)port);
    return true;
}

static bool parse_host(const char *text, int length, uint64_t port, char value[CONFIG_TEXT_SIZE])
{
    bool bracketed = length >= 2 && text[0] == '[' && text[length - 1] == ']';
    char host[CONFIG_TEXT_SIZE];

    snprintf(host, sizeof(host), "%.*s", bracketed ? length - 2 : length, text + bracketed);
    if (bracketed)
        return print_address(AF_INET6, host, port, value);
    if (!length || strcasecmp(host, "localhost") == 0)
        return print_address(AF_INET, LOOPBACK, port, value);
    return print_address(AF_INET, host, port, value);
}

/* Gives ADDRESS:PORT or [ADDRESS]:PORT, or "" for "off". A port alone means loopback. No name is
 * looked up. */
static bool parse_address(const char *text, char value[CONFIG_TEXT_SIZE], struct cs_error *error)
{
    const char *colon = strrchr(text, ':');
    uint64_t port;

    value[0] = '\0';
    if (strcasecmp(text, "off") == 0)
        return true;
    if (cs_parse_number(colon ? colon + 1 : text, &port) && port <= UINT16_MAX &&
        parse_host(text, colon ? (int)(colon - text) : 0, port, value))
        return true;
    return cs_fail(error,
                   "\"%.64s\" is not a port up to 65535, or an address and port such as "
                   "0.0.0.0:9420 or [::1]:9420",
                   text);
}

static bool parse_label(const char *text, char value[CONFIG_TEXT_SIZE], struct cs_error *error)
{
    size_t length = strlen(text);

    if (length >= CONFIG_TEXT_SIZE || strpbrk(text, " \t\r\n,\"/"))
        return cs_fail(error, "a name has up to %d bytes, and no space, comma, quote or slash",
                       CONFIG_TEXT_SIZE - 1);
    for (size_t i = 0; i <= length; i++)
        value[i] = (char)tolower((unsigned char)text[i]);
    return true;
}

bool config_pkeys_have_clear_base(const char *text, struct cs_error *error)
{
    static const char separators[] = " \t\r\n,-";

    for (size_t length; *(text += strspn(text, separators)); text += length) {
        length = strcspn(text, separators);
        if (length == PKEY_DIGITS && strspn(text, DIGITS) == length && strchr("08", *text) &&
            strspn(text, "0") < PKEY_DIGITS - 1)
            return cs_fail(error, "%.4s could be decimal or hexadecimal; write 0x%.4s or 0x%04lx",
                           text, text, strtoul(text, NULL, 10));
    }
    return true;
}

/* People write a partition's key with and without the bit that marks a full member. */
static bool parse_pkey(const char *text, uint64_t *value, struct cs_error *error)
{
    if (!cs_parse_number(text, value) || *value > UINT16_MAX || !(*value & FABRIC_PKEY_BASE))
        return cs_fail(error, "\"%.64s\" is not a P_Key from 0x0001 to 0x7fff", text);
    *value &= FABRIC_PKEY_BASE;
    return true;
}

static bool parse_flag(const char *text, uint64_t *value, struct cs_error *error)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", "0", "1"};

    for (size_t i = 0; i < CS_COUNT(words); i++) {
        *value = i % 2;
        if (strcasecmp(text, words[i]) == 0)
            return true;
    }
    return cs_fail(error, "\"%.64s\" is not true or false", text);
}

static bool parse_rate(const char *text, uint64_t *value, struct cs_error *error)
{
    static const uint32_t known[] = {2500,   5000,   10000,  14000,  20000,  25000,  28000,  30000,
                                     40000,  50000,  56000,  60000,  80000,  100000, 112000, 120000,
                                     168000, 200000, 300000, 400000, 600000, 800000, 1200000};
    double mbps = 0;

    parse_quantity(text, rate_units, &mbps);
    for (size_t i = 0; i < CS_COUNT(known); i++) {
        *value = known[i];
        if (mbps == known[i])
            return true;
    }
    return cs_fail(error, "\"%.64s\" is not a link's rate, such as 10Gb/s, 56Gb/s or 100Gb/s",
                   text);
}

static bool parse_share(const char *text, uint64_t *value, struct cs_error *error)
{
    double percent = 0;

    *value = 0;
    if (strcasecmp(text, "rest") == 0)
        return true;
    parse_quantity(text, share_units, &percent);
    if (percent < 1 || percent > POLICY_WHOLE_SHARE || percent != floor(percent))
        return cs_fail(error, "\"%.64s\" is not a whole share from 1%% to 100%%, or \"rest\"",
                       text);
    *value = (uint64_t)percent;
    return true;
}

bool config_parse_value(enum config_kind kind, struct cs_range range, const char *text, void *value,
                        struct cs_error *error)
{
    uint64_t *number = value;
    double microseconds;

    if (!*text)
        return cs_fail(error, "the value is empty; leave the setting out to get its default");
    if (config_choices(kind))
        return parse_choice(&choices[kind], text, number, error);
    switch (kind) {
    case CONFIG_MTU:
        return parse_mtu(text, number, error);
    case CONFIG_VLS:
        return parse_vls(text, number, error);
    case CONFIG_PREFIX:
        return parse_prefix(text, number, error);
    case CONFIG_ADDRESS:
        return parse_address(text, value, error);
    case CONFIG_PORT:
        return parse_port(text, value, error);
    case CONFIG_LABEL:
        return parse_label(text, value, error);
    case CONFIG_PKEY:
        return parse_pkey(text, number, error);
    case CONFIG_FLAG:
        return parse_flag(text, number, error);
    case CONFIG_RATE:
        return parse_rate(text, number, error);
    case CONFIG_SHARE:
        return parse_share(text, number, error);
    case CONFIG_NUMBER:
    case CONFIG_HEX:
        if (!cs_parse_number(text, number))
            return cs_fail(error, "\"%.64s\" is not a whole number of 0 or more", text);
        break;
    case CONFIG_DURATION:
        if (!parse_time(text, &microseconds, error))
            return false;
        *number = (uint64_t)round(fmin(microseconds, (double)INT64_MAX));
        break;
    default:
        if (!parse_timer(kind, text, number, error))
            return false;
    }
    return (*number >= range.least && *number <= range.most) ||
           fail_range(kind, range, text, error);
}

void config_print_value(enum config_kind kind, const void *value, char text[CONFIG_TEXT_SIZE])
{
    const uint64_t *number = value;
    const char *string = value;

    if (kind == CONFIG_PORT)
        snprintf(text, CONFIG_TEXT_SIZE, "%s", *string ? string : "auto");
    else if (kind == CONFIG_ADDRESS)
        snprintf(text, CONFIG_TEXT_SIZE, "%s", *string ? string : "off");
    else if (kind == CONFIG_DURATION)
        print_duration(*number, text);
    else if (kind == CONFIG_LIFETIME && *number >= CONFIG_INFINITE_LIFETIME)
        snprintf(text, CONFIG_TEXT_SIZE, "infinite");
    else if (kind == CONFIG_LIFETIME || kind == CONFIG_TIMER)
        print_timer(*number, text);
    else if (kind == CONFIG_PREFIX)
        snprintf(text, CONFIG_TEXT_SIZE, "0x%016" PRIx64, *number);
    else if (config_choices(kind))
        snprintf(text, CONFIG_TEXT_SIZE, "%s", choices[kind].words[*number]);
    else if (kind == CONFIG_HEX || kind == CONFIG_PKEY)
        snprintf(text, CONFIG_TEXT_SIZE, "0x%0*" PRIx64, kind == CONFIG_PKEY ? 4 : 1, *number);
    else if (kind == CONFIG_FLAG)
        snprintf(text, CONFIG_TEXT_SIZE, "%s", *number ? "true" : "false");
    else if (kind == CONFIG_RATE)
        snprintf(text, CONFIG_TEXT_SIZE, "%gGb/s", (double)*number / MBPS_IN_GBPS);
    else if (kind == CONFIG_SHARE)
        snprintf(text, CONFIG_TEXT_SIZE, *number ? "%" PRIu64 "%%" : "rest", *number);
    else
        snprintf(text, CONFIG_TEXT_SIZE, "%" PRIu64, *number);
}
