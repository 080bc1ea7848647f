#include "config/settings.h"

#include "config/lists.h"
#include "config/names.h"
#include "cs/alloc.h"
#include "cs/text.h"
#include "policy/rules.h"

#include <limits.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define AT(field) offsetof(struct config, field)
#define NO_NAMES "auto"
#define NO_FILE "none"
#define HOUR (3600 * CS_SECOND)

/* Exponents of 4.096 us x 2^n. Below a millisecond, switches discard good traffic and hosts'
 * timers wrap. */
enum {
    SHORTEST_TIMER = 8,
    LONGEST_TIMER = 24,
};

/* The hash follows this order: add settings, but do not move them. etc/fm.xsd mirrors the table. */
const struct config_setting config_settings[] = {
    {"", "Port", CONFIG_PORT, AT(port), "auto", {0}},
    {"", "Priority", CONFIG_NUMBER, AT(priority), "0", {0, 15}},
    {"", "LogLevel", CONFIG_LOG_LEVEL, AT(log_level), "info", {0}},
    {"", "SweepInterval", CONFIG_DURATION, AT(sweep_interval), "10s", {100 * CS_MS, 24 * HOUR}},
    {"", "NodeNameMap", CONFIG_FILE, AT(node_name_map), NO_FILE, {0}},

    {"Subnet", "Prefix", CONFIG_PREFIX, AT(prefix), "0xfe80000000000000", {0}},
    {"Subnet", "Lmc", CONFIG_NUMBER, AT(lmc), "0", {0, 7}},
    {"Subnet",
     "SubnetTimeout",
     CONFIG_TIMER,
     AT(subnet_timeout),
     "1.07s",
     {SHORTEST_TIMER, LONGEST_TIMER}},
    {"Subnet", "FixedLids", CONFIG_NAMES, AT(fixed_lids), "none", {0}},

    {"Links", "MaxMtu", CONFIG_MTU, AT(max_mtu), "10240", {0}},
    {"Links", "MaxVLs", CONFIG_VLS, AT(max_vls), "15", {0}},
    {"Links",
     "SwitchLifetime",
     CONFIG_LIFETIME,
     AT(switch_lifetime),
     "1.07s",
     {SHORTEST_TIMER, CONFIG_INFINITE_LIFETIME}},
    {"Links",
     "HoqLife",
     CONFIG_LIFETIME,
     AT(hoq_life),
     "1.07s",
     {SHORTEST_TIMER, CONFIG_INFINITE_LIFETIME}},
    {"Links",
     "HostHoqLife",
     CONFIG_LIFETIME,
     AT(host_hoq_life),
     "268ms",
     {SHORTEST_TIMER, CONFIG_INFINITE_LIFETIME}},
    {"Links", "VLStallCount", CONFIG_NUMBER, AT(vl_stall_count), "7", {1, 7}},
    {"Links", "FlapLimit", CONFIG_NUMBER, AT(flap_limit), "5", {0, 1000}},
    {"Links", "FlapWindow", CONFIG_DURATION, AT(flap_window), "5min", {CS_SECOND, 24 * HOUR}},

    {"Routing", "Lanes", CONFIG_NUMBER, AT(lanes), "1", {1, CONFIG_MOST_LANES}},
    {"Routing", "Roots", CONFIG_NAMES, AT(roots), NO_NAMES, {0}},
    {"Routing", "HostOrder", CONFIG_NAMES, AT(host_order), NO_NAMES, {0}},
    {"Routing", "RebalanceRate", CONFIG_NUMBER, AT(rebalance_rate), "64", {0, 1000000}},

    {"Requests",
     "MinRespTimeout",
     CONFIG_DURATION,
     AT(min_resp_timeout),
     "35ms",
     {0, 10 * CS_SECOND}},
    {"Requests",
     "RespTimeout",
     CONFIG_DURATION,
     AT(resp_timeout),
     "250ms",
     {CS_MS, 10 * CS_SECOND}},
    {"Requests", "MaxAttempts", CONFIG_NUMBER, AT(max_attempts), "3", {1, 100}},
    {"Requests", "MaxParallel", CONFIG_NUMBER, AT(max_parallel), "32", {1, 256}},
    {"Requests", "MaxPerNode", CONFIG_NUMBER, AT(max_per_node), "2", {1, 16}},

    {"SA", "MaxGroups", CONFIG_NUMBER, AT(max_groups), "512", {1, 1 << 16}},
    {"SA", "MaxServices", CONFIG_NUMBER, AT(max_services), "256", {0, 1 << 16}},
    {"SA", "MaxSubscriptions", CONFIG_NUMBER, AT(max_subscriptions), "64", {0, 1024}},
    {"SA", "MaxReplyMiB", CONFIG_NUMBER, AT(max_reply_mib), "64", {1, 64}},

    {"Failover", "Timeout", CONFIG_DURATION, AT(failover_timeout), "2s", {500 * CS_MS, HOUR}},
    {"Failover", "ElevatedPriority", CONFIG_NUMBER, AT(elevated_priority), "0", {0, 15}},
    {"Failover", "OnMismatch", CONFIG_MISMATCH, AT(on_mismatch), "take-over", {0}},

    {"Security", "KeyFile", CONFIG_FILE, AT(key_file), NO_FILE, {0}},
    {"Security", "MKey", CONFIG_M_KEY, AT(m_key), "off", {0}},
    {"Security", "MKeyProtection", CONFIG_NUMBER, AT(m_key_protection), "1", {0, 3}},
    {"Security", "MKeyLease", CONFIG_DURATION, AT(m_key_lease), "1min", {0, 18 * HOUR}},
    {"Security", "AllowedManagers", CONFIG_NAMES, AT(allowed_managers), "any", {0}},
    {"Security", "CheckSources", CONFIG_FLAG, AT(check_sources), "true", {0}},
    {"Security", "SpoofedGuids", CONFIG_SPOOFING, AT(spoofed_guids), "quarantine", {0}},

    {"Cabling", "Plan", CONFIG_FILE, AT(cabling_file), NO_FILE, {0}},
    {"Cabling", "Enforce", CONFIG_FLAG, AT(enforce_cabling), "false", {0}},

    {"Health", "Interval", CONFIG_DURATION, AT(health_interval), "30s", {0, 24 * HOUR}},
    {"Health", "Rate", CONFIG_NUMBER, AT(health_rate), "2000", {1, 100000}},

    {"Http", "Listen", CONFIG_ADDRESS, AT(http_listen), "off", {0}},
    {"Http", "Names", CONFIG_NAMES, AT(http_names), NO_NAMES, {0}},
};

