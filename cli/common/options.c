/* fmctl's options. */
#include "cli/common/common.h"

#include "config/settings.h"
#include "cs/alloc.h"
#include "cs/text.h"
#include "daemon/protocol/socket.h"
#include "fabric/attributes.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <openssl/crypto.h>
#include <openssl/sha.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_TIMEOUT (30 * CS_SECOND)
#define LONGEST_TIME ((UINT32_MAX - 1) * CS_SECOND)
#define LONGEST_AGO (UINT64_C(36500) * SECONDS_PER_DAY * CS_SECOND)

enum {
    MS_PER_SECOND = 1000,
    SECONDS_PER_DAY = 24 * 3600,
    LONGEST_KEY = 1024,
    MISSING_VALUE = ':', /* from getopt */
};

const struct cli_option_text cli_option_texts[CLI_OPTIONS] = {
    [CLI_RUN_DIR] = {"run-dir", "DIR",
                     "where the daemon's socket is (default " DAEMON_DEFAULT_RUN_DIR ")"},
    [CLI_JSON] = {"json", "", "print JSON, for scripts"},
    [CLI_WITHOUT] = {"without", "WHAT",
                     "route: take out a SWITCH or a link, SWITCH:PORT; may be repeated"},
    [CLI_LANES] = {"lanes", "N", "route: the lanes that routes may use"},
    [CLI_CONFIG] = {"config", "FILE", "route: the settings to route by"},
    [CLI_DRY_RUN] = {"dry-run", "", "rebalance: only show what it would do"},
    [CLI_AFRESH] = {"afresh", "",
                    "rebalance: go to the routes of a cold start, even if some pause"},
    [CLI_CONFIRM_WITHIN] = {"confirm-within", "TIME",
                            "reload: roll back unless `fmctl confirm` follows in time"},
    [CLI_CLEAR] = {"clear", "", "health: forget lost links and recent errors"},
    [CLI_FOLLOW] = {"follow", "", "events: go on printing them as they happen"},
    [CLI_SINCE] = {"since", "TIME", "events: all since then, such as 10m, 2d, 14:30 or a date"},
    [CLI_SA] = {"sa", "", "resolve, service list: ask the subnet's SA, not the local daemon"},
    [CLI_PORT] = {"port", "PORT",
                  "to ask the SA from, such as mlx5_0:1 (default: the first Active)"},
    [CLI_TIMEOUT] = {"timeout", "TIME", "how long to wait for the port and the SA (default 30s)"},
    [CLI_ID] = {"id", "NUMBER", "service: its id (default: made from its name)"},
    [CLI_PKEY] = {"pkey", "PKEY", "service, explain: the partition (default: any that serves)"},
    [CLI_KEY] = {"key", "KEY", "service: a secret that protects its name"},
    [CLI_KEY_FILE] = {"key-file", "FILE", "service: the same, from a file"},
    [CLI_LEASE] = {"lease", "TIME", "service: it ends unless renewed within this time"},
    [CLI_EVERY] = {"every", "TIME", "service keepalive: keep running, and renew this often"},
    [CLI_NODE_NAME_MAP] = {"node-name-map", "FILE", "export: names for nodes, by GUID"},
    [CLI_INSTANCE] = {"instance", "NAME", "import: which <Fm> of an opafm.xml"},
    [CLI_HELP] = {"help", "", "show this text"},
    [CLI_VERSION] = {"version", "", "show the version"},
};

/* A bare number counts seconds. */
static bool parse_time(const char *text, cs_time least, cs_time *time, struct cs_error *error)
{
    char with_unit[CONFIG_TEXT_SIZE];
    uint64_t seconds;

    if (cs_parse_number(text, &seconds)) {
        snprintf(with_unit, sizeof(with_unit), "%llus", (unsigned long long)seconds);
        text = with_unit;
    }
    return config_parse_value(CONFIG_DURATION, (struct cs_range){least, LONGEST_TIME}, text, time,
                              error);
}

static bool parse_ago(const char *text, uint64_t *seconds)
{
    struct cs_error ignored;
    char *unit;
    uint64_t number = strtoull(text, &unit, 10);

    if (unit > text && *text != '-' && number < UINT32_MAX && (!*unit || !strcmp(unit, "d"))) {
        *seconds = number * (*unit ? SECONDS_PER_DAY : 1);
        return true;
    }
    if (!config_parse_value(CONFIG_DURATION, (struct cs_range){0, LONGEST_AGO}, text, &number,
                            &ignored))
        return false;
    *seconds = (number + CS_SECOND - 1) / CS_SECOND;
    return true;
}

/* What may follow the seconds: a fraction, which is dropped, and a zone. */
static bool parse_tail(const char *tail, struct tm *parts, time_t *moment)
{
    struct tm zone = {0};

    if (*tail == '.')
        tail += 1 + strspn(tail + 1, "0123456789");
    if (!*tail) {
        parts->tm_isdst = -1;
        *moment = mktime(parts);
        return true;
    }
    tail = strptime(tail, "%z", &zone);
    *moment = timegm(parts) - zone.tm_gmtoff;
    return tail && !*tail;
}

