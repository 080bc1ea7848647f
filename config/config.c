/* A config as a whole: its memory, setting and listing its values, and its hash. */
#include "config/config.h"

#include "config/settings.h"
#include "cs/alloc.h"
#include "cs/mailbox.h"

#include <inttypes.h>
#include <limits.h>
#include <openssl/sha.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Each block holds a reference to the one before it, and each config one to its latest. */
struct config_memory {
    atomic_uint references;
    struct config_memory *next;
    void *object;
    void (*destroy)(void *object);
};

void *config_keep(struct config *config, void *object, void (*destroy)(void *object))
{
    struct config_memory *block = cs_alloc(1, sizeof(*block));

    *block = (struct config_memory){1, config->memory, object, destroy};
    config->memory = block;
    return object;
}

struct config config_share(const struct config *config)
{
    if (config->memory)
        config->memory->references++;
    return *config;
}

void config_release(struct config *config)
{
    while (config->memory && --config->memory->references == 0) {
        struct config_memory *block = config->memory;

        config->memory = block->next;
        block->destroy(block->object);
        free(block);
    }
    *config = config_defaults();
}

void config_free_posted(void *config)
{
    config_release(config);
    free(config);
}

uint64_t config_post(struct cs_mailbox *mailbox, unsigned kind, const struct config *config)
{
    struct config shared = config_share(config);

    return cs_mailbox_post_object(mailbox, kind, cs_copy(&shared, 1, sizeof(shared)),
                                  config_free_posted);
}

static void release_policy(void *policy)
{
    policy_release(policy);
}

struct config config_with_policy(const struct config *settings, const struct policy *policy)
{
    struct config whole = config_share(settings);

    whole.policy = config_keep(&whole, (void *)policy_share(policy), release_policy);
    return whole;
}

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
    if (!*text || strlen(text) >= PATH_MAX)
        return cs_fail(error, "write the path of a file, or leave the setting out");
    *path = strcasecmp(text, CONFIG_NO_FILE) == 0
                ? NULL
                : config_keep(config, cs_text_clean_copy(text, SIZE_MAX), free);
    return true;
}

static bool parse_list(struct config *config, const struct config_setting *setting, char *text,
                       struct cs_names *names, struct cs_error *error)
{
    struct config_words words = {0};

    *names = (struct cs_names){0};
    if (strcasecmp(text, setting->default_value) == 0)
        return true;

    bool good = config_words_read(&words, setting, text, error);
    *names = cs_names_copy(config_words_sort(&words, setting));
    config_keep(config, (void *)names->items, free);
    config_words_free(&words);
    return good;
}

static bool parse_setting(struct config *config, const struct config_setting *setting, char *text,
                          struct cs_error *error)
{
    void *field = (char *)config + setting->offset;

    if (config_is_list(setting->kind))
        return parse_list(config, setting, text, field, error);
    if (setting->kind == CONFIG_FILE)
        return parse_file(config, cs_text_unquote(text), field, error);
    return config_parse_value(setting->kind, setting->range, cs_text_unquote(text), field, error);
}

char *config_print_setting(const void *holder, const struct config_setting *setting)
{
    const void *field = (const char *)holder + setting->offset;
    const struct cs_names *names = field;
    const char *const *file = field;
    char value[CONFIG_TEXT_SIZE];

    if (setting->kind == CONFIG_FILE)
        return cs_strdup(*file ? *file : CONFIG_NO_FILE);
    if (config_is_list(setting->kind))
        return names->count ? config_print_names(names) : cs_strdup(setting->default_value);
    if (setting->default_value && !*setting->default_value &&
        *(const uint64_t *)field == POLICY_UNSET)
        return cs_strdup("");
    config_print_value(setting->kind, field, value);
    return cs_strdup(value);
}

bool config_field_is_default(const struct policy_item *item, enum policy_item_kind kind,
                             const struct config_setting *field)
{
    struct policy_item blank = policy_blank_item(kind);
    const void *value = (const char *)item + field->offset;

    if (config_is_list(field->kind))
        return !((const struct cs_names *)value)->count;
    return field->default_value &&
           memcmp(value, (char *)&blank + field->offset, sizeof(uint64_t)) == 0;
}

bool config_apply(struct config *config, const struct config_setting *setting, const char *text,
                  struct cs_error *error)
{
    struct config changed = *config;
    char *copy = cs_strdup(text);
    bool parsed = parse_setting(&changed, setting, cs_text_trim(copy), error);

    free(copy);
    if (parsed)
        *config = changed;
    else
        config->memory = changed.memory;
    return parsed;
}