struct path {
    char text[CONFIG_TEXT_SIZE];
};

static struct path path_of(const struct config_setting *setting)
{
    struct path path;

    snprintf(path.text, sizeof(path.text), "%s%s%s", setting->section, *setting->section ? "/" : "",
             setting->name);
    return path;
}

static bool parse_file(struct config *config, const char *text, const char **path,
                       struct cs_error *error)
{
    size_t length = strlen(text);

    if (!length || length >= PATH_MAX)
        return cs_fail(error, "write the path of a file, or leave the setting out");
    *path = strcasecmp(text, NO_FILE) == 0 ? NULL : config_keep_text(config, text, length);
    return true;
}

static bool parse_setting(struct config *config, const struct config_setting *setting,
                          const char *text, struct cs_error *error)
{
    void *field = (char *)config + setting->offset;

    if (setting->kind == CONFIG_FILE)
        return parse_file(config, text, field, error);
    if (setting->kind != CONFIG_NAMES)
        return config_parse_value(setting->kind, setting->range, text, field, error);
    *(struct config_names *)field = (struct config_names){0};
    return strcasecmp(text, setting->default_value) == 0 ||
           config_parse_list(config, setting, text, field, error);
}

char *config_print_setting(const void *holder, const struct config_setting *setting)
{
    const void *field = (const char *)holder + setting->offset;
    const struct config_names *names = field;
    const char *const *file = field;
    char value[CONFIG_TEXT_SIZE];

    if (setting->kind == CONFIG_FILE)
        return cs_strdup(*file ? *file : NO_FILE);
    if (setting->kind == CONFIG_NAMES)
        return names->count ? config_print_names(names) : cs_strdup(setting->default_value);
    config_print_value(setting->kind, field, value);
    return cs_strdup(value);
}