static bool parse_moment(const char *text, time_t now, time_t *moment)
{
    static const char *const forms[] = {"%FT%T", "%F %T", "%FT%R", "%F %R", "%F", "%T", "%R"};

    for (size_t i = 0; i < CS_COUNT(forms); i++) {
        struct tm parts;

        localtime_r(&now, &parts);
        parts.tm_hour = parts.tm_min = parts.tm_sec = 0;

        const char *tail = strptime(text, forms[i], &parts);
        if (!tail || !parse_tail(tail, &parts, moment))
            continue;
        /* A time of day that is still to come means yesterday's. */
        if (*moment > now && !strchr(forms[i], 'F'))
            *moment -= SECONDS_PER_DAY;
        return true;
    }
    return false;
}

bool cli_parse_since(const char *text, time_t now, uint64_t *since_ms, struct cs_error *error)
{
    uint64_t ago;
    time_t moment;

    if (parse_ago(text, &ago))
        moment = now - (time_t)ago;
    else if (!parse_moment(text, now, &moment))
        return cs_fail(error, "\"%s\" is not a time such as 10m, 2d, 14:30 or \"2025-03-01 14:30\"",
                       text);
    *since_ms = moment > 0 ? (uint64_t)moment * MS_PER_SECOND : 0;
    return true;
}

/* Other programs give a key as its 16 bytes; any other text stands for the start of its hash. */
static bool parse_key(const char *text, uint8_t key[CLI_KEY_SIZE], struct cs_error *error)
{
    const char *digits = text + (strncasecmp(text, "0x", 2) == 0 ? 2 : 0);
    uint8_t digest[SHA256_DIGEST_LENGTH];
    size_t length = 0;

    if (!*text)
        return cs_fail(error, "the key is empty");
    if (OPENSSL_hexstr2buf_ex(key, CLI_KEY_SIZE, &length, digits, ':') && length == CLI_KEY_SIZE)
        return true;
    memcpy(key, SHA256((const uint8_t *)text, strlen(text), digest), CLI_KEY_SIZE);
    return true;
}

static bool read_key(const char *path, uint8_t key[CLI_KEY_SIZE], struct cs_error *error)
{
    char text[LONGEST_KEY + 2] = "";
    FILE *file = fopen(path, "re");

    if (!file)
        return cs_fail(error, "%s: %s", path, strerror(errno));

    size_t length = fread(text, 1, LONGEST_KEY + 1, file);
    fclose(file);
    if (length > LONGEST_KEY || length != strlen(text))
        return cs_fail(error, "%s is not a text of at most %d bytes", path, LONGEST_KEY);
    return parse_key(cs_text_trim(text), key, error);
}

static bool take(enum cli_option option, const char *text, struct cli_options *options,
                 struct cs_error *error)
{
    uint64_t number = 0;
    bool good;

    switch (option) {
    case CLI_WITHOUT:
        options->without[options->without_count++] = text;
        return true;
    case CLI_LANES:
        good = config_parse_value(CONFIG_NUMBER, (struct cs_range){1, CONFIG_MOST_LANES}, text,
                                  &number, error);
        options->lanes = (unsigned)number;
        return good;
    case CLI_PKEY:
        good = config_parse_value(CONFIG_PKEY, (struct cs_range){0}, text, &number, error);
        options->pkey = (uint16_t)(number | FABRIC_PKEY_FULL);
        return good;
    case CLI_LEASE:
        good = parse_time(text, CS_SECOND, &number, error);
        options->lease = (uint32_t)((number + CS_SECOND - 1) / CS_SECOND);
        return good;
    case CLI_ID:
        return config_parse_value(CONFIG_HEX, (struct cs_range){0, UINT64_MAX}, text, &options->id,
                                  error);
    case CLI_SINCE:
        return cli_parse_since(text, time(NULL), &options->since_ms, error);
    case CLI_TIMEOUT:
        return parse_time(text, 0, &options->timeout, error);
    case CLI_CONFIRM_WITHIN:
        return parse_time(text, CS_MS, &options->confirm_within, error);
    case CLI_EVERY:
        return parse_time(text, 100 * CS_MS, &options->every, error);
    case CLI_KEY:
        return parse_key(text, options->key, error);
    case CLI_KEY_FILE:
        return read_key(text, options->key, error);
    default:
        return true;
    }
}

static bool take_or_explain(int option, const char *word, struct cli_options *options,
                            struct cs_error *error)
{
    struct cs_error cause;

    if (option == MISSING_VALUE)
        return cs_fail(error, "%s needs a value", word);
    if (option >= CLI_OPTIONS && isalpha(optopt))
        return cs_fail(error, "there is no option -%c", optopt);
    if (option >= CLI_OPTIONS)
        return cs_fail(error, "cannot understand the option %s", word);
    options->given[option] = optarg ? optarg : "";
    return take(option, options->given[option], options, &cause) ||
           cs_fail(error, "--%s: %s", cli_option_texts[option].name, cause.message);
}

bool cli_read_options(int argc, char **argv, const char **without, struct cli_options *options,
                      struct cs_error *error)
{
    struct option table[CLI_OPTIONS + 1] = {{0}};
    struct cs_error later;
    bool good = true;
    int option;

    *options = (struct cli_options){.given[CLI_RUN_DIR] = DAEMON_DEFAULT_RUN_DIR,
                                    .without = without,
                                    .timeout = DEFAULT_TIMEOUT};
    for (option = 0; option < CLI_OPTIONS; option++)
        table[option] = (struct option){
            cli_option_texts[option].name,
            *cli_option_texts[option].value ? required_argument : no_argument, NULL, option};
    while ((option = getopt_long(argc, argv, ":h", table, NULL)) != -1)
        good &= take_or_explain(option == 'h' ? CLI_HELP : option, argv[optind - 1], options,
                                good ? error : &later);
    return good;
}