struct config config_defaults(void)
{
    struct config config = {.secrets = config_secrets_defaults(), .policy = policy_built_in()};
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

bool config_check(const struct config *config, struct cs_error *error)
{
    size_t classes = policy_class_count(config->policy);
    size_t fitting = CS_MAX(config->max_vls / config->lanes, 1);

    /* Routing makes do with the VLs that it has, but a class needs VLs of its own. */
    if (classes <= fitting)
        return true;
    return cs_fail(error,
                   "the class \"%s\" does not fit: %zu classes, counting that of SL 0, with "
                   "Routing/Lanes %" PRIu64 " need %" PRIu64 " VLs, and Links/MaxVLs is %" PRIu64,
                   policy_class_at(config->policy, fitting)->name, classes, config->lanes,
                   classes * config->lanes, config->max_vls);
}

static void visit_item(enum policy_item_kind kind, const struct policy_item *item,
                       bool with_defaults, config_visitor *visit, void *context)
{
    const struct config_item_form *form = &config_item_forms[kind];

    /* The name is part of each path. */
    for (size_t i = 1; i < form->field_count; i++) {
        const struct config_setting *setting = &form->fields[i];
        bool is_default = config_field_is_default(item, kind, setting);

        if (is_default && !with_defaults)
            continue;

        char *path = cs_format("%s/%s/%s", form->section, item->name, setting->name);
        char *value = config_print_setting(item, setting);
        visit(context, path, value, is_default);
        free(path);
        free(value);
    }
}

static bool is_same_item(enum policy_item_kind kind, const struct policy_item *a,
                         const struct policy_item *b)
{
    const struct config_item_form *form = &config_item_forms[kind];

    for (size_t i = 1; i < form->field_count; i++) {
        const void *at_a = (const char *)a + form->fields[i].offset;
        const void *at_b = (const char *)b + form->fields[i].offset;

        if (config_is_list(form->fields[i].kind) ? !policy_same_names(at_a, at_b)
                                                 : memcmp(at_a, at_b, sizeof(uint64_t)) != 0)
            return false;
    }
    return !b->is_built_in && strcmp(a->name, b->name) == 0;
}

static uint64_t hash_name(const struct policy_item *item)
{
    return cs_hash(item->name, strlen(item->name));
}

static void visit_items(const struct policy *policy, enum policy_item_kind kind,
                        struct config_choice choice, config_visitor *visit, void *context)
{
    struct cs_map others = {0};

    for (uint32_t i = 0; choice.unlike && i < policy_item_count(choice.unlike, kind); i++)
        cs_map_put(&others, hash_name(policy_item_at(choice.unlike, kind, i)), i);
    for (size_t i = 0; i < policy_item_count(policy, kind); i++) {
        const struct policy_item *item = policy_item_at(policy, kind, i);
        uint32_t other = cs_map_get(&others, hash_name(item));

        if (!item->is_built_in &&
            (other == CS_MAP_NONE ||
             !is_same_item(kind, item, policy_item_at(choice.unlike, kind, other))))
            visit_item(kind, item, !choice.skips_defaults, visit, context);
    }
    cs_map_clear(&others);
}

/* No element of its own holds this, and it is all that shows of a rule with only a name. */
static void visit_order_of_rules(const struct config *config, config_visitor *visit, void *context)
{
    size_t count = policy_item_count(config->policy, POLICY_PATH_RULE);

    if (!count)
        return;

    const char **names = (const char **)cs_alloc(count, sizeof(*names));
    for (size_t i = 0; i < count; i++)
        names[i] = policy_item_at(config->policy, POLICY_PATH_RULE, i)->name;

    char *value = config_print_names(&(struct cs_names){count, names});
    visit(context, "PathRules/order", value, false);
    free(value);
    free((void *)names);
}

void config_each_of(const struct config *config, struct config_choice choice, config_visitor *visit,
                    void *context)
{
    for (size_t i = 0; i < CONFIG_SETTING_COUNT; i++) {
        const struct config_setting *setting = &config_settings[i];
        char *value = config_print_setting(config, setting);
        bool is_default = strcmp(value, setting->default_value) == 0;

        if (!is_default || !choice.skips_defaults)
            visit(context, path_of(setting).text, value, is_default);
        free(value);
    }
    for (enum policy_item_kind kind = 0; kind < POLICY_ITEM_KINDS; kind++)
        visit_items(config->policy, kind, choice, visit, context);
    visit_order_of_rules(config, visit, context);
}

void config_each(const struct config *config, config_visitor *visit, void *context)
{
    config_each_of(config, (struct config_choice){0}, visit, context);
}

/* Defaults are left out, so that a release with more settings keeps each file's hash. */
static void hash_setting(void *lines, const char *path, const char *value, bool is_default)
{
    (void)is_default;
    fprintf(lines, "%s=%s\n", path, value);
}

void config_hash(const struct config *config, char hash[CONFIG_HASH_SIZE])
{
    unsigned char digest[SHA256_DIGEST_LENGTH];
    char *text;
    size_t size;
    FILE *lines = cs_stream_open(&text, &size);

    config_each_of(config, (struct config_choice){.skips_defaults = true}, hash_setting, lines);
    cs_stream_close(lines);
    SHA256((const unsigned char *)text, size, digest);
    free(text);
    for (size_t i = 0; i < CONFIG_HASH_SIZE / 2; i++)
        snprintf(hash + 2 * i, 3, "%02x", digest[i]);
}