bool config_apply(struct config *config, const struct config_setting *setting, const char *text,
                  struct cs_error *error)
{
    struct config changed = *config;
    char *copy = cs_strdup(text);
    char *value = cs_text_trim(copy);

    if (setting->kind != CONFIG_NAMES)
        value = cs_text_unquote(value);

    bool parsed = parse_setting(&changed, setting, value, error);

    free(copy);
    if (parsed)
        *config = changed;
    else
        config->memory = changed.memory;
    return parsed;
}

struct config config_defaults(void)
{
    struct config config = {.secrets = config_secrets_defaults()};
    struct cs_error error;

    for (size_t i = 0; i < CONFIG_SETTING_COUNT; i++) {
        if (!config_apply(&config, &config_settings[i], config_settings[i].default_value, &error))
            abort();
    }
    return config;
}

bool config_set(struct config *config, const char *path, const char *value, struct cs_error *error)
{
    for (size_t i = 0; i < CONFIG_SETTING_COUNT; i++) {
        if (strcmp(path, path_of(&config_settings[i]).text) == 0)
            return config_apply(config, &config_settings[i], value, error);
    }
    return cs_fail(error, "there is no setting %s", path);
}

static void visit_item(const struct config_item_form *form, const struct config_item *item,
                       config_visitor *visit, void *context)
{
    /* The name is part of each path. */
    for (size_t i = 1; i < form->field_count; i++) {
        const struct config_setting *setting = &form->fields[i].setting;
        char *path = cs_format("%s/%s/%s", form->section, item->name, setting->name);
        char *value = config_print_setting(item, setting);

        visit(context, path, value,
              setting->default_value && strcmp(value, setting->default_value) == 0);
        free(path);
        free(value);
    }
}

/* No element of its own holds this, and it is all that shows of a rule with only a name. */
static void visit_order_of_rules(const struct config *config, config_visitor *visit, void *context)
{
    const struct config_items *rules = &config_policy_of(config)->lists[CONFIG_PATH_RULE];

    if (!rules->count)
        return;

    const char **names = (const char **)cs_alloc(rules->count, sizeof(*names));
    for (size_t i = 0; i < rules->count; i++)
        names[i] = rules->items[i].name;

    char *value = config_print_names(&(struct config_names){rules->count, names});
    visit(context, "PathRules/order", value, false);
    free(value);
    free((void *)names);
}

void config_each(const struct config *config, config_visitor *visit, void *context)
{
    for (size_t i = 0; i < CONFIG_SETTING_COUNT; i++) {
        const struct config_setting *setting = &config_settings[i];
        char *value = config_print_setting(config, setting);

        visit(context, path_of(setting).text, value, strcmp(value, setting->default_value) == 0);
        free(value);
    }
    for (enum config_item_kind kind = 0; kind < CONFIG_ITEM_KINDS; kind++) {
        const struct config_items *list = &config_policy_of(config)->lists[kind];

        for (size_t i = 0; i < list->count; i++) {
            if (list->items[i].line)
                visit_item(&config_item_forms[kind], &list->items[i], visit, context);
        }
    }
    visit_order_of_rules(config, visit, context);
}

/* Defaults are left out, so that a release with more settings keeps each file's hash. */
static void hash_setting(void *context, const char *path, const char *value, bool is_default)
{
    if (is_default)
        return;

    char *line = cs_format("%s=%s\n", path, value);
    if (!EVP_DigestUpdate(context, line, strlen(line)))
        abort();
    free(line);
}

void config_hash(const struct config *config, char hash[CONFIG_HASH_SIZE])
{
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    unsigned char digest[EVP_MAX_MD_SIZE];

    if (!context || !EVP_DigestInit_ex(context, EVP_sha256(), NULL))
        abort();
    config_each(config, hash_setting, context);
    if (!EVP_DigestFinal_ex(context, digest, NULL))
        abort();
    EVP_MD_CTX_free(context);
    for (size_t i = 0; i < CONFIG_HASH_SIZE / 2; i++)
        snprintf(hash + 2 * i, 3, "%02x", digest[i]);
}
